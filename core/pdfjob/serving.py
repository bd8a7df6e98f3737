"""What the long-running programs share: their settings, their probes and how they start."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from aiohttp import web
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from pdfjob.clock import Clock
from pdfjob.resources.reasons import Effect, Problem
from pdfjob.store import Store
from pdfjob.telemetry import logs, tracing
from pdfjob.telemetry.logs import log


class PodSettings(BaseSettings):
    """The chart sets these, as PDFJOB_ variables."""

    model_config = SettingsConfigDict(env_prefix="PDFJOB_", env_ignore_empty=True)

    pod_name: str
    namespace: str
    host: str = "127.0.0.1"
    port: int = 8080
    store: str
    landlock: bool = True
    release: str = "pdfjob"
    """The Helm release's name. The ConfigMap `<release>-tenants` lists the tenants."""
    tenants: dict[str, str] = Field(default_factory=dict)
    """Each enrolled namespace, and the name of its key Secret, in place of that ConfigMap."""


S = TypeVar("S", bound=PodSettings)


def run(settings: type[S], program: Callable[[S], Coroutine[Any, Any, None]]) -> None:
    """Read the settings and run the program. Exits 2 for a wrong setting, and 1 if the program raises."""
    logs.configure()
    tracing.is_on()  # Loads the exporter now, if there is one, and not in the middle of a job.
    try:
        chosen = settings()
    except ValidationError as error:
        wrong = [f"PDFJOB_{'_'.join(map(str, each['loc'])).upper()}: {each['msg']}" for each in error.errors()]
        log.error("cannot start", settings=wrong)
        sys.exit(2)
    try:
        asyncio.run(program(chosen))
    except* Exception as group:
        log.error("stopped", errors=[logs.describe(error) for error in group.exceptions])
        sys.exit(1)


def probe(path: str, fault: Callable[[], str | None]) -> web.RouteDef:
    """Make a probe's route. It answers 503 with what `fault` returns, and 200 if that is None."""

    async def answer(_request: web.Request) -> web.Response:
        found = fault()
        return web.Response(status=503 if found else 200, text=found or "ok")

    return web.get(path, answer)


@asynccontextmanager
async def listening(settings: PodSettings, routes: Iterable[web.RouteDef]) -> AsyncIterator[None]:
    """Serve the routes on the Pod's port for as long as the block lasts."""
    application = web.Application()
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, settings.host, settings.port).start()
        yield
    finally:
        await runner.cleanup()


async def wait_for_safe_store(store: Store, clock: Clock) -> None:
    """Wait out an outage, but refuse a store that is unsafe."""
    while True:
        try:
            return await store.check_conditional_put()
        except Problem as problem:
            if problem.reason.effect is not Effect.WAIT:
                raise
            log.warning("waiting for the store", error=problem.message)
            await clock.sleep(2)
