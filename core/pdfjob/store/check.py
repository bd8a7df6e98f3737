"""Whether a tenant's store can be used, in a program that serves many tenants and must go on for the others."""

from collections.abc import Awaitable, Callable
from functools import partial

from pdfjob.clock import Clock
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.telemetry.logs import describe, log
from pdfjob.telemetry.repeats import RepeatFilter
from pdfjob.telemetry.stacks import as_problem

#: How often a store that has passed is asked again.
PERIOD_SECONDS = 5
#: A check that takes longer is a fault. It is still awaited: a thread that hangs on a folder cannot be ended, and
#: each new try would cost another.
_PATIENCE_SECONDS = 10
_RETRY_SECONDS = 2
#: An unsafe store does not mend itself, and each try leaves an object in it.
_UNSAFE_RETRY_SECONDS = 60


class StoreCheck:
    def __init__(self, namespace: str, clock: Clock) -> None:
        self._namespace, self._clock = namespace, clock
        self._repeats = RepeatFilter()
        self.has_passed = False
        self.problem: Problem | None = None

    async def repeat_until_passed(self, check: Callable[[], Awaitable[object]]) -> None:
        """Run the check until it does not raise. Meanwhile `problem` says why it has not passed."""
        while True:
            hangs = Problem(Reason.STORE_UNAVAILABLE, cause=f"no answer in {_PATIENCE_SECONDS} s")
            timer = self._clock.call_later(_PATIENCE_SECONDS, partial(self._note, hangs))
            try:
                await check()
                break
            except Exception as error:
                problem = as_problem(error)
                self._note(problem)
            finally:
                timer.cancel()
            await self._clock.sleep(_UNSAFE_RETRY_SECONDS if problem.reason is Reason.STORE_UNSAFE else _RETRY_SECONDS)
        self.has_passed, self.problem = True, None
        self._repeats.reset()

    def _note(self, problem: Problem) -> None:
        self.problem = problem
        if self._repeats.is_due(problem.message, self._clock):
            log.warning("waiting for the store", namespace=self._namespace, **describe(problem))
