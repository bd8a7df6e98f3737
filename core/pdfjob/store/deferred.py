"""A tenant's store in a program that serves many: one that cannot be opened, or hangs, must stop no other."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from pdfjob.resources.reasons import Problem, Reason
from pdfjob.store import Store


class DeferredStore:
    """Stands in for a store that is opened later. Until then, any use of it raises `StoreUnavailable`."""

    def __init__(self, open_store: Callable[[], Store]) -> None:
        self._open_store = open_store
        self._store: Store | None = None

    def as_store(self) -> Store:
        return cast("Store", self)

    async def open(self) -> None:
        """Open the store, unless that is done. A folder may hang for good, so it is tried in a thread of its own."""
        if self._store is None:
            thread = ThreadPoolExecutor(1)
            try:
                self._store = await asyncio.wrap_future(thread.submit(self._open_store))
            finally:
                thread.shutdown(wait=False)

    def __getattr__(self, name: str) -> Any:
        if self._store is None:
            raise Problem(Reason.STORE_UNAVAILABLE, cause="it has not been opened")
        return getattr(self._store, name)
