"""The operator's process: it wires the parts together, and acts only while it leads and has seen everything."""

import asyncio
import gc

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, disable_created_metrics

from pdfjob import runbooks, serving
from pdfjob.kube.api import Api
from pdfjob.resources.job import PdfJob
from pdfjob.telemetry import tracing
from pdfjob.telemetry.logs import about, describe, log
from pdfjob.tenant import Tenant
from pdfjob_operator import framework
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs.intake import Intaker
from pdfjob_operator.jobs.reconciler import Reconciler
from pdfjob_operator.mirror import Mirror
from pdfjob_operator.pools import lease_expiry
from pdfjob_operator.scheduling.leader import Leader
from pdfjob_operator.settings import Settings
from pdfjob_operator.telemetry import spans
from pdfjob_operator.telemetry.events import Events
from pdfjob_operator.telemetry.metrics import Metrics
from pdfjob_operator.tenant import Chores

_CENSUS_SECONDS = 10
#: With many jobs a census comes round less often, so that it takes no more than this share of a core.
_CENSUS_DUTY = 0.005


class Operator:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._settings = settings
        self._leader = Leader(api, settings.namespace, settings.lease_name, settings.pod_name)
        self._reconciler = Reconciler(self._may_act, settings.runbook("PdfJobStalled"), self._on_written)
        self._chores: dict[TenantCache, Chores] = {}
        for namespace, secret in settings.tenants.items():
            tenant = Tenant.open(api, namespace, settings.store, secret)
            view = TenantCache(tenant, self._reconciler.wake)
            intaker = self._reconciler.intakers[view] = Intaker(view, landlock=settings.landlock)
            self._chores[view] = Chores(view, intaker.identity, self._leader, settings, self._may_act)
        self._views = list(self._chores)
        self._mirrors = [mirror for view in self._views for mirror in view.mirrors]
        self._unlisted = len(self._mirrors)
        self._unproven = len(self._views)
        self._acting = False
        self._metrics = Metrics(list(self._chores.values()), self._may_act, settings.runbook_base_url.rstrip("/"))
        self._events = Events(api)

    def _may_act(self) -> bool:
        # Once this has said no, it says yes again only after `_follow_leadership` has woken every job.
        self._acting = self._acting and self._leader.leading
        return self._acting

    def _on_written(self, view: TenantCache, before: PdfJob, after: PdfJob) -> None:
        self._chores[view].note(before, after)
        self._metrics.count(view, before, after)
        self._events.note(before, after)
        if tracing.is_on():
            spans.record(before, after)
        if (before.status.phase, before.status.reason) != (after.status.phase, after.status.reason):
            log.info("job moved", reason=after.status.reason, **about(after))

    def _not_ready(self) -> str | None:
        if self._unlisted:
            return "the first listing is not complete"
        return "the store has not answered yet" if self._unproven else None

    def _not_alive(self) -> str | None:
        dead = [f"{mirror.kind.plural} in {mirror.namespace}" for mirror in self._mirrors if mirror.watch_is_dead]
        return f"dead watch: {', '.join(dead)}" if dead else None

    async def _scrape(self, _request: web.Request) -> web.Response:
        if self._unlisted:  # Half a view would show ages that are too low, and clear a page.
            return web.Response(status=503, text="the first listing is not complete")
        return web.Response(body=self._metrics.scrape(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _take_censuses(self, mirror: Mirror) -> None:
        first = True
        while True:
            try:
                cost = await mirror.census()
            except Exception as error:
                log.warning("cannot list", kind=mirror.kind.name, namespace=mirror.namespace, **describe(error))
                await asyncio.sleep(2)
                continue
            self._unlisted, first = self._unlisted - first, False
            await asyncio.sleep(max(_CENSUS_SECONDS, cost / _CENSUS_DUTY))

    async def _prove(self, view: TenantCache) -> None:
        await serving.wait_for_safe_store(view.tenant.store)
        self._unproven -= 1

    async def _follow_leadership(self) -> None:
        while True:
            if not self._may_act() and self._leader.leading and not self._not_ready():
                self._acting = True
                for view in self._views:
                    for uid in list(view.jobs):
                        view.wake(uid)
            for view in self._views:
                lease_expiry.forget_the_departed(view)
                for pool in view.pools.values():
                    view.advance(pool)  # Slots also come free by the clock, when a worker that was marked stays.
            await asyncio.sleep(0.2)

    async def run(self) -> None:
        routes = [
            serving.probe("/healthz", self._not_alive),
            serving.probe("/readyz", self._not_ready),
            web.get("/metrics", self._scrape),
            runbooks.ROUTE,
        ]
        loops = [
            self._leader.run(),
            self._follow_leadership(),
            self._reconciler.run(),
            self._events.run(),
            *map(self._prove, self._views),
            *map(self._take_censuses, self._mirrors),
            *(loop for chores in self._chores.values() for loop in chores.loops()),
        ]
        async with serving.listening(self._settings, routes), asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop) for loop in loops]

            async def stop() -> None:
                for task in tasks:
                    task.cancel()
                await self._leader.resign()
                for intaker in self._reconciler.intakers.values():
                    await intaker.close()

            await framework.watch(self._mirrors, stop)


async def _serve(settings: Settings) -> None:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    async with Api.connect() as api:
        operator = Operator(api, settings)
        gc.freeze()  # The collector need not walk the libraries' objects again and again.
        await operator.run()


def main() -> None:
    serving.run(Settings, _serve)
