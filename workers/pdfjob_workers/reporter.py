"""What an attempt tells the operator: `status.report`, fenced so that it lands only while the lease is its own."""

import asyncio
import contextlib
from datetime import UTC, datetime
from typing import Any

from pdfjob.kube.api import JOBS, Api, Body, Refused
from pdfjob.resources.job import Lease, PdfJob, Report, Transition
from pdfjob.resources.phases import Phase
from pdfjob.resources.reasons import Problem
from pdfjob.telemetry.logs import log

#: Quicker stages cost no write of their own: the next report carries their times.
_STAGE_SECONDS = 1


class LeaseLost(Exception):
    """The job is no longer this attempt's. There is nobody to tell."""


class Reporter:
    def __init__(self, api: Api, job: PdfJob, lease: Lease) -> None:
        self._api, self._metadata, self.lease = api, job.metadata, lease
        self.report = Report(attempt=lease.attempt)
        self._phase = job.status.phase
        self._stage_changed = asyncio.Event()

    def enter(self, phase: Phase) -> None:
        if phase is not self._phase:
            self._phase, step = phase, Transition(phase=phase, at=datetime.now(UTC), attempt=self.lease.attempt)
            self.note(stages=(*self.report.stages, step))
            self._stage_changed.set()

    def note(self, **facts: Any) -> None:
        self.report = self.report.replace(**facts)

    async def confirm(self) -> PdfJob:
        """Read the job as it is now. Raises `LeaseLost` unless this attempt may go on."""
        body = await self._api.get(JOBS, self._metadata.namespace, self._metadata.name)
        job = PdfJob.model_validate(body) if body else None
        if job is None or job.metadata.uid != self._metadata.uid or job.status.lease != self.lease:
            raise LeaseLost
        return job

    async def _send(self, path: str, value: Any) -> None:
        """Keeps trying through an outage."""
        change: list[Body] = [
            {"op": "test", "path": "/metadata/uid", "value": self._metadata.uid},
            {"op": "test", "path": "/status/lease", "value": self.lease.wire()},
            {"op": "add", "path": path, "value": value},
        ]
        while True:
            try:
                try:
                    await self._api.patch(JOBS, self._metadata.namespace, self._metadata.name, change, "status")
                    return
                except Refused:
                    await self.confirm()  # A fence and a fault are refused alike.
                    raise
            except Problem as problem:
                log.warning("cannot report", job=self._metadata.name, error=problem.message)
                await asyncio.sleep(1)

    async def keep_posted(self) -> None:
        """Report each stage that lasts. Runs until it is cancelled."""
        while True:
            await self._stage_changed.wait()
            self._stage_changed.clear()
            await asyncio.sleep(_STAGE_SECONDS - (datetime.now(UTC) - self.report.stages[-1].at).total_seconds())
            if not self._stage_changed.is_set():
                # The stages alone: should this land late, it must not undo the final report.
                with contextlib.suppress(LeaseLost):
                    await self._send("/status/report/stages", self.report.wire()["stages"])

    async def finish(self, ending: Problem) -> None:
        self.note(reason=ending.reason.value, message=ending.message[:2048], ended_at=datetime.now(UTC))
        await self._send("/status/report", self.report.wire())
