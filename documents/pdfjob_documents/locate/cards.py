"""Identity cards, licences and passports, which number their fields or leave them unlabelled."""

import re
from collections.abc import Iterator, Sequence

from pdfjob_documents.detect import values, vocabulary
from pdfjob_documents.detect.decide import REMOVE
from pdfjob_documents.detect.recognizers import mrz
from pdfjob_documents.detect.views import fold
from pdfjob_documents.locate.marks import Mark
from pdfjob_documents.read.fields import Form
from pdfjob_documents.read.page import Line, Passage

#: Both sides of a card have fewer lines than this, and a form that asks for a licence has more.
_MOST_LINES = 90
#: One side has fewer characters than this. A CV, which may have a portrait and a birth date too, has more.
_TERSE = 700
#: European licences and those of the United States and Canada number their fields alike (ISO/IEC 18013-1).
_NUMBERED = re.compile(r"(1|2|1,2|3|8)(?:[.)] ?| |(?=[A-Z]{3})|$)")
_KINDS = {"1": "person", "2": "person", "1,2": "person", "3": "birthdate", "8": "address"}
#: A field's number that OCR has joined to its value, as in "5.13AA00001".
_JOINED_NUMBER = re.compile(r"^\d[a-e]?[.)](?=\S)")
_CODE = re.compile(r"(?<![\w/.-])[A-Z\d<]+(?:(?: - |[- ])[A-Z]?\d[A-Z\d]*)*(?![\w/]|\.\d)")
_MACHINE_READABLE_SIGNS = re.compile(r"(?=.*[A-Z\d]{2}<<[A-Z\d<]{2})[A-Z\d< ]{12,60}")
_MACHINE_READABLE, _FIELD, _GUESS = 0.95, 0.85, 0.7


def is_a_card(form: Form, has_face: bool) -> bool:
    """Say whether a page shows a card: by a machine-readable zone, or by its title, its portrait and few words."""
    lines = form.page.lines
    if len(lines) > _MOST_LINES:
        return False
    if any(any(mrz.find_lines(fold(line.text))) for line in lines):
        return True
    keys = [vocabulary.key_of(line.text) for line in lines if len(line.text) < 70]
    has_title = any(title in key for key in keys for title in vocabulary.load().cards)
    has_birthdate = any("birthdate" in label.kinds for labels in form.labels.values() for label in labels)
    characters = sum(len(line.text) for line in lines)
    if characters < _TERSE:
        return has_title or (has_face and has_birthdate)
    return has_face and has_title and has_birthdate and characters < 2 * _TERSE


def find_machine_readable_lines(form: Form) -> Iterator[Mark]:
    for line in form.page.lines:
        is_all_code = _MACHINE_READABLE_SIGNS.fullmatch(line.text)  # OCR may have put spaces into it.
        for found in [(0, len(line.text))] if is_all_code else mrz.find_lines(values.fold_in_place(line.text)):
            yield Mark("passport", line.select(*found), _MACHINE_READABLE, "a machine-readable line")


def find_on_card(form: Form, marks: Sequence[Mark]) -> Iterator[Mark]:
    yield from _find_numbered_fields(form)
    yield from _find_second_lines_of_names(form, marks)
    for line in form.page.lines:
        undated = values.DATE.sub(lambda date: " " * len(date[0]), values.fold_in_place(line.text))
        opening = next((label.end for label in form.labels[line] if label.start == 0), 0)
        unnumbered = _JOINED_NUMBER.sub(lambda number: " " * len(number[0]), line.text)
        for code in _CODE.finditer(unnumbered, opening):
            signs = undated[slice(*code.span())]
            digits = sum(map(str.isdigit, signs))
            if digits >= 6 or (digits >= 2 and len(signs) >= 8 and signs.isalnum()):
                yield Mark("id", line.select(*code.span()), _GUESS, "a number on an identity card")


def _find_second_lines_of_names(form: Form, marks: Sequence[Mark]) -> Iterator[Mark]:
    """Yield the line under a name, if it is a name in the same print, as a second surname is."""
    for name in (mark.value for mark in marks if mark.kind == "person" and mark.score >= REMOVE):
        lines = form.page.lines_in(form.page.box_of(name))
        for line in (line for line in lines if line.text.rstrip(",") == name.text):
            under = form.page.below(line)
            if under is None or form.is_printed(under) or under.text.isupper() != line.text.isupper():
                continue
            if values.match_name(under.text) == (0, len(under.text)) and under.height > 0.75 * line.height:
                yield Mark("person", under, _GUESS, "it goes on from a name on an identity card")


def _find_numbered_fields(form: Form) -> Iterator[Mark]:
    for line in form.page.lines:
        if not (number := _NUMBERED.match(line.text)):
            continue
        value: Passage | None = line.select(number.end())
        if not value or not value.words:
            value = form.page.right_of(line, 4)
        if not value or not value.words:
            continue
        kind = _KINDS[number[1]]
        if kind == "person" and values.is_a_name_spelt_like_print(value.text):
            yield Mark(kind, value, _FIELD, "a numbered field of a licence")
        elif not _opens_with_a_label(form, line) and (found := values.MATCHERS[kind](value.text)):
            yield Mark(kind, value.select(*found), _FIELD, "a numbered field of a licence")


def _opens_with_a_label(form: Form, line: Line) -> bool:
    return any(label.start == 0 for label in form.labels[line])
