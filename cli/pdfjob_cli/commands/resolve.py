"""`pdfjob resolve`: a reviewer's decision, under their own name and for the attempt that they looked at."""

from pathlib import Path

import click
import yaml
from pydantic import TypeAdapter, ValidationError

from pdfjob.kube.api import JOBS
from pdfjob.resources.job import PdfJob, Resolution
from pdfjob.resources.phases import Phase
from pdfjob.resources.policy import Region
from pdfjob.resources.reasons import Reason
from pdfjob_cli.support.session import Session, in_cluster


def _read_regions(path: Path) -> tuple[Region, ...]:
    """YAML or JSON: a list like a policy's `regions`, bare or under that key."""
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


async def _decide(session: Session, job: PdfJob, resolution: Resolution) -> None:
    spec = {"resolution": {"regions": None} | resolution.replace(attempt=job.status.attempt).wire()}
    await session.api.patch(
        JOBS, session.namespace, job.metadata.name, {"metadata": {"uid": job.metadata.uid}, "spec": spec}
    )
    click.echo(f"{job.metadata.name}: {resolution.action}, by {resolution.by}")


def _check(job: PdfJob, action: str) -> None:
    status = job.status
    if status.phase is not Phase.NEEDS_REVIEW:
        raise click.ClickException(f"{job.metadata.name} is {status.phase}; only a job in NeedsReview can be resolved.")
    about_email = status.reason == Reason.DELIVERY_UNCERTAIN
    if about_email != (action in ("Sent", "Resend")):
        options = "--sent or --resend" if about_email else "--regions, --approve or --reject"
        raise click.ClickException(f"This review ({status.reason}) is settled with {options}.")
    if action == "Approve" and status.reason == Reason.LEAK_FOUND:
        raise click.ClickException("A found leak cannot be approved. Remove it with --regions, or --reject the job.")
    if action == "Approve" and status.reason == Reason.NO_OCR:  # Only the first release sent such a job to review.
        raise click.ClickException("Unread pages cannot be approved. `pdfjob retry` the job, or --reject it.")


async def _duplicates(session: Session, job: PdfJob) -> list[PdfJob]:
    """The other jobs that wait on the same uncertain email."""
    ours = job.status.delivery
    return [
        other
        for other in await session.jobs(f"status.phase={Phase.NEEDS_REVIEW}")
        if other.metadata.uid != job.metadata.uid and other.status.reason == Reason.DELIVERY_UNCERTAIN
        if ours and (theirs := other.status.delivery) and (theirs.key, theirs.slot) == (ours.key, ours.slot)
    ]


@click.command()
@click.argument("name", metavar="JOB")
@click.option("--sent", is_flag=True, help="The mail server did take the email.")
@click.option("--resend", is_flag=True, help="Send the email again. If the first arrived, the recipient has two.")
@click.option(
    "--regions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Remove these areas too, then verify again.",
)
@click.option("--approve", is_flag=True, help="The doubts are harmless. Never releases a found leak.")
@click.option("--reject", is_flag=True, help="End the job, and delete its inputs.")
@in_cluster
async def resolve(session: Session, name: str, regions: Path | None, **flags: bool) -> None:
    """Settle a job in NeedsReview. The record says who decided."""
    actions = [flag.title() for flag, given in (flags | {"regions": bool(regions)}).items() if given]
    if len(actions) != 1:
        raise click.UsageError("Give one of --sent, --resend, --regions, --approve and --reject.")
    job = await session.job(name)
    _check(job, actions[0])
    decided = {"action": actions[0], "by": await session.user(), "attempt": 0}
    resolution = Resolution.model_validate(decided | {"regions": _read_regions(regions) if regions else None})
    duplicates = await _duplicates(session, job) if job.status.reason == Reason.DELIVERY_UNCERTAIN else []
    for each in (job, *duplicates):
        await _decide(session, each, resolution)
