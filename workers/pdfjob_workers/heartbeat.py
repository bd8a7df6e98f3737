"""The worker's one Lease. The Pod owns it, so it goes when the Pod does."""

import asyncio
import contextlib
import secrets
from datetime import UTC, datetime

from pdfjob.kube.api import LEASES, Api, Refused
from pdfjob.kube.heartbeat import Heartbeat
from pdfjob.resources.pool import PoolSpec
from pdfjob.resources.reasons import Problem
from pdfjob.telemetry.logs import log
from pdfjob_documents.jobs import current_transform
from pdfjob_workers.settings import Settings

_BEATS_PER_PERIOD = 5


class HeartbeatSender:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api, self._settings = api, settings
        now = datetime.now(UTC)
        self.beat = Heartbeat(
            holder=settings.pod_name,
            nonce=secrets.token_hex(8),
            pool=settings.pool,
            slots=settings.slots,
            draining=False,
            seconds=PoolSpec().lease_seconds,
            booted=now,
            renewed=now,
            transform=current_transform(),
        )
        self.has_beaten = False
        self._changed = asyncio.Event()

    def change(self, **facts: object) -> None:
        """What changes is published at once."""
        if (beat := self.beat.replace(**facts)) != self.beat:
            self.beat = beat
            self._changed.set()

    async def _renew(self) -> None:
        settings, lease = self._settings, self.beat.replace(renewed=datetime.now(UTC)).lease()
        owner = {"apiVersion": "v1", "kind": "Pod", "name": settings.pod_name, "uid": settings.pod_uid}
        lease["metadata"]["ownerReferences"] = [owner]
        timeout = max(2, self.beat.seconds / 3)
        try:
            await self._api.patch(LEASES, settings.namespace, settings.pod_name, lease, timeout=timeout)
        except Refused as refused:
            if refused.status != 404:
                raise
            await self._api.create(LEASES, settings.namespace, lease, timeout=timeout)
        self.has_beaten = True

    async def run(self) -> None:
        self.beat = self.beat.replace(booted=datetime.now(UTC))
        while True:
            self._changed.clear()
            rest = self.beat.seconds / _BEATS_PER_PERIOD
            try:
                await self._renew()
            except Problem as problem:
                log.warning("cannot renew the Lease", error=problem.message)
                rest = min(rest, 0.5)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(rest):
                    await self._changed.wait()
