"""At most one replica acts at a time, whatever is paused or cut off."""

import asyncio

import pytest

from pdfjob.kube.api import LEASES, Unavailable
from pdfjob_operator.scheduling.leader import Leader
from tests.clock import ManualClock
from tests.operator.fakes import MemoryApi


class Link:
    """One replica's way to the API server."""

    def __init__(self, api):
        self._api = api
        self.is_cut = self.loses_answers = False
        #: While this is clear, the answer to a write is on its way.
        self.delivers = asyncio.Event()
        self.delivers.set()

    async def get(self, *arguments, **options):
        if self.is_cut:
            raise Unavailable("cut off")
        return await self._api.get(*arguments, **options)

    async def create(self, *arguments, **options):
        return await self._write(self._api.create, *arguments, **options)

    async def patch(self, *arguments, **options):
        return await self._write(self._api.patch, *arguments, **options)

    async def _write(self, method, *arguments, **options):
        if self.is_cut:
            raise Unavailable("cut off")
        answer = await method(*arguments, **options)
        await self.delivers.wait()
        if self.loses_answers:
            raise Unavailable("the answer was lost")
        return answer


class Election:
    def __init__(self):
        self.clock = ManualClock()
        self.api = MemoryApi(self.clock)
        self.replicas, self.links, self.tasks = {}, {}, {}

    def start(self, pod):
        self.links[pod] = Link(self.api)
        self.replicas[pod] = Leader(self.links[pod], "system", "lease", pod, self.clock)
        self.tasks[pod] = asyncio.create_task(self.replicas[pod].run())

    async def watch(self, seconds):
        """Return who leads after each of that many seconds: a letter, or a dash for nobody."""
        seen = ""
        for _ in range(seconds):
            await self.clock.advance(1)
            leading = [pod for pod, replica in self.replicas.items() if replica.is_leading]
            assert len(leading) <= 1
            seen += leading[0] if leading else "-"
        return seen


@pytest.fixture
async def election():
    """Two replicas that started together. `a` leads."""
    election = Election()
    election.start("a")
    election.start("b")
    assert await election.watch(20) == "a" * 20
    yield election
    for task in election.tasks.values():
        task.cancel()


async def test_a_leader_that_is_cut_off_stops_well_before_it_is_replaced_and_comes_back_as_a_standby(election):
    election.links["a"].is_cut = True
    assert await election.watch(15) == "aaaaaaa-----bbb"
    election.links["a"].is_cut = False
    assert await election.watch(20) == "b" * 20


async def test_an_answer_that_comes_late_does_not_renew_the_lead(election):
    election.links["a"].delivers.clear()
    assert await election.watch(16) == "aaaaaaa------bbb"
    election.links["a"].delivers.set()
    assert await election.watch(3) == "bbb"


async def test_a_lost_answer_does_not_cost_the_lead(election):
    election.links["a"].loses_answers = True
    await election.watch(1)
    election.links["a"].loses_answers = False
    assert await election.watch(20) == "a" * 20


async def test_an_outage_of_the_api_server_does_not_count_against_the_holder(election):
    election.api.is_down = True
    assert (await election.watch(60)).endswith("-")
    assert election.replicas["b"].contact_seconds == 0
    election.api.is_down, election.links["a"].is_cut = False, True
    assert await election.watch(10) == "-" * 10
    assert election.replicas["b"].contact_seconds == 9
    election.links["a"].is_cut = False
    assert await election.watch(3) == "aaa"


async def test_a_leader_that_resigns_is_replaced_at_once(election):
    election.tasks["a"].cancel()
    await election.replicas["a"].resign()
    assert await election.watch(1) == "b"


async def test_a_standby_that_resigns_leaves_the_lease_alone(election):
    await election.replicas["b"].resign()
    assert election.api.read(LEASES, "lease")["spec"]["holderIdentity"] == "a"


async def test_a_restarted_container_resumes_its_pods_lead_at_once(election):
    election.tasks["a"].cancel()
    election.start("a")
    assert await election.watch(1) == "a"


async def test_a_standby_that_a_restored_lease_names_waits_like_any_other(election):
    election.api.edit(LEASES, "lease", {"spec": {"holderIdentity": "b"}})
    election.links["a"].is_cut = True  # It cannot learn of the restore, and acts until its own time is up.
    seen = await election.watch(20)
    assert (seen[0], "-b" in seen, seen[-1]) == ("a", True, "b")
