"""The operator's scaling function against two HPAs, in a seeded simulation of one pool.

    python -m benchmarks.scaling [--plot docs/images/scaling.png] [--tune] [--max-replicas N]

Every policy sees the same jobs and the same Pods, and has one setting for all traces. A job is late when more than
the objective passes from its creation to its end. A worker costs from its Pod's creation until it has drained.
"""

import argparse
import heapq
import itertools
import math
import random
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from pdfjob_operator.scheduling.scaler import Bounds, Load, Scaler

POD_START = 20.0
OBJECTIVE = 60.0
SLOTS = 2
# The pool's defaults, with room to grow. An HPA cannot go below one replica, so nobody does.
BOUNDS = Bounds(min_replicas=1, max_replicas=40, target_age_seconds=30, idle_seconds=60)
SERVICE_MEAN, SERVICE_SIGMA = 2.0, 1.2  # Log-normal: a median of 1 s, and one job in a hundred over 16 s.
POISON_SECONDS, POISON_ATTEMPTS = 60.0, 10
TUNING_SEEDS, HELD_OUT_SEEDS = range(3), range(100, 110)


class Job(NamedTuple):
    created: float
    seconds: float
    failures_left: int = 0
    """A poisoned job holds its slot until it times out, backs off, and never succeeds."""


class Trace(NamedTuple):
    seconds: int
    jobs: list[Job]


def poisson(rng: random.Random, seconds: int, rate: Callable[[int], float]) -> Trace:
    mu, jobs = math.log(SERVICE_MEAN) - SERVICE_SIGMA**2 / 2, []
    for second in range(seconds):
        offset = 0.0
        while (offset := offset + rng.expovariate(rate(second))) < 1:
            jobs.append(Job(second + offset, rng.lognormvariate(mu, SERVICE_SIGMA)))
    return Trace(seconds, jobs)


def step(rng: random.Random) -> Trace:
    return poisson(rng, 3600, lambda t: 8 if 900 <= t < 2700 else 0.5)


def bursts(rng: random.Random) -> Trace:
    starts = [start + rng.randrange(200) for start in range(200, 3400, 600)]
    return poisson(rng, 3600, lambda t: 30 if any(0 <= t - start < 10 for start in starts) else 0.5)


def daily(rng: random.Random) -> Trace:
    """A day in three hours, which makes its slopes eight times as steep."""
    return poisson(rng, 10_800, lambda t: 0.2 + 9.8 * math.sin(math.pi * t / 10_800) ** 2)


def poisoned(rng: random.Random) -> Trace:
    trace = poisson(rng, 3600, lambda _: 2)
    return Trace(trace.seconds, sorted([*trace.jobs, Job(600, POISON_SECONDS, POISON_ATTEMPTS)]))


TRACES = {"step": step, "bursts": bursts, "daily curve": daily, "poisoned job": poisoned}


class Policy:
    def note_arrival(self, now: float) -> None: ...
    def note_service_time(self, seconds: float) -> None: ...
    def note_pod_start(self, seconds: float) -> None: ...

    def replicas(self, load: Load, oldest_age: float, now: int) -> int:
        raise NotImplementedError


class Pdfjob(Scaler, Policy):
    def replicas(self, load: Load, oldest_age: float, now: int) -> int:
        return self.decide(load, BOUNDS, now).replicas


class Hpa(Policy):
    """Kubernetes' controller with its default behaviour, given a metric that is never stale.

    It runs every 15 s, ignores a ratio within 10% of 1, adds at most 4 Pods or 100% each time, and scales down to
    its highest recommendation of the last 300 s.
    """

    def __init__(self, window: int = 300) -> None:
        self.recommendations: deque[int] = deque(maxlen=window // 15 + 1)

    def measure(self, load: Load, oldest_age: float) -> tuple[float, int]:
        """The metric over its target, and the number of Pods that this ratio multiplies."""
        raise NotImplementedError

    def replicas(self, load: Load, oldest_age: float, now: int) -> int:
        if now % 15:
            return load.replicas
        ratio, pods = self.measure(load, oldest_age)
        wanted = load.replicas if abs(ratio - 1) <= 0.1 else math.ceil(ratio * pods)
        self.recommendations.append(wanted)
        if wanted > load.replicas:
            return min(wanted, max(load.replicas + 4, load.replicas * 2), BOUNDS.max_replicas)
        return max(min(max(self.recommendations), load.replicas), BOUNDS.min_replicas)


class HpaOnAge(Hpa):
    """An external metric with a `Value` target. It gets pdfjob's own signal, which leaves out a job backing off."""

    def measure(self, load: Load, oldest_age: float) -> tuple[float, int]:
        return load.oldest_runnable_age / BOUNDS.target_age_seconds, load.ready


class HpaOnUnfinishedAge(Hpa):
    """The same on the oldest unfinished job, as alerts count it: a poisoned job pins this one."""

    def measure(self, load: Load, oldest_age: float) -> tuple[float, int]:
        return oldest_age / BOUNDS.target_age_seconds, load.ready


class HpaOnDepth(Hpa):
    """An `AverageValue` target on waiting and running jobs, as KEDA sets up. The defaults are what --tune finds."""

    def __init__(self, per_worker: float = 28, window: int = 15) -> None:
        super().__init__(window)
        self.per_worker = per_worker

    def measure(self, load: Load, oldest_age: float) -> tuple[float, int]:
        return (load.runnable + load.leased) / (self.per_worker * load.replicas), load.replicas


POLICIES: dict[str, Callable[[], Policy]] = {
    "pdfjob": Pdfjob,
    "HPA on age": HpaOnAge,
    "HPA on unfinished age": HpaOnUnfinishedAge,
    "HPA on depth": HpaOnDepth,
}


@dataclass(eq=False)
class Worker:
    created: float
    ready: bool = False
    jobs: int = 0
    draining: bool = False


@dataclass
class Result:
    finished: int = 0
    late: int = 0
    worker_seconds: float = 0
    pods: int = 0
    waits: list[float] = field(default_factory=list)
    ages: list[float] = field(default_factory=list)
    replicas: list[int] = field(default_factory=list)


class Pool:
    """Jobs start oldest first on the fullest worker. Under every policy the idlest Pods go first, and drain."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.result = policy, Result()
        self.workers = [Worker(0, ready=True)]
        self.queue: deque[tuple[float, Job]] = deque()
        self.events: list[tuple[float, int, Callable[..., None], tuple[object, ...]]] = []
        self.unfinished: OrderedDict[float, None] = OrderedDict()
        self.order = itertools.count()
        self.now = 0.0

    def run(self, trace: Trace) -> Result:
        coming = deque(trace.jobs)
        for second in itertools.count(1):
            while coming and coming[0].created < second:
                self.at(coming[0].created, self.arrive, coming.popleft())
            while self.events and self.events[0][0] <= second:
                self.now, _, action, arguments = heapq.heappop(self.events)
                action(*arguments)
                self.dispatch()
            self.now = second
            if second >= trace.seconds and not (self.events or self.queue):
                break
            self.scale(second)
        self.result.worker_seconds += sum(self.now - worker.created for worker in self.workers)
        return self.result

    def at(self, when: float, action: Callable[..., None], *arguments: object) -> None:
        heapq.heappush(self.events, (when, next(self.order), action, arguments))

    def arrive(self, job: Job) -> None:
        self.policy.note_arrival(self.now)
        self.unfinished[job.created] = None
        self.enqueue(job)

    def enqueue(self, job: Job) -> None:
        self.queue.append((self.now, job))

    def dispatch(self) -> None:
        while self.queue and (free := [w for w in self.workers if w.ready and not w.draining and w.jobs < SLOTS]):
            worker, (queued, job) = max(free, key=lambda w: w.jobs), self.queue.popleft()
            self.result.waits.append(self.now - queued)
            worker.jobs += 1
            self.at(self.now + job.seconds, self.finish, worker, job)

    def finish(self, worker: Worker, job: Job) -> None:
        self.policy.note_service_time(job.seconds)
        worker.jobs -= 1
        self.remove_if_drained(worker)
        if job.failures_left > 1:
            back_off = min(5 * 2 ** (POISON_ATTEMPTS - job.failures_left), 300)
            self.at(self.now + back_off, self.enqueue, job._replace(failures_left=job.failures_left - 1))
        else:
            del self.unfinished[job.created]
            self.result.finished += 1
            self.result.late += self.now - job.created > OBJECTIVE

    def become_ready(self, worker: Worker) -> None:
        if not worker.draining:
            worker.ready = True
            self.policy.note_pod_start(self.now - worker.created)

    def remove_if_drained(self, worker: Worker) -> None:
        if worker.draining and not worker.jobs:
            self.workers.remove(worker)
            self.result.worker_seconds += self.now - worker.created

    def scale(self, second: int) -> None:
        kept = [worker for worker in self.workers if not worker.draining]
        load = Load(
            replicas=len(kept),
            ready=sum(worker.ready for worker in kept),
            slots_per_worker=SLOTS,
            busy_workers=sum(worker.jobs > 0 for worker in kept),
            leased=sum(worker.jobs for worker in self.workers),
            runnable=len(self.queue),
            oldest_runnable_age=self.now - self.queue[0][0] if self.queue else 0,
        )
        replicas = self.policy.replicas(load, self.now - next(iter(self.unfinished), self.now), second)
        for _ in range(replicas - len(kept)):
            self.workers.append(Worker(self.now))
            self.at(self.now + POD_START, self.become_ready, self.workers[-1])
            self.result.pods += 1
        for worker in sorted(kept, key=lambda w: (-w.ready, -w.jobs, w.created))[replicas:]:
            worker.draining = True
            self.remove_if_drained(worker)
        self.result.ages.append(load.oldest_runnable_age)
        self.result.replicas.append(replicas)


class Score(NamedTuple):
    """Means over the seeds, except `worst_late`."""

    late: float
    worst_late: float
    worker_seconds: float
    median_wait: float
    peak_age: float
    pods: float


def score(policy: Callable[[], Policy], traces: Iterable[Trace]) -> Score:
    results = [Pool(policy()).run(trace) for trace in traces]
    late = [result.late / result.finished for result in results]
    return Score(
        fmean(late),
        max(late),
        fmean(result.worker_seconds for result in results),
        fmean(median(result.waits) for result in results),
        fmean(max(result.ages) for result in results),
        fmean(result.pods for result in results),
    )


def seeded(seeds: Iterable[int]) -> dict[str, list[Trace]]:
    return {name: [make(random.Random(seed)) for seed in seeds] for name, make in TRACES.items()}


def table(seeds: range) -> Iterator[str]:
    yield (
        "| trace | policy | late | late, worst seed | worker-seconds | against HPA on age "
        "| median wait | peak age | Pods started |"
    )
    yield "|---|---|--:|--:|--:|--:|--:|--:|--:|"
    for name, traces in seeded(seeds).items():
        scores = {label: score(policy, traces) for label, policy in POLICIES.items()}
        baseline = scores["HPA on age"].worker_seconds
        for label, s in scores.items():
            yield (
                f"| {name} | {label} | {s.late:.2%} | {s.worst_late:.2%} | {s.worker_seconds:,.0f} "
                f"| {s.worker_seconds / baseline:.2f} | {s.median_wait:.1f} s | {s.peak_age:.0f} s | {s.pods:.0f} |"
            )
        work = fmean(sum(job.seconds * max(job.failures_left, 1) for job in t.jobs) for t in traces) / SLOTS
        yield f"| {name} | *the work itself* | | | {work:,.0f} | {work / baseline:.2f} | | | |"


def tune() -> Iterator[str]:
    """The depth HPA's settings, best first: at most 1% late on every trace, and then the cheapest."""
    traces, rows = seeded(TUNING_SEEDS).values(), []
    for setting in itertools.product((4, 8, 16, 24, 28, 32, 48), (0, 15, 60, 300)):
        scores = [score(partial(HpaOnDepth, *setting), each) for each in traces]
        late, cost = max(s.late for s in scores), sum(s.worker_seconds for s in scores)
        rows.append((max(late, 0.01), cost, late, *setting))
    for _, cost, late, per_worker, window in sorted(rows):
        yield f"{per_worker} jobs a worker, {window} s window: {late:.2%} late at worst, {cost:,.0f} worker-seconds"


def plot(path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(14, 6.5), layout="constrained")
    columns = figure.subplots(2, len(TRACES), sharex="col", sharey="row").T
    styles = {"HPA on age": ("#D55E00", 1.0), "HPA on depth": ("#999999", 0.9), "pdfjob": ("#0060B0", 1.1)}
    for (age, replicas), (name, (trace,)) in zip(columns, seeded(HELD_OUT_SEEDS[:1]).items(), strict=True):
        for label, (colour, width) in styles.items():
            result = Pool(POLICIES[label]()).run(trace)
            minutes = [second / 60 for second in range(len(result.ages))]
            age.plot(minutes, result.ages, color=colour, linewidth=width, label=label)
            replicas.plot(minutes, result.replicas, color=colour, linewidth=width)
        age.axhline(BOUNDS.target_age_seconds, color="black", linestyle=":", linewidth=1, label="target age")
        age.set_title(name)
        replicas.set_xlabel("minutes")
    for axes, label in zip(columns[0], ("oldest runnable job, seconds", "replicas"), strict=True):
        axes.set(ylabel=label, ylim=(0, None))
    figure.legend(*columns[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    global BOUNDS
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw the first held-out seed")
    parser.add_argument("--tune", action="store_true", help="search the depth HPA's settings on the tuning seeds")
    parser.add_argument("--max-replicas", type=int, default=BOUNDS.max_replicas, help="for every policy")
    options = parser.parse_args()
    BOUNDS = replace(BOUNDS, max_replicas=options.max_replicas)
    if options.plot:
        plot(options.plot)
    for line in tune() if options.tune else table(HELD_OUT_SEEDS):
        print(line, flush=True)


if __name__ == "__main__":
    main()
