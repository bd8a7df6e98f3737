"""A job's spans, read off its history as the operator writes it: a span for each phase, attempt and the whole."""

from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import FINISHED, WORKING, Phase
from pdfjob.telemetry import tracing
from pdfjob_operator.jobs.transitions import added_transitions, is_retry


def record_spans(before: PdfJob, after: PdfJob) -> None:
    """Emit the spans that ended with this write."""
    was, status = before.status, after.status
    for left, entered in added_transitions(was, status):
        if left and left.phase not in FINISHED:
            parent = f"attempt/{left.attempt}" if left.phase in WORKING else tracing.ROOT
            tracing.span(
                after,
                left.phase.value,
                left.at,
                entered.at,
                parent=parent,
                phase=left.phase.value,
                attempt=left.attempt,
            )
    went_wrong = is_retry(was, status) or status.phase in (Phase.FAILED, Phase.DELIVERY_FAILED)
    error = status.reason if went_wrong else None
    if was.lease and not status.lease:
        attempt, worker = was.lease.attempt, was.lease.holder
        own = [step for step in status.history if step.attempt == attempt]
        if own:
            ended = next((step.at for step in own if step.phase not in WORKING), None)
            key = f"attempt/{attempt}"
            tracing.span(after, "attempt", own[0].at, ended, key=key, error=error, worker=worker, reason=status.reason)
    if was.manifests == 0 and status.manifests:  # What follows a retry or a review hangs from the same span.
        began, ended = status.history[0].at, status.phase_since
        tracing.span(after, "job", began, ended, key=tracing.ROOT, parent=None, error=error, reason=status.reason)
