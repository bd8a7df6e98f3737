"""`pdfjob compare`: the same documents through WeasyPrint and each of a chart's remote renderers, as a table."""

import asyncio
import json
import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import yaml
from pydantic import TypeAdapter, ValidationError

from pdfjob.providers.settings import Renderer, RendererName, key_of, key_variable
from pdfjob_cli.support import offline
from pdfjob_cli.support.policy_file import load_rules
from pdfjob_cli.support.renderer_runs import Bench, RendererRun
from pdfjob_cli.support.templates import read_template
from pdfjob_cli.support.terms import terms_option
from pdfjob_documents.models import prepare
from pdfjob_documents.work import Template, Work

_HEADINGS = "renderer,verified,text,likeness,pages,leftover,raw kB,final kB,p50 ms,p95 ms,p99 ms,raw metadata"


def read_renderers(path: Path | None) -> dict[str, Renderer]:
    """Read the `renderers` of a chart's values file, and check that each has its key in the environment."""
    if path is None:
        return {}
    try:
        values = yaml.safe_load(path.read_bytes())
        listed = values.get("renderers") if isinstance(values, dict) else None
        renderers = TypeAdapter(dict[RendererName, Renderer]).validate_python(listed or {})
    except ValidationError as error:
        fault = error.errors()[0]
        raise click.UsageError(f"{path}: {'.'.join(map(str, ('renderers', *fault['loc'])))}: {fault['msg']}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise click.UsageError(f"{path} is not YAML.") from None
    if not renderers:
        raise click.UsageError(f"{path} lists no `renderers`.")
    keyless = [key_variable(name) for name in renderers if not key_of(name)]
    if keyless:
        raise click.UsageError(f"Set {' and '.join(keyless)} to the provider's key.")
    return renderers


def _percentile(values: list[float], percent: int) -> float | None:
    """Take the percentile by nearest rank, so that it is a time that was measured."""
    return round(sorted(values)[math.ceil(len(values) * percent / 100) - 1], 4) if values else None


def summarize(name: str, trials: list[RendererRun]) -> dict[str, Any]:
    """Reduce one renderer's runs to its row of the results."""
    measured = [trial.measures for trial in trials if trial.measures]
    verified = [trial for trial in trials if trial.final]
    words = sum(each.words for each in measured)
    alike = [each.likeness for each in measured if each.likeness is not None]
    problems = [trial.problem for trial in trials if trial.problem]
    return {
        "renderer": name,
        "runs": len(trials),
        "verified": len(verified),
        "text": 1 - sum(each.missing for each in measured) / words if words else None,
        "likeness": fmean(alike) if alike else None,
        "pages": fmean(each.pages for each in measured) if measured else None,
        "leftover": sum(each.leftover for each in measured) if measured else None,
        "rawBytes": fmean(len(trial.raw) for trial in trials if trial.measures) if measured else None,
        "finalBytes": fmean(len(trial.final) for trial in verified) if verified else None,
        "seconds": {f"p{each}": _percentile([trial.seconds for trial in verified], each) for each in (50, 95, 99)},
        "metadata": sorted({key for each in measured for key in each.metadata}),
        "problems": sorted({f"{each.reason}: {each.message}" for each in problems}),
    }


def _format_cells(row: dict[str, Any]) -> list[str]:
    def number(value: float | None, form: str, scale: float = 1) -> str:
        return "-" if value is None else format(value * scale, form)

    return [
        row["renderer"],
        f"{row['verified']}/{row['runs']}",
        # Rounded down, so that one lost word in a long document does not read as none.
        number(row["text"] and math.floor(row["text"] * 1000) / 1000, ".1%"),
        number(row["likeness"], ".0%"),
        number(row["pages"], ".4g"),
        number(row["leftover"], "d"),
        *(number(row[size], ".1f", 1e-3) for size in ("rawBytes", "finalBytes")),
        *(number(seconds, ".0f", 1e3) for seconds in row["seconds"].values()),
        ", ".join(row["metadata"]) or "-",
    ]


def format_table(rows: list[dict[str, Any]]) -> str:
    lines = [_HEADINGS.split(","), *map(_format_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([*padded, *(f"{row['renderer']}: {problem}" for row in rows for problem in row["problems"])])


@click.command()
@click.argument("template")
@click.argument("data", type=offline.FILE, nargs=-1, required=True)
@click.option("--values", type=offline.FILE, help="The chart's values. Each of its `renderers` is sent every run.")
@click.option("--typst", metavar="TEMPLATE", help="A typst template for the same data, to add as a row.")
@click.option(
    "--runs", type=click.IntRange(1, 1000), default=5, show_default=True, help="How often each document is rendered."
)
@click.option("--out-dir", type=click.Path(file_okay=False, path_type=Path), help="Keep the verified PDFs here.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json"]),
    default="table",
    show_default=True,
    help="The form of the output.",
)
@offline.policy_option
@terms_option
@offline.timeout_option
def compare(
    template: str,
    data: tuple[Path, ...],
    values: Path | None,
    typst: str | None,
    runs: int,
    out_dir: Path | None,
    output: str,
    policy: Path | None,
    terms: Path | None,
    timeout: int,
) -> None:
    """Render each DATA file with TEMPLATE, a folder with main.html, by every renderer, and tabulate the results.

    A provider's key comes from PDFJOB_RENDERER_KEY_<NAME>. Exits 0 if every run was verified, and 1 if not.
    """
    html, other = read_template(template), read_template(typst) if typst else None
    if "main.html" not in html.files:
        raise click.UsageError(f"{template} has no main.html, and remote renderers take only HTML. See --typst.")
    renderers, rules = read_renderers(values), load_rules(policy)
    if renderers and rules.regions:
        raise click.UsageError("The policy has regions, so its documents are never sent to a remote renderer.")
    prepare(rules)
    works = [Work(offline.read((path,), rules), rules, terms.read_bytes() if terms else b"", html) for path in data]

    results = asyncio.run(_run_all(works, other, renderers, runs, timeout))
    if out_dir:
        _save_pdfs(results, runs, out_dir)
    rows = [summarize(name, trials) for name, trials in results.items()]
    click.echo(json.dumps({"version": 1, "renderers": rows}, indent=2) if output == "json" else format_table(rows))
    if any(row["problems"] for row in rows):
        raise SystemExit(1)


async def _run_all(
    works: list[Work], typst: Template | None, renderers: dict[str, Renderer], runs: int, timeout: int
) -> dict[str, list[RendererRun]]:
    """Run each document through each renderer, and return the runs by the renderer's name."""
    # A remote renderer's name is in lower case, so it never collides with the two local ones.
    results: dict[str, list[RendererRun]] = defaultdict(list)
    async with offline.sandbox() as sandbox:
        for work in works:
            bench = await Bench.prepare(work, sandbox, timeout)
            results["WeasyPrint"] += await bench.run_locally(work, runs)
            if typst:
                results["Typst"] += await bench.run_locally(replace(work, template=typst), runs)
            for name, settings in renderers.items():
                results[name] += [await bench.run_remotely(name, settings) for _ in range(runs)]
    return results


def _save_pdfs(results: dict[str, list[RendererRun]], runs: int, folder: Path) -> None:
    """Write each renderer's first PDF of each document."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, trials in results.items():
        for number, trial in enumerate(trials[::runs], 1):
            if trial.final:
                offline.write(folder / f"{number}-{name}.pdf", trial.final)
