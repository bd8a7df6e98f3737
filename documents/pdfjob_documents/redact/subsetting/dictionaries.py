"""Trims what a PDF says about a font's glyphs: widths, names and the CMap. CharSet and CIDSet are never copied."""

import re
from collections.abc import Iterator, Mapping

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from pdfjob_documents.pdf import limits, syntax, values
from pdfjob_documents.pdf.fonts import CompositeFont, Font
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact import unicode_maps

_CID_BLOCK = re.compile(rb"\d+\s+begincid(?:char|range)(?:(?!endcid|begincid).)*+endcid(?:char|range)", re.DOTALL)
_PRINTABLE = range(33, 127)


def find_descendant(spec: Value) -> Value:
    """Return the dictionary that holds a font's descriptor: its CIDFont, or else itself."""
    inner = next(iter(values.items(get(spec, "/DescendantFonts"))), None)
    return inner if isinstance(inner, Dictionary) else spec


def unshare(target: pikepdf.Pdf, spec: Value) -> None:
    """Give a font its own CIDFont and descriptor, so that they can be changed."""
    inner = find_descendant(spec)
    if inner is not spec:
        inner = target.make_indirect(Dictionary(dict(inner.items())))
        spec.DescendantFonts = Array([inner])
    if isinstance(descriptor := get(inner, "/FontDescriptor"), Dictionary):
        inner.FontDescriptor = target.make_indirect(Dictionary(dict(descriptor.items())))


def map_to_cids(font: CompositeFont, codes: set[int]) -> dict[int, int]:
    return {code: font.cid(code) for code in sorted(codes)}


def read_differences(spec: Value) -> dict[int, Value]:
    """Read the glyph name that Differences gives each code."""
    names, code = {}, 0
    for item in values.items(get(spec, "/Encoding", "/Differences")):
        if isinstance(item, Name):
            names[code], code = item, code + 1
        else:
            code = int(values.number(item))
    return names


def write_differences(spec: Value, names: Mapping[int, Value]) -> None:
    """Give a font an encoding of its own, with its base encoding and these differences."""
    encoding = Dictionary(Differences=[item for code in sorted(names) for item in (code, names[code])])
    if isinstance(base := get(spec, "/Encoding", "/BaseEncoding"), Name):
        encoding.BaseEncoding = base
    spec.Encoding = encoding


def has_stock_widths(font: Font) -> bool:
    """Tell whether a font that is not embedded lists the width of every letter, which says nothing of the text."""
    return not font.is_embedded and not isinstance(font, CompositeFont) and all(font.width[n] for n in _PRINTABLE)


def trim(target: pikepdf.Pdf, font: Font, spec: Value, codes: set[int]) -> None:
    """Keep in a font's dictionaries only what concerns these codes."""
    if isinstance(font, CompositeFont):
        cids, inner = map_to_cids(font, codes), find_descendant(spec)
        for key, step in ("/W", 1), ("/W2", 3):
            if key in inner:
                listed = dict(list_cid_widths(inner[key], step, set(cids.values())))
                inner[key] = [item for cid in sorted(listed) for item in (cid, Array(listed[cid]))]
        if isinstance(cmap := get(spec, "/Encoding"), Stream):
            spec.Encoding = _trim_cmap(target, cmap, {font.encoded(code): cid for code, cid in cids.items()})
        return
    if get(spec, "/Encoding", "/Differences") is not None:
        write_differences(spec, {code: name for code, name in read_differences(spec).items() if code in codes})
    if get(spec, "/Widths") is not None and not has_stock_widths(font):
        _trim_widths(spec, codes, font.is_embedded)


def _trim_widths(spec: Value, codes: set[int], is_embedded: bool) -> None:
    stated = enumerate(values.items(spec.Widths), int(values.number(get(spec, "/FirstChar"))))
    widths = {code: width for code, width in stated if code in codes}
    # PDFium stands in Courier for a missing font whose letters all have one width, as digits alone would.
    if not is_embedded and len(set(values.numbers(spec.Widths)) - {0}) > 1:
        widths.setdefault(_PRINTABLE[-1], 1)
    spec.FirstChar, spec.LastChar = first, last = min(widths, default=0), max(widths, default=0)
    spec.Widths = [widths.get(code, 0) for code in range(first, last + 1)]


def list_cid_widths(listed: Value, step: int, cids: set[int]) -> Iterator[tuple[int, list[Value]]]:
    """Yield the `step` numbers that a W or W2 array has for each of these CIDs, as they are written."""
    pending: list[Value] = []
    for item in values.items(listed):
        if isinstance(item, Array):
            first, numbers = int(values.number(pending[-1] if pending else 0)), values.items(item)
            for cid in cids.intersection(range(first, first + len(numbers) // step)):
                yield cid, numbers[(cid - first) * step : (cid - first + 1) * step]
            pending = []
            continue
        pending.append(item)
        if len(pending) == 2 + step:
            first, last = (int(values.number(end)) for end in pending[:2])
            yield from ((cid, pending[2:]) for cid in cids.intersection(range(max(first, 0), min(last, 0xFFFF) + 1)))
            pending = []


def _trim_cmap(target: pikepdf.Pdf, cmap: Value, cids: Mapping[bytes, int]) -> Value:
    """Copy a CMap, with these codes in place of all that it lists."""
    data = limits.decode(cmap)
    if not (first := _CID_BLOCK.search(data)):
        return cmap
    pairs = [b"%b %d" % (syntax.hexadecimal(code), cid) for code, cid in cids.items()]
    listed = unicode_maps.write_blocks(b"cidchar", pairs)
    rest = b"\n".join(filter(None, map(bytes.strip, _CID_BLOCK.split(data[first.end() :]))))
    entries = Dictionary({key: value for key, value in values.entries(cmap) if key != "/Length"})
    return target.make_stream(data[: first.start()] + listed + b"\n" + rest, entries)
