"""A finding on a page, and the box that covers it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pdfjob_documents.pdf.geometry import Matrix, apply, bounds, inverse, multiply, onto, turning, union
from pdfjob_documents.read.page import Passage, Word

FIGURES = ("face", "signature", "barcode")
#: A box reaches this far past the ink, in heights of the print: along the line, and across it.
_MARGIN_ALONG, _MARGIN_ACROSS = 0.16, 0.14
#: Words that are nearer than this many heights share a box, so that it does not show each word's width.
_JOINED = 2.5
#: The share of its height that a box gives up for a neighbouring line: of print little more than its margin.
_GRAZED, _GRAZED_BY_HAND = 0.12, 0.25


class Mark(NamedTuple):
    kind: str
    value: Passage
    score: float
    reason: str


class Spot(NamedTuple):
    """A finding that is known by its place alone. The matrix takes the unit square to that place in view space."""

    kind: str
    matrix: Matrix
    score: float
    reason: str


def cover(words: Sequence[Word]) -> Iterator[Matrix]:
    """Yield one rectangle for each run of neighbouring words, at the slant of their line."""
    group: list[Word] = []
    for word in words:
        if group and not _follows(group[-1], word):
            yield _enclose(group)
            group = []
        group.append(word)
    if group:
        yield _enclose(group)


def pull_back(matrix: Matrix, neighbours: Iterable[Word]) -> Matrix:
    """Pull a box's upper and lower edge back from the words of other lines that it only grazes."""
    top, bottom, back = 0.0, 1.0, inverse(matrix)
    for word in neighbours:
        left, upper, right, lower = bounds(multiply(word.matrix, back))
        # Beside print that is much smaller, the box is of handwriting, and its rim holds only the tails of letters.
        most = _GRAZED_BY_HAND if lower - upper < 0.5 else _GRAZED
        if right > 0 and left < 1 and upper > 0.5 and lower > 1:
            bottom = min(bottom, max(upper, 1 - most))
        elif right > 0 and left < 1 and lower < 0.5 and upper < 0:
            top = max(top, min(lower, most))
    return multiply(onto((0, top, 1, bottom)), matrix)


def _height(word: Word) -> float:
    return math.hypot(*word.matrix[2:4])


def _follows(one: Word, other: Word) -> bool:
    level = turning(-math.atan2(one.matrix[1], one.matrix[0]))
    end, start = apply(multiply(one.matrix, level), 1, 0.5), apply(multiply(other.matrix, level), 0, 0.5)
    height = max(_height(one), _height(other))
    return -height < start[0] - end[0] < _JOINED * height and abs(start[1] - end[1]) < 0.45 * height


def _enclose(words: Sequence[Word]) -> Matrix:
    longest = max(words, key=lambda word: math.hypot(*word.matrix[:2]))
    level = turning(-math.atan2(longest.matrix[1], longest.matrix[0]))
    left, top, right, bottom = union(bounds(multiply(word.matrix, level)) for word in words)
    along, across = _MARGIN_ALONG * (bottom - top), _MARGIN_ACROSS * (bottom - top)
    return multiply(onto((left - along, top - across, right + along, bottom + across)), inverse(level))
