"""A task that the leader runs by the clock, rather than because a job changed."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pdfjob.clock import Clock
from pdfjob.kube.api import ApiError
from pdfjob.resources.reasons import Problem
from pdfjob.telemetry.logs import describe, log
from pdfjob.telemetry.repeats import RepeatFilter
from pdfjob.telemetry.stacks import as_problem

#: A task that takes more than this share of the time rests longer, up to `stretch` times its period.
_DUTY = 0.05
#: A standby looks this often whether it leads, so that a new leader does not wait out a long period first.
_STANDBY_SECONDS = 0.5
#: After a failure, a task is tried again within these bounds whatever its period.
_MIN_RETRY_SECONDS, _MAX_RETRY_SECONDS = 1, 10


@dataclass(eq=False)
class PeriodicTask:
    name: str
    """A verb phrase. It is the label `chore` of the metrics, and follows "cannot" in the log."""
    seconds: float
    function: Callable[[], Awaitable[object]]
    stretch: float = 1

    def __post_init__(self) -> None:
        #: Whether it has succeeded since this replica last began to lead, so that what it found is current.
        self.has_succeeded = False
        #: None until it has run.
        self.is_failing: bool | None = None
        #: Why its last run failed, while this replica leads.
        self.problem: Problem | None = None
        self._repeats = RepeatFilter()
        self._due = asyncio.Event()

    def run_soon(self) -> None:
        """Cut the present rest short."""
        self._due.set()

    async def run(self, may_act: Callable[[], bool], clock: Clock, namespace: str) -> None:
        """Run the task each period while this replica leads, until cancelled."""
        while True:
            if may_act():
                rest = await self._run_once(clock, namespace)
            else:
                self.has_succeeded, self.problem, rest = False, None, min(self.seconds, _STANDBY_SECONDS)
            timer = clock.call_later(rest, self._due.set)
            await self._due.wait()
            timer.cancel()
            self._due.clear()

    async def _run_once(self, clock: Clock, namespace: str) -> float:
        """Run the task, and return how many seconds to rest."""
        began = clock.monotonic()
        try:
            await self.function()
        except Exception as error:
            self.is_failing, self.problem = True, as_problem(error)
            if self._repeats.is_due(self.problem.message, clock):
                log.warning(f"cannot {self.name}", namespace=namespace, **describe(error))
            asked_for = error.retry_after if isinstance(error, ApiError) else 0
            return max(min(max(self.seconds, _MIN_RETRY_SECONDS), _MAX_RETRY_SECONDS), asked_for)
        self.has_succeeded, self.is_failing, self.problem = True, False, None
        self._repeats.reset()
        took = clock.monotonic() - began
        return min(max(self.seconds, took / _DUTY), self.stretch * self.seconds)
