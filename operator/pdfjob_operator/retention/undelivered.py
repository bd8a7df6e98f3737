"""The check of the emails that failed for good. It takes one off the store's list once it is dealt with."""

from itertools import islice

from pdfjob.record import layout, undelivered
from pdfjob.record.undelivered import FailedEmail
from pdfjob.store import Stored
from pdfjob_operator.cache import TenantCache

#: An outage can leave thousands, and each costs several reads. So one run looks again at this many, in turn.
RECHECKED_PER_RUN = 100


class UndeliveredCheck:
    def __init__(self, cache: TenantCache) -> None:
        self._store = cache.tenant.store
        #: The failures that were open when last looked at, the longest unchecked first. None ever changes.
        self._open: dict[Stored, FailedEmail] = {}
        #: What the last run found: each email's latest failure, oldest first.
        self.emails: list[FailedEmail] = []

    async def run(self) -> None:
        """Check the new failures, and some of the known ones."""
        listed = {stored async for stored in self._store.list(layout.UNDELIVERED)}
        self._open = {stored: failure for stored, failure in self._open.items() if stored in listed}
        due = list(islice(self._open, RECHECKED_PER_RUN))
        named = {failure.email for failure in self.emails[:1]}  # Whoever deals with the oldest sees it go at once.
        due += [stored for stored, failure in self._open.items() if failure.email in named]
        for stored in dict.fromkeys([*due, *listed - self._open.keys()]):
            await self._check(stored)
        self.emails = undelivered.choose_latest(list(self._open.values()))

    async def _check(self, stored: Stored) -> None:
        """Delete the failure if it is dealt with, and otherwise put it at the back of the line."""
        failure = self._open.pop(stored, None) or await undelivered.read(self._store, stored)
        if failure is None:
            return
        if await undelivered.is_dealt_with(self._store, stored, failure):
            await self._store.delete(stored.key)
        else:
            self._open[stored] = failure
