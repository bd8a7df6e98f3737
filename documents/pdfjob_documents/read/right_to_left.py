"""Puts Arabic and Hebrew lines from the order in which they stand on the page into the order in which they are read.

Unicode's bidirectional algorithm cannot be undone for certain: a number's groups stand from left to right or from right
to left, depending on the script and on marks that a PDF does not keep. So each way is tried.
"""

import re
from collections.abc import Collection, Iterator

from pdfjob_documents.read.rereading import Rereading

#: The letters, marks and presentation forms of the right-to-left scripts, without Arabic's two sets of digits.
_LETTERS = "\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
LETTER = re.compile(f"[{_LETTERS}]")

_SIGN = rf"[^\W_{_LETTERS}]"
_LATIN = rf"[^\W\d_{_LETTERS}]"
#: Up to the last letter or digit that follows with no right-to-left letter in between.
_ONWARDS = rf"(?:[^\w{_LETTERS}\n]*+[^\W{_LETTERS}])*+"
#: What keeps its order in a line that is reversed: all that stands between right-to-left words; or Latin words and
#: numbers with their hyphens, as in Hebrew; or Latin words and each group of digits, as in Arabic.
_LEFT_TO_RIGHT = [
    re.compile(rf"(?:\((?=\d+\)))?{_SIGN}{_ONWARDS}"),
    re.compile(rf"\d*+{_LATIN}{_ONWARDS}|\d++(?:[-.,:/]\d++)*+"),
    re.compile(rf"\d*+{_LATIN}{_ONWARDS}|\d++(?:[.,:/]\d++)*+"),
]
#: A telephone number that was laid out in a right-to-left paragraph, which need not hold a single letter.
_PLUS_ON_THE_RIGHT = re.compile(r"\(?\d[\d ().-]{6,22}(?<=[\d)])\+(?! ?\d)")
_BRACKETS = re.compile(r"[()](\+?\d{1,5})[()]")
#: With this share of its letters from right to left, a page may have lines of figures alone that run so too.
_THROUGHOUT = 0.2
_LINE = re.compile(r"[^\n]+")


def reread(text: str, ligatures: Collection[int] = ()) -> Iterator[Rereading]:
    """Yield the logical orders of a text whose lines are in visual order.

    `ligatures` are the positions of characters that share a glyph with the one before. Most producers give such a
    glyph's letters in logical order, and some in visual order.
    """
    if not text.isascii() and LETTER.search(text):
        is_throughout = len(LETTER.findall(text)) > _THROUGHOUT * sum(map(str.isalpha, text))
        lines = [
            line.span()
            for line in _LINE.finditer(text)
            if is_throughout or LETTER.search(line[0]) or _PLUS_ON_THE_RIGHT.search(line[0])
        ]
        for kept in _LEFT_TO_RIGHT:
            for joined in (ligatures, ()) if ligatures else ((),):
                origins = [place for line in lines for place in (*_reverse(text, *line, kept, joined), line[1])]
                yield _spell(text, origins[:-1])
    elif "+" in text:
        for number in _PLUS_ON_THE_RIGHT.finditer(text):
            for kept in _LEFT_TO_RIGHT:
                yield _spell(text, _reverse(text, *number.span(), kept, ()))._replace(seams=[1])


def _reverse(text: str, start: int, end: int, kept: re.Pattern[str], joined: Collection[int]) -> list[int]:
    """List the positions of a line from right to left, but for those in a ligature or in a match of `kept`."""
    inside = {place for match in kept.finditer(text, start, end) for place in range(match.start() + 1, match.end())}
    order: list[int] = []
    for place in reversed(range(start, end)):
        if place == start or not (place in inside or place in joined):
            order += range(place, end)
            end = place
    return order


def _spell(text: str, origins: list[int]) -> Rereading:
    """Read these positions. Brackets are mirrored in such a line, and a font may name either of a pair."""
    return Rereading(_BRACKETS.sub(r"(\1)", "".join(text[place] for place in origins)), origins)
