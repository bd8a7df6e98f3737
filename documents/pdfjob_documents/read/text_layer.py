"""The orders in which a page's text can be read.

A file may draw its text in any order, so no one reading is right. Text is read as it is drawn, line by line, and
column by column, and what any reading finds is found. Nor does a file say where its words end, so a doubtful gap is
read both as a space and as none.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.detect import Detector, Span
from pdfjob_documents.pdf.geometry import Box
from pdfjob_documents.pdf.glyphs import TIGHT_SPACE, WORD_GAP
from pdfjob_documents.pdf.page_content import PageContent, Replacement, Run
from pdfjob_documents.read.page import Part

Indices = NDArray[np.intp]

_SEPARATORS = ("", " ", "\n")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
#: A gap of this many times the font size separates columns.
_COLUMN_GAP = 1.5
#: A gap of up to this many may be kerning: in an operator that draws its spaces, in a font that does, and anywhere.
_KERNING_IN_OPERATOR, _KERNING_IN_FONT, _KERNING_ANYWHERE = 0.6, 0.3, 0.21
#: A step of more than this many across the baseline starts a new line, in the order of drawing and in sorted order.
_LINE_STEP, _SORTED_LINE_STEP = 0.6, 0.35
#: So does a turn whose cosine is less than this, which is about 45 degrees.
_TURN_COSINE = 0.7
#: In points: cells are in one column if their left edges round to the same multiple of this.
_COLUMN_GRID = 4
#: So many letters or digits are a word by themselves, as "Mac" is not.
_WORD_LENGTH = 4


class Hit(NamedTuple):
    """A finding in the text layer."""

    kind: str
    parts: list[Part]
    score: float
    reason: str


class Layout:
    """Where the runs of a page lie, as arrays with a row for each."""

    def __init__(self, content: PageContent) -> None:
        self.content = content
        runs = content.runs
        self.texts = [run.piece.text for run in runs]
        rows = [(*matrix, piece[0], piece[1], style[1] * style[0].em) for matrix, piece, style, _, _, _ in runs]
        table = np.nan_to_num(np.array(rows, float).reshape(-1, 9), posinf=0, neginf=0)
        # Points and directions are complex numbers, so dividing by a direction turns a line level.
        along, up, origin = (table[:, n] + 1j * table[:, n + 1] for n in (0, 2, 4))
        self.start, self.end = origin + along * table[:, 6], origin + along * table[:, 7]
        self.direction = np.exp(1j * np.angle(along * np.where(table[:, 7] < table[:, 6], -1, 1)))
        self.em = np.maximum(np.abs(up * table[:, 8]), 1e-6)
        self.gap = np.maximum(np.abs(along * table[:, 8]), 1e-6) * WORD_GAP
        ends = np.stack([self.start, self.end])
        low, high = ends - 0.5 * up * table[:, 8], ends + up * table[:, 8]
        around = np.concatenate([low, high])
        self._boxes = around.real.min(0), around.imag.min(0), around.real.max(0), around.imag.max(0)

    def near(self, box: Box) -> list[Run]:
        """List the runs that may reach into a box."""
        x0, y0, x1, y1 = self._boxes
        close = (x0 <= box[2]) & (x1 >= box[0]) & (y0 <= box[3]) & (y1 >= box[1])
        return [self.content.runs[index] for index in np.flatnonzero(close).tolist()]

    @cached_property
    def drawn(self) -> list[str]:
        """The text of each run with what follows it, in the order of drawing."""
        return self._list_pieces(np.arange(len(self.texts)), self.texts) if self.texts else []

    def line(self, index: int) -> list[Run]:
        """List the runs that are drawn on one line with this one."""
        first = last = index
        while first and not self.drawn[first - 1].endswith("\n"):
            first -= 1
        while last < len(self.drawn) - 1 and not self.drawn[last].endswith("\n"):
            last += 1
        return self.content.runs[first : last + 1]

    def find_hits(self, detector: Detector, known: Sequence[Span] = ()) -> Iterator[Hit]:
        """Yield the hits, each once, however many readings find it.

        `known` are more spans of the text as it is drawn.
        """
        read: set[str] = set()
        found: set[tuple[Part, ...]] = set()
        for order, pieces in self._list_readings(found):
            text = "".join(pieces)
            if text in read:
                continue
            spans = [*(() if read else known), *detector.find(text), *_find_backwards(detector, text)]
            read.add(text)
            starts = [0, *accumulate(map(len, pieces))] if spans else []
            for span in spans:
                parts = tuple(self._split_span(span, order, starts))
                if parts and parts not in found:
                    found.add(parts)
                    yield Hit(span.kind, list(parts), span.score, span.reason)

    def _list_readings(self, found: set[tuple[Part, ...]]) -> Iterator[tuple[Indices, list[str]]]:
        """Yield each order and spacing in which the runs can be read.

        `found` grows as the caller searches each reading.
        """
        if not self.texts:
            return
        drawn = np.arange(len(self.texts))
        yield drawn, self.drawn
        yield from ((drawn, pieces) for pieces in self._respace(found))
        # Invisible characters may stand between those that a reader sees.
        is_seen = np.array([run.is_seen for run in self.content.runs])
        is_mixed = is_seen.any() and not is_seen.all()
        if is_mixed:
            yield drawn[is_seen], self._list_pieces(drawn[is_seen], self.texts)
        for order in self._list_orders():
            yield order, self._list_pieces(order, self.texts)
            seen = order[is_seen[order]]
            if is_mixed and len(seen):
                yield seen, self._list_pieces(seen, self.texts)

    def _respace(self, found: set[tuple[Part, ...]]) -> Iterator[list[str]]:
        """Yield the text as drawn: without gaps that may be kerning, with tight spaces, and broken where uneven."""
        runs, texts = self.content.runs, self.texts
        step, em = self._measure_steps(np.arange(len(texts)))
        is_level = np.abs(step.imag) < _LINE_STEP * em
        close = np.flatnonzero((-em <= step.real) & (step.real < _KERNING_IN_OPERATOR * em) & is_level)
        is_rough = (step.real > TIGHT_SPACE * em) | (step.real < -2 * TIGHT_SPACE * em) | (np.abs(step.imag) > 0.4)
        gaps = (step.real / em).tolist()
        joined, spaced, parted = (self.drawn.copy() for _ in range(3))
        borders = self._find_borders(found)
        for index in close.tolist():
            one, other = runs[index], runs[index + 1]
            if texts[index][-1] == " " or texts[index + 1][0] == " ":
                continue
            if self.drawn[index] == texts[index]:
                if gaps[index] > TIGHT_SPACE:
                    spaced[index] += " "
                is_uneven = one.style[:2] != other.style[:2] or is_rough[index] or _abut(texts[index], texts[index + 1])
                if is_uneven and (texts[index][-1] + texts[index + 1][0]).isalnum():
                    parted[index] += " ; "
            elif one.at == other.at and one.content_stream is other.content_stream:
                widest = _KERNING_ANYWHERE if index in borders else _find_widest_kerning(one)
                if gaps[index] < widest:
                    joined[index] = texts[index]
        yield from (joined, spaced, parted)

    def _find_borders(self, found: set[tuple[Part, ...]]) -> set[int]:
        """Find the runs whose gap parts a plain word from a find.

        Were it closed, an email address would take the word.
        """
        texts = self.texts
        before = {first.run - 1 for first, *_ in found if first.run and not first.start}
        after = {last.run for *_, last in found if last.run + 1 < len(texts) and last.end == len(texts[last.run])}
        return {run for run in before if _is_plain(texts[run].rpartition(" ")[2])} | {
            run for run in after if _is_plain(texts[run + 1].partition(" ")[0])
        }

    def find_personal_replacements(self, detector: Detector) -> list[tuple[Replacement, str]]:
        """List the replacement texts that hold personal data, alone or in their context; each with its kind."""
        found = []
        texts = self.texts.copy()
        owners = {}
        for replacement in self.content.replacements:
            found += [(replacement, span.kind) for span in detector.find(replacement.text)[:1]]
            for index in range(replacement.first_run, replacement.last_run):
                texts[index] = replacement.text if index == replacement.first_run else ""
                owners[index] = replacement
        if owners:
            order = np.arange(len(texts))
            pieces = self._list_pieces(order, texts)
            starts = [0, *accumulate(map(len, pieces))]
            for span in detector.find("".join(pieces)):
                touched = order[bisect_right(starts, span.start) - 1 : bisect_right(starts, span.end - 1)].tolist()
                found += [(owners[index], span.kind) for index in touched if index in owners]
        return found

    def with_twins(self, part: Part) -> list[Part]:
        """List a part, and the same part of each run that prints its run again."""
        return [part._replace(run=run) for run in (part.run, *self.twins.get(part.run, ()))]

    def _split_span(self, span: Span, order: Indices, starts: list[int]) -> Iterator[Part]:
        """Split a span of one reading into its part of each run. `starts` are where the runs begin in that reading."""
        for place in range(bisect_right(starts, span.start) - 1, bisect_right(starts, span.end - 1)):
            run = int(order[place])
            start, end = max(span.start - starts[place], 0), min(span.end - starts[place], len(self.texts[run]))
            if start < end:
                yield from self.with_twins(Part(run, start, end))

    def _measure_steps(self, order: Indices) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
        """Measure the gap from each run to the next, along and across its line; and their larger size."""
        one, other = order[:-1], order[1:]
        return (self.start[other] - self.end[one]) / self.direction[one], np.maximum(self.em[one], self.em[other])

    def _list_pieces(self, order: Indices, texts: Sequence[str]) -> list[str]:
        """List the text of each run with what separates it from the next."""
        step, em = self._measure_steps(order)
        turned = (self.direction[order[1:]] / self.direction[order[:-1]]).real < _TURN_COSINE
        breaks = turned | (np.abs(step.imag) > _LINE_STEP * em) | (step.real < -em)
        kinds = np.where(breaks, 2, step.real > self.gap[order[:-1]]).tolist()
        return [texts[run] + _SEPARATORS[kind] for run, kind in zip(order.tolist(), [*kinds, 0], strict=True)]

    @cached_property
    def _by_line(self) -> tuple[Indices, Indices, NDArray[np.complex128]]:
        """Sort the runs by line and along it. Also give each run's line, and its place when that line is level."""
        angle = np.round(np.angle(self.direction, deg=True)) % 360
        place = self.start * np.exp(-1j * np.radians(angle))
        down = np.lexsort((place.imag, angle))
        new_line = (np.diff(place.imag[down]) > _SORTED_LINE_STEP * self.em[down[1:]]) | (np.diff(angle[down]) != 0)
        line = np.empty_like(down)
        line[down] = np.concatenate([[0], np.cumsum(new_line)])
        return np.lexsort((place.real, line)), line, place

    def _list_orders(self) -> Iterator[Indices]:
        """Yield the runs line by line, unless they are drawn so, and column by column, if there are columns."""
        lines, line, place = self._by_line
        if self.twins:
            lines = lines[~np.isin(lines, [twin for twins in self.twins.values() for twin in twins])]
        if not np.array_equal(lines, np.arange(len(self.texts))):
            yield lines
        step, em = self._measure_steps(lines)
        same_line = np.diff(line[lines]) == 0
        gaps = same_line & (step.real > _COLUMN_GAP * em)
        if gaps.any():
            starts_cell = np.concatenate([[True], gaps | ~same_line])
            left = place.real[lines][starts_cell][np.cumsum(starts_cell) - 1]
            yield lines[np.argsort(np.round(left / _COLUMN_GRID), kind="stable")]

    @cached_property
    def twins(self) -> dict[int, list[int]]:
        """The runs that print another again, for a bold face or a shadow. They are read once and removed twice."""
        if not self.texts:
            return {}
        order = self._by_line[0]
        em, length = self.em[order[1:]], np.abs(self.end - self.start)[order[1:]]
        close = np.abs(np.diff(self.start[order])) < np.clip(0.5 * length, 0.15 * em, 0.4 * em)
        twins: dict[int, list[int]] = {}
        is_first, first = np.ones(len(order), bool), 0
        for place in np.flatnonzero(close).tolist():
            first = int(order[place]) if is_first[place] else first
            twin = int(order[place + 1])
            if self.texts[twin] == self.texts[first]:
                is_first[place + 1] = False
                twins.setdefault(first, []).append(twin)
        return twins


def _find_widest_kerning(run: Run) -> float:
    """Find the widest gap after a run that may be kerning. Where spaces are drawn, a gap is less likely to be one."""
    spaces = run.style.font.blanks
    if not spaces:
        return _KERNING_ANYWHERE
    _, codes = run.content_stream.shown[run.at]
    return _KERNING_IN_FONT if spaces.isdisjoint(codes) else _KERNING_IN_OPERATOR


def _abut(one: str, other: str) -> bool:
    """Tell whether two runs that touch look like two words, such as a label and its value."""
    if len(one) < _WORD_LENGTH or len(other) < _WORD_LENGTH:
        return False
    return (one[-_WORD_LENGTH:] + other[:_WORD_LENGTH]).isalnum() and not other[0].islower()


def _is_plain(word: str) -> bool:
    """Tell whether a word is letters alone, but for punctuation at its end."""
    return word.rstrip(".,;:!?").isalpha()


def _find_backwards(detector: Detector, text: str) -> list[Span]:
    """Search the text in reverse, since Arabic and Hebrew are mostly drawn from left to right, last letter first."""
    if text.isascii() or not _RIGHT_TO_LEFT.search(text):
        return []
    spans = [
        span._replace(start=len(text) - span.end, end=len(text) - span.start) for span in detector.find(text[::-1])
    ]
    return [span for span in spans if _RIGHT_TO_LEFT.search(text, span.start, span.end)]
