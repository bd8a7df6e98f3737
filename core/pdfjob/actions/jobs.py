"""Listing jobs, and editing a job's spec. An action never writes a status: the operator acts on the edit."""

from pdfjob.kube.api import JOBS, Api, Body
from pdfjob.resources.job import PdfJob


async def list_jobs(api: Api, namespace: str, fields: str) -> list[PdfJob]:
    """List the jobs that match a field selector."""
    return [PdfJob.model_validate(body) async for body in api.each(JOBS, namespace, fields=fields)]


async def edit_spec(api: Api, job: PdfJob, change: Body) -> None:
    """Merge a change into the job's spec. The UID keeps it from a new job of the same name."""
    metadata = job.metadata
    await api.patch(JOBS, metadata.namespace, metadata.name, {"metadata": {"uid": metadata.uid}, "spec": change})
