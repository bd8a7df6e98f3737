"""Measures what a renderer made of an HTML template, before pdfjob cleans it. Runs in the sandbox."""

from itertools import zip_longest

import numpy as np
from PIL import Image, ImageFilter

from pdfjob_documents.detect import Detector, context_free
from pdfjob_documents.pdf import files, pdfium
from pdfjob_documents.render.html import importing
from pdfjob_documents.render.steps import build_html_page
from pdfjob_documents.verify import objects
from pdfjob_documents.work import Measures, Work

with importing():
    from pdfjob_documents.render.html import wording

#: Pages are compared at this size and blurred, so that a shift of a millimetre or two hardly counts.
_THUMBNAIL, _BLUR = (210, 297), 2


def measure(work: Work, pdf: bytes, reference: bytes | None) -> Measures:
    page, redacted = build_html_page(work)
    detector = Detector(context_free(work.rules), redacted.terms, redacted.keep).after_layout()
    with files.parse_errors_as(1), files.open_pdf(pdf) as opened:
        in_objects = list(objects.find_leaks(opened, detector, redacted.terms, None))
        info = [key[1:40] for key in map(str, opened.trailer.get("/Info", {}).keys()) if key.isprintable()]
        metadata = tuple(sorted(info))
        if "/Metadata" in opened.Root:
            metadata += ("XMP",)
        pages = len(opened.pages)
    expected, printed = wording.extract_shown(page), wording.extract_printed(pdf)
    return Measures(
        pages=pages,
        words=len(wording.split_words(expected)),
        missing=wording.count_missing(expected, printed),
        likeness=_measure_likeness(pdf, reference) if reference else None,
        leftover=len(detector.find(printed)) + len(in_objects),
        metadata=metadata,
    )


def _draw_thumbnails(pdf: bytes) -> list[Image.Image]:
    with pdfium.open_document(pdf) as document:
        pictures = (page.render(scale=420 / max(page.get_size()), grayscale=True).to_pil() for page in document)
        return [each.convert("L").resize(_THUMBNAIL).filter(ImageFilter.GaussianBlur(_BLUR)) for each in pictures]


def _measure_likeness(pdf: bytes, reference: bytes) -> float:
    """Measure the share of the two files' ink that lies in the same place."""
    shared = total = 0
    for pair in zip_longest(
        _draw_thumbnails(pdf), _draw_thumbnails(reference), fillvalue=Image.new("L", _THUMBNAIL, 255)
    ):
        one, other = (255 - np.asarray(picture, dtype=np.int64) for picture in pair)
        shared, total = shared + 2 * int(np.minimum(one, other).sum()), total + int((one + other).sum())
    return shared / total if total else 1
