"""Makes use of a PDF that viewers show although it breaks the format."""

import zlib
from contextlib import closing

import pikepdf
from pikepdf import Dictionary, Name

from pdfjob_documents.pdf import files, limits, syntax, values

#: A page that is redacted from its pixels is drawn at 200 dpi, and with at most this many of them along a side.
_SCALE, _LONGEST_SIDE = 200 / 72, 4000


def make_readable(data: bytes) -> bytes:
    """Give the file as it is if qpdf opens it, and otherwise as PDFium writes its pages."""
    try:
        with files.open_pdf(data) as pdf:
            if pdf.pages:
                return data
    except pikepdf.PdfError:
        pass
    from pdfjob_documents.pdf import pdfium

    return pdfium.rewrite(data)


def make_viewable(data: bytes) -> bytes:
    """Give a file that qpdf opens as it is if PDFium finds the same pages, and otherwise as qpdf writes it."""
    from pdfjob_documents.pdf import pdfium

    with files.open_pdf(data) as pdf:
        if pdfium.count_pages(data) == len(pdf.pages):
            return data
        rewritten = files.save(pdf)
        if pdfium.count_pages(rewritten) == len(pdf.pages):
            return rewritten
    return pdfium.rewrite(data)


def as_pictures(data: bytes) -> bytes:
    """Draw each page as a viewer shows it, for a file whose content cannot be followed.

    Raises MalformedError if a page that has content shows nothing, since its content would be lost without a word.
    """
    from pdfjob_documents.pdf import annotations, pdfium

    with files.open_pdf(data) as original:
        if annotations.stamp_covers(original):
            data = files.save(original)
    with pdfium.open_untrusted(data) as document, files.open_pdf(data) as original, pikepdf.new() as pdf:
        for index in range(len(document)):
            with closing(document[index]) as source:
                width, height = source.get_size()
                scale = min(_SCALE, _LONGEST_SIDE / max(width, height, 1))
                pixels = pdfium.draw_page(source, scale, grey=False)[..., :3]
            if pixels.min() == pixels.max() and not _is_meant_to_be_blank(original.pages[index].obj):
                raise files.MalformedError
            image = pdf.make_stream(b"", Subtype=Name.Image, Width=pixels.shape[1], Height=pixels.shape[0])
            image.ColorSpace, image.BitsPerComponent = Name.DeviceRGB, 8
            image.write(zlib.compress(pixels.tobytes(), 4), filter=Name.FlateDecode)
            page = Dictionary(Type=Name.Page, MediaBox=[0, 0, width, height])
            page.Resources = Dictionary(XObject=Dictionary(I=image))
            page.Contents = pdf.make_stream(syntax.format_numbers(width, 0, 0, height, 0, 0) + b"cm /I Do")
            pdf.pages.append(pikepdf.Page(pdf.make_indirect(page)))
        return files.save(pdf)


def _is_meant_to_be_blank(page: values.Value) -> bool:
    """Say whether a page's content can be read, and draws neither text nor a picture."""
    streams = [each for each in values.items(values.get(page, "/Contents")) if isinstance(each, pikepdf.Stream)]
    found = syntax.split_operators(b"\n".join(limits.decode(stream, limits.CONTENT_BYTES) for stream in streams))
    return found is not None and not any(operator in (b"BT", b"Do") for _, operator in found)
