"""What can be said against a job's sources from their sizes alone. The gateway and the sandbox both check it."""

from collections.abc import Sequence

from pdfjob.resources.reasons import Problem, Reason


def check_sources(sizes: Sequence[int], *, max_bytes: int, has_template: bool) -> None:
    """Raise if the sources are too large together, if one is empty, or if there are too few or too many."""
    if sum(sizes) > max_bytes:
        raise Problem(Reason.TOO_LARGE, limit=max_bytes)
    for number, size in enumerate(sizes, 1):
        if not size:
            raise Problem(Reason.EMPTY_FILE, source=number)
    if has_template and len(sizes) != 1:
        raise Problem(Reason.WRONG_SOURCES, count=len(sizes), expected="exactly one: the template's JSON")
    if not sizes:
        raise Problem(Reason.WRONG_SOURCES, count=0, expected="at least one")
