"""Where a lease expires: when a worker has been silent for its lease period, it loses its jobs.

Silence is timed on the operator's own clock, and counts only while the API server answers: after an outage every
worker gets a fresh period. This module marks the worker as lost, and `decide` then puts each of its jobs back in the
queue as `LeaseExpired`. A worker whose Pod or Lease is seen to end is lost at once, in `cache.py`.
"""

from pdfjob.kube.api import LEASES
from pdfjob.telemetry.logs import log
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.scheduling.dispatch import Loss, WorkerState
from pdfjob_operator.scheduling.leader import Leader
from pdfjob_operator.scheduling.pool_state import PoolState

#: Short, since the other workers' leases are not looked at meanwhile.
_READ_TIMEOUT_SECONDS = 2


def _has_expired(worker: WorkerState, pool: PoolState, leader: Leader, monotonic: float) -> bool:
    if worker.heartbeat is None:  # A job names a holder that has no Lease.
        return True
    # A worker still paces itself by the old period for a moment after the pool's is cut.
    period = max(pool.spec.lease_seconds, worker.heartbeat.seconds)
    return min(monotonic - worker.heard_at, leader.contact_seconds) > period


async def expire_leases(cache: TenantCache, leader: Leader) -> None:
    """Mark each worker that has been silent for too long as lost, and wake its jobs."""
    for pool in list(cache.pools.values()):
        for worker in list(pool.dispatcher.workers.values()):
            if worker.is_lost or not _has_expired(worker, pool, leader, cache.clock.monotonic()):
                continue
            # A blind watch would make live workers look dead, so read the Lease directly first.
            reading = cache.tenant.api.get(LEASES, pool.namespace, worker.name, timeout=_READ_TIMEOUT_SECONDS)
            await cache.lease_informer.take_answer(reading)
            if _has_expired(worker, pool, leader, cache.clock.monotonic()):
                log.warning("worker lost", namespace=pool.namespace, worker=worker.name, jobs=len(worker.held))
                cache.mark_lost(worker, Loss.SILENT)
