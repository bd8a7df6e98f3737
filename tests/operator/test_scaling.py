import math
import random
import re
from dataclasses import replace

import pytest

from pdfjob_operator.scheduling.scaler import Bounds, Load, Scaler

BOUNDS = Bounds(min_replicas=0, max_replicas=20, target_age_seconds=30, idle_seconds=60)


def load(replicas, *, ready=None, leased=0, runnable=0, age=0, slots=2, busy=None, reserved=0):
    ready = replicas if ready is None else ready
    busy = math.ceil(leased / max(slots, 1)) if busy is None else busy
    return Load(replicas, ready, slots, busy, leased, runnable, age, reserved)


def watched(rate, service, seconds=300, start=20):
    """Make a scaler that has seen steady traffic up to time 0, on a pool that kept up."""
    scaler = Scaler()
    scaler.note_pod_start(start)
    for second in range(-seconds, 0):
        for n in range(rate):
            scaler.note_arrival(second + n / rate)
            scaler.note_service_time(service)
        scaler.decide(load(1, leased=1, slots=1000), BOUNDS, second + 1)
    return scaler


def verdict(scaler, load, now=0, **bounds):
    decision = scaler.decide(load, replace(BOUNDS, **bounds), now)
    return decision.replicas, decision.reason


CASES = {
    "steady traffic gets its rate times its service time": ((5, 1.9), load(2, leased=4), (5, "Demand")),
    "workers with more slots are fewer": ((5, 1.9), load(1, leased=4, slots=4), (3, "Demand")),
    "reserved slots come on top": ((5, 1.9), load(2, leased=2, reserved=2), (6, "Demand")),
    "a queue that is gone before a Pod could start buys none": (
        (1, 0.03),
        load(1, leased=2, runnable=500),
        (1, "Backlog"),
    ),
    "a late job buys a worker whatever was predicted": ((20, 0.01), load(1, leased=2, runnable=1, age=31), (2, "Late")),
    "but only one until that one is ready": (
        (20, 0.01),
        load(2, ready=1, leased=2, runnable=1, age=45),
        (2, "Late"),
    ),
    "a late job beside free slots buys nothing": ((20, 0.01), load(1, runnable=1, age=31), (1, "Demand")),
    "a worker with a job is kept": ((1, 0.1), load(6, leased=4, busy=4), (4, "Busy")),
    "workers that are not needed go": ((1, 0.1), load(6), (1, "Surplus")),
    "the maximum wins over busy workers": ((1, 0.1), load(25, leased=50), (20, "AtMaximum")),
    "the maximum wins over a backlog": ((1, 1), load(1, leased=2, runnable=10_000), (20, "AtMaximum")),
}


@pytest.mark.parametrize("case", CASES)
def test_decision(case):
    traffic, now, expected = CASES[case]
    assert verdict(watched(*traffic), now) == expected


@pytest.mark.parametrize("slots", [0, 1, 8])
@pytest.mark.parametrize("service", [None, 0, 0.03, 600])
def test_the_first_job_wakes_an_empty_pool_at_once(service, slots):
    scaler = Scaler()
    if service is not None:
        scaler.note_service_time(service)
    assert verdict(scaler, load(0), now=0) == (0, "Idle")
    assert verdict(scaler, load(0, runnable=1, slots=slots), now=0) == (1, "Backlog")


def test_a_queue_gets_no_more_than_a_slot_a_job():
    scaler = Scaler()
    scaler.note_service_time(600)
    assert verdict(scaler, load(1, leased=2, runnable=4)) == (3, "Backlog")


def test_pods_that_are_starting_are_not_bought_again():
    scaler = watched(1, 1)
    wanted, _ = verdict(scaler, load(1, leased=2, runnable=200))
    assert 1 < wanted < BOUNDS.max_replicas
    for second in range(1, 15):
        assert verdict(scaler, load(wanted, ready=1, leased=2, runnable=200, age=second), second)[0] == wanted


def test_slower_pods_and_a_tighter_target_each_buy_more():
    backlog = load(1, leased=2, runnable=150)
    usual = verdict(watched(3, 1), backlog)[0]
    assert (
        verdict(watched(3, 1, start=1), backlog)[0] < usual < verdict(watched(3, 1), backlog, target_age_seconds=5)[0]
    )


def test_slow_jobs_that_have_not_ended_are_noticed_by_age():
    scaler = watched(1, 0.03)
    wanted = [verdict(scaler, load(1, leased=2, runnable=20, age=second), second)[0] for second in range(30)]
    assert wanted[5] == 1
    assert wanted[-1] >= 4


def test_a_new_scaler_takes_nothing_away_until_it_has_watched():
    scaler = Scaler()
    verdicts = [verdict(scaler, load(8, leased=1), 5000 + second) for second in range(61)]
    assert set(verdicts[:60]) == {(8, "Watching")}
    assert verdicts[60] == (1, "Surplus")


@pytest.mark.parametrize("minimum", [0, 2])
def test_an_idle_pool_drops_to_its_minimum_after_idle_seconds(minimum):
    scaler = Scaler()
    verdicts = [verdict(scaler, load(5), second, min_replicas=minimum, idle_seconds=10) for second in range(11)]
    assert verdicts == [(5, "Watching")] * 10 + [(minimum, "Idle")]


def test_quick_jobs_between_two_decisions_keep_a_pool_awake():
    scaler = Scaler()
    for second in range(200):
        if second % 50 == 0:
            scaler.note_arrival(second - 0.5)
            scaler.note_service_time(0.03)
        assert verdict(scaler, load(1), second)[0] == 1


def test_a_burst_of_receipts_takes_a_pool_up_and_back_to_zero():
    scaler, queued, history = Scaler(), 300, [0, 0, 0]
    for _ in range(queued):
        scaler.note_arrival(0)
    for second in range(120):
        ready = min(history[-3:])
        done = min(queued, ready * 60)
        queued -= done
        for _ in range(done):
            scaler.note_service_time(0.03)
        now = load(history[-1], ready=ready, leased=2 * ready if queued else 0, runnable=queued, age=second)
        history.append(verdict(scaler, now, second)[0])
    assert history[3] > 1
    assert history[3:] == sorted(history[3:], reverse=True)
    assert (queued, history[70]) == (0, 0)


@pytest.mark.parametrize("seed", range(40))
def test_what_holds_whatever_happens(seed):
    rng = random.Random(seed)
    scaler, now = Scaler(), rng.uniform(0, 1e6)
    first = None
    for _ in range(300):
        now += rng.choice([0, 0.001, 1, 1, 1, 40, 1e5 * (rng.random() < 0.05)])
        first = now if first is None else first
        for _ in range(rng.choice([0, 0, 1, 30])):
            scaler.note_arrival(now - rng.random())
        for report in scaler.note_service_time, scaler.note_pod_start:
            if rng.random() < 0.3:
                report(rng.choice([-1, 0, 0.03, 2, 20, 3600]))
        low = rng.choice([0, 0, 1, 3])
        bounds = Bounds(low, low + rng.choice([0, 1, 50]), rng.choice([0, 1, 30, 3600]), rng.choice([0, 5, 60]))
        replicas, slots = rng.choice([0, 1, 4, 60]), rng.choice([1, 2, 16])
        ready = rng.randint(0, replicas)
        busy = rng.choice([0, rng.randint(0, ready)])
        runnable = rng.choice([0, 0, 1, 10_000])
        age = rng.choice([0, 29, 1e6]) if runnable else 0
        state = Load(replicas, ready, slots, busy, busy * rng.randint(1, slots), runnable, age, rng.choice([0, 1, 4]))

        decision = scaler.decide(state, bounds, now)

        assert bounds.min_replicas <= decision.replicas <= bounds.max_replicas
        assert decision.replicas >= min(max(busy, bool(runnable)), bounds.max_replicas)
        if runnable and decision.replicas < bounds.max_replicas:
            assert decision.replicas * slots > state.reserved_slots
        if now - first < min(60, bounds.idle_seconds):
            assert decision.replicas >= min(replicas, bounds.max_replicas)
        if not (replicas or runnable):
            assert decision.replicas == bounds.min_replicas
        assert re.fullmatch(r"([A-Z][a-z]+)+", decision.reason)
        assert not re.search(r"\b(nan|inf)\b", decision.message)
