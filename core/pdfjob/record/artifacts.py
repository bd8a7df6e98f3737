"""`artifacts/<subject>/<edition>/<sha256>` and `evidence/<subject>/<edition>.json`.

Evidence is the only commit: an artifact that none names does not exist. `release` is the only way out for its bytes.
"""

from pdfjob.record import lifecycle_events
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing import evidence
from pdfjob.signing.evidence import Evidence
from pdfjob.signing.keys import Trust
from pdfjob.store import Store

FOLDER, EVIDENCE_FOLDER = "artifacts", "evidence"


def evidence_key(subject: str, edition: str) -> str:
    return f"{EVIDENCE_FOLDER}/{subject}/{edition}.json"


def edition_of(found: Evidence) -> str:
    return lifecycle_events.edition_name(found.predicate.work_id, found.predicate.edition)


def artifact_key(found: Evidence) -> str:
    return f"{FOLDER}/{found.predicate.subject_id}/{edition_of(found)}/{found.sha256}"


async def editions_of(store: Store, subject: str) -> list[str]:
    return sorted([each.name.removesuffix(".json") async for each in store.list(f"{EVIDENCE_FOLDER}/{subject}")])


async def current_edition(store: Store, subject: str, work_id: str, policy_version: str | None = None) -> int:
    """The edition that may be made and handed out. Raises if the work was withdrawn or that policy revoked."""
    standing = await lifecycle_events.of_subject(store, subject)
    if standing.withdrawn(work_id):
        raise Problem(Reason.WITHDRAWN)
    if policy_version:
        await _check_policy(store, policy_version)
    return standing.edition(work_id)


async def _check_policy(store: Store, version: str) -> None:
    if await lifecycle_events.policy_is_revoked(store, version):
        raise Problem(Reason.POLICY_REVOKED, version=version[:12])


async def find(store: Store, subject: str, edition: str, trust: Trust) -> Evidence | None:
    """The evidence of an edition, checked; None if there is none yet."""
    envelope = await store.get(evidence_key(subject, edition))
    if envelope is None:
        return None
    found = evidence.read(envelope, trust)
    if (found.predicate.subject_id, edition_of(found)) != (subject, edition):
        raise Problem(Reason.EVIDENCE_INVALID, cause="it is about other work")
    return found


async def commit(store: Store, pdf: bytes, signed: Evidence, *, former_id: str | None = None) -> bool:
    """Store a PDF and its evidence. False if other evidence was there first; a loser's bytes are left to the sweep.

    `former_id` is the ID in the job's snapshot. An erasure knows only that one, if an upgrade has renamed the work.
    """
    subject = signed.predicate.subject_id
    await store.create(artifact_key(signed), pdf)
    won = await store.create(evidence_key(subject, edition_of(signed)), signed.envelope)
    # An erasure marks first and deletes after; this writes first and looks after. One of the two sees the other.
    standing = await lifecycle_events.of_subject(store, subject)
    if standing.has("erase", edition_of(signed)) or (former_id and standing.erased(former_id)):
        await store.delete(artifact_key(signed))
        raise Problem(Reason.WITHDRAWN)
    return won


async def authorize(store: Store, subject: str, work_id: str, trust: Trust) -> Evidence:
    """The evidence, if the work may leave now."""
    edition = await current_edition(store, subject, work_id)
    found = await find(store, subject, lifecycle_events.edition_name(work_id, edition), trust)
    if found is None:
        raise Problem(Reason.EVIDENCE_INVALID, cause="the store has none for this work")
    await _check_policy(store, found.predicate.policy_version)
    return found


async def release(store: Store, subject: str, work_id: str, trust: Trust) -> tuple[Evidence, bytes]:
    """The evidence and the very buffer that was hashed against it."""
    found = await authorize(store, subject, work_id, trust)
    return found, found.check(await store.get(artifact_key(found)))
