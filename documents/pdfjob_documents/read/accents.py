"""Finds the accents that are drawn as glyphs of their own, as TeX's are and the vowel marks of Arabic and Hebrew.

The pen steps back and forth to place one, before its letter or after it. Those steps are no gaps between words, and the
accent belongs to the letter that it stands on wherever the file draws it.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from pdfjob_documents.pdf.geometry import Point, apply, bounds, inverse, is_flat
from pdfjob_documents.pdf.page_content import Run
from pdfjob_documents.read.page import Part

#: Signs that serve as accents when they stand on a letter. The font's reader has made combining marks of the others.
_SIGNS = "^~,.'\"’°"
#: In heights of the letter: how far over or under its box the middle of an accent's box may be.
_REACH = 0.3


class Accent(NamedTuple):
    part: Part
    letter: Part


def find_accents(runs: Sequence[Run]) -> Iterator[Accent]:
    """Yield each accent that is a run by itself or stands at the end of one, with the letter of another that has it."""
    loose: list[tuple[Part, Point]] = []
    for index, run in enumerate(runs):
        text = run.piece.text
        # A step to or from an accent ends a run, so only a run's ends are looked at.
        for place, other in (len(text) - 1, index + 1), (0, index - 1):
            if not _may_be_an_accent(text[place]) or not 0 <= other < len(runs):
                continue
            if _is_a_mark(text[place]) or len(text) == 1 or _steps_back(min(index, other), max(index, other), runs):
                part, middle = Part(index, place, place + 1), _find_middle(run, place)
                if letter := _find_letter(runs, other, middle):
                    yield Accent(part, letter)
                    break
                if len(text) == 1 and _is_a_mark(text):
                    loose.append((part, middle))
    yield from _place_loose(runs, list(dict.fromkeys(loose)))


def _place_loose(runs: Sequence[Run], loose: list[tuple[Part, Point]]) -> Iterator[Accent]:
    """Find the letters of accents that are not drawn next to them."""
    lettered = [index for index, run in enumerate(runs) if any(map(str.isalpha, run.piece.text))] if loose else []
    if not lettered:
        return
    boxes = np.nan_to_num([bounds(runs[each].span(*runs[each].piece[:2])) for each in lettered], posinf=0, neginf=0)
    middles = shapely.points(np.nan_to_num([middle for _, middle in loose], posinf=0, neginf=0))
    nearest = shapely.STRtree(shapely.box(*boxes.T)).query_nearest(middles, all_matches=False)
    for accent, run in nearest.T.tolist():
        part, middle = loose[accent]
        if letter := _find_letter(runs, lettered[run], middle):
            yield Accent(part, letter)


def _may_be_an_accent(character: str) -> bool:
    return character in _SIGNS or _is_a_mark(character)


def _is_a_mark(character: str) -> bool:
    return unicodedata.category(character) == "Mn"


def _steps_back(first: int, second: int, runs: Sequence[Run]) -> bool:
    """Tell whether the second run begins within the last em of the first."""
    one, other = runs[first], runs[second]
    if is_flat(one.matrix):
        return False
    start, _ = apply(inverse(one.matrix), *apply(other.matrix, other.piece.start, 0))
    return 0 < one.piece.end - start < abs(one.style.em)


def _find_middle(run: Run, place: int) -> Point:
    """Find the middle of a run's first or last glyph, in view space."""
    _, starts, ends = run.glyphs()
    glyph = -1 if place else 0
    return apply(run.span(starts[glyph], ends[glyph]), 0.5, 0.5)


def _find_letter(runs: Sequence[Run], index: int, point: Point) -> Part | None:
    """Find the letter of a run that a point lies on."""
    run = runs[index]
    matrix = run.span(0, 1)
    if is_flat(matrix):
        return None
    along, across = apply(inverse(matrix), *point)
    if not (run.piece.start <= along < run.piece.end and -_REACH < across < 1 + _REACH):
        return None
    codes, starts, _ = run.glyphs()
    glyph = max(bisect_right(starts, along) - 1, 0)
    place = glyph if len(codes) == len(run.piece.text) else sum(len(run.style.font.text[c]) for c in codes[:glyph])
    return Part(index, place, place + 1) if run.piece.text[place].isalpha() else None
