"""Ties each label on a page to its value: after it, in the next cell, under it, or over it on a line to write on."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from pdfjob_documents.detect import values, vocabulary
from pdfjob_documents.detect.vocabulary import REFERENCE, TOWN
from pdfjob_documents.pdf.geometry import Box
from pdfjob_documents.read.labels import NUMBER_KINDS, Label, find_labels
from pdfjob_documents.read.page import Line, Page, Passage, Word, join

#: Distances, in heights of the label: to a value in the same row, to one that surely belongs to it, and between boxes.
_FAR, _NEAR, _BETWEEN_BOXES = 32, 5, 4
#: How far a value may lie under its label, and over it.
_BELOW, _ABOVE = 3.0, 1.3
#: A value beside its label may lie wholly above or below it, by this much.
_OFFSET = 0.3
#: Handwriting sits at the foot of its box, and a table's first rows may be empty in a column.
_BELOW_IN_A_BOX, _BELOW_IN_A_TABLE = 4.5, 10
#: So many printed cells in a row are the head of a table.
_FEWEST_COLUMNS = 3
#: OCR that is less sure than this has not read the value.
UNREAD = 0.6
#: Under this confidence, some character of a value is often wrong.
_WELL_READ = 0.95
_MOST_ADDRESS_LINES, _MOST_BOXES, _MOST_ROWS = 5, 40, 200
#: Where a value fits several of a label's kinds, the first of these names it.
_ORDER = ("birthdate", "email", "ssn", "iban", "card", "phone", "mrn", "passport", "account", "id", "person", "address")

BESIDE, UNDER, OVER = "beside", "under", "over"


class Field(NamedTuple):
    kind: str
    value: Passage
    label: Label
    place: str
    """Where the value stands: `BESIDE`, `UNDER` or `OVER` its label."""


class Form:
    """A page with its labels."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.labels = {line: find_labels(line.text) for line in page.lines}

    @cached_property
    def fields(self) -> list[Field]:
        labelled = [(line, label) for line, labels in self.labels.items() for label in labels if label.kinds]
        tied = [list(self._tie(line, label)) or self._tie_name_like_print(line, label) for line, label in labelled]
        over = [self._match(label, self._over(line, label), OVER) for line, label in labelled]
        # A value between two labels fits either, so the labels that it fits on one side alone say how this form is laid
        # out. An address is no evidence, since nearly anything passes for one.
        votes = [
            bool(above) - any(field.place == UNDER for field in found)
            for (_, label), found, above in zip(labelled, tied, over, strict=True)
            if "address" not in label.kinds and not label.is_weak
        ]
        if sum(votes) >= 2:
            return [field for found, above in zip(tied, over, strict=True) for field in _beside_only(found) or above]
        fields = [field for found in tied for field in found]
        taken = {word for field in fields for word in field.value.words}
        spare = (field for found, above in zip(tied, over, strict=True) if not found for field in above)
        return fields + [field for field in spare if taken.isdisjoint(field.value.words) and self._is_free(field)]

    def _is_free(self, field: Field) -> bool:
        """Say whether a value over its label has no printed line over it that it could belong to instead."""
        left, top, right, bottom = self.page.box_of(field.value)
        higher = self.page.lines_in((left, 2 * top - bottom, right, top - 1e-6))
        is_a_town = field.kind == "address" and not any(map(str.isdigit, field.value.text))
        return not is_a_town and not any(self.labels[line] for line in higher)

    def box_of_label(self, line: Line, label: Label) -> Box:
        return self.page.box_of(line.select(label.start, label.end))

    def is_printed(self, line: Line) -> bool:
        """Say whether a line opens with a label or is all a form's own words, and so is no value."""
        labels = self.labels[line]
        if labels and not any(map(str.isalnum, line.text[: labels[0].start])):
            return True
        return any(map(str.isalpha, line.text)) and not any(map(str.isdigit, line.text)) and _is_wording(line)

    def _tie(self, line: Line, label: Label) -> Iterator[Field]:
        later = [other.start for other in self.labels[line] if other.start >= label.end]
        inline = line.select(label.end, later[0] if later else None)
        has_inline = any(map(str.isalnum, inline.text))
        neighbour = None if later else self.page.right_of(line, _FAR)
        if has_inline:
            found = self._match(label, join([inline, *self._boxes(line, label, inline, not later)], " "), BESIDE)
            found = [each for each in found if label.has_colon or not _is_a_phrase(each)]
            yield from found
            if found and not later:
                yield from self._further_cells(line, found[-1], math.inf)
                yield from self._further_lines(line, label, self.page.box_of(inline)[0])
            # What follows a colon is the value, even if it is none of ours. Other text may be more of the label.
            if found or label.has_colon or label.is_weak or len(inline.words) > 8 or _has_figures(inline):
                return
        beside = self._beside(label, neighbour)
        under = list(self._under(line, label, later[0] if later else None, neighbour))
        if beside and neighbour:
            is_near = neighbour.left - line.right < _NEAR * line.height
            if is_near or not under or (label.has_colon and not label.is_weak):
                yield from beside
                yield from self._further_cells(neighbour, beside[-1], math.inf)
                yield from self._further_lines(neighbour, label, neighbour.left)
                if is_near or not under or "birthdate" in label.kinds:
                    return
        yield from under
        if not (under or beside or later or has_inline or label.is_weak):
            yield from self._beside(label, self._find_offset_neighbour(line))

    def _tie_name_like_print(self, line: Line, label: Label) -> list[Field]:
        """Find a name such as Price or Day, where it is all that stands in a name's field."""
        if label.is_weak or "person" not in label.kinds:
            return []
        inline = line.select(label.end)
        candidates: list[tuple[Passage | None, str]] = [(inline, BESIDE)]
        if not inline.words:
            # Beside the head of a column stands the head of the next.
            neighbour = None if line in self._heads and not label.has_colon else self.page.right_of(line, _FAR)
            candidates = [(neighbour, BESIDE), (self.page.below(line), UNDER)]
        for value, place in candidates:
            if value and values.is_a_name_spelt_like_print(value.text):
                return [Field("person", value, label, place)]
        return []

    def _find_offset_neighbour(self, line: Line) -> Line | None:
        """Find a value that sits a little higher or lower than its label, as it does in a tall box."""
        reach = (
            line.right,
            line.top - _OFFSET * line.height,
            line.right + _FAR * line.height,
            line.bottom + _OFFSET * line.height,
        )
        near = [each for each in self.page.lines_in(reach) if each.left > line.right]
        nearest = min(near, key=lambda each: each.left, default=None)
        if nearest is None or self.page.left_of(nearest, _FAR) or self.page.right_of(line, _FAR):
            return None
        over = self.page.above(nearest)
        return None if over and self.labels[over] else nearest

    def _beside(self, label: Label, neighbour: Line | None) -> list[Field]:
        if neighbour is None or self.is_printed(neighbour):
            return []
        own = self._before_labels(neighbour)
        is_whole = len(own.text) == len(neighbour.text)
        return self._match(label, join([own, *self._boxes(neighbour, label, own, is_whole)], " "), BESIDE)

    def _before_labels(self, line: Line) -> Passage:
        return line.select(0, self.labels[line][0].start) if self.labels[line] else line

    def _boxes(self, line: Line, label: Label, value: Passage, ends_line: bool) -> Iterator[Passage]:
        """Yield the cells to the right that go on with a number, as one-digit boxes and "123 - 45 - 6789" do."""
        if not ends_line or label.kinds.isdisjoint(NUMBER_KINDS) or not _is_a_fragment(value):
            return
        for _ in range(_MOST_BOXES):
            following = self.page.right_of(line, _BETWEEN_BOXES)
            if following is None or not _is_a_fragment(part := self._before_labels(following)):
                return
            yield part
            line = following

    def _further_cells(self, line: Line, field: Field, limit: float) -> Iterator[Field]:
        """Yield the rest of a name or an address whose words are written far apart."""
        label = field.label._replace(kinds=frozenset({field.kind, TOWN}))
        reach = _BETWEEN_BOXES if field.place == BESIDE else _FAR
        while field.kind in ("person", "address") and not label.is_weak:
            following = self.page.right_of(line, reach)
            if following is None or following.left > limit or self.is_printed(following):
                return
            if not (found := self._match(label, self._before_labels(following), field.place)):
                return
            yield from found
            line = following

    def _further_lines(self, line: Line, label: Label, left: float) -> Iterator[Field]:
        """Yield the lines of an address that follow its first, under where that begins."""
        for _ in range(_MOST_ADDRESS_LINES if "address" in label.kinds else 0):
            near = self.page.lines_in((left, line.bottom, left + line.height, line.bottom + 0.9 * line.height))
            under = [
                each for each in near if abs(each.left - left) < line.height and each.top > line.top + 0.5 * line.height
            ]
            if not under or self.labels[under[0]] or self._has_own_label(under[0]):
                return
            line = under[0]
            if not (found := self._match(label._replace(kinds=frozenset({"address", TOWN})), line, UNDER)):
                return
            yield from found

    def _has_own_label(self, line: Line) -> bool:
        before = self.page.left_of(line, 2 * _NEAR)
        return before is not None and any(each.end == len(before.text) for each in self.labels[before])

    def _under(self, line: Line, label: Label, next_label: int | None, neighbour: Line | None) -> Iterator[Field]:
        """Yield the value under a label; or each one, where the label heads a column of a table."""
        bottom, height = self.box_of_label(line, label)[3], line.height
        column = self._find_column(line, label, next_label, neighbour)
        first: Field | None = None
        misses, is_a_head = 0, line in self._heads
        reach = _reach_below(label, is_a_head)
        for _ in range(_MOST_ROWS):
            lines = self._next_row(column, bottom, height, max(reach, _BELOW + 1) if first else reach)
            if not lines:
                return
            bottom = max(each.bottom for each in lines)
            if not first and _is_a_hint(lines[0]):
                continue
            cell = self._cell(lines, column, label, height)
            found = [] if self.is_printed(lines[0]) else self._match(label, cell, UNDER)
            if found and not first and label.is_weak and self._has_own_label(lines[0]):
                return
            if found and found[0].kind == "person" and self._is_a_title(lines[0], found[0]):
                return
            if first and first.kind == "person" and not self._is_a_further_name(lines[0], first):
                return
            found = [each for each in found if not first or _are_alike(first, each)]
            yield from found
            if found and neighbour:
                yield from self._further_cells(lines[0], found[-1], column.limit - 2 * height)
            if found and "address" in label.kinds:
                yield from self._further_lines(lines[0], label, lines[0].left)
            if found and found[0].kind == "person" and "address" not in label.kinds and not is_a_head:
                return
            first, misses = first or next(iter(found), None), 0 if found else misses + 1
            # A column of numbers may have a gap, but a label under it starts another field.
            is_a_column = first and "address" not in label.kinds and neighbour is not None
            if not is_a_column or misses > 1 or self.labels[lines[0]]:
                return

    def _find_column(self, line: Line, label: Label, next_label: int | None, neighbour: Line | None) -> "_Column":
        left, _, right, _ = self.box_of_label(line, label)
        if next_label is not None:
            limit = self.page.box_of(line.select(next_label))[0]
        else:
            limit = neighbour.left if neighbour else right + _FAR * line.height
        earlier = [other for other in self.labels[line] if other.end <= label.start]
        before = line.select(0, earlier[-1].end) if earlier else self.page.left_of(line, _FAR)
        return _Column(left if earlier else line.left, right, limit, self.page.box_of(before)[2] if before else None)

    @cached_property
    def _heads(self) -> set[Line]:
        """The lines that head the columns of a table, or the boxes of one row of a form."""
        heads = (row for row in self.page.rows if sum(map(self.is_printed, row)) >= _FEWEST_COLUMNS)
        return {line for row in heads for line in row}

    def _is_a_further_name(self, line: Line, first: Field) -> bool:
        """Say whether a line is a cell that holds a name alone, in line with the first of its column."""
        is_aligned = abs(line.left - self.page.box_of(first.value)[0]) < line.height
        is_in_a_row = self.page.right_of(line, _FAR) or self.page.left_of(line, _FAR)
        return bool(is_aligned and is_in_a_row and line not in self._heads and _is_a_whole_name(line.text))

    def _is_a_title(self, line: Line, field: Field) -> bool:
        """Say whether a supposed name is the first word of a line such as "Uniform Loan Application"."""
        rest = line.text.partition(field.value.text)[2]
        return len(field.value.words) == 1 and len(rest.split()) > 1 and ":" not in rest and vocabulary.is_wording(rest)

    def _next_row(self, column: "_Column", bottom: float, height: float, reach: float) -> list[Line]:
        """List the lines of the first row under `bottom` that lie in a column."""
        near = self.page.lines_in((column.left - height, bottom, column.limit - height, bottom + reach * height))
        lines = [line for line in near if sum(line.levels) / 2 > bottom and line.left < column.right + 8 * height]
        if not lines:
            return []
        first = min(lines, key=lambda line: sum(line.levels))
        row = [line for line in lines if sum(line.levels) / 2 < first.bottom]
        return sorted(row, key=lambda line: line.left)

    def _cell(self, lines: list[Line], column: "_Column", label: Label, height: float) -> Passage:
        """Keep the words of a row that lie in a column. One line may run under several labels."""
        # The value of the label before may reach a little under this one.
        while len(lines) > 1 and lines[0].right < column.left + height:
            lines = lines[1:]
        line = lines[0]
        is_shared = column.previous is not None and line.left < column.previous
        own = self._before_labels(line)
        pieces: list[tuple[str, Word]] = []
        for before, word in own.pieces:
            x0, _, x1, _ = self.page.box_of_word(word)
            if (x1 > column.left or not is_shared) and (x0 < column.limit - height or not pieces or not before):
                pieces.append((before, word))
        cell = Passage(pieces)
        boxes = self._boxes(line, label, cell, len(pieces) == len(line.pieces))
        return join([cell, *(box for box in boxes if self.page.box_of(box)[0] < column.limit)], " ")

    def _over(self, line: Line, label: Label) -> Passage | None:
        """Find what is written over a label, as on a form whose labels stand under their lines."""
        if label.has_colon or len(line.words) > 8 or not self.is_printed(line):
            return None
        left, top, right, _ = self.box_of_label(line, label)
        near = self.page.lines_in((left, top - _ABOVE * line.height, right, top))
        over = [each for each in near if sum(each.levels) / 2 < top and each.left > left - 4 * line.height]
        nearest = max(over, key=lambda each: each.bottom, default=None)
        if nearest is None or self.is_printed(nearest) or self._has_own_label(nearest):
            return None
        return None if any(each.has_colon for each in self.labels[nearest]) else nearest

    def _match(self, label: Label, candidate: Passage | None, place: str) -> list[Field]:
        """Find the values of a label's kinds at the start of a passage."""
        if candidate is None or not candidate.words:
            return []
        if "signature" in label.kinds and (_is_a_whole_name(candidate.text) or _is_unread(candidate)):
            return [Field("signature", candidate, label, place)]
        kinds = [kind for kind in _ORDER if kind in label.kinds]
        if not kinds and REFERENCE in label.kinds and (found := values.match_number(candidate.text)):
            return [Field(REFERENCE, candidate.select(*found), label, place)]
        if kinds and not label.is_weak and _is_a_misread_value(kinds[0], candidate):
            return [Field(kinds[0], candidate, label, place)]
        for kind in kinds:
            found = values.MATCHERS[kind](candidate.text)
            if found and _fits(kind, label, candidate.text, found, place):
                fields = [Field(kind, candidate.select(*found), label, place)]
                if kind == "person" and "address" in label.kinds:
                    rest = candidate.select(found[1])
                    fields += self._match(label._replace(kinds=frozenset({"address"})), rest, place)
                return fields
        if kinds and not label.is_weak and _is_unread(candidate):
            return [Field(kinds[0], candidate, label, place)]
        return []


class _Column(NamedTuple):
    """The part of the page's width that lies under one label."""

    left: float
    right: float
    """The label's own edges."""
    limit: float
    """Where the next label in the row begins."""
    previous: float | None
    """Where the one before it ends."""


def _reach_below(label: Label, is_a_head: bool) -> float:
    if is_a_head and not label.is_weak and not label.kinds.isdisjoint(NUMBER_KINDS - {REFERENCE}):
        return _BELOW_IN_A_TABLE
    return _BELOW if label.is_weak or label.has_colon else _BELOW_IN_A_BOX


def _fits(kind: str, label: Label, text: str, found: values.Range, place: str) -> bool:
    """Ask more of a value where its label says less, or where an empty field would lead to other print."""
    value, rest = text[found[0] : found[1]], text[found[1] :]
    if kind == "person":
        words = [word for word in vocabulary.words_of(value) if len(word) > 1]
        printed = sum(map(vocabulary.is_printed, words))
        is_sentence = len(rest.split()) > (0 if label.is_weak else 2) and rest.lstrip(", ")[:1].islower()
        is_doubtful = label.is_weak or place != BESIDE
        has_more = value.islower() or values.AMOUNT.search(rest) or (label.is_weak and rest.strip()[:1].isdigit())
        return not is_sentence and not (is_doubtful and (2 * printed >= len(words) or has_more))
    if label.is_weak and kind in NUMBER_KINDS:
        return sum(map(str.isdigit, value)) >= 4 and not (len(value) == 4 and value[:2] in ("19", "20"))
    if label.is_weak:  # a region, and not the "2" of a payslip's allowances
        return len(value.split()) <= 3 and value[0].isalpha()
    if kind == "address" and place != BESIDE and _is_mostly_wording(value):
        return False
    if kind == "address" and place != BESIDE and not any(map(str.isdigit, value)):
        # A street has a number. Without one, this is a heading under a label that was left empty.
        return (TOWN in label.kinds or "," in value) and len(value.split()) <= 4
    return True


def _is_a_whole_name(text: str) -> bool:
    name = values.match_name(text)
    return name is not None and not text.islower() and len(text[name[1] :].split()) <= 1


def _is_a_phrase(field: Field) -> bool:
    """Say whether a label with no colon and the words after it are one phrase, as "Member FDIC" and "City tax" are."""
    if field.kind == "person":
        return field.label.is_weak
    if field.kind == "address" and field.label.is_weak and field.value.text.istitle():  # "County Council"
        return field.value.confidence == 1
    words = vocabulary.words_of(field.value.text)
    is_printed = any(len(word) > 2 and vocabulary.is_printed(word) and word not in ("city", "town") for word in words)
    return field.kind == "address" and is_printed and not any(map(str.isdigit, field.value.text))


def _beside_only(fields: list[Field]) -> list[Field]:
    return fields if fields and fields[0].place == BESIDE else []


def _are_alike(one: Field, other: Field) -> bool:
    """Say whether two values may stand in one column: the numbers in it are about equally long."""
    digits = [sum(sign.isdigit() or sign in "*•xX" for sign in field.value.text) for field in (one, other)]
    return one.kind == other.kind and max(digits) <= 1.5 * min(digits)


def _is_wording(passage: Passage) -> bool:
    return len(passage.text) > 2 and vocabulary.is_wording(passage.text)


def _is_mostly_wording(text: str) -> bool:
    """Say whether this is a heading or an instruction. A street may have such a word or two: "Market Place"."""
    words = [word for word in vocabulary.words_of(text) if len(word) > 1]
    printed = sum(map(vocabulary.is_printed, words))
    return printed >= 4 and 2 * printed > len(words)


def _has_figures(passage: Passage) -> bool:
    return sum(map(str.isdigit, passage.text)) > 2


def _is_a_fragment(passage: Passage) -> bool:
    """Say whether this may be some of the digits of a number, and is not a whole one."""
    groups = passage.text.split()
    is_short = all(sum(map(str.isalnum, group)) <= 4 for group in groups)
    has_words = any(sum(map(str.isalpha, group)) > 1 for group in groups)
    return bool(groups) and is_short and not has_words and not values.AMOUNT.search(passage.text)


def _is_a_hint(line: Line) -> bool:
    """Say whether this is more of the label, as "(mm/dd/yyyy)" is."""
    text = line.text.strip()
    is_format = set(text.lower()) <= set("mdyjat /.-") and len(text) >= 8
    return (text.startswith("(") and not any(map(str.isdigit, text[:4]))) or is_format


def _is_a_misread_value(kind: str, passage: Passage) -> bool:
    """Say whether a few unsure words are all one value. In handwriting OCR misses capitals, strokes and digits."""
    if passage.confidence >= _WELL_READ or len(passage.words) > 4 or values.AMOUNT.search(passage.text):
        return False
    if kind == "person":
        words = vocabulary.words_of(passage.text)
        has_print = any(map(vocabulary.is_printed, words)) or vocabulary.names_a_business(passage.text)
        return len(words) > 1 and not has_print and not any(map(str.isdigit, passage.text))
    return kind in NUMBER_KINDS and _has_figures(passage) and sum(map(str.isalpha, passage.text)) <= 3


def _is_unread(passage: Passage) -> bool:
    return passage.confidence < UNREAD and sum(map(str.isalnum, passage.text)) >= 3
