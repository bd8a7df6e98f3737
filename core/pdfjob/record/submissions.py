"""What a job has asked of a remote renderer, round by round.

A round is claimed before the request leaves, so no restart can submit without knowing that one may have. The `ticket`
is the provider's answer, and `pdf` its unverified reply, kept so that it is downloaded once and a reviewer sees the
very bytes in doubt. Only a round that is `closed` is followed by another. All of it goes with the job's inputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import AwareDatetime

from pdfjob.model import Model
from pdfjob.providers.client import Ticket
from pdfjob.record import layout
from pdfjob.resources.job import PdfJob
from pdfjob.store import Store


class SubmissionClaim(Model):
    """Says that a request is about to leave."""

    version: Literal[1] = 1
    renderer: str
    outcomes: int
    """How many outcomes the job had by then, which tells a retry's rounds from those before it."""
    attempt: int
    at: AwareDatetime


@dataclass(frozen=True)
class Round:
    number: int
    claim: SubmissionClaim | None = None
    """None for the round that is next."""
    ticket: Ticket | None = None
    has_reply: bool = False


class Submissions:
    """One job's rounds."""

    def __init__(self, store: Store, job: PdfJob) -> None:
        self._store, self._subject, self._uid = store, job.spec.subject, job.metadata.uid

    def _key(self, number: int, part: layout.SubmissionPart) -> str:
        return layout.submission_key(self._subject, self._uid, number, part)

    async def _list_keys(self) -> Sequence[str]:
        return await self._store.list_keys(layout.submissions_folder(self._subject, self._uid))

    async def current(self) -> Round:
        """Read the round that is open, or return the next if the last is closed."""
        keys = await self._list_keys()
        number = max((parsed.round or 0 for parsed in map(layout.parse_submission_key, keys) if parsed), default=0)
        if self._key(number, "closed") in keys:
            return Round(number + 1)
        claim = await self._store.read(self._key(number, "claim"), SubmissionClaim)
        ticket = await self._store.read(self._key(number, "ticket"), Ticket)
        return Round(number, claim, ticket, has_reply=self._key(number, "pdf") in keys)

    async def claim(self, number: int, claim: SubmissionClaim) -> bool:
        """Claim the right to submit in a round. Returns False if another attempt has it."""
        return await self._store.get_or_create(self._key(number, "claim"), claim) == claim

    async def save_ticket(self, number: int, ticket: Ticket) -> Ticket:
        return await self._store.get_or_create(self._key(number, "ticket"), ticket)

    async def save_reply(self, number: int, pdf: bytes) -> None:
        await self._store.create(self._key(number, "pdf"), pdf)

    async def close(self, number: int) -> None:
        """End a round that will give no usable PDF, so that another may follow."""
        await self._store.create(self._key(number, "closed"), b"")

    async def reply(self) -> bytes | None:
        """Read the PDF of the current round, if it has one."""
        return await self._store.get(self._key((await self.current()).number, "pdf"))

    async def delete(self) -> None:
        for key in await self._list_keys():
            await self._store.delete(key)
