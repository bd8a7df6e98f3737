"""`pdfjob retry`."""

from typing import Any

import click

from pdfjob.actions import retry as action
from pdfjob_cli.support.bulk import apply_to_each, select_jobs, selection_options
from pdfjob_cli.support.session import Session, in_cluster


@click.command()
@selection_options
@in_cluster
async def retry(session: Session, dry_run: bool, **selection: Any) -> None:
    """Start failed, cancelled or reviewed jobs again, with fresh attempts and a fresh deadline.

    A PDF that is already signed is not made again, and an email that was sent is not sent again.
    """
    jobs = await select_jobs(session, **selection, check=action.check_retry, verb="retried")
    await apply_to_each(session, jobs, action.retry, "retried", dry_run=dry_run)
