"""Copies fonts, images, colours and other resources into a new file, keeping only the entries that draw.

An entry that is not listed here is left behind, whatever it is. The lists hold no entry that leads to a content
stream, an action, an attachment or metadata.
"""

import re

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream, String

from pdfjob_documents.pdf import limits, values
from pdfjob_documents.pdf.values import Value, get


def _keys(*lines: str) -> frozenset[str]:
    """Make a set of PDF names, each with its slash, from words that spaces separate."""
    return frozenset(f"/{key}" for line in lines for key in line.split())


_FONT = """Type Subtype BaseFont FirstChar LastChar Widths FontDescriptor Encoding BaseEncoding Differences FontBBox
    FontMatrix DescendantFonts CIDSystemInfo Registry Ordering Supplement CIDToGIDMap DW W DW2 W2 CMapName WMode
    UseCMap FontName Flags ItalicAngle Ascent Descent Leading CapHeight XHeight StemV StemH AvgWidth MaxWidth
    MissingWidth FontWeight FontFile FontFile2 FontFile3 Length1 Length2 Length3"""
_COLOUR = """N Alternate Range WhitePoint BlackPoint Gamma Matrix FunctionType Domain Size BitsPerSample Order Encode
    Decode C0 C1 Functions Bounds"""
_IMAGE = """Type Subtype Width Height ColorSpace BitsPerComponent Intent ImageMask Interpolate Matte SMaskInData"""
_SHADING = """Type PatternType Shading ShadingType ColorSpace Background BBox AntiAlias Coords Function Extend
    BitsPerCoordinate BitsPerComponent BitsPerFlag VerticesPerRow"""
_STATE = "Type LW LC LJ ML D RI OP op OPM FL SM SA BM CA ca AIS TK TR TR2"
_FORM = "BBox Matrix Group S CS I K BC TR PatternType PaintType TilingType XStep YStep"

FONT = _keys(_FONT)
IMAGE = _keys(_IMAGE, _COLOUR)
GRAPHICS = _keys(_COLOUR, _SHADING, _STATE)
FORM = _keys(_FORM, _COLOUR)
PAGE = _keys("UserUnit Group S CS I K", _COLOUR)
MARK = _keys("Type Subtype Rect QuadPoints C IC CA BS W S D Border L LE RD F")
FILTER = _keys(
    "Predictor Colors BitsPerComponent Columns EarlyChange K EndOfLine EncodedByteAlign Rows EndOfBlock BlackIs1",
    "DamagedRowsBeforeError ColorTransform JBIG2Globals",
)

_NUMERIC = re.compile(rb"[-+.\d\s\[\]]*")
_COLLECTIONS = (b"Adobe", b"Identity", b"UCS", b"Japan1", b"Japan2", b"GB1", b"CNS1", b"Korea1", b"KR")
_PROGRAM_COMMENT = re.compile(rb"%[^\r\n]*")


class Copier:
    """From one file into another. An object that is used twice is copied once."""

    def __init__(self, target: pikepdf.Pdf) -> None:
        self.target = target
        self._copies: dict[object, Value] = {}

    def copy_entries(self, source: Value, keys: frozenset[str], depth: int = 0) -> Dictionary:
        """Copy the entries of a dictionary or stream that `keys` lists, at every level, into a new dictionary."""
        kept = Dictionary()
        for key, value in values.entries(source):
            if key in keys and (copy := self.copy(value, keys, depth + 1)) is not None:
                kept[key] = copy
        return kept

    def copy(self, source: Value, keys: frozenset[str], depth: int = 0) -> Value:
        """Copy any object, keeping only `keys` in its dictionaries.

        A string could hold anything, so one that does not name a character collection becomes "Identity".
        """
        if depth > limits.NESTING:
            raise limits.exceeded("levels of nesting", limits.NESTING)
        if isinstance(source, Name):
            return self.copy_name(source.unparse(resolved=True))
        if isinstance(source, String):
            return String(bytes(source) if bytes(source) in _COLLECTIONS else b"Identity")
        if not isinstance(source, Array | Dictionary | Stream):
            return source
        if not source.is_indirect:
            return self._copy_container(source, keys, depth)
        key = source.objgen, keys
        if key not in self._copies:
            self._copies[key] = self.target.make_indirect(self._copy_container(source, keys, depth))
        return self._copies[key]

    def _copy_container(self, source: Value, keys: frozenset[str], depth: int) -> Value:
        """Copy a dictionary, stream or array. Programs lose their comments, and a palette its spare bytes."""
        if isinstance(source, Dictionary):
            return self.copy_entries(source, keys, depth)
        if isinstance(source, Stream):
            data = limits.decode_or_drop(source)
            # A function of type 4 and a CMap are written in PostScript.
            if values.number(get(source, "/FunctionType")) == 4 or get(source, "/CMapName") is not None:
                data = _PROGRAM_COMMENT.sub(b"", data)
            return self.target.make_stream(self.copy_program(data), self.copy_entries(source, keys, depth))
        spelling = source.unparse(resolved=True)
        if _NUMERIC.fullmatch(spelling):
            return pikepdf.Object.parse(spelling)
        items = values.items(source)
        if len(items) == 4 and values.name(items[0]) in ("/Indexed", "/I"):
            palette = bytes(items[3]) if isinstance(items[3], String) else limits.decode(items[3])
            size = (int(values.number(items[2])) + 1) * count_components(items[1])
            base = self.copy(items[1], keys, depth + 1)
            return Array([Name.Indexed, base, items[2], self.target.make_stream(palette[:size])])
        return Array([self.copy(item, keys, depth + 1) for item in items])

    def copy_name(self, spelling: bytes) -> Value:
        """Copy a name, given as it is written. A subclass may replace it."""
        return pikepdf.Object.parse(spelling)

    def copy_program(self, program: bytes) -> bytes:
        """Copy a font, a colour profile, a character map or a function."""
        return program


def count_components(space: Value) -> int:
    """Count how many samples make one pixel in this colour space."""
    family, detail, *_ = *values.items(space), None, None
    match values.name(family):
        case "/DeviceRGB" | "/RGB" | "/CalRGB" | "/Lab":
            return 3
        case "/DeviceCMYK" | "/CMYK":
            return 4
        case "/ICCBased":
            return int(values.number(get(detail, "/N"), 3))
        case "/DeviceN":
            return len(values.items(detail))
    return 1
