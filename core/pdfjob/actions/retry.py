"""Starting a job again, with fresh attempts and a fresh deadline."""

from pdfjob.actions.jobs import edit_spec
from pdfjob.actions.refusals import WrongPhase
from pdfjob.kube.api import Api
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import RETRYABLE


def check_retry(job: PdfJob) -> None:
    """Raise unless the job can be retried."""
    phase = job.status.phase
    if phase not in RETRYABLE:
        raise WrongPhase(f"{job.metadata.name} is {phase}, so it cannot be retried.", phase)


async def retry(api: Api, job: PdfJob) -> None:
    """Ask the operator to start the job again. Two who retry the same job at once cause one retry."""
    check_retry(job)
    await edit_spec(api, job, {"cancel": False, "retryGeneration": job.spec.retry_generation + 1})
