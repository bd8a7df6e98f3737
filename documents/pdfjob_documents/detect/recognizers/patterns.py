"""A policy's own patterns. RE2 runs them, so that no pattern can take exponential time."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from pdfjob.resources.policy import Pattern
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.leftovers import keep_between_jobs

#: What RE2 may use for one pattern. It is enough for `\pL{2,100}`.
_PATTERN_BYTES = 2 * 2**20
#: RE2's instructions for all of a policy's patterns. They compile in about 3 s, and are the same on every machine.
MAX_INSTRUCTIONS = 4_000_000
#: A backstop for patterns that are slow to parse and yet small. It counts processor time, so load adds little.
MAX_COMPILE_SECONDS = 20


def _invalid(cause: str) -> Problem:
    return Problem(Reason.INVALID_POLICY, cause=cause)


def _compile(pattern: Pattern) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, _PATTERN_BYTES
    try:
        regex = re2.compile(pattern.regex, options)
    except (re2.error, UnicodeError) as error:
        if "pattern too large" in str(error):
            raise _invalid(f"the pattern {pattern.name} needs more than {_PATTERN_BYTES // 2**20} MiB") from None
        cause = f"the pattern {pattern.name} is not valid RE2, which has no look-around and no back-references"
        raise _invalid(cause) from None
    finally:
        re2.purge()  # It would keep the last 128, whatever their size.
    if regex.search(""):
        raise _invalid(f"the pattern {pattern.name} matches empty text")
    return regex


@keep_between_jobs
@lru_cache(maxsize=512)
def compiled(pattern: Pattern) -> Any:
    return _compile(pattern)


def check_cost(patterns: Iterable[Pattern]) -> None:
    """Refuse patterns that are invalid, or too costly together. One is in memory at a time."""
    instructions, began = 0, time.thread_time()
    for pattern in patterns:
        instructions += _compile(pattern).programsize
        if instructions > MAX_INSTRUCTIONS:
            raise _invalid(
                f"the patterns up to {pattern.name} compile to more than {MAX_INSTRUCTIONS} RE2 instructions; "
                r"a counted Unicode class such as \pL{2,100} takes 120000, and \pL+ takes 1200"
            )
        if time.thread_time() - began > MAX_COMPILE_SECONDS:
            raise _invalid(f"the patterns up to {pattern.name} take more than {MAX_COMPILE_SECONDS} s to compile")
