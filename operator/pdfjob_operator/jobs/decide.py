"""What happens to a job next: an ordered list of rules over one situation. No I/O, and the clock is passed in.

Each rule is named for the fact that it looks for, and returns the status unchanged if that is not so.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from pdfjob.resources.job import JobStatus, PdfJob, Report
from pdfjob.resources.phases import FINISHED, RETRYABLE, SETTLED, WAITING, WORKING, Phase
from pdfjob.resources.pool import PoolSpec
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_operator.jobs.transitions import apply, apply_problem, enter, note_provider, restart, set_reason

#: The worker stops a stage at the limit and says so. The operator steps in only if it does not.
_STAGE_GRACE = timedelta(seconds=30)
_HOLDS = (Reason.SUSPENDED, Reason.DISPATCH_PAUSED, Reason.DELIVERY_PAUSED)
_ENDINGS = frozenset(reason for reason in Reason if reason.effect.phase)


@dataclass(frozen=True)
class Situation:
    job: PdfJob
    pool: PoolSpec
    now: datetime
    holder_is_lost: bool = False
    mismatch: Problem | None = None
    """Why none of the pool's workers can be given a job."""


def is_open(status: JobStatus) -> bool:
    """The job has no outcome yet."""
    return status.phase not in SETTLED and status.phase is not Phase.RECORDING


def current_report(status: JobStatus) -> Report | None:
    report = status.report
    return report if report and status.lease and report.attempt == status.lease.attempt else None


def outcome_is_fixed(status: JobStatus) -> bool:
    """Every decision on this status gives the same outcome, whatever the spec, the pool and the clock say."""
    report = current_report(status)
    return status.phase is Phase.RECORDING or (report is not None and report.reason in _ENDINGS)


def hold(job: PdfJob, status: JobStatus, pool: PoolSpec) -> Reason | None:
    """What a person has done to keep a queued job from the workers."""
    if job.spec.suspend:
        return Reason.SUSPENDED
    if pool.paused.dispatch:
        return Reason.DISPATCH_PAUSED
    if pool.paused.delivery and status.artifact and job.spec.email:
        return Reason.DELIVERY_PAUSED
    return None


def deadline(job: PdfJob, status: JobStatus) -> datetime | None:
    if status.started_at is None or not is_open(status):
        return None
    return status.started_at + timedelta(seconds=job.spec.active_deadline_seconds)


def stage_deadline(status: JobStatus, pool: PoolSpec) -> datetime | None:
    if status.lease is None or status.phase_since is None:
        return None
    polled = status.provider.last_poll_at if status.provider and status.phase is Phase.POLLING else None
    return (polled or status.phase_since) + timedelta(seconds=pool.stage_timeout_seconds) + _STAGE_GRACE


def expiry(job: PdfJob) -> datetime | None:
    """When the PdfJob is to be deleted."""
    ttl, status = job.spec.ttl_seconds_after_finished, job.status
    if ttl is None or status.phase not in FINISHED or status.phase_since is None:
        return None
    return status.phase_since + timedelta(seconds=ttl)


def _first_seen(at: Situation, status: JobStatus) -> JobStatus:
    if status.history:
        return status
    # The creation time is cut to the second. A job seen within that second is timed more finely by the clock.
    created = at.job.metadata.creation_timestamp
    received = at.now if at.now < created + timedelta(seconds=1) else created
    correlation_id = at.job.spec.correlation_id or at.job.metadata.uid
    status = enter(status, Phase.RECEIVED, received)
    return status.replace(correlation_id=correlation_id, started_at=received, cleanup="Pending")


def _retried(at: Situation, status: JobStatus) -> JobStatus:
    asked = at.job.spec.retry_generation
    if asked == status.retry_generation or status.phase is Phase.RECORDING:
        return status
    status = status.replace(retry_generation=asked)
    if status.phase not in RETRYABLE or at.job.spec.cancel:
        return status
    status = status.replace(artifact=None, duplicate_of=None, resolution=None, report=None, provider=None)
    return restart(status, Phase.RECEIVED, Problem(Reason.RETRIED), at.now)


def _resolved(at: Situation, status: JobStatus) -> JobStatus:
    decision = at.job.spec.resolution
    if status.phase is not Phase.NEEDS_REVIEW or decision is None or decision.attempt != status.attempt:
        return status
    if decision.action == "Approve" and status.reason == Reason.NO_OCR:
        # The first release sent unread pages to review. Nobody has seen what OCR will doubt there, so only retry.
        return restart(status, Phase.QUEUED, Problem(Reason.RETRIED), at.now)
    earlier = (status.resolution and status.resolution.regions) or ()
    status = status.replace(resolution=decision.replace(regions=(*earlier, *(decision.regions or ())) or None))
    if decision.action == "Reject":
        return apply_problem(at.job, status, Problem(Reason.REVIEW_REJECTED), at.now)
    if decision.action == "Sent" and status.reason == Reason.DELIVERY_UNCERTAIN and status.cleanup == "Done":
        return apply_problem(
            at.job, status, Problem(Reason.COMPLETED), at.now
        )  # A worker would want the expired inputs.
    return restart(status, Phase.QUEUED, Problem(Reason.RESOLVED, action=decision.action), at.now)


def _report_arrived(at: Situation, status: JobStatus) -> JobStatus:
    report = current_report(status)
    if report is None:
        return status
    entered = {step.phase for step in status.history if step.attempt == status.attempt}
    for step in report.stages:
        if step.phase in WORKING and step.phase not in entered:
            status = enter(status, step.phase, min(step.at, at.now))
    if report.artifact:
        status = status.replace(artifact=report.artifact, duplicate_of=report.duplicate_of)
    if report.delivery:
        status = status.replace(delivery=report.delivery)
    if report.reason is None:
        return status
    try:
        reason = Reason(report.reason)
    except ValueError:  # The worker is of a later release.
        reason = Reason.INTERNAL_ERROR
    ended = min(report.ended_at or at.now, at.now)
    return apply(at.job, note_provider(status, report, ended), reason, report.message or "", ended)


def _cancelled(at: Situation, status: JobStatus) -> JobStatus:
    if at.job.spec.cancel and (is_open(status) or status.phase is Phase.NEEDS_REVIEW):
        return apply_problem(at.job, status, Problem(Reason.CANCELLED), at.now)
    return status


def _suspended(at: Situation, status: JobStatus) -> JobStatus:
    if not at.job.spec.suspend or not is_open(status):
        return status
    if status.lease and status.phase is not Phase.DELIVERING:
        status = apply_problem(at.job, status, Problem(Reason.SUSPENDED), at.now)
    return status.replace(started_at=None)


def _resumed(at: Situation, status: JobStatus) -> JobStatus:
    if at.job.spec.suspend or status.started_at or not is_open(status):
        return status
    return enter(status, status.phase, at.now).replace(started_at=at.now, blocked=None)


def _past_deadline(at: Situation, status: JobStatus) -> JobStatus:
    due = deadline(at.job, status)
    if due is None or at.now < due:
        return status
    reason = Reason.DELIVERY_TOO_LATE if status.artifact and at.job.spec.email else Reason.DEADLINE_EXCEEDED
    late = Problem(reason, limit=at.job.spec.active_deadline_seconds, reason=status.reason or status.phase)
    return apply_problem(at.job, status, late, at.now)


def _lease_expired(at: Situation, status: JobStatus) -> JobStatus:
    if status.lease and at.holder_is_lost:
        return apply_problem(at.job, status, Problem(Reason.LEASE_EXPIRED, holder=status.lease.holder), at.now)
    return status


def _stage_overran(at: Situation, status: JobStatus) -> JobStatus:
    due = stage_deadline(status, at.pool)
    if due is None or at.now < due:
        return status
    overrun = Problem(Reason.STAGE_OVERRUN, phase=status.phase, limit=at.pool.stage_timeout_seconds)
    return apply_problem(at.job, status, overrun, at.now)


def held_in_queue(at: Situation, status: JobStatus) -> JobStatus:
    if status.phase not in WAITING or status.lease:
        return status
    if reason := hold(at.job, status, at.pool):
        return set_reason(status, Problem(reason))
    if at.mismatch:
        return set_reason(status, at.mismatch)
    if status.reason == Reason.WORKER_MISMATCH and not status.blocked:  # The operator said it, and no worker.
        return set_reason(status, Problem(Reason.WAITING_FOR_WORKER))
    if status.reason not in _HOLDS:
        return status
    if status.phase is Phase.POLLING and status.provider:
        return set_reason(status, Problem(Reason.PROVIDER_WORKING, name=status.provider.name))
    return set_reason(status, Problem(Reason.WAITING_FOR_WORKER))


# A report comes before cancellation and the deadline: what has been done, perhaps sent, is recorded as done.
_RULES = (
    _first_seen,
    _retried,
    _resolved,
    _report_arrived,
    _cancelled,
    _suspended,
    _resumed,
    _past_deadline,
    _lease_expired,
    _stage_overran,
    held_in_queue,
)


def decide(at: Situation) -> JobStatus:
    status = at.job.status
    for rule in _RULES:
        status = rule(at, status)
    return status
