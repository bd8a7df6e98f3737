"""`pdfjob reissue`: open a new edition of work that can no longer be handed out, and start a job to make it."""

import click

from pdfjob.kube.api import JOBS
from pdfjob.record import artifacts, layout, lifecycle_events
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import RETRYABLE, SETTLED, Phase
from pdfjob.resources.reasons import Effect, Problem
from pdfjob.tenant import Tenant
from pdfjob_cli.commands.retry import start_again
from pdfjob_cli.support.session import Session, in_cluster, subject_option


async def _blocked(tenant: Tenant, subject: str, work_id: str) -> Problem | None:
    try:
        await artifacts.read_verified(tenant.store, subject, work_id, await tenant.keyring.trust())
    except Problem as problem:
        if problem.reason.effect is Effect.WAIT:
            raise
        return problem
    return None


async def _make_again(session: Session, jobs: list[PdfJob], edition: int) -> str:
    if waiting := [job for job in jobs if job.status.phase in RETRYABLE - {Phase.CANCELLED}]:
        for job in waiting:
            await start_again(session, job)
        return f"Retried {', '.join(job.metadata.name for job in waiting)}."
    if any(job.status.phase not in SETTLED for job in jobs):
        return "A job for it is under way."
    for job in jobs:
        if job.status.phase is Phase.COMPLETED and not any(map(layout.parse_upload_subject, job.spec.object_keys)):
            spec = job.spec.replace(resolution=None, cancel=False, suspend=False, delivery=None).wire()
            metadata = {"generateName": f"{job.metadata.name[:200].rstrip('.-')}-r{edition}-"}
            created = await session.api.create(JOBS, session.namespace, {"metadata": metadata, "spec": spec})
            return f"Created {created['metadata']['name']}."
    return "Its inputs are not kept: apply or submit the job again."


@click.command()
@subject_option
@click.option("--erased", is_flag=True, help="Also allow work that was erased to be made again.")
@in_cluster
async def reissue(session: Session, subject: str, erased: bool) -> None:
    """Make a subject's revoked, expired or damaged work again, on the record. Nobody is emailed a second time."""
    tenant = await session.tenant()
    store, by, keys = tenant.store, await session.user(), await tenant.keyring.signer()
    lifecycle, jobs = await lifecycle_events.load(store, subject), await session.jobs(f"spec.subject={subject}")
    editions, reissued = set(await artifacts.list_editions(store, subject)), False
    for work_id in sorted({name.partition(".")[0] for name in editions} | lifecycle.withdrawn_works):
        edition = lifecycle.edition(work_id)
        current = layout.edition_name(work_id, edition)
        if lifecycle.has("erase", current) and not erased:
            click.echo(f"{work_id[:12]} was erased, and is reissued only with --erased.", err=True)
        elif (current in editions or lifecycle.withdrawn(work_id)) and (
            problem := await _blocked(tenant, subject, work_id)
        ):
            await lifecycle_events.add(
                store, subject, "reissue", layout.edition_name(work_id, edition + 1), by=by, keys=keys
            )
            how = await _make_again(session, [job for job in jobs if job.status.work_id == work_id], edition + 1)
            click.echo(f"Reissued {work_id[:12]} ({problem.reason}). {how}")
            reissued = True
    if not reissued:
        raise click.ClickException(f"{subject} has no work that needs a reissue.")
