"""What the leader does for one tenant by the clock, rather than because a job changed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from datetime import UTC, datetime, timedelta
from functools import partial

from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import Phase
from pdfjob.telemetry.logs import describe, log
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs.identity import Identity
from pdfjob_operator.policies.controller import PolicyController
from pdfjob_operator.pools import lease_expiry
from pdfjob_operator.pools.controller import PoolController
from pdfjob_operator.retention import send_check
from pdfjob_operator.retention.completed_jobs import Completed
from pdfjob_operator.retention.sweep import Sweep, Swept
from pdfjob_operator.scheduling.leader import Leader
from pdfjob_operator.settings import Settings

#: A chore that takes more than this share of the time rests longer, up to `stretch` times its period.
_DUTY = 0.05


class Chores:
    def __init__(
        self, view: TenantCache, identity: Identity, leader: Leader, settings: Settings, may_act: Callable[[], bool]
    ) -> None:
        self.view, self._identity, self._leader, self._settings = view, identity, leader, settings
        self._may_act = may_act
        self._sizer = PoolController(view, may_act)
        self._size_now = asyncio.Event()
        self.completed = Completed(view)
        self.swept = Swept()
        self.unproven: list[send_check.Unproven] = []
        self.failing: dict[str, bool] = {}
        self._done: set[str] = set()

    def has_done(self, chore: str) -> bool:
        """Whether what that chore found is from this spell as the leader."""
        return chore in self._done

    def note(self, before: PdfJob, after: PdfJob) -> None:
        """Learn from a status that was written."""
        was, status, pool = before.status, after.status, self.view.pool_of(after)
        self.completed.note(after)
        if was.phase is Phase.RECEIVED and (status.lease or after.metadata.uid in pool.runnable):
            pool.scaler.arrived(time.monotonic())
        if was.lease and not status.lease and was.phase is not Phase.POLLING:
            assigned = next((step.at for step in was.history if step.attempt == was.attempt), datetime.now(UTC))
            pool.scaler.served((datetime.now(UTC) - assigned).total_seconds())
        if len(pool.runnable) == 1 and not pool.dispatcher.workers:
            self._size_now.set()

    def loops(self) -> list[Coroutine[None, None, None]]:
        return [
            self._every(0.25, "expire leases", partial(lease_expiry.expire_silent_workers, self.view, self._leader)),
            self._every(0.25, "pace polls", self._pace),
            self._every(1, "size pools", self._sizer.reconcile, sooner=self._size_now),
            self._every(1, "check policies", PolicyController(self.view).reconcile),
            self._every(1, "delete expired jobs", self.completed.delete_expired),
            self._every(5, "provide keys", self._identity.keys),
            self._every(10, "check sends", self._check_sends),
            self._every(20, "survey completed jobs", self.completed.survey, stretch=30),
            # It deletes personal data, so one pass that an outage has slowed must not put off the next for long.
            self._every(self._settings.sweep_seconds, "sweep", self._sweep, stretch=3),
        ]

    async def _every(
        self,
        seconds: float,
        name: str,
        chore: Callable[[], Awaitable[object]],
        *,
        stretch: float = 1,
        sooner: asyncio.Event | None = None,
    ) -> None:
        sooner = sooner or asyncio.Event()
        while True:
            began, rest = time.monotonic(), min(seconds, 0.5)
            if self._may_act():
                try:
                    await chore()
                    self._done.add(name)
                    self.failing[name] = False
                    rest = min(max(seconds, (time.monotonic() - began) / _DUTY), stretch * seconds)
                except Exception as error:
                    log.warning(f"cannot {name}", namespace=self.view.tenant.namespace, **describe(error))
                    self.failing[name], rest = True, min(max(seconds, 1), 10)
            else:
                self._done.clear()
            timer = asyncio.get_running_loop().call_later(rest, sooner.set)
            await sooner.wait()
            timer.cancel()
            sooner.clear()

    async def _pace(self) -> None:
        for pool in self.view.pools.values():
            if pool.in_phase[Phase.POLLING]:
                self.view.advance(pool)

    async def _check_sends(self) -> None:
        found = await send_check.check(self.view.tenant, datetime.now(UTC))
        for each in set(found) - set(self.unproven):
            named = {"job": each.claim.job, "subject": each.claim.subject} if each.claim else {}
            log.error("a send has no valid evidence", namespace=self.view.tenant.namespace, entry=each.entry, **named)
        self.unproven = found

    async def _sweep(self) -> None:
        now, grace = datetime.now(UTC), timedelta(seconds=2 * self._settings.sweep_seconds)
        view, retention = self.view, self._settings.retention
        await view.job_mirror.census()  # What no job needs is judged by the view, so it must not be behind.
        sweep = Sweep(view.tenant, view.jobs, retention, now=now, grace=grace, checked_until=self.swept.checked_until)
        self.swept = swept = await sweep.run()
        if swept.removed or swept.failed:
            log.info(
                "swept", namespace=view.tenant.namespace, removed=swept.removed, held=swept.held, failed=swept.failed
            )
