"""Handing out a PDF or its evidence. Each is read and checked anew, also when the caller's copy is still good."""

from fastapi import Response

from pdfjob.record import artifacts, lifecycle_events
from pdfjob.resources.job import PdfJob
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing.evidence import Evidence
from pdfjob_gateway.job_state import JobState
from pdfjob_gateway.refusals import Cause, Refusal
from pdfjob_gateway.tenants.cache import TenantCache

PDF, ENVELOPE = "application/pdf", "application/json"
#: A copy may be kept, but is shown again only after asking, so that an erasure reaches it.
_HEADERS = {"Cache-Control": "private, no-cache", "X-Content-Type-Options": "nosniff"}


def work_of(job: PdfJob) -> tuple[str, str]:
    """The subject and the work ID of a job that has a PDF."""
    if job.status.artifact and job.status.work_id:
        return job.spec.subject, job.status.work_id
    state = JobState.of(job)
    refusal = Refusal.because(Cause.NO_ARTIFACT, phase=state.phase, message=state.message)
    refusal.job = state
    raise refusal


async def release(cache: TenantCache, subject: str, work_id: str) -> tuple[Evidence, bytes]:
    return await artifacts.read_verified(cache.tenant.store, subject, work_id, await cache.tenant.keyring.trust())


async def evidence(cache: TenantCache, subject: str, work_id: str) -> Evidence:
    """It outlives its PDF, as the proof of what was sent."""
    store, trust = cache.tenant.store, await cache.tenant.keyring.trust()
    lifecycle = await lifecycle_events.load(store, subject)
    if found := await artifacts.find(store, subject, lifecycle.current_edition_name(work_id), trust):
        if await lifecycle_events.policy_is_revoked(store, version := found.predicate.policy_version):
            raise Problem(Reason.POLICY_REVOKED, version=version[:12])
        return found
    raise Problem(Reason.WITHDRAWN) if lifecycle.withdrawn(work_id) else Refusal.because(Cause.EVIDENCE_MISSING)


def response(body: bytes, media_type: str, sha256: str, headers: dict[str, str], if_none_match: str) -> Response:
    headers = _HEADERS | {"ETag": f'"{sha256}"'} | headers
    if {"*", headers["ETag"]} & {tag.strip().removeprefix("W/") for tag in if_none_match.split(",")}:
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=media_type, headers=headers)


def pdf_response(found: Evidence, pdf: bytes, if_none_match: str = "") -> Response:
    said = found.predicate
    where = f"/v1/namespaces/{said.namespace}/subjects/{said.subject_id}/works/{said.work_id}/evidence"
    headers = {
        "Content-Disposition": f'attachment; filename="{said.subject_id.replace(":", "-")}.pdf"',
        "Link": f'<{where}>; rel="describedby"',
    }
    return response(pdf, PDF, found.sha256, headers, if_none_match)
