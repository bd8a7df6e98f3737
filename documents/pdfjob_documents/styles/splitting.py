"""Splits a finding that holds several values, since findings that overlap are merged into one.

In "Owen Hale, Ida Hale" the term "Ida Hale" also matches "Hale, Ida", and in a column of numbers the end of one and
the start of the next can pass for a card.
"""

import re
from itertools import pairwise

from pdfjob_documents.detect import TERM, Detector, Span
from pdfjob_documents.detect.views import fold

_WORD = re.compile(r"[^\s,;&/]+")
_CONJUNCTION = re.compile(r",?\s+(?:and|und|et|or)\s+|\s*[&;]\s*|\s+/\s+", re.IGNORECASE)


def split(kind: str, text: str, detector: Detector) -> list[Span]:
    """List the values in a finding's text. Mostly that is the whole."""
    whole = [Span(0, len(text), kind)]
    if kind == "address":
        return whole
    if kind in ("person", TERM) and not any(character.isdigit() or character == "@" for character in text):
        edges = [0, *(edge for match in _CONJUNCTION.finditer(text) for edge in match.span()), len(text)]
        parts = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]
        return [Span(*each, kind) for part in parts for each in _split_family(text, *part)] or whole
    lines = []
    for line in re.finditer(r"\S(?:.*\S)?", text) if "\n" in text else ():
        found = detector.find(line[0])
        if len(found) != 1 or any(map(str.isalnum, line[0][: found[0].start] + line[0][found[0].end :])):
            return whole  # It wraps.
        lines.append(Span(*line.span(), found[0].kind))
    return lines or whole


def _split_family(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Split names at the surname that each of them ends or begins with."""
    words = list(_WORD.finditer(text, start, end))
    keys = [fold(word[0]) for word in words]
    after_each = [0, *(index + 1 for index, key in enumerate(keys) if key == keys[-1])]
    before_each = [*(index for index, key in enumerate(keys) if key == keys[0]), len(keys)]
    for cuts in after_each, before_each:
        if len(cuts) > 2 and all(last - first > 1 for first, last in pairwise(cuts)):
            return [(words[first].start(), words[last - 1].end()) for first, last in pairwise(cuts)]
    return [(start, end)]
