"""Lets a pool's due polls become runnable at a steady rate: a token bucket.

After an outage of the operator or of the workers every poll is due at once. So the rate is bounded, and so is the
number that wait for a slot, which would otherwise all be served the moment a worker arrives.
"""

import math
from datetime import datetime

from pdfjob.resources.job import PRIORITIES, Priority
from pdfjob_operator.scheduling.age_index import AgeIndex

#: A burst is at most this many seconds' worth of polls.
_BURST_SECONDS = 0.5


class PollRateLimiter:
    def __init__(self) -> None:
        self._due = {priority: AgeIndex() for priority in PRIORITIES}
        #: By priority, so that polls of Batch jobs that find no slot keep no other waiting.
        self._admitted: dict[Priority, set[str]] = {priority: set() for priority in PRIORITIES}
        self._tokens, self._refilled_at = 0.0, -math.inf

    def remove(self, uid: str) -> None:
        for priority in PRIORITIES:
            self._due[priority].discard(uid)
            self._admitted[priority].discard(uid)

    def request(self, uid: str, priority: Priority, due: datetime) -> bool:
        """Return whether this due poll has been admitted. If not, it is given a place in the line."""
        if uid in self._admitted[priority]:
            return True
        self.remove(uid)
        self._due[priority].put(uid, due)
        return False

    def admit_due(self, per_second: int, monotonic: float) -> list[str]:
        """Admit as many polls as the rate allows, the longest due first, and return their jobs."""
        burst = max(1, per_second * _BURST_SECONDS)
        self._tokens = min(burst, self._tokens + (monotonic - self._refilled_at) * per_second)
        self._refilled_at = monotonic
        admitted = []
        while self._tokens >= 1:
            heads = [
                (index.oldest, priority)
                for priority, index in self._due.items()
                if index.oldest and len(self._admitted[priority]) + 1 <= burst
            ]
            if not heads:
                break
            head, priority = min(heads)
            self._due[priority].discard(head.uid)
            self._admitted[priority].add(head.uid)
            self._tokens -= 1
            admitted.append(head.uid)
        return admitted
