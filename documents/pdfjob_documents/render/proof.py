"""Reads a rendered PDF back, as a proofreader: where the markers landed, and whether a character has no glyph."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from pypdfium2 import raw

from pdfjob_documents.pdf import pdfium
from pdfjob_documents.pdf.geometry import Box
from pdfjob_documents.render.direction import RIGHT_TO_LEFT_LETTER
from pdfjob_documents.render.drawn_text import Reading, read_lines
from pdfjob_documents.render.markers import find_markers
from pdfjob_documents.styles import Replacement
from pdfjob_documents.work import Finding


@dataclass(frozen=True)
class Proof:
    pages: int
    findings: tuple[Finding, ...]
    lacks_a_glyph: bool


def proofread(pdf: bytes, replacements: Sequence[Replacement] = ()) -> Proof:
    """Count a PDF's pages, find its markers of removal, and notice any character that has no glyph."""
    findings: list[Finding] = []
    mixed: list[int] = []
    lacks_a_glyph = False
    with pdfium.open_document(pdf) as document:
        pages = len(document)
        for number, page in enumerate(document, 1):
            with closing(page), closing(page.get_textpage()) as characters:
                text, count = characters.get_text_range(), characters.count_chars()
                if len(text) != count:  # pdfium leaves a glyph without a character out of the text
                    codes = [raw.FPDFText_GetUnicode(characters, index) for index in range(count)]
                    lacks_a_glyph |= 0 in codes
                    text = "".join(map(chr, codes))
                if RIGHT_TO_LEFT_LETTER.search(text) and ("[" in text or "]" in text):
                    mixed.append(number)
                    continue
                for start, end, kind in find_markers(text, replacements):
                    boxes = _locate(characters, start, end, page.get_height())
                    findings += [_build_finding(number, kind, box) for box in boxes]
    for number, lines in read_lines(pdf, mixed):
        reading = Reading(lines)
        for start, end, kind in find_markers(reading.text, replacements):
            findings += [_build_finding(number, kind, box) for box in reading.locate(start, end)]
    return Proof(pages, tuple(sorted(findings, key=lambda finding: finding.page)), lacks_a_glyph)


def _locate(characters: pdfium.PdfiumTextPage, start: int, end: int, height: float) -> Iterator[Box]:
    """Yield a box for each line of a range of a page's text."""
    for index in range(characters.count_rects(start, end - start)):
        left, bottom, right, top = characters.get_rect(index)
        yield left, height - top, right, height - bottom


def _build_finding(page: int, kind: str, box: Box) -> Finding:
    left, top, right, bottom = (round(edge, 1) for edge in box)
    return Finding(page, kind, (left, top, right, bottom))
