"""A tenant's work queue: each job has one runner at a time, the most urgent first, and another turn if woken meanwhile.

Intake reads and parses files, so it must never hold up a lease or a report. Each priority has a lane of its own for
it, and all else goes through the lane `control`. `Batch` has the fewest runners, or a bulk export would fill the event
loop that every other job goes through.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from pdfjob.clock import Clock, Timer
from pdfjob.resources.job import Priority

Lane = Priority | Literal["control"]
RUNNERS: dict[Lane, int] = {"Interactive": 2, "Normal": 3, "Batch": 1, "control": 16}
_FIRST_BACKOFF_SECONDS = 1
#: Low, because a job that backs off may keep a worker's slot, and stays idle this long after an outage has ended.
_MAX_BACKOFF_SECONDS = 8


class JobKey(NamedTuple):
    namespace: str
    uid: str


class _Entry(NamedTuple):
    """A job's place in a lane. Entries sort by rank, and then by arrival."""

    rank: int
    ticket: int
    lane: Lane
    key: JobKey


class WorkQueue:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lanes: dict[Lane, asyncio.PriorityQueue[_Entry]] = {lane: asyncio.PriorityQueue() for lane in RUNNERS}
        self._tickets = itertools.count()
        #: The one valid entry of each job that waits for a turn.
        self._waiting: dict[JobKey, _Entry] = {}
        self._running: set[JobKey] = set()
        self._timers: dict[JobKey, Timer] = {}
        self._backing_off: dict[JobKey, Timer] = {}
        self._last_backoff: dict[JobKey, float] = {}

    def add(self, key: JobKey, lane: Lane, rank: int) -> None:
        """Ask for one turn for the job. The lowest rank goes first, and a job that already waits keeps its place."""
        entry = self._waiting.get(key)
        if entry and (entry.lane, entry.rank) == (lane, rank):
            return
        # An entry cannot be taken out of a heap. The earlier one stays there, and is skipped when it comes up.
        self._waiting[key] = _Entry(rank, next(self._tickets), lane, key)
        self._enqueue(key)

    def remove(self, key: JobKey) -> None:
        """Forget a job that is gone."""
        self._waiting.pop(key, None)
        self.cancel_timer(key)
        self.reset_backoff(key)

    def back_off(self, key: JobKey, at_least: float = 0) -> None:
        """Give the job no turn for a while, which doubles each time. Call it during the turn that failed.

        `add` does not cut the wait short. A failed turn often wakes its own job, and would then spin.
        """
        last = self._last_backoff.get(key)
        seconds = min(2 * last, _MAX_BACKOFF_SECONDS) if last else _FIRST_BACKOFF_SECONDS
        self._last_backoff[key] = seconds
        self._backing_off[key] = self._clock.call_later(max(seconds, at_least), lambda: self._end_backoff(key))

    def reset_backoff(self, key: JobKey) -> None:
        self._last_backoff.pop(key, None)
        if key in self._backing_off:
            self._backing_off.pop(key).cancel()

    def set_timer(self, key: JobKey, seconds: float, callback: Callable[[], None]) -> None:
        """Call back after that long. A job has one timer, so this replaces any earlier one."""
        self.cancel_timer(key)
        self._timers[key] = self._clock.call_later(seconds, callback)

    def cancel_timer(self, key: JobKey) -> None:
        if key in self._timers:
            self._timers.pop(key).cancel()

    def close(self) -> None:
        """Cancel every timer. One may be days away, and would keep a removed tenant in memory."""
        for timer in (*self._timers.values(), *self._backing_off.values()):
            timer.cancel()

    async def run(self, reconcile: Callable[[JobKey], Awaitable[None]]) -> None:
        """Give the jobs their turns, until cancelled."""
        async with asyncio.TaskGroup() as group:
            for lane, count in RUNNERS.items():
                for _ in range(count):
                    group.create_task(self._serve_lane(lane, reconcile))

    def _end_backoff(self, key: JobKey) -> None:
        del self._backing_off[key]
        self._enqueue(key)

    def _enqueue(self, key: JobKey) -> None:
        """Show a waiting job to the runners. One that is running or backing off is shown when that ends."""
        entry = self._waiting.get(key)
        if entry and key not in self._running and key not in self._backing_off:
            self._lanes[entry.lane].put_nowait(entry)

    async def _serve_lane(self, lane: Lane, reconcile: Callable[[JobKey], Awaitable[None]]) -> None:
        while True:
            entry = await self._lanes[lane].get()
            key = entry.key
            if self._waiting.get(key) is not entry:
                continue
            # From here on, `add` asks for another turn: this one may already have read the job.
            del self._waiting[key]
            self._running.add(key)
            try:
                await reconcile(key)
            finally:
                self._running.remove(key)
                self._enqueue(key)
            # A long row of jobs that need no I/O must not starve the watches and the leader's renewals.
            await asyncio.sleep(0)
