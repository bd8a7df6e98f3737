"""Tenants take turns at a fixed number of slots, whatever is asked for and whatever is cancelled."""

import asyncio
import itertools
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from pdfjob_operator.scheduling.fair_slots import Affinity, FairSlots
from tests.clock import ManualClock, let_tasks_run

STICKY = Affinity(quantum=2, linger=0.1, idle=30)


@dataclass(eq=False)
class Request:
    tenant: str
    rank: int
    number: int | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task | None = None


class Bench:
    """Makes requests that hold their slot until told, and checks the limits at every grant."""

    def __init__(self, count, share, affinity=None):
        self.clock, self.count, self.share = ManualClock(), count, share
        self.slots = FairSlots(count, share=share, clock=self.clock, affinity=affinity)
        self.waiting, self.holding, self.granted, self.tasks = [], [], [], []

    def ask(self, tenant, rank=0):
        request = Request(tenant, rank)
        request.task = asyncio.create_task(self._hold(request))
        self.tasks.append(request.task)
        return request

    async def _hold(self, request):
        self.waiting.append(request)
        try:
            async with self.slots.hold(request.tenant, request.rank) as request.number:
                assert request.number in set(range(self.count)) - {each.number for each in self.holding}
                assert sum(each.tenant == request.tenant for each in self.holding) < self.share
                self.waiting.remove(request)
                self.holding.append(request)
                self.granted.append(request)
                await request.done.wait()
        finally:
            (self.holding if request in self.holding else self.waiting).remove(request)

    async def finish(self, request):
        request.done.set()
        await let_tasks_run()

    async def drain(self):
        """End each request as it is granted, and raise what any of them raised."""
        for _ in range(1000):
            for request in self.holding:
                request.done.set()
            await self.clock.advance(0.2)
            if not self.waiting and not self.holding:
                break
        assert all(task.done() for task in self.tasks)
        for task in self.tasks:
            if not task.cancelled():
                task.result()


@pytest.mark.parametrize("affinity", [None, STICKY], ids=["plain", "sticky"])
@pytest.mark.parametrize("seed", range(20))
async def test_the_limits_hold_and_no_slot_is_lost_whatever_is_cancelled(seed, affinity):
    chance, bench = random.Random(seed), Bench(3, 2, affinity)
    for _ in range(200):
        action = chance.choice(["ask", "ask", "finish", "cancel", "step", "wait"])
        if action == "ask":
            bench.ask(chance.choice("abcde"), chance.randrange(3))
        elif action == "finish" and bench.holding:
            chance.choice(bench.holding).done.set()
        elif action == "cancel" and bench.waiting + bench.holding:
            chance.choice(bench.waiting + bench.holding).task.cancel()
        elif action == "step":  # One turn of the loop, so that a cancellation can fall between a grant and its use.
            await asyncio.sleep(0)
        elif action == "wait":
            await bench.clock.advance(chance.choice([0.2, 3]))
            await bench.clock.advance(0.2)
            unserved = {each.tenant for each in bench.waiting} - {each.tenant for each in bench.holding}
            assert len(bench.holding) == 3 or not unserved
    await bench.drain()
    for tenant in "xyz":
        bench.ask(tenant)
    await bench.clock.advance(1)
    assert len(bench.holding) == 3
    await bench.drain()


@pytest.mark.parametrize("affinity", [None, STICKY], ids=["plain", "sticky"])
@pytest.mark.parametrize("seed", range(20))
async def test_no_tenant_is_served_twice_while_another_waits_with_nothing(seed, affinity):
    chance, bench, overtaken = random.Random(seed), Bench(3, 2, affinity), {}
    for _ in range(150):
        seen, action = len(bench.granted), chance.choice(["ask", "ask", "finish", "finish", "cancel"])
        if action == "ask":
            bench.ask(chance.choice("aaaabbcdef"), chance.randrange(3))
        elif action == "finish" and bench.holding:
            chance.choice(bench.holding).done.set()
        elif action == "cancel" and bench.waiting:
            chance.choice(bench.waiting).task.cancel()
        await bench.clock.advance(STICKY.quantum)  # Each holds its slot for longer than it could keep it.
        for request in bench.granted[seen:]:
            own = [each.rank for each in bench.waiting if each.tenant == request.tenant]
            assert request.rank <= min(own, default=request.rank)
            for counts in overtaken.values():
                counts[request.tenant] += 1
        unserved = {each.tenant for each in bench.waiting} - {each.tenant for each in bench.holding}
        overtaken = {tenant: overtaken.get(tenant, Counter()) for tenant in unserved}
        assert all(count == 1 for counts in overtaken.values() for count in counts.values())
    await bench.drain()


async def test_a_tenant_with_a_long_queue_leaves_a_slot_for_a_newcomer():
    bench = Bench(3, 2, STICKY)
    for _ in range(24):
        bench.ask("heavy")
    receipt = bench.ask("shop")
    await let_tasks_run()
    assert receipt in bench.holding
    await bench.drain()


async def test_two_tenants_that_alternate_keep_their_own_slots():
    bench = Bench(3, 2, STICKY)
    for tenant in "ab" * 10:
        bench.ask(tenant), bench.ask(tenant)
        await bench.drain()
    assert len({(each.number, each.tenant) for each in bench.granted}) == 3


async def test_more_busy_tenants_than_slots_hand_each_slot_over_once_a_quantum():
    bench, seconds = Bench(3, 2, STICKY), 10
    for tenant in "abcde":
        bench.ask(tenant)
    for _ in range(seconds * 20):  # Each tenant asks again shortly after its last request has ended.
        await bench.clock.advance(0.025)
        ended = list(bench.holding)
        for request in ended:
            await bench.finish(request)
        await bench.clock.advance(0.025)
        for request in ended:
            bench.ask(request.tenant)
    for number in range(3):
        owners = list(itertools.groupby(each.tenant for each in bench.granted if each.number == number))
        assert len(owners) <= seconds / STICKY.quantum + 1
    served = Counter(each.tenant for each in bench.granted)
    assert min(served[tenant] for tenant in "abcde") >= max(served.values()) / 2
    await bench.drain()
