"""The operators that set colour, line width and transparency, and the record of what may hide something."""

from pikepdf import Stream

from pdfjob_documents.pdf import colours, syntax, values
from pdfjob_documents.pdf.content.state import InterpreterState
from pdfjob_documents.pdf.page_content import NORMAL_BLENDS, Paint, Placement, Shape, Tone
from pdfjob_documents.pdf.values import Value, get

#: In these spaces, the number of components says how to read a colour.
_PLAIN_SPACES = ("/DeviceGray", "/DeviceRGB", "/DeviceCMYK", "/CalGray", "/CalRGB", "/ICCBased")
#: A fainter paint is a shadow or a watermark, and no marker pen.
_FAINTEST = 0.3
#: These blend modes only darken, as a highlighter does, so they hide print only if their colour is next to black.
_DARKENING, _BLACK = ("/Multiply", "/Darken"), 0.11


class ColourOperators(InterpreterState):
    def set_device_colour(self, index: int, operands: bytes, count: int, is_stroke: bool) -> None:
        if n := self.numbers(index, operands, count):
            self._set_colour(is_stroke, colours.measure_brightness(n))

    def choose_space(self, index: int, family: str) -> None:
        """Start a colour space. Its first colour is black, if it is a plain one."""
        self._set_colour(self._sets_stroke(index), 0 if family in _PLAIN_SPACES else colours.UNKNOWN)

    def choose_components(self, index: int, operands: bytes) -> None:
        """Set a colour in the current space. Only in a plain one is the last colour's brightness known."""
        is_stroke = self._sets_stroke(index)
        if (self.state.stroke if is_stroke else self.state.fill) >= 0:
            self._set_colour(is_stroke, colours.measure_brightness(syntax.numbers(operands)))

    def choose_pattern(self, index: int, pattern: Value) -> None:
        self._set_colour(self._sets_stroke(index), colours.TILED if isinstance(pattern, Stream) else colours.UNKNOWN)

    def _sets_stroke(self, index: int) -> bool:
        return self.operators[index][1].isupper()

    def _set_colour(self, is_stroke: bool, brightness: float) -> None:
        if is_stroke:
            self.state.stroke = brightness
        else:
            self.state.fill = brightness

    def set_pen(self, index: int, operands: bytes, field: str) -> None:
        if n := self.numbers(index, operands, 1):
            self.state.pen = self.state.pen._replace(**{field: n[0]})  # type: ignore[arg-type]

    def apply_parameters(self, parameters: Value) -> None:
        """Take the line width, the dashes and the transparency from an ExtGState."""
        pen, mask, dash = self.state.pen, get(parameters, "/SMask"), values.items(get(parameters, "/D"))
        self.state.pen = pen._replace(
            width=values.number(get(parameters, "/LW"), pen.width),
            cap=values.number(get(parameters, "/LC"), pen.cap),
            is_dashed=bool(values.items(dash[0])) if dash else pen.is_dashed,
            fill_alpha=values.number(get(parameters, "/ca"), pen.fill_alpha),
            stroke_alpha=values.number(get(parameters, "/CA"), pen.stroke_alpha),
            blend=values.name([*values.items(get(parameters, "/BM")), None][0]) or pen.blend,
            is_masked=pen.is_masked if mask is None else get(mask, "/G") is not None,
        )

    def record_paint(
        self,
        shapes: list[Shape],
        *,
        is_stroke: bool = False,
        image: Placement | None = None,
        colour: float | None = None,
    ) -> None:
        """List a fill, a stroke, an image or a shading in the page's `paints`, unless it can hide nothing.

        Call it before its shapes or its image are listed. `colour` stands in for the current one.
        """
        state, pen = self.state, self.state.pen
        if colour is None:
            colour = state.stroke if is_stroke else state.fill
        alpha = (pen.stroke_alpha if is_stroke else pen.fill_alpha) * pen.group_alpha
        if self.is_hidden or not self.is_seen or not (tone := _choose_tone(colour, alpha, pen.is_markup)):
            return
        blend = pen.group_blend if pen.blend in NORMAL_BLENDS else pen.blend
        is_blended = blend not in NORMAL_BLENDS
        if is_blended and colour >= _BLACK:
            return
        is_black_ink = colour >= 0 and blend in _DARKENING
        may_have_gaps = (
            colour == colours.TILED
            or (is_blended and not is_black_ink)
            or (is_stroke and pen.is_dashed)
            or pen.is_masked
            or pen.has_unknown_clip
        )
        content = self.content
        counts = len(content.runs), len(content.shapes), len(content.placements)
        content.paints.append(
            Paint(shapes, pen if is_stroke else None, image, state.clip, tone, may_have_gaps, *counts)
        )


def _choose_tone(colour: float, alpha: float, is_markup: bool) -> Tone | None:
    if alpha < colours.OPAQUE:
        return Tone.SHEER if alpha >= _FAINTEST and 0 <= colour < colours.DARK else None
    if colour < colours.DARK:
        return Tone.DARK if colour >= 0 else Tone.UNKNOWN
    if is_markup:
        return Tone.MARKUP
    return Tone.MIDDLE if colour < colours.LIGHT else None
