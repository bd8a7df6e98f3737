"""Opening a new edition of work that can no longer be handed out, and starting a job to make it."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from enum import Enum, auto

from pdfjob.actions.jobs import list_jobs
from pdfjob.actions.refusals import NothingToReissue
from pdfjob.actions.retry import retry
from pdfjob.kube.api import JOBS
from pdfjob.record import artifacts, layout, lifecycle_events
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import RETRYABLE, SETTLED, Phase
from pdfjob.resources.reasons import Effect, Problem, Reason
from pdfjob.tenant import Tenant

#: Leaves room in a name's 253 characters for the edition and the API server's random suffix.
_NAME_PREFIX_LENGTH = 200


class Remake(Enum):
    """How a new edition comes to be made."""

    RETRIED = auto()
    UNDER_WAY = auto()
    CREATED = auto()
    NEEDS_INPUTS = auto()
    """No job has the inputs any more, so someone must submit them again."""


@dataclass(frozen=True)
class Reissued:
    work_id: str
    reason: Reason
    """Why the old edition could not be handed out."""
    remake: Remake
    jobs: list[str]
    """The names of the jobs that were retried or created."""


@dataclass(frozen=True)
class LeftErased:
    """Work that was passed over, because it was erased."""

    work_id: str


async def _find_obstacle(tenant: Tenant, subject: str, work_id: str) -> Reason | None:
    """Return the reason why the work cannot be handed out, or None if it can."""
    try:
        await tenant.read_verified(subject, work_id)
    except Problem as problem:
        if problem.reason.effect is Effect.WAIT:  # An outage says nothing about the work.
            raise
        return problem.reason
    return None


async def _create_copy(tenant: Tenant, job: PdfJob, edition: int) -> str:
    """Create a job with the same inputs and no email, and return its name."""
    spec = job.spec.replace(resolution=None, cancel=False, suspend=False, delivery=None).wire()
    metadata = {"generateName": f"{job.metadata.name[:_NAME_PREFIX_LENGTH].rstrip('.-')}-r{edition}-"}
    created = await tenant.api.create(JOBS, tenant.namespace, {"metadata": metadata, "spec": spec})
    return str(created["metadata"]["name"])


async def _remake(tenant: Tenant, jobs: list[PdfJob], edition: int) -> tuple[Remake, list[str]]:
    """Have the new edition made by one of the work's jobs, or else by a copy of one."""
    stopped = [job for job in jobs if job.status.phase in RETRYABLE - {Phase.CANCELLED}]
    if stopped:
        for job in stopped:
            await retry(tenant.api, job)
        return Remake.RETRIED, [job.metadata.name for job in stopped]
    if any(job.status.phase not in SETTLED for job in jobs):
        return Remake.UNDER_WAY, []
    for job in jobs:
        # Uploads are deleted when their job completes.
        had_uploads = any(map(layout.parse_upload_subject, job.spec.object_keys))
        if job.status.phase is Phase.COMPLETED and not had_uploads:
            return Remake.CREATED, [await _create_copy(tenant, job, edition)]
    return Remake.NEEDS_INPUTS, []


async def reissue(
    tenant: Tenant, subject: str, *, by: str, include_erased: bool = False
) -> AsyncIterator[Reissued | LeftErased]:
    """Reissue each piece of the subject's work that is revoked, expired or damaged, and yield each as it is done.

    Raises `NothingToReissue` at the end if there was none.
    """
    store, keys = tenant.store, await tenant.keyring.signer()
    lifecycle = await lifecycle_events.load(store, subject)
    jobs = await list_jobs(tenant.api, tenant.namespace, f"spec.subject={subject}")
    signed = set(await artifacts.list_editions(store, subject))
    any_reissued = False
    for work_id in sorted(set(map(layout.parse_work_id, signed)) | lifecycle.withdrawn_works):
        if lifecycle.erased(work_id) and not include_erased:
            yield LeftErased(work_id)
            continue
        if lifecycle.current_edition_name(work_id) not in signed and not lifecycle.withdrawn(work_id):
            continue  # It was reissued before, and that edition is still to be made.
        obstacle = await _find_obstacle(tenant, subject, work_id)
        if obstacle is None:
            continue
        edition = lifecycle.edition(work_id) + 1
        await lifecycle_events.add(store, subject, "reissue", layout.edition_name(work_id, edition), by=by, keys=keys)
        remake, names = await _remake(tenant, [job for job in jobs if job.status.work_id == work_id], edition)
        any_reissued = True
        yield Reissued(work_id, obstacle, remake, names)
    if not any_reissued:
        raise NothingToReissue(subject)
