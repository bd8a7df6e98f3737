"""The orders in which a page's text can be read.

A file may draw its text in any order, so no one reading is right. Text is read as it is drawn, line by line, and
column by column, and what any reading finds is found. Nor does a file say where its words end, so a doubtful gap is
read both as a space and as none. Right-to-left lines, ligatures that lost letters and words that a cell breaks are
then read again.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.detect import Detector, Span
from pdfjob_documents.pdf.fonts import Font
from pdfjob_documents.pdf.geometry import Box, apply
from pdfjob_documents.pdf.glyphs import TIGHT_SPACE, WORD_GAP
from pdfjob_documents.pdf.page_content import PageContent, Replacement, Run
from pdfjob_documents.read import accents, ligatures, rereading, right_to_left, wraps
from pdfjob_documents.read.page import Part
from pdfjob_documents.read.rereading import Rereading

Indices = NDArray[np.intp]

_SEPARATORS = ("", " ", "\n")
#: The first of the combining marks. Detectors ignore them all, so it can stand for any.
_COMBINING = "\u0300"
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
#: A ligature is more than this many times as wide as its first letter.
_WIDER_AS_A_LIGATURE = 1.5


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
        #: By run: each accent that another run draws on one of its letters.
        self._accents: dict[int, list[accents.Accent]] = {}
        self._is_an_accent = np.zeros(len(runs), bool)
        for accent in accents.find_accents(runs):
            self._attach(accent)

    def _attach(self, accent: accents.Accent) -> None:
        """Make an accent a combining mark that takes no room, so that it parts no word."""
        index, place, _ = accent.part
        run, text = self.content.runs[index], self.texts[index]
        self._accents.setdefault(accent.letter.run, []).append(accent)
        if text[place] < _COMBINING or text[place] == "’":
            self.texts[index] = text[:place] + _COMBINING + text[place + 1 :]
        _, starts, ends = run.glyphs()
        if len(starts) == 1:
            self._is_an_accent[index] = True
        elif place:
            self.end[index] = complex(*apply(run.matrix, ends[-2], 0))
        else:
            self.start[index] = complex(*apply(run.matrix, starts[1], 0))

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
            starts = [0, *accumulate(map(len, pieces))]
            findings = [[span] for span in (*(() if read else known), *detector.find(text))]
            findings += rereading.search(detector, self._reread(text, order, starts, is_first=not read))
            read.add(text)
            for spans in findings:
                parts = tuple(dict.fromkeys(part for span in spans for part in self._split_span(span, order, starts)))
                if parts and parts not in found:
                    found.add(parts)
                    # Accents come last, so that one which is raised does not part the boxes of its line.
                    in_line = sorted(parts, key=lambda part: bool(self._is_an_accent[part.run]))
                    yield Hit(spans[0].kind, in_line, spans[0].score, spans[0].reason)

    def _reread(self, text: str, order: Indices, starts: list[int], is_first: bool) -> Iterator[Rereading]:
        """Yield the other ways to read one reading. `starts` are where its runs begin."""
        runs = self.content.runs
        placed = list(zip(order.tolist(), starts, strict=False))
        is_right_to_left = not text.isascii() and right_to_left.LETTER.search(text)
        joined = (
            {start + place for run, start in placed for place in _list_joined(runs[run])} if is_right_to_left else ()
        )
        yield from right_to_left.reread(text, joined)
        if is_first:
            yield from ligatures.reread(text, self._find_doubtful_glyphs(starts))
            yield from wraps.reread(text, self._list_fragments(starts))

    def _find_doubtful_glyphs(self, starts: list[int]) -> dict[int, Hashable]:
        """Find the glyphs that may be ligatures which lost letters, by their positions in the text as drawn."""
        doubtful = {font: _find_doubtful_codes(font) for font in {run.style.font for run in self.content.runs}}
        found: dict[int, Hashable] = {}
        for run, start in zip(self.content.runs, starts, strict=False):
            font = run.style.font
            if doubtful[font] and not doubtful[font].isdisjoint(run.content_stream.shown[run.at][1]):
                codes = run.glyphs().codes
                places = accumulate((len(font.text[code]) for code in codes), initial=start)
                found |= {at: (font, code) for code, at in zip(codes, places, strict=False) if code in doubtful[font]}
        return found

    def _list_fragments(self, starts: list[int]) -> Iterator[wraps.Fragment]:
        """Yield where each run stands, on the page and in the text as drawn."""
        degrees = np.round(np.angle(self.direction, deg=True)).astype(int) % 360
        level = np.exp(-1j * np.radians(degrees))
        start, end = self.start * level, self.end * level
        columns = (start.real, end.real, start.imag, self.em, degrees)
        for index, place in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            if not self._is_an_accent[index]:
                yield wraps.Fragment(starts[index], starts[index] + len(self.texts[index]), *place)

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
            if self._is_an_accent[index : index + 2].any():
                continue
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
            text = "".join(pieces)
            joined = {place for run in owners for place in range(starts[run] + 1, starts[run] + len(texts[run]))}
            reordered = rereading.search(detector, right_to_left.reread(text, joined))
            for span in (*detector.find(text), *(span for spans in reordered for span in spans)):
                touched = order[bisect_right(starts, span.start) - 1 : bisect_right(starts, span.end - 1)].tolist()
                found += [(owners[index], span.kind) for index in touched if index in owners]
        return found

    def with_twins(self, part: Part) -> list[Part]:
        """List a part, the same part of each run that prints its run again, and the accents on their letters."""
        runs = (part.run, *self.twins.get(part.run, ()))
        near = (accent for run in runs for accent in self._accents.get(run, ()))
        own = [accent.part for accent in near if part.start <= accent.letter.start < part.end]
        return [*(part._replace(run=run) for run in runs), *own]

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
        is_a_letter = ~self._is_an_accent[order]
        if is_a_letter.any() and not is_a_letter.all():
            spaced = iter(self._list_pieces(order[is_a_letter], texts))
            return [texts[run] if self._is_an_accent[run] else next(spaced) for run in order.tolist()]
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


def _list_joined(run: Run) -> Iterator[int]:
    """Yield the positions in a run of the characters that share a glyph with the one before."""
    if len(run.piece.text) > run.piece.last - run.piece.first:
        place = 0
        for code in run.glyphs().codes:
            length = len(run.style.font.text[code])
            yield from range(place + 1, place + length)
            place += length


def _find_doubtful_codes(font: Font) -> set[int]:
    """Find the drawn codes that stand for no letter, or for one that is much narrower than their glyph."""
    is_monospaced = len({font.width[code] for code, text in font.text.items() if text.isalpha()}) < 2
    narrowest = {text: font.width[code] for code, text in sorted(font.text.items(), key=lambda e: -font.width[e[0]])}

    def is_doubtful(code: int, text: str) -> bool:
        if text in ligatures.WIDEST_LETTER and not is_monospaced:
            widest = min(ligatures.WIDEST_LETTER[text] * abs(font.em), _WIDER_AS_A_LIGATURE * narrowest[text])
            return font.width[code] > widest
        return bool(ligatures.NO_LETTER.fullmatch(text))

    return {code for code, text in font.text.items() if is_doubtful(code, text)}
