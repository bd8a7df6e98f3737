"""Measures each container's memory by sampling /proc, in place of a cgroup.

Only what the kernel could not reclaim without swap is counted: anonymous pages and shared memory. Pages of files, such
as shared libraries, are left out, because a cgroup at its limit drops those before it kills anything.
"""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

#: What reading /proc raises for a process that has just ended, or that hides its memory map.
_UNREADABLE = (FileNotFoundError, ProcessLookupError, PermissionError)


@dataclass(frozen=True)
class _Stat:
    parent: int
    session: int
    address_space: tuple[bytes, bytes, bytes]
    """Its size, its resident pages and where its stack starts."""


def _read_stat(pid: int) -> _Stat | None:
    with suppress(*_UNREADABLE):
        # The name may hold spaces. What follows it begins with field 3 of proc(5).
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return _Stat(int(fields[1]), int(fields[3]), (fields[20], fields[21], fields[25]))
    return None


def _add_up(pid: int, file: str, names: tuple[bytes, ...]) -> int | None:
    """Add up these lines of one of a process's files, in bytes. Returns None if it has none of them."""
    with suppress(*_UNREADABLE):
        lines = Path(f"/proc/{pid}/{file}").read_bytes().splitlines()
        sizes = [int(line.split()[1]) for line in lines if line.startswith(names)]
        return 1024 * sum(sizes) if sizes else None
    return None


def _count_resident(pid: int) -> int:
    """Read the kernel's counters. That is cheap, but a page that two processes share counts for both."""
    return _add_up(pid, "status", (b"RssAnon:", b"RssShmem:")) or 0


def _count_proportional(pid: int) -> int:
    """Have the kernel walk the page tables, and divide each page among the processes that share it."""
    return _add_up(pid, "smaps_rollup", (b"Pss_Anon:", b"Pss_Shmem:")) or _count_resident(pid)


def _drop_vforked(pids: Iterable[int]) -> list[int]:
    """Drop each child that still runs in its parent's address space, as one of `subprocess` does until its exec."""
    stats = {pid: stat for pid in pids if (stat := _read_stat(pid))}
    return [
        pid
        for pid, stat in stats.items()
        if stat.parent not in stats or stats[stat.parent].address_space != stat.address_space
    ]


def is_over_limit(pids: Collection[int], limit: int) -> bool:
    """Say whether these processes together hold more bytes than that. The exact count is made only if they may."""
    return sum(map(_count_resident, pids)) > limit and sum(map(_count_proportional, _drop_vforked(pids))) > limit


class Membership:
    """Knows which container each process belongs to. A process is read once, so a sample costs one listing of /proc."""

    def __init__(self) -> None:
        self._container_of: dict[int, int | None] = {}

    def sample(self, containers: Collection[int]) -> dict[int, list[int]]:
        """List the processes of each container, which is named by the ID of its first process."""
        alive = {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        self._container_of = {pid: owner for pid, owner in self._container_of.items() if pid in alive}
        members: dict[int, list[int]] = {container: [] for container in containers}
        for pid in alive:
            owner = self._find_container(pid, containers)
            if owner is not None and owner in members:
                members[owner].append(pid)
        return members

    def _find_container(self, pid: int, containers: Collection[int]) -> int | None:
        """Go by the session, which an orphan keeps, or else by the parent, for one that has left the session."""
        if pid in containers:
            return pid
        if pid not in self._container_of:
            self._container_of[pid] = None
            if stat := _read_stat(pid):
                in_session = stat.session in containers
                self._container_of[pid] = stat.session if in_session else self._find_container(stat.parent, containers)
        return self._container_of[pid]
