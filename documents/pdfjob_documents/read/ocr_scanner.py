"""Looks at what a sheet's text does not tell: its images, its outlines, and its text in unreadable fonts.

Equal pixels are read once. The verifier therefore pays for a second OCR only where the editor changed something, and
still draws every picture itself, from the final bytes.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pdfjob.reasons import Problem, Reason
from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector
from pdfjob_documents.detect.fuzzy_match import FuzzyMatcher
from pdfjob_documents.ocr import hues, passes, tesseract
from pdfjob_documents.pdf.fonts import UNKNOWN, CompositeFont
from pdfjob_documents.pdf.geometry import (
    Area,
    Box,
    bounds,
    box_area,
    corners,
    grown,
    intersects,
    multiply,
    overlap,
    union,
)
from pdfjob_documents.pdf.page_content import Run, Shape
from pdfjob_documents.pdf.pdfium import Grey
from pdfjob_documents.read import outlines, rasterize
from pdfjob_documents.read.rasterize import Scene
from pdfjob_documents.read.text_layer import Layout
from pdfjob_documents.read.typefaces import Typefaces

#: What OCR read, by the digest of the pixels.
Memory = dict[bytes, passes.Reading]


class Seen(NamedTuple):
    found: list[tuple[Area, str]]
    """With the text that was read there."""
    doubts: list[tuple[str, Box]]


class OcrScanner:
    """Serves one file. `is_result` says that its pictures are edits of those that are in the memory."""

    def __init__(
        self, rules: Rules, terms: Sequence[str], detector: Detector, memory: Memory, is_result: bool = False
    ) -> None:
        self._originals = list(memory.values()) if is_result else []
        self._has_work = bool(rules.detectors or rules.patterns or terms)
        self._reviews_scans = rules.scanned_pages == "Review"
        self._tolerant = FuzzyMatcher(rules, terms, detector)
        self._typefaces = Typefaces()
        self._memory = memory
        self._known: dict[object, passes.Reading] = {}

    def look(self, layout: Layout) -> Seen:
        seen, page = Seen([], []), layout.sheet.box
        if not self._has_work:
            return seen
        if lost := [_box(run) for run in layout.sheet.runs if UNKNOWN * 4 in run.piece.text and _is_lost(run)]:
            seen.doubts.append(("its text is in a font that is missing and has no Unicode map", union(lost)))
        for scene in self._scenes(layout):
            is_scan = scene.key is not None and overlap(scene.box, page) > 0.5 * box_area(page)
            if (reading := self._read(scene)) is None:
                raise Problem(Reason.NO_OCR, page=1)
            if doubt := self._doubt(scene, reading, is_scan):
                seen.doubts.append((doubt, scene.box))
            for area, text in (each for passage in reading.passages for each in self._tolerant.areas(passage)):
                area = Area(multiply(area.matrix, scene.matrix), area.kind)
                if not any(all(other.holds(corners(area.matrix), slack=0.5)) for other, _ in seen.found):
                    seen.found.append((area, text))
        return seen

    def _doubt(self, scene: Scene, reading: passes.Reading, is_scan: bool) -> str:
        if is_scan and self._reviews_scans and reading.has_ink:
            return "it is a scan, and the policy has scans reviewed"
        if scene.is_shrunk:
            return "a picture is too large to read"
        if reading.unsure >= 30 and reading.unsure > 0.5 * reading.sure:
            return "OCR cannot make out its text"
        return ""

    def _scenes(self, layout: Layout) -> Iterator[Scene]:
        sheet = layout.sheet
        yield from rasterize.of_images(sheet.placements) if sheet.placements else ()
        # A scanner's invisible text comes in a font with no shapes to judge.
        is_scan = bool(sheet.placements)
        shown = [
            run.style.font for run in sheet.runs if run.style.mode != 3 or not is_scan or UNKNOWN in run.piece.text
        ]
        failed = self._typefaces.unreadable(dict.fromkeys(shown))
        runs = [run for run in sheet.runs if run.style.font in failed] if failed else []
        runs = list({id(run): run for run in (*runs, *self._typefaces.odd_runs(layout))}.values())
        # Letters of very different sizes, or far off the page, cannot be read in one picture.
        pictures: list[tuple[list[Run], list[list[Shape]], float]] = []
        around = grown(sheet.box, max(sheet.box))
        for is_near in True, False:
            spans = ((run, run.span(run.piece.start, run.piece.end)) for run in runs)
            sized = [
                (run, math.hypot(*span[2:4])) for run, span in spans if intersects(bounds(span), around) == is_near
            ]
            shapes = [shape for shape in sheet.shapes if intersects(shape.box, around) == is_near]
            pictures += [([], paths, size) for paths, size in outlines.letterings(shapes)]
            for chosen in outlines.by_size(np.array([size for _, size in sized])):
                pictures.append(([sized[n][0] for n in chosen], [], float(np.median([sized[n][1] for n in chosen]))))
        for own, paths, size in pictures:
            if scene := rasterize.of_drawings(_with_neighbours(layout, own, paths, size), paths, max(size, 0.01)):
                yield scene

    def _read(self, scene: Scene) -> passes.Reading | None:
        if scene.key in self._known:
            return self._known[scene.key]
        reading = self._read_pixels(grey := scene.draw())
        channel = hues.telling_channel(grey, scene.draw_in_colour()) if reading and scene.draw_in_colour else None
        if reading and channel is not None:
            more = self._read_pixels(channel)
            reading = more and reading._replace(passages=reading.passages + more.passages, has_ink=True)
        if reading and scene.key is not None:
            self._known[scene.key] = reading
        return reading

    def _read_pixels(self, grey: Grey) -> passes.Reading | None:
        if int(grey.max()) - int(grey.min()) < 8:
            return passes.Reading([], 0, 0, has_ink=False)
        if not tesseract.is_available():
            return None
        digest = hashlib.sha256(grey.data).digest() + repr(grey.shape).encode()
        if digest not in self._memory:
            self._memory[digest] = passes.read(grey, self._original(grey))
        return self._memory[digest]

    def _original(self, grey: Grey) -> passes.Reading | None:
        small = passes.thumbnail(grey)
        shares = [float(passes.changes(reading, small).mean()) for reading in self._originals]
        return self._originals[int(np.argmin(shares))] if min(shares, default=1) < 0.25 else None


def _box(run: Run) -> Box:
    return bounds(run.span(run.piece.start, run.piece.end))


def _is_lost(run: Run) -> bool:
    """Its codes are glyph numbers, which only a machine with that very font can draw."""
    return isinstance(font := run.style.font, CompositeFont) and not font.is_embedded


def _with_neighbours(layout: Layout, runs: list[Run], paths: list[list[Shape]], size: float) -> list[Run]:
    """A name or a number may go on in ordinary text."""
    boxes = [_box(run) for run in runs]
    boxes += [union(shape.box for shape in path) for path in paths]
    beside = [
        run
        for x0, y0, x1, y1 in boxes[:2000]
        for run in layout.near((x0 - size, (y0 + y1) / 2, x1 + size, (y0 + y1) / 2))
    ]
    return list({id(run): run for run in runs + [run for run in beside if run.is_seen]}.values())
