"""Notices a pattern that RE2 accepts but that cannot mean what was typed, and so would silently match nothing.

Each cause says how to write the pattern, also for the rare case in which it was meant. None quotes the pattern.
"""

import re

_CLASS = r"\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]"
_PART = re.compile(rf"\\Q.*?(?:\\E|\Z)|\\[pPx]\{{[^}}]*\}}|\\.|{_CLASS}", re.DOTALL)
#: What YAML makes of these escapes between double quotes. Its \t, \n, \r, \f and \v mean the same to RE2.
_YAML_ESCAPES = {"\b": "b", "\0": "0", "\a": "a", "\x1b": "e", "\x85": "N", "\u2028": "L", "\u2029": "P"}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u2028\u2029]")
_INVISIBLE = re.compile("[\xa0\u200b\u200e\u200f\u2060\ufeff]")
_FLAGS = re.compile(r"\A\(\?[imsU]+\)")
_QUOTED = re.compile(
    r"\s*(?:[“”„«](?P<a>[^“”„«»]+)[“”»]|[‘’‚](?P<b>[^‘’‚]+)[‘’]|\"(?P<c>[^\"]+)\"|'(?P<d>[^']+)'|`(?P<e>[^`]+)`),?\s*"
)
#: An editor may curl only one of a pair.
_HALF_CURLED = re.compile(r"[“„][^“”„\"]+\"?|\"[^“”„\"]+”|‘[^‘’']+'?|'[^‘’']+’")
#: Between quotes, this is a search for quoted words.
_ANY_WORDS = re.compile(r"(?:\\[wSsp]L?|\[[^\]\d]*\]|\{[\d,L]*\}|\(\?:|[.*+?() ])+")
_SOURCE_CODE = re.compile(
    r"\s*(?:(?:r|R|rb|br|@|r#)([\"']).*\1#?|(?:re\.compile|new RegExp|RegExp)\(.*\))\s*", re.DOTALL
)
_SLASHES = re.compile(r"\s*(?:(?:qr|m)?/[^/]+/[gimsuxy]{0,4}|.+/(?:g?i|ig)|/.+/gm?|([~#])[^~#]+\1[imsux]{1,3})\s*")
_DOUBLED = re.compile(r"(?<!\\)\\\\(?:[dws](?![a-z])|[DWS][+*{]|b(?![a-z])|p[{L]|\.(?![*+?{]))|\A(?:\(\?\w+\))?\\\\b")
_SINGLE = re.compile(r"(?<!\\)(?:\\\\)*\\[^\\]")
#: A count's opening after an escape or a class, with no valid end.
_BROKEN_COUNT = re.compile(r"[0_](?:\{\d++(?!(?:,\d*)?\})|｛\d)")
#: An escape or a class that is no character, or that may be a line end.
_MAY_END_A_LINE = re.compile(r"\\[nrsvfWDPpxbBAzQ\d]|\[\^|\[:|\n")
#: How other tools' habits and other keyboards show in a pattern, each with its cause.
_HABITS = (
    (r"(?<!\\)[/¥￥₩＼][dw](?:\+|\{\d)", r"has another sign in place of a backslash; write \d and not /d"),
    (r"(?:\\[dw]|\])\\\{\d+,?\d*\\\}", r"has a count as grep writes one; write {6} and not \{6\}"),
    (r"\A\(i\?\)|\(\?i\)\Z", "has a flag that does nothing; write (?i) at its start"),
    (r"\A[A-Za-z][A-Za-z:#_-]+\*\Z", r"ends in a wildcard, but * repeats the sign before it; write \S* or \d+"),
    (r"\A[A-Za-z -]*#{3}[# -]*\Z", r"has # for a digit; write \d, or [#] for a sign that is meant"),
)
_TYPOGRAPHIC_RANGE = re.compile(r"0[–—−]9|a[–—−]z|A[–—−]Z")


def find_slip(regex: str) -> str | None:
    """Say what is wrong with a pattern, as the rest of a sentence that names it, or return None."""
    # Each escape and class becomes one sign, so that what is left is RE2's own syntax.
    bare = _PART.sub(lambda part: "0" if part[0] in (r"\d", "[0-9]") else "_", regex)
    classes = [part for part in _PART.findall(regex) if part[0] == "["]
    return (
        _find_slip_in_yaml(regex, bare)
        or _find_wrapping(_FLAGS.sub("", regex), _FLAGS.sub("", bare))
        or _find_slip_in_syntax(regex, bare, classes)
        or _find_stranded_anchor(regex)
        or next((cause for habit, cause in _HABITS if re.search(habit, regex)), None)
    )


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
    if _HALF_CURLED.fullmatch(bare) and _HALF_CURLED.fullmatch(regex):
        return "has a curly quote without its pair; use straight single quotes, and put a quote that is meant in [ ]"
    if _SLASHES.fullmatch(bare):
        return "has delimiters, as in /.../i; leave them out, and write (?i) for i or [/] for a slash that is meant"
    return None


def _find_slip_in_syntax(regex: str, bare: str, classes: list[str]) -> str | None:
    if _DOUBLED.search(regex) and not _SINGLE.search(regex):
        return r"has doubled backslashes; write \d and not \\d in single quotes, or [\\] for a backslash that is meant"
    is_spaced = re.search(r"\{(?: *,\d+ *| +\d+(?:, *\d*)? *|\d+(?: +,? *\d*|, +\d*|,\d+ +|-\d+) *)\}", bare)
    if is_spaced or _BROKEN_COUNT.search(bare):
        return r"has a count that RE2 reads as plain text; write it as {0,5} or {3,5}, or \{ for a brace that is meant"
    if any(re.search(r"(?<!\\[pPx])\{\d+,?\d*\}", each) for each in classes):
        return r"has a count inside brackets, where it is plain text; write [0-9]{6} and not [0-9{6}]"
    if any(re.fullmatch(r"\[:(?:alnum|alpha|digit|lower|upper|space|word|xdigit|punct):\]", each) for each in classes):
        return "has a named class outside brackets; write [[:digit:]] and not [:digit:]"
    if any(map(_TYPOGRAPHIC_RANGE.search, classes)):
        return "has a range with a typographic dash; write [0-9] with a plain hyphen"
    return None


def _find_stranded_anchor(regex: str) -> str | None:
    """Notice a $ that a character must follow on its line, or a ^ that one must precede."""
    spaced = re.sub(r"\\s[?*]", " ", regex)  # as in "$\s?\d+", where no line end is meant
    signs = _PART.sub(lambda part: "~" if _MAY_END_A_LINE.search(part[0]) else "0", spaced)
    if re.search(r"\$ ?[0-9A-Za-z](?![?*]|\{0)", signs):
        return r"has text after $, which means the end of a line; write \$ for a dollar sign"
    if re.search(r"[0-9A-Za-z]\+?\^", signs):
        return r"has text before ^, which means the start of a line; write \^ for the sign, or [^x] for all but x"
    return None
