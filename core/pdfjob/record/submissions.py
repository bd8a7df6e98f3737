"""`submissions/<subject>/<job UID>/<n>.<part>`: what a job has asked of a remote renderer, round by round.

A round is claimed before the request leaves, so no restart can submit without knowing that one may have. The `ticket`
is the provider's answer, and `pdf` its unverified reply, kept so that it is downloaded once and a reviewer sees the
very bytes in doubt. Only a round that is `closed` is followed by another. All of it goes with the job's inputs.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime

from pdfjob.model import Model
from pdfjob.providers.client import Ticket
from pdfjob.resources.job import PdfJob
from pdfjob.store import Store

FOLDER = "submissions"


class Claim(Model):
    version: Literal[1] = 1
    renderer: str
    outcomes: int
    """How many outcomes the job had by then, which tells a retry's rounds from those before it."""
    attempt: int
    at: AwareDatetime


@dataclass(frozen=True)
class Round:
    number: int
    claim: Claim | None = None
    """None for the round that is next."""
    ticket: Ticket | None = None
    has_reply: bool = False


class Submissions:
    def __init__(self, store: Store, job: PdfJob) -> None:
        self._store, self._folder = store, f"{FOLDER}/{job.spec.subject}/{job.metadata.uid}"

    def _key(self, number: int, part: str) -> str:
        return f"{self._folder}/{number}.{part}"

    async def current(self) -> Round:
        names = {each.name async for each in self._store.list(self._folder)}
        number = max((int(name.partition(".")[0]) for name in names), default=0)
        if f"{number}.closed" in names:
            return Round(number + 1)
        claim = await self._store.read(self._key(number, "claim"), Claim)
        ticket = await self._store.read(self._key(number, "ticket"), Ticket)
        return Round(number, claim, ticket, f"{number}.pdf" in names)

    async def claim(self, number: int, claim: Claim) -> bool:
        return await self._store.get_or_create(self._key(number, "claim"), claim) == claim

    async def accept(self, number: int, ticket: Ticket) -> Ticket:
        return await self._store.get_or_create(self._key(number, "ticket"), ticket)

    async def keep(self, number: int, pdf: bytes) -> None:
        await self._store.create(self._key(number, "pdf"), pdf)

    async def close(self, number: int) -> None:
        await self._store.create(self._key(number, "closed"), b"")

    async def reply(self) -> bytes | None:
        """The PDF of the round that stands."""
        return await self._store.get(self._key((await self.current()).number, "pdf"))

    async def delete(self) -> None:
        for key in [each.key async for each in self._store.list(self._folder)]:
            await self._store.delete(key)
