"""Cuts each edited font down to the glyphs that are still drawn, since the rest would tell which letters were removed.

`dictionaries` trims what the PDF says about a font, and `programs` its embedded program. `recoding` gives it new
character codes where the old ones tell something. fontTools is imported only when a program is cut.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pikepdf
from pikepdf import Array, Dictionary, Stream

from pdfjob_documents.pdf.fonts import Font
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact.subsetting import dictionaries, programs, recoding
from pdfjob_documents.redact.subsetting.recoding import ShownText

#: Marks a font that must hold no spare glyph, for the verifier.
EDITED = "/PdfjobEdited"


class FontUse(NamedTuple):
    font: Font
    written: Value
    """Its copy in the result."""
    codes: set[int]
    """Those that are still drawn."""
    is_edited: bool


def subset_fonts(target: pikepdf.Pdf, uses: Sequence[FontUse], texts: Sequence[ShownText]) -> None:
    """Cut down each edited font, and each that shares a program or a table with one."""
    if not any(use.is_edited for use in uses):
        return
    digests: dict[object, bytes] = {}
    parts = [set(_identify_parts(use.written, digests)) for use in uses]
    edited = {part for use, own in zip(uses, parts, strict=True) if use.is_edited for part in own}
    recoded = {}
    for use, own in zip(uses, parts, strict=True):
        if use.is_edited or not own.isdisjoint(edited):
            use.written[EDITED] = True
            dictionaries.unshare(target, use.written)
            new_codes = programs.replace_program(target, use.font, use.written, use.codes)
            dictionaries.trim(target, use.font, use.written, use.codes)
            if new_codes:
                recoding.recode_dictionaries(target, use.font, use.written, new_codes)
                recoded[use.font] = new_codes
    for shown in texts if recoded else ():
        recoding.recode_text(shown, recoded)


def _identify_parts(spec: Value, digests: dict[object, bytes]) -> Iterator[object]:
    """Identify what a font may share. A program goes by its bytes, since joined files each bring a copy."""
    inner = dictionaries.find_descendant(spec)
    for part in get(spec, "/Encoding"), get(spec, "/Widths"), get(inner, "/W"), get(inner, "/CIDToGIDMap"):
        if isinstance(part, Array | Dictionary | Stream) and part.is_indirect:
            yield part.objgen
    if (program := programs.find_program(spec)) is not None:
        if program.objgen not in digests:
            digests[program.objgen] = hashlib.sha256(program.read_raw_bytes()).digest()
        yield digests[program.objgen]
