"""Pictures of pages on disk. They may show personal data, so only their owner can read them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path


def name_pages(pictures: Sequence[bytes], prefix: str = "") -> dict[str, bytes]:
    """Give each page's picture a file name that sorts in the order of the pages."""
    width = len(str(len(pictures)))
    return {f"{prefix}page-{number:0{width}}.png": picture for number, picture in enumerate(pictures, 1)}


def find_pages(folder: Path, prefix: str) -> list[Path]:
    """Find the pictures that an earlier run wrote under this prefix."""
    pattern = re.compile(rf"{re.escape(prefix)}page-\d+\.png")
    return [path for path in folder.glob("*.png") if pattern.fullmatch(path.name)]


def write_private(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write new files that are never readable by others, not even for a moment."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, data in files.items():
        with os.fdopen(os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
