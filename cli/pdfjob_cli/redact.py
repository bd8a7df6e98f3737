"""`pdfjob redact` and `pdfjob check`. Neither needs a cluster, and both parse in the sandbox."""

import asyncio
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from pdfjob.reasons import Effect, Problem, Reason
from pdfjob.resources.policy import Rules
from pdfjob_cli import offline
from pdfjob_cli.ocr_data import with_ocr
from pdfjob_cli.policy_file import load_rules
from pdfjob_cli.problems import echo_problem
from pdfjob_cli.progress import Progress
from pdfjob_cli.terms import terms_option
from pdfjob_documents.detect import prepare
from pdfjob_documents.work import Document, Doubt, Work

#: A cluster tries these again, on another worker. Here they mean that the input is past a limit.
_PAST_A_LIMIT = (Reason.TIMED_OUT, Reason.OUT_OF_MEMORY)


@click.command()
@click.argument("inputs", metavar="IN...", nargs=-1, required=True, type=offline.FILE)
@click.option("-o", "--output", type=offline.NEW_FILE, help="Join the inputs into this PDF.")
@click.option("--out-dir", type=click.Path(file_okay=False, path_type=Path), help="Write one PDF for each input here.")
@offline.policy_option
@terms_option
@click.option("--report", type=offline.NEW_FILE, help="Write where and what kind of data was removed, as JSON.")
@offline.timeout_option
def redact(
    inputs: tuple[Path, ...],
    output: Path | None,
    out_dir: Path | None,
    policy: Path | None,
    terms: Path | None,
    report: Path | None,
    timeout: int,
) -> None:
    """Redact PDF, JPEG, PNG, TIFF and HEIC files, and verify the result.

    Exits 0 when it is verified, 3 when the input is rejected and 4 when it needs review. OUT exists only on 0.
    """
    if output and not out_dir:
        jobs = [(inputs, output)]
    elif out_dir and not output:
        out_dir.mkdir(parents=True, exist_ok=True)
        jobs = [((path,), out_dir / f"{path.stem}.pdf") for path in inputs]
    else:
        raise click.UsageError("Give either -o or --out-dir.")
    offline.check_targets(
        [*inputs, *filter(None, (policy, terms))], [target for _, target in jobs] + [report] * bool(report)
    )
    rules = load_rules(policy)
    prepare(rules)
    outcomes = asyncio.run(_redact_all(jobs, rules, terms.read_bytes() if terms else b"", timeout))
    if report:
        findings = [
            asdict(finding) | ({"file": target.name} if out_dir else {})
            for (_, target), outcome in zip(jobs, outcomes, strict=True)
            for finding in (() if isinstance(outcome, Problem) else outcome.findings)
        ]
        offline.write(report, json.dumps({"version": 1, "findings": findings}, indent=1).encode() + b"\n")
    statuses = [_status(outcome) for outcome in outcomes if isinstance(outcome, Problem)]
    sys.exit(1 if 1 in statuses else max(statuses, default=0))


def _status(problem: Problem) -> int:
    return (Effect.REJECT if problem.reason in _PAST_A_LIMIT else problem.reason.effect).exit_code


async def _redact_all(
    jobs: Sequence[tuple[tuple[Path, ...], Path]], rules: Rules, terms: bytes, timeout: int
) -> list[Document | Problem]:
    outcomes: list[Document | Problem] = []
    async with offline.sandbox() as sandbox:
        for paths, target in jobs:
            # An earlier result under this name must not pass for this run's.
            if target.is_file():
                target.unlink()
            try:
                with Progress(paths[0].name) as progress:
                    sandbox.on_page = progress.page
                    work = Work(offline.read(paths, rules), rules, terms)
                    document = await with_ocr(sandbox, partial(sandbox.produce, work, progress.stage, timeout=timeout))
            except Problem as problem:
                where = f"{paths[0]}: " if len(jobs) > 1 else ""
                echo_problem(problem, where)
                outcomes.append(problem)
                continue
            offline.write(target, document.pdf)
            click.echo(f"{target}: verified; {offline.count(document.pages, 'page')}, {offline.summary(document)}")
            outcomes.append(Document(b"", document.pages, document.verification, document.findings))
    return outcomes


@click.command()
@click.argument("pdf", type=offline.FILE)
@offline.policy_option
@terms_option
@offline.timeout_option
def check(pdf: Path, policy: Path | None, terms: Path | None, timeout: int) -> None:
    """Look for personal data in anyone's PDF: in its text, under painted boxes, in its objects and in its pixels.

    Exits 0 when it is clean, 4 when it is not, and 3 when it cannot be read. It says where and of what kind, and
    never prints the data.
    """
    rules = load_rules(policy)
    prepare(rules)
    work = Work(offline.read((pdf,), rules), rules, terms.read_bytes() if terms else b"")

    async def run() -> tuple[Doubt, ...]:
        async with offline.sandbox() as sandbox:
            with Progress(pdf.name) as progress:
                sandbox.on_page = progress.page
                function = "pdfjob_documents.api:check"
                call = partial(
                    sandbox.call, function, work, returns=tuple[Doubt, ...], on_stage=progress.stage, timeout=timeout
                )
                return await with_ocr(sandbox, call)

    doubts = asyncio.run(run())
    for doubt in doubts:
        place = f"page {doubt.page}" if doubt.page else "file"
        box = f" at {list(doubt.box)}" if any(doubt.box) else ""
        click.echo(f"{place}: {'found' if doubt.is_leak else 'not shown clean:'} {doubt.kind}{box}")
    click.echo(f"{pdf}: {'not clean' if doubts else 'clean'}")
    sys.exit(Effect.REVIEW.exit_code if doubts else 0)
