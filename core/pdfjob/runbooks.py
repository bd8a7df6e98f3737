"""The runbooks, one for each alert. They ship in the package, so that a page's link opens in a closed network."""

from pathlib import Path

from aiohttp import web

_PACKAGED = Path(__file__).with_name("runbook_pages")
FOLDER = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[2] / "runbooks"
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{name}</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: auto; padding: 1em }}
pre {{ background: #8882; padding: .7em; overflow-x: auto }}
table {{ border-collapse: collapse }}
th, td {{ border-bottom: 1px solid #8886; padding: .3em .6em; text-align: left; vertical-align: top }}
</style>
"""


def pages() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.md"))}


async def _serve(request: web.Request) -> web.Response:
    """Serve a runbook: as HTML to a browser, and as Markdown to anything else."""
    name = request.match_info["name"].removesuffix(".md") or "README"
    known = pages()
    if name not in known:
        raise web.HTTPNotFound(text=f"There is no such runbook. There are: {', '.join(known)}\n")
    text, headers = known[name].read_text(encoding="utf-8"), {"Vary": "Accept"}
    if "text/html" not in request.headers.get("Accept", ""):
        return web.Response(text=text, content_type="text/markdown", headers=headers)
    from markdown_it import MarkdownIt

    page = _HEAD.format(name=name) + MarkdownIt().enable("table").render(text)
    return web.Response(text=page, content_type="text/html", headers=headers)


ROUTE = web.get("/runbooks/{name:[^/]*}", _serve)
