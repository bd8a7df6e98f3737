"""A long transcript beside WeasyPrint on the same messages, font, paper and design.

    python -m benchmarks.transcript [--lines 10000] [--keep FOLDER]

Each row is one run in a fresh process: its CPU time with imports, and its peak resident memory. WeasyPrint only lays
out, from finished HTML, and takes most of the time of this command.
"""

import argparse
import html
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

STYLE = """
@font-face { font-family: own; src: url(SourceSansPro-Regular.ttf) }
@font-face { font-family: own; src: url(SourceSansPro-Bold.ttf); font-weight: bold }
@page { size: A4; margin: 20mm 20mm 24mm;
  @bottom-right { content: "Page " counter(page) " of " counter(pages); font: 8.5pt own } }
body { font: 10.5pt/1.25 own; color: #1c2530; margin: 0 }
p { margin: 0 0 8pt 38pt; text-indent: -38pt }
small { color: #5d6875 }
time { font-size: 9pt; color: #5d6875; margin-right: 17pt }
"""


def with_weasyprint(data: bytes) -> bytes:
    import weasyprint

    given = json.loads(data)
    paragraphs = (
        f"<p><time>{said['at'][11:16]}</time><b>{html.escape(said['author'])}</b><small> · {said['role']}</small><br>"
        f"{html.escape(said['text'])}</p>"
        for said in given["messages"]
    )
    page = f"<style>{STYLE}</style><h1>{html.escape(given['title'])}</h1>{''.join(paragraphs)}"
    fonts = Path(__file__).parents[1] / "documents/pdfjob_documents/render/fonts"
    return weasyprint.HTML(string=page, base_url=f"{fonts}/").write_pdf()


def _work(data: bytes):
    from pdfjob.resources.policy import DEFAULT_RULES
    from pdfjob_documents.work import Template, Work

    return Work((data,), DEFAULT_RULES, template=Template("transcript"))


def rendered(data: bytes) -> bytes:
    from pdfjob_documents.render import render

    return render(_work(data)).pdf


def verified(data: bytes) -> bytes:
    from pdfjob_documents.api import produce

    return produce(_work(data)).pdf


ROWS = {
    "WeasyPrint: lay out": "with_weasyprint",
    "pdfjob: redact, lay out, proofread": "rendered",
    "pdfjob: all that, and verify": "verified",
}


def measure(function: str, data: Path, result: Path) -> tuple[float, float]:
    from pdfjob_documents.sandbox.allowed import FIXED_VARIABLES  # One thread, as on a worker.

    code = f"import sys, benchmarks.transcript as t; sys.stdout.buffer.write(t.{function}(sys.stdin.buffer.read()))"
    with data.open("rb") as given, result.open("wb") as written:
        child = subprocess.Popen(
            [sys.executable, "-c", code], stdin=given, stdout=written, env=os.environ | FIXED_VARIABLES
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit(f"{function} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    import pikepdf

    from benchmarks.samples import conversation

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lines", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, help="a folder to leave the PDFs in")
    arguments = parser.parse_args()
    print(f"{f'{arguments.lines} messages':36}{'CPU s':>8}{'ratio':>8}{'MB':>8}{'pages':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        (data := folder / "transcript.json").write_text(json.dumps(conversation(arguments.lines)))
        peer = 0.0
        for name, function in ROWS.items():
            seconds, megabytes = measure(function, data, result := folder / f"{function}.pdf")
            peer = peer or seconds
            with pikepdf.open(result) as pdf:
                print(f"{name:36}{seconds:8.1f}{peer / seconds:8.1f}{megabytes:8.0f}{len(pdf.pages):8}", flush=True)


if __name__ == "__main__":
    main()
