"""A fast path for text that has one move and one operator for each glyph, as browsers and some printers write it.

This lexer joins such a line into one TJ, and leaves every other operator as `syntax.split_operators` gives it. No move
is then left where a glyph is removed. In the "operator per glyph" case of `benchmarks/redaction.py` it saves about
two thirds of the CPU time of an edit.
"""

import re
from itertools import accumulate
from typing import NamedTuple

from pikepdf import Stream
from playa.fontmetrics import FONT_METRICS

from pdfjob_documents.pdf import glyphs, syntax, values
from pdfjob_documents.pdf.glyphs import Style
from pdfjob_documents.pdf.syntax import Operator
from pdfjob_documents.pdf.values import Value, get

#: Stands for a line among the operators. With its space, no file can spell it.
LINE = b"a line"

#: Content with fewer Tj operators, or with more bytes to each, is not set glyph by glyph.
_FEWEST_SHOWS, _MOST_BYTES_A_SHOW = 20, 200
#: Longer content is left to the general lexer.
_MOST_BYTES = 4 * 2**20

_NUMBER = rb"-?\d{0,9}+\.?\d{1,9}+|-?\d{1,9}+"
_PARTS = {b"n": b"(?:%b)" % _NUMBER, b"s": b"(?:%b)" % syntax.STRING, b"or": syntax.OPERATOR.pattern}
# Viewers round widths in their own ways, so a line is anchored anew after 40 glyphs at most.
_LINE_OR_OPERATOR = re.compile(
    rb"(\s*+(?:ET\s++BT\s*+(?:/\w++\s++%(n)b\s++Tf\s++)?)?(?:(%(n)b)\s++0\s++0\s++%(n)b\s++)?)%(n)b"
    rb"(\s++(%(n)b)\s++T(?(2)m|d)\s*+)%(s)b\s*+Tj(?:\1%(n)b\3%(s)b\s*+Tj){3,39}+(?=[\s(<\[/]|\Z)|%(or)b" % _PARTS,
    re.DOTALL,
)
_GLYPH = re.compile(rb"([-\d.]++)\s++[-\d.]++\s++T[md]\s*+(%(s)b)" % _PARTS, re.DOTALL)


class GlyphLine(NamedTuple):
    offsets: list[float]
    """Of each string from the first, in text space."""
    tokens: list[bytes]

    def format_operand(self, style: Style) -> bytes:
        """Format the line as the operand of a TJ."""
        unit = style.size * style.stretch / 1000
        if not unit:
            return b"[%b]" % b"".join(self.tokens)
        advances = {token: glyphs.advance(style, style.font.word(token)) * style.stretch for token in set(self.tokens)}
        parts, pen = [], 0.0
        for offset, token in zip(self.offsets, self.tokens, strict=True):
            if gap := round((pen - offset) / unit, 1):
                parts.append(b"%.1f" % gap)
            parts.append(token)
            pen += advances[token] - gap * unit
        # Strings that follow each other are read as one, where that is safe and quick.
        text = b"".join(parts)
        if all(token[0] == ord("<") and len(token) % 2 == 0 and token[1:-1].isalnum() for token in advances):
            return b"[%b]" % text.replace(b"><", b"")
        if all(len(token) == 3 and token[0] == ord("(") for token in advances):
            return b"[%b]" % text.replace(b")(", b"")
        return b"[%b]" % text


def are_likely(data: bytes, resources: Value) -> bool:
    """Tell whether to look for lines. A TJ can stand in only where every viewer agrees on the glyphs' widths."""
    count = data.count(b"Tj")
    if count < _FEWEST_SHOWS or len(data) > min(_MOST_BYTES_A_SHOW * count, _MOST_BYTES) or b"BI" in data:
        return False
    return all(_has_sure_widths(font) for _, font in values.entries(get(resources, "/Font")))


def _has_sure_widths(font: Value) -> bool:
    """Tell whether a font writes horizontally, and either states its widths or is a standard one. Not Type 3."""
    subtype, encoding = values.name(get(font, "/Subtype")), get(font, "/Encoding")
    if subtype == "/Type0":
        return not isinstance(encoding, Stream) and values.name(encoding).endswith("H")
    is_standard = values.name(get(font, "/BaseFont"))[1:] in FONT_METRICS
    return subtype != "/Type3" and (is_standard or get(font, "/Widths") is not None)


def split_operators(data: bytes) -> tuple[list[Operator], dict[bytes, GlyphLine]] | None:
    """Split content into operators, as `syntax.split_operators` does.

    A line becomes its first move, LINE with a key, and the move to where its last one went.
    """
    found: list[Operator] = []
    lines: dict[bytes, GlyphLine] = {}
    for match in _LINE_OR_OPERATOR.finditer(data):
        before, scale, after, y, operands, operator = match.groups()
        if operator is not None:
            found.append((operands, operator))
            continue
        places, tokens = zip(*_GLYPH.findall(match[0]), strict=True)
        is_relative = scale is None and b"BT" not in before
        if (is_relative and float(y)) or not float(scale or 1):
            found += syntax.split_operators(match[0]) or ()
            continue
        xs = list(map(float, places))
        offsets = accumulate(xs[1:], initial=0.0) if is_relative else ((x - xs[0]) / float(scale or 1) for x in xs)
        key = b"%d" % len(lines)
        line = lines[key] = GlyphLine(list(offsets), list(tokens))
        found += syntax.split_operators(before + places[0] + after) or ()
        found += [(key, LINE), (syntax.format_numbers(line.offsets[-1], 0), b"Td")]
    whole = syntax.if_whole(found)
    return None if whole is None else (whole, lines)
