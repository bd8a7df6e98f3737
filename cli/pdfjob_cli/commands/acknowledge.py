"""`pdfjob acknowledge`: a signed note that someone has dealt with a send that no evidence covers."""

import re

import click

from pdfjob.actions import acknowledge as action
from pdfjob_cli.support.session import Session, in_cluster


@click.command()
@click.argument("entry")
@in_cluster
async def acknowledge(session: Session, entry: str) -> None:
    """End the page for an email that no evidence covers, once you have dealt with it.

    ENTRY is the annotation `entry` of the alert PdfJobConfirmationWithoutReceipt. The record keeps your name, and
    `pdfjob audit` goes on showing the fault.
    """
    if not re.fullmatch(r"[0-9a-f]{64}\.[0-9]{1,9}", entry):
        raise click.BadParameter("copy the page's annotation `entry`: 64 hexadecimal digits, a dot and a number")
    tenant, by = await session.tenant(), await session.user()
    subject = await action.acknowledge(tenant, entry, by=by)
    click.echo(f"Acknowledged for {subject}, by {by}.")
