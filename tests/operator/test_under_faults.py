"""The fault campaign's events, on the pure decisions of a whole pool. `self.jobs` stands for the API server."""

import itertools
import math

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from pdfjob.kube.heartbeat import Heartbeat
from pdfjob.resources.job import PdfJob, Report
from pdfjob.resources.phases import SETTLED, WAITING, Phase
from pdfjob_operator.jobs import transitions
from pdfjob_operator.jobs.decide import Situation, decide
from pdfjob_operator.scheduling.dispatch import PRIORITIES
from pdfjob_operator.scheduling.pool_state import PoolState
from tests.operator.jobs import POOL, START, at, edited, ended, received

SLOTS, MAX_ATTEMPTS = 2, 2
OUTAGES = ("StoreUnavailable", "MailUnavailable", "APIUnavailable", "KeysUnavailable", "WorkerDrained")
BEAT = {"pool": "default", "slots": SLOTS, "draining": False, "seconds": 15, "booted": START, "renewed": START}


class Campaign(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.jobs, self.seconds, self.numbers = {}, 0, itertools.count()
        self.boots = {"a": "first", "b": "first"}
        self.attempts, self.crashed, self.cancelled = [], set(), set()
        self.change_the_leader()
        for priority in PRIORITIES:
            self.apply(priority)
        self.run_the_operator()

    def pick(self, choices, number):
        return list(choices)[number % len(choices)]

    def put(self, job):
        job = self.jobs[job.metadata.uid] = PdfJob.model_validate(job.wire())
        self.pool.place(job, at(self.seconds))

    def hear_the_workers(self):
        for (name, nonce), worker in self.pool.dispatcher.workers.items():
            worker.lost = self.boots[name] != nonce
        for name, nonce in self.boots.items():
            worker = self.pool.dispatcher.worker(name, nonce)
            worker.heartbeat, worker.heard = Heartbeat(holder=name, nonce=nonce, **BEAT), math.inf

    def reconcile(self, job):
        """What the shell would write."""
        now, dispatcher, uid = at(self.seconds), self.pool.dispatcher, job.metadata.uid
        holder = dispatcher.holders.get(uid)
        status = decide(Situation(job, POOL, now, holder_is_lost=bool(holder and holder.lost)))
        if status.phase is Phase.RECEIVED:
            status = transitions.enter(status, Phase.QUEUED, now)
        if status.phase in WAITING and not job.status.lease:
            self.pool.place(job.replace(status=status), now)
            dispatcher.grant(POOL, now, 0)
            if worker := dispatcher.holders.get(uid):
                status = transitions.assign(status, worker.name, worker.nonce, now)
        job = job.replace(status=status)
        return ended(job, status.outcome.phase) if status.phase is Phase.RECORDING else job

    @rule(priority=st.sampled_from(PRIORITIES))
    def apply(self, priority):
        self.put(received(f"job-{next(self.numbers)}", self.seconds, priority=priority, maxAttempts=MAX_ATTEMPTS))

    @rule(seconds=st.sampled_from([0, 1, 130]), api_is_down=st.booleans())
    def run_the_operator(self, seconds=130, api_is_down=False):
        self.seconds += seconds
        self.hear_the_workers()
        for before in list(self.jobs.values()):
            self.put(before if (after := self.reconcile(before)) and api_is_down else after)
            lease, was = after.status.lease, before.status
            if lease and lease != was.lease and not api_is_down:
                assert (was.lease, lease.attempt) == (None, was.attempt + 1)
                self.attempts.append((before.metadata.uid, lease))

    @rule()
    def change_the_leader(self):
        self.pool = PoolState("default", "default")
        for job in list(self.jobs.values()):
            self.put(job)

    @rule(name=st.sampled_from("ab"))
    def kill_a_worker(self, name):
        self.boots[name] = f"boot-{next(self.numbers)}"

    @rule(reason=st.sampled_from(OUTAGES))
    def meet_an_outage(self, reason):
        for job in list(self.jobs.values()):
            if lease := job.status.lease:
                self.put(job.replace(status=job.status.replace(report=Report(attempt=lease.attempt, reason=reason))))
        self.run_the_operator()

    @rule(number=st.integers(0, 20), reason=st.sampled_from(["Completed", "ChildCrashed"]))
    def report(self, number, reason):
        """From any attempt that there ever was, as from a frozen worker, and past the API server's fence."""
        uid, lease = self.pick(self.attempts, -1 - number)
        if (job := self.jobs.get(uid)) is None:
            return
        told = job.replace(status=job.status.replace(report=Report(attempt=lease.attempt, reason=reason)))
        if job.status.lease == lease:
            self.crashed |= {uid} if reason == "ChildCrashed" else set()
            self.put(told)
        elif not (job.status.report and job.status.report.reason):
            stale, plain = (
                decide(Situation(each, POOL, at(self.seconds))).replace(report=None) for each in (told, job)
            )
            assert stale == plain

    @precondition(lambda self: self.jobs)
    @rule(number=st.integers(0), verb=st.sampled_from(["cancel", "retry", "delete"]))
    def steer(self, number, verb):
        job = self.jobs[uid := self.pick(self.jobs, number)]
        if verb == "delete":
            del self.jobs[uid]
            self.pool.remove(uid)
        elif verb == "retry":
            self.put(edited(job, cancel=False, retry_generation=job.spec.retry_generation + 1))
        else:
            self.cancelled.add(uid)
            self.put(edited(job, cancel=True))

    @invariant()
    def no_worker_has_more_jobs_than_slots(self):
        assert all(len(worker.jobs) <= SLOTS for worker in self.pool.dispatcher.workers.values())

    @invariant()
    def only_a_jobs_own_fault_or_a_person_ends_it_badly(self):
        for uid, job in self.jobs.items():
            assert job.status.phase is not Phase.FAILED or uid in self.crashed
            assert job.status.phase is not Phase.CANCELLED or uid in self.cancelled

    def teardown(self):
        """Once the faults stop, every job ends, and the operator keeps nothing of them."""
        for _ in range(2 * len(self.jobs) + 4):
            self.run_the_operator()
            for job in list(self.jobs.values()):
                if (lease := job.status.lease) and self.boots[lease.holder] == lease.nonce:
                    self.put(
                        job.replace(status=job.status.replace(report=Report(attempt=lease.attempt, reason="Completed")))
                    )
        assert {job.status.phase for job in self.jobs.values()} <= SETTLED
        assert (len(self.pool.unfinished), len(self.pool.runnable), self.pool.dispatcher.holders) == (0, 0, {})


TestCampaign = Campaign.TestCase
TestCampaign.settings = settings(max_examples=60, stateful_step_count=40)
