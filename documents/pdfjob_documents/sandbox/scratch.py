"""The one folder that a child may write to.

The parent holds a lock on it. A parent that is killed cannot remove its folder, which may hold part of a document,
so making a new one also removes those that nobody holds.
"""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_PREFIX = "pdfjob-sandbox-"


class Scratch:
    def __init__(self) -> None:
        # It gets the name that others sweep only once it is locked.
        unlocked = Path(tempfile.mkdtemp(prefix=f".{_PREFIX}"))
        self._lock = _lock(unlocked)
        self.path = unlocked.rename(unlocked.with_name(unlocked.name.removeprefix(".")))
        for other in self.path.parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                _remove(other, _lock(other))

    def is_empty(self) -> bool:
        try:
            return not any(self.path.iterdir())
        except OSError:
            return False

    def remove(self) -> None:
        _remove(self.path, self._lock)


def empty(folder: Path) -> None:
    for entry in folder.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _lock(folder: Path) -> int:
    """Lock a folder, and return the descriptor that holds the lock. Raise OSError if another holds it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove(folder: Path, lock: int) -> None:
    """Remove a locked folder if it is this user's, and release the lock."""
    if os.fstat(lock).st_uid == os.geteuid():
        shutil.rmtree(folder, ignore_errors=True)
    os.close(lock)
