"""kopf, set up to do one thing: feed the mirrors. It adds no finalizer, annotation or event, and elects nobody."""

import itertools
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import kopf

from pdfjob_operator.mirror import Mirror


class _EverySecond:
    """kopf iterates its back-offs anew for each request, and gives up when they run out."""

    def __iter__(self) -> "itertools.repeat[float]":
        return itertools.repeat(1.0)


class _NoDiff(kopf.AnnotationsDiffBaseStorage):
    """kopf copies each object to tell what changed in it, which no `on.event` handler is told."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.persistence.diffbase_storage = _NoDiff()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.networking.error_backoffs = _EverySecond()
    settings.networking.request_timeout = 30
    settings.queueing.idle_timeout = 0.5
    settings.watching.chunk_size = 500
    # The server ends each watch early, so one that outlives the client's limit is dead, not quiet.
    settings.watching.server_timeout = 10
    settings.watching.client_timeout = 15
    return settings


def _log_in(**context: Any) -> kopf.ConnectionInfo | None:
    return (kopf.login_with_kubeconfig if os.environ.get("KUBECONFIG") else kopf.login_with_service_account)(**context)


async def watch(mirrors: Sequence[Mirror], on_exit: Callable[[], Awaitable[None]]) -> None:
    """Returns on SIGTERM or SIGINT, which kopf handles."""
    registry, settings = kopf.OperatorRegistry(), _settings()
    by_place = {(mirror.kind.plural, mirror.namespace): mirror for mirror in mirrors}

    async def feed(event: Any, resource: kopf.Resource, namespace: str | None, **_: Any) -> None:
        by_place[resource.plural, namespace or ""].hear(event["type"], event["object"])

    async def clean_up(**_: Any) -> None:
        await on_exit()

    kopf.on.cleanup(registry=registry)(clean_up)
    kopf.on.login(registry=registry)(_log_in)
    for kind, mirror in {mirror.kind: mirror for mirror in mirrors}.items():
        group, _, version = kind.api_version.rpartition("/")
        kopf.on.event(group, version, kind.plural, registry=registry, id=kind.plural)(feed)
        if mirror.fields:
            settings.watching.field_selectors[group, version, kind.plural] = mirror.fields
        if mirror.labels:
            settings.watching.label_selectors[group, version, kind.plural] = mirror.labels
    namespaces = sorted({mirror.namespace for mirror in mirrors})
    await kopf.operator(registry=registry, settings=settings, namespaces=namespaces, standalone=True)
