"""When a silent worker loses its jobs.

Silence is timed on the operator's own clock, and counts only while the API server answers: after an outage every
worker gets a fresh period. A blind watch would make live workers look dead, so the Lease is read directly first.
"""

import time

from pdfjob.kube.api import LEASES
from pdfjob.telemetry.logs import log
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.scheduling.dispatch import Worker
from pdfjob_operator.scheduling.leader import Leader
from pdfjob_operator.scheduling.pool_state import PoolState


def _is_overdue(worker: Worker, pool: PoolState, contact_seconds: float) -> bool:
    if worker.heartbeat is None:  # A job names a holder that has no Lease.
        return True
    # A worker still paces itself by the old period for a moment after the pool's is cut.
    period = max(pool.spec.lease_seconds, worker.heartbeat.seconds)
    return min(time.monotonic() - worker.heard, contact_seconds) > period


async def expire_silent_workers(view: TenantCache, leader: Leader) -> None:
    for pool in list(view.pools.values()):
        for worker in list(pool.dispatcher.workers.values()):
            if worker.lost or not _is_overdue(worker, pool, leader.contact_seconds):
                continue
            if lease := await view.tenant.api.get(LEASES, pool.namespace, worker.name, timeout=2):
                view.lease_mirror.put(lease)
            if _is_overdue(worker, pool, leader.contact_seconds):
                log.warning("worker lost", namespace=pool.namespace, worker=worker.name, jobs=len(worker.jobs))
                view.lose(worker)


def forget_the_departed(view: TenantCache) -> None:
    for name, pool in list(view.pools.items()):
        workers = pool.dispatcher.workers
        for key in [key for key, worker in workers.items() if worker.lost and not worker.jobs]:
            del workers[key]
        if pool.is_abandoned:
            del view.pools[name]
