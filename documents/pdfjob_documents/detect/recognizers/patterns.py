"""A policy's own patterns. RE2 runs them, so that no pattern can take exponential time."""

from functools import lru_cache
from typing import Any

from pdfjob.resources.policy import Pattern
from pdfjob.resources.reasons import Problem, Reason


@lru_cache(maxsize=512)
def compiled(pattern: Pattern) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 2 * 2**20
    try:
        regex = re2.compile(pattern.regex, options)
    except (re2.error, UnicodeError):
        cause = f"the pattern {pattern.name} is not valid RE2, which has no look-around and no back-references"
        raise Problem(Reason.INVALID_POLICY, cause=cause) from None
    if regex.search(""):
        raise Problem(Reason.INVALID_POLICY, cause=f"the pattern {pattern.name} matches empty text")
    return regex
