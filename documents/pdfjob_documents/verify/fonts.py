"""Confirms that an edited font tells of no glyph but those that the result draws."""

from collections.abc import Iterator

from pdfjob_documents.pdf import values
from pdfjob_documents.pdf.content import Reader
from pdfjob_documents.pdf.fonts import CompositeFont, Font
from pdfjob_documents.pdf.values import get
from pdfjob_documents.redact.subsetting import EDITED, dictionaries, programs

SPARE = "a removed glyph in a font"
UNCUT = "a font that cannot be cut down, and may tell which letters were removed"
_ALL_CIDS = set(range(0x10000))


def find_spare_glyphs(reader: Reader) -> Iterator[tuple[str, bool]]:
    """Yield each fault of the edited fonts, and whether it is a leak. The reader has read every page."""
    for spec in reader.pdf.objects:
        if get(spec, EDITED) is not True:
            continue
        font = reader.load_font(spec)
        drawn = set(font.text)
        if _lists_other_codes(font, drawn):
            yield SPARE, True
        try:
            again = programs.find_program(spec) is not None and programs.make_subset(font, spec, drawn)
        except programs.SubsettingError:
            yield UNCUT, False
            continue
        if again and again.dropped:
            yield SPARE, True


def _lists_other_codes(font: Font, drawn: set[int]) -> bool:
    """Tell whether a font's dictionaries give the text, name, width or shape of a code that is not drawn."""
    spec, listed = font.spec, set(font.to_unicode)
    if isinstance(font, CompositeFont):
        widths = get(dictionaries.find_descendant(spec), "/W")
        cids = {cid for cid, _ in dictionaries.list_cid_widths(widths, 1, _ALL_CIDS)}
        return not (listed <= drawn and cids <= set(dictionaries.map_to_cids(font, drawn).values()))
    listed.update(dictionaries.read_differences(spec))
    if not dictionaries.has_stock_widths(font):
        stated = enumerate(values.numbers(get(spec, "/Widths")), int(values.number(get(spec, "/FirstChar"))))
        # A font that is not embedded may have a filler of width 1.
        listed.update(code for code, width in stated if width and (font.is_embedded or width != 1))
    return not listed <= drawn or len(values.entries(get(spec, "/CharProcs"))) > len(drawn)
