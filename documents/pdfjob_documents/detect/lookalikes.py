"""What has the digits of a phone or a card, or the shape of an email, and is none. All text here is folded."""

import re

_UUID = r"[\da-f]{8}(?:-\s{0,2}[\da-f]{4}){3}-\s{0,2}[\da-f]{12}"
# Letters in three places, or eight of them, tell a hash from a number with a prefix and a suffix.
_HASH = r"(?=(?:\d*+[a-f]++){3}|(?:\d*+[a-f]){8})[\da-f]{24,}+"
_DAY, _MONTH, _YEAR = r"(?:3[01]|[12]\d|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:19|20)\d\d"
_DAY_AND_MONTH = rf"(?:{_DAY}[./]{_MONTH}|{_MONTH}/{_DAY})"
_DATE = (
    rf"(?:{_YEAR}[-./]{_MONTH}[-./]{_DAY}|(?:{_DAY}-{_MONTH}|{_MONTH}-{_DAY})-{_YEAR}"
    rf"|{_DAY_AND_MONTH}[./](?:{_YEAR}|\d\d)|{_MONTH}[./]{_YEAR}|{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d)"
)
_DATE_RANGE = rf"(?<!\d[-./])(?:{_DATE}|{_DAY_AND_MONTH}\.?|{_DAY}\.) ?- ?{_DATE}(?![-./]\d)"
_NO_ONES_NUMBER = re.compile(rf"(?<![a-z\d])(?=[\da-f][\da-f./-])(?:{_UUID}|{_HASH}|{_DATE_RANGE})(?![a-z\d])")
#: None of these endings is a top-level domain. The rest of "ann@example.com.pdf" is still an address.
_FILE_OR_PACKAGE = re.compile(
    r"[\w-]+(?:\.min|\.9)?\.(?:png|jpe?g|gif|svg|webp|avif|heic|ico|bmp|tiff?|pdf|css|js|json|service|socket|timer)"
    r"|[v^~]?\d+(?:\.\d+)+(?:x|[-.](?:alpha|beta|rc|dev|next|canary)[\w.-]*)?(?:\.(?:png|jpe?g|gif|svg|webp|avif|tgz|js|min))*"
)
_DECIMALS = re.compile(r",\d\d?(?![\d,])")
_WHOLE_PART = re.compile(r"(?<![\w,./-])\d{1,3},\Z")


def mask_numbers(text: str) -> str:
    """Overwrite each UUID, hash and range of dates, so that no part of one passes for a person's number."""
    return _NO_ONES_NUMBER.sub(lambda match: "~" * len(match[0]), text)


def is_a_file_or_package(domain: str) -> bool:
    """Tell whether what follows an @ is that of "logo@2x.png" or "parser@1.2.0-beta.rc"."""
    return bool(_FILE_OR_PACKAGE.fullmatch(domain))


def has_a_decimal_comma(text: str, start: int, end: int) -> bool:
    """Tell whether a comma joins these digits to more of one figure. Between two commas, they are a cell of a row."""
    if text.endswith(",", 0, start):
        return not text.startswith(",", end) and bool(_WHOLE_PART.search(text, max(start - 4, 0), start))
    return bool(_DECIMALS.match(text, end))
