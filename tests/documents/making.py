"""Small PDFs and pictures that hold made-up personal data."""

import ctypes
import io
import zlib
from functools import cache

import pikepdf
import pypdfium2 as pdfium
import typst
from pikepdf import Dictionary, Name
from PIL import Image, ImageDraw, ImageFont
from pypdfium2 import raw

from pdfjob.resources.policy import DEFAULT_RULES
from pdfjob_documents.work import Work

NAME, EMAIL, SSN, PHONE = "Imogen Thackeray", "i.thack71@example.org", "529-47-8163", "(415) 555-0187"
CARD = "4539 1488 0343 6467"
SECRETS = (NAME, EMAIL, SSN, PHONE, CARD)
HEADING = "BT /F 14 Tf 40 260 Td (Rental application) Tj ET\n"


def work(*sources, terms=NAME, **changes):
    """Make a `Work` of PDFs or bytes, with the default rules and with `NAME` as its term unless others are given."""
    rules = changes.pop("rules", DEFAULT_RULES)
    return Work(tuple(saved(s) if isinstance(s, pikepdf.Pdf) else s for s in sources), rules, terms.encode(), **changes)


def saved(pdf, **options):
    """Save a PDF to bytes, with a fixed ID."""
    buffer = io.BytesIO()
    pdf.save(buffer, static_id=True, **options)
    return buffer.getvalue()


def standard(face="Helvetica"):
    """Make the dictionary of a standard font, which is not embedded."""
    return Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name(f"/{face}"), Encoding=Name.WinAnsiEncoding)


def line(text, x=40, y=200, font="F", size=12, state=""):
    """Write the operators that show a line of text. `state` is more operators, put before the text."""
    escaped = text.replace("(", r"\(").replace(")", r"\)")
    return f"q BT /{font} {size} Tf {state} {x} {y} Td ({escaped}) Tj ET Q\n"


class Doc:
    """A PDF whose pages are 400 by 300 points, start with a heading and share their resources."""

    def __init__(self):
        self.pdf = pikepdf.new()
        fonts = Dictionary(F=standard(), B=standard("Times-Bold"), M=standard("Courier"))
        self.resources = self.pdf.make_indirect(Dictionary(Font=fonts))

    def page(self, content="", **entries):
        """Add a page with the heading, this content and these entries, and return the PDF."""
        page = self.pdf.add_blank_page(page_size=(400, 300))
        page.Contents, page.Resources = self.stream(HEADING + content), self.resources
        for key, value in entries.items():
            page[f"/{key}"] = value
        return self.pdf

    def stream(self, data, **entries):
        return self.pdf.make_stream(data.encode("latin-1") if isinstance(data, str) else data, **entries)

    def add(self, category, name, value):
        """Add a named resource for all pages, and return it."""
        self.resources[f"/{category}"] = self.resources.get(f"/{category}", Dictionary())
        self.resources[f"/{category}"][f"/{name}"] = value
        return value

    def form(self, content, box=(0, 0, 400, 300), **entries):
        """Make a form XObject that shares the pages' resources."""
        return self.stream(content, Subtype=Name.Form, BBox=list(box), Resources=self.resources, **entries)

    def annotation(self, subtype, content=None, **entries):
        """Make an annotation, with `content` as its appearance if that is given."""
        if content:
            entries["AP"] = Dictionary(N=self.form(content, (0, 0, 300, 30)))
        return self.pdf.make_indirect(Dictionary(Subtype=Name(f"/{subtype}"), Rect=[40, 100, 340, 130], **entries))

    def image(self, picture, codec="Flate", **entries):
        """Make an image XObject of a Pillow picture. The codec is Flate, DCT, JPX or CCITTFax."""
        space = {"1": "DeviceGray", "L": "DeviceGray", "RGB": "DeviceRGB", "CMYK": "DeviceCMYK", "P": "DeviceGray"}
        if "ImageMask" not in entries:
            entries = {"ColorSpace": Name(f"/{space[picture.mode]}"), **entries}
        entries = {"BitsPerComponent": 1 if picture.mode == "1" else 8, **entries}
        image = self.stream(b"", Subtype=Name.Image, Width=picture.width, Height=picture.height, **entries)
        if codec == "CCITTFax":
            data = encoded(picture, "TIFF", compression="group4")
            tiff = Image.open(io.BytesIO(data))
            (start,), (length,) = tiff.tag_v2[273], tiff.tag_v2[279]  # StripOffsets and StripByteCounts
            parameters = Dictionary(K=-1, Columns=picture.width, Rows=picture.height, BlackIs1=True)
            image.write(data[start : start + length], filter=Name.CCITTFaxDecode, decode_parms=parameters)
        else:
            formats = {"DCT": "JPEG", "JPX": "JPEG2000"}
            data = encoded(picture, formats[codec]) if codec in formats else zlib.compress(picture.tobytes())
            image.write(data, filter=Name(f"/{codec}Decode"))
        return image

    def showing(self, image, matrix="320 0 0 120 40 80", before="", after=""):
        """Add a page that draws an image between the content `before` and `after`, and return the PDF."""
        self.add("XObject", "I", image)
        return self.page(f"{before} q {matrix} cm /I Do Q {after}")

    def type3(self, text, **drawn):
        """Add a font T for this text, whose glyphs are Helvetica's outlines unless they are given."""
        procedures, differences, widths = Dictionary(), [], [0] * 128
        for character in sorted(set(text)):
            path, width = outline(character)
            procedures[f"/g{ord(character)}"] = self.stream(f"{width} 0 d0 {drawn.get(character, path)}")
            differences += [ord(character), Name(f"/g{ord(character)}")]
            widths[ord(character)] = width
        font = Dictionary(Type=Name.Font, Subtype=Name.Type3, FontBBox=[0, -200, 1000, 900], CharProcs=procedures)
        font.FontMatrix, font.Encoding = [0.001, 0, 0, 0.001, 0, 0], Dictionary(Differences=differences)
        font.FirstChar, font.LastChar, font.Widths = 0, 127, widths
        font.Resources = Dictionary(Font=Dictionary(F=standard()))
        return self.add("Font", "T", self.pdf.make_indirect(font))

    def unicode_map(self, pairs):
        """Make a ToUnicode CMap. Each key of `pairs` is a code, as a character, and its value is the text claimed."""
        entries = "".join(f"<{ord(code):02x}><{text.encode('utf-16-be').hex()}>" for code, text in pairs.items())
        head = "/CIDInit /ProcSet findresource begin 12 dict begin begincmap 1 begincodespacerange <00> <ff>"
        return self.stream(f"{head} endcodespacerange {len(pairs)} beginbfchar {entries} endbfchar endcmap end end")


def simple(content, **entries):
    """Make a PDF of one page with this content."""
    return Doc().page(content, **entries)


@cache
def outline(character):
    """Return a Helvetica glyph as a filled path on a body of 1000, and its width."""
    with pdfium.PdfDocument.new() as document:
        font = raw.FPDFText_LoadStandardFont(document, b"Helvetica")
        path, x, y = raw.FPDFFont_GetGlyphPath(font, ord(character), 1), ctypes.c_float(), ctypes.c_float()
        parts, curve = [], 0
        for index in range(raw.FPDFGlyphPath_CountGlyphSegments(path) if path else 0):
            segment = raw.FPDFGlyphPath_GetGlyphPathSegment(path, index)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            kind = raw.FPDFPathSegment_GetType(segment)
            if kind == raw.FPDF_SEGMENT_BEZIERTO:
                curve += 1
                operator = "" if curve % 3 else "c"  # A curve comes as three points, and its operator follows the last.
            else:
                operator = "m" if kind == raw.FPDF_SEGMENT_MOVETO else "l"
            parts.append(f"{x.value * 1000:.0f} {y.value * 1000:.0f} {operator}")
        raw.FPDFFont_GetGlyphWidth(font, ord(character), 1000, x)
        raw.FPDFFont_Close(font)
    return " ".join([*parts, "f" if parts else ""]), round(x.value)


def outlined(text, x=40, y=200, size=12):
    """Write the operators that draw text as filled paths, which only OCR can read."""
    drawn, pen = [], 0
    for path, width in map(outline, text):
        drawn.append(f"q 1 0 0 1 {pen} 0 cm {path} Q")
        pen += width
    return f"q {size / 1000} 0 0 {size / 1000} {x} {y} cm {' '.join(drawn)} Q\n"


def typeset(text, font="Libertinus Serif"):
    """Typeset a page with a real embedded subset of a composite font."""
    source = (
        f'#set page(width: 400pt, height: 300pt)\n#set text(font: "{font}", size: 13pt)\nRental application\n\n{text}'
    )
    return pikepdf.open(io.BytesIO(typst.compile(source.encode(), ignore_system_fonts=True)))


def picture(*lines, mode="L", ink=0, paper=255, size=(960, 360), height=36):
    """Draw lines of text as a Pillow picture. The default is a salary statement with `NAME` and `SSN`."""
    lines = lines or ("Monthly salary statement", f"Applicant {NAME}", f"Number {SSN} on file")
    drawn = Image.new(mode, size, paper)
    for row, text in enumerate(lines):
        ImageDraw.Draw(drawn).text((height, height * (1 + 2 * row)), text, ink, ImageFont.load_default(height))
    return drawn


def encoded(drawn, format, **options):
    """Save a Pillow picture to bytes in this format."""
    buffer = io.BytesIO()
    drawn.save(buffer, format, **options)
    return buffer.getvalue()
