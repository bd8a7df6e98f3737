"""Opens the streams of a page, of its annotations and of all that they draw, and counts what they cost."""

from dataclasses import replace

import pikepdf
from pikepdf import Dictionary, Name, Stream

from pdfjob_documents.pdf import annotations, fields, fonts, glyph_lines, images, inline, limits, syntax, values
from pdfjob_documents.pdf.content.interpreter import Interpreter
from pdfjob_documents.pdf.content.state import State
from pdfjob_documents.pdf.geometry import Box, Matrix, bounds, multiply, onto, overlap
from pdfjob_documents.pdf.glyphs import LaidOut, Style
from pdfjob_documents.pdf.layers import Layers
from pdfjob_documents.pdf.page_content import DROPPED, Clip, ContentStream, PageContent, Pen, Use
from pdfjob_documents.pdf.syntax import Operator
from pdfjob_documents.pdf.values import Value, get

_LETTER: Box = (0, 0, 612, 792)


def find_frame(page: Value) -> tuple[Matrix, Box]:
    """Return the matrix from a page's own space to view space, and the page's box there."""
    media = values.rectangle(values.inherited(page, "/MediaBox"))
    x0, y0, x1, y1 = media = media if media and overlap(media, media) else _LETTER
    if (crop := values.rectangle(values.inherited(page, "/CropBox"))) and overlap(crop, media):
        x0, y0, x1, y1 = max(x0, crop[0]), max(y0, crop[1]), min(x1, crop[2]), min(y1, crop[3])
    turns: list[Matrix] = [
        (1, 0, 0, -1, -x0, y1),
        (0, 1, 1, 0, -y0, -x0),
        (-1, 0, 0, 1, x1, -y0),
        (0, -1, -1, 0, y1, x1),
    ]
    matrix = turns[int(values.number(values.inherited(page, "/Rotate"))) // 90 % 4]
    return matrix, bounds(matrix, (x0, y0, x1, y1))


class Reader:
    """Reads the content of the pages of one file."""

    def __init__(self, pdf: pikepdf.Pdf, max_pixels: int, file_bytes: int) -> None:
        self.pdf = pdf
        self._steps_left = limits.FILE_STEPS + limits.STEPS_A_BYTE * file_bytes
        self.layers = Layers(pdf)
        self._max_pixels = max_pixels
        self._admitted: set[object] = set()
        self._fonts: dict[object, fonts.Font] = {}
        self.fallback = self.load_font(
            Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica, Encoding=Name.WinAnsiEncoding)
        )
        fields.fill_in(pdf)

    def load_font(self, spec: Value) -> fonts.Font:
        if (key := values.identity(spec)) not in self._fonts:
            self._fonts[key] = fonts.load(spec)
        return self._fonts[key]

    def admit(self, image: Value) -> None:
        if image.objgen not in self._admitted:
            for _, plane in images.list_planes(image):
                size = images.stored_size(plane)
                limits.check_pixels(*size, self._max_pixels)
                if size != limits.size(plane):  # Viewers crop it, and what they leave out must be read too.
                    plane.Width, plane.Height = size
            self._admitted.add(image.objgen)

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise limits.exceeded("operators and glyphs beyond what its size and pages explain", limits.FILE_STEPS)

    def read_page(self, page: Value) -> PageContent:
        """Read a page, with the appearances of its annotations drawn on top."""
        self._steps_left += limits.STEPS_A_PAGE
        reading = PageReading(
            self, page, values.items(get(page, "/Contents")), values.inherited(page, "/Resources"), *find_frame(page)
        )
        root = reading.content.root
        root.operators += [(b"", b"Q")]
        for form, matrix, is_hidden, is_markup in annotations.list_appearances(self.pdf, page, self.layers):
            state = State(multiply(matrix, reading.content.to_view), Style(self.fallback), pen=Pen(is_markup=is_markup))
            resources = get(self.pdf.Root, "/AcroForm", "/DR") or root.resources
            content_stream = reading.enter(form, resources, state, is_hidden, is_seen=True, depth=1)
            if not is_hidden:
                root.uses[len(root.operators) + 2] = Use("/XObject", b"/A", content_stream)
                root.operators += [(b"", b"q"), (syntax.format_numbers(*matrix), b"cm"), (b"/A ", b"Do"), (b"", b"Q")]
        self.spend(limits.PAGE_GLYPHS - reading.glyphs_left)
        return reading.content

    def read_alone(self, stream: Value, resources: Value) -> PageContent:
        """Read a form that no page draws."""
        return PageReading(
            self, stream, [stream], get(stream, "/Resources") or resources, (1, 0, 0, -1, 0, 0), _LETTER
        ).content

    def read_procedure(self, font: fonts.Font, stream: Value, resources: Value) -> PageContent:
        """Read one glyph of a Type 3 font, as a page of its own on which a line is 12 points high."""
        scale = 12 / font.em
        to_view = multiply(values.matrix(get(font.spec, "/FontMatrix")), (abs(scale), 0, 0, -scale, 0, 12))
        return PageReading(self, stream, [stream], get(font.spec, "/Resources") or resources, to_view, _LETTER).content


class PageReading:
    """The reading of one page, and what it may still cost."""

    def __init__(
        self, reader: Reader, source: Value, streams: list[Value], resources: Value, to_view: Matrix, box: Box
    ) -> None:
        self.reader = reader
        self.operators_left, self.glyphs_left = limits.PAGE_OPERATORS, limits.PAGE_GLYPHS
        self.pieces: dict[Style, dict[bytes, tuple[LaidOut, bytes]]] = {}
        self.entered: list[object] = []
        self._parsed: dict[object, tuple[list[Operator], dict[bytes, Value]]] = {}
        self.content = PageContent(ContentStream(source, resources, []), to_view, box)
        found, named = self._parse([stream for stream in streams if isinstance(stream, Stream)], resources)
        # A page's own state must not reach what is drawn after it. The caller closes this.
        self.content.root.operators = [DROPPED if isinstance(source, Stream) else (b"", b"q"), *found]
        Interpreter(self, self.content.root, named, State(to_view, Style(reader.fallback)), True, 0).run(1)

    def enter(
        self, stream: Value, outer: Value, state: State, is_hidden: bool, is_seen: bool, depth: int
    ) -> ContentStream:
        if depth > limits.NESTING:
            raise limits.exceeded("levels of nesting", limits.NESTING)
        resources = get(stream, "/Resources") or outer
        key = stream.objgen
        if key in self.entered:  # Viewers draw nothing for a stream that draws itself.
            return ContentStream(stream, resources, [], is_hidden=is_hidden)
        if key not in self._parsed:
            self._parsed[key] = self._parse([stream], resources)
        found, named = self._parsed[key]
        content_stream = ContentStream(stream, resources, found.copy(), is_hidden=is_hidden)
        state = replace(
            state, ctm=multiply(values.matrix(get(stream, "/Matrix")), state.ctm), pen=state.pen.enter_form()
        )
        if box := values.rectangle(get(stream, "/BBox")):
            state.clip = Clip(state.clip, multiply(onto(box), state.ctm))
        self.entered.append(key)
        Interpreter(self, content_stream, named, state, is_seen, depth).run(0)
        self.entered.pop()
        return content_stream

    def _parse(self, streams: list[Value], resources: Value) -> tuple[list[Operator], dict[bytes, Value]]:
        """Parse streams into operators.

        An inline image or a joined line is named there, and kept in the second result.
        """
        parts, room = [], limits.CONTENT_BYTES
        for stream in streams:
            parts.append(limits.decode(stream, limits.CONTENT_BYTES))
            self.content.streams.add(stream.objgen)
            room -= len(parts[-1])
            if room < 0:
                raise limits.exceeded("bytes of content on one page", limits.CONTENT_BYTES)
        data, named = b"\n".join(parts), dict[bytes, Value]()
        if glyph_lines.are_likely(data, resources) and (joined := glyph_lines.split_operators(data)):
            return joined
        if (found := syntax.split_operators(data)) is not None:
            return found, named
        found = []
        for instruction in syntax.parse_instructions(self.reader.pdf, data):
            if isinstance(instruction, pikepdf.ContentStreamInlineImage):
                name = b"/pdfjob.inline.%d" % len(named)
                named[name] = inline.make_xobject(self.reader.pdf, instruction, resources)
                found.append((name + b" ", b"Do"))
            else:
                found.append(syntax.format_instruction(instruction))
        self.content.asides += [] if named else syntax.find_comments(data)
        return found, named
