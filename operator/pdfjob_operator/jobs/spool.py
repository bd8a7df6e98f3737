"""Where a job's inputs wait between their reading and their snapshot: in memory if small, or in a file with no name.

A snapshot begins with its sources' digests, so they must be read to the end before any of it is written. The spool
lets each be read once: the bytes that are hashed, probed and stored are the same, whatever happens to the original.
"""

import asyncio
import hashlib
import io
import tempfile
from collections.abc import AsyncIterable, Callable, Iterator
from typing import IO, NamedTuple, Self, TypeVar

from pdfjob_operator.probes import SMALL_INPUT_BYTES

T = TypeVar("T")
_PIECE_BYTES = 2**20


class SpoolFullError(Exception):
    """The inputs do not fit a spool in memory."""


class Part(NamedTuple):
    """One input's place in the spool."""

    start: int
    size: int
    sha256: str


class Spool:
    """Serves one task. Parts are all added before any is read."""

    def __init__(self, *, on_disk: bool) -> None:
        self.on_disk = on_disk
        self._file: IO[bytes] = tempfile.TemporaryFile() if on_disk else io.BytesIO()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def check_fits(self, size: int) -> None:
        """Raise `SpoolFullError` if this many bytes are too many for a spool of this kind."""
        if not self.on_disk and size > SMALL_INPUT_BYTES:
            raise SpoolFullError

    async def add(self, pieces: AsyncIterable[bytes], limit: int) -> Part:
        """Copy and hash the pieces, up to one byte past the limit: enough to tell that they are too large."""
        start, size, digest = self._file.tell(), 0, hashlib.sha256()

        def write(piece: bytes) -> None:
            digest.update(piece)
            self._file.write(piece)

        async for whole in pieces:
            piece = whole[: limit + 1 - size]
            size += len(piece)
            self.check_fits(start + size)
            await self._run(write, piece)
            if size > limit:
                break
        return Part(start, size, digest.hexdigest())

    async def read(self, part: Part) -> bytes:
        """Read a part whole."""
        return await self._run(self._read_range, part.start, part.size)

    def read_pieces(self, parts: tuple[Part, ...]) -> Iterator[bytes]:
        """Yield the parts' bytes in order. It blocks, so it is for a store's writing thread."""
        for part in parts:
            for done in range(0, part.size, _PIECE_BYTES):
                yield self._read_range(part.start + done, min(_PIECE_BYTES, part.size - done))

    def _read_range(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)

    async def _run(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a function that touches the file, off the event loop if that is on disk."""
        return await asyncio.to_thread(function, *arguments) if self.on_disk else function(*arguments)
