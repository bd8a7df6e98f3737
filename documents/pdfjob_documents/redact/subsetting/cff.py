"""Cuts down a CFF program, whether its glyphs go by name or by CID."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from fontTools import agl
from fontTools.encodings.StandardEncoding import StandardEncoding
from fontTools.ttLib import TTFont, newTable

from pdfjob_documents.redact.subsetting.request import Request, Subset

#: The entries of a Top DICT that may repeat the old subset's name, or identify its glyphs.
_TELLING = ("FullName", "FamilyName", "BaseFontName", "FontName", "UniqueID", "XUID")


def subset(data: bytes, request: Request) -> Subset:
    from fontTools.subset import Options, Subsetter  # Slow to import, and the other formats do without it.

    font, table = TTFont(recalcBBoxes=False), newTable("CFF ")
    table.decompile(data, font)
    font["CFF "], top = table, table.cff[0]
    if not top.rawDict.setdefault("charset", 0) and hasattr(top, "ROS"):  # The default, which fontTools leaves unset.
        top.charset = [".notdef", *(f"cid{cid:05}" for cid in range(1, top.numGlyphs))]
    top.charset = order = list(top.charset[: top.numGlyphs])
    font.setGlyphOrder(order)
    is_by_number = request.ids is not None and not hasattr(top, "ROS")
    built_in = _read_encoding(top, request)
    if request.ids is None:
        wanted = match_names((dict(request.names) | built_in).values(), order)
    elif is_by_number:
        wanted = {order[number] for number in request.ids if number < len(order)}
    else:
        wanted = {f"cid{cid:05}" for cid in request.ids}.intersection(order)
    # Subroutines are written out, since one could be a piece of a glyph that goes.
    subsetter = Subsetter(Options(notdef_outline=True, glyph_names=True, desubroutinize=True, retain_gids=is_by_number))
    subsetter.populate(glyphs={order[0], *wanted})
    left_out = {name: top.CharStrings[name].bytecode for name in order if is_by_number and name not in wanted}
    subsetter.subset(font)
    kept = subsetter.glyphs_retained
    # An emptied glyph is the one operator endchar.
    dropped = sum(name not in kept and (not is_by_number or len(left_out[name]) > 1) for name in order)
    if is_by_number:
        renamed = {name: name if name in kept else f"empty{number}" for number, name in enumerate(top.charset)}
        top.charset = list(renamed.values())
        top.CharStrings.charStrings = {renamed[name]: index for name, index in top.CharStrings.charStrings.items()}
    is_recoded = bool(request.recoded) and request.ids == frozenset(request.recoded) and not is_by_number
    if is_recoded:
        _renumber(top, request.recoded)
    table.cff.fontNames = [request.name]
    for holder in top, *getattr(top, "FDArray", ()):
        # fontTools leaves out a matrix that equals the default, but viewers combine a CID font's two only if stated.
        if "FontMatrix" in holder.rawDict:
            holder.defaults = {key: value for key, value in holder.defaults.items() if key != "FontMatrix"}
        for key in _TELLING:
            holder.rawDict.pop(key, None)
            vars(holder).pop(key, None)
    kind = "/Type1C" if request.ids is None else "/CIDFontType0C"
    return Subset(table.compile(font), "/FontFile3", {"/Subtype": kind}, dropped, names=built_in, is_recoded=is_recoded)


def _renumber(top: Any, recoded: Mapping[int, int]) -> None:
    """Give the glyphs of a CID-keyed font new CIDs, and store them in that order."""
    cids = [0, *(recoded[int(name.removeprefix("cid"))] for name in top.charset[1:])]
    order = sorted(range(len(cids)), key=cids.__getitem__)
    strings = top.CharStrings
    strings.charStringsIndex.items = [strings.charStringsIndex.items[old] for old in order]
    top.FDSelect.gidArray = [top.FDSelect.gidArray[old] for old in order]
    top.charset = [".notdef", *(f"cid{cids[old]:05}" for old in order[1:])]
    strings.charStrings = {name: index for index, name in enumerate(top.charset)}


def match_names(names: Iterable[str], known: Collection[str]) -> set[str]:
    """Find the glyphs for these names. For one that a font lacks, viewers take another name of the same character."""
    wanted = set(names)
    characters = {agl.toUnicode(name) for name in wanted.difference(known)} - {""}
    if not characters.isdisjoint("\xa0\xad"):  # They are drawn as a space and a hyphen.
        characters |= {" " if character == "\xa0" else "-" for character in characters & {"\xa0", "\xad"}}
    return {name for name in known if name in wanted or (characters and agl.toUnicode(name) in characters)}


def _read_encoding(top: Any, request: Request) -> dict[int, str]:
    """Read the names that only the program gives. The subsetter drops its encoding, so the PDF must give them."""
    codes = request.names.keys() - request.stated
    if not codes:
        return {}
    encoding = StandardEncoding if top.Encoding == "StandardEncoding" else top.Encoding
    if isinstance(encoding, str):
        raise ValueError("the expert encoding is not known")
    return {code: encoding[code] for code in sorted(codes) if encoding[code] != ".notdef"}
