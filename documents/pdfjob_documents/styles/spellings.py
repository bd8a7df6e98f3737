"""Reduces a value to what stays the same however it is spaced, cased, punctuated or wrapped."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pdfjob_documents.detect import TERM, vocabulary
from pdfjob_documents.detect.views import fold
from pdfjob_documents.styles.values import Mention

Shape = Literal["name", "address", "code"]

_WORD = re.compile(r"(?:[^\W\d_]|[\u0900-\u0e7f])+|\d+")
_WRAP = re.compile(r"[-\xad‐] *\r?\n\s*")
_EXTENSION = re.compile(r"(?<=\d)[ ,]*(?:x|ext\.?|extension) ?\d{1,6}\Z")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_MALE = frozenset(("mr", "mister", "sir", "herr", "herrn", "monsieur", "senor"))
_FEMALE = frozenset(("mrs", "ms", "miss", "madam", "frau", "madame", "mme", "mlle", "senora", "sra", "srta"))
_SHORT_FORMS = {
    "street": "st", "saint": "st", "road": "rd", "avenue": "ave", "av": "ave", "drive": "dr", "lane": "ln",
    "court": "ct", "close": "cl", "place": "pl", "boulevard": "blvd", "bd": "blvd", "terrace": "ter", "square": "sq",
    "highway": "hwy", "apartment": "apt", "suite": "ste", "north": "n", "south": "s", "east": "e", "west": "w",
}  # fmt: skip
#: How each month's name begins, in English, German, French and Spanish.
_MONTHS = "jan|ene fe[bv] mae?r a[pvb]r ma[yi] jun|juin jul|juil aug|aou|ago sep o[ck]t nov de[cz]|dic"


class Spelling(NamedTuple):
    shape: Shape
    words: tuple[str, ...]
    """A code has one."""
    sex: str = ""
    """What a name's title says, if anything."""
    readings: tuple[str, ...] = ()
    """Other codes that mean the same, as a telephone number does with and without its country."""

    @property
    def key(self) -> str:
        return "".join(self.words)


def list_transliterations(values: Iterable[Mention]) -> dict[str, str]:
    """Map "mueller" to "muller" for each word that some value spells with an umlaut."""
    texts = (unicodedata.normalize("NFC", value.text).lower() for value in values if not value.text.isascii())
    return {fold(word.translate(_UMLAUTS)): fold(word) for text in texts for word in _WORD.findall(text)}


def spell(value: Mention, transliterations: Mapping[str, str]) -> Spelling:
    text = _WRAP.sub("", fold(value.text))
    words = [transliterations.get(word, word) for word in _WORD.findall(re.sub("['’]", "", text))]
    is_a_misread_name = value.confidence is not None and sum(map(str.isalpha, text)) > 4 * sum(map(str.isdigit, text))
    may_be_a_name = value.kind == "person" or (value.kind == TERM and is_a_misread_name and not text[:1].isdigit())
    if value.is_a_name or (may_be_a_name and not any(sign in text for sign in "@/")):
        return _spell_name(words, text if value.confidence is not None else "")
    if value.kind == "address" or (value.kind == TERM and _is_like_an_address(words, text)):
        short = (re.sub(r"strasse\Z", "str", _SHORT_FORMS.get(word, word)) for word in words)
        return Spelling("address", tuple(short))
    if value.kind in ("date", "birthdate", TERM) and (days := _read_date(words)):
        return Spelling("code", ("/".join(days),), readings=days)
    if "@" in text or value.kind in ("ip", "url"):
        # Here a full stop counts, and a hyphen may be a line's end.
        return Spelling("code", (re.sub(r"\A(?:mailto:|https?://)?(?:www\.)?|[\s-]|[./]\Z", "", text),))
    if value.kind == "phone" or (value.kind == TERM and text.startswith("+")):
        return _spell_phone(drop_extension(text))
    return Spelling("code", ("".join(words) or text,))


def drop_extension(text: str) -> str:
    """Drop a telephone number's extension."""
    return _EXTENSION.sub("", text)


def _spell_name(words: list[str], read: str) -> Spelling:
    """Spell a name without its titles. `read` is its text if OCR read it, in which a digit is a misread letter."""
    if any(map(str.isdigit, read)):
        words = _WORD.findall(read.translate(str.maketrans("0158", "olsb")))
    sex = ""
    while len(words) > 1 and (words[0] in vocabulary.load().titles or words[0] in _MALE | _FEMALE) and words[0][1:]:
        title, *words = words
        sex = "male" if title in _MALE else "female" if title in _FEMALE else sex
    # A model's finding may run on into a form's next word.
    named = [word for word in words if len(word) < 4 or not vocabulary.is_printed(word)]
    return Spelling("name", tuple(named if len(named) > 1 else words), sex)


def _is_like_an_address(words: list[str], text: str) -> bool:
    """Tell whether a term has a house number and at least two words, and is neither a date nor a number in groups."""
    whole_words = sum(part.strip(".,").isalpha() for part in text.split())
    return whole_words > 1 and any(map(str.isdigit, words)) and not _read_date(words)


def _read_date(words: list[str]) -> tuple[str, ...]:
    """List the days that a date can mean: two, if nothing says whether its day or its month comes first."""
    numbers = [word for word in words if word.isdecimal()]
    months = [n for word in words for n, start in enumerate(_MONTHS.split(), 1) if re.match(start, word)]
    if len(months) == 1 and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        choices = [(str(months[0]), day)]
    elif not months and len(numbers) == 3:
        year, first, second = numbers if len(numbers[0]) == 4 else (numbers[2], *numbers[:2])
        choices = [(first, second)] if len(numbers[0]) == 4 else [(first, second), (second, first)]
    else:
        return ()
    if len(year) not in (2, 4) or any(len(part) > 2 for choice in choices for part in choice):
        return ()
    days = (f"{year[-2:]}-{int(month)}-{int(day)}" for month, day in choices if int(month) <= 12)
    return tuple(dict.fromkeys(days))


def _spell_phone(text: str) -> Spelling:
    import phonenumbers

    digits = "".join(_WORD.findall(text))
    try:
        number = phonenumbers.parse(re.sub(r"\A\(?00", "+", text))
    except phonenumbers.NumberParseException:
        # A leading 0, or the 1 before ten digits, is dialled and is no part of the number.
        national = digits[1:] if len(digits) == 11 and digits[0] == "1" else digits.lstrip("0")
        return Spelling("code", (digits,), readings=(national,))
    whole = f"{number.country_code}{number.national_number}"
    return Spelling("code", (whole,), readings=(str(number.national_number),))
