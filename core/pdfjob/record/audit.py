"""All that the store says of one subject. It reads only that subject's folders, however large the store is."""

from pdfjob.model import Model
from pdfjob.record import artifacts, ledger, lifecycle_events, manifests
from pdfjob.record.lifecycle_events import LifecycleEvent
from pdfjob.record.manifests import Manifest
from pdfjob.resources.reasons import Effect, Problem, Reason
from pdfjob.signing.evidence import Predicate
from pdfjob.signing.keys import Trust
from pdfjob.store import Store


class Work(Model):
    edition: str
    sha256: str | None = None
    evidence: Predicate | None = None
    """Absent if the signature does not hold."""
    state: str
    """`Available`, `Superseded`, or the reason why the PDF cannot be handed out."""


class Send(Model):
    key: str
    slot: int
    state: str
    claim: ledger.Claim
    result: ledger.Result | None = None
    decision: ledger.Decision | None = None
    covered: bool
    """Valid evidence names the digest that was sent."""


class AuditReport(Model):
    version: int = 1
    subject: str
    held: bool
    jobs: tuple[Manifest, ...]
    works: tuple[Work, ...]
    sends: tuple[Send, ...]
    marks: tuple[LifecycleEvent, ...]
    faults: tuple[str, ...]


async def _work(store: Store, subject: str, edition: str, standing: lifecycle_events.Lifecycle, trust: Trust) -> Work:
    work_id, found = edition.partition(".")[0], None
    try:
        found = await artifacts.find(store, subject, edition, trust.of_the_past())
        state = "Superseded"
        if edition == lifecycle_events.edition_name(work_id, standing.edition(work_id)):
            await artifacts.release(store, subject, work_id, trust)
            state = "Available"
    except Problem as problem:
        if problem.reason.effect is Effect.WAIT:
            raise
        state = problem.reason.value
    return Work(
        edition=edition,
        sha256=found.sha256 if found else None,
        evidence=found.predicate if found else None,
        state=state,
    )


async def _sends(store: Store, subject: str, works: list[Work], standing: lifecycle_events.Lifecycle) -> list[Send]:
    signed, sends = {work.edition: work.sha256 for work in works}, []
    for book in await ledger.of_subject(store, subject):
        for slot in await book.slots():
            if (entry := await book.entry(slot)) and (claim := entry.claim).subject == subject:
                forgotten = claim.edition not in signed and standing.has("expire", claim.edition)
                facts = {"claim": claim, "result": entry.result, "decision": entry.decision}
                covered = forgotten or signed.get(claim.edition) == claim.sha256
                sends.append(
                    Send.model_validate(
                        facts | {"key": book.key, "slot": slot, "state": entry.state, "covered": covered}
                    )
                )
    return sorted(sends, key=lambda send: send.claim.at)


async def build_report(store: Store, subject: str, trust: Trust) -> AuditReport:
    standing, notes, faults = await lifecycle_events.of_subject(store, subject), [], []
    for name in sorted(standing.names):
        envelope = await store.get(lifecycle_events.key(subject, name))
        try:
            notes.append(lifecycle_events.read(envelope or b"", trust.of_the_past()))
        except Problem:
            faults.append(f"The mark {name} is not validly signed.")
    works = [
        await _work(store, subject, edition, standing, trust) for edition in await artifacts.editions_of(store, subject)
    ]
    sends = await _sends(store, subject, works, standing)
    broken = (Reason.EVIDENCE_INVALID, Reason.ARTIFACT_ALTERED)
    faults += [
        f"The work {work.edition} is not as it was signed: {work.state}." for work in works if work.state in broken
    ]
    faults += [
        f"No valid evidence covers the email {send.claim.message_id}."
        for send in sends
        if send.state != "Unsent" and not send.covered
    ]
    return AuditReport(
        subject=subject,
        held=standing.held,
        jobs=tuple(await manifests.of_subject(store, subject)),
        works=tuple(works),
        sends=tuple(sends),
        marks=tuple(sorted(notes, key=lambda mark: mark.time)),
        faults=tuple(faults),
    )
