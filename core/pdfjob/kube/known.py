"""What an informer knows of each object, and which of two reports about it is the newer.

A resource version is only ever tested for equality: a server that was restored from a backup counts anew. Order comes
from two facts instead. A watch gives its events in order. And a request's answer is at least as new as all that was
known when it was sent. So:

- an answer is taken only if nothing else was learned of the object while the request was under way. Otherwise it is
  dropped, and if it was the newer, the watch brings it;
- an answer that was taken is ahead of the watch, whose events for the object are skipped until they have echoed it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from pdfjob.kube.api import Body


class Known(NamedTuple):
    name: str
    version: str
    content: int
    """A hash. After a restore, the same version can come round again for other content."""

    @classmethod
    def from_body(cls, body: Body) -> "Known":
        content = hash(repr([body.get(part) for part in ("spec", "status", "data")]))
        return cls(body["metadata"]["name"], body["metadata"]["resourceVersion"], content)


@dataclass(eq=False)
class News:
    """What was learned while something was awaited."""

    names: dict[str, str] = field(default_factory=dict)
    """The objects that it concerns, by UID."""
    has_listing: bool = False

    def covers(self, uid: str) -> bool:
        return self.has_listing or uid in self.names


def _version_of(body: Body | None) -> str | None:
    return body["metadata"]["resourceVersion"] if body else None


class KnownObjects:
    """Throughout, a body or a version of None says that the object is gone, or is outside the selectors."""

    def __init__(self, on_change: Callable[[Body], None], on_delete: Callable[[str, str], None]) -> None:
        self._on_change, self._on_delete = on_change, on_delete
        self.by_uid: dict[str, Known] = {}
        #: The versions that answers have brought and the watch has yet to echo, oldest first.
        self._echoes: dict[str, list[str | None]] = {}
        #: For the objects that an answer changed during the last listing, the version that was listed. Either may be
        #: the newer. The next answer is at least as new as both, and settles it.
        self.unsettled: dict[str, str | None] = {}
        self._news: set[News] = set()

    @contextmanager
    def collect_news(self) -> Iterator[News]:
        news = News()
        self._news.add(news)
        try:
            yield news
        finally:
            self._news.remove(news)

    def take_event(self, uid: str, body: Body | None) -> None:
        echoes = self._echoes.get(uid)
        if not echoes:
            self._set(uid, body)
        elif echoes[0] == _version_of(body):
            del echoes[0]
            if not echoes:
                del self._echoes[uid]

    def take_answer(self, uid: str, body: Body | None, since_sent: News) -> None:
        if since_sent.covers(uid):
            return
        version = _version_of(body)
        if uid in self.unsettled:
            if self.unsettled.pop(uid) != version:
                self._echoes[uid] = [version]
        elif self._differs(uid, body):
            self._echoes.setdefault(uid, []).append(version)
        self._set(uid, body)

    def take_deletion(self, uid: str, since_sent: News) -> None:
        """Take the answer that the object no longer exists at all."""
        # A listing may lack it because it was not yet created, and the watch would then tell its whole life.
        if uid in self.unsettled and not since_sent.covers(uid):
            self._echoes[uid] = [None]
        self.take_answer(uid, None, since_sent)

    def take_listed(self, uid: str, body: Body | None, since_sent: News, listed: dict[str, str]) -> None:
        """Take an object as a listing shows it, unless an answer has changed it meanwhile. `listed` collects it."""
        if body:
            listed[uid] = body["metadata"]["resourceVersion"]
        if not since_sent.covers(uid):
            self._set(uid, body)
            since_sent.names.pop(uid, None)  # That was the listing itself.

    def end_listing(self, since_sent: News, listed: dict[str, str]) -> None:
        """Drop what was not listed. The next watch begins where the listing stands, and echoes nothing before it."""
        for uid in self.by_uid.keys() - listed.keys():
            self.take_listed(uid, None, since_sent, listed)
        self._echoes.clear()
        self.unsettled = {uid: listed.get(uid) for uid in since_sent.names}
        for news in self._news:
            news.has_listing = True

    def _differs(self, uid: str, body: Body | None) -> bool:
        return self.by_uid.get(uid) != (Known.from_body(body) if body else None)

    def _set(self, uid: str, body: Body | None) -> None:
        before, after = self.by_uid.get(uid), Known.from_body(body) if body else None
        either = after or before
        if either is None or after == before:
            return
        for news in self._news:
            news.names[uid] = either.name
        if body and after:
            self.by_uid[uid] = after
            self._on_change(body)
        else:
            del self.by_uid[uid]
            self._on_delete(uid, either.name)
