"""Documents that each hide personal data in one way. Each function gets an empty `Doc` and returns the file."""

import io
import re

import pikepdf
from pikepdf import Array, Dictionary, Name, String
from PIL import ExifTags, Image, ImageChops, ImageDraw, ImageFont, ImageOps

from tests.documents.making import (
    CARD,
    EMAIL,
    HEADING,
    NAME,
    PHONE,
    SSN,
    encoded,
    line,
    outline,
    outlined,
    picture,
    saved,
    standard,
    typeset,
)

#: In text that stays on the page, between the words "before" and "after".
TEXT = {}
#: Where nothing else needs to stay.
ELSEWHERE = {}
#: In pixels, below the words "Monthly salary".
PIXELS = {}
#: In letters that only OCR can read, between the words "before" and "after".
SHAPES = {}

SENTENCE = f"before {SSN} after"


def _register(group):
    """Make a decorator that adds a function to a group, under the function's name."""
    return lambda make: group.setdefault(make.__name__, make)


def _add_content_case(name, content, group=TEXT):
    """Add a case whose page has this content."""
    group[name] = lambda doc: doc.page(content)


def _place_each(text, step, template, order=list):
    """Fill in the template for each character, `step` points apart, and join the results in the given order."""
    shown = [template.format(x=40 + step * n, glyph=glyph.encode().hex()) for n, glyph in enumerate(text)]
    return "".join(order(shown))


_GLYPH = "BT /M 10 Tf {x} 200 Td <{glyph}> Tj ET\n"
_BT = "BT /F 12 Tf 14 TL 40 200 Td"
_add_content_case("plain", line(f"before {NAME}, {EMAIL} after"))
_add_content_case("kerned", f"{_BT} [(before 52) 20 (9-4) -15 (7-81) 3 (63 after)] TJ ET")
_add_content_case("gaps_for_spaces", f"{_BT} [(before) -300 (Imogen) -300 (Thackeray) -300 (after)] TJ ET")
_add_content_case("tight_gaps", f"{_BT} [(before ) (by) -110 (Thackeray) -110 (today) ( after)] TJ ET")
_add_content_case(
    "tight_gaps_in_a_number", f"{_BT} [(before call) -110 (415) -110 (555) -110 (0187) -110 (now after)] TJ ET"
)
_add_content_case("touching_its_label", f"{_BT} (before Surname) Tj (Thackeray after) Tj ET")
_add_content_case("gaps_around_an_address", f"{_BT} [(before) -280 ({EMAIL}) -280 (after that)] TJ ET")
_add_content_case("gap_inside_an_address", f"{_BT} [(before i.thack7) -280 (1@example.org after)] TJ ET")
_add_content_case("hex_and_octal", f"{_BT} (before \\065\\062\\71-) Tj <34372d38 31 36 33> Tj ( af\\\nter) Tj ET")
_add_content_case("quote_operators", f"{_BT} (before Imogen) ' 2 0.5 (Thackeray after) \" ET")
_add_content_case("spaced_and_stretched", line(SENTENCE, state="1 Tc 4 Tw 70 Tz 3 Ts"))
_add_content_case("letter_spaced", line("before", y=220) + line(SSN, state="9 Tc") + line("after", y=180))
_add_content_case("font_changes", f"{_BT} (before 529-) Tj /B 12 Tf (47-81) Tj /M 11 Tf (63 after) Tj ET")
_add_content_case("hyphenated", f"{_BT} (before Thack-) Tj T* (eray after) Tj ET")
_add_content_case("glyph_by_glyph", _place_each(SENTENCE, 6, _GLYPH))
_add_content_case("glyphs_by_matrix", f"BT /M 5 Tf {_place_each(SENTENCE, 6, '2 0 0 2 {x} 200 Tm <{glyph}> Tj ')} ET")
_add_content_case(
    "glyphs_with_gaps",
    f"BT /M 9 Tf 34 200 Td {_place_each(SENTENCE, 6, '5.7 0 Td <{glyph}>Tj ')} 0 -20 Td (Rental) Tj ET",
)
_add_content_case("backwards", _place_each(SENTENCE, 6, _GLYPH, reversed))
_add_content_case("shuffled", _place_each(SENTENCE, 6, _GLYPH, lambda shown: shown[::3] + shown[1::3] + shown[2::3]))
_add_content_case("relative_moves", f"BT /M 10 Tf 34 200 Td {_place_each(SENTENCE, 6, '6 0 Td <{glyph}> Tj ')} ET")
_add_content_case(
    "backwards_in_one_operator", "BT /M 10 Tf 40 200 Td [(before ) -3000 (7-8163 after) 10200 (529-4)] TJ ET"
)
_add_content_case(
    "overprinted", _place_each(SENTENCE, 6, "BT /M 10 Tf {x} 200 Td <{glyph}> Tj ET BT {x}.3 200 Td <{glyph}> Tj ET\n")
)
_add_content_case("comb", line("before", y=220) + _place_each(CARD.replace(" ", ""), 18, _GLYPH) + line("after", y=180))
_add_content_case("slanted", f"0.8 0.6 -0.6 0.8 100 -100 cm {line(SENTENCE)}")
_add_content_case("upside_down", f"-1 0 0 -1 400 300 cm {line(SENTENCE)}")
_add_content_case("negative_size", line(SENTENCE, x=300, size=-12))
_add_content_case("scaled_by_matrix", f"BT /F 1 Tf 12 0 0 12 40 200 Tm ({SENTENCE}) Tj ET")
_add_content_case("nested_brackets", f"{_BT} (before (((({SSN})))) after) Tj ET")
_add_content_case("unbalanced", f"Q Q q q 2 0 0 2 0 0 cm BT /F 6 Tf 20 100 Td ({SENTENCE}) Tj")
_add_content_case("under_a_watermark", line("before after", y=200) + "0.8 g " + line(NAME, y=190, size=40))
_add_content_case(
    "wrapped_in_a_table_cell",
    line("before") + line("(415)", 140) + line("after", 260) + line("x", y=186) + line("555-0187", 140, 186),
)

_add_content_case(
    "split_by_invisible_letters", line("before 529-4") + line("xx", 108, state="3 Tr") + line("7-8163 after", 108.1)
)
_add_content_case(
    "tight_spaces", line("before", font="M", size=10) + line("Imogen", 77.2, font="M", size=10) + line("after", 130)
)
_add_content_case("address_wrapped", f"{_BT} (before i.thack71@exam) Tj T* (ple.org after) Tj ET")

_add_content_case("invisible", line(SSN, state="3 Tr"), ELSEWHERE)
_add_content_case("white", line(SSN, state="1 g"), ELSEWHERE)
_add_content_case("as_a_clip", line(SSN, state="7 Tr"), ELSEWHERE)
_add_content_case("covered", line(SSN) + "30 190 200 30 re f", ELSEWHERE)
_add_content_case("clipped_away", "0 0 1 1 re W n " + line(SSN), ELSEWHERE)
_add_content_case("off_the_page", line(SSN, -900, 5000), ELSEWHERE)
_add_content_case("tiny", line(SSN, size=0.001), ELSEWHERE)
_add_content_case("size_zero", line(SSN, size=0), ELSEWHERE)
_add_content_case("width_zero", line(SSN, state="0 Tz"), ELSEWHERE)
_add_content_case("missing_font", line(SSN, font="Nowhere"), ELSEWHERE)
_add_content_case("comment", f"% {SSN}\n", ELSEWHERE)
_add_content_case(
    "stray_operands", f"({SSN}) q ({EMAIL}) 1 w BX ({NAME}) unknown EX ({PHONE}) (x) BT /F 9 Tf ET Q", ELSEWHERE
)
_add_content_case("marked_content", f"/Span <</Alt ({SSN}) /E ({EMAIL})>> BDC EMC /Note <</T ({NAME})>> DP", ELSEWHERE)
_add_content_case(
    "replacement_text", f"/Span <</ActualText <feff{SSN.encode('utf-16-be').hex()}>>> BDC {line('x')} EMC", ELSEWHERE
)
_add_content_case("behind_replacement_text", f"/Span <</ActualText (nothing)>> BDC {line(SSN)} EMC", ELSEWHERE)
_add_content_case(
    "replacement_text_in_pieces",
    "".join(f"/Span <</ActualText ({c})>> BDC {line('x', 40 + 6 * n)} EMC\n" for n, c in enumerate(SSN)),
    ELSEWHERE,
)


@_register(TEXT)
def split_between_streams(doc):
    pdf = doc.page()
    pdf.pages[0].Contents = Array(map(doc.stream, [f"{HEADING} {_BT} (before 529-4) Tj", "(7-8163 after)", "Tj ET"]))
    return pdf


@_register(TEXT)
def nested_forms(doc):
    doc.add("XObject", "Inner", doc.form("BT 0 0 Td (7-8163 after) Tj ET", Matrix=[1, 0, 0, 1, 72, 0]))
    doc.add("XObject", "Outer", doc.form("BT /M 10 Tf (before 529-4) Tj ET /Inner Do"))
    return doc.page("1 0 0 1 40 200 cm /Outer Do")


@_register(TEXT)
def font_from_the_graphics_state(doc):
    doc.add("ExtGState", "G", Dictionary(Font=[doc.pdf.make_indirect(standard()), 12]))
    return doc.page(f"/G gs BT 40 200 Td ({SENTENCE}) Tj ET")


@_register(TEXT)
def own_encoding(doc):
    font = doc.add("Font", "E", standard())
    names = [
        Name(f"/{name}") for name in ["five", "two", "nine", "hyphen", "four", "seven", "eight", "one", "six", "three"]
    ]
    font.Encoding = Dictionary(BaseEncoding=Name.WinAnsiEncoding, Differences=[65, *names])
    return doc.page(line("before ABCDEFDGHIJ after", font="E"))


@_register(TEXT)
def type3_font(doc):
    doc.type3(SENTENCE).ToUnicode = doc.unicode_map({character: character for character in SENTENCE})
    return doc.page(line(SENTENCE, font="T"))


@_register(TEXT)
def composite_font(doc):
    return typeset(f'before #"{EMAIL}" of IMÖGEN, _{SSN}_ after')


@_register(TEXT)
def vertical_writing(doc):
    collection = Dictionary(Registry="Adobe", Ordering="Japan1", Supplement=2)
    inner = Dictionary(Type=Name.Font, Subtype=Name.CIDFontType0, BaseFont=Name.Mincho, CIDSystemInfo=collection)
    font = Dictionary(Type=Name.Font, Subtype=Name.Type0, BaseFont=Name.Mincho, DescendantFonts=[inner])
    font.Encoding = Name("/UniJIS-UCS2-V")
    doc.add("Font", "V", font)
    return doc.page(f"BT /V 8 Tf 300 240 Td <{SENTENCE.encode('utf-16-be').hex()}> Tj ET")


@_register(TEXT)
def rotated_and_cropped_page(doc):
    return doc.page(line(SENTENCE), Rotate=270, CropBox=[20, 30, 380, 290])


@_register(TEXT)
def owner_password(doc):
    buffer = io.BytesIO()
    doc.page(line(SENTENCE)).save(buffer, encryption=pikepdf.Encryption(owner="x", user=""))
    return buffer.getvalue()


@_register(TEXT)
def stamp(doc):
    return doc.page(Annots=[doc.annotation("Stamp", line(SENTENCE, 2, 8), Contents=EMAIL, T=NAME)])


@_register(TEXT)
def free_text_without_appearance(doc):
    return doc.page(Annots=[doc.annotation("FreeText", Contents=SENTENCE, DA="/Helv 12 Tf")])


@_register(TEXT)
def field_with_appearance(doc):
    field = doc.annotation("Widget", line(SENTENCE, 2, 8), FT=Name.Tx, T=NAME, V=SENTENCE, DV=EMAIL, TU=PHONE)
    doc.pdf.Root.AcroForm = Dictionary(Fields=[field], XFA=doc.stream(f"<data>{CARD}</data>"))
    return doc.page(Annots=[field])


@_register(TEXT)
def field_without_appearance(doc):
    parent = doc.pdf.make_indirect(Dictionary(FT=Name.Tx, T="n", V=SENTENCE))
    parent.Kids = [doc.annotation("Widget", Parent=parent)]
    doc.pdf.Root.AcroForm = Dictionary(Fields=[parent], NeedAppearances=True, DA="/F 12 Tf", DR=doc.resources)
    return doc.page(Annots=parent.Kids)


@_register(ELSEWHERE)
def hidden_annotation_and_other_states(doc):
    box = doc.annotation("Widget", FT=Name.Btn, AS=Name.Off, Opt=[EMAIL])
    box.AP = Dictionary(N=Dictionary(Off=doc.form(""), Yes=doc.form(line(SSN))), D=doc.form(line(PHONE)))
    return doc.page(Annots=[box, doc.annotation("Stamp", line(NAME, 2, 8), F=2)])


@_register(ELSEWHERE)
def links_and_notes(doc):
    link = doc.annotation("Link", A=Dictionary(S=Name.URI, URI=f"mailto:{EMAIL.replace('@', '%40')}"))
    return doc.page(Annots=[link, doc.annotation("Text", Contents=SSN, T=NAME), doc.annotation("Square", RC=PHONE)])


@_register(ELSEWHERE)
def document_parts(doc):
    pdf = doc.page(AA=Dictionary(O=Dictionary(S=Name.JavaScript, JS=f"'{SSN}'")), Private=PHONE)
    pdf.docinfo["/Author"] = NAME
    pdf.Root.Metadata = doc.stream(f"<x:xmpmeta><dc:creator>{EMAIL}</dc:creator></x:xmpmeta>", Subtype=Name.XML)
    pdf.Root.Outlines = Dictionary(First=Dictionary(Title=NAME))
    pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(P=SSN)])
    pdf.Root.StructTreeRoot = Dictionary(K=Dictionary(S=Name.Figure, Alt=NAME))
    pdf.attachments["notes.txt"] = CARD.encode()
    return saved(pdf, fix_metadata_version=False)


@_register(ELSEWHERE)
def private_entries_of_resources(doc):
    doc.resources.Font.F.Owner = NAME
    doc.add("XObject", "Imogen_Thackeray", doc.form("", PieceInfo=Dictionary(A=SSN), Metadata=doc.stream(EMAIL)))
    tint = Dictionary(FunctionType=2, Domain=[0, 1], N=1, Note=PHONE)
    doc.add("ColorSpace", "C", Array([Name.Separation, Name(f"/{SSN}"), Name.DeviceGray, tint]))
    return doc.page("/Imogen_Thackeray Do /C cs")


@_register(ELSEWHERE)
def undrawn_form(doc):
    doc.add("XObject", "Unused", doc.form(line(SSN)))
    return doc.page()


@_register(ELSEWHERE)
def hidden_layer(doc):
    layer = doc.add("Properties", "L", doc.pdf.make_indirect(Dictionary(Type=Name.OCG, Name=NAME)))
    doc.pdf.Root.OCProperties = Dictionary(OCGs=[layer], D=Dictionary(OFF=[layer]))
    doc.add("XObject", "X", doc.form(line(EMAIL, y=150), OC=layer))
    return doc.page(f"/OC /L BDC {line(SSN)} {outlined(PHONE, y=100)} EMC /X Do")


@_register(ELSEWHERE)
def tiling_pattern(doc):
    tile = doc.form(line(SSN, 2, 8), (0, 0, 100, 30), PatternType=1, PaintType=1, TilingType=1, XStep=100, YStep=30)
    del tile["/Subtype"]
    doc.add("Pattern", "P", tile)
    return doc.page("/Pattern cs /P scn 0 0 400 200 re f")


@_register(ELSEWHERE)
def soft_mask(doc):
    group = doc.form("1 g " + line(SSN), Group=Dictionary(S=Name.Transparency, CS=Name.DeviceGray))
    doc.add("ExtGState", "G", Dictionary(SMask=Dictionary(S=Name.Luminosity, G=group)))
    return doc.page("/G gs 0 0 400 240 re f")


@_register(ELSEWHERE)
def text_inside_a_glyph(doc):
    doc.type3("ab", a=line(SSN, 0, 0, size=1000), b=line(EMAIL, 0, 0, size=1000))
    return doc.page(line("a", font="T"))


@_register(ELSEWHERE)
def one_code_for_a_whole_value(doc):
    doc.add("Font", "U", standard()).ToUnicode = doc.unicode_map({"x": SSN, "y": EMAIL})
    return doc.page(line("x", font="U"))


@_register(ELSEWHERE)
def earlier_revision(doc):
    """Append an incremental update that replaces the page's content, and leaves the old stream in the file."""
    first = saved(doc.page(line(SSN)), compress_streams=False)
    with pikepdf.open(io.BytesIO(first)) as pdf:
        number, root, size = pdf.pages[0].Contents.objgen[0], pdf.Root.objgen[0], pdf.trailer.Size
    update = f"{number} 0 obj <</Length {len(HEADING)}>> stream\n{HEADING}\nendstream endobj\n"
    previous = int(re.findall(rb"startxref\s+(\d+)", first)[-1])
    table = f"xref\n{number} 1\n{len(first):010} 00000 n \ntrailer <</Root {root} 0 R /Size {size} /Prev {previous}>>"
    return first + f"{update}{table}\nstartxref\n{len(first) + len(update)}\n%%EOF\n".encode()


@_register(ELSEWHERE)
def jpeg_metadata(doc):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = NAME
    plain = Image.new("L", (40, 40), 200)
    image = doc.image(plain, "DCT")
    image.write(encoded(plain, "JPEG", exif=exif, comment=SSN) + EMAIL.encode(), filter=Name.DCTDecode)
    return doc.showing(image)


def _add_image_case(name, make, matrix="320 0 0 120 40 80", **around):
    """Add a case whose page draws the image that `make` returns."""
    PIXELS[name] = lambda doc: doc.showing(make(doc), matrix, **around)


def _make_indexed(doc):
    """Make the default picture as an image with a palette, at four bits a pixel."""
    drawn = picture(mode="RGB", ink=(20, 20, 120), paper=(250, 240, 200)).quantize(16)
    space = Array([Name.Indexed, Name.DeviceRGB, 15, String(bytes(drawn.getpalette()[:48]))])
    image = doc.image(drawn, ColorSpace=space, BitsPerComponent=4)
    image.write(drawn.tobytes("raw", "P;4"))
    return image


def _make_sixteen_bits(doc):
    """Make the default picture at 16 bits a sample. Doubling its width repeats each byte."""
    image = doc.image(picture(), BitsPerComponent=16)
    image.write(picture().resize((1920, 360), 0).tobytes())
    return image


_black = Image.new("RGB", (4, 4))
_add_image_case("grey", lambda doc: doc.image(picture()))
_add_image_case("jpeg", lambda doc: doc.image(picture(mode="RGB", ink=(0, 0, 90), paper=(255, 240, 220)), "DCT"))
_add_image_case("cmyk_jpeg", lambda doc: doc.image(picture().convert("CMYK"), "DCT", Decode=[1, 0] * 4))
_add_image_case("cmyk", lambda doc: doc.image(picture(mode="CMYK", ink=(0, 0, 0, 255), paper=(30, 0, 0, 0))))
_add_image_case("jpeg_2000", lambda doc: doc.image(picture(), "JPX"))
_add_image_case("fax", lambda doc: doc.image(picture(mode="1", paper=1), "CCITTFax"))
_add_image_case("indexed", _make_indexed)
_add_image_case("sixteen_bits", _make_sixteen_bits)
_add_image_case("decoded_in_reverse", lambda doc: doc.image(ImageOps.invert(picture()), Decode=[1, 0]))
_add_image_case("light_on_dark", lambda doc: doc.image(picture(ink=230, paper=40)))
_add_image_case("faint", lambda doc: doc.image(picture(ink=225)))
_add_image_case("screenshot", lambda doc: doc.image(picture(size=(320, 120), height=12)))
_add_image_case("stencil", lambda doc: doc.image(picture(mode="1", paper=1), ImageMask=True))
_add_image_case("in_the_soft_mask", lambda doc: doc.image(_black, SMask=doc.image(ImageOps.invert(picture()))))
_add_image_case(
    "in_the_mask", lambda doc: doc.image(_black, Mask=doc.image(picture(mode="1", paper=1), ImageMask=True))
)
_add_image_case("stored_bottom_up", lambda doc: doc.image(ImageOps.flip(picture())), "320 0 0 -120 40 200")
_add_image_case("stored_sideways", lambda doc: doc.image(picture().rotate(90, expand=True)), "0 -120 320 0 40 200")
_add_image_case("stretched", lambda doc: doc.image(picture().resize((960, 180))))
_add_image_case(
    "with_a_misread_text_layer", lambda doc: doc.image(picture()), after=line("S29-4?-B163", 102, 128, state="3 Tr")
)


@_register(PIXELS)
def inline_image(doc):
    data = encoded(picture(), "JPEG").hex()
    return doc.page(f"320 0 0 120 40 80 cm BI /W 960 /H 360 /CS /G /BPC 8 /F [/AHx /DCT] ID {data}> EI")


@_register(PIXELS)
def cut_in_strips(doc):
    for n in range(30):
        doc.add("XObject", f"S{n}", doc.image(picture().crop((0, 12 * n, 960, 12 * n + 12))))
    return doc.page("".join(f"q 320 0 0 4 40 {196 - 4 * n} cm /S{n} Do Q\n" for n in range(30)))


@_register(PIXELS)
def in_layers_that_each_hold_half(doc):
    stripes = Image.frombytes("1", (960, 360), (b"\xff" * 3 + b"\0" * 3) * 20 * 360)
    for name, hide in ("A", stripes), ("B", ImageChops.invert(stripes)):
        doc.add("XObject", name, doc.image(ImageChops.logical_or(picture(mode="1", paper=1), hide), ImageMask=True))
    return doc.page("320 0 0 120 40 80 cm /A Do /B Do")


@_register(PIXELS)
def in_a_stamp(doc):
    doc.add("XObject", "I", doc.image(picture()))
    annotation = doc.annotation("Stamp", "300 0 0 30 0 0 cm /I Do")
    annotation.Rect = [40, 80, 360, 200]
    return doc.page(Annots=[annotation])


@_register(PIXELS)
def in_a_pattern(doc):
    doc.add("XObject", "I", doc.image(picture()))
    tile = doc.form("320 0 0 120 40 80 cm /I Do", PatternType=1, PaintType=1, TilingType=1, XStep=400, YStep=300)
    doc.add("Pattern", "P", tile)
    return doc.page("/Pattern cs /P scn 40 80 320 120 re f")


_add_content_case("outlines", outlined(SENTENCE), SHAPES)
_add_content_case("outlines_on_a_button", f"0 0 0.5 rg 30 190 200 30 re f 1 g {outlined(SENTENCE)}", SHAPES)
_add_content_case("half_outlines", line("before 529-4") + outlined("7-8163 after", x=108.1), SHAPES)


def _add_wrong_map_case(name, change):
    """Add a case whose font's ToUnicode map gives `change(character)` for each character."""

    def make(doc):
        font = doc.add("Font", "U", standard())
        font.ToUnicode = doc.unicode_map({character: change(character) for character in SENTENCE})
        return doc.page(line(SENTENCE, font="U"))

    SHAPES[name] = make


_add_wrong_map_case("map_shifted_by_one", lambda character: chr(ord(character) + 1))
_add_wrong_map_case("map_wrong_for_digits", lambda character: "x" if character.isdigit() else character)
_add_wrong_map_case("map_wrong_for_one_digit", lambda character: "k" if character == "4" else character)
_add_wrong_map_case("map_to_private_use", lambda character: chr(0xF000 + ord(character)))
_add_wrong_map_case("map_to_chinese", lambda character: chr(0x4E00 + ord(character)))
_add_wrong_map_case("map_to_spaces", lambda character: " ")


@_register(SHAPES)
def no_map(doc):
    pdf = typeset(SENTENCE)
    for font in pdf.pages[0].Resources.Font.values():
        del font["/ToUnicode"]
    return pdf


@_register(SHAPES)
def type3_glyphs_that_are_forms(doc):
    font = doc.type3(SENTENCE, **{character: f"/X{ord(character)} Do" for character in SENTENCE})
    forms = {f"/X{ord(c)}": doc.form(outline(c)[0], (0, -300, 1000, 1000)) for c in SENTENCE}
    font.Resources.XObject, font.ToUnicode = Dictionary(forms), doc.unicode_map(dict.fromkeys(SENTENCE, "x"))
    return doc.page(line(SENTENCE, font="T"))


@_register(SHAPES)
def type3_glyphs_that_are_bitmaps(doc):
    def bitmap(character):
        drawn = Image.new("1", (80, 80), 1)
        ImageDraw.Draw(drawn).text((0, 60), character, 0, face, "ls")
        return f"1000 0 0 1000 0 -250 cm BI /W 80 /H 80 /IM true /F /AHx ID {drawn.tobytes().hex()}> EI"

    face = ImageFont.load_default(72)
    font = doc.type3(SENTENCE, **{character: bitmap(character) for character in SENTENCE})
    font.ToUnicode = doc.unicode_map(dict.fromkeys(SENTENCE, "x"))
    return doc.page(line(SENTENCE, font="T"))


@_register(SHAPES)
def type3_glyphs_under_other_codes(doc):
    codes = {character: chr(97 + n) for n, character in enumerate(dict.fromkeys(SENTENCE))}
    font = doc.type3(SENTENCE)
    font.Encoding.Differences = [97, *(Name(f"/g{ord(character)}") for character in codes)]
    font.FirstChar, font.LastChar, font.Widths = 97, 96 + len(codes), [font.Widths[ord(c)] for c in codes]
    return doc.page(line("".join(map(codes.get, SENTENCE)), font="T"))
