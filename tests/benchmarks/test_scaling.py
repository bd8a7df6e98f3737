"""The simulation counts correctly, and the real scaling function keeps its results in it."""

import random

import pytest

from benchmarks.scaling import TRACES, HpaOnAge, Job, Pdfjob, Policy, Pool, Trace, score
from pdfjob_operator.scheduling.scaler import Load


class TwoWorkers(Policy):
    def replicas(self, load, oldest_age, now):
        return 2


def test_a_small_case_worked_out_on_paper():
    # The first worker takes two jobs at once. The second is asked for at 1 s, and takes the third job at 21 s.
    result = Pool(TwoWorkers()).run(Trace(100, [Job(0.25, 50), Job(0.5, 50), Job(0.75, 50)]))
    assert result.waits == [0, 0, 20.25]
    assert (result.finished, result.late, result.worker_seconds, result.pods) == (3, 1, 100 + 99, 1)


def test_the_hpa_follows_kubernetes_defaults():
    hpa, replicas, seen = HpaOnAge(), 1, []
    for tick, age in enumerate([32, 300, 300, 60] + [0] * 21):
        replicas = hpa.replicas(Load(replicas, replicas, 2, 0, 0, 1, age), age, tick * 15)
        seen.append(replicas)
    assert seen == [1, 5, 10, 20] + [20] * 20 + [1]


@pytest.mark.parametrize(("name", "share"), [("step", 0.5), ("bursts", 0.5), ("poisoned job", 1)])
def test_pdfjob_is_on_time_and_cheaper_than_the_hpa(name, share):
    traces = [TRACES[name](random.Random(7))]
    ours, theirs = score(Pdfjob, traces), score(HpaOnAge, traces)
    assert ours.late <= 0.01
    assert ours.worker_seconds <= share * theirs.worker_seconds
