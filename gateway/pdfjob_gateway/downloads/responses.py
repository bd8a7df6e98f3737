"""Handing out a PDF or its evidence. Each is checked first, also when the caller's copy is still good."""

import asyncio
import hashlib

from fastapi import Response
from starlette.types import Receive, Scope, Send

from pdfjob.record import artifacts, lifecycle_events
from pdfjob.resources.job import PdfJob
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing.evidence import Evidence
from pdfjob_gateway.job_state import JobState
from pdfjob_gateway.refusals import Cause, Refusal
from pdfjob_gateway.tenants.copies import PIECE_BYTES, Copy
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


def _is_unchanged(sha256: str, if_none_match: str) -> bool:
    """Say whether the caller's copy has that digest."""
    callers_tags = {tag.strip().removeprefix("W/") for tag in if_none_match.split(",")}
    return "*" in callers_tags or f'"{sha256}"' in callers_tags


def make_evidence_response(found: Evidence, if_none_match: str) -> Response:
    sha256 = hashlib.sha256(found.envelope).hexdigest()
    headers = _HEADERS | {"ETag": f'"{sha256}"'}
    if _is_unchanged(sha256, if_none_match):
        return Response(status_code=304, headers=headers)
    return Response(found.envelope, media_type=ENVELOPE, headers=headers)


class PdfResponse(Response):
    """Answers with a PDF, or with 304 if the caller has it.

    The PDF is read only when the answer is sent, so that one block both takes and frees its share of the budget. The
    status line waits for the digest, so a failure still becomes a problem.
    """

    def __init__(self, served: ServedTenant, found: artifacts.Authorized, if_none_match: str = "") -> None:
        self._copies, self._found = served.copies, found
        about = found.predicate
        evidence = f"/v1/namespaces/{about.namespace}/subjects/{about.subject_id}/works/{about.work_id}/evidence"
        headers = _HEADERS | {
            "ETag": f'"{found.sha256}"',
            "Content-Disposition": f'attachment; filename="{about.subject_id.replace(":", "-")}.pdf"',
            "Link": f'<{evidence}>; rel="describedby"',
        }
        if _is_unchanged(found.sha256, if_none_match):
            super().__init__(status_code=304, headers=headers)
        else:
            super().__init__(media_type=PDF, headers=headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.status_code == 304:
            await self._copies.check(self._found)
            await super().__call__(scope, receive, send)
            return
        async with self._copies.open(self._found) as copy:
            if isinstance(copy, bytes):
                self.body, self.headers["Content-Length"] = copy, str(len(copy))
                await super().__call__(scope, receive, send)
            else:
                await self._send_in_pieces(copy, receive, send)

    async def _send_in_pieces(self, copy: Copy, receive: Receive, send: Send) -> None:
        self.headers["Content-Length"] = str(copy.size)
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        hung_up = asyncio.create_task(_wait_for_disconnect(receive))  # `send` does not tell.
        try:
            for start in range(0, copy.size, PIECE_BYTES):
                if hung_up.done():
                    raise Refusal.because(Cause.DOWNLOAD_CUT)
                await send({"type": "http.response.body", "body": await copy.read(start), "more_body": True})
                # This returns once the piece has left, so a stalled reader holds one piece and not two.
                await send({"type": "http.response.body", "more_body": True})
        finally:
            hung_up.cancel()
        await send({"type": "http.response.body"})


async def _wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
