"""All that one page draws, where it draws it, and what has been marked for removal.

A stream that is drawn twice is two `ContentStream`s, so an edit to one use never shows in another.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from pdfjob_documents.pdf import glyphs, syntax
from pdfjob_documents.pdf.fonts import Font
from pdfjob_documents.pdf.geometry import Area, Box, Matrix, Point, apply, corners, grown, multiply, onto
from pdfjob_documents.pdf.glyphs import Glyphs, Piece, Style
from pdfjob_documents.pdf.syntax import Operator
from pdfjob_documents.pdf.values import Value

DROPPED: Operator = (b"", b"")
SEGMENTS = {b"m", b"l", b"c", b"v", b"y", b"h", b"re"}
FILLS = {b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*"}
STROKES = {b"S", b"s", b"B", b"B*", b"b", b"b*"}
NORMAL_BLENDS = ("/Normal", "/Compatible")
#: How far a glyph reaches below and above its baseline, as shares of the font size.
_DESCENT, _ASCENT = -0.2, 0.8


class Use(NamedTuple):
    """The resource that an operator names."""

    category: str
    name: bytes
    value: "Value | Font | Placement | ContentStream"


@dataclass(eq=False)
class ContentStream:
    """One use of a content stream: a page, a form, a tiling pattern, a soft mask or a Type 3 glyph."""

    source: Value
    resources: Value
    operators: list[Operator]
    uses: dict[int, Use] = field(default_factory=dict)
    shown: dict[int, tuple[Style, set[int]]] = field(default_factory=dict)
    """The style and the codes of each operator that shows text."""
    cuts: dict[int, set[int]] = field(default_factory=dict)
    """The glyphs to remove from each such operator."""
    glyphs: dict[int, Glyphs] = field(default_factory=dict)
    """Of those that something has looked into."""
    ahead: dict[int, bytes] = field(default_factory=dict)
    """Operators to write before the one at each index."""
    marked: list[tuple[int, int, bytes]] = field(default_factory=list)
    """Each marked-content sequence that is not hidden: its first and last operator, and the operands of the first."""
    state: Value = None
    """For a soft mask, the graphics state that holds it."""
    is_hidden: bool = False


class Run(NamedTuple):
    """A piece of text on the page."""

    matrix: Matrix
    """From the operator's baseline, in text space, to view space."""
    piece: Piece
    style: Style
    content_stream: ContentStream
    at: int
    is_seen: bool
    """False if it is invisible, in a hidden layer, or part of a pattern or mask."""

    def glyphs(self) -> Glyphs:
        """Return this run's glyphs. Those of its operator are worked out once."""
        whole = self.content_stream.glyphs.get(self.at)
        if whole is None:
            whole = self.content_stream.glyphs[self.at] = glyphs.place_glyphs(
                self.style, self.content_stream.operators[self.at][0]
            )
        own = slice(self.piece.first, self.piece.last)
        return Glyphs(whole.codes[own], whole.starts[own], whole.ends[own])

    def span(self, start: float, end: float) -> Matrix:
        """Return the matrix that takes the unit square to the glyphs between these places on the baseline."""
        em = self.style.em
        low, high = (-0.5, 0.5) if self.style.font.vertical else (_DESCENT, _ASCENT)
        return multiply(onto((start, low * em, end, high * em)), self.matrix)

    def cut(self, positions: list[int] | range) -> None:
        """Mark glyphs for removal, by their positions in this run."""
        self.content_stream.cuts.setdefault(self.at, set()).update(
            self.piece.first + position for position in positions
        )

    def is_cut(self, position: int) -> bool:
        return self.piece.first + position in self.content_stream.cuts.get(self.at, ())


@dataclass(slots=True)
class Shape:
    """One subpath: operators from `start` up to `end`, painted by the one at `paint`."""

    content_stream: ContentStream
    matrix: Matrix
    start: int
    end: int
    box: Box
    corners: int
    """How many points it has; 0 for a rectangle."""
    paint: int = 0
    paint_with: bytes = b"n"
    is_seen: bool = True
    """False if it is part of a pattern or mask, or if it only clips."""
    is_light: bool = False
    """Whether all its paint is known to stand out against a dark ground."""
    width: float = 0
    """Of its stroke, in view space. Under a matrix that stretches one way, it is the mean."""
    remains: list[list[Point]] | None = None
    """If a part was cut away, the lines in view space that are drawn in place of its operators."""

    def bound_ink(self) -> Box:
        """Bound what the subpath can have painted, with its stroke's corners and a margin for smoothing."""
        return grown(self.box, 3 + self.width)

    def points(self) -> list[Point]:
        """List the subpath's points in view space, control points included."""
        found = [point for line in self.remains or () for point in line]
        for operands, operator in self.content_stream.operators[self.start : self.end]:
            n = syntax.numbers(operands)
            if operator == b"re":
                found += corners(self.matrix, (n[0], n[1], n[0] + n[2], n[1] + n[3]))
            elif operator in SEGMENTS:
                found += [apply(self.matrix, x, y) for x, y in zip(n[::2], n[1::2], strict=True)]
        return found

    def sample_curve(self) -> list[Point]:
        """List points on a curved subpath, whose control points lie off it. A straight one gives none."""
        segments = [
            (syntax.numbers(operands), name) for operands, name in self.content_stream.operators[self.start : self.end]
        ]
        if not any(name in (b"c", b"v", b"y") for _, name in segments):
            return []
        samples: list[complex] = []
        for numbers, name in segments:
            given = [complex(x, y) for x, y in zip(numbers[::2], numbers[1::2], strict=False)]
            if name in SEGMENTS and given:
                start, end = samples[-1] if samples else given[0], given[-1]
                controls = {b"c": given[:2], b"v": [start, given[0]], b"y": [given[0], end]}.get(name, [start, end])
                samples += [(start + 3 * controls[0] + 3 * controls[-1] + end) / 8, end]  # its middle, and its end
        return [apply(self.matrix, sample.real, sample.imag) for sample in samples]

    def drop(self) -> None:
        """Remove the subpath's segments from its content stream."""
        for index in range(self.start, self.end):
            if self.content_stream.operators[index][1] in SEGMENTS:
                self.content_stream.operators[index] = DROPPED
        if self.remains is not None:
            self.remains = None
            del self.content_stream.ahead[self.start]


@dataclass(eq=False)
class Placement:
    """One use of an image. The matrix takes its unit square to view space."""

    image: Value
    matrix: Matrix
    runs_before: int = 0
    is_hidden: bool = False
    blanks: list[Area] = field(default_factory=list)
    is_seen: bool = True
    """False if it is part of a pattern or mask."""


class Pen(NamedTuple):
    """The parts of the graphics state that decide how much a paint hides, other than its colour and its clip."""

    width: float = 1
    cap: float = 0
    is_dashed: bool = False
    fill_alpha: float = 1
    stroke_alpha: float = 1
    blend: str = "/Normal"
    is_masked: bool = False
    group_alpha: float = 1
    group_blend: str = "/Normal"
    """These two are those with which the enclosing forms are drawn."""
    has_unknown_clip: bool = False
    """Text clips the paint, or the soft mask of an enclosing form does."""
    is_markup: bool = False
    """It draws a shape or a text box that someone has laid over the page."""

    def enter_form(self) -> "Pen":
        """Return the pen inside a form, where no ExtGState can undo the transparency of the form as a whole."""
        return Pen(
            *self[:3],
            group_alpha=self.group_alpha * self.fill_alpha,
            group_blend=self.group_blend if self.blend in NORMAL_BLENDS else self.blend,
            has_unknown_clip=self.has_unknown_clip or self.is_masked,
            is_markup=self.is_markup,
        )


@dataclass(eq=False, slots=True)
class Clip:
    """A clipping path or a form's box, within the clip that was in force before."""

    outer: "Clip | None"
    outline: list[Shape] | Matrix
    """A matrix takes the unit square to the box."""
    is_even_odd: bool = False


class Tone(Enum):
    """Why a paint may be there to hide something."""

    DARK = auto()
    UNKNOWN = auto()
    """Only a rendering can tell its colour."""
    MARKUP = auto()
    """It is not dark, but someone has laid it over the page."""
    MIDDLE = auto()
    """Grey or red, say. Charts and banners have such colours too, so it counts only over text."""
    SHEER = auto()
    """Dark and translucent. It hides nothing by itself, but several coats of it do."""


class Paint(NamedTuple):
    """A fill, a stroke, an image or a shading that may hide something. A shading has only its clip."""

    shapes: list[Shape]
    pen: Pen | None
    """For a stroke."""
    image: Placement | None
    clip: Clip | None
    tone: Tone
    may_have_gaps: bool
    runs_before: int
    shapes_before: int
    placements_before: int


@dataclass
class Replacement:
    """Text that readers extract in place of some runs (ActualText)."""

    content_stream: ContentStream
    start: int
    text: str
    first_run: int
    end: int = 0
    last_run: int = 0

    def drop(self) -> None:
        """Remove the marked-content operators that carry the text. The runs between them stay."""
        self.content_stream.operators[self.start] = self.content_stream.operators[self.end] = DROPPED


@dataclass
class PageContent:
    root: ContentStream
    to_view: Matrix
    box: Box
    runs: list[Run] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)
    paints: list[Paint] = field(default_factory=list)
    light_runs: set[int] = field(default_factory=set)
    """The indices of the runs that are known to stand out against a dark ground."""
    replacements: list[Replacement] = field(default_factory=list)
    asides: list[bytes] = field(default_factory=list)
    """Comments and stray operands. They are not written again, but a check must read them."""
    streams: set[object] = field(default_factory=set)
    """The content streams that were read."""
    has_tiles: bool = False
    """A tiling pattern repeats text or an image, whose places beyond the first are not listed."""
