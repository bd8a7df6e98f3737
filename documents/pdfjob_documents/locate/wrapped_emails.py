"""Finds, in what OCR read, the email addresses that a narrow cell breaks in the middle of a word.

Numbers are left to the plain search: on a scan, nothing tells their lines from a column of figures.
"""

from collections.abc import Iterator
from statistics import median

from pdfjob_documents.detect import Detector
from pdfjob_documents.locate.marks import Mark
from pdfjob_documents.read import rereading, wraps
from pdfjob_documents.read.page import Page, join

#: In ems: the height of a word's ink, which is all that OCR measures.
_INK = 0.8


def find_wrapped_emails(page: Page, detector: Detector) -> Iterator[Mark]:
    """Yield each address whose lines stand one under another."""
    for block in page.blocks:
        if not any("@" in line.text for line in block):
            continue
        whole, em = join(block, "\n"), median(line.height for line in block) / _INK
        fragments, start = [], 0
        for line in block:
            fragments.append(wraps.Fragment(start, start + len(line.text), line.left, line.right, line.bottom, em, 0))
            start += len(line.text) + 1
        for spans in rereading.search(detector, wraps.reread(whole.text, fragments)):
            if spans[0].kind == "email":
                value = join((whole.select(span.start, span.end) for span in spans), "\n")
                yield Mark("email", value, spans[0].score, spans[0].reason)
