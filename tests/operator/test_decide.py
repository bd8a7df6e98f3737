import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from pdfjob.resources.job import MAX_HISTORY, Resolution, Transition
from pdfjob.resources.phases import SETTLED, WORKING, Phase
from pdfjob.resources.reasons import Effect, Reason
from pdfjob_operator.jobs import conditions, transitions
from pdfjob_operator.jobs.decide import Situation, decide, outcome_is_fixed
from pdfjob_operator.jobs.reconciler import next_look
from tests.operator.jobs import POOL, at, edited, ended, leased, queued, received, reported

DAY = 86400
IN_REVIEW = ended(leased(), Phase.NEEDS_REVIEW)


def resolved(action, attempt=1):
    return edited(IN_REVIEW, resolution=Resolution(action=action, by="ana", attempt=attempt))


CASES = {
    "a quiet job stays": (leased(), 1, "Rendering Assigned 0"),
    "a finished attempt is recorded": (reported(leased(), reason="Completed"), 1, "Recording Completed 0"),
    "another attempt's report is ignored": (
        reported(leased(), reason="Completed", attempt=7),
        1,
        "Rendering Assigned 0",
    ),
    "what is done beats a cancellation": (
        edited(reported(leased(), reason="Completed"), cancel=True),
        1,
        "Recording Completed 0",
    ),
    "what is done beats the deadline": (reported(leased(), reason="Completed"), DAY, "Recording Completed 0"),
    "a crash costs an attempt": (reported(leased(), reason="ChildCrashed"), 1, "Queued ChildCrashed 1"),
    "an unknown reason is our fault": (reported(leased(), reason="FromTheFuture"), 1, "Queued InternalError 0"),
    "our own fault never ends a job": (
        reported(leased(queued(maxAttempts=1)), reason="InternalError"),
        1,
        "Queued InternalError 0",
    ),
    "missing OCR data is waited for": (reported(leased(queued(maxAttempts=1)), reason="NoOCR"), 1, "Queued NoOCR 0"),
    "the last crash fails the job": (
        reported(leased(queued(maxAttempts=1)), reason="ChildCrashed"),
        1,
        "Recording AttemptsExhausted 1",
    ),
    "an outage is free": (
        reported(leased(queued(maxAttempts=1)), reason="StoreUnavailable"),
        1,
        "Queued StoreUnavailable 0",
    ),
    "a drain is free": (reported(leased(queued(maxAttempts=1)), reason="WorkerDrained"), 1, "Queued WorkerDrained 0"),
    "a stage that never ends costs an attempt": (leased(), 1830, "Queued StageOverrun 1"),
    "the deadline ends a queued job": (queued(), DAY, "Recording DeadlineExceeded 0"),
    "a suspended job has no deadline": (queued(suspend=True), DAY, "Queued Suspended 0"),
    "a job in review has no deadline": (IN_REVIEW, DAY, "NeedsReview Assigned 0"),
    "a job in review can be cancelled": (edited(IN_REVIEW, cancel=True), 1, "Recording Cancelled 0"),
    "an approval goes on with a fresh deadline": (resolved("Approve"), DAY, "Queued Resolved 0"),
    "a decision on an earlier attempt is ignored": (resolved("Approve", 0), 1, "NeedsReview Assigned 0"),
    "a reviewer may reject": (resolved("Reject"), 1, "Recording ReviewRejected 0"),
    "a retry starts at intake": (edited(ended(leased(), Phase.FAILED), retry_generation=1), DAY, "Received Retried 0"),
    "a rejected job is final": (edited(ended(leased(), Phase.REJECTED), retry_generation=1), 1, "Rejected Assigned 0"),
}


@pytest.mark.parametrize("case", CASES)
def test_what_happens_next(case):
    job, seconds, expected = CASES[case]
    status = decide(Situation(job, POOL, at(seconds)))
    assert f"{status.phase} {status.reason} {status.failures}" == expected


def test_a_lost_worker_costs_no_attempt_and_no_wait():
    status = decide(Situation(leased(queued(maxAttempts=1)), POOL, at(1), holder_is_lost=True))
    assert (status.phase, status.lease, status.failures, status.next_attempt_at) == (Phase.QUEUED, None, 0, None)


def test_approving_pages_that_the_first_release_left_unread_only_retries():
    job = resolved("Approve")
    status = decide(Situation(job.replace(status=job.status.replace(reason="NoOCR")), POOL, at(1)))
    assert (status.phase, status.reason, status.resolution) == (Phase.QUEUED, "Retried", None)


def test_our_own_fault_is_tried_ever_less_often_until_an_attempt_gets_past_it():
    job, waits = queued(), [0]
    for _ in range(12):
        job = reported(leased(job, seconds=sum(waits)), reason="InternalError")
        job = job.replace(status=decide(Situation(job, POOL, at(sum(waits)))))
        waits.append((job.status.next_attempt_at - at(sum(waits))).total_seconds())
    assert waits[1:] == [1, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert conditions.overdue_at(job, job.status, POOL) == at(POOL.stalled_after_seconds)
    for reason in ("Completed", "MailUnavailable"):
        assert decide(Situation(reported(leased(job), reason=reason), POOL, at(2000))).blocked is None


def test_the_back_off_is_in_the_status_so_that_a_restart_keeps_it():
    job = reported(leased(), reason="ChildCrashed")
    job = job.replace(status=decide(Situation(job, POOL, at(10))))
    assert at(10.5) <= job.status.next_attempt_at <= at(11)
    assert decide(Situation(job, POOL, at(10.2))) == job.status
    assert next_look(job, POOL, at(10.2)) == job.status.next_attempt_at


def test_the_back_off_doubles_up_to_a_cap_and_differs_between_jobs():
    for round_, ceiling in ((1, 1), (4, 8), (8, 120), (10_000, 120)):
        waits = {transitions.backoff(str(uid), round_, Effect.RETRY).total_seconds() for uid in range(50)}
        assert (len(waits), min(waits) >= ceiling / 2, max(waits) <= ceiling) == (50, True, True)


class Life(RuleBasedStateMachine):
    """Whatever workers, people and the clock do to one job."""

    def __init__(self):
        super().__init__()
        self.job, self.seconds, self.lost = received(maxAttempts=2, activeDeadlineSeconds=5000), 0, False

    def put(self, status):
        self.job = self.job.replace(status=status)

    @rule(seconds=st.sampled_from([0, 1, 200, 2000]))
    def reconcile(self, seconds):
        self.seconds += seconds
        before, now = self.job.status, at(self.seconds)
        self.put(status := decide(Situation(self.job, POOL, now, self.lost)))
        assert decide(Situation(self.job, POOL, now)) == status, "a decision is complete"
        assert status.attempt == before.attempt
        if before.phase in (Phase.COMPLETED, Phase.REJECTED):
            assert status.phase is before.phase
        if status.phase not in SETTLED and not self.job.spec.suspend:
            assert next_look(self.job, POOL, now), "nothing is forgotten"
        holding = {
            each.type
            for each in conditions.describe(self.job, status, POOL, now, "").conditions
            if each.status == "True"
        }
        assert len(holding & {"Ready", "Reconciling", "Stalled"}) == 1
        if status.phase is Phase.RECEIVED:
            self.put(transitions.enter(status, Phase.QUEUED, now))
        elif status.phase is Phase.QUEUED and not self.job.spec.suspend:
            self.job, self.lost = leased(self.job, seconds=self.seconds), False
        elif status.phase is Phase.RECORDING:
            self.job = ended(self.job, status.outcome.phase)

    @precondition(lambda self: self.job.status.lease)
    @rule(reason=st.none() | st.sampled_from(Reason), stage=st.sampled_from(sorted(WORKING)), skew=st.integers(-99, 99))
    def report(self, reason, stage, skew):
        step = Transition(phase=stage, at=at(self.seconds + skew), attempt=self.job.status.attempt)
        self.job = reported(self.job, reason=reason, stages=(step,), ended_at=step.at)

    @rule()
    def lose_the_worker(self):
        self.lost = True

    @rule(suspend=st.booleans(), cancel=st.booleans(), retry=st.booleans())
    def steer(self, suspend, cancel, retry):
        self.job = edited(
            self.job, suspend=suspend, cancel=cancel, retry_generation=self.job.spec.retry_generation + retry
        )

    @rule(action=st.sampled_from(["Sent", "Approve", "Reject"]))
    def resolve(self, action):
        self.job = edited(self.job, resolution=Resolution(action=action, by="ana", attempt=self.job.status.attempt))

    @invariant()
    def nothing_changes_a_fixed_outcome(self):
        if outcome_is_fixed(self.job.status):
            other = edited(self.job, cancel=not self.job.spec.cancel, suspend=True, retry_generation=99, max_attempts=9)
            outcome = decide(Situation(self.job, POOL, at(self.seconds))).outcome
            assert outcome
            assert decide(Situation(other, POOL, at(self.seconds + DAY), holder_is_lost=True)).outcome == outcome

    @invariant()
    def the_status_is_coherent(self):
        status = self.job.status
        assert (status.lease is not None) == (status.phase in WORKING)
        assert (status.outcome is not None) == (status.phase is Phase.RECORDING)
        assert status.failures <= self.job.spec.max_attempts
        assert (status.history[0].phase, status.history[-1].phase) == (Phase.RECEIVED, status.phase)
        times = [step.at for step in status.history]
        assert (times == sorted(times), times[-1] <= at(self.seconds), len(times) <= MAX_HISTORY) == (True,) * 3


TestLife = Life.TestCase
