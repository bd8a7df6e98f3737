"""One tenant's trouble stops no other, and tenants come and go while the operator runs."""

import asyncio
import json

import pytest

from pdfjob.kube.api import CONFIG_MAPS, JOBS
from pdfjob.resources.reasons import Problem, Reason
from tests.operator.simulation import SETTINGS, Simulation

QUEUED = "Queued WaitingForWorker"


class TwoTenants(Simulation):
    """`other` is the second tenant's API server and store. The operator and the clock are shared."""

    def __init__(self):
        super().__init__()
        self.settings = SETTINGS.model_copy(update={"tenants": {}})
        self.other = Simulation(self.clock, "other")
        self.other.settle = self.settle
        self.open_other = lambda: asyncio.sleep(0)
        self.api.add(CONFIG_MAPS, {"metadata": {"name": "pdfjob-tenants"}})
        self.enrol("default", "other")

    def enrol(self, *namespaces):
        data = {"version": "1", "tenants": json.dumps(dict.fromkeys(namespaces, ""))}
        self.api.edit(CONFIG_MAPS, "pdfjob-tenants", {"data": data})

    def connect(self, namespace, own_secret):
        if namespace == "other":
            return self.other.tenant, lambda: self.open_other()
        return super().connect(namespace, own_secret)

    @property
    def calls(self):
        return super().calls + self.other.calls

    @property
    def faults(self):
        return {name: each.fault and each.fault.reason for name, each in self.operator.tenants.items()}

    async def pass_seconds(self, count):
        for _ in range(count):
            await self.pass_time(1)

    async def scrape(self):
        (route,) = (each for each in self.operator.routes() if each.path == "/metrics")
        return (await route.handler(None)).status


def forbid(sim):
    sim.other.api.is_forbidden = True
    return lambda: setattr(sim.other.api, "is_forbidden", False)


def close_the_store(sim):
    async def fail():
        raise Problem(Reason.STORE_UNAVAILABLE, cause="EACCES")

    opens, sim.open_other = sim.open_other, fail
    return lambda: setattr(sim, "open_other", opens)


def hang_the_store(sim):
    answers = asyncio.Event()
    sim.open_other = answers.wait
    return answers.set


def make_the_store_unsafe(sim):
    sim.other.store.create = lambda *_: asyncio.sleep(0, True)
    return lambda: delattr(sim.other.store, "create")


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (forbid, Reason.TENANT_UNAVAILABLE),
        (close_the_store, Reason.STORE_UNAVAILABLE),
        (hang_the_store, Reason.STORE_UNAVAILABLE),
        (make_the_store_unsafe, Reason.STORE_UNSAFE),
    ],
)
async def test_a_tenant_that_is_broken_from_the_start_stops_no_other_and_is_served_once_mended(damage, reason):
    sim = TwoTenants()
    mend = damage(sim)
    async with sim.running():
        assert (sim.operator.why_not_ready(), sim.operator.why_not_alive(), await sim.scrape()) == (None, None, 200)
        mine, theirs = await sim.submit(), await sim.other.submit()
        await sim.pass_seconds(11)
        assert (sim.state(mine), sim.other.state(theirs)) == (QUEUED, "Received None")
        assert sim.faults == {"default": None, "other": reason}
        logged = len(sim.logs)
        await sim.pass_seconds(20)
        assert sim.logs[logged:] == []
        mend()
        await sim.pass_time(60)
        await sim.pass_seconds(2)
        assert (sim.other.state(theirs), sim.faults) == (QUEUED, {"default": None, "other": None})


async def test_a_tenant_that_loses_its_rights_is_left_alone_and_with_none_left_the_pod_is_unready():
    async with TwoTenants().running() as sim:
        forbid(sim)
        await sim.other.submit()  # The fake's watch notices at its next event.
        await sim.pass_seconds(2)
        other = sim.operator.tenants["other"]
        assert (other.may_act(), sim.runtime.may_act(), sim.operator.why_not_ready()) == (False, True, None)
        assert other.fault.message.startswith("The tenant other cannot be served: cannot watch pdfjobs in other")
        sim.api.is_down = True
        await sim.submit()
        assert "cannot watch" in sim.operator.why_not_ready()


async def test_a_loop_that_raises_starts_its_own_tenant_again_and_no_other():
    async with TwoTenants().running() as sim:
        sim.expects_crashes, cache = True, sim.operator.tenants["other"].cache
        cache.prune = lambda: int("Marisol")
        await sim.pass_seconds(10)
        assert (sim.state(await sim.submit()), sim.faults["other"]) == (QUEUED, Reason.TENANT_UNAVAILABLE)
        assert (len(sim.faults_of_ours()), "Marisol" in str(sim.logs)) == (1, False)
        del cache.prune
        theirs = await sim.other.submit()
        await sim.pass_seconds(31)
        assert (sim.other.state(theirs), sim.faults["other"]) == (QUEUED, None)


async def test_tenants_come_and_go_with_the_list_and_a_damaged_or_deleted_list_changes_nothing():
    sim = TwoTenants()
    sim.enrol("default")
    async with sim.running():
        first, theirs = sim.runtime, await sim.other.submit()
        sim.enrol("default", "other")
        await sim.pass_seconds(2)
        assert sim.other.state(theirs) == QUEUED

        sim.enrol("default")
        await sim.settle()
        calls = sim.other.calls
        await sim.other.submit()
        await sim.pass_time(3600)
        assert (sim.other.calls, len(sim.other.api.read_all(JOBS))) == (calls, 2)

        for data in ({"tenants": "[1"}, {"version": "2", "tenants": "{}"}, None):
            sim.api.edit(CONFIG_MAPS, "pdfjob-tenants", {"data": data})
            await sim.settle()
        sim.api.remove(CONFIG_MAPS, "pdfjob-tenants")
        await sim.settle()
        assert (sim.operator.tenants, sim.operator.why_not_ready()) == ({"default": first}, None)


async def test_without_a_list_the_operator_is_not_ready_and_exports_nothing():
    sim = TwoTenants()
    sim.api.remove(CONFIG_MAPS, "pdfjob-tenants")
    async with sim.running():
        assert ("ConfigMap pdfjob-tenants" in sim.operator.why_not_ready(), await sim.scrape()) == (True, 503)
