"""The checks for a template's result, whose data was redacted before it was laid out."""

from collections.abc import Sequence
from contextlib import closing

from pdfjob_documents.detect import Detector
from pdfjob_documents.pdf import files, pdfium
from pdfjob_documents.pdf.geometry import rounded
from pdfjob_documents.verify import objects, text
from pdfjob_documents.work import Doubt

CHECKS: tuple[str, ...] = ("text", "objects")


def verify(data: bytes, detector: Detector, terms: Sequence[str]) -> list[Doubt]:
    """Search a rendered PDF's objects and the text of its pages, and list what is found as leaks."""
    with files.open_pdf(data) as pdf:
        kinds = [*objects.find_carriers(pdf), *objects.find_leaks(pdf, detector, terms, None)]
    doubts = [Doubt(0, kind, (0, 0, 0, 0), is_leak=True) for kind in kinds]
    with pdfium.open_document(data) as document:
        for number in range(1, len(document) + 1):
            with closing(document[number - 1]) as page:
                found = text.find_leaks(page, (1, 0, 0, -1, 0, page.get_height()), detector)
                doubts += [Doubt(number, kind, rounded(box), is_leak=True) for kind, box in found]
    return doubts
