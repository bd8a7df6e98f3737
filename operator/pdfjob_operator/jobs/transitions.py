"""The ways in which a job's status can change. All pure; `decide` says when each applies."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from pdfjob.resources.job import (
    MAX_HISTORY,
    Blocked,
    JobStatus,
    Lease,
    Outcome,
    PdfJob,
    ProviderStatus,
    Report,
    Transition,
)
from pdfjob.resources.phases import WAITING, Phase
from pdfjob.resources.reasons import BLOCKING, Effect, Problem, Reason

_BACKOFF_CAP_SECONDS = {Effect.RETRY: 120, Effect.WAIT: 30}
#: Our own fault may come late in a long document, and takes a release to mend. So it is tried again less often.
_INTERNAL_ERROR_CAP = timedelta(minutes=5)
#: Nothing went wrong, so there is nothing to back off from.
_AT_ONCE = (Reason.WORKER_DRAINED, Reason.DELIVERY_PAUSED, Reason.SUSPENDED)
_TOLD_TO_WAIT = (Reason.DISPATCH_PAUSED, Reason.WAITING_FOR_WORKER, Reason.PROVIDER_WORKING, Reason.PROVIDER_THROTTLED)
_UP_TO_PROVIDER = (Reason.PROVIDER_WORKING, Reason.PROVIDER_THROTTLED, Reason.PROVIDER_UNAVAILABLE)


def set_reason(status: JobStatus, problem: Problem) -> JobStatus:
    return status.replace(reason=problem.reason.value, message=problem.message)


def enter(status: JobStatus, phase: Phase, at: datetime) -> JobStatus:
    """Times never run backwards, whatever a worker's clock says."""
    at = max(at, status.phase_since or at)
    history = (*status.history, Transition(phase=phase, at=at, attempt=status.attempt))
    if len(history) > MAX_HISTORY:
        history = (history[0], *history[1 - MAX_HISTORY :])
    return status.replace(phase=phase, phase_since=at, history=history)


def steps(before: JobStatus, after: JobStatus) -> Iterator[tuple[Transition | None, Transition]]:
    """Each transition that one write added, with the one before it."""
    last = before.history[-1] if before.history else None
    start = next((at + 1 for at in reversed(range(len(after.history))) if after.history[at] == last), 0)
    for step in after.history[start:]:
        yield last, step
        last = step


def is_retry(before: JobStatus, after: JobStatus) -> bool:
    """This write set the job back to be tried again, and not because a person or a rollout asked for it."""
    if after.failures > before.failures:
        return after.outcome is None and after.manifests == before.manifests
    returned = before.lease is not None and after.lease is None and after.phase in WAITING
    return returned and after.reason not in (*_AT_ONCE, *_TOLD_TO_WAIT)


def backoff(uid: str, round_: int, effect: Effect) -> timedelta:
    """Doubles from a second up to a cap, less up to a half. Seeded by the job, so that a decision can be repeated."""
    ceiling = min(2 ** min(round_ - 1, 10), _BACKOFF_CAP_SECONDS[effect])
    return timedelta(seconds=ceiling * random.Random(f"{uid}/{round_}").uniform(0.5, 1))


def restart(status: JobStatus, phase: Phase, problem: Problem, now: datetime) -> JobStatus:
    """Go on after a person acted, with fresh attempts and a fresh deadline."""
    return set_reason(enter(status, phase, now), problem).replace(failures=0, started_at=now, cleanup="Pending")


def assign(status: JobStatus, holder: str, nonce: str, now: datetime) -> JobStatus:
    attempt = status.attempt + 1
    lease = Lease(holder=holder, nonce=nonce, attempt=attempt)
    status = status.replace(attempt=attempt, lease=lease, report=Report(attempt=attempt), next_attempt_at=None)
    if status.phase is Phase.POLLING and status.provider:
        return status.replace(provider=status.provider.replace(polls=status.provider.polls + 1, last_poll_at=now))
    first = Phase.SIGNING if status.artifact else Phase.RENDERING
    return set_reason(enter(status, first, now), Problem(Reason.ASSIGNED, holder=holder))


def note_provider(status: JobStatus, report: Report, now: datetime) -> JobStatus:
    """Take over what an attempt that has ended says of a remote renderer."""
    if (said := report.provider) is None:
        return status
    known = status.provider if status.provider and status.provider.name == said.name else ProviderStatus(name=said.name)
    if said.job_id != known.job_id:
        known = known.replace(job_id=said.job_id, submitted_at=now if said.job_id else None)
    return status.replace(
        provider=known.replace(throttles=known.throttles + (report.reason == Reason.PROVIDER_THROTTLED))
    )


def _until_next_poll(uid: str, status: JobStatus) -> timedelta:
    """Never less than the provider asked for, and up to a tenth more, since it asks all jobs for the same."""
    polls, said = status.provider.polls if status.provider else 0, status.report and status.report.provider
    asked = ((said and said.retry_after_seconds) or 0) * random.Random(f"{uid}/{polls}/asked").uniform(1, 1.1)
    return max(backoff(uid, polls + 1, Effect.WAIT), timedelta(seconds=asked))


def end(status: JobStatus, reason: Reason, message: str, now: datetime) -> JobStatus:
    """Every outcome goes through `Recording`."""
    outcome = Outcome(phase=reason.effect.phase or Phase.FAILED, reason=reason.value, message=message)
    status = enter(status, Phase.RECORDING, now)
    return status.replace(
        outcome=outcome, reason=reason.value, message=message, lease=None, next_attempt_at=None, blocked=None
    )


def apply(job: PdfJob, status: JobStatus, reason: Reason, message: str, now: datetime) -> JobStatus:
    """Do what the reason's effect says: end the job, or have it wait, at the cost of an attempt or not."""
    if reason.effect.phase:
        return end(status, reason, message, now)
    wait = None
    since = status.blocked.since if status.blocked else now
    status = status.replace(blocked=Blocked(reason=reason.value, since=since) if reason in BLOCKING else None)
    if reason.effect is Effect.RETRY:
        status = status.replace(failures=status.failures + 1)
        if status.failures >= job.spec.max_attempts:
            last = Problem(Reason.ATTEMPTS_EXHAUSTED, count=status.failures, reason=reason, message=message)
            return end(status, last.reason, last.message, now)
        wait = backoff(job.metadata.uid, status.failures, Effect.RETRY)
    elif reason is Reason.INTERNAL_ERROR:
        wait = min(max(now - since, timedelta(seconds=1)), _INTERNAL_ERROR_CAP)  # Each wait doubles the total.
    elif status.lease and reason not in _AT_ONCE and not (reason is Reason.LEASE_EXPIRED and status.attempt <= 2):
        wait = backoff(job.metadata.uid, status.attempt, Effect.WAIT)
    if status.lease and status.provider and (status.phase is Phase.POLLING or reason in _UP_TO_PROVIDER):
        wait = _until_next_poll(job.metadata.uid, status)
        status = (status if status.phase is Phase.POLLING else enter(status, Phase.POLLING, now)).replace(lease=None)
    elif status.lease:
        status = enter(status, Phase.QUEUED, now).replace(lease=None)
    return status.replace(reason=reason.value, message=message, next_attempt_at=wait and now + wait)


def apply_problem(job: PdfJob, status: JobStatus, problem: Problem, now: datetime) -> JobStatus:
    return apply(job, status, problem.reason, problem.message, now)
