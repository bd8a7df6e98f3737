"""Gets redacted data ready to be drawn: its direction, its fonts, and what stands for a symbol that no font has."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any, TypeVar

from pdfjob_documents.render.data import Data
from pdfjob_documents.render.direction import isolate
from pdfjob_documents.render.faults import MissingGlyph
from pdfjob_documents.render.font_choice import FontChoice, choose_fonts
from pdfjob_documents.render.template import Files, read_sources

T = TypeVar("T")

#: No language stacks more than four marks on a letter. A taller pile is drawn over the lines above.
_MARKS = (
    "[\u0300-\u036f\u0483-\u0489\u064b-\u065f\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20f0]"
)
_PILE = re.compile(f"({_MARKS}{{4}}){_MARKS}+")


def prepare_text(data: Data, *, is_builtin: bool) -> Data:
    """Give each text its direction, and cut down piles of accents."""

    def prepare(text: str) -> str:
        return text if text.isascii() else isolate(_PILE.sub(r"\1", text), always=is_builtin)

    prepared: Data = _map_texts(data, prepare)
    return prepared


def lay_out_with_fonts(lay_out: Callable[[Data, FontChoice], T], data: Data, files: Files) -> T:
    """Lay data out with the fonts that it needs, and again with more while a character has no glyph.

    A symbol in the data that no font has, such as next year's emoji, is printed as its code point. A letter is not,
    since nobody could read the result.
    """
    written = json.dumps(data, ensure_ascii=False)
    fonts = choose_fonts(written + "".join(read_sources(files).values()), files)
    # Typst reports no missing glyph of a colour font, and leaves a blank.
    if too_new := fonts.find_lacking_emoji(written, files):
        data = _spell_out(data, too_new)
        written = json.dumps(data, ensure_ascii=False)
    while True:  # Each turn adds a package or spells the symbols out, so there are few.
        try:
            return lay_out(data, fonts)
        except MissingGlyph as missing:
            more = fonts.add_for(fonts.find_lacking(missing.text, {}))
            if more != fonts:
                fonts = more
                continue
            lacking = fonts.find_lacking(written, files)
            symbols = {each for each in lacking if unicodedata.category(each)[0] not in "LM"}
            if symbols.isdisjoint(missing.text):
                raise
        fonts = fonts.add_for(symbols)
        data = _spell_out(data, symbols & fonts.find_lacking(written, files))
        written = "".join(set(written) - symbols)


def _spell_out(data: Data, symbols: set[str]) -> Data:
    spellings = {ord(each): f"[U+{ord(each):04X}]" for each in symbols}
    spelt: Data = _map_texts(data, lambda text: text.translate(spellings))
    return spelt


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Change each string value. Keys stay, since a template names them."""
    if isinstance(value, dict):
        return {key: _map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
