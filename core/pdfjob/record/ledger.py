"""`deliveries/<delivery key>/`: the ledger that decides whether an email is sent.

A sender claims the next slot after RCPT and before DATA, and writes the outcome after. A slot has one claimant, and
the next opens only when this one is known not to have sent, or someone decides to resend.

Nobody has to void a slot to stop a send. A sender claims and then checks its lease, the marks and the revocations;
whoever cancels, deletes, erases or revokes writes first. So the sender either sees that, or had already claimed.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime

from pdfjob.model import Model, canonical
from pdfjob.resources.job import DeliveryStatus
from pdfjob.store import Store

FOLDER = "deliveries"
#: `recipients/<subject>/<delivery key>`, empty: finds a subject's ledgers.
INDEX = "recipients"
#: `unchecked/<delivery key>.<slot>`, empty: the claims that nobody has held against their evidence yet.
UNCHECKED = "unchecked"


class Claim(Model):
    version: Literal[1] = 1
    subject: str
    edition: str
    sha256: str
    message_id: str
    job: str
    uid: str
    attempt: int
    holder: str
    nonce: str
    at: AwareDatetime


class Result(Model):
    version: Literal[1] = 1
    result: Literal["Sent", "Deferred", "Refused", "Released", "Uncertain"]
    """`Released`: the claimant stopped before DATA."""
    reply: str | None = None
    """The server's code and queue ID."""
    at: AwareDatetime


class Decision(Model):
    version: Literal[1] = 1
    action: Literal["Sent", "Resend"]
    by: str
    at: AwareDatetime


@dataclass(frozen=True)
class Entry:
    slot: int
    claim: Claim
    result: Result | None
    decision: Decision | None

    @property
    def state(self) -> Literal["Sent", "Unsent", "Uncertain"]:
        if self.result and self.result.result != "Uncertain":
            return "Sent" if self.result.result == "Sent" else "Unsent"
        return "Sent" if self.decision and self.decision.action == "Sent" else "Uncertain"


class Ledger:
    def __init__(self, store: Store, key: str) -> None:
        self._store, self.key = store, key

    def _at(self, name: str) -> str:
        return f"{FOLDER}/{self.key}/{name}"

    async def entry(self, slot: int) -> Entry | None:
        claim = await self._store.read(self._at(f"{slot}.claim.json"), Claim)
        if claim is None:
            return None
        result = await self._store.read(self._at(f"{slot}.result.json"), Result)
        return Entry(slot, claim, result, await self._store.read(self._at(f"{slot}.decision.json"), Decision))

    async def slots(self) -> list[int]:
        names = [each.name async for each in self._store.list(f"{FOLDER}/{self.key}")]
        return sorted(int(name.partition(".")[0]) for name in names if name.endswith(".claim.json"))

    async def last(self) -> Entry | None:
        slots = await self.slots()
        return await self.entry(slots[-1]) if slots else None

    async def is_closed(self) -> bool:
        """Its entries have expired. What they said is forgotten, so nothing is sent under this key again."""
        return await self._store.get(self._at("closed")) is not None

    async def close(self) -> None:
        await self._store.create(self._at("closed"), b"")
        for each in [each async for each in self._store.list(f"{FOLDER}/{self.key}") if each.name != "closed"]:
            await self._store.delete(each.key)

    async def ask_for_check(self, slot: int) -> None:
        await self._store.create(f"{UNCHECKED}/{self.key}.{slot}", b"")

    async def claim(self, slot: int, claim: Claim) -> bool:
        await self._store.create(f"{INDEX}/{claim.subject}/{self.key}", b"")
        await self.ask_for_check(slot)
        return await self._store.get_or_create(self._at(f"{slot}.claim.json"), claim) == claim

    async def conclude(self, slot: int, result: Result) -> None:
        await self._store.create(self._at(f"{slot}.result.json"), canonical(result.wire()))

    async def decide(self, slot: int, action: Literal["Sent", "Resend"], by: str) -> None:
        """The first decision on a slot stands, so resolving two duplicates resends once."""
        decision = Decision(action=action, by=by, at=datetime.now(UTC))
        await self._store.create(self._at(f"{slot}.decision.json"), canonical(decision.wire()))

    async def status(self, uid: str) -> DeliveryStatus:
        """The ledger as the job with that UID sees it."""
        entry = await self.last()
        if entry is None:
            return DeliveryStatus(state="AlreadySent" if await self.is_closed() else "Pending", key=self.key)
        state: Literal["Pending", "Sent", "AlreadySent", "Refused", "Uncertain"]
        if entry.state == "Unsent":
            state = "Refused" if entry.result and entry.result.result == "Refused" else "Pending"
        else:
            state = "AlreadySent" if entry.state == "Sent" and entry.claim.uid != uid else entry.state
        at = entry.result.at if entry.result else None
        return DeliveryStatus(state=state, key=self.key, slot=entry.slot, message_id=entry.claim.message_id, at=at)


async def of_subject(store: Store, subject: str) -> list[Ledger]:
    return [Ledger(store, each.name) async for each in store.list(f"{INDEX}/{subject}")]
