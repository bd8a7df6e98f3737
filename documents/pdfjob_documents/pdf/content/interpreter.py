"""One pass over one content stream: its graphics state, its marked content and the streams that it enters."""

import re
from collections.abc import Callable

import pikepdf
from pikepdf import Dictionary, Stream

from pdfjob_documents.pdf import colours, glyph_lines, images, limits, syntax, values
from pdfjob_documents.pdf.content.paths import PathOperators
from pdfjob_documents.pdf.content.state import State
from pdfjob_documents.pdf.content.text import TextOperators
from pdfjob_documents.pdf.geometry import determinant, multiply
from pdfjob_documents.pdf.page_content import DROPPED, ContentStream, Placement, Replacement
from pdfjob_documents.pdf.values import Value, get

_DEVICE_SPACES = (b"/DeviceGray", b"/DeviceRGB", b"/DeviceCMYK", b"/Pattern")
_INTENTS = (b"/AbsoluteColorimetric", b"/RelativeColorimetric", b"/Saturation", b"/Perceptual")
_ONLY_NUMBERS = re.compile(rb"[-+.\d\s\[\]]*")
_ACTUAL_TEXT = re.compile(rb"/ActualText\s*(%b)" % syntax.STRING, re.DOTALL)
#: What entering a stream counts against the limit on operators.
_STREAM_COST = 20
#: Text rendering modes.
_FILLING_MODES, _FIRST_CLIPPING_MODE = (0, 2), 4


class Interpreter(TextOperators, PathOperators):
    def begin(self) -> None:
        super().begin()
        self.base = self.state.ctm
        self.saved: list[State] = []
        self.marks: list[tuple[bool, Replacement | None, int, bytes]] = []
        self.nested: dict[tuple[str, bytes], ContentStream] = {}

    def run(self, start: int) -> None:
        self.reading.operators_left -= len(self.operators) + _STREAM_COST
        if self.reading.operators_left < 0:
            raise limits.exceeded("operators on one page", limits.PAGE_OPERATORS)
        self.reading.reader.spend(len(self.operators))
        unknown, handler = Interpreter.drop, _HANDLERS.get
        for index, (operands, operator) in enumerate(self.operators[start:], start):
            handler(operator, unknown)(self, index, operands)
        self.end_subpath(len(self.operators))
        self.drop_path()
        while self.marks:
            self.operators.append((b"", b"EMC"))
            self.end_mark(len(self.operators) - 1, b"")
        self.operators += [(b"", b"ET")] * self.in_text + [(b"", b"Q")] * len(self.saved)

    # Graphics state

    def save(self, index: int, operands: bytes) -> None:
        self.bare(index, operands)
        self.saved.append(self.state.copy())

    def restore(self, index: int, operands: bytes) -> None:
        if not self.saved:
            return self.drop(index, operands)
        self.bare(index, operands)
        self.state = self.saved.pop()
        return self.restyle(self.state.style)

    def transform(self, index: int, operands: bytes) -> None:
        if n := self.numbers(index, operands, 6):
            self.state.ctm = multiply((n[0], n[1], n[2], n[3], n[4], n[5]), self.state.ctm)

    def dash(self, index: int, operands: bytes) -> None:
        if not _ONLY_NUMBERS.fullmatch(operands):
            return self.drop(index, operands)
        self.state.pen = self.state.pen._replace(is_dashed=any(syntax.numbers(operands.partition(b"]")[0])))
        return None

    def intent(self, index: int, operands: bytes) -> None:
        if operands.strip() not in _INTENTS:
            self.drop(index, operands)

    def colour_space(self, index: int, operands: bytes) -> None:
        if operands.strip() in _DEVICE_SPACES:
            self.choose_space(index, operands.strip().decode())
        else:
            name, space = self.resource("/ColorSpace", operands)
            self.choose_space(index, values.name([*values.items(space), None][0]))
            self.drop(index) if space is None else self.use(index, "/ColorSpace", name, space)

    def colour(self, index: int, operands: bytes) -> None:
        if _ONLY_NUMBERS.fullmatch(operands):
            self.choose_components(index, operands)
            return
        name, pattern = self.resource("/Pattern", operands)
        self.choose_pattern(index, pattern)
        if isinstance(pattern, Stream):
            if ("/Pattern", name) not in self.nested:
                before = len(self.content.runs) + len(self.content.placements)
                self.nested["/Pattern", name] = self.enter(pattern, State(self.base, self.state.style), False, False)
                self.content.has_tiles |= len(self.content.runs) + len(self.content.placements) > before
            pattern = self.nested["/Pattern", name]
        if pattern is None:
            self.drop(index, operands)
        else:
            self.use(index, "/Pattern", name, pattern, syntax.format_numbers(*syntax.numbers(operands)[:32]))

    def shade(self, index: int, operands: bytes) -> None:
        name, shading = self.resource("/Shading", operands)
        self.drop(index) if shading is None or self.is_hidden else self.use(index, "/Shading", name, shading)
        if shading is not None:
            self.record_paint([], colour=colours.TILED)  # It need not reach as far as its clip.

    def set_state(self, index: int, operands: bytes) -> None:
        name, state = self.resource("/ExtGState", operands)
        if not isinstance(state, Dictionary):
            return self.drop(index, operands)
        self.apply_parameters(state)
        if len(font := values.items(get(state, "/Font"))) == 2 and isinstance(font[0], Dictionary):
            self.restyle(
                self.state.style._replace(font=self.reading.reader.load_font(font[0]), size=values.number(font[1]))
            )
        if isinstance(group := get(state, "/SMask", "/G"), Stream):
            mask = self.enter(group, self.state, False, False)
            mask.state = state
            return self.use(index, "/ExtGState", name, mask)
        return self.use(index, "/ExtGState", name, state)

    def show(self, index: int, operands: bytes) -> None:
        """Show text, and note whether it is light and whether it clips what follows."""
        first, state = len(self.content.runs), self.state
        super().show(index, operands)
        if state.style.mode >= _FIRST_CLIPPING_MODE:
            state.pen = state.pen._replace(has_unknown_clip=True)
        elif state.fill >= colours.LIGHT and state.style.mode in _FILLING_MODES:
            self.content.light_runs.update(range(first, len(self.content.runs)))

    # Other streams

    def enter(self, stream: Value, state: State, is_hidden: bool, is_seen: bool) -> ContentStream:
        return self.reading.enter(stream, self.content_stream.resources, state, is_hidden, is_seen, self.depth + 1)

    def draw(self, index: int, operands: bytes) -> None:
        name, stream = self.resource("/XObject", operands)
        stream = self.named.get(name, stream)
        is_hidden = self.is_hidden or self.reading.reader.layers.hides(get(stream, "/OC"))
        drawn: Placement | ContentStream | None = None
        if limits.is_image(stream):
            self.reading.reader.admit(stream)
            if len(self.content.placements) == limits.PAGE_IMAGES:
                raise limits.exceeded("images on one page", limits.PAGE_IMAGES)
            # An image that is squeezed to nothing is not seen, and could not be read or blanked.
            if min(limits.size(stream)) and abs(determinant(self.state.ctm)) > 1e-9:
                drawn = Placement(stream, self.state.ctm, len(self.content.runs), is_hidden)
                drawn.is_seen = self.is_seen
                if not is_hidden:
                    self.record_paint([], image=drawn, colour=None if images.is_stencil(stream) else colours.UNKNOWN)
                self.content.placements.append(drawn)
        elif isinstance(stream, Stream) and values.name(get(stream, "/Subtype")) != "/PS":
            drawn = self.enter(stream, self.state, is_hidden, self.is_seen)
        self.drop(index) if drawn is None or is_hidden else self.use(index, "/XObject", name, drawn)

    # Marked content: only replacement text is kept.

    def begin_mark(self, index: int, operands: bytes) -> None:
        self.drop(index, operands if b"(" in operands or operands.count(b"<") > 2 else b"")
        was_hidden, replacement = self.is_hidden, None
        if b"<<" not in operands and len(names := syntax.names(operands)) == 2:
            properties = self.resource("/Properties", operands)[1]
            self.is_hidden |= names[0] == b"/OC" and self.reading.reader.layers.hides(properties)
            text = get(properties, "/ActualText")
        else:
            stated = _ACTUAL_TEXT.search(operands)
            text = stated and pikepdf.String(syntax.string(stated[1]))
        if (
            text is not None
            and isinstance(text, pikepdf.String)
            and not self.is_hidden
            and not any(held for _, held, _, _ in self.marks)
        ):
            replacement = Replacement(
                self.content_stream, index, syntax.decode_text(bytes(text)), len(self.content.runs)
            )
            self.operators[index] = b"/Span<</ActualText%b>>" % syntax.hexadecimal(bytes(text)), b"BDC"
        if len(self.marks) > 40 * limits.NESTING:
            raise limits.exceeded("levels of marked content", 40 * limits.NESTING)
        self.marks.append((was_hidden, replacement, index, operands))

    def end_mark(self, index: int, operands: bytes) -> None:
        if not self.marks:
            self.drop(index)
            return
        was_hidden, replacement, start, start_operands = self.marks.pop()
        if not self.is_hidden:
            self.content_stream.marked.append((start, index, start_operands))
        self.is_hidden = was_hidden
        self.operators[index] = (b"", b"EMC") if replacement else DROPPED
        if replacement:
            replacement.end, replacement.last_run = index, len(self.content.runs)
            self.content.replacements.append(replacement)


_Handler = Callable[[Interpreter, int, bytes], object]


def _taking(count: int) -> _Handler:
    return lambda interpreter, index, operands: interpreter.numbers(index, operands, count)


def _segment(count: int) -> _Handler:
    return lambda interpreter, index, operands: interpreter.segment(index, operands, count)


def _colouring(count: int, is_stroke: bool) -> _Handler:
    return lambda interpreter, index, operands: interpreter.set_device_colour(index, operands, count, is_stroke)


def _setting_pen(field: str) -> _Handler:
    return lambda interpreter, index, operands: interpreter.set_pen(index, operands, field)


def _styling(field: str, unit: float = 1) -> _Handler:
    return lambda interpreter, index, operands: interpreter.set_style(index, operands, field, unit)


_BY_GROUP: dict[bytes, _Handler] = {
    b"q": Interpreter.save,
    b"Q": Interpreter.restore,
    b"cm": Interpreter.transform,
    b"gs": Interpreter.set_state,
    b"d": Interpreter.dash,
    b"ri": Interpreter.intent,
    b"w": _setting_pen("width"),
    b"J": _setting_pen("cap"),
    b"j M i": _taking(1),
    b"g": _colouring(1, is_stroke=False),
    b"G": _colouring(1, is_stroke=True),
    b"rg": _colouring(3, is_stroke=False),
    b"RG": _colouring(3, is_stroke=True),
    b"k": _colouring(4, is_stroke=False),
    b"K": _colouring(4, is_stroke=True),
    b"d0": _taking(2),
    b"d1": _taking(6),
    b"cs CS": Interpreter.colour_space,
    b"sc SC scn SCN": Interpreter.colour,
    b"sh": Interpreter.shade,
    b"Do": Interpreter.draw,
    b"BMC BDC": Interpreter.begin_mark,
    b"EMC": Interpreter.end_mark,
    b"m": Interpreter.move,
    b"l": _segment(2),
    b"v y": _segment(4),
    b"c": _segment(6),
    b"h": Interpreter.bare,
    b"re": Interpreter.rectangle,
    b"W W*": Interpreter.clip,
    b"S s f F f* B B* b b* n": Interpreter.paint,
    b"BT": Interpreter.begin_text,
    b"ET": Interpreter.end_text,
    b"Tf": Interpreter.set_font,
    b"Tc": _styling("character_spacing"),
    b"Tw": _styling("word_spacing"),
    b"Tz": _styling("stretch", 0.01),
    b"Ts": _styling("rise"),
    b"Tr": _styling("mode"),
    b"TL": Interpreter.set_leading,
    b"Tm": Interpreter.set_line,
    b"Td TD": Interpreter.move_line,
    b"T*": Interpreter.next_line,
    b"Tj TJ": Interpreter.show,
    b"' \"": Interpreter.show_on_next_line,
}
_HANDLERS = {operator: handler for group, handler in _BY_GROUP.items() for operator in group.split()}
_HANDLERS[glyph_lines.LINE] = Interpreter.show_line
