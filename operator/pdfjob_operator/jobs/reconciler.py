"""The shell around the decisions: it does the I/O that a phase calls for, and writes the status once.

A job goes as far as it can before that write, so a quick one is written twice: when it is assigned and when it ends.
The write names the version that was decided on. If the job has changed since, the decision is thrown away.
"""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from pdfjob.kube.api import JOBS
from pdfjob.record.ledger import Ledger
from pdfjob.resources.job import JobStatus, PdfJob
from pdfjob.resources.phases import WAITING, Phase
from pdfjob.resources.pool import PoolSpec
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.telemetry.logs import about, describe, log
from pdfjob.telemetry.stacks import as_problem
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs import conditions, decide, recording, transitions
from pdfjob_operator.jobs.decide import Situation
from pdfjob_operator.jobs.intake import Intaker
from pdfjob_operator.scheduling.dispatch import PRIORITIES
from pdfjob_operator.scheduling.workqueue import WorkQueue

_RETRY_SECONDS = 1


def _now() -> datetime:
    return datetime.now(UTC)


def _explain(error: Exception, job: PdfJob) -> Problem:
    """Turn an exception into a job's reason. The frames of our own fault go to the log, since no status holds them."""
    problem = as_problem(error)
    if problem.reason is Reason.INTERNAL_ERROR:
        log.error("internal error", reason=problem.reason, **describe(problem), **about(job))
    return problem


def next_look(job: PdfJob, pool: PoolSpec, now: datetime) -> datetime | None:
    """When something happens to the job although no event says so."""
    status = job.status
    moments = (
        status.next_attempt_at,
        decide.deadline(job, status),
        decide.stage_deadline(status, pool),
        decide.expiry(job),
        conditions.overdue_at(job, status, pool),
    )
    ahead = [moment for moment in moments if moment and moment > now]
    at_the_door = status.reason in (Reason.QUEUE_FULL, Reason.INTAKE_PAUSED)
    if status.phase in (Phase.RECEIVED, Phase.RECORDING) and not at_the_door and status.phase_since:
        # Nothing watches Secrets or the store, so look again, less often as the wait grows.
        ahead.append(now + min(max((now - status.phase_since) / 4, timedelta(seconds=0.5)), timedelta(seconds=10)))
    return min(ahead, default=None)


class Reconciler:
    def __init__(
        self, may_act: Callable[[], bool], runbook: str, on_written: Callable[[TenantCache, PdfJob, PdfJob], None]
    ) -> None:
        self._may_act, self._runbook, self._on_written = may_act, runbook, on_written
        self._lanes = WorkQueue()
        self._views: dict[str, TenantCache] = {}
        self.intakers: dict[TenantCache, Intaker] = {}

    async def run(self) -> None:
        await self._lanes.run(self._turn)

    def wake(self, view: TenantCache, uid: str) -> None:
        job = view.jobs.get(uid)
        if job is None:
            self._views.pop(uid, None)
            self._lanes.set_timer(uid, None, view.wake)
            return
        if not self._may_act():  # Every job is woken when this replica starts to lead.
            return
        self._views[uid] = view
        rank, status = PRIORITIES.index(job.spec.priority), job.status
        if status.phase is Phase.RECEIVED and not job.spec.cancel:
            self._lanes.wake(uid, job.spec.priority, rank)
        else:
            urgent = status.lease or job.spec.cancel or uid in view.pool_of(job).dispatcher.holders
            self._lanes.wake(uid, "control", rank if urgent else len(PRIORITIES) + rank)

    async def _turn(self, uid: str) -> None:
        view = self._views.get(uid)
        if view is None:
            return
        job, began = view.jobs[uid], _now()
        try:
            if self._may_act():
                await self._reconcile(view, job)
        except Exception as error:
            log.warning("will try again", **describe(error), **about(job))
            await asyncio.sleep(_RETRY_SECONDS)  # This holds the runner, which eases off a struggling API server.
            view.wake(uid)
        if current := view.jobs.get(uid):
            view.place(current)
            look = next_look(current, view.pool_of(job).spec, began)
            self._lanes.set_timer(uid, None if look is None else (look - _now()).total_seconds() + 0.01, view.wake)

    async def _reconcile(self, view: TenantCache, job: PdfJob) -> None:
        pool, uid = view.pool_of(job), job.metadata.uid
        holder = pool.dispatcher.holders.get(uid)
        is_lost = bool(holder and holder.lost)
        status = decide.decide(Situation(job, pool.spec, _now(), holder_is_lost=is_lost, mismatch=pool.mismatch))
        if status.resolution != job.status.resolution:
            await self._enter_in_ledger(view, status)
        if status.phase is Phase.RECEIVED and (status.next_attempt_at or _now()) <= _now():
            status = await self._take_in(view, job, status)
        if status.phase in WAITING and not job.status.lease and view.jobs.get(uid) is job:
            status = self._assign(view, job, status)
            if status.lease:
                status = await self._rename(view, job, status)
        # Any other outcome is written first. That write may lose to an edit, and a manifest cannot be taken back; and
        # the holder of a lease that is taken away must see so before the ledger is read.
        if decide.outcome_is_fixed(job.status):
            status = await self._record(view, job, status)
        status = conditions.describe(job, status, pool.spec, _now(), self._runbook)
        if not self._may_act():
            return
        if status == job.status:
            await self._delete_if_expired(view, job)
        elif body := await view.job_mirror.set_status(job.metadata, status):
            metadata = job.metadata.replace(resource_version=body["metadata"]["resourceVersion"])
            self._on_written(view, job, job.replace(metadata=metadata, status=status))

    @staticmethod
    async def _delete_if_expired(view: TenantCache, job: PdfJob) -> None:
        metadata, expiry = job.metadata, decide.expiry(job)
        if expiry and expiry <= _now():
            await view.tenant.api.delete(JOBS, metadata.namespace, metadata.name, metadata.resource_version)

    @staticmethod
    async def _enter_in_ledger(view: TenantCache, status: JobStatus) -> None:
        decision, delivery = status.resolution, status.delivery
        if decision and decision.action in ("Sent", "Resend") and delivery and delivery.slot is not None:
            await Ledger(view.tenant.store, delivery.key).decide(delivery.slot, decision.action, decision.by)

    async def _take_in(self, view: TenantCache, job: PdfJob, status: JobStatus) -> JobStatus:
        pool = view.pool_of(job)
        try:
            if pool.resource is None:
                raise Problem(Reason.POOL_MISSING, name=pool.name)
            if closed := pool.admit(job):
                raise Problem(closed)
            status = await self.intakers[view].take(job, status)
        except Exception as error:
            return transitions.apply_problem(job, status, _explain(error, job), _now())
        finally:
            pool.release_reservation(job.metadata.uid)
        status = transitions.enter(status, Phase.QUEUED, _now()).replace(next_attempt_at=None, blocked=None)
        status = transitions.set_reason(status, Problem(Reason.WAITING_FOR_WORKER))
        return decide.held_in_queue(Situation(job, pool.spec, _now(), mismatch=pool.mismatch), status)

    async def _rename(self, view: TenantCache, job: PdfJob, status: JobStatus) -> JobStatus:
        """Bring the work ID up to date in the write that assigns the job, so that an upgrade costs no write."""
        try:
            return await self.intakers[view].rename(job, status)
        except Exception as error:
            return transitions.apply_problem(job, status, _explain(error, job), _now())

    @staticmethod
    def _assign(view: TenantCache, job: PdfJob, status: JobStatus) -> JobStatus:
        dispatcher, uid = view.pool_of(job).dispatcher, job.metadata.uid
        if (granted := dispatcher.holders.get(uid)) and not granted.slots(time.monotonic()):
            dispatcher.remove(uid)
        view.place(job.replace(status=status))
        worker = dispatcher.holders.get(uid)
        return transitions.assign(status, worker.name, worker.nonce, _now()) if worker else status

    @staticmethod
    async def _record(view: TenantCache, job: PdfJob, status: JobStatus) -> JobStatus:
        try:
            return await recording.record(view.tenant, job, status)
        except Exception as error:
            return transitions.set_reason(status, _explain(error, job))
