"""Which tenants a program serves. The chart lists them in a ConfigMap, so a change restarts nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Literal

from pydantic import BaseModel, Json, ValidationError

from pdfjob.clock import Clock
from pdfjob.kube.api import CONFIG_MAPS, Api, Body
from pdfjob.kube.informer import Informer
from pdfjob.serving import PodSettings
from pdfjob.signing.keys import KEY_SECRET
from pdfjob.telemetry.logs import log


class _TenantList(BaseModel):
    """The ConfigMap's data."""

    version: Literal["1"]
    tenants: Json[dict[str, str]]
    """Each namespace, and the key Secret that it brings. That is empty where the operator makes the keys."""


class Enrolment:
    def __init__(self, api: Api, settings: PodSettings, clock: Clock) -> None:
        self._name = f"{settings.release}-tenants"
        self._wanted: dict[str, str] = {}
        self._changed = asyncio.Event()
        self._informer: Informer | None = None
        self._has_started = False
        if not settings.tenants:
            # A list that is deleted or damaged changes nothing: that accident must not stop every tenant.
            self._informer = Informer(
                api,
                CONFIG_MAPS,
                settings.namespace,
                self._on_change,
                lambda *_: log.error("the list of tenants was deleted; keeping the last", configmap=self._name),
                fields=f"metadata.name={self._name}",
                clock=clock,
            )
        else:
            self._wanted = {name: "" if secret == KEY_SECRET else secret for name, secret in settings.tenants.items()}
            self._changed.set()

    @property
    def fault(self) -> str | None:
        """Why it is not known yet whom to serve, in words for a readiness probe. None once it is."""
        if self._has_started:
            return None
        return (
            self._informer and self._informer.fault
        ) or f"waiting for a list of tenants in the ConfigMap {self._name}"

    def _on_change(self, body: Body) -> None:
        try:
            self._wanted = _TenantList.model_validate(body.get("data")).tenants
        except ValidationError:
            log.error("the list of tenants cannot be read; keeping the last", configmap=self._name)
        else:
            self._changed.set()

    async def run(
        self, add: Callable[[str, str], Coroutine[None, None, None]], remove: Callable[[str], Awaitable[None]]
    ) -> None:
        """Follow the list until cancelled.

        `add` gets a namespace and the key Secret that it brings, and returns the coroutine that serves it. When the
        tenant leaves, that is cancelled and then `remove` is called.
        """
        served: dict[str, tuple[str, asyncio.Task[None]]] = {}
        async with asyncio.TaskGroup() as group:
            if self._informer:
                group.create_task(self._informer.run())
            while True:
                await self._changed.wait()
                self._changed.clear()
                wanted = self._wanted
                for namespace, (secret, task) in list(served.items()):
                    if wanted.get(namespace) != secret:
                        del served[namespace]
                        task.cancel()
                        await asyncio.wait([task])
                        await remove(namespace)
                        log.info("tenant removed", namespace=namespace)
                for namespace, secret in wanted.items():
                    if namespace not in served:
                        served[namespace] = secret, group.create_task(add(namespace, secret))
                        log.info("tenant added", namespace=namespace)
                self._has_started = True
