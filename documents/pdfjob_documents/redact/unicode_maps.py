"""Writes ToUnicode CMaps, and the blocks of entries that any CMap is made of."""

from collections.abc import Mapping, Sequence

from pdfjob_documents.pdf import syntax

#: The CMap format allows this many entries in a block.
_ENTRIES_A_BLOCK = 100


def build(texts: Mapping[bytes, str], size: int) -> bytes:
    """Build a ToUnicode CMap for codes of `size` bytes."""
    pairs = [
        syntax.hexadecimal(code) + syntax.hexadecimal(texts[code].encode("utf-16-be", "replace"))
        for code in sorted(texts)
    ]
    return b"\n".join(
        [
            b"/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapName /U def /CMapType 2 def",
            b"1 begincodespacerange <%b> <%b> endcodespacerange" % (b"00" * size, b"ff" * size),
            write_blocks(b"bfchar", pairs),
            b"endcmap CMapName currentdict /CMap defineresource pop end end\n",
        ]
    )


def write_blocks(kind: bytes, entries: Sequence[bytes]) -> bytes:
    blocks = (entries[start : start + _ENTRIES_A_BLOCK] for start in range(0, len(entries), _ENTRIES_A_BLOCK))
    return b"\n".join(b"%d begin%b\n%b\nend%b" % (len(block), kind, b"\n".join(block), kind) for block in blocks)
