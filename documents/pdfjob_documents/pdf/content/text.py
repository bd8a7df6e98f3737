"""The operators that place and show text."""

import re

from pikepdf import Dictionary

from pdfjob_documents.pdf import glyphs, limits, syntax
from pdfjob_documents.pdf.content.state import InterpreterState
from pdfjob_documents.pdf.fonts import Font
from pdfjob_documents.pdf.geometry import IDENTITY, determinant, multiply
from pdfjob_documents.pdf.glyphs import Style
from pdfjob_documents.pdf.page_content import Run

_ONE_STRING = re.compile(rb"\s*(?:%b)\s*" % syntax.STRING, re.DOTALL)
_ONE_ARRAY = re.compile(rb"\s*\[(?:[-+.\d\s]++|%b)*+\]\s*" % syntax.STRING, re.DOTALL)


class TextOperators(InterpreterState):
    def begin(self) -> None:
        super().begin()
        self.line, self.pen, self.in_text = IDENTITY, 0.0, False
        self.chosen: dict[bytes, tuple[bytes, Font, float, bytes]] = {}
        self.laid_out = self.reading.pieces.setdefault(self.state.style, {})

    def restyle(self, style: Style) -> None:
        self.state.style = style
        self.laid_out = self.reading.pieces.setdefault(style, {})

    def begin_text(self, index: int, operands: bytes) -> None:
        self.bare(index, operands)
        self.line, self.pen, self.in_text = IDENTITY, 0.0, True

    def end_text(self, index: int, operands: bytes) -> None:
        self.bare(index, operands)
        self.in_text = False

    def set_font(self, index: int, operands: bytes) -> None:
        if operands not in self.chosen:
            name, spec = self.resource("/Font", operands)
            font = self.reading.reader.load_font(spec) if isinstance(spec, Dictionary) else self.reading.reader.fallback
            if font.resources is None:
                font.resources = self.content_stream.resources
            size = [0, *syntax.numbers(operands)][-1]
            self.chosen[operands] = name, font, size, syntax.format_numbers(size)
        name, font, size, size_operand = self.chosen[operands]
        self.use(index, "/Font", name, font, after=size_operand)
        self.restyle(Style(font, size, *self.state.style[2:]))

    def set_style(self, index: int, operands: bytes, field: str, unit: float = 1) -> None:
        if (n := self.numbers(index, operands, 1)) and getattr(self.state.style, field) != n[0] * unit:
            self.restyle(self.state.style._replace(**{field: n[0] * unit}))  # type: ignore[arg-type]

    def set_leading(self, index: int, operands: bytes) -> None:
        if n := self.numbers(index, operands, 1):
            self.state.leading = n[0]

    def set_line(self, index: int, operands: bytes) -> None:
        if n := self.numbers(index, operands, 6):
            self.line, self.pen = (n[0], n[1], n[2], n[3], n[4], n[5]), 0.0

    def shift(self, x: float, y: float) -> None:
        a, b, c, d, e, f = self.line
        self.line, self.pen = (a, b, c, d, a * x + c * y + e, b * x + d * y + f), 0.0

    def move_line(self, index: int, operands: bytes) -> None:
        if n := self.numbers(index, operands, 2):
            self.shift(*n)
            if self.operators[index][1] == b"TD":
                self.state.leading = -n[1]

    def next_line(self, index: int, operands: bytes) -> None:
        self.bare(index, operands)
        self.shift(0, -self.state.leading)

    def show_on_next_line(self, index: int, operands: bytes) -> None:
        """Rewrite the operator as a Tj, with operators ahead of it that do the rest."""
        ahead, found = b"T*", syntax.parse_shown(operands)
        if self.operators[index][1] == b'"' and len(n := syntax.numbers(operands)[-2:]) == 2:
            self.restyle(self.state.style._replace(word_spacing=n[0], character_spacing=n[1]))
            ahead = b"%bTw %bTc T*" % (syntax.format_numbers(n[0]), syntax.format_numbers(n[1]))
        self.shift(0, -self.state.leading)
        text = [b"", *(item for item in found if isinstance(item, bytes))][-1]
        self.operators[index] = syntax.hexadecimal(text), b"Tj"
        self.content_stream.ahead[index] = ahead
        self.show(index, self.operators[index][0])

    def show_line(self, index: int, key: bytes) -> None:
        self.operators[index] = self.named[key].format_operand(self.state.style), b"TJ"
        self.show(index, self.operators[index][0])

    def show(self, index: int, operands: bytes) -> None:
        style = self.state.style
        if (laid_out := self.laid_out.get(operands)) is None:
            is_array = self.operators[index][1] == b"TJ"
            if not (_ONE_ARRAY if is_array else _ONE_STRING).fullmatch(operands):
                operands = syntax.pick_last_shown(operands, is_array)
                self.set_operands(index, operands)
            laid_out = self.laid_out[operands] = (glyphs.lay_out(style, operands), self.operators[index][1])
        (pieces, advance, codes), operator = laid_out
        self.operators[index] = operands, operator
        self.content_stream.shown[index] = style, codes
        a, b, c, d, e, f = multiply(self.line, self.state.ctm)
        pen, font, stretch = self.pen, style.font, style.stretch
        if font.vertical:
            matrix = (-c, -d, a * stretch, b * stretch, e - c * pen, f - d * pen)
            self.pen += advance
        else:
            matrix = (a * stretch, b * stretch, c, d, e + a * pen + c * style.rise, f + b * pen + d * style.rise)
            self.pen += advance * stretch
        if font.is_type3:  # Nothing says which way up its glyphs are, so they are taken not to be mirrored.
            font.em = abs(font.em) * (-1 if determinant(matrix) > 0 else 1)
        is_seen = self.is_seen and not self.is_hidden and style.mode != 3
        for piece in pieces:
            run = Run(matrix, piece, style, self.content_stream, index, is_seen)
            self.content.runs.append(run)
            self.reading.glyphs_left -= piece.last - piece.first
            if self.is_hidden:
                run.cut(range(piece.last - piece.first))
        if self.reading.glyphs_left < 0:
            raise limits.exceeded("glyphs on one page", limits.PAGE_GLYPHS)
