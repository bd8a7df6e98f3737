"""Conditions, after kstatus. They follow from the rest of a status; only their transition times are remembered."""

from datetime import datetime, timedelta

from pdfjob.resources.job import JobStatus, PdfJob
from pdfjob.resources.meta import Condition
from pdfjob.resources.phases import SETTLED, Phase
from pdfjob.resources.pool import PoolSpec

#: A condition's type, whether it holds, its reason and its message.
Fact = tuple[str, bool, str, str]


def state(before: tuple[Condition, ...], facts: list[Fact], generation: int, now: datetime) -> tuple[Condition, ...]:
    since = {(each.type, each.status == "True"): each.last_transition_time for each in before}
    return tuple(
        Condition(
            type=kind,
            status="True" if holds else "False",
            reason=reason,
            message=message,
            last_transition_time=since.get((kind, holds), now.replace(microsecond=0)),
            observed_generation=generation,
        )
        for kind, holds, reason, message in facts
    )


def overdue_at(job: PdfJob, status: JobStatus, pool: PoolSpec) -> datetime | None:
    if status.phase in SETTLED or job.spec.suspend or status.phase_since is None:
        return None
    since = status.blocked.since if status.blocked else status.phase_since
    return min(since, status.phase_since) + timedelta(seconds=pool.stalled_after_seconds)


def overdue(status: JobStatus) -> Condition | None:
    return next((each for each in status.conditions if each.type == "Overdue"), None)


def describe(job: PdfJob, status: JobStatus, pool: PoolSpec, now: datetime, runbook: str) -> JobStatus:
    """The last step before every write of a job's status."""
    phase, reason, message = status.phase, status.reason or status.phase.value, status.message or ""
    facts: list[Fact] = [("Ready", phase is Phase.COMPLETED, reason, message)]
    if phase not in SETTLED:
        facts.append(("Reconciling", True, phase.value, phase.meaning))
    elif phase is not Phase.COMPLETED:
        facts.append(("Stalled", True, reason, message))
    if (due := overdue_at(job, status, pool)) and now >= due:
        late = f"In {phase} for over {pool.stalled_after_seconds} s; the {phase.owner} owns that phase. See {runbook}"
        if status.blocked:
            late = f"Blocked by {status.blocked.reason} for over {pool.stalled_after_seconds} s. See {runbook}"
        facts.append(("Overdue", True, phase.value, late))
    generation = job.metadata.generation
    return status.replace(conditions=state(status.conditions, facts, generation, now), observed_generation=generation)
