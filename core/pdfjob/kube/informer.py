"""The informer: it lists one kind of object in one namespace, then watches it, and tells its owner of each change.

It keeps only each object's name and version. The owner keeps what it needs of the rest. No error ends an informer:
it logs the error, shows it in `fault` for the readiness probe, waits as long as the server asked, and tries again.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple

from cachetools import LRUCache

from pdfjob.clock import Clock
from pdfjob.kube.api import Api, ApiError, Body, Kind, Refused
from pdfjob.resources.reasons import Problem
from pdfjob.telemetry.logs import describe, log
from pdfjob.telemetry.stacks import as_problem

_RETRY_SECONDS = 1
#: An expired version is routine, and is mended almost at once.
_RELIST_SECONDS = 0.1
#: These answers are about the caller, so the watch can go on from where it was. Any other error calls for a listing:
#: the server that comes back may not know that version.
_RESUMABLE = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
_RESYNC_SECONDS = 10
#: With many objects a resync comes round less often, so that it takes no more than this share of a core.
_RESYNC_DUTY = 0.005
#: How long a resync lets the watch catch up, before it takes a difference for a missed change.
_CATCH_UP_SECONDS = 1
#: Resyncs in a row that found changes while the watch said nothing. A broken connection is mended sooner than that.
_DEAD_AFTER_MISSES = 3
#: Far more objects than are deleted while one request is under way.
_MOST_TOMBSTONES = 1024


class _Known(NamedTuple):
    name: str
    version: int

    @classmethod
    def from_metadata(cls, metadata: Body) -> "_Known":
        return cls(metadata["name"], int(metadata["resourceVersion"]))


@dataclass(eq=False)
class Informer:
    api: Api
    kind: Kind
    namespace: str
    on_change: Callable[[Body], None]
    """Called with each object that is new or has changed."""
    on_delete: Callable[[str, str], None]
    """Called with the UID and the name of each object that was deleted, or no longer matches the selectors."""
    fields: str = ""
    labels: str = ""
    matches: Callable[[Body], bool] = lambda _: True
    """What the selectors say, for the objects that `put` and `refresh` bring."""
    on_listed: Callable[[], None] = lambda: None
    """Called after each listing. An object that came and went since the last watch is never reported."""
    on_fault_changed: Callable[[], None] = lambda: None
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        self.has_listed = False
        self._has_watched = False
        self._failure: Problem | None = None
        self._known: dict[str, _Known] = {}
        #: Where the watch goes on from. None calls for a listing.
        self._version: str | None = None
        #: The versions at which objects were deleted. A write's answer can arrive after the watch has told of that.
        self._tombstones: LRUCache[str, int] = LRUCache(_MOST_TOMBSTONES)
        self._event_count = 0
        self._misses = 0

    def __str__(self) -> str:
        return f"{self.kind.plural} in {self.namespace}"

    @property
    def fault(self) -> str | None:
        """Why changes are not being seen, in words for a readiness probe. None while they are."""
        if self._failure:
            return f"cannot watch {self}: {self._failure.message}"
        return None if self._has_watched else "the first listing is not complete"

    @property
    def is_refused(self) -> bool:
        """Whether the fault is that the API server says no, and not that it is overloaded or out of reach."""
        return isinstance(self._failure, Refused)

    @property
    def watch_is_dead(self) -> bool:
        """Whether resyncs keep finding changes that the watch has not reported."""
        return self._misses >= _DEAD_AFTER_MISSES

    async def run(self) -> None:
        """List and watch until cancelled."""
        while True:
            try:
                if self._version is None:
                    await self._list()
                began, version = self.clock.monotonic(), self._version
                await self._watch()
                # A proxy that accepts each watch and closes it at once must not be asked again at once.
                if self._version == version and self.clock.monotonic() - began < _RETRY_SECONDS:
                    await self.clock.sleep(_RETRY_SECONDS)
            except Exception as error:
                await self.clock.sleep(self._note_failure(error))

    async def _list(self) -> None:
        """Report every object that has changed, and every known one that is gone."""
        unlisted, version = dict(self._known), ""
        self._tombstones.clear()  # A server that was restored from a backup counts its versions anew.
        async for page in self.api.pages(self.kind, self.namespace, fields=self.fields, labels=self.labels):
            version = page["metadata"]["resourceVersion"]
            for body in page["items"]:
                uid = body["metadata"]["uid"]
                # A listing is newer than all that was known when it began, whatever the versions say. But the answer
                # to a write may have been `put` since, and the listing must not undo that.
                before = unlisted.pop(uid, None)
                if before and self._known.get(uid) == before and before != _Known.from_metadata(body["metadata"]):
                    self._store(body)
                else:
                    self.put(body)
        for uid, before in unlisted.items():
            self._drop(uid, before.version)
        self._version, self.has_listed = version, True
        self._note_event()
        self._notify(self.on_listed)

    async def _watch(self) -> None:
        """Follow one watch request, until the server ends it."""
        assert self._version is not None
        watch = self.api.watch(self.kind, self.namespace, self._version, fields=self.fields, labels=self.labels)
        async with watch as events:
            if self.fault:
                self._failure, self._has_watched = None, True
                self._notify(self.on_fault_changed)
            async for change, body in events:
                self._version = body["metadata"]["resourceVersion"]
                if change != "BOOKMARK":
                    self.handle_event(change, body)

    def _note_failure(self, error: Exception) -> float:
        """Log a failed listing or watch, and return how many seconds to wait before the next."""
        was_listing = self._version is None
        status, retry_after = (error.status, error.retry_after) if isinstance(error, ApiError) else (None, 0)
        if status not in _RESUMABLE:
            self._version = None
        if status == HTTPStatus.GONE and not was_listing:
            return _RELIST_SECONDS
        event = "cannot list" if was_listing else f"cannot watch {self.kind.plural.removeprefix('pdf')}"
        log.warning(event, kind=self.kind.name, namespace=self.namespace, **describe(error))
        self._failure = as_problem(error)
        self._notify(self.on_fault_changed)
        return max(_RETRY_SECONDS, retry_after)

    def handle_event(self, change: str, body: Body) -> None:
        """Apply one watch event. An object that leaves the selectors is `DELETED` too, with its old body."""
        self._note_event()
        if change == "DELETED":
            uid, version = body["metadata"]["uid"], int(body["metadata"]["resourceVersion"])
            self._tombstones[uid] = version
            self._drop(uid, version)
        else:
            self.put(body)

    def put(self, body: Body) -> None:
        """Take in an object, unless a newer version of it is known.

        Give it the answer to a write too, so that the next decision need not wait for the watch's echo.
        """
        uid, version = body["metadata"]["uid"], int(body["metadata"]["resourceVersion"])
        if not self.matches(body):
            self._drop(uid, version)
        elif self._is_newer(uid, version):
            self._store(body)

    async def refresh(self, uid: str, name: str) -> bool:
        """Read one object directly, and return whether that changed anything."""
        body = await self.api.get(self.kind, self.namespace, name)
        before = self._known.get(uid)
        if body and body["metadata"]["uid"] == uid:
            self.put(body)
        else:
            self._drop(uid)
        return self._known.get(uid) != before

    async def resync(self) -> float:
        """Check the watch against a listing of metadata, and fetch what it has missed.

        Returns the CPU seconds that the listing took.
        """
        unlisted, event_count, began = dict(self._known), self._event_count, time.process_time()
        behind: dict[str, _Known] = {}
        listing = await self.api.list_metadata(self.kind, self.namespace, fields=self.fields, labels=self.labels)
        for metadata in listing:
            unlisted.pop(metadata["uid"], None)
            if self._is_newer(metadata["uid"], int(metadata["resourceVersion"])):
                behind[metadata["uid"]] = _Known.from_metadata(metadata)
        cost = time.process_time() - began
        # A difference is usually an event on its way. Wait for as long as the watch keeps closing the gap.
        gap = None
        while (behind or unlisted) and gap != len(behind) + len(unlisted):
            gap = len(behind) + len(unlisted)
            await self.clock.sleep(_CATCH_UP_SECONDS)
            behind = {uid: listed for uid, listed in behind.items() if self._is_newer(uid, listed.version)}
            unlisted = {uid: known for uid, known in unlisted.items() if self._known.get(uid) == known}
        missed = [uid for uid, known in (behind | unlisted).items() if await self.refresh(uid, known.name)]
        # A watch that is known to be down is a matter for readiness. A restart would not mend a refusal.
        if missed and self._event_count == event_count and not self._failure:
            self._misses += 1
            log.warning("the watch missed changes", kind=self.kind.name, namespace=self.namespace, count=len(missed))
        return cost

    async def resync_periodically(self) -> None:
        """Resync until cancelled, for an owner that cannot afford a watch that is open but silent."""
        cost = 0.0
        while True:
            await self.clock.sleep(max(_RESYNC_SECONDS, cost / _RESYNC_DUTY))
            if self.fault:  # The watch is known to be down, and the server may have asked to be left alone.
                continue
            try:
                cost = await self.resync()
            except Exception as error:
                log.warning("cannot list", kind=self.kind.name, namespace=self.namespace, **describe(error))

    def _note_event(self) -> None:
        self._event_count += 1
        self._misses = 0

    def _is_newer(self, uid: str, version: int) -> bool:
        return version > (self._known[uid].version if uid in self._known else self._tombstones.get(uid, -1))

    def _store(self, body: Body) -> None:
        self._known[body["metadata"]["uid"]] = _Known.from_metadata(body["metadata"])
        self._notify(lambda: self.on_change(body))

    def _drop(self, uid: str, version: int | None = None) -> None:
        """Report an object as gone, unless it is known at a later version than the one that says so."""
        known = self._known.get(uid)
        if known and (version is None or version >= known.version):
            del self._known[uid]
            self._notify(lambda: self.on_delete(uid, known.name))

    def _notify(self, handler: Callable[[], None]) -> None:
        """Call a handler, and log what it raises: one unreadable object must not hide the changes to the others."""
        try:
            handler()
        except Exception as error:
            log.error("cannot handle a change", kind=self.kind.name, namespace=self.namespace, **describe(error))
