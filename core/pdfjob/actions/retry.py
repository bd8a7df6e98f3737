"""Starting a job again, with fresh attempts and a fresh deadline."""

from pdfjob.actions.jobs import edit_spec
from pdfjob.actions.refusals import SubjectErased, WrongPhase
from pdfjob.kube.api import Api
from pdfjob.record import lifecycle_events
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import RETRYABLE
from pdfjob.tenant import Tenant


def check_retry(job: PdfJob) -> None:
    """Raise unless the job can be retried."""
    phase = job.status.phase
    if phase not in RETRYABLE:
        raise WrongPhase(f"{job.metadata.name} is {phase}, so it cannot be retried.", phase)


async def check_not_erased(tenant: Tenant, subject: str) -> None:
    """Raise if the subject is erased. The operator would end its retried job as `Withdrawn` in any case."""
    if (await lifecycle_events.load(tenant.store, subject)).subject_erased:
        raise SubjectErased(subject, tenant.namespace)


async def retry(api: Api, job: PdfJob) -> None:
    """Ask the operator to start the job again. Two who retry the same job at once cause one retry."""
    check_retry(job)
    await edit_spec(api, job, {"cancel": False, "retryGeneration": job.spec.retry_generation + 1})
