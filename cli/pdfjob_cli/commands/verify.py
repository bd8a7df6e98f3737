"""`pdfjob verify`: needs no cluster."""

from pathlib import Path

import click

import pdfjob
from pdfjob.signing.looked_for import LookedFor

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=_FILE)
@click.option("--evidence", type=_FILE, help="By default FILE.evidence.json, as `pdfjob download` writes it.")
@click.option("--keys", type=_FILE, required=True, help="The output of `pdfjob keys export`.")
def verify(file: Path, evidence: Path | None, keys: Path) -> None:
    """Check FILE against its evidence. Exits 0 only if a trusted key signed this very file."""
    evidence = evidence or Path(f"{file}.evidence.json")
    predicate = pdfjob.verify(file.read_bytes(), evidence.read_bytes(), keys.read_bytes())
    click.echo(
        f"Verified: subject {predicate['subjectID']}, signed with key {predicate['keyID']} at {predicate['time']}."
    )
    if "lookedFor" in predicate:
        click.echo(f"Looked for {LookedFor.model_validate(predicate['lookedFor'])}.")
