"""Cuts down a TrueType program.

It is built anew from the tables that draw. Those in PDFs often lack tables that fontTools' own subsetter needs, or have
them cut short, so outlines and metrics are taken as bytes. Hinting stays, and so does every pixel.
"""

import io
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate, pairwise
from types import SimpleNamespace

from fontTools import agl
from fontTools.encodings.MacRoman import MacRoman
from fontTools.ttLib import TTFont, newTable
from fontTools.ttLib.sfnt import SFNTReader, SFNTWriter
from fontTools.ttLib.tables._c_m_a_p import CmapSubtable

from pdfjob_documents.redact.subsetting.request import Request, Subset

#: By platform and encoding, the glyph of each character.
Cmaps = dict[tuple[int, int], dict[int, int]]

_HINTING = ("cvt ", "fpgm", "prep", "gasp")
_MAC, _SYMBOL = (1, 0), (3, 0)
#: Viewers look for a symbol font's codes at each of these.
_SYMBOL_PAGES = (0, 0xF000, 0xF100, 0xF200)
#: The flags of a component that tell its length in bytes, beyond the least; and the flag that another follows.
_COMPONENT_FIELDS, _MORE_COMPONENTS = {0x01: 2, 0x08: 2, 0x40: 4, 0x80: 8}, 0x20


def read_tables(data: bytes) -> dict[str, bytes]:
    """Split a TrueType or OpenType file into its tables. The last may be cut short."""
    entries = SFNTReader(io.BytesIO(data), fontNumber=0).tables
    return {str(tag): data[entry.offset : entry.offset + entry.length] for tag, entry in entries.items()}


def subset(tables: Mapping[str, bytes], request: Request) -> Subset:
    outlines = _split_outlines(tables)
    cmaps, named = _read_cmaps(tables) if request.ids is None else {}, dict[int, str]()
    is_by_code = request.ids is None and not cmaps
    is_recoded = bool(request.recoded) and (request.ids is not None or _goes_by_code(cmaps, request))
    if request.ids is None:
        cmaps, named = (_recode(cmaps, request), {}) if is_recoded else _choose_characters(tables, cmaps, request)
        wanted = {*named, *(glyph for cmap in cmaps.values() for glyph in cmap.values())}
        wanted.update(request.names if is_by_code else ())  # With no cmap, viewers take a code for a glyph's number.
    else:
        wanted = set(request.ids)
    kept = _add_components(outlines, {0, *wanted})
    # Sorted by their shapes, since many producers number glyphs in the order in which the text first uses them.
    order = range(max(kept) + 1) if is_by_code else sorted(kept, key=lambda glyph: (glyph > 0, outlines[glyph], glyph))
    moved = {glyph: number for number, glyph in enumerate(order) if glyph in kept}
    shapes = [_renumber(outlines[glyph], moved) if glyph in kept else b"" for glyph in order]
    count = len(shapes).to_bytes(2)
    written = (
        {tag: tables[tag] for tag in _HINTING if tables.get(tag)}
        | {
            "head": tables["head"][:50] + b"\0\1\0\0",  # The offsets in loca are long.
            "hhea": tables["hhea"][:34] + count,
            "maxp": tables["maxp"][:4] + count + tables["maxp"][6:32],
            "hmtx": b"".join(_read_metrics(tables, glyph) if glyph in kept else bytes(4) for glyph in order),
            "loca": struct.pack(f">{len(shapes) + 1}L", *accumulate(map(len, shapes), initial=0)),
            "glyf": b"".join(shapes) or bytes(4),
            "post": _write_names({moved[glyph]: name for glyph, name in named.items() if glyph in moved}, len(shapes)),
        }
    )
    if cmaps:
        written["cmap"] = _write_cmaps(cmaps, moved)
    buffer = io.BytesIO()
    writer = SFNTWriter(buffer, len(written), "\0\1\0\0")
    for tag in sorted(written):
        writer[tag] = written[tag]
    writer.close()
    dropped = sum(1 for glyph, outline in enumerate(outlines) if outline and glyph not in kept)
    return Subset(
        buffer.getvalue(), "/FontFile2", {"/Length1": len(buffer.getvalue())}, dropped, moved, is_recoded=is_recoded
    )


def _split_outlines(tables: Mapping[str, bytes]) -> list[bytes]:
    code, size, unit = ("L", 4, 1) if any(tables["head"][50:52]) else ("H", 2, 2)
    offsets = struct.unpack_from(f">{len(tables['loca']) // size}{code}", tables["loca"])
    glyf, count = tables.get("glyf", b""), max(int.from_bytes(tables["maxp"][4:6]), 1)
    places = [(start * unit, end * unit) for start, end in pairwise(offsets[: count + 1])]
    if sum(max(min(end, len(glyf)) - start, 0) for start, end in places) > len(glyf):
        raise ValueError("the outlines overlap")
    return [glyf[start:end] for start, end in places] + [b""] * (count - len(places))


def _add_components(outlines: list[bytes], wanted: Iterable[int]) -> set[int]:
    """Add the glyphs that these are composed of, and leave out those that the font lacks."""
    kept, pending = set[int](), list(wanted)
    while pending:
        if (glyph := pending.pop()) not in kept and glyph < len(outlines):
            kept.add(glyph)
            pending += (component for _, component in _list_components(outlines[glyph]))
    return kept


def _list_components(outline: bytes) -> Iterator[tuple[int, int]]:
    """Yield each component of a composite glyph: where its number stands in the outline, and that number."""
    at, has_more = 10, int.from_bytes(outline[:2], signed=True) < 0
    while has_more:
        flags, glyph = struct.unpack_from(">HH", outline, at)
        yield at + 2, glyph
        at += 6 + sum(size for flag, size in _COMPONENT_FIELDS.items() if flags & flag)
        has_more = bool(flags & _MORE_COMPONENTS)


def _renumber(outline: bytes, moved: Mapping[int, int]) -> bytes:
    """Give a glyph's components their new numbers, and pad it to four bytes."""
    written = bytearray(outline + bytes(-len(outline) % 4))
    for at, glyph in _list_components(outline):
        written[at : at + 2] = moved.get(glyph, 0).to_bytes(2)
    return bytes(written)


def _read_metrics(tables: Mapping[str, bytes], glyph: int) -> bytes:
    """Read a glyph's advance and left side bearing. Glyphs after the last advance share it."""
    hmtx, advances = tables.get("hmtx", b""), max(int.from_bytes(tables["hhea"][34:36]), 1)
    advance = 4 * min(glyph, advances - 1)
    bearing = advance + 2 if glyph < advances else 2 * (advances + glyph)
    return hmtx[advance : advance + 2].ljust(2, b"\0") + hmtx[bearing : bearing + 2].ljust(2, b"\0")


def _read_cmaps(tables: Mapping[str, bytes]) -> Cmaps:
    if not tables.get("cmap"):
        return {}
    font, table = TTFont(), newTable("cmap")
    font.setGlyphOrder([".notdef"])  # fontTools then names each other glyph by its number.
    table.decompile(tables["cmap"], font)
    # Formats 0 to 6 cover all that a code of one byte can reach, and 12 is their wide form.
    return {
        (each.platformID, each.platEncID): {key: font.getGlyphID(name) for key, name in each.cmap.items()}
        for each in table.tables
        if each.format in (0, 4, 6, 12)
    }


def _choose_characters(tables: Mapping[str, bytes], cmaps: Cmaps, request: Request) -> tuple[Cmaps, dict[int, str]]:
    """Keep of each cmap what a viewer may look up, and find by name the glyphs that no cmap has.

    Viewers differ in which cmap they choose, so each stays, even if it is left empty.
    """
    chosen: Cmaps = {kind: {} for kind in cmaps}
    missing = set()
    for code, name in request.names.items():
        is_found = False
        for kind, cmap in cmaps.items():
            by_code = [page + code for page in _SYMBOL_PAGES if page + code in cmap]
            by_name = [key for key in _look_up_name(kind, name) if key in cmap]
            by_text = [key for key in map(ord, request.texts.get(code, "")[:1]) if key in cmap and kind != _MAC]
            if kind == _SYMBOL or (request.is_symbolic and code not in request.stated):
                keys = by_code or by_name or by_text
            elif request.is_symbolic or code not in request.stated:
                keys = by_code + by_name or by_text
            else:
                keys = by_name or by_code or by_text
            chosen[kind].update((key, cmap[key]) for key in keys if key <= 0xFFFF)
            is_found |= bool(by_name)
        if not is_found and code in request.stated:
            missing.add(name)
    return chosen, {glyph: name for glyph, name in enumerate(_read_names(tables) if missing else ()) if name in missing}


def _goes_by_code(cmaps: Cmaps, request: Request) -> bool:
    """Tell whether every viewer finds a simple font's glyphs by their codes alone."""
    return request.is_symbolic and not request.stated and bool(cmaps) and cmaps.keys() <= {_MAC, _SYMBOL}


def _recode(cmaps: Cmaps, request: Request) -> Cmaps:
    keys = {page + new: page + old for old, new in request.recoded.items() for page in _SYMBOL_PAGES}
    return {kind: {new: cmap[old] for new, old in keys.items() if old in cmap} for kind, cmap in cmaps.items()}


def _look_up_name(kind: tuple[int, int], name: str) -> list[int]:
    """List the characters under which a cmap may have the glyph with this name."""
    if kind == _MAC:
        return [MacRoman.index(name)] if name in MacRoman else []
    return [ord(character) for character in agl.toUnicode(name)[:1]]


def _read_names(tables: Mapping[str, bytes]) -> list[str]:
    """Read the glyphs' names. A damaged table has none, for viewers too."""
    with suppress(Exception):
        font, post = TTFont(), newTable("post")
        font["maxp"] = SimpleNamespace(numGlyphs=int.from_bytes(tables["maxp"][4:6]))
        post.decompile(tables["post"], font)
        return list(post.glyphOrder or ())
    return []


def _write_names(names: Mapping[int, str], count: int) -> bytes:
    """Write a post table: of format 2 with these names alone, or of format 3, which has none."""
    if not names:
        return b"\0\3" + bytes(30)
    indices = {glyph: index for index, glyph in enumerate(sorted(names), 258)}  # Standard names come before.
    spelt = [names[glyph].encode("latin-1")[:255] for glyph in indices]
    listed = struct.pack(f">{count + 1}H", count, *(indices.get(glyph, 0) for glyph in range(count)))
    return b"\0\2" + bytes(30) + listed + b"".join(bytes([len(name)]) + name for name in spelt)


def _write_cmaps(cmaps: Cmaps, moved: Mapping[int, int]) -> bytes:
    font, table = TTFont(), newTable("cmap")
    font.setGlyphOrder([f"g{number}" for number in range(max(moved.values()) + 1)])
    table.tableVersion, table.tables = 0, []
    for kind, cmap in cmaps.items():
        written = CmapSubtable.newSubtable(6 if kind == _MAC else 4)
        written.platformID, written.platEncID, written.language = *kind, 0
        written.cmap = {key: f"g{moved[glyph]}" for key, glyph in cmap.items() if glyph in moved}
        table.tables.append(written)
    return bytes(table.compile(font))
