"""`pdfjob resolve`."""

from pathlib import Path

import click
import yaml
from pydantic import TypeAdapter, ValidationError

from pdfjob.actions.refusals import LeakNotApprovable, UnreadPagesNotApprovable, WrongResolution
from pdfjob.actions.resolve import check_resolve
from pdfjob.actions.resolve import resolve as resolve_job
from pdfjob.resources.job import PdfJob
from pdfjob.resources.policy import Region
from pdfjob_cli.support.session import Session, in_cluster


def _read_regions(path: Path) -> tuple[Region, ...]:
    """Read YAML or JSON: a list like a policy's `regions`, bare or under that key."""
    try:
        saved = yaml.safe_load(path.read_bytes())
        regions = TypeAdapter(tuple[Region, ...]).validate_python(
            saved["regions"] if isinstance(saved, dict) else saved
        )
    except (yaml.YAMLError, ValidationError, KeyError, RecursionError):
        regions = ()
    if not regions:
        raise click.ClickException(
            f"{path} must hold a list such as: [{{pages: [1], box: [left, top, right, bottom]}}]"
        )
    return regions


def _check(job: PdfJob, action: str) -> None:
    """Raise unless the review can be settled with that action, and name the flags that would do."""
    try:
        check_resolve(job, action)
    except WrongResolution as refused:
        *others, last = (f"--{each.lower()}" for each in refused.allowed)
        flags = f"{', '.join(others)} or {last}"
        raise click.ClickException(f"This review ({refused.reason}) is settled with {flags}.") from None
    except LeakNotApprovable:
        message = "A found leak cannot be approved. Remove it with --regions, or --reject the job."
        raise click.ClickException(message) from None
    except UnreadPagesNotApprovable:
        message = f"Unread pages cannot be approved. Run `pdfjob retry {job.metadata.name}`, or --reject the job."
        raise click.ClickException(message) from None


@click.command()
@click.argument("name", metavar="JOB")
@click.option("--sent", is_flag=True, help="The mail server did take the email.")
@click.option("--resend", is_flag=True, help="Send the email again. If the first arrived, the recipient has two.")
@click.option(
    "--regions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Also remove the areas in this file, as `pdfjob review` writes it, then verify again.",
)
@click.option(
    "--approve", is_flag=True, help="Sign the PDF, because the doubts are harmless. Refused if a leak was found."
)
@click.option("--reject", is_flag=True, help="End the job, and delete its inputs.")
@in_cluster
async def resolve(session: Session, name: str, regions: Path | None, **flags: bool) -> None:
    """Decide what becomes of a job in NeedsReview.

    Give --sent or --resend for an email whose outcome is unknown, and --regions, --approve or --reject for a document.
    The record says who decided.
    """
    actions = [flag.title() for flag, given in (flags | {"regions": bool(regions)}).items() if given]
    if len(actions) != 1:
        raise click.UsageError("Give one of --sent, --resend, --regions, --approve and --reject.")
    (action,) = actions
    job = await session.job(name)
    _check(job, action)
    by = await session.user()
    async for each in resolve_job(session.api, job, action, by=by, regions=_read_regions(regions) if regions else None):
        click.echo(f"{each.metadata.name}: {action}, by {by}")
