"""Ensuring that a piece of work has its one artifact and its evidence. What the store already has is not made again."""

import asyncio
from datetime import UTC, datetime

from pdfjob.record import artifacts, layout
from pdfjob.record.snapshots import Snapshot
from pdfjob.resources.job import FIRST_TRANSFORM, PdfJob
from pdfjob.resources.phases import Phase
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing import evidence
from pdfjob.signing.evidence import Evidence, Predicate, ReviewSummary, VerifierSummary
from pdfjob.tenant import Tenant
from pdfjob_documents import models
from pdfjob_documents.jobs import build_work, current_transform, list_looked_for
from pdfjob_documents.render.font_packages import with_fonts
from pdfjob_documents.sandbox import Sandbox
from pdfjob_documents.work import Document, Work
from pdfjob_workers.remote_render import RemoteRendering
from pdfjob_workers.reporter import Reporter

#: As many as a report may list.
_MAX_TIMED_DETECTORS = 32


async def adopt_evidence(tenant: Tenant, subject: str, work_id: str) -> Evidence:
    """Return the evidence that another attempt or job committed, if its PDF could leave the store right now."""
    return await artifacts.verify(tenant.store, subject, work_id, await tenant.keyring.trust())


async def _check_transform(tenant: Tenant, job: PdfJob, snapshot: Snapshot) -> None:
    """Refuse a job whose work ID names other bytes than this worker would make.

    The operator gives a job only to a worker that matches, but during an upgrade the operator may be the older one.
    """
    own = current_transform()
    if snapshot.inputs.work_id(own, await tenant.keyring.signer()) == job.status.work_id:
        return
    needed = job.status.transform or FIRST_TRANSFORM
    if needed == own:
        raise Problem(Reason.KEYS_UNAVAILABLE, cause="the job was taken in under another identity key; restore it")
    if needed == FIRST_TRANSFORM:
        # The first release's operator assigned this. It would count a reason that it does not know as a failure.
        raise Problem(Reason.WAITING_FOR_WORKER)
    raise Problem(Reason.WORKER_MISMATCH, needed=str(needed), found=str(own))


async def _sign(
    tenant: Tenant, job: PdfJob, snapshot: Snapshot, edition: int, work: Work, document: Document
) -> Evidence:
    """Sign the evidence for a verified document."""
    transform = current_transform()
    keys, intake, decision = await tenant.keyring.signer(), snapshot.header.intake, job.status.resolution
    predicate = Predicate(
        namespace=tenant.namespace,
        subject_id=job.spec.subject,
        work_id=job.status.work_id or "",
        edition=edition,
        job=job.metadata.name,
        job_uid=job.metadata.uid,
        source_digests=tuple(keys.keyed_digest("source", source.sha256.encode()) for source in intake.sources),
        policy_version=intake.policy_version,
        transform_version=transform.version,
        ocr_languages=transform.ocr_languages,
        looked_for=list_looked_for(work),
        verifier=VerifierSummary(result=document.verification.result, checks=document.verification.checks),
        review=ReviewSummary(by=decision.by, action=decision.action) if decision else None,
        size=len(document.pdf),
        pages=document.pages,
        key_id=keys.key_id,
        time=datetime.now(UTC),
    )
    return evidence.sign(document.pdf, predicate, keys)


async def ensure_evidence(
    tenant: Tenant,
    job: PdfJob,
    snapshot: Snapshot,
    reporter: Reporter,
    remote: RemoteRendering,
    sandbox: Sandbox,
    stage_seconds: int,
) -> Evidence:
    """Return the work's evidence. If the store has none, make the PDF, sign it and commit both."""
    store, subject, intake = tenant.store, job.spec.subject, snapshot.header.intake
    work_id = job.status.work_id or ""  # Not the snapshot's: after an upgrade, the operator renames the work.
    edition = await artifacts.current_edition(store, subject, work_id, intake.policy_version)
    if await store.get(layout.evidence_key(subject, layout.edition_name(work_id, edition))) is not None:
        return await adopt_evidence(tenant, subject, work_id)
    await _check_transform(tenant, job, snapshot)
    await asyncio.to_thread(models.prepare, snapshot.inputs.rules)
    work = build_work(snapshot.inputs, job.status.resolution)
    document = await with_fonts(lambda: remote.produce(work, sandbox, stage_seconds))
    reporter.enter(Phase.SIGNING)
    timed = list(document.detector_seconds.items())[:_MAX_TIMED_DETECTORS]
    reporter.note(detector_seconds={name: round(seconds, 6) for name, seconds in timed})
    signed = await _sign(tenant, job, snapshot, edition, work, document)
    if await artifacts.commit(store, document.pdf, signed, former_id=intake.work_id):
        return signed
    # Another attempt, or another job for the same work, committed first.
    return await adopt_evidence(tenant, subject, work_id)
