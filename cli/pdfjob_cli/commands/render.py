"""`pdfjob render`: what a worker would make of a template and its data, without a cluster."""

import asyncio
import re
from pathlib import Path

import click

from pdfjob.resources.profile import PROFILES
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_cli.support import offline
from pdfjob_cli.support.fonts import with_fonts
from pdfjob_cli.support.policy_file import load_rules
from pdfjob_cli.support.progress import Progress
from pdfjob_cli.support.templates import read_template
from pdfjob_cli.support.terms import terms_option
from pdfjob_documents.models import prepare
from pdfjob_documents.render import explain_fault
from pdfjob_documents.work import Document, Work


@click.command()
@click.argument("template")
@click.argument("data", type=offline.FILE)
@click.option("-o", "--output", type=offline.NEW_FILE, required=True, help="The PDF to write.")
@offline.policy_option
@terms_option
@click.option(
    "--profile",
    type=click.Choice(PROFILES, case_sensitive=False),
    default="Standard",
    show_default=True,
    help="The output profile.",
)
@offline.timeout_option
def render(
    template: str, data: Path, output: Path, policy: Path | None, terms: Path | None, profile: str, timeout: int
) -> None:
    """Render DATA, a JSON file, with TEMPLATE: receipt, transcript, or a folder with main.typ or main.html.

    Exits 0 when the result is verified, 3 when the input is rejected and 4 when it needs review. The PDF is written
    only on 0.
    """
    offline.check_targets([data, *filter(None, (policy, terms))], [output])
    chosen = read_template(template)
    if output.is_file():  # An earlier result must not pass for this run's.
        output.unlink()
    rules = load_rules(policy)
    prepare(rules)
    work = Work(offline.read((data,), rules), rules, terms.read_bytes() if terms else b"", chosen, profile)

    async def run() -> Document:
        async with offline.sandbox() as sandbox:
            with Progress(data.name) as progress:
                try:
                    return await with_fonts(lambda: sandbox.produce(work, progress.stage, timeout=timeout))
                except Problem as problem:
                    if problem.reason is not Reason.INVALID_TEMPLATE:
                        raise
                    # The Problem hides what may have come from the data, which here is the user's own.
                    whole = await sandbox.wrap(explain_fault, timeout=timeout)(work)
                    raise (Problem(problem.reason, cause=_make_printable(whole)) if whole else problem) from None

    document = asyncio.run(run())
    offline.write(output, document.pdf)
    click.echo(f"{output}: {offline.summarize(document, work)}")


def _make_printable(report: str) -> str:
    """Drop the control characters that a terminal would obey, and the full stop that the message adds."""
    return re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "", report).removesuffix(".")
