"""Ties each place that was emptied on a page to the value that stood there, so that a style can stand in for it.

Several recognizers and readings may find one value, each with its own ends. The longest takes the places.
"""

import cmath
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import shapely

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Span
from pdfjob_documents.locate.finder import Decision
from pdfjob_documents.locate.marks import FIGURES, cover
from pdfjob_documents.pdf.geometry import (
    Area,
    Box,
    Matrix,
    apply,
    bounds,
    corners,
    determinant,
    inverse,
    is_flat,
    multiply,
    overlap,
    turning,
)
from pdfjob_documents.read.text_layer import Hit, Layout
from pdfjob_documents.redact import erase
from pdfjob_documents.redact.erase import Changes
from pdfjob_documents.styles import Value, read_in_context
from pdfjob_documents.styles.values import CONTEXT
from pdfjob_documents.styles.wording import list_kinds

#: Two shapes are one place if they share this much of the smaller. A fifth under a region is enough to stay black.
_SAME_PLACE, _UNDER_A_REGION = 0.5, 0.2
#: A scanner's own text layer states no confidence, and is often wrong.
_SCANNERS_CONFIDENCE = 0.5
#: In heights of the print: the furthest that the next line of an address begins below one, or beside it.
_NEXT_LINE, _NEXT_CELL = 2.1, 1.5
_TOP_DOWN: Matrix = (1, 0, 0, -1, 0, 1)
_QUARTER_TURN: Matrix = (0, 1, -1, 0, 1, 0)


@dataclass
class Removal:
    """One value, and where it stood. Each matrix's x runs with the writing, and its y downwards."""

    value: Value
    places: list[Matrix]
    runs_on: bool = False
    """It is the rest of a value that began on the page before."""
    also: list[Value] = field(default_factory=list)
    """The same text as other recognizers found it."""


@dataclass
class PageRemovals:
    to_view: Matrix
    box: Box
    removals: list[Removal]
    """In the order of reading."""


class Places:
    """Collects the removals of a job, page by page."""

    def __init__(self, rules: Rules) -> None:
        #: Any other kind, such as a region, stays a box with all that it covers.
        self._kinds = frozenset(list_kinds(rules))
        self.pages: list[PageRemovals] = []
        #: What runs on into the next page: each one's text so far, and its removal.
        self._unfinished: list[tuple[str, Removal | None]] = []

    def add_page(self, layout: Layout, decision: Decision, shares: Sequence[Span], changes: Changes) -> None:
        content = layout.content
        readings, scanned = _read_hits(layout, decision.hits)
        readings += _read_marks(decision)
        areas = [area for area in dict.fromkeys((*changes.boxes, *changes.cleared, *scanned)) if _is_usable(area)]
        opaque = _Shapes([area.matrix for area in areas if area.kind not in self._kinds])
        areas = [
            area
            for area in areas
            if area.kind in self._kinds and overlap(area.box, content.box) and not erase.hides_text(layout, area)
        ]
        direction = _find_direction(layout, decision)
        removals = _join_addresses(_sort(list(_claim(areas, readings, direction)), direction))
        removals = [each for each in removals if not any(opaque.find(place, _UNDER_A_REGION) for place in each.places)]
        self._join_across_pages("".join(layout.drawn), shares, removals)
        self.pages.append(PageRemovals(content.to_view, content.box, removals))

    def _join_across_pages(self, text: str, shares: Sequence[Span], removals: list[Removal]) -> None:
        """Give the whole of a value to its first half. The shares list the ends of the last page's values first."""
        by_text = {_squeeze(each.value.text): each for each in removals} if shares else {}
        halves = [(half := text[span.start : span.end], by_text.get(_squeeze(half))) for span in shares]
        for (beginning, first), (ending, second) in zip(self._unfinished, halves, strict=False):
            for removal in filter(None, (first, second)):
                removal.value, removal.also = replace(removal.value, text=f"{beginning}\n{ending}"), []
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


def _is_usable(area: Area) -> bool:
    return not is_flat(area.matrix) and math.isfinite(sum(area.matrix))


def _squeeze(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _read_hits(layout: Layout, hits: Sequence[Hit]) -> tuple[list[Removal], list[Area]]:
    """Read what was found in the text layer. Also list where a scanner's invisible text had pixels blanked."""
    readings, scanned = [], list[Area]()
    content, twins = layout.content, {twin for twins in layout.twins.values() for twin in twins}
    for hit in hits:
        stretches = erase.find_stretches(content, hit)
        lines = [line for line in erase.join_neighbours([m for _, _, m in stretches]) if _is_usable(Area(line, ""))]
        is_seen = any(run.is_seen for run, _, _ in stretches)
        if not is_seen:
            pictures = [bounds(each.matrix) for each in content.placements if not each.is_hidden]
            lines = [line for line in lines if any(overlap(bounds(line), picture) for picture in pictures)]
            if not all(run.style.is_invisible and not run.content_stream.is_hidden for run, _, _ in stretches):
                continue
            scanned += [Area(line, hit.kind) for line in lines]
        own = hit._replace(parts=[part for part in hit.parts if part.run not in twins] or hit.parts)
        readings.append(Removal(_read_hit(layout, own, None if is_seen else _SCANNERS_CONFIDENCE), lines))
    return readings, scanned


def _read_hit(layout: Layout, hit: Hit, confidence: float | None) -> Value:
    texts, first, last = layout.texts, hit.parts[0], hit.parts[-1]
    found = texts[first.run][first.start : first.end]
    for one, part in zip(hit.parts, hit.parts[1:], strict=False):
        gap = " " * (part.start > one.end) if one.run == part.run else _find_gap(layout, one.run, part.run)
        found += gap + texts[part.run][part.start : part.end]
    before, after = texts[first.run][: first.start], texts[last.run][last.end :]
    for run in range(first.run - 1, max(first.run - CONTEXT, -1), -1):
        before = texts[run] + _find_gap(layout, run, run + 1) + before
    for run in range(last.run + 1, min(last.run + CONTEXT, len(texts))):
        after += _find_gap(layout, run - 1, run) + texts[run]
    before, after = before[-CONTEXT:], after[:CONTEXT]
    return read_in_context(hit.kind, before + found + after, len(before), len(before + found), confidence)


def _find_gap(layout: Layout, one: int, other: int) -> str:
    """Say what parts two runs: nothing, a space, or a line end, which also stands for the gap between two cells."""
    step, em = (layout.start[other] - layout.end[one]) / layout.direction[one], layout.em[one]
    if abs(step.imag) > em / 2 or abs(step.real) > em:
        return "\n"
    has_a_space = layout.texts[one].endswith(" ") or layout.texts[other].startswith(" ")
    return " " if step.real > layout.gap[one] and not has_a_space else ""


def _read_marks(decision: Decision) -> Iterator[Removal]:
    """Read what OCR found, each with the rest of its line."""
    marks = [mark for mark in decision.marks if not all(word.part for word in mark.value.words)]
    around = {
        word.corner: (line.text[:start], line.text[end:])
        for page in (decision.read if marks else ())
        for line in page.lines
        for word, (start, end, _) in zip(line.words, line.ranges(), strict=True)
    }
    for mark in marks:
        words, found = mark.value.words, mark.value.text
        before, after = around.get(words[0].corner, ("", ""))[0], around.get(words[-1].corner, ("", ""))[1]
        confidence = min(word.confidence for word in words)
        value = read_in_context(mark.kind, before + found + after, len(before), len(before + found), confidence)
        yield Removal(value, [line for line in cover(words) if _is_usable(Area(line, ""))])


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
            removal.places.append(_turn_towards(areas[index].matrix, math.atan2(*reading.places[0][1::-1])))
        if indices and not earlier:
            yield removal
    for index, area in enumerate(areas):
        if index not in owners:
            yield Removal(Value(area.kind, ""), [_turn_towards(area.matrix, direction)])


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
            upper.value = Value("address", f"{upper.value.text}\n{removal.value.text}", min(read, default=None))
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
