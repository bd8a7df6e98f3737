"""One tenant's share of the operator: its cache, its controllers and its periodic tasks, wired together."""

from collections.abc import Callable, Coroutine
from datetime import timedelta
from functools import partial

from pdfjob import serving
from pdfjob.clock import Clock
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import Phase
from pdfjob.resources.reasons import Problem
from pdfjob.telemetry.logs import log
from pdfjob.tenant import Tenant
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs.identity import IdentityGuard
from pdfjob_operator.jobs.intake import Intake
from pdfjob_operator.jobs.reconciler import Reconciler
from pdfjob_operator.jobs.status_writer import StatusWriter
from pdfjob_operator.policies.controller import PolicyController
from pdfjob_operator.pools.controller import PoolController
from pdfjob_operator.pools.lease_expiry import expire_leases
from pdfjob_operator.probes import ProbePool
from pdfjob_operator.retention.completed_jobs import CompletedJobs
from pdfjob_operator.retention.send_check import UnprovenSend, check_sends
from pdfjob_operator.retention.sweep import Sweep, SweepResult
from pdfjob_operator.retention.undelivered import UndeliveredCheck
from pdfjob_operator.scheduling.leader import Leader
from pdfjob_operator.scheduling.periodic import PeriodicTask
from pdfjob_operator.scheduling.workqueue import WorkQueue
from pdfjob_operator.settings import Settings


class TenantRuntime:
    def __init__(
        self,
        tenant: Tenant,
        settings: Settings,
        *,
        queue: WorkQueue,
        leader: Leader,
        may_act: Callable[[], bool],
        on_written: Callable[[TenantCache, PdfJob, PdfJob], None],
        probes: ProbePool,
        clock: Clock,
    ) -> None:
        """The queue and the leader are the whole process's. `on_written` gets a job before and after each write."""
        self._tenant, self._settings, self._clock = tenant, settings, clock
        self._may_act, self._report_write = may_act, on_written
        self.cache = cache = TenantCache(tenant, lambda uid: self.reconciler.wake(uid), clock)
        self._writer = StatusWriter(cache.job_informer, may_act, self._on_written)
        self._probes, self._identity = probes, IdentityGuard(tenant)
        self._intake = Intake(cache, probes, self._identity)
        self.reconciler: Reconciler = Reconciler(
            cache, queue, self._intake, self._writer, may_act, clock, settings.runbooks
        )
        self._pool_controller = PoolController(cache, may_act)
        self.completed_jobs = CompletedJobs(cache, self._writer)
        self.store_is_checked = False
        self.last_sweep = SweepResult()
        self.unproven_sends: list[UnprovenSend] = []
        self._sizing_task = PeriodicTask("size pools", 1, self._pool_controller.reconcile)
        self.send_check_task = PeriodicTask("check sends", 10, self._check_sends)
        self.undelivered = UndeliveredCheck(cache)
        self.undelivered_task = PeriodicTask("check failed emails", 10, self.undelivered.run)
        self.survey_task = PeriodicTask("survey completed jobs", 20, self.completed_jobs.survey, stretch=30)
        # It deletes personal data, so one pass that an outage has slowed must not put off the next for long.
        self.sweep_task = PeriodicTask("sweep", settings.sweep_seconds, self._sweep, stretch=3)
        self.periodic_tasks = (
            PeriodicTask("expire leases", 0.25, partial(expire_leases, cache, leader)),
            PeriodicTask("pace polls", 0.25, self._admit_polls),
            self._sizing_task,
            PeriodicTask("check policies", 1, PolicyController(cache, probes).reconcile),
            PeriodicTask("delete expired jobs", 1, self.completed_jobs.delete_expired),
            PeriodicTask("provide keys", 5, self._identity.ensure_keys),
            self.send_check_task,
            self.undelivered_task,
            self.survey_task,
            self.sweep_task,
        )

    @property
    def has_listed(self) -> bool:
        return all(informer.has_listed for informer in self.cache.informers)

    @property
    def fault(self) -> Problem | None:
        """Why this tenant's jobs are not being served. None while they are."""
        return None

    def loops(self) -> list[Coroutine[None, None, None]]:
        """Make the coroutines that run this tenant."""
        return [
            self._check_store(),
            *(informer.run() for informer in self.cache.informers),
            *(task.run(self._may_act, self._clock, self._tenant.namespace) for task in self.periodic_tasks),
        ]

    def wake_all(self) -> None:
        for uid in list(self.cache.jobs):
            self.reconciler.wake(uid)

    def tick(self) -> None:
        """Do what follows from time alone, on a standby too: a slot comes free when a retiring worker stays."""
        self.cache.prune()
        for pool in self.cache.pools.values():
            self.cache.dispatch(pool)

    async def close(self) -> None:
        await self._probes.release(self._tenant.namespace)

    def _on_written(self, before: PdfJob, after: PdfJob) -> None:
        self.completed_jobs.note_expiry(after)
        self._pool_controller.feed_scaler(before, after)
        pool = self.cache.pool_of(after)
        if len(pool.runnable) == 1 and not pool.dispatcher.workers:  # The first job for a pool at zero replicas.
            self._sizing_task.run_soon()
        self._report_write(self.cache, before, after)

    async def _check_store(self) -> None:
        await serving.wait_for_safe_store(self._tenant.store, self._clock)
        self.store_is_checked = True

    async def _admit_polls(self) -> None:
        for pool in self.cache.pools.values():
            if pool.in_phase[Phase.POLLING]:
                self.cache.dispatch(pool)

    async def _check_sends(self) -> None:
        found = await check_sends(self._tenant, self._clock.now())
        for send in set(found) - set(self.unproven_sends):
            named = {"job": send.claim.job, "subject": send.claim.subject} if send.claim else {}
            log.error("a send has no valid evidence", namespace=self._tenant.namespace, entry=send.entry, **named)
        self.unproven_sends = found

    async def _sweep(self) -> None:
        now = self._clock.now()
        # What no job needs is judged by the cache, so that must not be behind.
        await self.cache.job_informer.resync()
        sweep = Sweep(
            self._tenant,
            self.cache.jobs,
            self._settings.retention,
            self._writer.write,
            now=now,
            # An upload or an artifact this young may belong to a job or to evidence that is about to appear.
            grace=timedelta(seconds=2 * self._settings.sweep_seconds),
            checked_until=self.last_sweep.checked_until,
        )
        self.last_sweep = result = await sweep.run()
        if result.removed or result.failed:
            counts = {"removed": result.removed, "held": result.held, "failed": result.failed}
            log.info("swept", namespace=self._tenant.namespace, **counts)
