"""The shapes of the values that labels announce. Each function says where such a value stands at a text's start.

They are lenient, since the label has already said what the value is, and handwriting is often misread.
"""

import re
from collections.abc import Callable

from pdfjob_documents.detect import vocabulary
from pdfjob_documents.detect.models.word_lists import read_words
from pdfjob_documents.detect.views import fold

Range = tuple[int, int]

_LEAD = re.compile(r"[\s:#.=|_*•·,;>–—-]*?(?=[^\s:#.=|_•·,;>–—-]|\Z)")
_PIECE = re.compile(r"[^\s,;|]+(?:,\d+\S*)?")
#: A sum of money, a rate or a measure.
AMOUNT = re.compile(
    r"[$€£¥%]"
    r"|(?<![\d.,/-])(?:-?\d{1,3}(?:[,.' ]\d{3})*[.,]\d\d|\d{4,7}[.,]\d\d?)(?![\d/-]|[.,]\d)"
    r"|(?<![\d.,])\d{1,3}(?:,\d{3})+(?![\d,])"
)
_MEASURE = re.compile(r"\d{1,3}[.,]\d")
_MONTH = (
    r"(?:jan|feb|fev|mar|apr|avr|abr|ma[yi]|jun|jul|jui|aug|aou|ago|sep|o[ck]t|nov|de[cz]|dic|ene)[a-z]{0,7}\.?"
    r"(?: ?/ ?[a-z]{3,5}\.?)?"
)
_DAY, _YEAR = r"[0-3]?\d", r"(?:19|20)\d\d"
#: A year that a document of today may name.
YEAR = re.compile(r"19\d\d|20[0-4]\d")
#: A whole date in folded text, in any order and language.
DATE = re.compile(
    rf"(?<![\d/-])(?<!\d\.)(?:{_YEAR} ?([-./]) ?[01]?\d ?\1 ?{_DAY}|{_DAY} ?([-./]) ?{_DAY} ?\2 ?(?:{_YEAR}|\d\d)"
    rf"|[0-3]\d [0-3]\d {_YEAR}"
    rf"|{_DAY}(?:st|nd|rd|th|er)?[-./ ]{{0,2}}(?:de |of )?{_MONTH}[-/, ]{{0,2}}(?:de )?(?:{_YEAR}|\d\d)"
    rf"|(?<![a-z]){_MONTH} ?{_DAY}(?:st|nd|rd|th)?[, ]{{1,2}}{_YEAR})(?!\d|\.\d|[-/]\d(?!\d?[-./]))"
)
#: Six or eight digits in boxes; a date with a stroke that was read as a digit; or a year, perhaps with its month.
_LOOSE_DATE = re.compile(
    rf"(?:[\dol][-./| ]{{0,3}}){{5,9}}\d(?!\d)|\d\d?[-./| ]{{1,3}}\d\d?[-./| ]{{1,3}}\d\d(?!\d)"
    r"|(?:\d{3,5}[/|]\d\d(?:\d\d)?|\d\d?[/|]\d{1,2}[17]\d\d(?:\d\d)?)(?!\d)"
    rf"|(?:{_MONTH} |\d\d?[-./])?{_YEAR}(?![-\d])"
)
_PARTICLES = read_words("names", "particles")
_NAME_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|[-'’.\u0300-\u036f])*,?")
_MOST_NAME_WORDS = 7
_MOST_ADDRESS_WORDS = 16


def match_number(text: str) -> Range | None:
    """Match an identifier: groups of digits and capitals, perhaps masked, that make no amount and no date."""
    start = end = _skip_lead(text)
    pieces = list(_PIECE.finditer(text, start, start + 120))
    for index, piece in enumerate(pieces):
        word = piece[0].strip("().:")
        if text[end : piece.start()].strip(" |") or AMOUNT.search(piece[0]) or _is_date_at(text, piece.start()):
            break
        if _MEASURE.fullmatch(word):
            break
        if any(map(str.isdigit, word)):
            end = piece.start() + len(piece[0].rstrip(".:)" if "(" not in text[start : piece.end()] else ".:"))
        elif not word.strip("-–—/*•xX") or _is_letter_group(
            word, is_last=not any(map(str.isdigit, "".join(p[0] for p in pieces[index + 1 :][:3])))
        ):
            end = piece.end()
        else:
            break
    value = text[start:end].rstrip(" -–—/(")
    digits, signs = sum(map(str.isdigit, value)), sum(map(str.isalnum, value))
    return (start, start + len(value)) if signs >= 4 and (digits >= 3 or (digits and signs >= 6)) else None


def _is_date_at(text: str, position: int) -> bool:
    # Two-digit groups with hyphens are also how a sort code is written.
    found = DATE.match(fold(text[position : position + 32]))
    return bool(found and not re.fullmatch(r"\d\d-\d\d-\d\d", found[0]))


def _is_letter_group(word: str, *, is_last: bool) -> bool:
    """Say whether these letters may be an identifier's prefix, or its check letter."""
    if not (word.isupper() and word.isalpha()):
        return False
    return len(word) == 1 or (not is_last and len(word) <= 4 and not vocabulary.is_printed(word.lower()))


def match_date(text: str) -> Range | None:
    start = _skip_lead(text)
    folded = fold_in_place(text[start : start + 48])
    found = DATE.match(folded) or (None if AMOUNT.match(folded) else _LOOSE_DATE.match(folded))
    return (start, start + found.end()) if found else None


def fold_in_place(text: str) -> str:
    """Fold a text to one character for each, so that positions hold."""
    return text.lower() if text.isascii() else "".join(fold(character)[:1] or " " for character in text)


def match_email(text: str) -> Range | None:
    """Match up to three pieces that hold an @ or an ending, since OCR splits a handwritten address."""
    start = _skip_lead(text)
    found = re.compile(r"(?:\S+ ){0,2}?\S*(?:@ ?\S+(?: ?[.,] ?\w+| com\b)*|\.(?:com|org|net)\b)").match(text, start)
    return found.span() if found else None


def match_name(text: str) -> Range | None:
    """Match the words of a name, without a title before it. A business and a form's own words are none."""
    words = list(re.compile(r"\S+").finditer(text, _skip_lead(text)))[: _MOST_NAME_WORDS + 3]
    titles = vocabulary.load().titles
    while len(words) > 1 and (vocabulary.key_of(words[0][0]) in titles or words[0][0].lower() in ("ou", "et", "&")):
        del words[0]
    # Someone who fills in a form may use no capitals, but then writes nothing else there.
    needs_capitals = len(words) > 3 or not text.islower()
    name: list[re.Match[str]] = []
    for word in words:
        is_link = word[0] in _PARTICLES or word[0] in ("&", ",", "and", "und", "et", "y")
        if not (is_link or (_NAME_WORD.fullmatch(word[0]) and not (needs_capitals and word[0][0].islower()))):
            break
        name.append(word)
    while name and needs_capitals and not name[-1][0][0].isupper() and name[-1][0].isascii():
        del name[-1]
    if not name or len(name) > _MOST_NAME_WORDS:
        return None
    start, end = name[0].start(), name[-1].end() - name[-1][0].endswith(",")
    if vocabulary.is_wording(text[start:end]) or vocabulary.names_a_business(text[start:end]):
        return None
    return start, end


def is_a_name_spelt_like_print(text: str) -> bool:
    """Say whether a whole text is a name that `match_name` takes for a form's words or a business, such as Price."""
    words, known = text.split(), vocabulary.load()
    if len(words) > _MOST_NAME_WORDS or not all(_NAME_WORD.fullmatch(word) and word[0].isupper() for word in words):
        return False
    printed = {key for key in vocabulary.words_of(text) if len(key) > 1 and vocabulary.is_wording(key)}
    return bool(printed) and printed <= known.names


def match_address(text: str) -> Range | None:
    """Match the whole text, unless it is a sentence, an amount, a date or a form's own words."""
    start, end = _skip_lead(text), len(text.rstrip(" ,;_"))
    value = text[start:end]
    words = re.findall(r"[^\W\d_]{2,}", value)
    if len(words) > _MOST_ADDRESS_WORDS or AMOUNT.search(value) or DATE.search(fold(value)) or "@" in value:
        return None
    digits = sum(map(str.isdigit, value))
    if not digits and (vocabulary.is_wording(value) or vocabulary.names_a_business(value)):
        return None
    small = [word for word in words if word.islower() and word not in _PARTICLES]
    is_sentence = len(small) > (5 if value[:1].isdigit() else 2)
    is_printed = bool(words) and vocabulary.is_wording(value) and digits < 3
    return None if is_sentence or is_printed or not (words or digits) else (start, end)


def _skip_lead(text: str) -> int:
    lead = _LEAD.match(text)
    return lead.end() if lead else 0


def _having_digits(fewest: int) -> Callable[[str], Range | None]:
    def match(text: str) -> Range | None:
        found = match_number(text)
        return found if found and sum(map(str.isdigit, text[slice(*found)])) >= fewest else None

    return match


#: By the detector that removes the value. An SSN or a card may be given by its last four digits.
MATCHERS: dict[str, Callable[[str], Range | None]] = {
    "person": match_name,
    "address": match_address,
    "birthdate": match_date,
    "email": match_email,
    "phone": _having_digits(7),
    "ssn": _having_digits(4),
    "card": _having_digits(4),
    "iban": _having_digits(6),
    "mrn": match_number,
    "passport": match_number,
    "account": match_number,
    "id": match_number,
}
