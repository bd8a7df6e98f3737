"""`pdfjob acknowledge`: a signed note that someone has dealt with a send that no evidence covers."""

import re

import click

from pdfjob.record import layout, lifecycle_events
from pdfjob.record.ledger import Ledger
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_cli.support.session import Session, in_cluster


@click.command()
@click.argument("entry")
@in_cluster
async def acknowledge(session: Session, entry: str) -> None:
    """End the page PdfJobConfirmationWithoutReceipt for the ledger ENTRY that it names.

    The record keeps your name, and `pdfjob audit` goes on showing the fault.
    """
    if not re.fullmatch(r"[0-9a-f]{64}\.[0-9]{1,9}", entry):
        raise click.BadParameter("copy the page's annotation `entry`: 64 hexadecimal digits, a dot and a number")
    tenant = await session.tenant()
    if await tenant.store.get(layout.unchecked_key(entry)) is None:
        raise click.ClickException(f"No send of {session.namespace} is in question under that entry.")
    subject, _, slot = entry.partition(".")
    try:
        found = await Ledger(tenant.store, subject).entry(int(slot))
        subject = found.claim.subject if found else subject
    except Problem as problem:  # A ledger that cannot be read names no subject, so its key stands in for one.
        if problem.reason is not Reason.RECORD_UNREADABLE:
            raise
    by = await session.user()
    await lifecycle_events.add(tenant.store, subject, "acknowledge", entry, by=by, keys=await tenant.keyring.signer())
    click.echo(f"Acknowledged for {subject}, by {by}.")
