"""Kubernetes events, for exceptions only. They are a courtesy: past a modest rate, or on an error, they are dropped."""

import asyncio
import contextlib
from datetime import UTC, datetime

from pdfjob.kube.api import EVENTS, JOBS, Api
from pdfjob.resources.job import JobStatus, PdfJob
from pdfjob.resources.phases import SETTLED, Phase
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_operator.jobs import conditions

_BACKLOG = 100
_PER_SECOND = 5


def warning(before: JobStatus, after: JobStatus) -> tuple[str, str] | None:
    """The reason and message of what went wrong in this change, if anything did."""
    ended_badly = after.manifests > before.manifests and after.phase in SETTLED - {Phase.COMPLETED, Phase.CANCELLED}
    set_back = after.failures > before.failures or (before.lease and after.phase is Phase.QUEUED and after.started_at)
    provider_troubles = after.reason != before.reason and after.reason == Reason.PROVIDER_UNAVAILABLE
    if ended_badly or set_back or provider_troubles:
        return after.reason or "", after.message or ""
    late = conditions.overdue(after)
    return ("Overdue", late.message) if late and not conditions.overdue(before) else None


class Events:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._backlog: asyncio.Queue[tuple[PdfJob, str, str]] = asyncio.Queue(_BACKLOG)

    def note(self, before: PdfJob, after: PdfJob) -> None:
        if found := warning(before.status, after.status):
            with contextlib.suppress(asyncio.QueueFull):
                self._backlog.put_nowait((after, *found))

    async def run(self) -> None:
        while True:
            job, reason, message = await self._backlog.get()
            metadata, now = job.metadata, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            named = {"name": metadata.name, "namespace": metadata.namespace, "uid": metadata.uid}
            event = {
                "metadata": {"generateName": f"{metadata.name[:200].rstrip('.-')}-"},
                "involvedObject": {"apiVersion": JOBS.api_version, "kind": JOBS.name, **named},
                "type": "Warning",
                "reason": reason,
                "message": message[:1024],
                "source": {"component": "pdfjob-operator"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            with contextlib.suppress(Problem):
                await self._api.create(EVENTS, metadata.namespace, event)
            await asyncio.sleep(1 / _PER_SECOND)
