"""`pdfjob runbook`: the runbooks without the operator, which may be what is down."""

import click

from pdfjob import runbooks


@click.command()
@click.argument("alert", required=False, metavar="[ALERT]", type=click.Choice(runbooks.pages(), case_sensitive=False))
def runbook(alert: str | None) -> None:
    """Print an alert's runbook, or the list of them."""
    click.echo(runbooks.pages()[alert or "README"].read_text(encoding="utf-8"), nl=False)
