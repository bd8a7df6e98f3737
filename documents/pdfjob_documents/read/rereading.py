"""Other ways to read a text than the one in which a file gives it, and the way back to its characters.

The editor and the verifier both use these, each on the text and the positions that its own engine extracts.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from pdfjob_documents.detect import Detector, Span

#: Parts texts that are searched together, so that no match runs from one into the next.
APART = "\n;x;\n"


class Rereading(NamedTuple):
    text: str
    origins: Sequence[int]
    """For each character, its position in the given text."""
    seams: Sequence[int] = ()
    """If there are any, a finding counts only if it has characters on both sides of one. They are in order."""
    kinds: Collection[str] = ()
    """If there are any, only findings of these kinds count."""


def search(detector: Detector, rereadings: Iterable[Rereading]) -> Iterator[list[Span]]:
    """Yield each finding as the spans of the given text that it is made of, in that text's order."""
    by_text: dict[str, list[Rereading]] = {}
    for rereading in rereadings:
        by_text.setdefault(rereading.text, []).append(rereading)
    if not by_text:
        return
    texts = list(by_text)
    offsets = list(accumulate((len(text) + len(APART) for text in texts), initial=0))
    for span in detector.find(APART.join(texts)):
        index = bisect_right(offsets, span.start) - 1
        start, end = span.start - offsets[index], span.end - offsets[index]
        for _, origins, seams, kinds in by_text[texts[index]]:
            next_seam = bisect_right(seams, start)
            crosses_a_seam = next_seam < len(seams) and seams[next_seam] < end
            if (crosses_a_seam or not seams) and (span.kind in kinds or not kinds) and origins[start:end]:
                yield [span._replace(start=first, end=last) for first, last in _list_ranges(origins[start:end])]


def _list_ranges(positions: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Yield the ranges of consecutive positions."""
    for _, group in groupby(enumerate(sorted(set(positions))), lambda each: each[1] - each[0]):
        run = [position for _, position in group]
        yield run[0], run[-1] + 1
