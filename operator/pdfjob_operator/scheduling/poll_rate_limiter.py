"""Lets a pool's due polls become runnable at a steady rate.

After an outage of the operator or of the workers every poll is due at once. So the rate is bounded, and so is the
number that wait for a slot, which would otherwise all be served the moment a worker arrives.
"""

import math
from datetime import datetime

from pdfjob.resources.job import Priority
from pdfjob_operator.scheduling.age_index import AgeIndex
from pdfjob_operator.scheduling.dispatch import PRIORITIES


class PollRateLimiter:
    def __init__(self) -> None:
        self._due = {priority: AgeIndex() for priority in PRIORITIES}
        #: By priority, so that polls of Batch jobs that find no slot keep no other waiting.
        self._admitted: dict[Priority, set[str]] = {priority: set() for priority in PRIORITIES}
        self._allowance, self._clock = 0.0, -math.inf

    def remove(self, uid: str) -> None:
        for priority in PRIORITIES:
            self._due[priority].put(uid, None)
            self._admitted[priority].discard(uid)

    def admits(self, uid: str, priority: Priority, due: datetime) -> bool:
        """Whether this due poll may be run. If not, it has a place in the line."""
        if uid in self._admitted[priority]:
            return True
        self.remove(uid)
        self._due[priority].put(uid, due)
        return False

    def release(self, per_second: int, clock: float) -> list[str]:
        """The jobs whose turn has come, longest due first."""
        burst, released = max(1, per_second / 2), []
        self._allowance, self._clock = min(burst, self._allowance + (clock - self._clock) * per_second), clock
        while self._allowance >= 1:
            with_room = (priority for priority in PRIORITIES if len(self._admitted[priority]) + 1 <= burst)
            heads = [(*head, priority) for priority in with_room if (head := self._due[priority].first)]
            if not heads:
                break
            _, uid, priority = min(heads)
            self._due[priority].put(uid, None)
            self._admitted[priority].add(uid)
            self._allowance -= 1
            released.append(uid)
        return released
