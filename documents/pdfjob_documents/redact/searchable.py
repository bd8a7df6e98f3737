"""Makes a result's scans searchable, with an invisible layer of the words that OCR reads in their final pixels.

The verifier's engine reads them. Its scanner remembers equal pixels, so verifying then needs no OCR of its own. Where
it misses much that the page is known to hold, as in a photo or in Chinese, the finder's engine reads them too.
"""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name
from PIL import Image, ImageDraw

from pdfjob_documents import progress
from pdfjob_documents.detect.decide import REMOVE
from pdfjob_documents.locate.finder import Finder
from pdfjob_documents.ocr.engine import OcrLine, OcrWord, Picture
from pdfjob_documents.pdf import files, images, limits, pdfium, values
from pdfjob_documents.pdf.content import Reader
from pdfjob_documents.pdf.geometry import (
    IDENTITY,
    Area,
    Box,
    Matrix,
    apply,
    bounds,
    box_area,
    corners,
    inverse,
    is_flat,
    multiply,
    onto,
    overlap,
    turning,
)
from pdfjob_documents.pdf.pdfium import Grey
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.read.ocr_scanner import OcrScanner
from pdfjob_documents.read.page import Line, Page, Word, is_too_crowded, make_pages
from pdfjob_documents.read.text_layer import Layout
from pdfjob_documents.redact import invisible_text, structure
from pdfjob_documents.redact.erase import Changes
from pdfjob_documents.redact.invisible_text import PlacedWord
from pdfjob_documents.redact.reading_order import order_lines

#: A picture that covers this share of its page is a scan, as an identity card is and a logo is not.
_SMALLEST_SCAN = 0.05
#: A word is read from the first confidence on. Beside such a word, the second is enough.
_SURE, _LIKELY = 0.8, 0.5
#: OCR reads any speck as one or two characters, so those alone need this confidence.
_SHORTEST_WORD, _SURE_OF_A_SPECK = 3, 0.9
#: The verifier's engine is good enough if it reads this share of the words that should be left, by their length.
_ENOUGH = 0.85
#: It is not if more than this share of them are Chinese or Japanese, which it usually has no data for.
_MOST_IDEOGRAPHS = 0.03
#: The page is drawn with this many pixels along its longer side. A word shows if its levels there differ by the second.
_SIDE, _LEAST_CONTRAST = 1200, 24
#: Leaving words out brings others together, so the layer is searched this many times at most.
_MOST_SEARCHES = 4
#: The letters of a line reach about this share of an em above its baseline.
_LETTER_HEIGHT = 0.75
#: In ems: some viewers join words that are closer than this, whatever is between them.
_SPACE = 0.2
#: In radians: a word that slants more than this would be too far from its pixels if it were level.
_STEEPEST = 0.26
#: OCR takes the edge of a black box for one of these, if it is within this share of a word's height.
_EDGES, _TOUCHING = "|lI[]!", 0.1
#: In pixels: a line this wide along a box's edge covers what was blanked beyond it.
_RIM = 7
_IDEOGRAPH = re.compile("[\u3000-\u9fff\uff00-\uffef]")
_STROKES = re.compile(r"[|_~¦\\]+")


def add_text_layers(
    data: bytes, scanner: OcrScanner, finder: Finder, changes: Sequence[Changes], max_pixels: int
) -> bytes:
    """Add a layer to each scanned page of a result that has none. A result without scans is returned as it is."""
    numbers = sorted(number for number, survey in finder.surveys.items() if survey.read)
    if not numbers:
        return data
    scanner.begin_file()
    finder.begin_file()
    is_changed = False
    with files.open_pdf(data) as pdf, pdfium.open_document(data) as document:
        reader = Reader(pdf, max_pixels, max(len(data), limits.CONTENT_BYTES))  # Its sources were within the limits.
        for number in numbers:
            progress.reached(number, len(changes))
            page = pdf.pages[number - 1].obj
            layout, change = Layout(reader.read_page(page)), changes[number - 1]
            if not layout.content.placements:
                continue
            with closing(document[number - 1]) as drawn:
                scale = _SIDE / max(*drawn.get_size(), 1)
                shown = _Shown(
                    layout, [*change.cleared, *change.boxes, *change.covered], pdfium.draw_page(drawn, scale), scale
                )
            words = _read_page(shown, number, scanner, finder)
            if placed := _leave_out_findings(list(_place(words)), layout.content.box, finder, max_pixels):
                _append(pdf, page, *invisible_text.write_words(pdf, placed, inverse(layout.content.to_view)))
                is_changed = True
        return files.save(pdf) if is_changed else data


@dataclass
class _Shown:
    """What a page of the result shows."""

    layout: Layout
    removed: Sequence[Area]
    picture: Grey
    scale: float

    def shows(self, word: Word) -> bool:
        """Tell whether a word is clear of all that was removed, and neither covered, clipped nor off the page."""
        along = [apply(word.matrix, share / 10, 0.5) for share in range(1, 10)]
        box = bounds(word.matrix)
        if any(overlap(box, area.box) and any(area.holds(along)) for area in self.removed):
            return False
        left, top, right, bottom = (max(round(edge * self.scale), 0) for edge in box)
        cell = self.picture[top : bottom + 1, left : right + 1]
        return bool(cell.size) and int(cell.max()) - int(cell.min()) >= _LEAST_CONTRAST

    def strip_edges(self, word: Word) -> Word:
        """Take from a word the edge of a box beside it."""
        ends, text = [apply(word.matrix, share, 0.5) for share in (0, 1)], word.text
        for area in self.removed if text != text.strip(_EDGES) else ():
            at_start, at_end = area.holds(ends, slack=_TOUCHING * math.hypot(*word.matrix[2:4]))
            text = text[1:] if at_start and text[:1] in _EDGES else text
            text = text[:-1] if at_end and text[-1:] in _EDGES else text
        return replace(word, text=text)

    def has_text_at(self, word: Word) -> bool:
        middle = apply(word.matrix, 0.5, 0.5)
        return any(run.piece.text.strip() for run in self.layout.near((*middle, *middle)))


def _read_page(shown: _Shown, number: int, scanner: OcrScanner, finder: Finder) -> list[Word]:
    """Read the words that a page's scans show and its text lacks.

    The reading of the original only tells how good this one is. None of its words is used.
    """
    before = (word for page in finder.surveys[number].read for line in page.lines for word in line.words)
    expected = [word for word in before if word.confidence >= _SURE and shown.shows(word)]
    lacking = [word for word in expected if not shown.has_text_at(word)]
    if 2 * _count_characters(lacking) < _count_characters(expected) and not all(
        run.is_seen for run in shown.layout.content.runs
    ):
        return []  # The scan has its own layer.
    # The finder's engine is the better one, and where nothing was removed it remembers these very pixels.
    words = list(_read_scans(shown, number, scanner if shown.removed else finder.scanner))
    has_ideographs = sum(bool(_IDEOGRAPH.search(word.text)) for word in lacking) > _MOST_IDEOGRAPHS * len(lacking)
    if has_ideographs or _count_agreed(words, lacking) < _ENOUGH * _count_characters(lacking):
        again = list(_read_scans(shown, number, finder.scanner, hides_boxes=True))
        words = again if has_ideographs else max(words, again, key=lambda each: _count_agreed(each, lacking))
    return [] if is_too_crowded(words) else words


def _count_characters(words: Sequence[Word]) -> int:
    return sum(len(word.text) for word in words)


def _count_agreed(words: Sequence[Word], expected: Sequence[Word]) -> int:
    """Count the characters of the expected words that a reading has. Engines differ in where they see spaces."""
    text = "".join(word.text for word in words)
    return _count_characters([word for word in expected if word.text in text])


def _read_scans(shown: _Shown, number: int, scanner: OcrScanner, *, hides_boxes: bool = False) -> Iterator[Word]:
    """Yield the words that an engine is sure enough of, without what it makes of boxes, pictures and scrawls."""
    page = shown.layout.content.box
    for raster, picture in scanner.draw(shown.layout, images_only=True):
        if raster.is_layer or overlap(raster.box, page) < _SMALLEST_SCAN * box_area(page):
            continue
        pixels = picture
        if hides_boxes and picture is not None:
            pixels = _hide_boxes(picture, inverse(raster.matrix), shown.removed)
        for line in scanner.read(raster, pixels, number).lines:
            words = [Word(w.text, multiply(_find_place(w, line), raster.matrix), w.confidence) for w in line.words]
            words = [word for word in map(shown.strip_edges, words) if word.text.isprintable() and word.text.strip(" ")]
            words = [word for word in words if not _STROKES.fullmatch(word.text) and shown.shows(word)]
            if any(map(_is_sure, words)):
                yield from (word for word in words if word.confidence >= _LIKELY and not shown.has_text_at(word))


def _hide_boxes(picture: Picture, from_view: Matrix, boxes: Sequence[Area]) -> Picture:
    """Paint the black boxes in the colour of the paper, since OCR takes one for a part of the word beside it."""
    image, paper = Image.fromarray(picture), tuple(int(level) for level in np.median(picture[::8, ::8], (0, 1)))
    for box in boxes:
        outline = corners(multiply(box.matrix, from_view))
        ImageDraw.Draw(image).polygon(outline, paper)
        ImageDraw.Draw(image).line([*outline, *outline[:2]], paper, _RIM, "curve")
    return np.asarray(image)


def _find_place(word: OcrWord, line: OcrLine) -> Matrix:
    """Give a lone sign, such as a minus, the height of its line, so that it stays in that line."""
    if any(map(str.isalnum, word.text)) or is_flat(line.matrix):
        return word.matrix
    left, _, right, _ = bounds(multiply(word.matrix, inverse(line.matrix)))
    return multiply(onto((left, 0, right, 1)), line.matrix)


def _is_sure(word: Word) -> bool:
    letters = sum(map(str.isalnum, word.text))
    return letters > 0 and word.confidence >= (_SURE if letters >= _SHORTEST_WORD else _SURE_OF_A_SPECK)


def _place(words: Sequence[Word]) -> Iterator[PlacedWord]:
    for page in make_pages(words):
        for line in order_lines(page):
            yield from _place_line(page, line)


def _place_line(page: Page, line: Line) -> Iterator[PlacedWord]:
    """Give the words of a line one size and one baseline, or viewers would take each for a line of its own."""
    boxes = [page.box_of_word(word) for word in line.words]
    # In a photo, a line may still slant when the page is upright.
    rise = line.levels[1] - line.levels[0]
    slope = rise / max(line.right - line.left, 1) if abs(rise) > line.height / 2 else 0
    drops = [slope * ((box[0] + box[2]) / 2 - line.left) for box in boxes]
    base = statistics.median_low(box[3] - drop for box, drop in zip(boxes, drops, strict=True))
    top = statistics.median_low(box[1] - drop for box, drop in zip(boxes, drops, strict=True))
    em, to_view = max(base - top, line.height / 2) / _LETTER_HEIGHT, inverse(page.to_upright)
    for index, (word, (left, _, right, _)) in enumerate(zip(line.words, boxes, strict=True)):
        following = line.words[index + 1].text if index + 1 < len(boxes) else ""
        has_space = following and not (_IDEOGRAPH.match(word.text[-1]) and _IDEOGRAPH.match(following))
        end = min(right, boxes[index + 1][0] - _SPACE * em) if has_space else right
        width = max(end - left, (right - left) / 2, em / 10)
        matrix = multiply((width, slope * width, 0, -em, left, base + slope * (left - line.left)), to_view)
        yield PlacedWord(word.text, _level(matrix), " " if has_space else "")


def _level(matrix: Matrix) -> Matrix:
    """Turn a word about its middle to the nearest quarter turn. Viewers break a slanted word into single letters."""
    angle = math.atan2(matrix[1], matrix[0])
    turn = round(angle / (math.pi / 2)) * math.pi / 2
    if abs(turn - angle) > _STEEPEST:
        return matrix
    width, em = math.hypot(*matrix[:2]), -math.hypot(*matrix[2:4])
    level = multiply((width, 0, 0, em, 0, 0), turning(turn))
    (x, y), (dx, dy) = apply(matrix, 0.5, 0), apply(level, 0.5, 0)
    return *level[:4], x - dx, y - dy


def _leave_out_findings(words: list[PlacedWord], box: Box, finder: Finder, max_pixels: int) -> list[PlacedWord]:
    """Leave out the words in which the policy finds something when they are text.

    The pixels have been searched, and will be again. Here it is mostly a misreading, or the cell after a label whose
    value is gone, and neither is a reason to black out more.
    """
    for _ in range(_MOST_SEARCHES):
        if not words or not (found := _search(words, box, finder, max_pixels)):
            return words
        words = [word for index, word in enumerate(words) if index not in found]
    return []


def _search(words: Sequence[PlacedWord], box: Box, finder: Finder, max_pixels: int) -> set[int]:
    """Survey the words as a page of their own, and return the indices of those that would be removed."""
    with pikepdf.new() as scratch:
        content, font = invisible_text.write_words(scratch, words, (1, 0, 0, -1, 0, box[3]))
        page = Dictionary(Type=Name.Page, MediaBox=list(box), Contents=scratch.make_stream(content))
        page.Resources = Dictionary(Font=Dictionary({invisible_text.FONT: font}))
        layout = Layout(Reader(scratch, max_pixels, len(content)).read_page(page))
        parts = [part for hit in layout.find_hits(finder.detector) for part in hit.parts]
        marks = finder.surveyor.survey(layout, 0, lambda: (np.full((64, 64, 3), 255, np.uint8), IDENTITY)).marks
        parts += [word.part for mark in marks if mark.score >= REMOVE for word in mark.value.words if word.part]
        indices = {at: index for index, at in enumerate(layout.content.root.shown)}
        return {indices[layout.content.runs[part.run].at] for part in parts}


def _append(pdf: pikepdf.Pdf, page: Value, content: bytes, font: Value) -> None:
    """Add content to the end of a written page, where the graphics state is the default one."""
    page.Resources.Font = Dictionary(
        {**dict(values.entries(get(page, "/Resources", "/Font"))), invisible_text.FONT: font}
    )
    tagged = structure.tag_addition(pdf, page, content)
    page.Contents = images.make_compressed_stream(pdf, limits.decode(page.Contents) + tagged)
