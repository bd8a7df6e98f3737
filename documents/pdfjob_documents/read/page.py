"""The page model: words in lines and blocks, whether they came from the text layer or from pixels.

A page is turned upright first, so "beside" and "below" mean what they do to a reader. Writing that runs another way,
such as a note in the margin, is a page of its own.
"""

import cmath
import itertools
import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import shapely

from pdfjob_documents.pdf.geometry import Box, Matrix, apply, multiply, turning, union

#: Gaps, in heights of the print: a wider one parts two words of the text layer, and two cells of a table.
_WORD_GAP, _CELL_GAP = 0.15, 1.3
#: A narrower gap, down to this, parts cells where they line up in so many rows.
_GUTTER, _FEWEST_ROWS = 0.6, 3
#: Lines of one block are at most this many heights apart.
_LINE_GAP = 1.1
#: In heights of the print: a footnote mark is smaller than the first, and its foot is higher than the second.
_MARK_SIZE, _MARK_RISE = 0.85, 0.2

#: A page of small print has 2,000 words. Piled up, each would be compared with every other.
MOST_WORDS, _MOST_IN_ONE_PLACE = 15_000, 50

T = TypeVar("T")


class Part(NamedTuple):
    """Characters of one run of the text layer."""

    run: int
    start: int
    end: int


@dataclass(frozen=True, eq=False, slots=True)
class Word:
    """A word, or the piece of one that a single run draws."""

    text: str
    matrix: Matrix
    """Takes the unit square to the word, in view space: x runs with the writing, and y downwards."""
    confidence: float = 1.0
    edges: Sequence[float] = ()
    """Where each character begins and the last one ends, as shares of the width. Without them, it cannot be cut."""
    part: Part | None = None
    """Its glyphs, unless OCR read it."""

    @property
    def corner(self) -> tuple[float, float]:
        """Where it begins, which it shares with a copy that was cut short."""
        return self.matrix[4:]

    def cut(self, start: int, end: int) -> "Word":
        """Keep only these characters."""
        if not self.edges or (start == 0 and end == len(self.text)):
            return self
        left, right = self.edges[start], self.edges[end]
        width = max(right - left, 0.01)
        part = self.part and Part(self.part.run, self.part.start + start, self.part.start + end)
        edges = [(edge - left) / width for edge in self.edges[start : end + 1]]
        matrix = multiply((width, 0, 0, 1, left, 0), self.matrix)
        return replace(self, text=self.text[start:end], matrix=matrix, edges=edges, part=part)


class Passage:
    """Words as one text, and the way back from a place in that text to the words."""

    def __init__(self, pieces: Iterable[tuple[str, Word]]) -> None:
        """Take each word with what stands before it: nothing, a space or a line end."""
        self.pieces = list(pieces)
        self.words = [word for _, word in self.pieces]
        self._starts: list[int] = []
        texts, length = list[str](), 0
        for before, word in self.pieces:
            texts.append(before + word.text if texts else word.text)
            length += len(texts[-1])
            self._starts.append(length - len(word.text))
        self.text = "".join(texts)

    def select(self, start: int, end: int | None = None) -> "Passage":
        """Keep a range of the text. A word at either end is cut."""
        end = len(self.text) if end is None else end
        chosen = []
        for index in range(max(bisect_right(self._starts, start) - 1, 0), bisect_left(self._starts, end)):
            (before, word), offset = self.pieces[index], self._starts[index]
            first, last = max(start - offset, 0), min(end - offset, len(word.text))
            if first < last:
                chosen.append((before, word.cut(first, last)))
        return Passage(chosen)

    def ranges(self) -> Iterator[tuple[int, int, float]]:
        """Yield where each word stands in the text, with its confidence."""
        for start, word in zip(self._starts, self.words, strict=True):
            yield start, start + len(word.text), word.confidence

    @property
    def confidence(self) -> float:
        characters = sum(len(word.text) for word in self.words)
        return sum(word.confidence * len(word.text) for word in self.words) / max(characters, 1)


def join(passages: Iterable[Passage], separator: str) -> Passage:
    return Passage(
        (before if index else separator, word)
        for passage in passages
        for index, (before, word) in enumerate(passage.pieces)
    )


class Line(Passage):
    """Words that follow each other closely: a line of a paragraph, or what one cell of a table holds in a row."""

    def __init__(self, pieces: Iterable[tuple[str, Word]], boxes: Sequence[Box]) -> None:
        super().__init__(pieces)
        self.box = self.left, self.top, self.right, self.bottom = union(boxes)
        #: The height of its first and of its last word's middle. They differ where a photo's lines slant.
        self.levels = _middle(boxes[0]), _middle(boxes[-1])
        self.height = sorted(box[3] - box[1] for box in boxes)[len(boxes) // 2]


class Page:
    """Every box here is in the upright page's own space, to which `to_upright` leads from view space."""

    def __init__(self, words: Sequence[Word], radians: float) -> None:
        self.to_upright = turning(-radians)
        self.lines = _make_lines(words, [self.box_of_word(word) for word in words])
        self.height = float(np.median([line.height for line in self.lines]))
        self._index = _index([line.box for line in self.lines])

    def box_of_word(self, word: Word) -> Box:
        """Measure a word as if it were level, so that a slant does not make it taller."""
        a, b, c, d, _, _ = matrix = multiply(word.matrix, self.to_upright)
        x, y = apply(matrix, 0.5, 0.5)
        across, down = math.hypot(a, b) / 2, math.hypot(c, d) / 2
        return x - across, y - down, x + across, y + down

    def box_of(self, passage: Passage) -> Box:
        return union(map(self.box_of_word, passage.words))

    def lines_in(self, box: Box) -> list[Line]:
        """List the lines that reach into a box, from the top down."""
        return [self.lines[index] for index in sorted(self._index.query(shapely.box(*box)).tolist())]

    def right_of(self, line: Line, reach: float) -> Line | None:
        """Find the next line in the same row, at most `reach` heights away."""
        near = self.lines_in((line.right, line.top, line.right + reach * line.height, line.bottom))
        beside = [
            other
            for other in near
            if other.left > line.right - line.height and other.right > line.right and _share_a_row(line, other)
        ]
        return min(beside, key=lambda other: other.left, default=None)

    def left_of(self, line: Line, reach: float) -> Line | None:
        near = self.lines_in((line.left - reach * line.height, line.top, line.left, line.bottom))
        beside = [
            other
            for other in near
            if other.right < line.left + line.height and other.left < line.left and _share_a_row(other, line)
        ]
        return max(beside, key=lambda other: other.right, default=None)

    def above(self, line: Line, reach: float = _LINE_GAP) -> Line | None:
        """Find the nearest line over this one that is aligned with it."""
        near = self.lines_in((line.left, line.top - reach * line.height, line.right, line.top))
        stacked = [other for other in near if _are_stacked(other, line)]
        return max(stacked, key=lambda other: other.bottom, default=None)

    def below(self, line: Line, reach: float = _LINE_GAP) -> Line | None:
        near = self.lines_in((line.left, line.bottom, line.right, line.bottom + reach * line.height))
        stacked = [other for other in near if _are_stacked(line, other)]
        return min(stacked, key=lambda other: other.top, default=None)

    @cached_property
    def blocks(self) -> list[list[Line]]:
        """Lines that stand one under another: a paragraph, an address, or part of a column."""
        return _chain(self.lines, {line: self.below(line) for line in self.lines})

    @cached_property
    def rows(self) -> list[list[Line]]:
        """Lines that stand side by side, across the whole page."""
        return _chain(
            sorted(self.lines, key=lambda line: line.left), {line: self.right_of(line, 60) for line in self.lines}
        )


def is_too_crowded(words: Sequence[Word]) -> bool:
    """Say whether there are more words, or more in one place, than any page that is meant to be read has."""
    if len(words) > MOST_WORDS:
        return True
    sizes = (max(math.hypot(*word.matrix[2:4]), 1e-3) for word in words)
    places = Counter((word.matrix[4] // size, word.matrix[5] // size) for word, size in zip(words, sizes, strict=True))
    return max(places.values(), default=0) > _MOST_IN_ONE_PLACE


def make_pages(words: Iterable[Word]) -> list[Page]:
    """Sort words into one page for each way that they run, the fullest first."""
    sized = [word for word in words if 1e-3 < math.hypot(*word.matrix[2:4]) < 1e6 and abs(sum(word.matrix)) < 1e9]
    # To the fourth power, directions that are a quarter turn apart are the same. Their mean is the page's skew.
    skew = cmath.phase(sum(len(word.text) * _direction(word) ** 4 for word in sized)) / 4
    quarters: dict[int, list[Word]] = defaultdict(list)
    for word in sized:
        quarters[round((cmath.phase(_direction(word)) - skew) / (math.pi / 2)) % 4].append(word)
    pages = [Page(own, skew + quarter * math.pi / 2) for quarter, own in sorted(quarters.items())]
    return sorted(pages, key=lambda page: -len(page.lines))


def _direction(word: Word) -> complex:
    return cmath.rect(1, math.atan2(word.matrix[1], word.matrix[0]))


def _middle(box: Box) -> float:
    return (box[1] + box[3]) / 2


def _index(boxes: Sequence[Box]) -> shapely.STRtree:
    return shapely.STRtree(shapely.box(*np.array(boxes).T))


def _make_lines(words: Sequence[Word], boxes: Sequence[Box]) -> list[Line]:
    following = _part_at_gutters(words, boxes, dict(_find_next_words(boxes)))
    order = sorted(range(len(words)), key=lambda index: boxes[index][0])
    lines = []
    for chain in _chain(order, following):
        pieces = [("", words[chain[0]])]
        pitch = _find_pitch([boxes[index] for index in chain], [words[index].text for index in chain])
        for before, index in itertools.pairwise(chain):
            gap, height = boxes[index][0] - boxes[before][2], boxes[index][3] - boxes[index][1]
            is_one_word = words[index].part and words[before].part and gap < _WORD_GAP * height
            if _is_a_footnote_mark(words[index], boxes[index], boxes[before]) or _is_a_footnote_mark(
                words[before], boxes[before], boxes[index]
            ):
                is_one_word = False
            is_in_the_next_box = _centre(boxes[index]) - _centre(boxes[before]) < 1.5 * pitch
            pieces.append(("" if is_one_word or is_in_the_next_box else " ", words[index]))
        lines.append(Line(pieces, [boxes[index] for index in chain]))
    return sorted(lines, key=lambda line: (line.top, line.left))


def _is_a_footnote_mark(word: Word, box: Box, beside: Box) -> bool:
    """Say whether a word is a number or one letter, smaller than its neighbour and raised. The "st" of 1st is not."""
    height = beside[3] - beside[1]
    is_raised = box[3] - box[1] < _MARK_SIZE * height and beside[3] - box[3] > _MARK_RISE * height
    return is_raised and (len(word.text) == 1 or not word.text.isalpha())


def _part_at_gutters(words: Sequence[Word], boxes: Sequence[Box], following: dict[int, int]) -> dict[int, int]:
    """Drop each link across the narrow gutter of a table: a wide gap, where cells begin in the rows around it too."""
    heights = [max(box[3] - box[1], 1e-6) for box in boxes]
    gaps = {one: (boxes[other][0] - boxes[one][2]) / heights[one] for one, other in following.items()}
    spaces = [gap for gap in gaps.values() if gap >= _WORD_GAP]
    narrowest = max(_GUTTER, 2 * float(np.percentile(spaces, 25))) if spaces else math.inf
    # Letters in boxes line up too.
    wide = [
        one for one, gap in gaps.items() if gap > narrowest and len(words[one].text + words[following[one]].text) > 3
    ]
    if not wide:
        return following
    begins_a_cell = set(range(len(words))).difference(following.values()).union(following[one] for one in wide)
    starts = _index([(boxes[each][0], boxes[each][1], boxes[each][0], boxes[each][3]) for each in begins_a_cell])
    parted = set()
    for one in wide:
        (left, top, _, bottom), height = boxes[following[one]], heights[one]
        around = shapely.box(left - 0.3 * height, top - 4 * height, left + 0.3 * height, bottom + 4 * height)
        if len(starts.query(around)) >= _FEWEST_ROWS:
            parted.add(one)
    return {one: other for one, other in following.items() if one not in parted}


def _find_pitch(boxes: Sequence[Box], texts: Sequence[str]) -> float:
    """Give the step from letter to letter of a line that is written in boxes, one letter to each. Otherwise -inf."""
    if len(texts) < 3 or any(len(text) > 1 for text in texts) or sum(map(str.isalpha, texts)) < 2:
        return -math.inf
    steps = np.diff([_centre(box) for box in boxes])
    pitch = float(np.median(steps))
    # Ordinary print may be drawn letter by letter too, but its letters touch.
    return pitch if pitch > 1.25 * float(np.median([box[2] - box[0] for box in boxes])) else -math.inf


def _centre(box: Box) -> float:
    return (box[0] + box[2]) / 2


def _find_next_words(boxes: Sequence[Box]) -> Iterator[tuple[int, int]]:
    """Pair each word with the nearest one that continues its line."""
    left, top, right, bottom = np.array(boxes).T
    height, middle = bottom - top, (top + bottom) / 2
    ends = shapely.box(right, middle - 0.1 * height, right + _CELL_GAP * height, middle + 0.1 * height)
    one, other = _index(boxes).query(ends)
    smaller, larger = np.minimum(height[one], height[other]), np.maximum(height[one], height[other])
    shared = np.minimum(bottom[one], bottom[other]) - np.maximum(top[one], top[other])
    gap = left[other] - right[one]
    goes_on = (
        (left[other] > left[one]) & (right[other] > right[one]) & (gap > -0.7 * larger) & (shared > 0.55 * smaller)
    )
    # Farthest first, so that the nearest is what remains in a dictionary.
    order = np.argsort(-gap[goes_on], kind="stable")
    return zip(one[goes_on][order].tolist(), other[goes_on][order].tolist(), strict=True)


def _share_a_row(one: Line, other: Line) -> bool:
    """Say whether `other` goes on where `one` ends. Handwriting is taller than its label, and sits higher."""
    return abs(one.levels[1] - other.levels[0]) < 0.6 * max(one.height, other.height)


def _are_stacked(upper: Line, lower: Line) -> bool:
    smaller, larger = sorted((upper.height, lower.height))
    if sum(lower.levels) - sum(upper.levels) < 1.2 * smaller or larger > 2.2 * smaller:
        return False
    offsets = (
        upper.left - lower.left,
        upper.right - lower.right,
        (upper.left + upper.right - lower.left - lower.right) / 2,
    )
    return min(map(abs, offsets)) < 2 * larger


def _chain(items: Sequence[T], following: Mapping[T, T | None]) -> list[list[T]]:
    """Follow links from each item that no earlier chain has taken. Items come before those that they link to."""
    chains, taken = [], set()
    for first in items:
        chain: list[T] = []
        item: T | None = first
        while item is not None and item not in taken:
            taken.add(item)
            chain.append(item)
            item = following.get(item)
        if chain:
            chains.append(chain)
    return chains
