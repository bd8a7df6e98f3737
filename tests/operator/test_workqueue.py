"""Who gets a turn when."""

import asyncio
from collections import defaultdict

import pytest

from pdfjob_operator.scheduling.workqueue import RUNNERS, JobKey, WorkQueue
from tests.clock import ManualClock, let_tasks_run


def key(uid):
    return JobKey("default", uid)


class Runners:
    """Serves a queue, and notes each turn. A job's turn lasts while it is `blocked`, and backs off if it `fails`."""

    def __init__(self):
        self.clock = ManualClock()
        self.queue = WorkQueue(self.clock)
        self.order, self.times = [], defaultdict(list)
        self.blocked, self.fails = {}, {}

    def block(self, uid):
        """Return a function that ends the job's turn."""
        self.blocked[uid] = asyncio.Event()
        return self.blocked[uid].set

    async def add(self, *uids, lane="Batch", rank=0):
        for uid in uids:
            self.queue.add(key(uid), lane, rank)
        await let_tasks_run()

    async def take_turn(self, job):
        self.order.append(job.uid)
        self.times[job.uid].append(self.clock.seconds)
        if job.uid in self.blocked:
            await self.blocked[job.uid].wait()
        if job.uid in self.fails:
            self.queue.back_off(job, at_least=self.fails[job.uid])
            self.queue.add(job, "Batch", 0)
        else:
            self.queue.reset_backoff(job)


@pytest.fixture
async def runners():
    assert RUNNERS["Batch"] == 1, "these tests count on that lane to serve one job at a time"
    runners = Runners()
    task = asyncio.create_task(runners.queue.run(runners.take_turn))
    yield runners
    assert not task.done()
    task.cancel()


async def test_the_lowest_rank_goes_first_and_a_job_that_is_woken_again_keeps_its_place(runners):
    go_on = runners.block("running")
    await runners.add("running")
    await runners.add("first", "second", "promoted", "gone", "first", rank=1)
    await runners.add("promoted", rank=0)
    runners.queue.remove(key("gone"))
    go_on()
    await let_tasks_run()
    assert runners.order == ["running", "promoted", "first", "second"]


async def test_a_job_that_is_woken_during_its_turn_gets_one_more_and_never_two_at_once(runners):
    go_on = runners.block("job")
    await runners.add("job")
    await runners.add("job", "job", lane="control")
    assert runners.order == ["job"]
    go_on()
    await let_tasks_run()
    assert runners.order == ["job", "job"]


async def test_a_full_lane_holds_up_no_other(runners):
    runners.block("export")
    await runners.add("export", "next export")
    await runners.add("report", lane="control")
    await runners.add("download", lane="Interactive")
    assert runners.order == ["export", "report", "download"]


async def test_a_failing_job_backs_off_up_to_a_cap_and_holds_no_runner(runners):
    runners.fails["failing"] = 0
    await runners.add("failing", "sound")
    assert runners.times["sound"] == [0]
    await runners.clock.advance(31)
    assert runners.times["failing"] == [0, 1, 3, 7, 15, 23, 31]


async def test_a_turn_that_succeeds_starts_the_back_off_afresh(runners):
    runners.fails["job"] = 0
    await runners.add("job")
    await runners.clock.advance(3)
    del runners.fails["job"]
    await runners.clock.advance(4)
    runners.fails["job"] = 0
    await runners.add("job")
    await runners.clock.advance(1)
    assert runners.times["job"] == [0, 1, 3, 7, 7, 8]


async def test_no_wake_up_cuts_short_the_wait_that_the_server_asked_for(runners):
    runners.fails["job"] = 20
    await runners.add("job")
    await runners.add("job", lane="control")
    await runners.clock.advance(20)
    assert runners.times["job"] == [0, 20]


async def test_a_job_has_one_timer_and_none_once_it_is_gone(runners):
    fired = []
    runners.fails["gone"] = 0
    await runners.add("gone")
    for uid, seconds in [("kept", 1), ("kept", 2), ("gone", 1)]:
        runners.queue.set_timer(key(uid), seconds, lambda: fired.append(runners.clock.seconds))
    runners.queue.remove(key("gone"))
    await runners.clock.advance(10)
    assert (fired, runners.order) == ([2], ["gone"])
