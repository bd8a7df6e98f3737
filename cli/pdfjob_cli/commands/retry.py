"""`pdfjob retry` and `pdfjob cancel`, by name or in bulk. Each only edits the spec; the operator does the rest."""

import asyncio
import difflib
from collections.abc import Awaitable, Callable
from typing import Any

import click

from pdfjob.kube.api import JOBS, Refused
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import FINISHED, RETRYABLE, Phase
from pdfjob.resources.reasons import Reason
from pdfjob_cli.support.session import Session, in_cluster

_AT_ONCE = 8


async def _edit(session: Session, job: PdfJob, change: dict[str, Any]) -> None:
    await session.api.patch(
        JOBS, session.namespace, job.metadata.name, {"metadata": {"uid": job.metadata.uid}, "spec": change}
    )


async def start_again(session: Session, job: PdfJob) -> None:
    await _edit(session, job, {"cancel": False, "retryGeneration": job.spec.retry_generation + 1})


async def call_off(session: Session, job: PdfJob) -> None:
    await _edit(session, job, {"cancel": True})


def _reason(_context: click.Context, _parameter: click.Parameter, typed: str | None) -> Reason | None:
    """A misspelt reason would match no job, and look as if there were none."""
    known = {reason.lower(): reason for reason in Reason}
    if typed is None or typed.lower() in known:
        return known.get((typed or "").lower())
    close = [known[each] for each in difflib.get_close_matches(typed.lower(), known)]
    hint = f"Did you mean {' or '.join(close)}?" if close else "`pdfjob why` shows the jobs' reasons."
    raise click.BadParameter(f"there is no such reason. {hint}")


def _selecting(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--dry-run", is_flag=True, help="List the jobs, and change nothing."),
        click.option("--pool", help="Only jobs of this pool."),
        click.option("--reason", callback=_reason, help="Every job with this reason."),
        click.option(
            "--phase",
            type=click.Choice([phase.value for phase in Phase], case_sensitive=False),
            help="Every job in this phase.",
        ),
        click.argument("names", metavar="[JOB]...", nargs=-1),
    ):
        command = option(command)
    return command


async def _select(
    session: Session,
    names: tuple[str, ...],
    phase: str | None,
    reason: str | None,
    pool: str | None,
    *,
    phases: frozenset[Phase],
    verb: str,
) -> list[PdfJob]:
    if bool(names) == bool(phase or reason) or (names and pool):
        raise click.UsageError("Name the jobs, or choose them by --phase or --reason, and perhaps --pool.")
    if names:
        jobs = [await session.job(name) for name in dict.fromkeys(names)]
        for job in jobs:
            if job.status.phase not in phases:
                raise click.ClickException(f"{job.metadata.name} is {job.status.phase}, so it cannot be {verb}.")
        return jobs
    jobs = await session.jobs(f"status.phase={phase}" if phase else f"status.phase!={Phase.COMPLETED}")
    jobs = [job for job in jobs if job.status.phase in phases and pool in (None, job.spec.pool_ref.name)]
    jobs = [job for job in jobs if reason in (None, job.status.reason)]
    if not jobs:
        click.echo(f"No job that can be {verb} matches.", err=True)
    return jobs


async def _each(
    session: Session, jobs: list[PdfJob], act: Callable[[Session, PdfJob], Awaitable[None]], verb: str, dry_run: bool
) -> None:
    async def one(job: PdfJob) -> str:
        if dry_run:
            return f"would be {verb}"
        try:
            await act(session, job)
        except Refused as refused:
            if refused.status not in (404, 409):
                raise
            return "is gone"  # Perhaps its time-to-live ran out since the listing.
        return verb

    for start in range(0, len(jobs), _AT_ONCE):
        batch = jobs[start : start + _AT_ONCE]
        results = await asyncio.gather(*map(one, batch), return_exceptions=True)
        for job, result in zip(batch, results, strict=True):
            if isinstance(result, str):
                click.echo(f"{job.metadata.name} {result}")
        if error := next((result for result in results if isinstance(result, BaseException)), None):
            raise error


@click.command()
@_selecting
@in_cluster
async def retry(session: Session, dry_run: bool, **chosen: Any) -> None:
    """Start jobs again, with fresh attempts and a fresh deadline. What is signed is not made again, nor sent twice."""
    jobs = await _select(session, **chosen, phases=RETRYABLE, verb="retried")
    await _each(session, jobs, start_again, "retried", dry_run)


@click.command()
@_selecting
@in_cluster
async def cancel(session: Session, dry_run: bool, **chosen: Any) -> None:
    """End jobs. An email that is already being sent is not called back."""
    jobs = await _select(session, **chosen, phases=frozenset(Phase) - FINISHED, verb="cancelled")
    await _each(session, jobs, call_off, "cancelled", dry_run)
