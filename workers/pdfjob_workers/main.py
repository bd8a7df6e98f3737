"""A worker's process: it runs an attempt for each job whose lease names this boot, and stops one whose lease goes.

On SIGTERM it takes no more jobs and finishes those it has. What is left when time runs out is handed back, free.
"""

import asyncio
import contextlib
import gc
import signal

from pdfjob import serving
from pdfjob.kube.api import JOBS, POOLS, Api, Body
from pdfjob.resources.job import PdfJob
from pdfjob.resources.pool import PdfWorkerPool, PoolSpec
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.telemetry.logs import log
from pdfjob.tenant import Tenant
from pdfjob_documents.sandbox import Sandbox
from pdfjob_workers.attempt import Attempt
from pdfjob_workers.heartbeat import HeartbeatSender
from pdfjob_workers.reporter import LeaseLost, Reporter
from pdfjob_workers.settings import Settings

#: An assignment may be on its way when the drain begins.
_LAST_CALL_SECONDS = 0.5
_HAND_BACK_SECONDS = 5


class Worker:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api, self._settings = api, settings
        self._tenant = Tenant.open(api, settings.namespace, settings.store, settings.key_secret)
        self._heartbeat, self._pool = HeartbeatSender(api, settings), PoolSpec()
        self._all = [Sandbox.for_producing(landlock=settings.landlock) for _ in range(settings.slots)]
        # The child that was used last is the warmest.
        self._idle: asyncio.Queue[Sandbox] = asyncio.LifoQueue()
        self._leased: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._running: dict[asyncio.Task[None], Attempt] = {}

    def _take(self, bodies: dict[str, Body]) -> None:
        nonce = self._heartbeat.beat.nonce
        mine = {
            (body["metadata"]["uid"], body["status"]["lease"]["attempt"]): body
            for body in bodies.values()
            if body["status"]["lease"]["nonce"] == nonce
        }
        for gone in self._leased.keys() - mine.keys():
            self._leased.pop(gone).cancel()
        for new in mine.keys() - self._leased.keys():
            job = PdfJob.model_validate(mine[new])
            assert job.status.lease
            reporter = Reporter(self._api, job, job.status.lease)
            attempt = Attempt(
                self._tenant,
                self._settings.mail,
                self._settings.renderers,
                job,
                reporter,
                self._pool.stage_timeout_seconds,
            )
            task = self._leased[new] = asyncio.create_task(attempt.run(self._idle))
            self._running[task] = attempt
            task.add_done_callback(self._running.pop)

    async def _follow_jobs(self) -> None:
        selector = f"status.lease.holder={self._settings.pod_name}"
        async for bodies in self._api.follow(JOBS, self._settings.namespace, fields=selector):
            self._take(bodies)

    async def _follow_pool(self) -> None:
        name = self._settings.pool
        async for bodies in self._api.follow(POOLS, self._settings.namespace, fields=f"metadata.name={name}"):
            if name in bodies:
                self._pool = PdfWorkerPool.model_validate(bodies[name]).spec
                self._heartbeat.change(seconds=self._pool.lease_seconds)

    async def _start(self) -> None:
        await serving.wait_for_safe_store(self._tenant.store)
        # The others start when they are first needed, so an idle worker is small and a new one is ready soon.
        await self._all[-1].start(["pdfjob_documents.api", "pdfjob_documents.pipeline"])
        for sandbox in self._all:
            self._idle.put_nowait(sandbox)
        log.info("ready", slots=len(self._all))
        async with asyncio.TaskGroup() as group:
            for loop in (self._follow_pool(), self._follow_jobs(), self._heartbeat.run()):
                group.create_task(loop)

    async def _hand_back(self, task: asyncio.Task[None], attempt: Attempt) -> None:
        task.cancel()
        await asyncio.wait([task])
        if attempt.reporter.report.reason is None:
            with contextlib.suppress(LeaseLost):
                await attempt.reporter.finish(Problem(Reason.WORKER_DRAINED))

    async def _drain(self) -> None:
        log.info("draining", jobs=len(self._running))
        self._heartbeat.change(draining=True)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings.drain_seconds):
                await asyncio.sleep(_LAST_CALL_SECONDS)
                while self._running:
                    await asyncio.wait(list(self._running))
        if self._running:
            handing = [asyncio.create_task(self._hand_back(*each)) for each in self._running.items()]
            await asyncio.wait(handing, timeout=_HAND_BACK_SECONDS)

    async def run(self) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        routes = [
            serving.probe("/healthz", lambda: None),
            serving.probe("/readyz", lambda: None if self._heartbeat.has_beaten else "starting"),
        ]
        async with serving.listening(self._settings, routes), asyncio.TaskGroup() as group:
            working = group.create_task(self._start())
            await stop.wait()
            await self._drain()
            working.cancel()
        for sandbox in self._all:
            await sandbox.close()


async def _serve(settings: Settings) -> None:
    async with Api.connect() as api:
        worker = Worker(api, settings)
        gc.freeze()
        await worker.run()


def main() -> None:
    serving.run(Settings, _serve)
