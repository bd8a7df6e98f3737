"""A reviewer's decision on a job in NeedsReview, under their own name and for the attempt that they looked at."""

from collections.abc import AsyncIterator

from pdfjob.actions.jobs import edit_spec, list_jobs
from pdfjob.actions.refusals import LeakNotApprovable, UnreadPagesNotApprovable, WrongPhase, WrongResolution
from pdfjob.kube.api import Api
from pdfjob.resources.job import PdfJob, Resolution
from pdfjob.resources.phases import Phase
from pdfjob.resources.policy import Region
from pdfjob.resources.reasons import Reason

EMAIL_ACTIONS = ("Sent", "Resend")
DOCUMENT_ACTIONS = ("Regions", "Approve", "Reject")


def check_resolve(job: PdfJob, action: str) -> None:
    """Raise unless the job's review can be settled with that action."""
    status = job.status
    if status.phase is not Phase.NEEDS_REVIEW:
        message = f"{job.metadata.name} is {status.phase}; only a job in NeedsReview can be resolved."
        raise WrongPhase(message, status.phase)
    allowed = EMAIL_ACTIONS if status.reason == Reason.DELIVERY_UNCERTAIN else DOCUMENT_ACTIONS
    if action not in allowed:
        raise WrongResolution(status.reason, allowed)
    if action == "Approve" and status.reason == Reason.LEAK_FOUND:
        raise LeakNotApprovable
    if action == "Approve" and status.reason == Reason.NO_OCR:  # Only the first release sent such a job to review.
        raise UnreadPagesNotApprovable


def _uncertain_entry(job: PdfJob) -> tuple[str, int | None] | None:
    """Return the delivery key and slot of the uncertain email that the job waits on, if it does."""
    delivery = job.status.delivery
    if delivery is None or job.status.reason != Reason.DELIVERY_UNCERTAIN:
        return None
    return delivery.key, delivery.slot


async def _list_duplicates(api: Api, job: PdfJob) -> list[PdfJob]:
    """List the other jobs that wait on the same uncertain email."""
    entry = _uncertain_entry(job)
    if entry is None:
        return []
    waiting = await list_jobs(api, job.metadata.namespace, f"status.phase={Phase.NEEDS_REVIEW}")
    return [other for other in waiting if other.metadata.uid != job.metadata.uid and _uncertain_entry(other) == entry]


async def resolve(
    api: Api, job: PdfJob, action: str, *, by: str, regions: tuple[Region, ...] | None = None
) -> AsyncIterator[PdfJob]:
    """Record the decision on the job, and on every other that waits on the same email. Yields each once it has it."""
    check_resolve(job, action)
    for each in (job, *await _list_duplicates(api, job)):
        decision = {"action": action, "by": by, "attempt": each.status.attempt, "regions": regions}
        # A merge patch would keep the regions of an earlier decision unless it sets them to null.
        await edit_spec(api, each, {"resolution": {"regions": None} | Resolution.model_validate(decision).wire()})
        yield each
