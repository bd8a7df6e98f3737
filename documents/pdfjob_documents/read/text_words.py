"""The text layer's words, for the page model."""

import re
from collections.abc import Iterator

from pdfjob_documents.pdf.geometry import multiply
from pdfjob_documents.pdf.page_content import Run
from pdfjob_documents.read.page import Part, Word

#: A row of underscores or dots is a line to write on, and is left out as a space is.
_WORD = re.compile(r"(?:(?!__|\.\.\.|…)[^\s])(?<!__)(?<!\.\.)(?:(?!__|\.\.\.|…)[^\s])*")
_TOP_DOWN = (1.0, 0.0, 0.0, -1.0, 0.0, 1.0)


def split_run(index: int, run: Run) -> Iterator[Word]:
    """Split the run that has this index on its page into words."""
    matches = list(_WORD.finditer(run.piece.text))
    if not matches:
        return
    codes, starts, ends = run.glyphs()
    # Where each character begins and ends on the baseline. Those of a ligature share its place.
    counts = [len(run.style.font.text[code]) for code in codes]
    lefts = [start for start, count in zip(starts, counts, strict=True) for _ in range(count)]
    rights = [end for end, count in zip(ends, counts, strict=True) for _ in range(count)]
    for match in matches:
        first, last = match.span()
        left, right = lefts[first], rights[last - 1]
        width = right - left or 1e-3
        edges = [*((edge - left) / width for edge in lefts[first:last]), 1.0]
        yield Word(match[0], multiply(_TOP_DOWN, run.span(left, left + width)), 1.0, edges, Part(index, first, last))
