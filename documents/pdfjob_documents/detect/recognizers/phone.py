"""Telephone numbers. The less a number's own spelling says, the more its neighbouring words must."""

import re
from collections.abc import Iterator

import phonenumbers

from pdfjob_documents.detect.labels import BUSINESS_NUMBER, FILLER, LabelPattern

_SEPARATOR = r"(?:[ \t]?[-./][ \t]?(?:\r?\n)?|[ \t]{0,2}\r?\n[ \t]{0,8}|[ \t]{1,2})"
_GROUP = r"(?:\( ?\+?\d{1,5} ?\)|\d++)"
_RUN = re.compile(rf"(?=[+(\d])(?<![\d+])(?:\+ ?)?{_GROUP}(?:{_SEPARATOR}?{_GROUP})*+")
_GROUPS = re.compile(rf"(?:\+ ?)?{_GROUP}")
_EXTENSION = re.compile(r",? ?(?:x|ext\.?|extension) ?\d{1,6}\b")
_NORTH_AMERICAN = re.compile(r"(?:(?:00)?1[-. ]?)?(?:\(\d{3}\)[-.\s]*\d{3}[-.\s]*|\d{3} ?[-./]\s*\d{3} ?[-.]\s*)\d{4}")
_DATE = r"(?:(?:19|20)\d\d[-./][01]?\d[-./][0-3]?\d|[0-3]?\d[-./][0-3]?\d[-./](?:19|20)\d\d)"
_SOMETHING_ELSE = re.compile(
    rf"(?:.*\s)?{_DATE}(?:[\s-].*)?|(?:.*\s)?\d+\.\d\d(?:\s.*)?|(?:(?:19|20)\d\d[-/\s]*)+|\d{{5}}-\d{{4}}"
    r"|\d{3}-\d\d-\d{4}|(?:[12]?\d?\d\.){3}[12]?\d?\d|(?:\d\s+)+\d|[0-3]\d[./][01]\d[./]\d\d\s.*"
    r"|[0-3]?\d[./][0-3]?\d\.? ?- ?[0-3]?\d[./][0-3]?\d(?:[./]\d{2,4})?(?:\s*\n.*)?"  # a range of dates
    r"|[0-3]\d-[0-3]\d-\d\d\s*\n.*|(?:[0-3]?\d[./][0-3]?\d\.?\s+)+[0-3]?\d[./][0-3]?\d",  # a column of dates
    re.DOTALL,
)
_GOES_ON = re.compile(r"[a-z%]|[,:]\d\d?(?!\d)| ?(?:[€$£]|(?:usd|eur|gbp)\b)")
_IN_A_CODE = re.compile(r"(?:[a-z_#/]|[a-z]-|\d[,:])\Z")
_KINDS = r"(?:tele|cell|smart)?phones?|tel|telefon[eo]?|mobile?|mob|cell|fax|landline|whatsapp|sms"
_CUE = LabelPattern(
    rf"{_KINDS}|ph|desk|hotline|call(?:s|ed|ing|back)?|ring(?:s|ing)?|rang|try|dial(?:l?ed)?|text(?:s|ed)?|messages?|voicemail"
    r"|reach(?:ed|able)?|(?:code|pin|otp)(?= to)|contact(?:ed)?|answer(?:s|ed|ing)?"
    r"|(?:my|his|her|their|our|your|new) (?:[a-z]+ )?number",
    then=rf"(?:\D{{0,32}}\b(?:at|on|to|from|is|via|me|us|back|number|under))?[?,]?{FILLER}",
)
_TAG = LabelPattern(rf"{_KINDS}|home|work|office|[tmpf](?=[:.])")
_REFEREE = LabelPattern("references?")  # On an application, a person to ring.
_TAG_AFTER = re.compile(rf"[ \t(-]{{1,3}}(?:{_KINDS}|home|work|office)\b(?![ .]*[:\d])")
_CUE_AFTER = re.compile(
    rf" (?:is|was) (?:[a-z']+ ){{0,6}}?(?:{_KINDS}|call|ring|reach|contact|hold of|(?:my|his|her|our|new) number)\b"
)
_PREPOSITION = LabelPattern("to|from|on|at|via|use|using", then=" ")
# Where people write a number without its country code, and a leading 0 makes it recognisable.
_TRUNK_REGIONS = ("GB", "FR", "DE", "AU", "NL", "CH", "IE", "IN", "ZA", "NZ", "BE", "SE", "JP")
#: A local number has at least the first, and E.164 allows the second. A dialling prefix such as 00 adds two.
_FEWEST_DIGITS, _MOST_DIGITS = 7, 15
_MOST_DIALLED = _MOST_DIGITS + 2


def find_phones(text: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each telephone number, with its extension."""
    for run in _RUN.finditer(text):
        if run.end() - run.start() < _FEWEST_DIGITS:
            continue
        groups = [group.span() for group in _GROUPS.finditer(text, *run.span())]
        first = 0
        while first < len(groups):
            last = _find_last_group(text, groups, first)
            if last is not None:
                extension = _EXTENSION.match(text, groups[last][1])
                yield groups[first][0], extension.end() if extension else groups[last][1]
            first = (first if last is None else last) + 1


def _find_last_group(text: str, groups: list[tuple[int, int]], first: int) -> int | None:
    """Find where the number that starts at this group ends. A run of digits may hold several, and other figures too."""
    start = groups[first][0]
    if first and text[start - 1] in "-./":
        return None
    readings, leads = [], not first or _ends_line(text, groups, first - 1)
    for last in range(first, min(first + _MOST_DIGITS, len(groups))):
        end = groups[last][1]
        written = text[start:end]
        digits = sum(map(str.isdigit, written))
        if digits > _MOST_DIALLED:
            break
        splits_a_group = last + 1 < len(groups) and groups[last + 1][0] == end + 1 and text[end] in "-."
        goes_on = _GOES_ON.match(text, end) and not _EXTENSION.match(text, end)
        if digits < _FEWEST_DIGITS or splits_a_group or goes_on:
            continue
        if certainty := _rate_certainty(text, start, end, digits, alone=_ends_line(text, groups, last), leads=leads):
            readings.append((certainty, "\n" not in written, last))
    # The most certain reading wins, then one that stays on a line, then the longest.
    return max(readings)[2] if readings else None


def _ends_line(text: str, groups: list[tuple[int, int]], index: int) -> bool:
    """Tell whether this group is the last of its run, or the last on its line."""
    return index + 1 == len(groups) or "\n" in text[groups[index][1] : groups[index + 1][0]]


def _rate_certainty(text: str, start: int, end: int, digits: int, *, alone: bool, leads: bool) -> int:
    """Rate a reading: 0 for no telephone number, 1 for a likely one, and 2 for a sure one.

    `leads` says that no group of its run comes before it on its line, and `alone` that none comes after.
    """
    written = text[start:end]
    if "+" in written:
        if _is_valid(written, "US"):
            return 2
        return int(alone and 8 <= digits <= _MOST_DIGITS and not _SOMETHING_ELSE.fullmatch(written.lstrip("+ ")))
    tagged = _TAG.precedes(text, start) or (_NORTH_AMERICAN.fullmatch(written) and _REFEREE.precedes(text, start))
    if not tagged and (_IN_A_CODE.search(text, max(0, start - 2), start) or BUSINESS_NUMBER.precedes(text, start)):
        return 0
    if _NORTH_AMERICAN.fullmatch(written):
        return 2
    if _SOMETHING_ELSE.fullmatch(written) or not (leads or written[0] in "0("):
        return 0
    cued = bool(tagged or _CUE.precedes(text, start) or _TAG_AFTER.match(text, end) or _CUE_AFTER.match(text, end))
    cued = cued or (_is_grouped_for_dialling(written, digits) and _PREPOSITION.precedes(text, start))
    if alone and cued and digits <= _MOST_DIGITS and "\n" not in written:
        return 2
    return int((alone or cued) and _fits_a_plan(written, digits))


def _is_grouped_for_dialling(written: str, digits: int) -> bool:
    """Tell whether digits are grouped as a phone number is, and as no amount, range or date is."""
    grouped = re.fullmatch(r"\d{2,5}(?:[ -]\d{2,4}){2,4}", written)
    other = re.fullmatch(r"[1-9]\d{0,2}(?: \d{3})+", written) or re.match(_DATE, written.replace(" ", "-"))
    return bool(grouped) and 8 <= digits <= 11 and not other


def _fits_a_plan(written: str, digits: int) -> bool:
    """Tell whether a number with no + is written as North America, a call abroad or a national plan would have it."""
    if re.fullmatch(r"(?:1[- ]?)?\d{3}[-\s]*\d{3}[-\s]*\d{4}", written) and _is_valid(written, "US"):
        return True
    if re.match(r"00[1-9]\d{0,2}\D|011\D", written):
        return _is_valid(written, "US" if written.startswith("011") else "GB")
    if written.isdigit():
        return bool(re.fullmatch(r"0(?:7\d{9}|[467]\d{8}|1[5-7]\d{8,9})", written))  # mobiles
    if re.match(r"\(\d{2,4}\)", written) and 8 <= digits <= 11 and "\n" not in written:
        return not re.match(r"\((?:19|20)\d\d\)", written)
    trunk = re.match(r"\(?0[1-9]", written) and 9 <= digits <= 12
    return bool(trunk) and any(_is_valid(written, region) for region in _TRUNK_REGIONS)


def _is_valid(written: str, region: str) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(" ".join(written.split()), region))
    except phonenumbers.NumberParseException:
        return False
