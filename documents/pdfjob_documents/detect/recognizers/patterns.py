"""A policy's own patterns. RE2 runs them, so that no pattern can take exponential time."""

import re
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from pdfjob.resources.policy import Pattern
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect.pattern_slips import find_slip
from pdfjob_documents.leftovers import keep_between_jobs

#: What RE2 may use for one pattern. It is enough for `\pL{2,100}`.
_PATTERN_BYTES = 2 * 2**20
#: RE2's instructions for all of a policy's patterns. They compile in about 3 s, and are the same on every machine.
MAX_INSTRUCTIONS = 4_000_000
#: A backstop for patterns that are slow to parse and yet small. It counts processor time, so load adds little.
MAX_COMPILE_SECONDS = 20
#: What other engines have and RE2 lacks.
_LACKS = {
    r"\(\?<?[=!]": "look-around; match the label too, or use \\b",
    r"\\[1-9]|\\k<|\(\?P=": "back-references",
    r"[*+?}]\+|\(\?>": "possessive repeats or atomic groups",
    r"\\u[0-9a-fA-F]{4}": r"\u; write \x{00e9}",
    r"\\Z": r"\Z; write $",
    r"\(\?[a-z]*x": "(?x)",
}
#: It has each kind of place at which a pattern could match nothing: by a letter, a digit, a sign and a line end.
_EVERY_PLACE = "ab 12 --\n\nZ"


def _invalid(cause: str) -> Problem:
    return Problem(Reason.INVALID_POLICY, cause=cause)


def _compile(pattern: Pattern) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, _PATTERN_BYTES
    try:
        regex = re2.compile("(?m)" + pattern.regex, options)
    except (re2.error, UnicodeError) as error:
        if "pattern too large" in str(error):
            raise _invalid(f"the pattern {pattern.name} needs more than {_PATTERN_BYTES // 2**20} MiB") from None
        raise _invalid(f"the pattern {pattern.name} {_explain(pattern.regex, error)}") from None
    finally:
        re2.purge()  # It would keep the last 128, whatever their size.
    if regex.search(""):
        raise _invalid(f"the pattern {pattern.name} matches empty text")
    return regex


def _explain(regex: str, error: Exception) -> str:
    """Say why RE2 refused a pattern. Its own message goes on to quote the pattern, which may name someone."""
    for sign, lack in _LACKS.items():
        if re.search(sign, regex):
            return f"is not valid RE2, which has no {lack}"
    message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else "it is not Unicode"
    return f"is not valid RE2: {message.partition(':')[0]}"


@keep_between_jobs
@lru_cache(maxsize=512)
def compiled(pattern: Pattern) -> Any:
    return _compile(pattern)


def check_all(patterns: Iterable[Pattern]) -> None:
    """Refuse patterns that are invalid, mistyped, or too costly together. One is in memory at a time."""
    instructions, began = 0, time.thread_time()
    for pattern in patterns:
        if slip := find_slip(pattern.regex):
            raise _invalid(f"the pattern {pattern.name} {slip}")
        regex = _compile(pattern)
        if not all(match[0] for match in regex.finditer(_EVERY_PLACE)):
            raise _invalid(f"the pattern {pattern.name} matches empty text")
        instructions += regex.programsize
        if instructions > MAX_INSTRUCTIONS:
            raise _invalid(
                f"the patterns up to {pattern.name} compile to more than {MAX_INSTRUCTIONS} RE2 instructions; "
                r"a counted Unicode class such as \pL{2,100} takes 120000, and \pL+ takes 1200"
            )
        if time.thread_time() - began > MAX_COMPILE_SECONDS:
            raise _invalid(f"the patterns up to {pattern.name} take more than {MAX_COMPILE_SECONDS} s to compile")
