"""The work queue: each job is reconciled by one runner at a time, the most urgent first, and again if woken meanwhile.

Intake reads and parses files, so it never holds up a lease or a report: it has a lane for each priority. `Batch` has
the narrowest, or a bulk export would fill the event loop that every other job goes through.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Literal

from pdfjob.resources.job import Priority

Lane = Priority | Literal["control"]
RUNNERS: dict[Lane, int] = {"Interactive": 2, "Normal": 3, "Batch": 1, "control": 16}


class WorkQueue:
    def __init__(self) -> None:
        self._queues: dict[Lane, asyncio.PriorityQueue[tuple[int, int, str]]]
        self._queues = {lane: asyncio.PriorityQueue() for lane in RUNNERS}
        self._tickets = itertools.count()
        self._wanted: dict[str, tuple[Lane, int, int]] = {}
        self._running: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def wake(self, uid: str, lane: Lane, rank: int) -> None:
        if uid in self._wanted and self._wanted[uid][:2] == (lane, rank):
            return
        self._wanted[uid] = lane, rank, next(self._tickets)
        if uid not in self._running:
            self._enqueue(uid)

    def _enqueue(self, uid: str) -> None:
        lane, rank, ticket = self._wanted[uid]
        self._queues[lane].put_nowait((rank, ticket, uid))

    def set_timer(self, uid: str, seconds: float | None, wake: Callable[[str], None]) -> None:
        """A job has one timer."""
        if timer := self._timers.pop(uid, None):
            timer.cancel()
        if seconds is not None:
            self._timers[uid] = asyncio.get_running_loop().call_later(seconds, wake, uid)

    async def _turn(self, lane: Lane, reconcile: Callable[[str], Awaitable[None]]) -> None:
        rank, ticket, uid = await self._queues[lane].get()
        if uid in self._running or self._wanted.get(uid) != (lane, rank, ticket):
            return
        del self._wanted[uid]
        self._running.add(uid)
        try:
            await reconcile(uid)
        finally:
            self._running.remove(uid)
            if uid in self._wanted:
                self._enqueue(uid)
        await asyncio.sleep(0)  # A long row of jobs that need no I/O must not starve the watches and the leader's beat.

    async def run(self, reconcile: Callable[[str], Awaitable[None]]) -> None:
        async def runner(lane: Lane) -> None:
            while True:
                await self._turn(lane, reconcile)

        async with asyncio.TaskGroup() as group:
            for lane, count in RUNNERS.items():
                for _ in range(count):
                    group.create_task(runner(lane))
