"""The operators that build, clip with and paint paths."""

from pdfjob_documents.pdf.colours import LIGHT
from pdfjob_documents.pdf.content.colouring import ColourOperators
from pdfjob_documents.pdf.geometry import bounds, determinant
from pdfjob_documents.pdf.page_content import FILLS, SEGMENTS, STROKES, Clip, Shape


class PathOperators(ColourOperators):
    def begin(self) -> None:
        super().begin()
        self.path: list[Shape] = []
        self.points: list[float] = []
        self.subpath = -1
        self.clips = b""

    def segment(self, index: int, operands: bytes, count: int) -> None:
        if n := self.numbers(index, operands, count):
            self.subpath = index if self.subpath < 0 else self.subpath
            self.points += n

    def move(self, index: int, operands: bytes) -> None:
        self.end_subpath(index)
        self.segment(index, operands, 2)

    def rectangle(self, index: int, operands: bytes) -> None:
        self.end_subpath(index)
        if n := self.numbers(index, operands, 4):
            box = bounds(self.state.ctm, (n[0], n[1], n[0] + n[2], n[1] + n[3]))
            self.path.append(Shape(self.content_stream, self.state.ctm, index, index + 1, box, 0))

    def end_subpath(self, index: int) -> None:
        if self.subpath >= 0:
            xs, ys = self.points[::2], self.points[1::2]
            box = bounds(self.state.ctm, (min(xs), min(ys), max(xs), max(ys)))
            end = next(n for n in range(index, self.subpath, -1) if self.operators[n - 1][1] in SEGMENTS)
            self.path.append(Shape(self.content_stream, self.state.ctm, self.subpath, end, box, len(xs)))
            self.subpath, self.points = -1, []

    def clip(self, index: int, operands: bytes) -> None:
        self.bare(index, operands)
        self.clips = self.operators[index][1]

    def paint(self, index: int, operands: bytes) -> None:
        self.bare(index, operands)
        self.end_subpath(index)
        operator, state = self.operators[index][1], self.state
        fills, strokes = operator in FILLS, operator in STROKES
        is_seen = self.is_seen and not self.is_hidden and (fills or strokes)
        is_light = (not fills or state.fill >= LIGHT) and (not strokes or state.stroke >= LIGHT)
        width = abs(state.pen.width) * abs(determinant(state.ctm)) ** 0.5 if strokes else 0
        for shape in self.path:
            shape.width = width
            shape.paint, shape.paint_with, shape.is_seen, shape.is_light = index, operator, is_seen, is_light
        if fills and self.path:
            self.record_paint(self.path)
        if strokes and self.path:
            self.record_paint(self.path, is_stroke=True)
        if self.clips and self.path:
            state.clip = Clip(state.clip, self.path, self.clips == b"W*")
        if self.is_hidden:
            self.operators[index] = b"", b"n"
        if self.operators[index][1] == b"n" and not self.clips:
            self.drop_path()
        self.content.shapes += self.path
        self.path, self.clips = [], b""

    def drop_path(self) -> None:
        for shape in self.path:
            shape.drop()
        self.path = []
