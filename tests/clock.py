"""A clock that moves only when a test moves it."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pdfjob.clock import Clock

START = datetime(2026, 3, 14, 9, tzinfo=UTC)


async def let_tasks_run():
    """Give the other tasks enough turns of the event loop to block again. It does not wait for real I/O."""
    for _ in range(20):
        await asyncio.sleep(0)


@dataclass(eq=False)
class _Timer:
    timers: list
    due: float
    callback: object

    def cancel(self):
        if self in self.timers:
            self.timers.remove(self)


class ManualClock(Clock):
    def __init__(self):
        self.seconds = 0.0
        self._timers = []

    def now(self):
        return START + timedelta(seconds=self.seconds)

    def monotonic(self):
        return self.seconds

    def call_later(self, seconds, callback):
        timer = _Timer(self._timers, self.seconds + seconds, callback)
        self._timers.append(timer)
        return timer

    async def sleep(self, seconds):
        over = asyncio.Event()
        timer = self.call_later(seconds, over.set)
        try:
            await over.wait()
        finally:
            timer.cancel()

    def jump(self, seconds):
        """Move the time in one step, as a process that was paused sees it, and fire the timers that fell due."""
        self.seconds += seconds
        for timer in sorted(self._timers, key=lambda timer: timer.due):
            if timer.due <= self.seconds and timer in self._timers:
                timer.cancel()
                timer.callback()

    async def advance(self, seconds):
        """Move the time from one timer to the next, and let the tasks run after each."""
        end = self.seconds + seconds
        await let_tasks_run()
        while self._timers and (due := min(timer.due for timer in self._timers)) <= end:
            self.seconds = max(self.seconds, due)
            self.jump(0)
            await let_tasks_run()
        self.seconds = end
