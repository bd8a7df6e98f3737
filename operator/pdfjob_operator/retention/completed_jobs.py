"""Completed jobs are left out of the operator's memory, so they are looked after apart, a page at a time."""

from datetime import UTC, datetime, timedelta

from pdfjob.kube.api import JOBS
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import Phase
from pdfjob.resources.pool import PoolSpec
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs import conditions, decide
from pdfjob_operator.scheduling.age_index import AgeIndex

#: Only a job that expires this soon is remembered, and only by name and version.
_HORIZON = timedelta(seconds=60)


class Completed:
    def __init__(self, view: TenantCache) -> None:
        self._view, self._api, self._namespace = view, view.tenant.api, view.tenant.namespace
        self._expiring = AgeIndex()
        self._names: dict[str, tuple[str, str]] = {}
        self.count = 0

    def note(self, job: PdfJob) -> None:
        expiry = decide.expiry(job)
        if job.status.phase is Phase.COMPLETED and expiry and expiry < datetime.now(UTC) + _HORIZON:
            self._expiring.put(job.metadata.uid, expiry)
            self._names[job.metadata.uid] = job.metadata.name, job.metadata.resource_version

    async def delete_expired(self) -> None:
        while (first := self._expiring.first) and first[0] <= datetime.now(UTC):
            await self._api.delete(JOBS, self._namespace, *self._names[first[1]])
            self._expiring.put(first[1], None)
            del self._names[first[1]]

    async def survey(self) -> None:
        count = 0
        async for body in self._api.each(JOBS, self._namespace, fields=f"status.phase={Phase.COMPLETED}"):
            count += 1
            edited = body["status"]["observedGeneration"] != body["metadata"]["generation"]
            if edited or "ttlSecondsAfterFinished" in body["spec"]:
                job = PdfJob.model_validate(body)
                if edited:
                    status = conditions.describe(job, job.status, PoolSpec(), datetime.now(UTC), "")
                    job = PdfJob.model_validate(await self._view.job_mirror.set_status(job.metadata, status) or body)
                self.note(job)
        self.count = count
