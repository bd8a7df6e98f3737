"""Completed jobs are left out of the operator's memory, so they are looked after apart, a page at a time."""

from datetime import timedelta

from pdfjob.kube.api import JOBS
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import Phase
from pdfjob.resources.pool import PoolSpec
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs.deadlines import ttl_expiry
from pdfjob_operator.jobs.decide import Situation, decide
from pdfjob_operator.jobs.status_writer import StatusWriter
from pdfjob_operator.scheduling.age_index import AgeIndex

#: Only a job that expires this soon is remembered, and only by name and version. A later survey finds the others.
_HORIZON = timedelta(seconds=60)


class CompletedJobs:
    def __init__(self, cache: TenantCache, writer: StatusWriter) -> None:
        self._api, self._namespace = cache.tenant.api, cache.tenant.namespace
        self._clock, self._writer = cache.clock, writer
        self._expiring = AgeIndex()
        self._names_and_versions: dict[str, tuple[str, str]] = {}
        #: How many the last survey found.
        self.count = 0

    def note_expiry(self, job: PdfJob) -> None:
        """Remember the job for `delete_expired`, if it is completed and its time-to-live ends soon."""
        expiry = ttl_expiry(job)
        if job.status.phase is Phase.COMPLETED and expiry and expiry < self._clock.now() + _HORIZON:
            self._expiring.put(job.metadata.uid, expiry)
            self._names_and_versions[job.metadata.uid] = job.metadata.name, job.metadata.resource_version

    async def delete_expired(self) -> None:
        """Delete the jobs whose time has come. One that was edited since is spared, as its version differs."""
        while self._expiring.oldest and self._expiring.oldest.since <= self._clock.now():
            uid = self._expiring.oldest.uid
            await self._api.delete(JOBS, self._namespace, *self._names_and_versions[uid])
            self._expiring.discard(uid)
            del self._names_and_versions[uid]

    async def survey(self) -> None:
        """Count the completed jobs, answer the edits to their specs, and note those that expire soon."""
        count = 0
        async for body in self._api.each(JOBS, self._namespace, fields=f"status.phase={Phase.COMPLETED}"):
            count += 1
            was_edited = body["status"]["observedGeneration"] != body["metadata"]["generation"]
            # The rest are not even parsed: there may be hundreds of thousands.
            if was_edited or "ttlSecondsAfterFinished" in body["spec"]:
                job = PdfJob.model_validate(body)
                if was_edited:
                    # Nothing moves a completed job, so the pool does not matter and no fact is asked for.
                    decision = decide(Situation(job, PoolSpec(), self._clock.now()))
                    job = await self._writer.write(job, decision.status) or job
                self.note_expiry(job)
        self.count = count
