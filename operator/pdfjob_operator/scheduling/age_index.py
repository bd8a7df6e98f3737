"""Jobs in order of a time, so that the oldest is found without looking at the rest."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sortedcontainers import SortedList


class Aged(NamedTuple):
    since: datetime
    uid: str


class AgeIndex:
    def __init__(self) -> None:
        self._since: dict[str, datetime] = {}
        self._order: SortedList[Aged] = SortedList()

    def __len__(self) -> int:
        return len(self._since)

    def __contains__(self, uid: str) -> bool:
        return uid in self._since

    def __iter__(self) -> Iterator[str]:
        """Yield the UIDs, the oldest first."""
        return (each.uid for each in self._order)

    def put(self, uid: str, since: datetime | None) -> None:
        """Set the job's time. With None, the job leaves the index."""
        if self._since.get(uid) == since:
            return
        self.discard(uid)
        if since:
            self._since[uid] = since
            self._order.add(Aged(since, uid))

    def discard(self, uid: str) -> None:
        if uid in self._since:
            self._order.remove(Aged(self._since.pop(uid), uid))

    @property
    def oldest(self) -> Aged | None:
        return self._order[0] if self._since else None

    def oldest_age(self, now: datetime) -> float:
        """Return the oldest job's age in seconds, or 0 if there is none."""
        return max(0, (now - self._order[0].since).total_seconds()) if self._since else 0
