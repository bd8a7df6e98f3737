"""Numbers that a state or a clinic gives to a person, and dates. All text here is folded."""

import re
from collections.abc import Iterator

from stdnum.us import ssn

from pdfjob_documents.detect.labels import BUSINESS_NUMBER, FILLER, FOR_A_BUSINESS, LabelPattern, is_a_business_number
from pdfjob_documents.detect.lookalikes import has_a_decimal_comma, mask_numbers
from pdfjob_documents.detect.recognizers import mrz

_NINE_DIGITS = re.compile(r"(?=\d)(?<!\d)(?<!\d-)(\d{3})([-.\s]{0,4})(\d\d)([-.\s]{0,4})(\d{4})(?!-?\d)")
_POINT = re.compile(r"\d\.\d")
_SSN = LabelPattern(r"ss|ssns?|s\.s\.n|social|soc\.? sec|i?tin|tax ?id|taxpayer", then=r"\D{0,40}", reach=56)
_SSN_FOR_A_BUSINESS = LabelPattern("ssn|social|social security", then=FOR_A_BUSINESS)

_MRN = re.compile(
    r"\b(mrn[-_]?\d[\d-]{2,18}\d)\b"
    r"|\b(?:mrn|m\.r\.n|mr ?#|med(?:ical|\.)? ?rec(?:ord)?|health record"
    r"|(?:patient|chart|hospital|nhs)(?= ?(?:id|n[ou]|#)))"
    rf"{FILLER}((?:[a-z]{{1,4}}-?)?(?:\d{{3}} \d{{3}} \d{{4}}|\d[a-z\d]*+(?:-\s{{0,2}}\d[a-z\d]*+){{0,4}}))",
    re.ASCII,
)
_PASSPORT = re.compile(
    r"\b(?:passports?|passeport|pasaporte|passaporto|reisepass|pass-?nr|travel document)[^\d<]{0,40}?"
    r"\b((?=[a-z]{0,8}\d)[a-z\d]{6,10}|[a-z]{1,2} \d{6,8}|\d\d ?[a-z\d]{2} \d{5,6})\b(?![-./]\d)",
    re.ASCII,
)

_MONTH = (
    r"(?:jan(?:uary|uar|vier)?|feb(?:ruary|ruar|rero)?|mar(?:ch|z|s|zo)?|apr(?:il)?|ma[yi]o?|jun[ei]?o?|jul[yi]?o?"
    r"|aug(?:ust)?|sep(?:t|tember|tembre|tiembre)?|o[ck]t(?:ober|obre|ubre)?|nov(?:ember|embre|iembre)?"
    r"|de[cz](?:ember|embre)?|fevrier|avril|juin|juillet|aout|enero|abril|agosto|diciembre)\b\.?"
)
_DAY, _NUMERIC_MONTH, _YEAR = r"(?:3[01]|[12]\d|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:1[89]|20)\d\d"
_NTH = rf"{_DAY}(?:st|nd|rd|th|er)?"
_DATE = re.compile(
    r"(?<![a-z\d])(?=\d|ja|fe|ma|a[bgopuv]|ju|se|o[ck]|no|d[ei]|en)"  # Most words fail here, at little cost.
    rf"(?<!\d[-./])(?:{_YEAR}([-./])\s?{_NUMERIC_MONTH}\1\s?{_DAY}(?:t\d\d:\d\d[\d:.]{{0,12}}z?)?"
    rf"|(?:{_DAY} ?([-./])\s?{_NUMERIC_MONTH} ?\2|{_NUMERIC_MONTH} ?([-./])\s?{_DAY} ?\3)\s?{_YEAR}"
    rf"|(?:{_DAY}([-/]){_NUMERIC_MONTH}\4|{_NUMERIC_MONTH}([-/]){_DAY}\5|[0-3]\d\.[01]\d\.)\d\d"
    rf"|{_NTH}(?:[-./\s]{{1,3}}|\s(?:of|de)\s){_MONTH}(?:(?:[-/,\s]{{1,3}}|\sde\s){_YEAR}|[-/]\d\d)?"
    rf"|{_DAY}[a-z]{{3}}(?<=jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:{_YEAR}|\d\d)"
    rf"|{_MONTH}\s{{1,3}}(?:(?:the\s)?{_NTH}(?:[,\s]{{1,3}}{_YEAR})?|{_YEAR})"
    r")(?![a-z\d]|[-./:]\d(?!\d?[-./]\d|\d{3}-))"
)
_BIRTH = re.compile(
    r"\b(?:dob|d\.o\.b|date of birth|birth ?date|birthday|year of birth|born(?: on| in)?|geburtsdatum)"
    rf"{FILLER}(\d{{1,4}}[-./ ]\d\d?[-./ ]\d{{2,4}}|\d\d?[-./]\d{{2,4}}|\d{{8}}|\d{{6}}|{_YEAR})\b",
    re.ASCII,
)


def find_ssns(text: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each US social security or taxpayer number, known by its grouping or by its label."""
    matches = _NINE_DIGITS.finditer(mask_numbers(text)) if _NINE_DIGITS.search(text) else ()
    for match in matches:
        start, end = match.span()
        area, first_gap, group, second_gap, serial = match.groups()
        if "-" in first_gap and "-" in second_gap:
            # Looser than the issuing rules, which would leave taxpayer numbers (9xx) in.
            likely = area not in ("000", "666") and group != "00" and serial != "0000"
        elif _POINT.match(text, max(start - 2, 0)) or _POINT.match(text, end - 1):
            continue  # part of a longer figure
        elif has_a_decimal_comma(text, start, end) and not _SSN.precedes(text, start):
            continue
        else:
            # Unlike gaps are those of an amount and the figure after it, such as "244.10 2020".
            are_alike = ("." in first_gap) == ("." in second_gap)
            likely = bool(first_gap and second_gap) and are_alike and ssn.is_valid(area + group + serial)
        is_labelled = _SSN.precedes(text, start) and not is_a_business_number(text, start, end)
        if likely or is_labelled or _SSN_FOR_A_BUSINESS.precedes(text, start):
            yield start, end


def find_mrns(text: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each medical record number that has a label or an MRN prefix, and is no date."""
    for match in _MRN.finditer(text):
        start, end = match.span(match.lastindex or 0)
        if end - start >= 4 and not _DATE.fullmatch(text, start, end):
            yield start, end


def find_passports(text: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each labelled passport number, and of each line of a machine-readable zone."""
    for match in _PASSPORT.finditer(text):
        start, end = match.span(1)
        if not BUSINESS_NUMBER.precedes(text, start):
            if text.startswith(("is ", "no ", "nr "), start):  # The pattern took this word for the number's letters.
                start += len("is ")
            yield start, end
    yield from mrz.find_lines(text)


def find_dates(text: str) -> Iterator[tuple[int, int]]:
    """Yield the range of each date, and of each looser one, such as a bare year, that is labelled as a birth date."""
    for match in _DATE.finditer(text):
        if not re.fullmatch(r"\d+\smay", match[0]):  # "1 may be enough"
            yield match.start(), match.start() + len(match[0].removesuffix("."))
    yield from (match.span(1) for match in _BIRTH.finditer(text))
