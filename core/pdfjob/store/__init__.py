"""A tenant's part of the object store: a folder, or an S3 prefix.

There is no overwrite. Every write is put-if-absent, whole, and durable before it returns.
"""

import asyncio
import contextlib
import errno
import os
import secrets
import stat
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import LocalStore, S3Store
from pydantic import ValidationError

from pdfjob.model import Model, canonical
from pdfjob.resources.reasons import Problem, Reason

#: Half-written files and probes. Whatever lingers here is rubbish.
SCRATCH = "scratch"
_PART_BYTES = 5 * 2**20  # The least that S3 takes.
_PIECE_BYTES = 2**20
M = TypeVar("M", bound=Model)
#: Gives an object's bytes from the start, each time it is called.
Chunks = Callable[[], Iterable[bytes]]


@dataclass(frozen=True)
class Stored:
    key: str
    modified: datetime

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]


@contextlib.contextmanager
def _errors_as_outage() -> Iterator[None]:
    """Raise whatever the store's library raises as `StoreUnavailable`, without its text."""
    try:
        yield
    except (BaseError, OSError) as error:
        cause = errno.errorcode.get(getattr(error, "errno", None) or 0, type(error).__name__)
        raise Problem(Reason.STORE_UNAVAILABLE, cause=cause) from None


async def _pieces_of(body: AsyncIterable[Any]) -> AsyncIterator[bytes]:
    with _errors_as_outage():
        async for piece in body:
            yield bytes(piece)


class Store:
    def __init__(self, objects: LocalStore | S3Store) -> None:
        self._objects = objects

    @staticmethod
    def open(url: str, namespace: str, **s3: Any) -> "Store":
        """Open a namespace's part of the store at a file:// or s3:// URL.

        S3's endpoint, region and credentials come from `s3`, or else from the usual AWS_ variables.
        """
        parts = urlsplit(url)
        with _errors_as_outage():
            if parts.scheme == "file":
                return _Folder(Path(unquote(parts.path), namespace))
            if parts.scheme != "s3":
                raise Problem(Reason.STORE_UNAVAILABLE, cause="its URL starts with neither file:// nor s3://")
            endpoint = s3.get("endpoint") or os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
            # Few retries: the job's own back-off is durable and visible, and holds no worker.
            backoff = {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=1), "base": 2}
            retries: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=10), "backoff": backoff}
            options: Any = {"allow_http": endpoint.startswith("http://"), "timeout": timedelta(seconds=60)}
            # A bulk delete is addressed to the bucket, which some servers refuse to credentials for one prefix.
            s3["disable_bulk_delete"] = True
            return Store(
                S3Store.from_url(f"{url.rstrip('/')}/{namespace}", client_options=options, retry_config=retries, **s3)
            )

    async def create(self, key: str, data: bytes) -> bool:
        """Write an object unless its key is taken. Returns False if it is.

        This very call may have taken it, when a retry follows a lost answer. `get_or_create` tells the two apart.
        """
        with _errors_as_outage():
            try:
                await self._objects.put_async(key, data, mode="create", use_multipart=False)
            except (AlreadyExistsError, PreconditionError):
                # S3 also says this of a rival write that is still under way, and may yet fail.
                await self._objects.head_async(key)
                return False
        return True

    async def upload(self, key: str, size: int, chunks: Chunks) -> None:
        """Write an object that may not fit in memory, under a random key: a write in parts cannot be put-if-absent."""
        if size <= _PART_BYTES:
            await self.create(key, b"".join(chunks()))
            return
        with _errors_as_outage():
            await self._objects.put_async(key, chunks(), use_multipart=True, chunk_size=_PART_BYTES, max_concurrency=2)

    async def get(self, key: str, *, first: int | None = None) -> bytes | None:
        """Read an object, or at most its `first` bytes. Returns None if there is none."""
        with _errors_as_outage(), contextlib.suppress(FileNotFoundError):
            if first is not None and first < (await self._objects.head_async(key))["size"]:
                return bytes(await self._objects.get_range_async(key, start=0, length=first))
            return bytes(await (await self._objects.get_async(key)).bytes_async())
        return None

    async def stream(self, key: str) -> AsyncIterator[bytes] | None:
        """Open an object, and give its bytes in pieces of about a megabyte. Returns None if there is none.

        A reader may stop at any point, and need close nothing: the connection goes with the iterator.
        """
        with _errors_as_outage(), contextlib.suppress(FileNotFoundError):
            return _pieces_of((await self._objects.get_async(key)).stream(min_chunk_size=_PIECE_BYTES))
        return None

    async def list(self, folder: str) -> AsyncIterator[Stored]:
        """Yield everything below a folder, in no particular order."""
        with _errors_as_outage():
            async for chunk in self._objects.list_async(folder, chunk_size=500):
                for each in chunk:
                    yield Stored(each["path"], each["last_modified"])

    async def list_keys(self, folder: str) -> Sequence[str]:
        """List every key below a folder that is small enough to hold in memory."""
        return [each.key async for each in self.list(folder)]

    async def delete(self, key: str) -> None:
        with _errors_as_outage(), contextlib.suppress(FileNotFoundError):
            await self._objects.delete_async(key)

    async def read(self, key: str, model: type[M]) -> M | None:
        """Read an object as a model. Returns None if there is none."""
        data = await self.get(key)
        return None if data is None else parse(data, model, key)

    async def get_or_create(self, key: str, proposal: M) -> M:
        """Write the proposal, or adopt what was there first."""
        if await self.create(key, canonical(proposal.wire())):
            return proposal
        winner = await self.read(key, type(proposal))
        if winner:
            return winner
        raise Problem(Reason.STORE_UNAVAILABLE, cause="an object vanished")

    async def check_conditional_put(self) -> None:
        """Refuse a store that ignores put-if-absent: on it, two workers could both send."""
        key = f"{SCRATCH}/probe-{secrets.token_hex(8)}"
        await self.create(key, b"first")
        honoured = not await self.create(key, b"second") and await self.get(key) == b"first"
        if not honoured:
            raise Problem(Reason.STORE_UNSAFE)
        await self.delete(key)


def parse(data: bytes, model: type[M], key: str) -> M:
    try:
        return model.model_validate_json(data)
    except ValidationError:
        raise Problem(Reason.RECORD_UNREADABLE, key=key) from None


class _Folder(Store):
    """A store in a folder. It reads and writes by itself, because obstore never syncs a folder and follows links."""

    def __init__(self, root: Path) -> None:
        root.mkdir(exist_ok=True)
        self._root = root.resolve()
        super().__init__(LocalStore(self._root, automatic_cleanup=True))

    def _path(self, key: str) -> Path:
        path = self._root / key
        if os.path.realpath(path) != str(path):  # The operator sees every tenant's folder.
            raise Problem(Reason.STORE_UNAVAILABLE, cause="a key leads through a symbolic link")
        return path

    def _create(self, key: str, chunks: Chunks) -> bool:
        """Write a scratch file, sync it, and link it into place. The link is the put-if-absent."""
        path, scratch = self._path(key), self._path(SCRATCH)
        scratch.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=scratch) as file:
            file.writelines(chunks())
            file.flush()
            os.fchmod(file.fileno(), 0o660)
            os.fsync(file.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(file.name, path)
                created = True
            except FileExistsError:
                created = False
        # The loser syncs too: it is about to rely on what the winner may not have synced yet.
        for folder in path.parents[: key.count("/") + 1]:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return created

    async def _write(self, key: str, chunks: Chunks) -> bool:
        with _errors_as_outage():
            for _ in range(5):  # A deletion elsewhere may take away a folder that it has just emptied.
                with contextlib.suppress(FileNotFoundError):
                    return await asyncio.to_thread(self._create, key, chunks)
            return await asyncio.to_thread(self._create, key, chunks)

    async def create(self, key: str, data: bytes) -> bool:
        return await self._write(key, lambda: [data])

    async def upload(self, key: str, size: int, chunks: Chunks) -> None:
        await self._write(key, chunks)

    def _get(self, key: str, first: int | None) -> bytes | None:
        try:
            with self._path(key).open("rb") as file:
                if first is None:
                    return file.read()
                return file.read(min(first, os.fstat(file.fileno()).st_size))  # `read` allocates all that is asked for.
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            self._root.stat()  # A volume that has gone away is an outage, not an empty store.
            return None

    async def get(self, key: str, *, first: int | None = None) -> bytes | None:
        with _errors_as_outage():
            return await asyncio.to_thread(self._get, key, first)

    def _stat(self, key: str) -> os.stat_result | None:
        try:
            found = self._path(key).stat()
        except (FileNotFoundError, NotADirectoryError):
            self._root.stat()  # A volume that has gone away is an outage, not an empty store.
            return None
        return found if stat.S_ISREG(found.st_mode) else None

    def _read_piece(self, key: str, start: int, opened: os.stat_result) -> bytes:
        """Open the file anew for each piece, so that a reader that stops early holds no descriptor."""
        with self._path(key).open("rb") as file:
            file.seek(start)
            piece, now = file.read(_PIECE_BYTES), os.fstat(file.fileno())
        if (now.st_ino, now.st_size, now.st_mtime_ns) != (opened.st_ino, opened.st_size, opened.st_mtime_ns):
            raise Problem(Reason.STORE_UNAVAILABLE, cause="an object changed while it was read")
        return piece

    async def _read_pieces(self, key: str, opened: os.stat_result) -> AsyncIterator[bytes]:
        with _errors_as_outage():
            for start in range(0, opened.st_size, _PIECE_BYTES):
                yield await asyncio.to_thread(self._read_piece, key, start, opened)

    async def stream(self, key: str) -> AsyncIterator[bytes] | None:
        with _errors_as_outage():
            opened = await asyncio.to_thread(self._stat, key)
        return None if opened is None else self._read_pieces(key, opened)

    async def delete(self, key: str) -> None:
        self._path(key)  # Refuses a symbolic link.
        await super().delete(key)
