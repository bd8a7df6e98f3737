"""Email, IP and web addresses. All text here is folded."""

import ipaddress
import re
from collections.abc import Iterator

from pdfjob_documents.detect.labels import DIRECTLY, LabelPattern
from pdfjob_documents.detect.lookalikes import is_a_file_or_package
from pdfjob_documents.detect.views import UNSPACED

_WRAP = r"[ \t]{0,2}\r?\n[ \t]{0,8}"
_AT = re.compile(r"@|%40|[\[(]at[\])]")
# Read backwards from the @, so that a long word costs nothing unless an @ follows it.
_LOCAL_PART_REVERSED = re.compile(r"\s{0,3}(?:[\w.%+-]|(?<=\w)'(?=\w)|(?<=\w) {0,8}\n\r? ?(?=[-_]\w)){1,96}")
# A Chinese keyboard types its own full stop, which elsewhere ends the sentence.
_DOT = r"(?:\.|。(?=(?:com|net|org|cn|jp)(?![a-z]))| ?[\[(]dot[\])] ?)"
_TOP_LEVEL = r"(?:xn--[a-z\d-]+|[^\W\d_]{2,24})"
_DOMAIN = re.compile(rf"\s{{0,3}}(?:[\w-]{{1,63}}+{_DOT}){{1,8}}{_TOP_LEVEL}(?:-{_WRAP}[\w-]+(?:\.\w+)+)?")
_WRAPPED_DOMAIN = re.compile(
    rf"[\w.-]{{1,63}}+{_WRAP}(?:(?<=\s)\.?(?:[\w-]{{1,63}}+\.){{1,8}}{_TOP_LEVEL}|\.?(?:com|org|net|edu|gov|om|rg)\b)"
    rf"|[\w-]{{1,63}}+(?:\.{_WRAP}| \. ?|\. (?=com\b|org\b|net\b))[a-z]{{2,3}}\b"
)
#: These scripts set no space before or after a Latin word. Hebrew, Arabic and India's join affixes to one.
_CLINGING = re.compile(rf"[{UNSPACED}\u0590-\u06ff\u0900-\u0dff]")

_IPV4 = re.compile(r"(?=\d)(?<!\w)(?<![\d.]\.)(?<!\bv\.)\d{1,3}(?:\.(?:\r?\n)?\d{1,3}){3}(?!\w|\.\d)", re.ASCII)
_IPV6 = re.compile(r"(?<![\w])(?:[\da-f]{0,4}:){2,7}(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{1,4}|:|(?<=::))(?!\w)", re.ASCII)
_VERSION = LabelPattern(r"version|ver|v|release|build|firmware|section|clause", then=DIRECTLY)

# Chinese or Thai is part of a link only where it begins a segment or a value. Elsewhere the sentence has gone on.
_URL_TAIL = (
    rf"(?:[^\s<>\"\u3001-\u3011{UNSPACED}]|(?<=[-/=#_+])[{UNSPACED}]+|(?<=[-/?&=_]){_WRAP}(?=[\w%-]*+[/?&=.]\w))*"
)
_URL = re.compile(
    rf"(?<![a-z\d_@.-])(?:(?:(?:https?|s?ftp)://|www\.)(?:{_WRAP})?(?:[{UNSPACED}]+|\w){_URL_TAIL}"
    r"|(?:[a-z\d-]{1,63}+\.){1,6}(?:(?:com|org|net|edu|gov|info|biz|io|dev|app|co|uk|de|fr|nl|eu|ca|au|ch)(?![a-z\d_@-])"
    rf"(?:[/?]{_URL_TAIL})?|[a-z]{{2,12}}/\w{{3}}{_URL_TAIL}))"
)


def find_emails(text: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each email address, even if it is wrapped, spaced or written with [at] and [dot]."""
    latin = ""
    for at in _AT.finditer(text):
        # An address is in another script only if it is none without it.
        latin = latin or (text if text.isascii() else _CLINGING.sub(";", text))
        before = slice(max(0, at.start() - 128), at.start())
        local = _LOCAL_PART_REVERSED.match(latin[before][::-1]) or _LOCAL_PART_REVERSED.match(text[before][::-1])
        domain = _match_domain(latin, at.end()) or _match_domain(text, at.end())
        if not local or not domain or is_a_file_or_package(domain[0]):
            continue
        # "follow @shop.example" has a space on one side only; a spaced or wrapped address has not.
        if at[0] == "@" and local[0].startswith(" ") and not domain[0].startswith(" "):
            continue
        yield at.start() - len(local[0].rstrip(".-")), domain.end()


def _match_domain(text: str, start: int) -> re.Match[str] | None:
    return _DOMAIN.match(text, start) or _WRAPPED_DOMAIN.match(text, start)


def find_ips(text: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each IPv6 address, and of each IPv4 address that is not labelled as a version or a section."""
    for match in _IPV4.finditer(text):
        if all(int(part) < 256 for part in match[0].split(".")) and not _VERSION.precedes(text, match.start()):
            yield match.span()
    # An IPv6 address has seven colons unless it is shortened with two.
    if "::" in text or text.count(":") >= 7:
        yield from (match.span() for match in _IPV6.finditer(text) if _is_ipv6(match[0]))


def _is_ipv6(written: str) -> bool:
    """Tell whether text is a valid IPv6 address with a decimal digit in it, which leaves out the likes of "a::b"."""
    try:
        ipaddress.IPv6Address(written)
    except ValueError:
        return False
    return any(map(str.isdigit, written))


def find_urls(text: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each web address, without the punctuation that follows it."""
    for match in _URL.finditer(text):
        yield match.start(), match.start() + len(match[0].rstrip(".,;:!?')]}”»"))
