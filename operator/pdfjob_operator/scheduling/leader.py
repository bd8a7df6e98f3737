"""One leader, by a Lease. Only monotonic clocks are compared, never one machine's time with another's.

A leader stops acting well before anyone may replace it, so one that was paused wakes up as a standby.
The same beat tells whether the API server is in reach, which is what makes a worker's silence mean anything.
"""

import asyncio
import contextlib
import math
import time
from datetime import UTC, datetime

from pdfjob.kube.api import LEASES, Api, Body
from pdfjob.kube.heartbeat import micro_time
from pdfjob.resources.reasons import Problem
from pdfjob.telemetry.logs import log

_BEAT_SECONDS = 1
_ACT_SECONDS = 8
_REPLACE_SECONDS = 12
_GAP_SECONDS = 3


class Leader:
    def __init__(self, api: Api, namespace: str, name: str, pod: str) -> None:
        # A restarted container may resume its Pod's lease: its last boot is certainly dead.
        self._api, self._namespace, self._name, self._me = api, namespace, name, pod
        self._lease: Body | None = None
        self._changed = self._renewed = self._reached = self._reached_since = -math.inf

    @property
    def leading(self) -> bool:
        return time.monotonic() - self._renewed < _ACT_SECONDS

    @property
    def contact_seconds(self) -> float:
        """How long the API server has been answering without a gap."""
        now = time.monotonic()
        return now - self._reached_since if now - self._reached < _GAP_SECONDS else 0

    def _note(self, lease: Body | None) -> None:
        now = time.monotonic()
        if now - self._reached >= _GAP_SECONDS:
            self._reached_since = now
        if lease != self._lease:
            self._changed = now
        self._lease, self._reached = lease, now

    @property
    def _holder(self) -> str:
        return str(self._lease["spec"].get("holderIdentity") or "") if self._lease else ""

    async def _write(self, holder: str) -> None:
        renewed = micro_time(datetime.now(UTC))
        spec = {"holderIdentity": holder, "leaseDurationSeconds": _REPLACE_SECONDS, "renewTime": renewed}
        if self._lease is None:
            fresh = {"metadata": {"name": self._name}, "spec": spec}
            self._note(await self._api.create(LEASES, self._namespace, fresh, timeout=_GAP_SECONDS))
        else:
            change = {"metadata": {"resourceVersion": self._lease["metadata"]["resourceVersion"]}, "spec": spec}
            self._note(await self._api.patch(LEASES, self._namespace, self._name, change, timeout=_GAP_SECONDS))

    async def _beat(self, *, read_first: bool) -> None:
        began, was_leading = time.monotonic(), self.leading
        if read_first or not was_leading:
            self._note(await self._api.get(LEASES, self._namespace, self._name, timeout=_GAP_SECONDS))
        abandoned = min(time.monotonic() - self._changed, self.contact_seconds) > _REPLACE_SECONDS
        if self._holder in ("", self._me) or abandoned:
            await self._write(self._me)
            self._renewed = began
            if not was_leading:
                log.info("leading")
        else:
            self._renewed = -math.inf

    async def run(self) -> None:
        failed = False
        while True:
            try:
                await self._beat(read_first=failed)
                failed = False
            except Problem as problem:
                log.warning("cannot reach the leader's Lease", error=problem.message)
                failed = True
            await asyncio.sleep(_BEAT_SECONDS)

    async def resign(self) -> None:
        """Let a standby take over at once."""
        self._renewed = -math.inf
        with contextlib.suppress(Problem):
            self._note(await self._api.get(LEASES, self._namespace, self._name, timeout=_GAP_SECONDS))
            if self._holder == self._me:
                await self._write("")
