"""Opens what was uploaded. A source's type comes from its bytes, and a picture is opened as a PDF that shows it."""

import re
import struct
import zlib

from pdfjob.resources.policy import Limits
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.pdf import limits
from pdfjob_documents.pdf.files import open_pdf, parse_errors_as
from pdfjob_documents.sources import repair
from pdfjob_documents.work import Probe

PDF = "application/pdf"

_TYPES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/tiff": rb"II[*+]\0|MM\0[*+]",
    "image/heic": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1(?!.{0,24}avif))",
    PDF: rb".{0,1024}?%PDF-",
}
_OTHERS = {
    "a web page or XML": rb"(?:\xef\xbb\xbf)?\s*<",
    "JSON": rb"(?:\xef\xbb\xbf)?\s*[\[{]",
    "a ZIP archive or an office document": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "a picture in another format": rb"GIF8|RIFF....WEBP|BM....\0\0|....ftyp",
    "of an unknown type": rb"",
}
#: What Pillow raises on a picture that is damaged.
_DECODER_ERRORS = (OSError, SyntaxError, EOFError, ValueError, OverflowError, struct.error, zlib.error)


def detect_media_type(number: int, data: bytes) -> str:
    """Tell a source's type from its first bytes. Raise a Problem if it is empty or of a type that is not taken."""
    if not data:
        raise Problem(Reason.EMPTY_FILE, source=number)
    for name, start in _TYPES.items():
        if re.match(start, data, re.DOTALL):
            return name
    found = next(name for name, start in _OTHERS.items() if re.match(start, data, re.DOTALL))
    raise Problem(Reason.UNSUPPORTED_TYPE, source=number, found=found)


def probe(sources: tuple[bytes, ...], most: Limits) -> Probe:
    """Find the sources' types, count their pages and images, and check those against the limits."""
    types, pages, images = [], 0, 0
    for number, data in enumerate(sources, 1):
        types.append(detect_media_type(number, data))
        with parse_errors_as(number, *(() if types[-1] == PDF else _DECODER_ERRORS)):
            if types[-1] == PDF:
                own_pages, sizes = _measure_pdf(number, data)
            else:
                from pdfjob_documents.sources import image

                sizes = image.measure(number, data, most)
                own_pages = len(sizes)
        for size in sizes:
            limits.check_pixels(*size, most.max_image_pixels)
        pages, images = pages + own_pages, images + len(sizes)
        if pages > most.max_pages:
            raise Problem(Reason.TOO_MANY_PAGES, limit=most.max_pages)
    return Probe(tuple(types), pages, images)


def _measure_pdf(number: int, data: bytes) -> tuple[int, list[tuple[int, int]]]:
    """Count a PDF's pages, and list the sizes of its images. Refuse a file that was cut short."""
    # A parser would make do with the pages that are there, or with an earlier revision.
    end = max(data.rfind(b"%%EOF"), data.rfind(b"startxref"))
    if end < 0 or re.compile(rb"\s\d{1,10}\s{1,4}obj").search(data, end):
        raise Problem(Reason.TRUNCATED_FILE, source=number)
    with open_pdf(repair.make_readable(data)) as pdf:
        if not pdf.pages:
            raise Problem(Reason.DAMAGED_FILE, source=number)
        return len(pdf.pages), [limits.size(item) for item in pdf.objects if limits.is_image(item)]


def as_pdf(number: int, data: bytes) -> bytes:
    """Give a source as a PDF that both qpdf and PDFium open."""
    if detect_media_type(number, data) == PDF:
        with parse_errors_as(number):
            return repair.make_viewable(repair.make_readable(data))
    from pdfjob_documents.sources import image

    with parse_errors_as(number, *_DECODER_ERRORS):
        return image.as_pdf(data)
