"""Private copies of the PDFs that a tenant's callers are downloading.

No byte may leave before the digest is checked, and the store could change between two reads. So a PDF is copied while
it is hashed, and sent from the copy: from memory if it is small, and else from a file that has no name. Readers of one
PDF share its file, which goes with the last of them. Small PDFs count against no limit, so they never wait for large.
"""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Iterator

from pdfjob.record import artifacts
from pdfjob.record.artifacts import Authorized, OpenPdf
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.store import Store
from pdfjob_gateway.refusals import Cause, Refusal

#: What one reader holds in memory. A PDF of at most this size is small.
PIECE_BYTES = 2**18
#: A tenant's requests for large PDFs that may be under way. Their pieces take 64 MiB.
MAX_READERS = 256
#: Of those, for one PDF. Whoever has a single link cannot take every place.
MAX_READERS_OF_ONE = 128
#: Large PDFs that a tenant hashes at once. Each takes a thread, of which the other tenants need some.
_HASHED_AT_ONCE = 2
_RETRY_SECONDS = 5


def _refuse(why: str) -> Refusal:
    return Refusal.because(Cause.DOWNLOADS_FULL, why=why, retry_after=_RETRY_SECONDS)


class Copy:
    """A large PDF in a file. Nothing may be read from it until `filled` has succeeded."""

    def __init__(self, pdf: OpenPdf, turns: asyncio.Semaphore) -> None:
        self.size, self.readers = pdf.size, 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.filled = asyncio.create_task(self._fill(pdf, turns))

    async def _fill(self, pdf: OpenPdf, turns: asyncio.Semaphore) -> None:
        async with turns:
            await pdf.check(keep=self._file.write)
        self._file.flush()

    async def read(self, start: int) -> bytes:
        return await asyncio.to_thread(os.pread, self._file.fileno(), PIECE_BYTES, start)

    def close(self) -> None:
        self.filled.cancel()
        with contextlib.suppress(OSError):  # On a full disk it fails to flush, and closes all the same.
            self._file.close()


class Copies:
    """One tenant's copies, which hold at most `limit` bytes together. A PDF larger than that is copied alone."""

    def __init__(self, store: Store, limit: int) -> None:
        self._store, self._limit = store, limit
        self._copies: dict[str, Copy] = {}
        self._readers = 0
        self._turns = asyncio.Semaphore(_HASHED_AT_ONCE)

    async def check(self, found: Authorized) -> None:
        """Check a PDF's digest, and keep nothing."""
        pdf = await artifacts.open_pdf(self._store, found)
        if pdf.size <= PIECE_BYTES:
            await pdf.check()
            return
        with self._count_reader():
            async with self._turns:
                await pdf.check()

    @contextlib.asynccontextmanager
    async def open(self, found: Authorized) -> AsyncIterator[bytes | Copy]:
        """Give a PDF whose digest has been checked, for as long as the block lasts. Refuses if there is no room."""
        key = artifacts.artifact_key(found)
        pdf = await artifacts.open_pdf(self._store, found)
        if pdf.size <= PIECE_BYTES:
            pieces: list[bytes] = []
            await pdf.check(keep=pieces.append)
            yield b"".join(pieces)
            return
        with self._count_reader(), contextlib.ExitStack() as stack:
            if pdf.size > self._limit and key not in self._copies:
                # Whoever can write to the store could put an object of any size there, and fill the disk.
                self._check_room(pdf.size)
                async with self._turns:
                    await pdf.check()
                size, pdf = pdf.size, await artifacts.open_pdf(self._store, found)
                if pdf.size != size:
                    raise Problem(Reason.ARTIFACT_ALTERED)
            try:
                copy = stack.enter_context(self._share(key, pdf))
                del pdf  # If the copy was there already, this ends the read from the store.
                await asyncio.shield(copy.filled)
            except OSError:  # The store's own errors are Problems.
                raise _refuse("its temporary folder is full or cannot be written") from None
            yield copy

    @contextlib.contextmanager
    def _count_reader(self) -> Iterator[None]:
        if self._readers >= MAX_READERS:
            raise _refuse(f"this namespace has {MAX_READERS} under way")
        self._readers += 1
        try:
            yield
        finally:
            self._readers -= 1

    def _check_room(self, size: int) -> None:
        if self._copies and size + sum(copy.size for copy in self._copies.values()) > self._limit:
            raise _refuse(f"this namespace's downloads fill the {self._limit} bytes for them")

    def _share(self, key: str, pdf: OpenPdf) -> contextlib.AbstractContextManager[Copy]:
        """Join the readers of a PDF's copy, and start the copy if there is none."""
        if key not in self._copies:
            self._check_room(pdf.size)
            self._copies[key] = Copy(pdf, self._turns)
        return self._hold(key)

    @contextlib.contextmanager
    def _hold(self, key: str) -> Iterator[Copy]:
        copy = self._copies[key]
        if copy.readers >= MAX_READERS_OF_ONE:
            raise _refuse(f"this PDF has {MAX_READERS_OF_ONE} readers")
        copy.readers += 1
        try:
            yield copy
        finally:
            copy.readers -= 1
            if not copy.readers:
                self._copies.pop(key).close()
