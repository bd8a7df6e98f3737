"""Dates of birth that have no label which we know. They lie long before a document's other dates."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pdfjob_documents.detect import values
from pdfjob_documents.detect.decide import REMOVE
from pdfjob_documents.locate.marks import Mark
from pdfjob_documents.read.fields import Form
from pdfjob_documents.read.page import Line

#: No card is issued for longer than this, so a date that lies further before the last one is the holder's birth.
_LONGEST_VALIDITY = 15
#: No card from before this year is still in use.
_OLDEST_CARD = 2000
#: Between a name and its owner's date stand a few signs, and in a table some space. In heights of the print.
_MOST_BETWEEN, _REACH = 4, 12
_SURE, _LIKELY = 0.85, 0.65


class _Date(NamedTuple):
    year: int
    line: Line
    start: int
    end: int


def find_unlabelled(form: Form, marks: Sequence[Mark], is_card: bool) -> Iterator[Mark]:
    """Yield a card's earliest date, and elsewhere each early date that a name or an unanswered label explains."""
    dates = list(_find_dates(form))
    latest = max((date.year for date in dates), default=0)
    early = [date for date in dates if latest - date.year > _LONGEST_VALIDITY or date.year < _OLDEST_CARD]
    earliest = min((date.year for date in early), default=0)
    labels = sum("birthdate" in label.kinds for labels in form.labels.values() for label in labels)
    is_unanswered = labels > 0 and not any(mark.kind == "birthdate" for mark in marks)
    people = (mark for mark in marks if mark.kind == "person" and mark.score >= REMOVE)
    names = {word.corner for mark in people for word in mark.value.words}
    for date in early:
        value = date.line.select(date.start, date.end)
        if is_card and date.year == earliest:
            yield Mark("birthdate", value, _SURE, "the earliest date on an identity card")
        elif is_unanswered and date.year == earliest:
            yield Mark("birthdate", value, _LIKELY, "the earliest date on a page that asks for a date of birth")
        elif date.line.text[: date.start].rstrip().endswith("*") or _follows_a_name(form, date, names):
            yield Mark("birthdate", value, _LIKELY, "an early date after a name")


def _find_dates(form: Form) -> Iterator[_Date]:
    for line in form.page.lines:
        for date in values.DATE.finditer(values.fold_in_place(line.text)):
            if year := re.search(r"(?:19|20)\d\d", date[0]):
                yield _Date(int(year[0]), line, *date.span())


def _follows_a_name(form: Form, date: _Date, names: set[tuple[float, float]]) -> bool:
    """Say whether a name ends just before a date, in the cell to its left, or in the line over it."""
    before = date.line.select(0, len(date.line.text[: date.start].rstrip(" ,(-/|")))
    if before.words:
        neighbours = [before] if date.start - len(before.text) <= _MOST_BETWEEN else []
    else:
        neighbours = list(filter(None, (form.page.left_of(date.line, _REACH), form.page.above(date.line))))
    return any(each.words[-1].corner in names for each in neighbours)
