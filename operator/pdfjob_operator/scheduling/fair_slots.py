"""A fixed number of slots that all tenants share: round-robin between tenants, and by rank within each.

A slot may be costly to hand from one tenant to another, as a sandbox is, which must then be started again. With an
`Affinity`, a tenant gets the slot that it had last, and keeps it for a short while.
"""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from pdfjob.clock import Clock, Timer


class Affinity(NamedTuple):
    """How long a tenant keeps a slot that it is not using, in seconds."""

    quantum: float = 0
    """From when the slot became the tenant's. After that, a tenant that waits without a slot takes it at once."""
    linger: float = 0
    """Within the quantum, how long the slot is kept for the tenant's next request."""
    idle: float = 0
    """How long it is kept from a tenant that has a slot already, and only wants another."""


@dataclass(eq=False)
class _Slot:
    number: int
    tenant: str | None = None
    is_busy: bool = False
    owned_at: float = 0
    freed_at: float = 0


class _Request(NamedTuple):
    rank: int
    ticket: int
    granted: asyncio.Future[_Slot]


class FairSlots:
    def __init__(self, count: int, *, share: int, clock: Clock, affinity: Affinity | None = None) -> None:
        """Make `count` slots, of which one tenant may use `share` at a time."""
        self._slots = [_Slot(number) for number in range(count)]
        self._share, self._clock, self._affinity = share, clock, affinity or Affinity()
        #: A heap of requests for each tenant. The tenant that has waited longest since its last grant comes first.
        self._waiting: dict[str, list[_Request]] = {}
        self._tickets = itertools.count()
        self._timer: Timer | None = None

    @asynccontextmanager
    async def hold(self, tenant: str, rank: int = 0) -> AsyncIterator[int]:
        """Wait for a slot, and give its number. The lowest rank of a tenant goes first."""
        granted: asyncio.Future[_Slot] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting.setdefault(tenant, []), _Request(rank, next(self._tickets), granted))
        self._grant_all()
        try:
            yield (await granted).number
        finally:
            # A task can be cancelled after its grant and before it runs again. The slot is then its to give back.
            if granted.done() and not granted.cancelled():
                slot = granted.result()
                slot.is_busy, slot.freed_at = False, self._clock.monotonic()
            self._grant_all()

    def _grant_all(self) -> None:
        """Grant what can be granted now, and look again soon if a free slot is being kept from someone."""
        while self._grant_one():
            pass
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._affinity.linger and self._waiting and not all(slot.is_busy for slot in self._slots):
            self._timer = self._clock.call_later(self._affinity.linger, self._grant_all)

    def _grant_one(self) -> bool:
        """Give a slot to the first tenant that may have one, and send that tenant to the back."""
        for tenant, requests in list(self._waiting.items()):
            while requests and requests[0].granted.cancelled():
                heapq.heappop(requests)
            if not requests:
                del self._waiting[tenant]
                continue
            slot = self._find_slot(tenant)
            if slot is None:
                continue
            if slot.tenant != tenant:
                slot.tenant, slot.owned_at = tenant, self._clock.monotonic()
            slot.is_busy = True
            heapq.heappop(requests).granted.set_result(slot)
            del self._waiting[tenant]
            if requests:
                self._waiting[tenant] = requests
            return True
        return False

    def _find_slot(self, tenant: str) -> _Slot | None:
        """Find the tenant's own free slot, or else an unused one, or else the one that another has left longest."""
        in_use = sum(slot.is_busy for slot in self._slots if slot.tenant == tenant)
        if in_use >= self._share:
            return None
        free = [slot for slot in self._slots if not slot.is_busy]
        own = [slot for slot in free if slot.tenant == tenant]
        if own:
            # The latest, so that a second slot falls idle and is the one that another tenant takes.
            return max(own, key=lambda slot: slot.freed_at)
        available = [slot for slot in free if not self._is_kept(slot, from_a_holder=in_use > 0)]
        return min(available, key=lambda slot: (slot.tenant is not None, slot.freed_at), default=None)

    def _is_kept(self, slot: _Slot, *, from_a_holder: bool) -> bool:
        """Say whether a free slot is still kept for the tenant that had it last."""
        if slot.tenant is None:
            return False
        now, affinity = self._clock.monotonic(), self._affinity
        if from_a_holder:
            return now - slot.freed_at < affinity.idle
        return now - slot.owned_at < affinity.quantum and now - slot.freed_at < affinity.linger
