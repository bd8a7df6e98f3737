"""Jobs in order of a time, so that the oldest is found without looking at the rest."""

from collections.abc import Iterator
from datetime import datetime

from sortedcontainers import SortedList


class AgeIndex:
    def __init__(self) -> None:
        self._since: dict[str, datetime] = {}
        self._order: SortedList[tuple[datetime, str]] = SortedList()

    def __len__(self) -> int:
        return len(self._since)

    def __contains__(self, uid: str) -> bool:
        return uid in self._since

    def __iter__(self) -> Iterator[str]:
        return (uid for _, uid in self._order)

    def put(self, uid: str, since: datetime | None) -> None:
        """With None, the job leaves."""
        before = self._since.get(uid)
        if before == since:
            return
        if before:
            self._order.remove((self._since.pop(uid), uid))
        if since:
            self._since[uid] = since
            self._order.add((since, uid))

    @property
    def first(self) -> tuple[datetime, str] | None:
        return self._order[0] if self._since else None

    def oldest_age(self, now: datetime) -> float:
        return max(0, (now - self._order[0][0]).total_seconds()) if self._since else 0
