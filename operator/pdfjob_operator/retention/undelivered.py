"""The check of the emails that failed for good."""

from pdfjob_operator.cache import TenantCache


class UndeliveredCheck:
    def __init__(self, cache: TenantCache) -> None:
        self._cache = cache

    async def run(self) -> None:
        """Read the list of failed emails."""
