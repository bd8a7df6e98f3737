"""Which queued job gets which worker's slot. In memory only, and rebuilt from the jobs and Leases after a restart.

A slot is first *granted* here; the reconciler then writes the lease. Either way it counts as taken.
"""

import math
from dataclasses import dataclass, field
from datetime import datetime

from pdfjob.kube.heartbeat import Heartbeat
from pdfjob.resources.job import PRIORITIES, Priority
from pdfjob.resources.pool import PoolSpec
from pdfjob_operator.scheduling.age_index import AgeIndex

#: A late job of a lower priority gets one slot in this many, so that nothing starves.
_FAIR_SHARE = 8
#: A worker that has been silent for this share of its lease period has missed three beats, and gets no more jobs.
_SUSPECT_AFTER = 0.7
_SLOTS_PER_CORE = 2


@dataclass(eq=False)
class WorkerState:
    """One boot of one Pod, as the operator knows it. Its times are on the operator's monotonic clock."""

    name: str
    nonce: str
    heartbeat: Heartbeat | None = None
    heard_at: float = -math.inf
    is_lost: bool = False
    is_mismatched: bool = False
    """Its transform is not the operator's, so it would file other bytes under a job's work ID."""
    retiring_until: float = -math.inf
    jobs: dict[str, Priority] = field(default_factory=dict)

    def slots(self, monotonic: float) -> int:
        """Return how many jobs it may hold: 0 if it is leaving, does not match, or has missed a few beats."""
        beat = self.heartbeat
        if beat is None or self.is_lost or self.is_mismatched or beat.draining or monotonic < self.retiring_until:
            return 0
        return beat.slots if monotonic - self.heard_at < _SUSPECT_AFTER * beat.seconds else 0


def _choose_worker(free: list[WorkerState], slots: dict[WorkerState, int]) -> WorkerState:
    """Choose a worker with an idle core if there is one, and of those the fullest, so that the others can leave."""
    with_idle_core = [worker for worker in free if _SLOTS_PER_CORE * len(worker.jobs) < slots[worker]]
    return max(with_idle_core or free, key=lambda worker: len(worker.jobs))


class Dispatcher:
    def __init__(self) -> None:
        #: By name and nonce.
        self.workers: dict[tuple[str, str], WorkerState] = {}
        #: The worker whose slot each job takes, by the job's UID.
        self.holders: dict[str, WorkerState] = {}
        self._waiting = {priority: AgeIndex() for priority in PRIORITIES}
        self._passed_over = 0

    def ensure_worker(self, name: str, nonce: str) -> WorkerState:
        """Return that boot's state. It is made if need be, since a job may name a worker before its Lease is seen."""
        if (name, nonce) not in self.workers:
            self.workers[name, nonce] = WorkerState(name, nonce)
        return self.workers[name, nonce]

    def remove(self, uid: str) -> None:
        """Free the job's slot, or its place in the line."""
        if uid in self.holders:
            del self.holders.pop(uid).jobs[uid]
        for index in self._waiting.values():
            index.discard(uid)

    def occupy_slot(self, uid: str, priority: Priority, worker: WorkerState) -> None:
        self.remove(uid)
        self.holders[uid], worker.jobs[uid] = worker, priority

    def enqueue(self, uid: str, priority: Priority, since: datetime) -> None:
        self.remove(uid)
        self._waiting[priority].put(uid, since)

    def grant(self, spec: PoolSpec, now: datetime, monotonic: float) -> list[str]:
        """Fill the free slots, and return the jobs that got one."""
        granted: list[str] = []
        if not any(self._waiting.values()):
            return granted
        slots = self.count_slots(monotonic)
        unreserved = max(1, sum(slots.values()) - spec.reserved_interactive_slots)
        while free := [worker for worker, count in slots.items() if len(worker.jobs) < count]:
            ordinary = sum(priority != "Interactive" for worker in slots for priority in worker.jobs.values())
            chosen = self._choose_job(spec, now, interactive_only=ordinary >= unreserved)
            if chosen is None:
                break
            uid, priority = chosen
            self.occupy_slot(uid, priority, _choose_worker(free, slots))
            granted.append(uid)
        return granted

    def count_slots(self, monotonic: float) -> dict[WorkerState, int]:
        """Return the number of slots of each worker that can take jobs."""
        counts = {worker: worker.slots(monotonic) for worker in self.workers.values()}
        return {worker: count for worker, count in counts.items() if count}

    def _choose_job(self, spec: PoolSpec, now: datetime, *, interactive_only: bool) -> tuple[str, Priority] | None:
        """Choose the oldest job of the highest priority, or now and then a late one of a lower."""
        heads = [
            (index.oldest, priority)
            for priority, index in self._waiting.items()
            if index.oldest and (priority == "Interactive" or not interactive_only)
        ]
        if not heads:
            return None
        head, priority = heads[0]
        oldest, its_priority = min(heads)
        if oldest != head and (now - oldest.since).total_seconds() > spec.target_age_seconds:
            self._passed_over += 1
            if self._passed_over >= _FAIR_SHARE:
                self._passed_over = 0
                return oldest.uid, its_priority
        return head.uid, priority
