"""Writes words as invisible text, in any script, in a font whose one glyph has no ink."""

import io
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import pikepdf
from pikepdf import Dictionary, Name, String

from pdfjob_documents.pdf import images, syntax
from pdfjob_documents.pdf.geometry import Matrix, multiply
from pdfjob_documents.pdf.values import Value
from pdfjob_documents.redact import unicode_maps

FONT = "/Ocr"
_NAME = Name("/Invisible")
#: The glyph's width, and how far it reaches down and up, in thousandths of an em.
_WIDTH, _DESCENT, _ASCENT = 500, -200, 800
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LEFT_TO_RIGHT_RUN = re.compile(r"[A-Za-z\d]+(?:[.,:/-][A-Za-z\d]+)*|.", re.DOTALL)


class PlacedWord(NamedTuple):
    text: str
    matrix: Matrix
    """Takes (0, 0) to where its baseline begins in view space, (1, 0) to where it ends, and (0, 1) one em up."""
    after: str
    """A space, or nothing."""


def write_words(pdf: pikepdf.Pdf, words: Sequence[PlacedWord], from_view: Matrix) -> tuple[bytes, Value]:
    """Return content with one text operator for each word, and the font that it names as FONT."""
    characters = sorted({character for word in words for character in word.text + word.after})
    codes = {character: number.to_bytes(2) for number, character in enumerate(characters, 1)}
    shown = []
    for text, matrix, after in words:
        placed = multiply((1000 / _WIDTH / len(text), 0, 0, 1, 0, 0), multiply(matrix, from_view))
        string = b"".join(codes[character] for character in _put_in_visual_order(text) + after)
        shown.append(b"%bTm %bTj" % (syntax.format_numbers(*(round(n, 3) for n in placed)), syntax.hexadecimal(string)))
    return b"q BT 3 Tr %b 1 Tf\n%b\nET Q\n" % (FONT.encode(), b"\n".join(shown)), _make_font(pdf, codes)


def _put_in_visual_order(text: str) -> str:
    """Turn an Arabic or Hebrew word round, as a PDF draws it and as viewers expect to find it."""
    return "".join(reversed(_LEFT_TO_RIGHT_RUN.findall(text))) if _RIGHT_TO_LEFT.search(text) else text


def _make_font(pdf: pikepdf.Pdf, codes: dict[str, bytes]) -> Value:
    unicode_map = unicode_maps.build({code: text for text, code in codes.items()}, 2)
    descriptor = Dictionary(Type=Name.FontDescriptor, FontName=_NAME, Flags=5, ItalicAngle=0, StemV=80)
    descriptor.Ascent, descriptor.CapHeight, descriptor.Descent = _ASCENT, _ASCENT, _DESCENT
    descriptor.FontBBox = [0, _DESCENT, _WIDTH, _ASCENT]
    descriptor.FontFile2 = pdf.make_stream(_build_program(), Length1=len(_build_program()))
    inner = Dictionary(Type=Name.Font, Subtype=Name.CIDFontType2, BaseFont=_NAME, DW=_WIDTH)
    inner.CIDSystemInfo = Dictionary(Registry=String("Adobe"), Ordering=String("Identity"), Supplement=0)
    inner.FontDescriptor = pdf.make_indirect(descriptor)
    inner.CIDToGIDMap = images.make_compressed_stream(pdf, b"\0\1" * (len(codes) + 1))
    font = Dictionary(Type=Name.Font, Subtype=Name.Type0, BaseFont=_NAME, Encoding=Name("/Identity-H"))
    font.DescendantFonts, font.ToUnicode = [pdf.make_indirect(inner)], pdf.make_stream(unicode_map)
    return pdf.make_indirect(font)


@cache
def _build_program() -> bytes:
    """Build the TrueType program. Its glyph is a diagonal with no area, which gives viewers a box to select."""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    pen, names = TTGlyphPen(None), [".notdef", "blank"]
    pen.moveTo((0, _DESCENT))
    pen.lineTo((_WIDTH, _ASCENT))
    pen.closePath()
    builder = FontBuilder(1000)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder(names)
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (_WIDTH, 0)))
    builder.setupHorizontalHeader(ascent=_ASCENT, descent=_DESCENT)
    builder.font.recalcTimestamp = False
    builder.save(buffer := io.BytesIO())
    return buffer.getvalue()
