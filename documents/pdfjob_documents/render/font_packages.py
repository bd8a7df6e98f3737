"""The Noto fonts for emoji and for scripts other than Latin, Greek and Cyrillic: where they are, and their download.

They are too large for the wheel. The image has them, and elsewhere a package is fetched when a document first needs
it. The sandbox's child has no network, so it says what it lacks, and the call is made again.
"""

import asyncio
import fcntl
import os
import shutil
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect.models.folder import models_folder

T = TypeVar("T")

#: Enough for the largest package at one megabit a second.
_DOWNLOAD_SECONDS = 1800


class FontPackage(NamedTuple):
    """One build of a conda-forge package. Another build, or other families, need a new transform version."""

    name: str
    build: str
    sha256: str
    megabytes: int
    families: tuple[str, ...]
    """Those that are kept, in the order in which they are tried."""

    @property
    def release(self) -> str:
        return f"{self.name}-{self.build}"


_SANS = (
    "Arabic, Hebrew, Thai, Armenian, Bengali, Canadian Aboriginal, Cherokee, Ethiopic, Georgian, Gurmukhi, Kannada, "
    "Khmer, Lao, Malayalam, Oriya, Sinhala, Tamil, Telugu, Thaana, Symbols, Symbols2, Math"
)
SCRIPTS = FontPackage(
    "font-ttf-noto",
    "20201206-h77eed37_0",
    "83883c2cdd941fbe2efe961e9723596a8380f6bb57dc942064b07e597d6df958",
    22,
    (
        *(f"Noto Serif {script}" for script in ("Devanagari", "Gujarati", "Tibetan")),  # It has no sans of these.
        *(f"Noto Sans {script}" for script in _SANS.split(", ")),
        "Noto Sans",
    ),
)
CJK = FontPackage(
    "font-ttf-noto-cjk",
    "2.004-h77eed37_0",
    "97d4d651cc6a0fce1f5f1fe093fd81454c4df919bbfd359f2044f56fd33618d1",
    180,
    ("Noto Sans CJK SC",),  # It has every region's forms, and the text's language chooses among them.
)
EMOJI = FontPackage(
    "font-ttf-noto-emoji",
    "2.034-h77eed37_0",
    "5efafa1a655a71c08bd68a02690faa2e072a542a9e505728546aacef5a9476ac",
    19,
    ("Noto Color Emoji",),
)
PACKAGES = (CJK, SCRIPTS, EMOJI)


def locate(package: FontPackage) -> Path:
    """Give the folder of a package's fonts: in the installation, as in the image, or else beside the models."""
    installed = _installed_folder(package)
    return installed if installed.is_dir() else models_folder() / "fonts" / package.release


def ready_folder(package: FontPackage) -> Path:
    """Return the folder of a package's fonts. Without it, the job waits."""
    folder = locate(package)
    if not os.access(folder, os.R_OK | os.X_OK):
        raise _lacking(package, "is not installed")
    return folder


async def with_fonts(call: Callable[[], Awaitable[T]], on_fetch: Callable[[FontPackage], object] | None = None) -> T:
    """Make a call to the sandbox, and make it again after fetching each package that it lacked."""
    untried = {package.name: package for package in PACKAGES}
    while True:
        try:
            return await call()
        except Problem as problem:
            package = untried.pop(str(problem.facts.get("package")), None)
            if problem.reason is not Reason.NO_FONT or package is None:
                raise
        if on_fetch:
            on_fetch(package)
        await asyncio.to_thread(fetch, package)


def fetch(package: FontPackage, folder: Path | None = None) -> None:
    """Download a package's fonts unless they are there. The folder appears whole or not at all."""
    folder = folder or locate(package)
    if folder.is_dir():
        return
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f".{package.name}.lock").open("w") as lock:
            # The slots of a worker start together. One downloads, and the others find the folder in their turn.
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                _install(package, folder)
    except OSError:
        raise _lacking(package, "cannot be written to its folder") from None


def install_all() -> None:
    """Put every package into the installation, as the Dockerfile does."""
    for package in PACKAGES:
        fetch(package, _installed_folder(package))


def _installed_folder(package: FontPackage) -> Path:
    return Path(sys.prefix, "share/pdfjob/fonts", package.release)


def _install(package: FontPackage, folder: Path) -> None:
    scratch = folder.with_name(f".{package.name}.part")
    shutil.rmtree(scratch, ignore_errors=True)  # what an interrupted fetch left
    (kept := scratch / "kept").mkdir(parents=True)
    try:
        asyncio.run(_download(package, scratch / "all"))
        wanted = {family.replace(" ", "").lower() for family in package.families}
        for file in (scratch / "all" / "fonts").iterdir():
            if file.stem.removesuffix("-VF").lower() in wanted:
                file.rename(kept / file.name)
        if (licences := scratch / "all" / "info" / "licenses").is_dir():
            licences.rename(kept / "licenses")
        kept.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


async def _download(package: FontPackage, target: Path) -> None:
    """Download and unpack a package, and check that it is the published file."""
    from rattler import Channel, Client  # Slow to import, and not needed once the fonts are there.
    from rattler.package_streaming import download_and_extract

    url = f"{Channel('conda-forge').base_url}noarch/{package.release}.tar.bz2"
    try:
        async with asyncio.timeout(_DOWNLOAD_SECONDS):
            digest, _ = await download_and_extract(Client.default_client(), url, target)
    except Exception:  # rattler's errors share no narrower base.
        raise _lacking(package, "could not be downloaded") from None
    if bytes(digest).hex() != package.sha256:
        raise _lacking(package, "came with another checksum than the published one")


def _lacking(package: FontPackage, cause: str) -> Problem:
    return Problem(Reason.NO_FONT, package=package.name, cause=cause)
