"""Handing out a PDF or its evidence. Each is read and checked anew, also when the caller's copy is still good."""

from fastapi import Response

from pdfjob.record import artifacts, lifecycle_events
from pdfjob.resources.job import PdfJob
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing.evidence import Evidence
from pdfjob_gateway.job_state import JobState
from pdfjob_gateway.refusals import Cause, Refusal
from pdfjob_gateway.tenants.served import ServedTenant

PDF, ENVELOPE = "application/pdf", "application/json"
#: A copy may be kept, but is shown again only after asking, so that an erasure reaches it.
_HEADERS = {"Cache-Control": "private, no-cache", "X-Content-Type-Options": "nosniff"}


def find_work(job: PdfJob) -> tuple[str, str]:
    """Return the subject and the work ID of a job's PDF, or refuse if it has none."""
    if job.status.artifact and job.status.work_id:
        return job.spec.subject, job.status.work_id
    state = JobState.of(job)
    refusal = Refusal.because(Cause.NO_ARTIFACT, phase=state.phase, message=state.message)
    refusal.job = state
    raise refusal


async def read_evidence(served: ServedTenant, subject: str, work_id: str) -> Evidence:
    """Read and check the work's evidence. It outlives its PDF, as the proof of what was sent."""
    store, trust = served.tenant.store, await served.tenant.keyring.trust()
    lifecycle = await lifecycle_events.load(store, subject)
    found = await artifacts.find(store, subject, lifecycle.current_edition_name(work_id), trust)
    if found:
        await artifacts.check_policy(store, found.predicate.policy_version)
        return found
    raise Problem(Reason.WITHDRAWN) if lifecycle.withdrawn(work_id) else Refusal.because(Cause.EVIDENCE_MISSING)


def make_response(body: bytes, media_type: str, sha256: str, headers: dict[str, str], if_none_match: str) -> Response:
    """Answer with the body, or with 304 if the caller's copy has that digest."""
    headers = _HEADERS | {"ETag": f'"{sha256}"'} | headers
    callers_tags = {tag.strip().removeprefix("W/") for tag in if_none_match.split(",")}
    if "*" in callers_tags or headers["ETag"] in callers_tags:
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=media_type, headers=headers)


def make_pdf_response(found: Evidence, pdf: bytes, if_none_match: str = "") -> Response:
    predicate = found.predicate
    where = f"/v1/namespaces/{predicate.namespace}/subjects/{predicate.subject_id}/works/{predicate.work_id}/evidence"
    headers = {
        "Content-Disposition": f'attachment; filename="{predicate.subject_id.replace(":", "-")}.pdf"',
        "Link": f'<{where}>; rel="describedby"',
    }
    return make_response(pdf, PDF, found.sha256, headers, if_none_match)
