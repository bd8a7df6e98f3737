"""The operator's process: it wires the tenants together, and acts only while it leads and has seen everything."""

import asyncio
import gc
from collections.abc import Callable, Coroutine, Iterable
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, disable_created_metrics

from pdfjob import runbooks, serving
from pdfjob.clock import Clock
from pdfjob.kube.api import Api
from pdfjob.resources.job import PdfJob
from pdfjob.telemetry import tracing
from pdfjob.telemetry.logs import about, log
from pdfjob.tenant import Tenant
from pdfjob_documents.sandbox import Sandbox
from pdfjob_operator import framework
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.probes import ProbePool
from pdfjob_operator.scheduling.leader import Leader
from pdfjob_operator.scheduling.workqueue import JobKey, WorkQueue
from pdfjob_operator.settings import Settings
from pdfjob_operator.telemetry.events import EventPoster
from pdfjob_operator.telemetry.metrics import Metrics
from pdfjob_operator.telemetry.spans import record_spans
from pdfjob_operator.tenant import TenantRuntime

#: A new leader begins to act within this time.
_TICK_SECONDS = 0.2


class Operator:
    def __init__(
        self,
        api: Api,
        settings: Settings,
        tenants: Iterable[Tenant],
        *,
        leader: Leader,
        open_sandbox: Callable[..., Sandbox],
        clock: Clock,
    ) -> None:
        self._leader, self._clock = leader, clock
        self._queue = WorkQueue(clock)
        self._is_acting = False
        probes = ProbePool(open_sandbox)
        self.tenants = {
            tenant.namespace: TenantRuntime(
                tenant,
                settings,
                queue=self._queue,
                leader=leader,
                may_act=self._may_act,
                on_written=self._on_written,
                probes=probes,
                clock=clock,
            )
            for tenant in tenants
        }
        self._informers = [informer for tenant in self.tenants.values() for informer in tenant.cache.informers]
        self._metrics = Metrics(self.tenants.values(), self._may_act, settings.runbooks, clock)
        self._events = EventPoster(api, clock)

    def _may_act(self) -> bool:
        # Once this has said no, wake-ups are dropped. So it says yes again only when `_tick` wakes every job.
        self._is_acting = self._is_acting and self._leader.is_leading
        return self._is_acting

    def _on_written(self, cache: TenantCache, before: PdfJob, after: PdfJob) -> None:
        self._metrics.count_write(cache, before, after)
        self._events.note_write(before, after)
        if tracing.is_on():
            record_spans(before, after)
        if (before.status.phase, before.status.reason) != (after.status.phase, after.status.reason):
            log.info("job moved", reason=after.status.reason, **about(after))

    def why_not_ready(self) -> str | None:
        for informer in self._informers:
            if informer.fault:
                return informer.fault
        if not all(tenant.store_is_checked for tenant in self.tenants.values()):
            return "the store has not answered yet"
        return None

    def why_not_alive(self) -> str | None:
        dead = [str(informer) for informer in self._informers if informer.watch_is_dead]
        return f"dead watch: {', '.join(dead)}" if dead else None

    async def _scrape(self, _request: web.Request) -> web.Response:
        # Half a cache would show ages that are too low, and clear a page.
        if not all(tenant.has_listed for tenant in self.tenants.values()):
            return web.Response(status=503, text="the first listing is not complete")
        return web.Response(body=self._metrics.scrape(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _reconcile(self, key: JobKey) -> None:
        await self.tenants[key.namespace].reconciler.reconcile(key.uid)

    async def _tick(self) -> None:
        """Begin to act whenever this replica comes to lead, and let each tenant do what follows from time alone."""
        tenants = self.tenants.values()
        while True:
            # A watch that has failed since does not stop the leader: each write names the version that it rests on.
            has_started = all(tenant.has_listed and tenant.store_is_checked for tenant in tenants)
            if not self._may_act() and self._leader.is_leading and has_started:
                self._is_acting = True
                for tenant in tenants:
                    tenant.wake_all()
            for tenant in tenants:
                tenant.tick()
            await self._clock.sleep(_TICK_SECONDS)

    def routes(self) -> list[web.RouteDef]:
        return [
            serving.probe("/healthz", self.why_not_alive),
            serving.probe("/readyz", self.why_not_ready),
            web.get("/metrics", self._scrape),
            runbooks.ROUTE,
        ]

    def loops(self) -> list[Coroutine[None, None, None]]:
        """Make the coroutines that run the operator. Cancel them before `close`."""
        shared = [self._leader.run(), self._tick(), self._queue.run(self._reconcile), self._events.run()]
        return shared + [loop for tenant in self.tenants.values() for loop in tenant.loops()]

    async def close(self) -> None:
        """Hand the leadership over, and end the sandboxes."""
        await self._leader.resign()
        for tenant in self.tenants.values():
            await tenant.close()


async def _run(operator: Operator, settings: Settings, clock: Clock) -> None:
    """Serve the probes and run the operator's loops, until SIGTERM or SIGINT."""
    tasks: list[asyncio.Task[None]] = []
    # A loop that raises ends the group, and with it the process.
    async with serving.listening(settings, operator.routes()), asyncio.TaskGroup() as group:

        async def start() -> None:
            tasks.extend(map(group.create_task, operator.loops()))

        async def stop() -> None:
            for task in tasks:
                task.cancel()
            await operator.close()

        await framework.run(list(settings.tenants), start, stop, clock)


async def _serve(settings: Settings) -> None:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    clock = Clock()
    async with Api.connect() as api:
        operator = Operator(
            api,
            settings,
            [Tenant.open(api, namespace, settings.store, secret) for namespace, secret in settings.tenants.items()],
            leader=Leader(api, settings.namespace, settings.lease_name, settings.pod_name, clock),
            open_sandbox=partial(Sandbox, landlock=settings.landlock),
            clock=clock,
        )
        gc.freeze()  # The collector need not walk the libraries' objects again and again.
        await _run(operator, settings, clock)


def main() -> None:
    serving.run(Settings, _serve)
