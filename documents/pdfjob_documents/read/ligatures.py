"""Reads the Latin ligatures that a font maps to their first letter, or to no letter at all.

Nothing says which letters such a glyph stands for, so the words around it are read with each ligature in its place.
"""

import re
from collections.abc import Hashable, Iterator, Mapping
from itertools import product

from pdfjob_documents.read.rereading import Rereading

_LIGATURES = ("fi", "fl", "ff", "ffi", "ffl", "ft", "fj", "tt", "ti", "tti", "tf", "Th", "st", "ct")
#: In ems: these letters are narrower than this even in wide bold faces, and their ligatures are wider.
WIDEST_LETTER = {"f": 0.46, "t": 0.5, "T": 0.9}
#: What a ligature extracts as when it has no letters: a control, private or unknown character, one of no width, or one
#: of those that Word gives for Calibri's.
NO_LETTER = re.compile("[\0-\x08\x0e-\x1f\u014c\u019e\u019f\u01a9\u01ab\u200b\ue000-\uf8ff\ufeff\ufffd-\uffff]")
#: So many different glyphs in one place are tried in every combination.
_MOST_GLYPHS = 2
#: So many places are read on one page. A font with more is no font with a few ligatures, and is read by OCR.
_MOST_PLACES = 300
#: A place is the glyph's word and one on each side, within this many characters each way.
_REACH = 48
_TWO_WORDS = re.compile(r"\S*\s?\S*")
_LETTER = re.compile("[A-Za-z]")


def reread(text: str, glyphs: Mapping[int, Hashable]) -> Iterator[Rereading]:
    """Yield the words around each doubtful glyph, spelt out in each way. `glyphs` names the one at each position."""
    in_words = [place for place in sorted(glyphs) if _is_in_a_word(text, place)]
    for place in in_words[:_MOST_PLACES]:
        start = place - _measure_reach(text[max(place - _REACH, 0) : place][::-1])
        end = place + 1 + _measure_reach(text[place + 1 : place + 1 + _REACH])
        near = sorted((each for each in range(start, end) if each in glyphs), key=lambda each: abs(each - place))
        claims = list({glyphs[each]: text[each] for each in near}.items())[:_MOST_GLYPHS]
        for choice in product(*(_list_candidates(claim) for _, claim in claims)):
            chosen = {glyph: letters for (glyph, _), letters in zip(claims, choice, strict=True)}
            spelt = [chosen.get(glyphs.get(each), text[each]) for each in range(start, end)]
            origins = [each for each, letters in enumerate(spelt, start) for _ in letters]
            yield Rereading("".join(spelt), origins, [origins.index(place) + 1])


def _is_in_a_word(text: str, place: int) -> bool:
    return bool(_LETTER.search(text[max(place - 1, 0) : place] + text[place + 1 : place + 2]))


def _measure_reach(text: str) -> int:
    """Measure the rest of a word and the next one."""
    words = _TWO_WORDS.match(text)
    return words.end() if words else 0


def _list_candidates(claim: str) -> list[str]:
    return [each for each in _LIGATURES if each[0] == claim or claim not in WIDEST_LETTER]
