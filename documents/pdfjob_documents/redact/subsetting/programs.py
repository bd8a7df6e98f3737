"""Replaces a font's embedded program with a subset of it."""

import hashlib
import logging
import re
import struct
from collections.abc import Mapping
from dataclasses import replace

import pikepdf
from pikepdf import Dictionary, Name, Stream

from pdfjob_documents.pdf import images, limits, syntax, values
from pdfjob_documents.pdf.fonts import PROGRAMS, CompositeFont, Font
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact.subsetting import dictionaries, recoding
from pdfjob_documents.redact.subsetting.request import Request, Subset

_SYMBOLIC = 4
_TAG = re.compile(r"\A/?(?:[A-Z]{6}\+)?")
_SFNT = (b"\0\1\0\0", b"true", b"OTTO", b"ttcf")


class SubsettingError(Exception):
    """A font's program is too damaged or too unusual to be cut down."""


def find_program(spec: Value) -> Value:
    """Return the stream of a font's embedded program, or None."""
    descriptor = get(dictionaries.find_descendant(spec), "/FontDescriptor")
    return next((program for key in PROGRAMS if isinstance(program := get(descriptor, key), Stream)), None)


def replace_program(target: pikepdf.Pdf, font: Font, spec: Value, codes: set[int]) -> Mapping[int, int]:
    """Embed a subset for these codes, and return their new ones, if they have changed.

    A program that cannot be cut stays, and the verifier asks for a review.
    """
    if find_program(spec) is None:
        return {}
    recoded = recoding.choose_codes(font, spec, codes)
    try:
        subset = make_subset(font, spec, codes, recoded)
    except SubsettingError:
        return {}
    inner = dictionaries.find_descendant(spec)
    descriptor = inner.FontDescriptor
    for key in set(PROGRAMS) & set(descriptor.keys()):
        del descriptor[key]
    if subset is None:
        return {}
    recoded = recoded if subset.is_recoded else {}
    entries = {key: Name(value) if isinstance(value, str) else value for key, value in subset.entries.items()}
    descriptor[subset.key] = images.make_compressed_stream(target, subset.data, Dictionary(entries))
    spec.BaseFont = inner.BaseFont = descriptor.FontName = Name(f"/{_name_subset(font, spec, codes)}")
    if isinstance(font, CompositeFont):
        ids = {recoded.get(cid, cid): glyph for cid, glyph in _map_to_ids(font, spec, codes).items()}
        if subset.moved is not None:
            inner.CIDToGIDMap = _write_glyph_map(target, {cid: subset.moved.get(ids[cid], 0) for cid in ids})
        elif isinstance(get(inner, "/CIDToGIDMap"), Stream):
            inner.CIDToGIDMap = _write_glyph_map(target, ids)
        else:
            inner.Subtype = Name.CIDFontType0
    elif subset.names:
        built_in = {code: Name(f"/{name}") for code, name in subset.names.items()}
        dictionaries.write_differences(spec, built_in | dictionaries.read_differences(spec))
    return recoded


def make_subset(font: Font, spec: Value, codes: set[int], recoded: Mapping[int, int] | None = None) -> Subset | None:
    """Cut a font's program down to these codes. Return None if it is in no format that viewers can use."""
    from pdfjob_documents.redact.subsetting import cff, truetype, type1

    logging.getLogger("fontTools").setLevel(logging.CRITICAL)  # Its warnings quote the font.
    data, request = limits.decode_or_drop(find_program(spec)), _build_request(font, spec, codes)
    request = replace(request, recoded=recoded or {})
    try:
        if data[:4] in _SFNT:
            tables = truetype.read_tables(data)
            return cff.subset(tables["CFF "], request) if "CFF " in tables else truetype.subset(tables, request)
        if data[:1] == b"\1":
            return cff.subset(data, request)
        return type1.subset(data, request) if b"%!" in data[:64] or b"eexec" in data else None
    except MemoryError:
        raise
    except Exception as error:  # fontTools raises whatever a damaged table happens to cause.
        raise SubsettingError from error


def _build_request(font: Font, spec: Value, codes: set[int]) -> Request:
    name = _name_subset(font, spec, codes)
    if isinstance(font, CompositeFont):
        return Request(name, frozenset(_map_to_ids(font, spec, codes).values()))
    has_base = bool(values.name(get(spec, "/Encoding")) or values.name(get(spec, "/Encoding", "/BaseEncoding")))
    names = {code: font.names.get(code, ".notdef").encode("latin-1") for code in sorted(codes)}
    return Request(
        name,
        names={code: syntax.unescaped_name(spelling).decode("latin-1") for code, spelling in names.items()},
        stated=frozenset(codes if has_base else codes & dictionaries.read_differences(spec).keys()),
        texts={code: font.to_unicode[code] for code in codes & font.to_unicode.keys()},
        is_symbolic=bool(int(values.number(get(spec, "/FontDescriptor", "/Flags"))) & _SYMBOLIC),
    )


def _name_subset(font: Font, spec: Value, codes: set[int]) -> str:
    """Name a subset. The old tag is often a hash of the old glyphs, against which a guess could be tested."""
    name = re.sub(r"[^-\w,+]", "", _TAG.sub("", values.name(get(spec, "/BaseFont"))))[:100] or "Font"
    digest = hashlib.sha256(repr((name, sorted(font.text[code] for code in codes))).encode()).digest()
    return "".join(chr(ord("A") + byte % 26) for byte in digest[:6]) + f"+{name}"


def _map_to_ids(font: CompositeFont, spec: Value, codes: set[int]) -> dict[int, int]:
    """Map the CID of each code to the number by which the program knows its glyph."""
    cids = dictionaries.map_to_cids(font, codes).values()
    if not isinstance(stream := get(dictionaries.find_descendant(spec), "/CIDToGIDMap"), Stream):
        return {cid: cid for cid in cids}
    table = limits.decode_or_drop(stream)
    return {cid: int.from_bytes(table[2 * cid : 2 * cid + 2]) for cid in cids}


def _write_glyph_map(target: pikepdf.Pdf, ids: Mapping[int, int]) -> Value:
    count = min(max(ids, default=0), 0xFFFF) + 1
    return images.make_compressed_stream(target, struct.pack(f">{count}H", *(ids.get(cid, 0) for cid in range(count))))
