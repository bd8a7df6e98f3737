"""Gives an edited font new character codes, where its old ones may follow the order of the text.

LibreOffice, Typst and others number each glyph when the text first uses it. The glyphs that stay would then spell the
letters of a removed name in their order, and the gaps between them would count the rest.
"""

import string
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pikepdf
from pikepdf import Array, Name, Stream

from pdfjob_documents.pdf import limits, syntax, values
from pdfjob_documents.pdf.files import MalformedError
from pdfjob_documents.pdf.fonts import CompositeFont, Font
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact import unicode_maps
from pdfjob_documents.redact.subsetting import dictionaries

#: Word spacing applies to this code of a simple font, so it stays, and new codes begin after it.
_SPACE = 32
#: So many letters in their alphabet's order show that a font's codes are not the text's.
_FEWEST_LETTERS = 8


class ShownText(NamedTuple):
    """A written content stream, and the font of each of its text operators."""

    stream: Value
    fonts: Sequence[Font]


def choose_codes(font: Font, spec: Value, codes: set[int]) -> dict[int, int]:
    """Choose a new code for each, in the order of their texts. Return nothing if the old ones should stay."""
    if not font.to_unicode or _is_alphabetical(font):
        return {}
    fixed = 0 if isinstance(font, CompositeFont) else _SPACE
    ordered = sorted(codes - {fixed}, key=lambda code: (font.text[code], font.width[code], code))
    if isinstance(font, CompositeFont):
        inner = dictionaries.find_descendant(spec)
        collection = str(get(inner, "/CIDSystemInfo", "/Ordering"))
        is_free = values.name(get(spec, "/Encoding")).startswith("/Identity") and collection in ("Identity", "UCS")
        # Only a TrueType program is reached through a CIDToGIDMap, though some producers give others one.
        is_free &= get(inner, "/FontDescriptor", "/FontFile2") is not None or not isinstance(
            get(inner, "/CIDToGIDMap"), Stream
        )
    else:
        is_free = get(spec, "/Encoding") is None and codes <= font.to_unicode.keys() and _SPACE + len(ordered) < 256
    chosen = {code: new for new, code in enumerate(ordered, fixed + 1)} | dict.fromkeys(codes & {fixed}, fixed)
    return chosen if is_free else {}


def _is_alphabetical(font: Font) -> bool:
    """Tell whether each letter and digit has the place that it has in its alphabet, as in a whole font."""
    alphabets = string.ascii_lowercase, string.ascii_uppercase, string.digits
    listed = [(code, text) for code, text in font.to_unicode.items() if len(text) == 1]
    offsets = [[code - ord(text) for code, text in listed if text in alphabet] for alphabet in alphabets]
    return sum(map(len, offsets)) >= _FEWEST_LETTERS and all(len(set(each)) <= 1 for each in offsets)


def recode_dictionaries(target: pikepdf.Pdf, font: Font, spec: Value, recoded: Mapping[int, int]) -> None:
    """Move the widths and the texts of a trimmed font to its new codes."""
    size = 2 if isinstance(font, CompositeFont) else 1
    texts = {new.to_bytes(size): font.to_unicode[old] for old, new in recoded.items() if old in font.to_unicode}
    spec.ToUnicode = target.make_stream(unicode_maps.build(texts, size))
    inner = dictionaries.find_descendant(spec)
    for key, step in ("/W", 1), ("/W2", 3):
        if key in inner:
            listed = {recoded[cid]: each for cid, each in dictionaries.list_cid_widths(inner[key], step, set(recoded))}
            inner[key] = [item for cid in sorted(listed) for item in (cid, Array(listed[cid]))]
    if size == 1:
        widths = {new: round(font.width[old] * 1000, 4) for old, new in recoded.items()}
        spec.FirstChar, spec.LastChar = first, last = min(widths), max(widths)
        spec.Widths = [widths.get(code, 0) for code in range(first, last + 1)]


def recode_text(shown: ShownText, recoded: Mapping[Font, Mapping[int, int]]) -> None:
    """Rewrite the strings of a content stream with their fonts' new codes."""
    if recoded.keys().isdisjoint(shown.fonts):
        return
    operators = syntax.split_operators(limits.decode(shown.stream))
    if operators is None:
        raise MalformedError("its content cannot be read again")
    places = [index for index, (_, operator) in enumerate(operators) if operator in (b"Tj", b"TJ")]
    for index, font in zip(places, shown.fonts, strict=True):
        if font in recoded:
            operands, operator = operators[index]
            parts = syntax.split_shown(operands)
            items = b"".join(_recode(font, token, recoded[font]) if token else number + b" " for token, number in parts)
            operators[index] = b"[%b]" % items if operator == b"TJ" else items, operator
    shown.stream.write(zlib.compress(syntax.join_operators(operators), 4), filter=Name.FlateDecode)


def _recode(font: Font, token: bytes, recoded: Mapping[int, int]) -> bytes:
    size = 2 if isinstance(font, CompositeFont) else 1
    return syntax.hexadecimal(b"".join(recoded[code].to_bytes(size) for code in font.word(token).codes))
