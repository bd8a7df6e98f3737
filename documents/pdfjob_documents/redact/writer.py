"""Writes pages into a new file: their operators without what was cut, and only the resources that they use.

Resources get new names, since a name can hold anything. Fonts are finished last, when it is known which of their
codes are still drawn.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from pdfjob_documents.pdf import copying, fonts, glyphs, images, syntax, values
from pdfjob_documents.pdf.content import Reader
from pdfjob_documents.pdf.copying import Copier
from pdfjob_documents.pdf.fonts import Font
from pdfjob_documents.pdf.geometry import Area, corners, inverse, multiply
from pdfjob_documents.pdf.page_content import DROPPED, ContentStream, PageContent, Placement, Use
from pdfjob_documents.pdf.syntax import Operator
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact import bookmarks, marked_content, tags
from pdfjob_documents.redact.assembly import Assembly, WrittenSource
from pdfjob_documents.redact.destinations import Destinations, write_destination
from pdfjob_documents.redact.links import Links
from pdfjob_documents.redact.marked_content import Mcids
from pdfjob_documents.redact.subsetting import FontUse
from pdfjob_documents.redact.subsetting.recoding import ShownText
from pdfjob_documents.redact.tags import Content, Element

_DEFAULT_SPACES = ("/DefaultGray", "/DefaultRGB", "/DefaultCMYK")
_MOVES = (b"Tm", b"Td", b"TD", b"T*", b"ET")


class Writer:
    """Writes the pages of one source."""

    def __init__(self, reader: Reader, copier: Copier, assembly: Assembly) -> None:
        self._reader, self._copier, self._target = reader, copier, copier.target
        self._fonts: dict[Font, Value] = {}
        self._codes: dict[Font, set[int]] = defaultdict(set)
        self._type3: dict[Font, _Type3] = {}
        self._made: dict[object, Value] = {}
        self._assembly = assembly
        self._pages: list[Value] = []
        self._edited_pages: set[int] = set()
        self._edited_fonts: set[Font] = set()
        self._destinations = Destinations(reader.pdf)
        self._links = Links(copier, self._destinations, reader.layers)
        self._tree = get(reader.pdf.Root, "/StructTreeRoot")
        self._contents: dict[tuple[int, object, int | None], Content] = {}

    def write_page(self, content: PageContent, boxes: list[Area], marks: list[Value], *, is_edited: bool) -> None:
        """Append a page, with `boxes` painted black on top, and with `marks` and its inner links as annotations."""
        source, index = content.root.source, len(self._pages)
        if is_edited:
            self._edited_pages.add(index)
            self._assembly.removed += _read_cut_text(content)
            marked_content.drop_replacements(content)
        resources = _Resources()
        page = self._target.make_indirect(self._copier.copy_entries(source, copying.PAGE))
        data, mcids, shown = self._write_content(content.root, resources)
        self._contents.update(((index, *old), Content(index, page, new)) for old, new in mcids.items())
        if painted := _paint_boxes(content, boxes):
            data += painted if self._tree is None else b"/Artifact BMC\n%bEMC\n" % painted
        page.Type, page.Resources = Name.Page, resources.build_dictionary()
        page.Contents = images.make_compressed_stream(self._target, data)
        self._assembly.texts.append(ShownText(page.Contents, shown))
        page.MediaBox = [0, 0, 612, 792]  # US Letter, for a page that states no size
        for key in "/MediaBox", "/CropBox":
            if box := values.rectangle(values.inherited(source, key)):
                page[key] = list(box)
        if turn := int(values.number(values.inherited(source, "/Rotate"))) // 90 % 4:
            page.Rotate = 90 * turn
        if annotations := self._links.write_annotations(source, index, marks):
            page.Annots = annotations
        self._target.pages.append(pikepdf.Page(page))
        self._pages.append(page)

    def write_procedures(self) -> Iterator[PageContent]:
        """Yield the Type 3 glyphs that have come into use. Each is written when the caller has edited it."""
        # A glyph may itself show text, and so bring more glyphs into use.
        while new := self._list_unwritten_glyphs():
            for font, code in new:
                held, written = self._type3[font], self._fonts[font]
                held.written.add(code)
                if isinstance(stream := font.procedure(code), Stream):
                    content = self._reader.read_procedure(font, stream, held.outer)
                    yield content
                    name = self._copier.copy(font.name(code), copying.FONT)
                    data, _, shown = self._write_content(content.root, held.resources)
                    written.CharProcs[name] = procedure = self._target.make_stream(data)
                    self._assembly.texts.append(ShownText(procedure, shown))
                    written.Resources = held.resources.build_dictionary()

    def _list_unwritten_glyphs(self) -> list[tuple[Font, int]]:
        return [(font, code) for font, held in self._type3.items() for code in sorted(self._codes[font] - held.written)]

    def finish(self) -> None:
        """Complete the fonts and the links, and hand the rest to the assembly. Call it after the last page."""
        self._finish_fonts()
        for link in self._links.kept:
            link.written.Dest = write_destination(link.destination, self._pages)
        pdf, assembly = self._reader.pdf, self._assembly
        with suppress(pikepdf.PikepdfError):
            assembly.bookmarks += bookmarks.read_bookmarks(pdf, self._destinations, self._pages, self._edited_pages)
        marked, language = {page for page, _, _ in self._contents}, tags.read_language(get(pdf.Root, "/Lang"))
        assembly.sources.append(WrittenSource(self._pages, marked, language, *self._read_structure()))

    def _read_structure(self) -> tuple[list[Element], list[Content]]:
        """Read the source's structure tree, unless it is broken, and list the content that is in no element."""
        unclaimed = dict(self._contents)
        reader = tags.TreeReader(self._tree, self._destinations, unclaimed, self._links.by_source, self._edited_pages)
        with suppress(tags.BrokenTreeError, pikepdf.PikepdfError):
            elements = reader.read()
            if len(unclaimed) < len(self._contents):
                return elements, list(unclaimed.values())
        return [], list(self._contents.values())

    def _finish_fonts(self) -> None:
        """Give each font a ToUnicode map of only the codes that are still drawn, and say which those are."""
        for font, written in self._fonts.items():
            # A code that was read and is not drawn stood in something that was left out whole, such as a hidden form.
            is_edited = font in self._edited_fonts or not font.text.keys() <= self._codes[font]
            self._assembly.fonts.append(FontUse(font, written, self._codes[font], is_edited))
            if font.to_unicode:
                written.ToUnicode = self._target.make_stream(fonts.build_unicode_map(font, self._codes[font]))
            elif values.name(get(font.spec, "/ToUnicode")).startswith("/Identity"):
                written.ToUnicode = Name("/Identity-H")

    def _write_content(self, content_stream: ContentStream, resources: "_Resources") -> "_Content":
        """Write a content stream without what was cut, and add the resources that it uses under their new names."""
        operators = content_stream.operators.copy()
        names: dict[tuple[str, int], bytes] = {}
        for index, use in content_stream.uses.items():
            operands, operator = operators[index]
            key = use.category, id(use.value)
            if key not in names:
                names[key] = resources.add(use.category, self._copy_resource(use, content_stream))
            operators[index] = operands.replace(use.name, names[key]), operator
        self._remove_cut_glyphs(content_stream, operators)
        mcids = {} if self._tree is None else marked_content.restore_marks(content_stream, operators, self._tree)
        for index, ahead in content_stream.ahead.items():
            operands, operator = operators[index]
            operators[index] = ahead + b"\n" + operands, operator or b" "
        for default in _DEFAULT_SPACES:
            if (space := get(content_stream.resources, "/ColorSpace", default)) is not None:
                resources.add("/ColorSpace", self._copier.copy(space, copying.GRAPHICS), default)
        shown = [style.font for index, (style, _) in sorted(content_stream.shown.items()) if operators[index][1]]
        return _Content(syntax.join_operators(operators), mcids, shown)

    def _remove_cut_glyphs(self, content_stream: ContentStream, operators: list[Operator]) -> None:
        """Remove the marked glyphs from `operators`, and note which codes each font still draws."""
        for index, (style, codes) in content_stream.shown.items():
            if index not in content_stream.cuts:
                self._codes[style.font] |= codes
        for index, removed in sorted(content_stream.cuts.items()):
            style = content_stream.shown[index][0]
            operands, kept = glyphs.remove_glyphs(style, operators[index][0], removed)
            operators[index] = operands, b"TJ"
            self._codes[style.font] |= kept
            self._edited_fonts.add(style.font)
            if not kept and index not in content_stream.ahead:
                _forget_place(operators, index)

    def _copy_resource(self, use: Use, user: ContentStream) -> Value:
        """Copy the resource that an operator names. Uses of an image share a copy only if their blanks are equal."""
        value = use.value
        if isinstance(value, Font):
            return self._copy_font(value, user)
        if isinstance(value, Placement):
            blanks = tuple(multiply(area.matrix, inverse(value.matrix)) for area in value.blanks)
            key = value.image.objgen, tuple(round(n, 5) for blank in blanks for n in blank)
            return self._get_or_make(key, lambda: images.copy_blanked(self._copier, value.image, blanks))
        if isinstance(value, ContentStream):
            return self._write_form(value) if value.state is None else self._copy_state(value.state, user, value)
        if use.category == "/ExtGState":
            return self._get_or_make(("state", values.identity(value)), lambda: self._copy_state(value, user, None))
        return self._copier.copy(value, copying.GRAPHICS)

    def _get_or_make(self, key: object, make: Callable[[], Value]) -> Value:
        if key not in self._made:
            self._made[key] = self._target.make_indirect(make())
        return self._made[key]

    def _copy_font(self, font: Font, user: ContentStream) -> Value:
        """Copy a font once. A Type 3 font starts with no glyphs, and `write_procedures` adds those in use."""
        if font not in self._fonts:
            self._fonts[font] = self._target.make_indirect(self._copier.copy_entries(font.spec, copying.FONT))
            if font.is_type3:
                self._fonts[font].CharProcs = Dictionary()
                self._type3[font] = _Type3(user.resources, _Resources(), set())
        return self._fonts[font]

    def _copy_state(self, state: Value, user: ContentStream, mask: ContentStream | None) -> Value:
        """Copy a graphics state (ExtGState), with its font and its edited soft mask."""
        written = self._copier.copy_entries(state, copying.GRAPHICS)
        font = values.items(get(state, "/Font"))
        if len(font) == 2 and isinstance(font[0], Dictionary):
            written.Font = Array([self._copy_font(self._reader.load_font(font[0]), user), values.number(font[1])])
        if mask:
            written.SMask = self._copier.copy_entries(state.SMask, copying.FORM)
            written.SMask.G = self._write_form(mask)
        elif get(state, "/SMask") is not None:
            written.SMask = Name("/None")
        return written

    def _write_form(self, content_stream: ContentStream) -> Value:
        """Write a form XObject or a tiling pattern. Uses that come out the same share one object."""
        resources = _Resources()
        data, mcids, shown = self._write_content(content_stream, resources)

        def make() -> Value:
            form = images.make_compressed_stream(
                self._target, data, self._copier.copy_entries(content_stream.source, copying.FORM)
            )
            form.Resources = resources.build_dictionary()
            if "/PatternType" not in form:
                form.Type, form.Subtype = Name.XObject, Name.Form
            self._assembly.texts.append(ShownText(form, shown))
            return form

        digest = hashlib.sha256(data + resources.build_dictionary().unparse()).digest()
        # A form may show text in whatever font its user has chosen.
        written, page = self._get_or_make((content_stream.source.objgen, digest, *shown), make), len(self._pages)
        for (_, old), new in mcids.items():
            self._contents.setdefault((page, content_stream.source.objgen, old), Content(page, written, new))
        return written


class _Resources:
    def __init__(self) -> None:
        self._names: dict[tuple[str, object], str] = {}
        self._values: dict[str, dict[str, Value]] = {}

    def add(self, category: str, value: Value, fixed: str = "") -> bytes:
        """Add a resource, and return its name: `fixed` if that is given, or else one of R0, R1 and so on."""
        name = fixed or self._names.setdefault((category, values.identity(value)), f"/R{len(self._names)}")
        self._values.setdefault(category, {})[name] = value
        return name.encode()

    def build_dictionary(self) -> Dictionary:
        return Dictionary({category: Dictionary(named) for category, named in self._values.items()})


class _Content(NamedTuple):
    data: bytes
    mcids: Mcids
    fonts: list[Font]
    """Of each text operator."""


class _Type3(NamedTuple):
    outer: Value
    """The resources of the page that first used the font, which its glyphs may rely on."""
    resources: _Resources
    written: set[int]


def _forget_place(operators: list[Operator], index: int) -> None:
    """Drop an operator that shows nothing any more, with the move before it. Such moves give each glyph's width."""
    following, after = operators[index + 1] if index + 1 < len(operators) else DROPPED
    if after not in _MOVES:
        return
    operators[index] = DROPPED
    preceding, before = operators[index - 1]
    if before in (b"Tm", b"Td") and after in (b"Tm", b"ET"):
        operators[index - 1] = DROPPED
    elif before == after == b"Td":
        (x, y), (dx, dy) = syntax.numbers(preceding), syntax.numbers(following)
        operators[index - 1], operators[index + 1] = DROPPED, (syntax.format_numbers(x + dx, y + dy), b"Td")


def _read_cut_text(content: PageContent) -> Iterator[str]:
    """Yield the text of the glyphs that are marked for removal, run by run."""
    for run in content.runs:
        if run.at in run.content_stream.cuts:
            text = run.style.font.text
            yield "".join(text[code] for position, code in enumerate(run.glyphs().codes) if run.is_cut(position))


def _paint_boxes(content: PageContent, boxes: list[Area]) -> bytes:
    """Write the operators that fill these areas with black."""
    back = inverse(content.to_view)
    outlines = (
        [syntax.format_numbers(round(x, 2), round(y, 2)) for x, y in corners(multiply(box.matrix, back))]
        for box in boxes
    )
    return b"".join(b"0 g %bm %bl %bl %bl f\n" % tuple(outline) for outline in outlines)
