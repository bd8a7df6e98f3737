"""Which queued job gets which worker's slot. In memory only, and rebuilt from the jobs and Leases after a restart.

A slot is first *granted* here; the reconciler then writes the lease. Either way it counts as taken.
"""

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import get_args

from pdfjob.kube.heartbeat import Heartbeat
from pdfjob.resources.job import Priority
from pdfjob.resources.pool import PoolSpec
from pdfjob_operator.scheduling.age_index import AgeIndex

PRIORITIES: tuple[Priority, ...] = get_args(Priority)
#: A late job of a lower priority gets one slot in this many, so that nothing starves.
_FAIR_SHARE = 8


@dataclass(eq=False)
class Worker:
    """One boot of one Pod. Its times are on the operator's monotonic clock."""

    name: str
    nonce: str
    heartbeat: Heartbeat | None = None
    heard: float = -math.inf
    lost: bool = False
    is_mismatched: bool = False
    """Its transform is not the operator's, so it would file other bytes under a job's work ID."""
    retiring_until: float = -math.inf
    jobs: dict[str, Priority] = field(default_factory=dict)

    def slots(self, clock: float) -> int:
        """0 for a worker that is leaving, does not match, or has missed a few beats."""
        beat = self.heartbeat
        if beat is None or self.lost or self.is_mismatched or beat.draining or clock < self.retiring_until:
            return 0
        return beat.slots if clock - self.heard < 0.7 * beat.seconds else 0


class Dispatcher:
    def __init__(self) -> None:
        self.workers: dict[tuple[str, str], Worker] = {}
        self.holders: dict[str, Worker] = {}
        self._waiting = {priority: AgeIndex() for priority in PRIORITIES}
        self._passed_over = 0

    def worker(self, name: str, nonce: str) -> Worker:
        if (name, nonce) not in self.workers:
            self.workers[name, nonce] = Worker(name, nonce)
        return self.workers[name, nonce]

    def remove(self, uid: str) -> None:
        if worker := self.holders.pop(uid, None):
            del worker.jobs[uid]
        for ranking in self._waiting.values():
            ranking.put(uid, None)

    def hold(self, uid: str, priority: Priority, worker: Worker) -> None:
        self.remove(uid)
        self.holders[uid], worker.jobs[uid] = worker, priority

    def wait(self, uid: str, priority: Priority, since: datetime) -> None:
        self.remove(uid)
        self._waiting[priority].put(uid, since)

    def _next(self, spec: PoolSpec, now: datetime, *, reserved_only: bool) -> tuple[str, Priority] | None:
        allowed = PRIORITIES[:1] if reserved_only else PRIORITIES
        heads = [(*head, priority) for priority in allowed if (head := self._waiting[priority].first)]
        if not heads:
            return None
        chosen, oldest = heads[0], min(heads)
        if oldest != chosen and (now - oldest[0]).total_seconds() > spec.target_age_seconds:
            self._passed_over += 1
            if self._passed_over >= _FAIR_SHARE:
                chosen, self._passed_over = oldest, 0
        return chosen[1], chosen[2]

    def grant(self, spec: PoolSpec, now: datetime, clock: float) -> list[str]:
        """Fill the free slots, and return the jobs that got one."""
        granted: list[str] = []
        if not any(self._waiting.values()):
            return granted
        slots = {worker: count for worker in self.workers.values() if (count := worker.slots(clock))}
        unreserved = max(1, sum(slots.values()) - spec.reserved_interactive_slots)
        while free := [worker for worker, count in slots.items() if len(worker.jobs) < count]:
            ordinary = sum(priority != "Interactive" for worker in slots for priority in worker.jobs.values())
            chosen = self._next(spec, now, reserved_only=ordinary >= unreserved)
            if chosen is None:
                break
            # A worker has two slots to a core. Take an idle core, but on the fullest worker, so that others can leave.
            self.hold(*chosen, max(free, key=lambda worker: (2 * len(worker.jobs) < slots[worker], len(worker.jobs))))
            granted.append(chosen[0])
        return granted
