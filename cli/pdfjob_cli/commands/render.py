"""`pdfjob render`: what a worker would make of a template and its data, without a cluster."""

import asyncio
from pathlib import Path

import click

from pdfjob.resources.profile import PROFILES
from pdfjob.resources.templates import BUILTIN_TEMPLATES
from pdfjob_cli.support import offline
from pdfjob_cli.support.policy_file import load_rules
from pdfjob_cli.support.progress import Progress
from pdfjob_cli.support.terms import terms_option
from pdfjob_documents.models import prepare
from pdfjob_documents.work import Document, Template, Work


@click.command()
@click.argument("template")
@click.argument("data", type=offline.FILE)
@click.option("-o", "--output", type=offline.NEW_FILE, required=True, help="The PDF to write.")
@offline.policy_option
@terms_option
@click.option("--profile", type=click.Choice(PROFILES, case_sensitive=False), default="Standard", show_default=True)
@offline.timeout_option
def render(
    template: str, data: Path, output: Path, policy: Path | None, terms: Path | None, profile: str, timeout: int
) -> None:
    """Render DATA, a JSON file, with TEMPLATE: receipt, transcript, or a folder with main.typ or main.html.

    Exits 0 when the result is verified, 3 when the input is rejected and 4 when it needs review. OUT exists only on 0.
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
                return await sandbox.produce(work, progress.stage, timeout=timeout)

    document = asyncio.run(run())
    offline.write(output, document.pdf)
    click.echo(f"{output}: {offline.summarize(document, work)}")


def read_template(name: str) -> Template:
    """A built-in template, or the files that `kubectl create configmap --from-file` would take from a folder."""
    if name in BUILTIN_TEMPLATES:
        return Template(builtin=name)
    folder = Path(name).parent if Path(name).name in ("main.typ", "main.html") else Path(name)
    if not folder.is_dir():
        raise click.UsageError(f"{name} is neither {', '.join(BUILTIN_TEMPLATES)} nor a folder.")
    paths = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    if outside := [path for path in paths if not path.resolve().is_relative_to(folder.resolve())]:
        raise click.UsageError(f"{outside[0]} is a link that leaves the template's folder. Copy the file in.")
    return Template(files={path.name: path.read_bytes() for path in paths})
