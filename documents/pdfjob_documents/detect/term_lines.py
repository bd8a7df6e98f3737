"""Takes a line of a terms file apart, as people write one: "2. Name: Ines Okafor (tenant) <ines@example.org>".

Names, addresses and identifiers become terms. The numbering, labels and remarks beside them do not, since they would go
from the page.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from pdfjob_documents.detect import escapes, vocabulary
from pdfjob_documents.detect.models.word_lists import read_everyday_words, read_words
from pdfjob_documents.detect.values import DATE
from pdfjob_documents.detect.views import UNSPACED, View, fold
from pdfjob_documents.detect.word_names import is_a_known_name, is_also_a_word

_LIST_MARK = re.compile(
    r"\A(?:[-*•◦▪‣·–—>\s]|\+ (?!\d)|\[[ xX]\]|\(?\d{1,3}(?:[.):]+| -)(?![\s(]*\d{3}|\d)|\(?[a-z]\))+"
)
#: As JSON and links have them, and a footnote's mark. Any other escape may be part of a term.
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|(?:%[0-9A-F]{2})+|[²³¹\u2070-\u2079]")
_COUNT = re.compile(r"\d{1,3}(?:st|nd|rd|th)?")
_TAG = re.compile(r"</?[a-zA-Z]+/?>|mailto:|\\b(?![a-z])")
#: Words as a file's name or a query joins them, or with an ending or a footnote's number that clings to the last.
_CLUNG_TO = re.compile(r"(?:[^\W\d_]{2,24}[ _+]){1,7}[^\W\d_]{2,24}(?=['’]s |\.[a-z]{3,4}\Z|\d\d?\Z|[_&]|\Z)")
_COMMENT = re.compile(r"(?:\A|\s)(?:#+(?!\s?\d)|//|--\s)")
_BRACKETS = re.compile(r"[(\[【]([^()\[\]【】]*)[)\]】]")
_SEPARATOR = re.compile(
    r"[|<>{}\[\]、;]|\s(?:[-–—/&]|[-=]>|and|or|aka|a\.k\.a\.|n[ée]e)\s(?:(?<!\d . )|(?!\d{2})|(?=\d+ [^\W\d]))"
    r"|(?<=[^\W\d]{2})/(?=[^\W\d]{2})"
)
_LABEL = re.compile(r"([^:=@]{1,40}?)\s*[:=](?!//)(?!(?<=\d:)\d|:)\s*")
#: Email, web, IPv6 and hardware addresses, whose signs part nothing.
_LINK = re.compile(
    r"[^\s<>()\[\]\"“”,;:=|]+@[^\s<>()\[\]\"“”,;:=|]+|(?:https?://|www\.)[^\s<>\"]+"
    r"|(?<!\w)[0-9A-Fa-f]{1,4}(?::[0-9A-Fa-f]{0,4}){3,7}(?![\w:])"
)
_QUOTES = "\"'“”„‘’«»`*_†‡ ,.!?:="
_WHOLE_IDENTIFIER = re.compile(r"\d{7}|[A-Za-z]-?\d{5}|\d{3}[-.]\d{2,3}[-.]\d{4}")
_FORMATTED = re.compile(
    r"\(\d{3}\) ?\d{3}[-. ]\d{4}|\+\d(?:[-. ]?\(?\d\)?){7,14}|(?<![\w-])(?:[a-z]{1,4}-?\d{6,}\w*|\d{3}-\d{2,3}-\d{4})"
)
#: No house number or postcode is this long.
_NOT_OF_AN_ADDRESS = re.compile(
    r"(?<![^\s,])(?:(?:\+\d{1,3} )?(?:\(\d{3}\) ?|\d{3}[-. ])\d{2,3}[-. ]\d{4}|[^\s,]*(?:\d{7}|[A-Za-z]-?\d{6})[^\s,]*"
    r"|\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})(?![^\s,])"
)
_POSTCODE = re.compile(r"\d{4,6}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]?")
_UNSPACED = re.compile(f"[{UNSPACED}]")
#: With fewer letters and digits, a number beside a name is its place in a list, an age or a count.
_SHORTEST_IDENTIFIER = 4
#: A longer run of words is a sentence. A shorter word in a remark is an abbreviation.
_MOST_NAME_WORDS, _SHORTEST_NAME_IN_A_REMARK = 8, 3
#: Capitals of up to this length belong to the number beside them, as in "GB82 WEST 1234" and "MRN 004829".
_LONGEST_PREFIX = 4
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def is_a_label(text: str) -> bool:
    """Tell whether a text only says what kind of thing a term is, as "Full name" and "Tenant 2" do."""
    words = vocabulary.words_of(text)
    if not words or sum(map(str.isdigit, text)) > 2 or "@" in text:
        return False
    if len(words) == 1 and _may_be_a_name(words[0]):
        return False
    labels, more = vocabulary.load().labels, read_words("names", "term_labels") | read_words("names", "remark_labels")
    if "".join(words) in labels or "".join(words) in vocabulary.load().titles or fold(text).strip(_QUOTES) in more:
        return True
    is_all_wording = all(word in more or is_wording(word) for word in words)
    return is_all_wording and any(word in labels or word in more for word in words)


def split_line(line: str, *, is_a_remark: bool = False) -> list[str]:
    """List the terms in a line or a cell. Of a remark, only what looks like a name or an identifier counts."""
    line = unicodedata.normalize("NFKC", _ESCAPE.sub(lambda escape: escapes.decode(View(escape[0])).text, line))
    line = _LIST_MARK.sub("", _TAG.sub(" ; ", line))
    terms = [link.strip(_QUOTES) for link in _LINK.findall(line)]
    line, *remarks = _COMMENT.split(_LINK.sub(" ; ", line))

    def take_remark(brackets: re.Match[str]) -> str:
        if brackets[1].lstrip("+").isdigit() and re.match(r"[-. ]?\d", line[brackets.end() :]):
            return brackets[0]  # an area code
        if not line[: brackets.start()].strip(_QUOTES) and not line[brackets.end() :].strip(_QUOTES):
            return brackets[1]
        remarks.append(brackets[1])
        return " "

    pieces = _SEPARATOR.split(_BRACKETS.sub(take_remark, line))
    if is_a_remark:
        pieces, remarks = [], [*pieces, *remarks]
    found: list[str] = []
    for piece in pieces:
        for cell in _split_at_commas(piece.strip(_QUOTES)):
            found += _read_cell(cell, is_first=not found)
    found += [term for remark in remarks for term in _read_remark(remark)]
    found = [term for term in found + terms if any(map(str.isalnum, term))]
    if len(found) > 1:
        found = [term for term in found if not _COUNT.fullmatch(term)]
    # Nothing may part a number from its neighbour, as in "88 Alder Street 212-555-0187".
    keys = [fold(term) for term in found]
    return found + [number for number in _FORMATTED.findall(fold(line)) if number not in keys]


def read_lone_label(line: str) -> list[str]:
    """List the term of a line that has only a form's words, as "Nurse" and "Occupation: nurse" have."""
    line = _COMMENT.split(_LIST_MARK.sub("", unicodedata.normalize("NFKC", _TAG.sub(" ", line))))[0]
    if label := _LABEL.match(line):
        line = line[label.end() :]
        is_a_flag = fold(line.strip(_QUOTES)) in read_words("names", "term_labels")
        if is_a_flag or fold(label[1].strip(_QUOTES)) in read_words("names", "remark_labels"):
            return []
    line = line.strip(_QUOTES + "()[]")
    return [line] if any(map(str.isalpha, line)) else []


def is_wording(word: str) -> bool:
    """Tell whether forms print this folded word, and nobody is called by it."""
    return vocabulary.is_printed(word) and not _may_be_a_name(word)


def _may_be_a_name(word: str) -> bool:
    return is_a_known_name(word) or word in read_words("names", "short_names")


def _is_everyday(word: str) -> bool:
    return word in read_everyday_words() or vocabulary.is_printed(word) or is_also_a_word(word)


def _is_a_street_word(word: str) -> bool:
    keys = ("street_after", "maybe_street_after", "street_before", "units")
    endings = tuple(read_words("addresses", "street_endings") | read_words("addresses", "maybe_street_endings"))
    return word.endswith(endings) or any(word in read_words("addresses", key) for key in keys)


def _is_an_address(text: str) -> bool:
    words = vocabulary.words_of(text)
    # A title and a list's number are no street, as in "2 Dr Okafor".
    return any(map(_is_a_street_word, words)) and any(map(str.isdigit, text)) and words[0] not in ("dr", "st")


def _split_at_commas(piece: str) -> list[str]:
    """Split a list, but neither "Okafor, Ines" nor a date nor the lines of an address."""
    cells = [cell.strip(_QUOTES) for cell in re.split(r",(?!\d|(?<=\d,) (?:19|20)\d\d(?![-./]?\d))", piece)]
    for index, cell in enumerate(cells):
        if _is_an_address(cell):
            return [
                *_split_at_commas(", ".join(cells[:index])),
                ", ".join(cells[index:]),
                *_list_strays(cells[index + 1 :]),
            ]
    has_a_surname_first = (
        len(cells) > 1 and len(cells[0].split()) == 1 and cells[1] and not any(map(is_a_label, cells[:2]))
    )
    if has_a_surname_first and not re.search(r"[\d:=\"]", cells[0] + cells[1]):
        return [f"{cells[0]}, {cells[1]}", *cells[2:]]
    return cells


def _list_strays(lines: list[str]) -> Iterator[str]:
    """Yield what follows a street and is no town or postcode: a labelled value, or a full name at the end."""
    yield from (line for line in lines if _LABEL.match(line))
    words = vocabulary.words_of(lines[-1]) if lines and not any(map(str.isdigit, lines[-1])) else []
    if len(words) > 1 and min(map(len, words)) > 2 and read_words("names", "place_words").isdisjoint(words):
        yield lines[-1]


def _read_cell(cell: str, *, is_first: bool) -> Iterator[str]:
    """Yield the terms of a value that may have a label before it."""
    if label := _LABEL.match(cell):
        left, cell = label[1].strip(_QUOTES), cell[label.end() :].strip(_QUOTES)
        words = vocabulary.words_of(left)
        is_a_name = not all(map(_is_everyday, words)) or (left.istitle() and all(map(is_a_known_name, words)))
        if not is_a_label(left) and (is_a_name or is_a_label(cell) or any(map(str.isdigit, left))):
            yield from _read_value(left, is_first=is_first)
        yield from _read_cell(cell, is_first=True)
    else:
        yield from _read_value(cell, is_first=is_first)


def _read_value(value: str, *, is_first: bool) -> Iterator[str]:
    if not value or is_a_label(value):
        return
    words = value.split()
    yield from _free_a_name(value)
    if not any(map(str.isdigit, value)):
        keys = vocabulary.words_of(value)
        is_a_phrase = len(keys) > 1 and all(key in read_everyday_words() for key in keys) and not value.istitle()
        if len(words) > _MOST_NAME_WORDS:
            yield from (value, *_read_remark(value))
        elif is_first or not (all(map(is_wording, keys)) or len(value) < 2):
            yield value if is_a_phrase else _without_labels(words)
    elif len(words) == 1 or _is_an_address(value) or DATE.fullmatch(fold(value)):
        if is_first or sum(map(str.isalnum, value)) >= _SHORTEST_IDENTIFIER:
            yield value
        if len(words) > 1:
            yield from _split_off_a_name(words)
        if len(words) > 1 and _is_an_address(value):
            yield from _read_beside_an_address(value)
    else:
        yield value
        yield from _read_names_and_numbers(words)


def _free_a_name(value: str) -> Iterator[str]:
    """Yield the name in "Ines_Okafor_lease.pdf" or "Ines Okafor's file", whose parts would not match alone."""
    clung_to = _CLUNG_TO.match(value)
    if clung_to and (clung_to[0] != value or re.search("[_+]", value)):
        words = [word for word in re.split("[ _+]", clung_to[0]) if word.istitle() and _looks_like_a_name(word)]
        if len(words) > 1:
            yield " ".join(words)


def _without_labels(words: list[str]) -> str:
    """Join the words of a name without stray signs, or a role before or after them, as in "Tenant Ines Okafor"."""
    if len(words) > 1:
        words = "".join(sign if _is_in_a_name(sign) else " " for sign in " ".join(words)).split()
        words = [word for word in words if any(map(str.isalpha, word))]
    while len(words) > 1 and _labels_a_person(words[0]) and not is_wording(fold(words[1])):
        words = words[1:]
    while len(words) > 2 and _labels_a_person(words[-1]):
        words = words[:-1]
    return " ".join(words)


def _labels_a_person(word: str) -> bool:
    """Tell whether a word is a role or a label such as "DOB". Any other of a form's words may be part of a name."""
    meaning = vocabulary.load().labels.get(vocabulary.key_of(word))
    if not meaning or not is_a_label(word):
        return False
    return meaning.kind == vocabulary.ROLE or not (
        meaning.is_weak or meaning.kind in (vocabulary.OTHER, vocabulary.REFERENCE)
    )


def _is_in_a_name(sign: str) -> bool:
    category = unicodedata.category(sign)
    return category[0] in "LM" or category in ("Pd", "Cf") or sign in ".,'’"


def _split_off_a_name(words: list[str]) -> Iterator[str]:
    """Yield both halves of a name and an address that only a space parts."""
    first_number = next(index for index, word in enumerate(words) if word[0].isdigit() or index + 1 == len(words))
    name, rest = " ".join(words[:first_number]), " ".join(words[first_number:])
    if first_number > 2 and vocabulary.key_of(words[first_number - 1]) in read_words("addresses", "flats"):
        name, rest = " ".join(words[: first_number - 1]), " ".join(words[first_number - 1 :])
    is_a_name = first_number > 1 or (first_number == 1 and _looks_like_a_name(name))
    if is_a_name and _is_an_address(rest) and not _is_an_address(f"{name} 1"):
        yield from (name.strip(_QUOTES), rest)


def _read_beside_an_address(address: str) -> Iterator[str]:
    """Yield what shares a value with an address: identifiers, dates and full names, and the street without them."""
    if others := _NOT_OF_AN_ADDRESS.findall(address):
        yield from others
        # Without its number, "Ines Lane 4471902" is no address.
        for rest in _NOT_OF_AN_ADDRESS.split(address):
            for cell in _split_at_commas(rest.strip(_QUOTES)):
                yield from _read_cell(cell, is_first=False)
        return
    lines = [line.split() for line in address.split(",")]
    for index, words in enumerate(lines):
        end = _find_end_of_street(words)
        if 2 < end < len(words) and _is_an_address(street := " ".join(words[:end])):
            yield street
        ahead = [*words[end:], *(word for line in lines[index + 1 : index + 2] for word in line)]
        done = 0
        for is_a_name, run in groupby(words[end:], _may_name_a_resident):
            name = list(run)
            done += len(name)
            is_a_town = not read_words("names", "place_words").isdisjoint(map(fold, name)) or any(
                _POSTCODE.fullmatch(word) or (word.isupper() and fold(word) in read_words("addresses", "region_codes"))
                for word in ahead[done : done + 1]
            )
            if is_a_name and len(name) > 1 and not is_a_town:
                yield " ".join(name)


def _find_end_of_street(words: list[str]) -> int:
    """Count the words of an address's line up to the end of its street or flat, with a number that follows."""
    keys = [vocabulary.key_of(word) for word in words]
    numbers = [index for index, word in enumerate(words) if any(map(str.isdigit, word))]
    streets = [index for index, key in enumerate(keys) if _is_a_street_word(key)]
    if not streets:
        return 0
    # Once a street has its number, a street's word that no number follows is a surname or a title.
    last = next((index for index in streets if numbers and index > numbers[0]), streets[0])
    last = max([last, *(index for index in streets if index + 1 in numbers)])
    while last + 1 < len(keys) and keys[last + 1] in read_words("addresses", "street_after"):  # "12 Court Street"
        last += 1
    is_named_after = keys[last] in read_words("addresses", "street_before")
    if is_named_after and not (last > 1 and keys[last] in read_words("addresses", "street_after")):
        return next((index + 1 for index in numbers if index > last), len(words))  # as in "Calle Pablo Neruda 4"
    return last + 1 + (last + 1 in numbers)


def _may_name_a_resident(word: str) -> bool:
    key = fold(word)
    if any(map(str.isdigit, word)) or (word.isupper() and key in read_words("addresses", "region_codes")):
        return False
    return _may_be_a_name(key) or (_looks_like_a_name(word) and key not in read_words("addresses", "street_after"))


def _group_numbers(words: list[str]) -> Iterator[tuple[bool, list[str]]]:
    """Yield each run of words, and each run of an identifier's groups, saying which it is."""
    has_digit = [any(map(str.isdigit, word)) for word in words]

    def is_in_a_number(index: int) -> bool:
        word = words[index]
        is_a_prefix = word.isupper() and len(word) <= _LONGEST_PREFIX and any(has_digit[index + 1 : index + 2])
        is_inside = index == 0 or has_digit[index - 1]
        return (
            has_digit[index]
            or (is_inside and (is_a_prefix or not word.strip("-/")))
            or (len(word) == 1 and index > 0 and is_inside)
        )

    for is_number, run in groupby(range(len(words)), is_in_a_number):
        yield is_number, [words[index] for index in run]


def _read_names_and_numbers(words: list[str]) -> Iterator[str]:
    """Yield the parts of "Ines Okafor 212 555 0187"."""
    text = " ".join(words)
    if date := DATE.search(fold(text)) if text.isascii() else None:
        yield text[slice(*date.span())]
        yield from _read_names_and_numbers(text[: date.start()].split())
        words = text[date.end() :].split()
    for is_number, run in _group_numbers(words):
        part = " ".join(run).strip(_QUOTES + "-/#")
        if not is_number:
            keys = vocabulary.words_of(part)
            if len(part) > 1 and not all(key in read_everyday_words() or is_wording(key) for key in keys):
                yield from _read_value(part, is_first=False)
        elif sum(map(str.isdigit, part)) > _SHORTEST_IDENTIFIER:
            yield part
            # Two identifiers may stand side by side.
            yield from (word.strip(_QUOTES) for word in run if _WHOLE_IDENTIFIER.search(word))


def _read_remark(remark: str) -> Iterator[str]:
    """Yield a remark's identifiers and capitalised names. A date counts only as one of birth."""
    if not re.search(r"(?i)dob|born|birth|geb", remark):
        remark = re.sub(DATE.pattern, " ; ", remark, flags=re.IGNORECASE)
    for clause in re.split(r"[,;:=<>\[\]|\"]|\((?!\d)|(?<!\d)\)", remark):
        for is_number, run in _group_numbers(clause.split()):
            if is_number:
                yield from _read_names_and_numbers(run)
                continue
            for is_a_name, words in groupby((word.strip(_QUOTES) for word in run), _looks_like_a_name):
                name = " ".join(words)
                # One unknown word in lower case is as often an abbreviation.
                if is_a_name and (" " in name or not name.islower()):
                    yield name


def _looks_like_a_name(word: str) -> bool:
    key = fold(word)
    if word.istitle() and is_a_known_name(key) and key not in read_words("names", "months"):
        return True
    if is_a_label(word) or key in _DAYS or vocabulary.is_printed(key):
        return False
    if _UNSPACED.match(word):
        return len(word) > 1
    is_long_enough = len(word) >= _SHORTEST_NAME_IN_A_REMARK + word.isupper()
    return (
        is_long_enough
        and word[0].isalpha()
        and not (_is_everyday(key) if word.islower() else key in read_everyday_words())
    )
