"""The verifier on a PDF that pdfjob did not write, which may also hold what a result never does."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import pikepdf

from pdfjob.resources.reasons import Problem
from pdfjob_documents.locate.finder import Finder
from pdfjob_documents.ocr import ENGINES
from pdfjob_documents.pdf import files, limits, pdfium, values
from pdfjob_documents.pdf.content import Reader
from pdfjob_documents.pdf.geometry import box_area, overlap
from pdfjob_documents.pdf.page_content import ContentStream, PageContent, Placement
from pdfjob_documents.read.ocr_scanner import OcrScanner
from pdfjob_documents.read.text_layer import Layout
from pdfjob_documents.verify.verifier import NOWHERE, Verifier
from pdfjob_documents.work import Doubt

#: Each earlier revision is checked as a whole file, so their number is limited.
_MOST_REVISIONS = 32
#: What the survey found is not reported again if more than this share of it lies in a box that is.
_SAME_FINDING = 0.5


def check(data: bytes, finder: Finder, terms: Sequence[str], max_pixels: int) -> list[Doubt]:
    """List what is found in a file and in its earlier revisions. The finder has surveyed the file's pages."""
    scanners = [finder.scanner, OcrScanner(ENGINES["verifier"])] if finder.reads_text else []

    def make_verifier() -> Verifier:
        return Verifier(finder.matcher, terms, scanners, max_pixels)

    doubts = dict.fromkeys(_check_revision(data, make_verifier()))
    boxes = [(doubt.page, doubt.box) for doubt in doubts]
    for doubt in finder.list_surveyed():
        on_its_page = (box for page, box in boxes if page == doubt.page)
        if not any(overlap(box, doubt.box) > _SAME_FINDING * box_area(doubt.box) for box in on_its_page):
            doubts[doubt] = None
            boxes.append((doubt.page, doubt.box))
    ends = [end.end() for end in re.finditer(rb"startxref\s+0*[1-9]\d*\s+%%EOF", data)][:-1]
    if len(ends) > _MOST_REVISIONS:
        doubts[Doubt(0, f"more than {_MOST_REVISIONS} earlier revisions", NOWHERE)] = None
    for end in ends[:_MOST_REVISIONS]:
        # An end marker may also be part of an attachment.
        with suppress(Problem), files.parse_errors_as(1):
            earlier = [doubt for doubt in _check_revision(data[:end], make_verifier()) if doubt not in doubts]
            doubts |= {replace(doubt, kind=f"{doubt.kind} in an earlier revision"): None for doubt in earlier}
    return list(doubts)


def _check_revision(data: bytes, verifier: Verifier) -> list[Doubt]:
    """Check one revision of a file: its pages, its objects, and the streams that no page draws."""
    with files.open_pdf(data) as pdf, pdfium.open_untrusted(data) as document:
        attachments = [item for item in pdf.objects if values.get(item, "/EF") is not None]
        if attachments or pdf.attachments:
            verifier.doubts.append(Doubt(0, "an attachment, of which only plain text is read", NOWHERE))
        stored = [item for item in pdf.objects if isinstance(item, pikepdf.Stream)]
        drawn: set[object] = set()
        reader = Reader(pdf, verifier.max_pixels, len(data))
        for _, content, _ in verifier.check_pages(reader, document):
            drawn |= content.streams | _identify_planes(content)
        for content in _read_undrawn(reader, stored, drawn):
            verifier.check_layout(0, Layout(content))
    return [doubt if doubt.page else replace(doubt, box=NOWHERE) for doubt in verifier.doubts]


def _identify_planes(content: PageContent) -> set[object]:
    """Return the object numbers of the images that a page draws, and of their masks."""
    planes = (p for each in content.placements for p in (each.image, *map(each.image.get, ("/SMask", "/Mask"))))
    return {plane.objgen for plane in planes if isinstance(plane, pikepdf.Stream)}


def _read_undrawn(reader: Reader, stored: list[pikepdf.Stream], drawn: set[object]) -> Iterator[PageContent]:
    """Yield what no page shows, each as its own page: unused forms, other states of fields, thumbnails, images."""
    for stream in stored:
        if stream.objgen in drawn:
            continue
        if "/BBox" in stream and "/ShadingType" not in stream:
            content = reader.read_alone(stream, values.get(reader.pdf.Root, "/AcroForm", "/DR"))
            yield content
            drawn |= content.streams | _identify_planes(content)
            continue
        size = limits.size(stream)
        if min(size):
            reader.admit(stream)
            placement = Placement(stream, (size[0] / 2, 0, 0, -size[1] / 2, 0, 0))
            yield PageContent(ContentStream(stream, None, []), placement.matrix, NOWHERE, placements=[placement])
