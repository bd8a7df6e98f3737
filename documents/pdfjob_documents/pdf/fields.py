"""The text of form fields and typed notes, drawn where the file leaves that to its readers."""

import re
import textwrap
from collections.abc import Iterator

import pikepdf
from pikepdf import Dictionary, Name, Stream
from playa.fontmetrics import FONT_METRICS
from playa.glyphlist import glyphname2unicode

from pdfjob_documents.pdf import colours, limits, markup, syntax, values
from pdfjob_documents.pdf.geometry import Box
from pdfjob_documents.pdf.values import Value, get

#: The field flags (Ff) Password, Pushbutton and Comb.
_PASSWORD, _BUTTON, _COMB = 1 << 13, 1 << 16, 1 << 24
_WIDTHS = FONT_METRICS["Helvetica"][1]
#: The matrices that turn by 0, 90, 180 and 270 degrees.
_TURNS = [1, 0, 0, 1], [0, 1, -1, 0], [-1, 0, 0, -1], [0, -1, 1, 0]
#: In points: the range of a font size that is fitted to its field, and the space at each side of the text.
_SMALLEST_SIZE, _LARGEST_SIZE, _PADDING = 4, 12, 2
#: A field taller than this, in points, has room to wrap, so its text is not shrunk to fit on one line.
_TALLEST_SINGLE_LINE = 26
#: In font sizes: the least height that holds two lines, and the width assumed for a letter when wrapping.
_TWO_LINES, _LETTER_WIDTH = 2.2, 0.48
#: What people type to black something out.
BLOCKS = "█■▇▉▊▮"
#: In font sizes: how far a block reaches below the baseline.
_DESCENT = 0.2


def fill_in(pdf: pikepdf.Pdf) -> None:
    """Where the form asks readers to draw its values, drop the appearances that show something else."""
    if get(pdf.Root, "/AcroForm", "/NeedAppearances") is True:
        for page in pdf.pages:
            for field in values.items(get(page.obj, "/Annots")):
                if get(field, "/AP") is None:
                    continue
                text = read_value(field)
                is_dark_box = values.name(values.inherited(field, "/FT")) == "/Tx" and markup.has_dark_ground(field)
                if is_dark_box or (text and _is_stale(field, text)):
                    del field["/AP"]


def _is_stale(field: Value, text: str) -> bool:
    """Tell whether a field's appearance fails to show its value.

    An appearance whose codes are not plain letters is believed, and so is one that only formats a number.
    """
    if not isinstance(normal := get(field, "/AP", "/N"), Stream):
        return normal is None
    content = limits.decode(normal, limits.CONTENT_BYTES)
    shown = b"".join(map(syntax.string, re.findall(syntax.STRING, content, re.DOTALL)))
    if b"Do" in content or re.search(rb"[^ -~]", shown) or (shown.strip() and not text.isascii()):
        return False
    return not shown.strip() or re.sub(r"\W", "", text) not in re.sub(r"\W", "", shown.decode())


def _read_flags(field: Value) -> int:
    return int(values.number(values.inherited(field, "/Ff")))


def read_value(annotation: Value) -> str:
    """Read the text that a viewer draws for a field."""
    subtype, kind = values.name(get(annotation, "/Subtype")), values.name(values.inherited(annotation, "/FT"))
    if subtype == "/Stamp":
        return values.name(get(annotation, "/Name"))[1:]
    if subtype == "/FreeText":
        stated = get(annotation, "/Contents")
    elif kind == "/Btn" and _read_flags(annotation) & _BUTTON:
        stated = get(annotation, "/MK", "/CA")
    elif kind in ("/Tx", "/Ch") and not _read_flags(annotation) & _PASSWORD:
        stated = values.inherited(annotation, "/V")
    else:
        return ""
    options = (
        list(map(_read_text, values.items(option))) for option in values.items(values.inherited(annotation, "/Opt"))
    )
    labels = {option[0]: option[-1] for option in options if option}
    return "\n".join(labels.get(text, text) for text in map(_read_text, values.items(stated)))


def _read_text(item: Value) -> str:
    """Decode a text string or a text stream. Anything else gives no text."""
    if isinstance(item, Stream):
        return syntax.decode_text(limits.decode(item, limits.OPERAND_BYTES))
    return syntax.decode_text(bytes(item)) if isinstance(item, pikepdf.String) else ""


def draw_value(pdf: pikepdf.Pdf, annotation: Value, text: str, place: Box, *, is_white: bool = False) -> Value:
    """Make a form that shows the text in Helvetica, turned, aligned and spaced as the field asks."""
    turn = int(values.number(get(annotation, "/MK", "/R"))) // 90 % 4
    width, height = place[2] - place[0], place[3] - place[1]
    if turn % 2:
        width, height = height, width
    size = _choose_size(pdf, annotation, text, width, height)
    pieces = _place_text(annotation, text, size, width, height)
    font, codes = _make_font("".join(piece for _, _, piece in pieces))
    shown = b"".join(
        b"1 0 0 1 %bTm %bTj "
        % (syntax.format_numbers(x, y), syntax.hexadecimal(bytes(codes.get(c, ord("?")) for c in piece)))
        for x, y, piece in pieces
    )
    before = b"1 g " if is_white else b"".join(_paint_blocks(pieces, size))
    form = pdf.make_stream(b"%bBT /F %bTf %bET" % (before, syntax.format_numbers(size), shown), Subtype=Name.Form)
    form.BBox, form.Matrix = [0, 0, width, height], [*_TURNS[turn], 0, 0]
    form.Resources = Dictionary(Font=Dictionary(F=font))
    return form


def _paint_blocks(pieces: list[tuple[float, float, str]], size: float) -> Iterator[bytes]:
    """Paint each row of typed blocks as a box. Helvetica has no such glyph, so not every viewer would cover it."""
    for x, y, piece in pieces:
        for row in re.finditer(f"[{BLOCKS}]{{2,}}", piece):
            left, width = x + size * _measure_width(piece[: row.start()]), size * _measure_width(row[0])
            yield syntax.format_numbers(left, y - _DESCENT * size, width, size) + b"re f "


def _read_defaults(pdf: pikepdf.Pdf, annotation: Value) -> list[syntax.Operator]:
    """Read the operators of the default appearance (DA)."""
    defaults = values.inherited(annotation, "/DA") or get(pdf.Root, "/AcroForm", "/DA")
    return (syntax.split_operators(bytes(defaults)) if isinstance(defaults, pikepdf.String) else None) or []


def has_dark_text(pdf: pikepdf.Pdf, annotation: Value) -> bool:
    stated = [operands for operands, operator in _read_defaults(pdf, annotation) if operator in (b"g", b"rg", b"k")]
    return not stated or colours.is_dark(syntax.numbers(stated[-1]))


def _choose_size(pdf: pikepdf.Pdf, annotation: Value, text: str, width: float, height: float) -> float:
    """Choose the font size: the one in the default appearance (DA), or one that fits if that is 0 or missing."""
    stated = _read_defaults(pdf, annotation)
    sizes = [size for operands, operator in stated if operator == b"Tf" for size in syntax.numbers(operands)]
    if sizes and sizes[-1] > 0:
        return max(sizes[-1], _SMALLEST_SIZE)
    fitting = min(height - 3, _LARGEST_SIZE)
    if height <= _TALLEST_SINGLE_LINE:
        line = " ".join(text.split())
        fitting = min(fitting, (width - 2 * _PADDING) / max(_measure_width(line), 1))
    return max(fitting, _SMALLEST_SIZE)


def _place_text(
    annotation: Value, text: str, size: float, width: float, height: float
) -> list[tuple[float, float, str]]:
    """Split the text into lines, or into a comb field's cells, and give each piece its x and y."""
    line = " ".join(text.split())
    baseline = height / 2 - 0.33 * size  # which centres one line
    cells = values.number(values.inherited(annotation, "/MaxLen"))
    if _read_flags(annotation) & _COMB and cells >= 1:
        return [((n + 0.5) * width / cells - size * _measure_width(c) / 2, baseline, c) for n, c in enumerate(line)]
    lines, inner_width = [line], width - 2 * _PADDING
    if height >= _TWO_LINES * size:
        letters = max(int(inner_width / (_LETTER_WIDTH * size)), 8)
        baseline = height - size - 1
        lines = [
            row for part in text.splitlines() for row in textwrap.wrap(part, letters, break_long_words=False) or [""]
        ]
    # Q is 0 for left, 1 for centred and 2 for right.
    align = min(max(values.number(values.inherited(annotation, "/Q")), 0), 2) / 2
    return [
        (_PADDING + align * max(inner_width - size * _measure_width(row), 0), baseline - n * size, row)
        for n, row in enumerate(lines)
    ]


def _measure_width(text: str) -> float:
    """Measure text in Helvetica at size 1."""
    return sum(_WIDTHS.get(character, 600) for character in text) / 1000


def _make_font(text: str) -> tuple[Value, dict[str, int]]:
    """Make a Helvetica font for this text.

    With a code for each character, of any script: one that was lost here would hide a name from the detectors.
    """
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica, Encoding=Name.WinAnsiEncoding)
    codes = {chr(code): code for code in range(32, 127)}
    # Printable ASCII keeps its codes, and other characters take the upper half.
    others = dict(zip(sorted(set(text) - codes.keys()), range(128, 256), strict=False))
    if others:
        known = {character: name for name, character in glyphname2unicode.items() if character in others}
        names = [Name("/" + known.get(character, f"u{ord(character):04X}")) for character in others]
        font.Encoding = Dictionary(BaseEncoding=Name.WinAnsiEncoding, Differences=[128, *names])
        font.FirstChar, font.LastChar = 32, 127 + len(others)
        font.Widths = [round(1000 * _measure_width(character)) for character in (*codes, " ", *others)]
    return font, codes | others
