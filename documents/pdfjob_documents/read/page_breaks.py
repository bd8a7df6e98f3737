"""What begins on one page and ends on the next, whatever header or footer stands between."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, product
from typing import NamedTuple

from pdfjob_documents.detect import Detector, Span
from pdfjob_documents.pdf.page_content import PageContent
from pdfjob_documents.read.rereading import APART
from pdfjob_documents.read.text_layer import Layout

#: So many lines at each end of a page are tried, and so many characters of each.
_LINES, _REACH = 3, 32


class _Edge(NamedTuple):
    start: int
    text: str


def lay_out_pages(contents: Iterable[PageContent], detector: Detector) -> Iterator[tuple[Layout, list[Span]]]:
    """Yield each page's layout, with its shares of what runs on from the page before or to the page after."""
    held, shares = None, list[Span]()
    for layout in map(Layout, contents):
        endings: list[Span] = []
        if held:
            for beginning, ending in _find_across("".join(held.drawn), "".join(layout.drawn), detector):
                shares.append(beginning)
                endings.append(ending)
            yield held, shares
        held, shares = layout, endings
    if held:
        yield held, shares


def _list_lines(text: str) -> list[_Edge]:
    """List the lines of more than three characters, each with where it starts."""
    lines = text.split("\n")
    starts = accumulate((len(line) + 1 for line in lines), initial=0)
    return [_Edge(start, line) for start, line in zip(starts, lines, strict=False) if len(line.strip()) > 3]


def _take_tail(line: _Edge) -> _Edge:
    """Take the last `_REACH` characters of a line, and back to the start of a word."""
    cut = line.text.rfind(" ", 0, max(len(line.text) - _REACH, 0)) + 1
    return _Edge(line.start + cut, line.text[cut:])


def _take_head(line: _Edge) -> _Edge:
    """Take the first `_REACH` characters of a line, and on to the end of a word."""
    cut = (line.text + " ").find(" ", min(_REACH, len(line.text)))
    return _Edge(line.start, line.text[:cut])


def _find_across(before: str, after: str, detector: Detector) -> Iterator[tuple[Span, Span]]:
    """Find what runs from one of a page's last lines into one of the next page's first, and yield both halves."""
    tails = [_take_tail(line) for line in _list_lines(before)[-_LINES:]]
    heads = [_take_head(line) for line in _list_lines(after)[:_LINES]]
    pairs = list(product(tails, heads))
    spans = detector.find("".join(f"{tail.text}\n{head.text}{APART}" for tail, head in pairs))
    if not spans:
        return
    offset = 0
    for tail, head in pairs:
        page_break = offset + len(tail.text)
        for start, end, kind, *_ in spans:
            if offset <= start < page_break < end - 1 <= page_break + len(head.text):
                yield (
                    Span(tail.start + start - offset, tail.start + len(tail.text), kind),
                    Span(head.start, head.start + end - page_break - 1, kind),
                )
        offset = page_break + 1 + len(head.text) + len(APART)
