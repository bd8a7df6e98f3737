"""Reads a rendered PDF back, as a proofreader: where the markers landed, and whether a character has no glyph."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from pypdfium2 import raw

from pdfjob_documents.detect import TERM
from pdfjob_documents.pdf import pdfium
from pdfjob_documents.render.redaction import MARKER
from pdfjob_documents.work import Finding


@dataclass(frozen=True)
class Proof:
    pages: int
    findings: tuple[Finding, ...]
    lacks_a_glyph: bool


def proofread(pdf: bytes) -> Proof:
    """Count a PDF's pages, find its markers of removal, and notice any character that has no glyph."""
    findings: list[Finding] = []
    lacks_a_glyph = False
    with pdfium.open_document(pdf) as document:
        for number, page in enumerate(document, 1):
            with closing(page), closing(page.get_textpage()) as characters:
                text, count = characters.get_text_range(), characters.count_chars()
                if len(text) != count:  # pdfium leaves a glyph without a character out of the text
                    codes = [raw.FPDFText_GetUnicode(characters, index) for index in range(count)]
                    lacks_a_glyph |= 0 in codes
                    text = "".join(map(chr, codes))
                findings += _find_markers(characters, text, number, page.get_height())
        return Proof(len(document), tuple(findings), lacks_a_glyph)


def _find_markers(characters: pdfium.PdfiumTextPage, text: str, page: int, height: float) -> Iterator[Finding]:
    """Yield a finding for each line of each marker, such as "[email removed]", on a page."""
    for marker in MARKER.finditer(text):
        for index in range(characters.count_rects(marker.start(), len(marker[0]))):
            left, bottom, right, top = characters.get_rect(index)
            box = round(left, 1), round(height - top, 1), round(right, 1), round(height - bottom, 1)
            yield Finding(page, marker[1] or TERM, box)
