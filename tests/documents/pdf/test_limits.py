"""Small files that would cost a great deal, in the real sandbox under a memory cap."""

import struct
import zlib

import pikepdf
import pytest
from pikepdf import Dictionary, Name

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.pdf import limits
from pdfjob_documents.sandbox import Sandbox
from tests.documents.making import Doc, encoded, line, picture, work

pytestmark = pytest.mark.slow


def deflated(piece, mebibytes):
    """Deflate many mebibytes of one byte.

    Blocks that are flushed in full can be repeated, so this costs one mebibyte's work.
    """
    compressor = zlib.compressobj()
    first, block = (
        compressor.compress(piece * (2**20 // len(piece))) + compressor.flush(zlib.Z_FULL_FLUSH) for _ in "12"
    )
    return first + block * (mebibytes - 1)


def content_of(doc, data):
    (pdf := doc.page()).pages[0].Contents.write(data, filter=Name.FlateDecode)
    return pdf


def inflating_font(doc):
    (program := doc.stream("")).write(deflated(b"\0", 2000), filter=Name.FlateDecode)
    doc.resources.Font.F.FontDescriptor = Dictionary(FontFile2=program)
    return doc.page()


def inflating_image(doc):
    (image := doc.image(picture())).write(deflated(b"\0", 2000), filter=Name.FlateDecode)
    return doc.showing(image)


def inflating_twice(doc):
    (pdf := doc.page()).pages[0].Contents.write(zlib.compress(deflated(b" ", 2000)), filter=[Name.FlateDecode] * 2)
    return pdf


def forms(doc, depth, fan):
    for level in range(depth):
        doc.add("XObject", f"X{level}", doc.form(f"/X{level + 1} Do " * fan))
    return doc.page("/X0 Do")


def huge_image(doc):
    image = doc.image(picture())
    image.Width = image.Height = 100_000
    return doc.showing(image)


def huge_png(_):
    data = encoded(picture(), "PNG")
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def jpeg_larger_than_its_dictionary(doc):
    image = doc.image(picture(), "DCT")
    data = image.read_raw_bytes()
    at = data.index(b"\xff\xc0") + 5
    image.write(data[:at] + struct.pack(">HH", 60_000, 60_000) + data[at + 4 :], filter=Name.DCTDecode)
    return doc.showing(image)


def wide_unicode_map(doc):
    doc.resources.Font.F.ToUnicode = doc.stream("1 beginbfrange <00000000> <ffffffff> <0041> endbfrange")
    return doc.page()


def many_pages(doc):
    for _ in range(1001):
        doc.pdf.add_blank_page()
    return doc.pdf


def heavy_on_every_page(doc):
    doc.add("XObject", "X", doc.form(line("a" * 900_000)))
    for _ in range(1000):
        doc.page("/X Do")
    return doc.pdf


COSTLY = {
    "one heavy stream on every page": (heavy_on_every_page, Reason.TOO_COMPLEX),
    "inflating content": (lambda doc: content_of(doc, deflated(b" ", 2000)), Reason.TOO_COMPLEX),
    "inflating twice": (inflating_twice, Reason.TOO_COMPLEX),
    "inflating font": (inflating_font, Reason.TOO_COMPLEX),
    "inflating image": (inflating_image, Reason.TOO_COMPLEX),
    "many operators": (lambda doc: content_of(doc, deflated(b"q Q ", 30)), Reason.TOO_COMPLEX),
    "many operands": (lambda doc: doc.page("1 " * 10_000_000 + "w"), Reason.TOO_COMPLEX),
    "many glyphs": (lambda doc: doc.page(line("a" * 20_000_000)), Reason.TOO_COMPLEX),
    "deep forms": (lambda doc: forms(doc, 200, 1), Reason.TOO_COMPLEX),
    "forms that multiply": (lambda doc: forms(doc, 12, 10), Reason.TOO_COMPLEX),
    "wide Unicode map": (wide_unicode_map, Reason.TOO_COMPLEX),
    "huge image": (huge_image, Reason.IMAGE_TOO_LARGE),
    "huge PNG": (huge_png, Reason.IMAGE_TOO_LARGE),
    "JPEG larger than its dictionary": (jpeg_larger_than_its_dictionary, Reason.IMAGE_TOO_LARGE),
    "many pages": (many_pages, Reason.TOO_MANY_PAGES),
}


async def test_what_would_cost_too_much_is_rejected_by_a_limit_and_not_by_the_cap(ocr):
    found = {}
    async with Sandbox(memory_bytes=2**30) as sandbox:
        for case, (make, _) in COSTLY.items():
            try:
                await sandbox.produce(work(make(Doc())), timeout=60)
            except Problem as problem:
                found[case] = problem.message if "memory" in problem.message else problem.reason
    assert found == {case: reason for case, (_, reason) in COSTLY.items()}


def test_a_stream_that_exhausts_memory_is_not_taken_for_a_broken_one():
    class Exhausting:
        def read_bytes(self, _):
            raise pikepdf.PdfError("object 7 0: error decoding stream data: std::bad_alloc")

    with pytest.raises(MemoryError):
        limits.decode_or_drop(Exhausting())


async def test_a_form_that_draws_itself_and_a_vast_page_are_no_trouble():
    doc = Doc()
    doc.add("XObject", "X", doc.form("/X Do"))
    async with Sandbox(memory_bytes=768 * 2**20) as sandbox:
        assert (await sandbox.produce(work(doc.page("/X Do", MediaBox=[0, 0, 200_000, 200_000])))).pages == 1
