"""Notices a pattern that RE2 accepts but that cannot mean what was typed, and so would silently match nothing.

Each cause says how to write the pattern, also for the rare case in which it was meant. None quotes the pattern.
"""

import re

_CLASS = r"\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]"
_PART = re.compile(rf"\\Q.*?(?:\\E|\Z)|\\[pPx]\{{[^}}]*\}}|\\.|{_CLASS}", re.DOTALL)
#: What YAML makes of these escapes between double quotes. Its \t, \n, \r, \f and \v mean the same to RE2.
_YAML_ESCAPES = {"\b": "b", "\0": "0", "\a": "a", "\x1b": "e", "\x85": "N", "\u2028": "L", "\u2029": "P"}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u2028\u2029]")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
_QUOTED = re.compile(
    r"\s*(?:[“”„](?P<a>[^“”„]+)[“”]|[‘’‚](?P<b>[^‘’‚]+)[‘’]|\"(?P<c>[^\"]+)\"|'(?P<d>[^']+)'|`(?P<e>[^`]+)`)\s*"
)
#: Between quotes, this is a search for quoted words.
_ANY_WORDS = re.compile(r"(?:\\[wSsp]L?|\[[^\]\d]*\]|\{[\d,L]*\}|\(\?:|[.*+?() ])+")
_SOURCE_CODE = re.compile(
    r"\s*(?:(?:r|R|rb|br|@|r#)([\"']).*\1#?|(?:re\.compile|new RegExp|RegExp)\(.*\))\s*", re.DOTALL
)
_SLASHES = re.compile(r"\s*(?:(?:qr)?/[^/]+/[gimsuxy]{0,4}|([~#])[^~#]+\1[imsux]{1,3})\s*")
_DOUBLED = re.compile(r"(?<!\\)\\\\(?:[dws](?![a-z])|[DWS][+*{]|b(?![a-z])|p[{L]|\.(?![*+?{]))|\A(?:\(\?\w+\))?\\\\b")
_SINGLE = re.compile(r"(?<!\\)(?:\\\\)*\\[^\\]")
_TYPOGRAPHIC_RANGE = re.compile(r"0[–—−]9|a[–—−]z|A[–—−]Z")


def find_slip(regex: str) -> str | None:
    """Say what is wrong with a pattern, as the rest of a sentence that names it, or return None."""
    # Each escape and class becomes one sign, so that what is left is RE2's own syntax.
    bare = _PART.sub(lambda part: "0" if part[0] in (r"\d", "[0-9]") else "_", regex)
    classes = [part for part in _PART.findall(regex) if part[0] == "["]
    return _find_slip_in_yaml(regex, bare) or _find_wrapping(regex, bare) or _find_slip_in_syntax(regex, bare, classes)


def _find_slip_in_yaml(regex: str, bare: str) -> str | None:
    if control := _CONTROL.search(regex):
        if control[0] in _YAML_ESCAPES:
            return (
                f"holds a control character, which is what \\{_YAML_ESCAPES[control[0]]} means between double quotes; "
                "use single quotes in YAML, or a doubled backslash in JSON"
            )
        return rf"holds a control character; if it is meant, write \x{{{ord(control[0]):X}}}"
    if invisible := _INVISIBLE.search(bare):
        return rf"holds an invisible character; type it again, or write \x{{{ord(invisible[0]):X}}} if it is meant"
    if regex.endswith("\n") or re.search(r"[|(]\n|\n[|)]|\n  ", bare):
        return r"holds a line end from a YAML block; write it on one line in single quotes, with \n if one is meant"
    return None


def _find_wrapping(regex: str, bare: str) -> str | None:
    if _SOURCE_CODE.fullmatch(regex):
        return 'is written as source code, such as r"..."; give only what stands between the quotes'
    quoted = _QUOTED.fullmatch(regex)
    if quoted and not _ANY_WORDS.fullmatch(quoted[quoted.lastindex or 0]):
        kind = "curly quotes" if quoted["a"] or quoted["b"] else "a second pair of quotes"
        return f"stands in {kind}; use one pair of straight single quotes, and put a quote that is meant in [ ]"
    if _SLASHES.fullmatch(bare):
        return "has delimiters, as in /.../i; leave them out, and write (?i) for i or [/] for a slash that is meant"
    return None


def _find_slip_in_syntax(regex: str, bare: str, classes: list[str]) -> str | None:
    if _DOUBLED.search(regex) and not _SINGLE.search(regex):
        return r"has doubled backslashes; write \d and not \\d in single quotes, or [\\] for a backslash that is meant"
    if re.search(r"\{(?: *,\d+ *| +\d+(?:, *\d*)? *|\d+(?: +,? *\d*|, +\d*|,\d+ +|-\d+) *)\}", bare):
        return r"has a count that RE2 reads as plain text; write it as {0,5} or {3,5}, or \{ for a brace that is meant"
    if re.search(r"\$ ?[0-9]", bare):
        return r"has a digit after $, which means the end of a line; write \$ for a dollar sign"
    if any(re.fullmatch(r"\[:(?:alnum|alpha|digit|lower|upper|space|word|xdigit|punct):\]", each) for each in classes):
        return "has a named class outside brackets; write [[:digit:]] and not [:digit:]"
    if any(map(_TYPOGRAPHIC_RANGE.search, classes)):
        return "has a range with a typographic dash; write [0-9] with a plain hyphen"
    return None
