"""Where an exception came from, in a form that is safe to log: files, lines and functions, and no text or values."""

import re
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pdfjob.resources.reasons import Problem, Reason

#: The innermost frames are kept. A runaway recursion has a thousand.
MAX_FRAMES = 40
#: What a file's, function's or exception's name may look like. The sandbox's parent refuses any other.
NAME_PATTERN = r"^[-\w./<> ]{1,120}$"


class Frame(NamedTuple):
    file: str
    line: int
    function: str


def safe_name(name: str) -> str:
    """Make a name fit `NAME_PATTERN`."""
    return re.sub(r"[^-\w./<> ]", "_", name, flags=re.ASCII)[-120:] or "_"


def extract_frames(error: BaseException) -> list[Frame]:
    """List the exception's frames, outermost first. A file is named with its folder, and no more of its path."""
    frames = list(traceback.walk_tb(error.__traceback__))[-MAX_FRAMES:]
    return [
        Frame(
            safe_name("/".join(Path(frame.f_code.co_filename).parts[-2:])), line or 0, safe_name(frame.f_code.co_name)
        )
        for frame, line in frames
    ]


def internal_error(error: str, frames: Sequence[Frame]) -> Problem:
    """Make the `InternalError` for an exception of that type's name."""
    location = f"{frames[-1].file}:{frames[-1].line}" if frames else "an unknown place"
    problem = Problem(Reason.INTERNAL_ERROR, error=error, location=location)
    problem.stack = tuple(f"{frame.file}:{frame.line} in {frame.function}" for frame in frames)
    return problem


def as_problem(error: BaseException) -> Problem:
    """Return a Problem as it is, and any other exception as our own fault."""
    return error if isinstance(error, Problem) else internal_error(type(error).__name__, extract_frames(error))
