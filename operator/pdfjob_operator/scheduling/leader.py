"""Leader election, by a Lease. Only monotonic clocks are compared, never one machine's time with another's.

A leader stops acting well before anyone may replace it, so one that was paused wakes up as a standby.
The same beat tells whether the API server is in reach, which is what makes a worker's silence mean anything.
"""

import contextlib
import math

from pdfjob.clock import Clock
from pdfjob.kube.api import LEASES, Api, Body
from pdfjob.kube.heartbeat import format_micro_time
from pdfjob.resources.reasons import Problem
from pdfjob.telemetry.logs import log

_BEAT_SECONDS = 1
#: The leader acts for this long after it began its last renewal that succeeded.
_ACT_SECONDS = 8
#: A standby takes a Lease that it has seen unchanged for this long. The margin is for writes that are under way.
_REPLACE_SECONDS = 12
#: This long without an answer is a gap in contact with the API server. It is also each request's time-out.
_GAP_SECONDS = 3


class Leader:
    def __init__(self, api: Api, namespace: str, name: str, pod: str, clock: Clock) -> None:
        # A restarted container may resume its Pod's lease: its last boot is certainly dead.
        self._api, self._namespace, self._name, self._me = api, namespace, name, pod
        self._clock = clock
        self._lease: Body | None = None
        #: False from seeing another holder until the next attempt to take the Lease. If it names this Pod in between,
        #: etcd has been restored, and that other holder may still be acting.
        self._may_resume = True
        self._changed_at = self._renewed_at = self._answered_at = self._contact_since = -math.inf

    @property
    def is_leading(self) -> bool:
        return self._clock.monotonic() - self._renewed_at < _ACT_SECONDS

    @property
    def contact_seconds(self) -> float:
        """How long the API server has been answering without a gap."""
        now = self._clock.monotonic()
        return now - self._contact_since if now - self._answered_at < _GAP_SECONDS else 0

    @property
    def _holder(self) -> str:
        return str(self._lease["spec"].get("holderIdentity") or "") if self._lease else ""

    async def run(self) -> None:
        """Take or renew the Lease once a second, until cancelled."""
        failed = False
        while True:
            try:
                # A renewal whose answer was lost may have changed the version, so read before the next.
                await self._beat(read_first=failed)
                failed = False
            except Problem as problem:
                log.warning("cannot reach the leader's Lease", error=problem.message)
                failed = True
            await self._clock.sleep(_BEAT_SECONDS)

    async def resign(self) -> None:
        """Give the Lease up, so that a standby takes over at once."""
        self._renewed_at = -math.inf
        with contextlib.suppress(Problem):
            await self._read()
            if self._holder == self._me:
                await self._write("")

    async def _beat(self, *, read_first: bool) -> None:
        """Renew the Lease if it is ours, and take it if it is free or abandoned."""
        began, was_leading = self._clock.monotonic(), self.is_leading
        if read_first or not was_leading:
            await self._read()
        # Time in which the API server did not answer does not count: the holder could not have renewed either.
        unchanged_for = min(self._clock.monotonic() - self._changed_at, self.contact_seconds)
        is_free = not self._holder or (self._holder == self._me and self._may_resume)
        self._may_resume = is_free or unchanged_for > _REPLACE_SECONDS
        if self._may_resume:
            await self._write(self._me)
            # From before the request, since a standby's count may start as soon as the server has the write.
            self._renewed_at = began
            if not was_leading:
                log.info("leading")
        else:
            self._renewed_at = -math.inf

    async def _read(self) -> None:
        self._note_answer(await self._api.get(LEASES, self._namespace, self._name, timeout=_GAP_SECONDS))

    async def _write(self, holder: str) -> None:
        """Name the holder, on the condition that the Lease is as last seen. Of two rivals, one gets 409."""
        renewed = format_micro_time(self._clock.now())
        spec = {"holderIdentity": holder, "leaseDurationSeconds": _REPLACE_SECONDS, "renewTime": renewed}
        if self._lease is None:
            fresh = {"metadata": {"name": self._name}, "spec": spec}
            self._note_answer(await self._api.create(LEASES, self._namespace, fresh, timeout=_GAP_SECONDS))
        else:
            change = {"metadata": {"resourceVersion": self._lease["metadata"]["resourceVersion"]}, "spec": spec}
            self._note_answer(await self._api.patch(LEASES, self._namespace, self._name, change, timeout=_GAP_SECONDS))

    def _note_answer(self, lease: Body | None) -> None:
        now = self._clock.monotonic()
        if now - self._answered_at >= _GAP_SECONDS:
            self._contact_since = now
        if lease != self._lease:
            self._changed_at = now
        self._lease, self._answered_at = lease, now
