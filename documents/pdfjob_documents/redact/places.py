"""Ties each place that was emptied on a page to the value that stood there, so that a style can stand in for it.

Several recognizers and readings may find one value, each with its own ends. The longest takes the places.
"""

import cmath
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import shapely

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector, Span
from pdfjob_documents.locate.finder import Decision
from pdfjob_documents.locate.marks import FIGURES
from pdfjob_documents.pdf.geometry import (
    Area,
    Box,
    Matrix,
    apply,
    bounds,
    corners,
    determinant,
    inverse,
    multiply,
    onto,
    overlap,
    turning,
)
from pdfjob_documents.read.text_layer import Layout
from pdfjob_documents.redact import erase
from pdfjob_documents.redact.erase import Changes
from pdfjob_documents.redact.readings import is_usable, read_hits, read_marks
from pdfjob_documents.styles import Mention
from pdfjob_documents.styles.wording import list_kinds

#: Two shapes are one place if they share this much of the smaller. A fifth under a region is enough to stay black.
_SAME_PLACE, _UNDER_A_REGION = 0.5, 0.2
#: In heights of the print: the furthest that the next line of an address begins below one, or beside it.
_NEXT_LINE, _NEXT_CELL = 2.1, 1.5
#: Boxes whose edges differ by less than this share of their height are level.
_LEVEL = 0.02
_TOP_DOWN: Matrix = (1, 0, 0, -1, 0, 1)
_QUARTER_TURN: Matrix = (0, 1, -1, 0, 1, 0)


@dataclass
class Removal:
    """One value, and where it stood. Each matrix's x runs with the writing, and its y downwards."""

    value: Mention
    places: list[Matrix]
    runs_on: bool = False
    """It is the rest of a value that began on the page before."""
    also: list[Mention] = field(default_factory=list)
    """The same text as other recognizers found it."""


@dataclass
class PageRemovals:
    to_view: Matrix
    box: Box
    removals: list[Removal]
    """In the order of reading."""


class Places:
    """Collects the removals of a job, page by page."""

    def __init__(self, rules: Rules, detector: Detector) -> None:
        self._detector = detector
        #: Any other kind, such as a region, stays a box with all that it covers, as an uploader's black-out does.
        self._kinds = frozenset(list_kinds(rules))
        self.pages: list[PageRemovals] = []
        #: What runs on into the next page: each one's text so far, and its removal.
        self._unfinished: list[tuple[str, Removal | None]] = []

    def add_page(self, layout: Layout, decision: Decision, shares: Sequence[Span], changes: Changes) -> None:
        content = layout.content
        found, scanned = read_hits(layout, decision.hits, self._detector)
        found += read_marks(decision, self._detector)
        emptied = *changes.boxes, *changes.cleared, *changes.covered, *scanned
        areas = [area for area in dict.fromkeys(emptied) if is_usable(area.matrix)]
        opaque = _Shapes([area.matrix for area in (*changes.covered, *(a for a in areas if a.kind not in self._kinds))])

        def is_open(places: Sequence[Matrix]) -> bool:
            return not any(opaque.find(place, _UNDER_A_REGION) for place in places)

        readings = [Removal(each.value, each.lines) for each in found if is_open(each.lines)]
        areas = [
            area
            for area in areas
            if area.kind in self._kinds and overlap(area.box, content.box) and not erase.hides_text(layout, area)
        ]
        areas = list(_divide(areas, [line for each in found if each.is_a_share for line in each.lines]))
        direction = _find_direction(layout, decision)
        removals = [each for each in _claim(areas, readings, direction) if is_open(each.places)]
        removals = _join_addresses(_sort(removals, direction))
        self._join_across_pages("".join(layout.drawn), shares, removals)
        self.pages.append(PageRemovals(content.to_view, content.box, removals))

    def _join_across_pages(self, text: str, shares: Sequence[Span], removals: list[Removal]) -> None:
        """Give the whole of a value to its first half. The shares list the ends of the last page's values first."""
        by_text = {_squeeze(each.value.text): each for each in removals} if shares else {}
        halves = [(half := text[span.start : span.end], by_text.get(_squeeze(half))) for span in shares]
        for (beginning, first), (ending, second) in zip(self._unfinished, halves, strict=False):
            # Where one half is under a region or a cover, the other must not tell of it.
            whole = f"{beginning}\n{ending}" if first and second else ""
            for removal in filter(None, (first, second)):
                removal.value, removal.also = replace(removal.value, text=whole), []
            if first and second:
                second.runs_on = True
        self._unfinished = halves[len(self._unfinished) :]


class _Shapes:
    """An index of parallelograms."""

    def __init__(self, matrices: Sequence[Matrix]) -> None:
        self._shapes = [shapely.Polygon(corners(matrix)) for matrix in matrices]
        self._index = shapely.STRtree(self._shapes)

    def find(self, matrix: Matrix, share: float) -> list[int]:
        """List those that have this share of the smaller in common with a parallelogram."""
        shape = shapely.Polygon(corners(matrix))
        return [
            index
            for index in sorted(self._index.query(shape).tolist())
            if shape.intersection(self._shapes[index]).area > share * min(shape.area, self._shapes[index].area)
        ]


def _squeeze(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _divide(areas: Sequence[Area], shares: Sequence[Matrix]) -> Iterator[Area]:
    """Cut each area that holds several values at the gaps between them."""
    shapes = _Shapes(shares)
    for area in areas:
        inside = [] if area.kind in FIGURES else shapes.find(area.matrix, _SAME_PLACE)
        extents = sorted(bounds(multiply(shares[index], inverse(area.matrix)))[::2] for index in inside)
        middles = ((one[1] + other[0]) / 2 for one, other in pairwise(extents) if other[0] > sum(one) / 2)
        for left, right in pairwise([0, *sorted({middle for middle in middles if 0 < middle < 1}), 1]):
            yield Area(multiply(onto((left, 0, right, 1)), area.matrix), area.kind)


def _find_direction(layout: Layout, decision: Decision) -> float:
    """Find the angle at which most of a page's writing runs."""
    total = complex(sum(direction * len(text) for direction, text in zip(layout.direction, layout.texts, strict=True)))
    for page in decision.read:
        total += complex(*page.to_upright[:2]).conjugate() * sum(len(line.text) for line in page.lines)
    return cmath.phase(total)


def _claim(areas: Sequence[Area], readings: Sequence[Removal], direction: float) -> Iterator[Removal]:
    """Give each area to the longest reading that lies in it. One in which none lies, as a face's, has no value."""
    shapes, owners = _Shapes([area.matrix for area in areas]), dict[int, Removal]()
    found = [
        (reading, [index for line in reading.places for index in shapes.find(line, _SAME_PLACE)])
        for reading in readings
    ]

    def rank(each: tuple[Removal, list[int]]) -> tuple[int, bool, float]:
        value = each[0].value
        is_reported = any(areas[index].kind == value.kind for index in each[1])
        return -len(_squeeze(value.text)), not is_reported, -(value.confidence or 2)

    for reading, indices in sorted(found, key=rank):
        # A signature over a printed name is the larger finding, and not a place of that name.
        indices = [index for index in dict.fromkeys(indices) if areas[index].kind not in FIGURES]
        earlier = next((owners[index] for index in indices if index in owners), None)
        if earlier and _squeeze(earlier.value.text) == _squeeze(reading.value.text):
            earlier.also.append(reading.value)
        removal = earlier or Removal(reading.value, [])
        for index in (index for index in indices if index not in owners):
            owners[index] = removal
            _add_place(removal.places, _turn_towards(areas[index].matrix, _find_angle(reading, direction)))
        if indices and not earlier:
            yield removal
    for index, area in enumerate(areas):
        if index not in owners:
            yield Removal(Mention(area.kind, ""), [_turn_towards(area.matrix, direction)])


def _find_angle(reading: Removal, direction: float) -> float:
    """Find the angle at which a value runs. OCR may read a row of digits upside down, so there the page decides."""
    angle = math.atan2(reading.places[0][1], reading.places[0][0])
    is_upside_down = reading.value.confidence is not None and math.cos(angle - direction) < -0.9
    return direction if is_upside_down else angle


def _add_place(places: list[Matrix], place: Matrix) -> None:
    """Add a place to a value's, or lengthen one that it overlaps on the same line."""
    for index, other in enumerate(places):
        left, top, right, bottom = bounds(multiply(place, inverse(other)))
        if abs(top) < _LEVEL and abs(bottom - 1) < _LEVEL and left <= 1 and right >= 0:
            places[index] = multiply(onto((min(left, 0), 0, max(right, 1), 1)), other)
            return
    places.append(place)


def _turn_towards(matrix: Matrix, direction: float) -> Matrix:
    """Describe the same place so that its x runs as nearly as it can in a direction, and nothing is mirrored."""
    choices = [multiply(_TOP_DOWN, matrix) if determinant(matrix) < 0 else matrix]
    for _ in range(3):
        choices.append(multiply(_QUARTER_TURN, choices[-1]))
    return max(choices, key=lambda choice: math.cos(math.atan2(choice[1], choice[0]) - direction))


def _sort(removals: list[Removal], direction: float) -> list[Removal]:
    """Sort removals line by line, and each line from left to right."""
    level = turning(-direction)
    starts = [(apply(multiply(each.places[0], level), 0, 0.5), each) for each in removals]
    keyed, line = [], -math.inf
    for (x, y), removal in sorted(starts, key=lambda each: each[0][1]):
        if y - line > math.hypot(*removal.places[0][2:4]) / 2:
            line = y
        keyed.append(((line, x), removal))
    return [removal for _, removal in sorted(keyed, key=lambda each: each[0])]


def _join_addresses(removals: list[Removal]) -> list[Removal]:
    """Join the lines of an address, which are found one by one."""
    joined, addresses = [], list[Removal]()
    for removal in removals:
        is_an_address = removal.value.kind == "address" and removal.value.text
        # Only the last few can be near, since they come in the order of reading.
        upper = next((each for each in addresses[:-9:-1] if is_an_address and _goes_on(each, removal)), None)
        if upper:
            read = [each.value.confidence for each in (upper, removal) if each.value.confidence is not None]
            upper.value = Mention("address", f"{upper.value.text}\n{removal.value.text}", min(read, default=None))
            upper.places, upper.also = upper.places + removal.places, []
        else:
            joined.append(removal)
            if is_an_address:
                addresses.append(removal)
    return joined


def _goes_on(upper: Removal, lower: Removal) -> bool:
    """Tell whether one part of an address continues another, and is not the next address of a list."""
    last = upper.places[-1]
    left, top, right, _ = bounds(multiply(lower.places[0], inverse(last)))
    gap = (left - 1) * math.hypot(*last[:2]) / math.hypot(*last[2:4])
    is_near = -0.5 < gap < _NEXT_CELL if abs(top) < 0.5 else 0 < top < _NEXT_LINE and left < 1 and right > 0
    texts = upper.value.text, lower.value.text
    above, below = (re.search(r"^(\d+)\w?,? \w", text, re.MULTILINE) for text in texts)
    # Five digits under a shorter house number are a postcode.
    has_two_houses = above and below and (len(below[1]) < 5 or len(above[1]) >= 5)
    are_whole = all("," in text and len(re.findall(r"\d+", text)) > 1 for text in texts)
    return is_near and not has_two_houses and not are_whole
