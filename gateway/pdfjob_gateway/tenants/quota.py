"""A limit on a tenant's uploads under way, so that one tenant cannot fill the gateway's disk."""

from dataclasses import dataclass

from pdfjob_gateway.refusals import Cause, Refusal

_RETRY_SECONDS = 5


@dataclass
class SpoolQuota:
    """How many bytes a tenant's spools may hold together, and how many they do."""

    limit: int
    used: int = 0

    def check(self, size: int) -> None:
        if self.used + size > self.limit:
            raise Refusal.because(Cause.SPOOL_FULL, limit=self.limit, retry_after=_RETRY_SECONDS)
