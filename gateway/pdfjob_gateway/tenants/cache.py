"""What the gateway knows of one tenant, so that a request for finished work needs no call to the API server."""

from collections.abc import Coroutine
from contextlib import suppress
from typing import Generic, TypeVar

from pydantic import ValidationError

from pdfjob.kube.api import POLICIES, POOLS, Kind
from pdfjob.resources.job import PdfJob
from pdfjob.resources.policy import RedactionPolicy
from pdfjob.resources.pool import PdfWorkerPool
from pdfjob.signing.keys import PrivateKeys, Trust
from pdfjob.tenant import Tenant
from pdfjob_gateway.job_state import JobState, retry_after, seconds_for
from pdfjob_gateway.refusals import Cause, Refusal, invalid
from pdfjob_gateway.singleflight import SingleFlight
from pdfjob_gateway.tenants.jobs import Jobs
from pdfjob_gateway.uploads.spool import Room

R = TypeVar("R", RedactionPolicy, PdfWorkerPool)
_PAUSE_RETRY_SECONDS = 10


class Followed(Generic[R]):
    def __init__(self, tenant: Tenant, kind: Kind, model: type[R], field: str) -> None:
        self._tenant, self._kind, self._field = tenant, kind, field
        self._model: type[R] = model
        self.all: dict[str, R] = {}
        self.listed = False

    async def run(self) -> None:
        async for bodies in self._tenant.api.follow(self._kind, self._tenant.namespace, fields=""):
            self.all, self.listed = {}, True
            for name, body in bodies.items():
                with suppress(ValidationError):  # It is of a later release. Only the requests that name it fail.
                    self.all[name] = self._model.model_validate(body)

    async def named(self, name: str) -> R:
        if name in self.all:
            return self.all[name]
        if body := await self._tenant.api.get(self._kind, self._tenant.namespace, name):  # It may be a moment old.
            return self._model.model_validate(body)
        raise invalid(self._field, f"there is no {self._kind.name} {name} in this namespace")


class TenantCache:
    def __init__(self, tenant: Tenant, spool_bytes: int) -> None:
        self.tenant = tenant
        self.policies = Followed(tenant, POLICIES, RedactionPolicy, "policy")
        self.pools = Followed(tenant, POOLS, PdfWorkerPool, "pool")
        self.jobs = Jobs(tenant.api, tenant.namespace)
        self.room = Room(spool_bytes)
        self.creations: SingleFlight[PdfJob] = SingleFlight()
        self._key_reads: SingleFlight[tuple[PrivateKeys, Trust]] = SingleFlight()

    def loops(self) -> list[Coroutine[None, None, None]]:
        return [self.policies.run(), self.pools.run(), self.jobs.run()]

    @property
    def listed(self) -> bool:
        return self.policies.listed and self.pools.listed and self.jobs.listed

    async def keys(self) -> tuple[PrivateKeys, Trust]:
        """At most a second old, so nothing is served from this view for long once the API server is out of reach."""
        return await self._key_reads.share(None, self.tenant.keyring.current)

    async def open_pool(self, name: str) -> PdfWorkerPool:
        """The pool, if it takes jobs now."""
        pool, queued = await self.pools.named(name), self.jobs.queues.length(name)
        if pool.spec.paused.intake:
            raise Refusal.because(Cause.INTAKE_PAUSED, pool=name, retry_after=_PAUSE_RETRY_SECONDS)
        if queued >= pool.spec.max_queued:
            # Until there is room for a tenth, or all who were turned away would come back for one place.
            seconds = retry_after(seconds_for(queued // 10 + 1, pool))
            raise Refusal.because(Cause.QUEUE_FULL, pool=name, limit=pool.spec.max_queued, retry_after=seconds)
        return pool

    async def job(self, name: str) -> PdfJob:
        if job := await self.jobs.get(name):
            return job
        raise Refusal.because(Cause.JOB_MISSING, name=name)

    def state(self, job: PdfJob) -> JobState:
        return JobState.of(job, self.pools.all.get(job.spec.pool_ref.name), self.jobs.queues.ahead_of(job))
