"""`pdfjob erase`."""

import click

from pdfjob.actions import erase as action
from pdfjob_cli.support.session import Session, in_cluster, subject_option


@click.command()
@subject_option
@in_cluster
async def erase(session: Session, subject: str) -> None:
    """Delete a subject's inputs and PDFs from the store, and cancel its jobs.

    A signed record of the erasure stays, and keeps the same work from being made again.
    """
    erased = await action.erase(await session.tenant(), subject, by=await session.user())
    click.echo(f"Erased {subject}: objects deleted: {erased.objects}; pieces of work closed: {erased.works}.")
    if erased.originals:
        command = f"kubectl -n {session.namespace} delete {' '.join(erased.originals)}"
        click.echo(f"The originals are yours to delete: {command}")
