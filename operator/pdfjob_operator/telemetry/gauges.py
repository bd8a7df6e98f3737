"""How things stand, read at scrape time. Ages come from the resources' own timestamps, so they survive a restart.

Every replica exports the same figures for the pools. No job is visited but the oldest of each phase, so a scrape
costs the same whatever the queue holds.
"""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from itertools import pairwise

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pdfjob.clock import Clock
from pdfjob.record.manifests import Manifest
from pdfjob.resources.job import JobStatus, PdfJob
from pdfjob.resources.phases import FINISHED, SETTLED, WORKING, Phase
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs.recording import RELEASE
from pdfjob_operator.scheduling.pool_state import PoolState
from pdfjob_operator.tenant import TenantRuntime

HELP = {
    "operator_info": "The release, and where the runbooks are.",
    "operator_leader": "1 if this replica is the one that acts.",
    "oldest_job_age_seconds": "Age of the oldest unfinished job.",
    "oldest_job_retries": "How often a worker has had to give up the oldest unfinished job.",
    "oldest_runnable_age_seconds": "How long the oldest runnable job has waited for a slot.",
    "phase_oldest_age_seconds": "Longest time that a job has been in the phase.",
    "jobs": "Jobs in the phase, but for Completed.",
    "overdue_job_info": "The oldest job in the phase, while it is overdue.",
    "uncertain_sends": "Jobs in review for an email of unknown outcome.",
    "paused_seconds": "How long a part of the pool has been paused, or its oldest suspended job has waited.",
    "pool_threshold_seconds": "A time that the pool's spec sets.",
    "pool_replicas": "Workers that the pool's Deployment asks for.",
    "pool_max_replicas": "The most workers, where the operator scales the pool.",
    "worker_slots": "Jobs that the ready workers can hold at once.",
    "worker_slots_busy": "Jobs that the workers hold.",
    "completed_jobs": "PdfJobs in Completed that the API server still keeps.",
    "unproven_sends": "Emails whose digest no valid evidence names.",
    "unproven_send_info": "The first of those emails.",
    "swept_objects": "What the last sweep of the store removed, kept for a hold, or failed on.",
    "chore_failing": "1 if a periodic task of the leader failed the last time.",
}
_THRESHOLDS = {
    "targetAgeSeconds": "target_age_seconds",
    "stalledAfterSeconds": "stalled_after_seconds",
    "objectiveSeconds": "objective_seconds",
    "reviewWithinSeconds": "review_within_seconds",
    "pauseReminderSeconds": "pause_reminder_seconds",
}
#: Each job can name another pool that does not exist. Only this many of those get series, the oldest first.
MOST_MISSING_POOLS = 10

#: A name in HELP, labels and a value.
Sample = tuple[str, dict[str, str], float]


def _format_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _count_retries(status: JobStatus) -> int:
    """Count the job's returns from a worker to the queue since it was last started."""
    started = status.started_at
    return sum(
        left.phase in WORKING and entered.phase is Phase.QUEUED
        for left, entered in pairwise(status.history)
        if started and entered.at > started
    )


def _describe_validation(status: JobStatus) -> str:
    if status.outcome and status.outcome.phase is Phase.REJECTED:
        return "Rejected"
    return "Passed" if status.input else "Pending"


def _describe_job(job: PdfJob, phase: Phase) -> dict[str, str]:
    """Return the labels that a page shows of a job. The label `job` is Prometheus's own, hence `name`."""
    status = job.status
    polled = status.provider and status.provider.last_poll_at
    return {
        "name": job.metadata.name,
        "owner": phase.owner,
        "reason": status.blocked.reason if status.blocked else status.reason or "None",
        "correlation_id": status.correlation_id or job.spec.correlation_id or job.metadata.uid,
        "validation": _describe_validation(status),
        "attempt": str(status.attempt),
        "created": _format_time(job.metadata.creation_timestamp),
        "last_poll": _format_time(polled) if polled else "none",
        "input_digest": status.input.digest if status.input else "none",
        "manifest_version": str(Manifest.model_fields["version"].default),
        "cleanup": status.cleanup or "Pending",
    }


def _sample_jobs(cache: TenantCache, pool: PoolState, now: datetime) -> Iterator[Sample]:
    oldest = pool.unfinished.oldest
    yield "oldest_job_age_seconds", {}, pool.unfinished.oldest_age(now)
    yield "oldest_job_retries", {}, _count_retries(cache.jobs[oldest.uid].status) if oldest else 0
    yield "oldest_runnable_age_seconds", {}, pool.runnable.oldest_age(now)
    yield "uncertain_sends", {}, len(pool.uncertain)
    for phase, index in pool.in_phase.items():
        labels, age = {"phase": phase.value}, index.oldest_age(now)
        yield "jobs", labels, len(index) + len(pool.suspended.get(phase, ()))
        if phase is Phase.QUEUED and pool.blocked.oldest_age(now) >= pool.spec.stalled_after_seconds:
            # An overdue blocked job speaks for the queue, also while a worker tries it again. An older job that only
            # waits its turn would hide it, since that pages nobody.
            index, age = pool.blocked, max(age, pool.blocked.oldest_age(now))
        if phase not in FINISHED:
            yield "phase_oldest_age_seconds", labels, age
        if phase not in SETTLED and index.oldest and age >= pool.spec.stalled_after_seconds:
            yield "overdue_job_info", labels | _describe_job(cache.jobs[index.oldest.uid], phase), 1


def _sample_pool(pool: PoolState, now: datetime, monotonic: float) -> Iterator[Sample]:
    spec = pool.spec
    for setting, field in _THRESHOLDS.items():
        yield "pool_threshold_seconds", {"setting": setting}, getattr(spec, field)
    yield "worker_slots", {}, sum(pool.dispatcher.count_slots(monotonic).values())
    yield "worker_slots_busy", {}, sum(len(worker.jobs) for worker in pool.dispatcher.workers.values())
    yield "paused_seconds", {"part": "jobs"}, max(each.oldest_age(now) for each in pool.suspended.values())
    if pool.resource:
        since = pool.resource.status.paused_since or now
        for part, paused in spec.paused:
            yield "paused_seconds", {"part": part}, max(0, (now - since).total_seconds()) if paused else 0
        yield "pool_replicas", {}, pool.resource.status.replicas
        if spec.scaling == "Age":
            yield "pool_max_replicas", {}, spec.max_replicas


def _sample_periodic_tasks(tenant: TenantRuntime) -> Iterator[Sample]:
    """Yield what the periodic tasks found.

    A new leader says nothing until it has looked: a zero would clear the alert that its predecessor raised.
    """
    if tenant.survey_task.has_succeeded:
        yield "completed_jobs", {}, tenant.completed_jobs.count
    if tenant.send_check_task.has_succeeded:
        yield "unproven_sends", {}, len(tenant.unproven_sends)
        if tenant.unproven_sends:
            send = tenant.unproven_sends[0]
            name, subject = (send.claim.job, send.claim.subject) if send.claim else ("unknown", "unknown")
            yield "unproven_send_info", {"entry": send.entry, "name": name, "subject": subject}, 1
    if tenant.sweep_task.has_succeeded:
        for result in ("removed", "held", "failed"):
            yield "swept_objects", {"result": result}, getattr(tenant.last_sweep, result).total()
    for task in tenant.periodic_tasks:
        if task.is_failing is not None:
            yield "chore_failing", {"chore": task.name}, task.is_failing


def _choose_pools(cache: TenantCache, now: datetime) -> list[PoolState]:
    """Choose the pools that get series: all that exist, and the few missing ones with the oldest jobs."""
    missing = [pool for pool in cache.pools.values() if not pool.resource]
    missing.sort(key=lambda pool: -pool.unfinished.oldest_age(now))
    return [pool for pool in cache.pools.values() if pool.resource] + missing[:MOST_MISSING_POOLS]


class Gauges(Collector):
    def __init__(
        self, tenants: Collection[TenantRuntime], leading: Callable[[], bool], runbooks: str, clock: Clock
    ) -> None:
        self._tenants, self._leading, self._runbooks, self._clock = tenants, leading, runbooks, clock

    def _sample_all(self) -> Iterator[Sample]:
        now, monotonic, leading = self._clock.now(), self._clock.monotonic(), self._leading()
        yield "operator_info", {"version": RELEASE, "runbooks": self._runbooks}, 1
        yield "operator_leader", {}, leading
        for tenant in self._tenants:
            cache, where = tenant.cache, {"namespace": tenant.cache.tenant.namespace}
            if leading:
                for name, labels, value in _sample_periodic_tasks(tenant):
                    yield name, where | labels, value
            for pool in _choose_pools(cache, now):
                for name, labels, value in (*_sample_jobs(cache, pool, now), *_sample_pool(pool, now, monotonic)):
                    yield name, where | {"pool": pool.name} | labels, value

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"pdfjob_{name}", meaning) for name, meaning in HELP.items()}
        for name, labels, value in self._sample_all():
            families[name].add_sample(f"pdfjob_{name}", labels, float(value))
        yield from families.values()
