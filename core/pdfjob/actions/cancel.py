"""Ending a job that has not finished."""

from pdfjob.actions.jobs import edit_spec
from pdfjob.actions.refusals import WrongPhase
from pdfjob.kube.api import Api
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import FINISHED


def check_cancel(job: PdfJob) -> None:
    """Raise unless the job can be cancelled."""
    phase = job.status.phase
    if phase in FINISHED:
        raise WrongPhase(f"{job.metadata.name} is {phase}, so it cannot be cancelled.", phase)


async def cancel(api: Api, job: PdfJob) -> None:
    """Ask the operator to end the job. An email that is already being sent is not called back."""
    check_cancel(job)
    await edit_spec(api, job, {"cancel": True})
