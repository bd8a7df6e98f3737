"""Searches what OCR read for terms, patterns and formats. The editor and the verifier both do."""

from collections.abc import Iterator

from pdfjob_documents.detect import Span, values
from pdfjob_documents.detect.fuzzy_match import FuzzyMatcher, ReadWord
from pdfjob_documents.locate.marks import Mark
from pdfjob_documents.read.page import Page, join


def search(page: Page, matcher: FuzzyMatcher) -> Iterator[Mark]:
    """Read a page block by block and row by row, since a value may wrap or run across cells."""
    by_block = join((join(block, "\n") for block in page.blocks), "\n\n")
    rows = sorted(page.rows, key=lambda row: row[0].top)
    by_row = join((join(row, " ") for row in rows), "\n")
    for passage in {each.text: each for each in (by_row, by_block)}.values():
        for span in matcher.find(passage.text, [ReadWord(*each) for each in passage.ranges()]):
            if span.kind != "phone" or not (
                _runs_down_a_column(passage.text, span) or _holds_a_date(passage.text, span)
            ):
                yield Mark(span.kind, passage.select(span.start, span.end), span.score, span.reason)


def _holds_a_date(text: str, span: Span) -> bool:
    """Say whether a number is a date with the figures of the next cell. Nobody groups a telephone number so."""
    date = values.DATE.search(text[span.start : span.end])
    return date is not None and date[0].count("/") == 2


def _runs_down_a_column(text: str, span: Span) -> bool:
    """Say whether a number is made of the figures of several rows. One that wraps has words before it."""
    found = text[span.start : span.end]
    before = text[text.rfind("\n", 0, span.start) + 1 : span.start]
    is_a_number_begun = "+" in found or "(" in found or "-\n" in found
    return "\n" in found and not is_a_number_begun and sum(map(str.isalpha, before)) < 3
