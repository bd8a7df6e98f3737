"""Where one text operator puts its glyphs, and the same operator without some of them.

Positions are along the baseline in text space, from where the operator starts.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from operator import add
from typing import NamedTuple

from pdfjob_documents.pdf import syntax
from pdfjob_documents.pdf.fonts import DecodedString, Font

#: A gap wider than this share of the font size separates words.
WORD_GAP = 0.15
#: And one wider than this may.
TIGHT_SPACE = 0.09


class Style(NamedTuple):
    font: Font
    size: float = 0
    character_spacing: float = 0
    word_spacing: float = 0
    stretch: float = 1
    rise: float = 0
    mode: int = 0

    @property
    def em(self) -> float:
        return self.size * self.font.em

    @property
    def is_invisible(self) -> bool:
        """Whether the text rendering mode neither fills nor strokes."""
        return self.mode == 3


class Piece(NamedTuple):
    """Glyphs of one operator that follow each other closely."""

    start: float
    end: float
    text: str
    first: int
    last: int
    """Just past its last glyph, counted within the operator."""


class LaidOut(NamedTuple):
    pieces: list[Piece]
    advance: float
    codes: set[int]


class Glyphs(NamedTuple):
    """Three lists with an item for each glyph."""

    codes: list[int]
    starts: list[float]
    ends: list[float]


def _spacings(style: Style) -> tuple[float, float, float]:
    """Return character spacing, word spacing and the unit of a number in TJ. Vertical writing runs against its axis."""
    sign = -1 if style.font.vertical else 1
    return sign * style.character_spacing, sign * style.word_spacing, -sign * style.size / 1000


def advance(style: Style, word: DecodedString) -> float:
    """Measure how far a string moves the pen."""
    between, after_space, _ = _spacings(style)
    return word.width * style.size + between * len(word.codes) + after_space * style.font.spaces(word.codes)


def place_glyphs(style: Style, operands: bytes) -> Glyphs:
    """Work out the code, the start and the end of each glyph that a text operator shows."""
    font, found, pen = style.font, Glyphs([], [], []), 0.0
    between, after_space, unit = _spacings(style)
    after_space *= font.spaces((32,))
    for token, number in syntax.split_shown(operands):
        if token:
            codes = font.word(token).codes
            widths = [font.width[code] * style.size for code in codes]
            steps = [
                width + between + (after_space if code == 32 else 0) for code, width in zip(codes, widths, strict=True)
            ]
            *starts, pen = accumulate(steps, initial=pen)
            found.codes.extend(codes)
            found.starts.extend(starts)
            found.ends.extend(map(add, starts, widths))
        elif number:
            pen += float(number) * unit
    return found


def lay_out(style: Style, operands: bytes) -> LaidOut:
    """Split a text operator into pieces, at each gap that may part words and each long step back."""
    font, size, found = style.font, style.size, list[Piece]()
    between, after_space, unit = _spacings(style)
    gap, tight = abs(WORD_GAP * style.em), abs(TIGHT_SPACE * style.em)
    least, most = (-gap, tight) if size > 0 else (-tight, gap)
    pen = start = end = 0.0
    text, first, count, drawn = "", 0, 0, set[int]()
    for token, number in _split_each_glyph(font, operands) if abs(between) > gap else syntax.split_shown(operands):
        if not token:
            pen += float(number or 0) * unit
            continue
        codes, letters, width = font.word(token)
        if not codes:
            continue
        drawn.update(codes)
        if not text or not least <= pen - end <= most:
            if text:
                found.append(Piece(start, end, text, first, count))
            start, text, first = pen, "", count
        pen += width * size + between * len(codes) + (after_space and after_space * font.spaces(codes))
        end, text, count = pen - between, text + letters, count + len(codes)
    if text:
        found.append(Piece(start, end, text, first, count))
    return LaidOut(found, pen, drawn)


def _split_each_glyph(font: Font, operands: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Split operands as `syntax.split_shown` does, but with a string for each glyph."""
    for token, number in syntax.split_shown(operands):
        yield b"", number
        for code in font.word(token).codes if token else ():
            yield syntax.hexadecimal(font.encoded(code)), b""


def remove_glyphs(style: Style, operands: bytes, removed: set[int]) -> tuple[bytes, set[int]]:
    """Remove glyphs from a text operator.

    Return the operand of a TJ that leaves the other glyphs and the pen where they were, and the codes that it draws.

    Neighbouring gaps become one number, since a number for each glyph would spell out their widths.
    """
    parts: list[bytes] = []
    kept: set[int] = set()
    gap = 0.0
    for item in _list_remaining(style, operands, removed):
        if isinstance(item, float):
            gap += item
            continue
        parts += [_format_gap(gap), syntax.hexadecimal(b"".join(map(style.font.encoded, item)))]
        kept.update(item)
        gap = 0.0
    return b"[%b]" % b"".join([*parts, _format_gap(gap)]), kept


def _format_gap(gap: float) -> bytes:
    return syntax.format_numbers(round(gap, 4)) if gap else b""


def _list_remaining(style: Style, operands: bytes, removed: set[int]) -> Iterator[Sequence[int] | float]:
    """Yield the codes that stay, and TJ's numbers."""
    font, unit, index = style.font, _spacings(style)[2], 0
    for token, number in syntax.split_shown(operands):
        if not token:
            yield float(number or 0)
            continue
        codes, start = font.word(token).codes, 0
        for is_removed, group in groupby(map(removed.__contains__, range(index, index + len(codes)))):
            end = start + len(list(group))
            some, start = codes[start:end], end
            if not is_removed:
                yield some
            elif unit:
                yield advance(style, DecodedString(some, "", sum(map(font.width.__getitem__, some)))) / unit
        index += len(codes)
