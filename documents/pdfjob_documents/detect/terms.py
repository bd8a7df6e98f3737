"""Terms: one person's known names and identifiers, and the other ways in which each of them is written."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect.views import fold

MAX_BYTES = 4 * 2**20

# A spreadsheet puts no space after its commas, and a person who types "Surname, Given" does.
_CELL = re.compile(r' ?"((?:[^"]|"")*+)" *+(?![^,;\t])|((?:[^,;\t]|, )+)')
_NOT_TEXT = re.compile(r"[\x00-\x08\ufffd]")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_NAME_WORD = re.compile(r"[^\W\d_]+(?:['.][^\W\d_]+)*\.?")
_NOT_A_NAME_ALONE = re.compile(
    r"mr|mrs|ms|miss|mx|dr|prof|sir|jr|sr|ii|iii|iv|md|phd|esq|the|and|of|for|at|in|on|to|inc|ltd|llc"
    r"|de|del|della|der|den|di|da|dos|das|du|la|el|al|van|von|ter|bin|ibn|st"
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


def read_terms(data: bytes) -> list[str]:
    """Read the terms in a file saved by an editor or a spreadsheet: one a line, or one a cell."""
    if not data:
        return []
    if len(data) > MAX_BYTES:
        raise Problem(Reason.INVALID_TERMS, cause=f"it is larger than {MAX_BYTES} bytes")
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    # Western words have few accents in a row; another script's code page, read as Western, has little else.
    misread = not (decoded.original_encoding or "").startswith("utf") and re.search(rb"[\x80-\xff]{4}", data)
    if misread or _NOT_TEXT.search(text):
        raise Problem(Reason.INVALID_TERMS, cause="it is not text in UTF-8, UTF-16 or Windows-1252")
    terms = []
    for number, line in enumerate(text.replace("\ufeff", "").splitlines(), 1):
        if _ROUNDED.search(line):
            raise Problem(Reason.INVALID_TERMS, cause=f"a spreadsheet rounded the long number on line {number}")
        if "\x1b" in line:
            raise Problem(Reason.INVALID_TERMS, cause=f"line {number} holds a terminal's colour codes")
        if not line.startswith("sep="):
            terms += [" ".join((quoted.replace('""', '"') or bare).split()) for quoted, bare in _CELL.findall(line)]
    return list(dict.fromkeys(term for term in terms if any(map(str.isalnum, term))))


def list_spellings(term: str) -> Iterator[str]:
    """Yield the term and all that stands for it, folded."""
    yield from _list_forms(term)
    if not term.isascii():
        yield from _list_forms(unicodedata.normalize("NFC", term).lower().translate(_UMLAUTS))


def lone_words(terms: Iterable[str]) -> set[str]:
    """List the single words that these terms match, folded."""
    return {spelling for term in terms for spelling in list_spellings(term) if spelling.isalpha()}


def _list_forms(term: str) -> Iterator[str]:
    """Yield a term folded, and its other forms as a name, a phone number, an address or a prefixed identifier."""
    folded = fold(term)
    yield folded
    if name := _split_name(folded):
        yield " ".join([name[-1], *name[:-1]])
        yield " ".join([*name[1:], name[0]])
        yield from name_parts(term)
    elif re.fullmatch(r"\+[\d ().-]{8,24}", folded):
        yield from _list_national_numbers(folded)
    elif "@" not in folded:
        # The street of an address, and the number of a prefixed identifier, say as much as the whole.
        lines = re.split(r"[,\n]", folded)
        yield from (line for line in lines if re.search(r"\d", line) and len(line.split()) > 2)
        if prefixed := re.fullmatch(r"[a-z]{1,5}[-#: ]{0,2}(\d{6,})", folded):
            yield prefixed[1]


def _split_name(folded: str) -> list[str]:
    """Split a term into its words if it looks like a name of two to eight. Otherwise return none."""
    words = re.findall(r'[^\s,()"“”-]+', folded)
    return words if 2 <= len(words) <= 8 and all(map(_NAME_WORD.fullmatch, words)) else []


def name_parts(term: str) -> list[str]:
    """List the words of a name that identify someone alone, folded. Initials, titles and particles do not."""
    words = [word.rstrip(".") for word in _split_name(fold(term))]
    # At either end of a name such a word is a name after all, as in "Al Green" and "Wei Du".
    ends = {word for word in words[:1] + words[-1:] if word in ("al", "van", "du", "das", "di", "bin", "della")}
    # From U+3400 on, where Han begins, one character may be a whole name.
    return [
        word
        for word in words
        if word in ends or ((len(word) > 1 or word > "\u3400") and not _NOT_A_NAME_ALONE.fullmatch(word))
    ]


def _list_national_numbers(international: str) -> Iterator[str]:
    """Yield an international phone number as it is dialled at home, with and without its prefix, and with 00."""
    import phonenumbers

    try:
        number = phonenumbers.parse(international)
    except phonenumbers.NumberParseException:
        return
    yield phonenumbers.national_significant_number(number)
    yield phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    yield "00" + international
