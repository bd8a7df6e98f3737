"""Recording an outcome: check it against the record, write the manifest, and only then delete the temporary inputs.

Every step can be repeated. If a manifest already stands for this outcome, the job ends as that one says.
"""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Literal

from pdfjob.record import artifacts, layout, lifecycle_events, snapshots
from pdfjob.record.ledger import Ledger
from pdfjob.record.manifests import Manifest
from pdfjob.record.submissions import Submissions
from pdfjob.resources.job import JobStatus, Outcome, PdfJob
from pdfjob.resources.phases import Phase
from pdfjob.resources.reasons import Effect, Problem, Reason
from pdfjob.store import Store
from pdfjob.tenant import Tenant
from pdfjob_operator.jobs.transitions import enter

RELEASE = version("pdfjob")
#: A retry after these reads the inputs afresh, so the copy is not kept.
COPY_IS_USELESS = (Reason.CANCELLED, Reason.POLICY_REVOKED, Reason.WITHDRAWN, Reason.RECORD_UNREADABLE)


async def delete_uploads(store: Store, object_keys: list[str] | tuple[str, ...]) -> None:
    for key in filter(layout.parse_upload_subject, object_keys):
        await store.delete(layout.inbox_key(key))


async def _confirm_completion(
    tenant: Tenant, job: PdfJob, status: JobStatus, lifecycle: lifecycle_events.Lifecycle
) -> None:
    """A worker's word is not enough for `Completed`."""
    work_id, subject = status.work_id or "", job.spec.subject
    edition = lifecycle.current_edition_name(work_id)
    trust = (await tenant.keyring.current())[1].ignoring_revocations()
    try:
        found = await artifacts.find(tenant.store, subject, edition, trust)
    except Problem:  # Perhaps the key is newer than the cache.
        found = await artifacts.find(
            tenant.store, subject, edition, (await tenant.keyring.trust()).ignoring_revocations()
        )
    if found is None or status.artifact is None or found.sha256 != status.artifact.sha256:
        raise Problem(Reason.EVIDENCE_INVALID, cause="the store has none for the reported digest")
    if status.delivery and status.delivery.state not in ("Sent", "AlreadySent"):
        raise Problem(Reason.EVIDENCE_INVALID, cause="the ledger shows no email")


def _ending(status: JobStatus, phase: Phase, problem: Problem) -> JobStatus:
    return status.replace(outcome=Outcome(phase=phase, reason=problem.reason.value, message=problem.message))


def _after_late_send(status: JobStatus) -> JobStatus:
    """The deadline may have passed during a send. To call that unsent would invite a second copy."""
    delivery = status.delivery
    if delivery and delivery.state in ("Sent", "AlreadySent"):
        return _ending(status, Phase.COMPLETED, Problem(Reason.COMPLETED))
    if delivery and delivery.state == "Uncertain":
        doubt = Problem(Reason.DELIVERY_UNCERTAIN, message_id=delivery.message_id or "")
        return _ending(status, Phase.NEEDS_REVIEW, doubt)
    return status


async def _checked(tenant: Tenant, job: PdfJob, status: JobStatus, lifecycle: lifecycle_events.Lifecycle) -> JobStatus:
    try:
        if status.delivery:
            status = status.replace(delivery=await Ledger(tenant.store, status.delivery.key).status(job.metadata.uid))
        if status.outcome and status.outcome.reason == Reason.DELIVERY_TOO_LATE:
            status = _after_late_send(status)
        if status.outcome and status.outcome.phase is Phase.COMPLETED:
            await _confirm_completion(tenant, job, status, lifecycle)
    except Problem as problem:
        if problem.reason.effect is Effect.WAIT:
            raise
        if status.delivery and status.delivery.slot is not None:
            await Ledger(tenant.store, status.delivery.key).ask_for_check(status.delivery.slot)
        return _ending(status, Phase.FAILED, problem)
    return status


async def _intake(store: Store, job: PdfJob) -> snapshots.IntakeRecord | None:
    try:
        header = await snapshots.read_header(store, job.metadata.uid, job.spec.subject)
    except Problem as problem:
        if problem.reason is not Reason.RECORD_UNREADABLE:
            raise
        return None
    if header is None:
        return None
    status = job.status
    if status.work_id and status.transform and status.transform != header.intake.transform:
        return header.intake.renamed(status.work_id, status.transform)
    return header.intake


async def _clean(
    store: Store, job: PdfJob, status: JobStatus, outcome: Outcome, *, held: bool
) -> Literal["Done", "Retained", "Held"]:
    if held:
        return "Held"
    done = outcome.phase in (Phase.COMPLETED, Phase.REJECTED)
    if done or outcome.reason in COPY_IS_USELESS:
        if status.provider:
            await Submissions(store, job).delete()
        await store.delete(layout.snapshot_key(job.metadata.uid, job.spec.subject))
        if done:
            await delete_uploads(store, job.spec.object_keys)
        if done or not any(map(layout.parse_upload_subject, job.spec.object_keys)):
            return "Done"
    return "Retained"


async def record(tenant: Tenant, job: PdfJob, status: JobStatus) -> JobStatus:
    store, subject = tenant.store, job.spec.subject
    lifecycle = await lifecycle_events.load(store, subject)
    status = await _checked(tenant, job, status, lifecycle)
    assert status.outcome
    proposal = Manifest(
        release=RELEASE,
        namespace=tenant.namespace,
        job=job.metadata.name,
        uid=job.metadata.uid,
        subject=subject,
        correlation_id=status.correlation_id or "",
        object_keys=tuple(job.spec.object_keys),
        intake=await _intake(store, job),
        outcome=status.outcome,
        artifact=status.artifact,
        duplicate_of=status.duplicate_of,
        delivery=status.delivery,
        resolution=status.resolution,
        transitions=status.history,
    )
    outcome = (
        await store.get_or_create(layout.manifest_key(subject, job.metadata.uid, status.manifests), proposal)
    ).outcome
    cleanup = await _clean(store, job, status, outcome, held=lifecycle.held)
    status = enter(status, outcome.phase, datetime.now(UTC))
    return status.replace(
        reason=outcome.reason, message=outcome.message, outcome=None, manifests=status.manifests + 1, cleanup=cleanup
    )
