"""One kind of object in one namespace, kept in step with the API server.

kopf's watch feeds it. But kopf does not say when its listing is complete, sends nothing for what vanished during a
relist, and cannot tell a dead watch from a quiet one. So the mirror also takes a census now and then, gives the
watch a moment to catch up, and fetches by itself whatever still differs.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from pdfjob.kube.api import Api, Body, Kind, Refused
from pdfjob.model import Model
from pdfjob.resources.meta import Metadata
from pdfjob.telemetry.logs import log

_CATCH_UP_SECONDS = 1
#: Censuses in a row that found changes while the watch said nothing. kopf mends a broken connection sooner.
_DEAD_AFTER_MISSES = 3


@dataclass
class Mirror:
    api: Api
    kind: Kind
    namespace: str
    on_change: Callable[[Body], None]
    on_gone: Callable[[str, str], None]
    """Takes the UID and the name."""
    fields: str = ""
    labels: str = ""
    wanted: Callable[[Body], bool] = lambda _: True
    """What the selectors say, for objects that come from elsewhere than the watch."""
    _known: dict[str, tuple[str, int]] = field(default_factory=dict)
    _events: int = 0
    _misses: int = 0

    @property
    def watch_is_dead(self) -> bool:
        return self._misses >= _DEAD_AFTER_MISSES

    def hear(self, change: str | None, body: Body) -> None:
        """An object that leaves the selectors is `DELETED` too, with its old body."""
        self._events, self._misses = self._events + 1, 0
        if change == "DELETED":
            self._drop(body["metadata"]["uid"], int(body["metadata"]["resourceVersion"]))
        else:
            self.put(body)

    def put(self, body: Body) -> None:
        """Also takes the answer to a write, so that the next decision need not wait for its echo."""
        metadata = body["metadata"]
        uid, version = metadata["uid"], int(metadata["resourceVersion"])
        if not self.wanted(body):
            self._drop(uid, version)
        elif self._is_news(uid, version):
            self._known[uid] = metadata["name"], version
            self.on_change(body)

    def _is_news(self, uid: str, version: int) -> bool:
        return uid not in self._known or version > self._known[uid][1]

    def _drop(self, uid: str, version: int | None = None) -> None:
        if uid in self._known and (version is None or version >= self._known[uid][1]):
            self.on_gone(uid, self._known.pop(uid)[0])

    async def refresh(self, uid: str, name: str) -> bool:
        """Read one object directly. True if that changed anything."""
        body = await self.api.get(self.kind, self.namespace, name)
        before = self._known.get(uid)
        if body and body["metadata"]["uid"] == uid:
            self.put(body)
        else:
            self._drop(uid)
        return self._known.get(uid) != before

    async def set_status(self, metadata: Metadata, status: Model) -> Body | None:
        """None if the object has changed or gone since `metadata` was read. The mirror then has the news."""
        try:
            version = metadata.resource_version
            body = await self.api.set_status(self.kind, self.namespace, metadata.name, version, status.wire())
        except Refused as refused:
            if refused.status not in (404, 409):
                raise
            await self.refresh(metadata.uid, metadata.name)
            return None
        self.put(body)
        return body

    async def census(self) -> float:
        """On return the mirror is at least as new as the call. Returns the CPU seconds that the listing took."""
        unlisted, events, began = dict(self._known), self._events, time.process_time()
        behind = {}
        for each in await self.api.list_metadata(self.kind, self.namespace, fields=self.fields, labels=self.labels):
            unlisted.pop(each["uid"], None)
            if self._is_news(each["uid"], int(each["resourceVersion"])):
                behind[each["uid"]] = each["name"], int(each["resourceVersion"])
        cost = time.process_time() - began
        count = None
        while (behind or unlisted) and count != len(behind) + len(unlisted):
            count = len(behind) + len(unlisted)
            await asyncio.sleep(_CATCH_UP_SECONDS)
            behind = {uid: listed for uid, listed in behind.items() if self._is_news(uid, listed[1])}
            unlisted = {uid: known for uid, known in unlisted.items() if self._known.get(uid) == known}
        missed = {uid for uid, (name, _) in (behind | unlisted).items() if await self.refresh(uid, name)}
        if missed and self._events == events:
            self._misses += 1
            log.warning("the watch missed changes", kind=self.kind.name, namespace=self.namespace, count=len(missed))
        return cost
