"""Requests that need the same thing at the same time share one call."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class SingleFlight(Generic[T]):
    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[T]] = {}

    async def share(self, key: Hashable, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Make the call, or join the one under way with that key. A caller that hangs up does not cancel it."""

        async def call_and_forget() -> T:
            try:
                return await call()
            finally:
                del self._running[key]

        if key not in self._running:
            self._running[key] = asyncio.create_task(call_and_forget())
        return await asyncio.shield(self._running[key])
