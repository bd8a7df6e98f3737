"""The operator's sandboxes, in which whatever a tenant supplies is parsed and compiled."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from pdfjob_documents.sandbox import Sandbox


class ProbePool:
    """Serves the whole process. A sandbox serves one tenant only."""

    def __init__(self, open_sandbox: Callable[..., Sandbox]) -> None:
        self._open_sandbox = open_sandbox
        self._idle: dict[str, list[Sandbox]] = {}

    @asynccontextmanager
    async def borrow(self, namespace: str) -> AsyncIterator[Sandbox]:
        idle = self._idle.setdefault(namespace, [])
        sandbox = idle.pop() if idle else self._open_sandbox()
        try:
            yield sandbox
        finally:
            idle.append(sandbox)

    async def release(self, namespace: str) -> None:
        """End the sandboxes of a tenant that is no longer served."""
        for sandbox in self._idle.pop(namespace, []):
            await sandbox.close()
