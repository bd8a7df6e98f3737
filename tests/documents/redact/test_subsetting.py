import contextlib
import io
import random

import pikepdf
import pytest
from fontTools.cffLib import CFFFontSet
from fontTools.misc import eexec
from fontTools.ttLib import TTFont
from fontTools.ttLib.tables._c_m_a_p import CmapSubtable
from pikepdf import Dictionary, Name

from pdfjob.resources.policy import Region, Rules
from pdfjob_documents import pipeline
from pdfjob_documents.pdf import fonts
from pdfjob_documents.redact.subsetting import dictionaries, programs
from pdfjob_documents.verify.fonts import SPARE, UNCUT
from tests.documents import embedding
from tests.documents.embedding import LETTERS, NAMES, embed
from tests.documents.making import Doc, line, saved, typeset, work

#: It holds the line at y=100, on the first page.
RULES = Rules(regions=(Region(box=(0, 170, 400, 220), pages=(1,)),))
PAGE = line("café", font="E", size=30) + line("QXZ", y=100, font="E")


def differences():
    pairs = zip(LETTERS, NAMES, strict=True)
    return Dictionary(Differences=[item for letter, name in pairs for item in (ord(letter), Name(f"/{name}"))])


FONTS = {
    "TrueType": lambda doc: embed(doc, "/TrueType", "/FontFile2", embedding.truetype(), Name.WinAnsiEncoding),
    "CID TrueType": lambda doc: embed(doc, "/CIDFontType2", "/FontFile2", embedding.truetype()),
    "CFF": lambda doc: embed(doc, "/Type1", "/FontFile3", embedding.cff(), differences(), Subtype=Name.Type1C),
    "CFF's own encoding": lambda doc: embed(doc, "/Type1", "/FontFile3", embedding.cff(), Subtype=Name.Type1C),
    "OpenType": lambda doc: embed(
        doc, "/Type1", "/FontFile3", embedding.cff(wrapped=True), differences(), Subtype=Name.OpenType
    ),
    "CFF by number": lambda doc: embed(doc, "/CIDFontType0", "/FontFile3", embedding.cff(), Subtype=Name.CIDFontType0C),
    "Type 1": lambda doc: embed(doc, "/Type1", "/FontFile", embedding.type1()),
}


def redact(*sources):
    return pipeline.redact_uploads(work(*sources, rules=RULES, terms=""), lambda _: None)


def sample(kind="TrueType"):
    doc = Doc()
    doc.add("Font", "E", FONTS[kind](doc))
    doc.page(PAGE)
    return doc


def embedded(pdf):
    return [item for item in pdf.objects if isinstance(item, Dictionary) and "/ToUnicode" in item]


def list_glyphs(font):
    """List what a font's program has outlines for: by name, or in TrueType by advance."""
    descriptor = dictionaries.find_descendant(font).FontDescriptor
    if "/FontFile2" in descriptor:
        program = TTFont(io.BytesIO(descriptor.FontFile2.read_bytes()))
        advances = {program["hmtx"][name][0] for name in program.getGlyphOrder()[1:]}
        whole = TTFont(io.BytesIO(embedding.truetype()))["hmtx"]
        characters = {chr(code) for table in getattr(program.get("cmap"), "tables", ()) for code in table.cmap}
        return {name for name in NAMES if whole[name][0] in advances} | (characters & set("QXZ"))
    if "/FontFile3" in descriptor:
        (program := CFFFontSet()).decompile(io.BytesIO(descriptor.FontFile3.read_bytes()), None)
        return set(program[0].charset[1:])
    header, _, secret = descriptor.FontFile.read_bytes().partition(b"eexec\n")
    text = header + eexec.decrypt(secret, 55665)[0]
    return {name for name in NAMES if f"/{name} ".encode() in text}


@pytest.mark.parametrize("kind", FONTS)
def test_an_edited_font_keeps_only_what_is_drawn_and_looks_the_same(kind, judge):
    source = saved(sample(kind).pdf)
    result = redact(source)
    assert not result.doubts
    before, after = (judge.page(data, dpi=100).crop((0, 90, 400, 160)) for data in (source, result.pdf))
    assert before.convert("L").getextrema()[0] == 0
    assert before.tobytes() == after.tobytes()
    assert "café" in judge.text(result.pdf)
    assert redact(source).pdf == result.pdf
    with pikepdf.open(io.BytesIO(result.pdf)) as pdf:
        (spec,) = embedded(pdf)
        assert {name for name in list_glyphs(spec) if not name.startswith("empty")} == {"a", "c", "f", "eacute"}
        assert {*fonts.load(spec).to_unicode.values()} == set("café")
        inner = dictionaries.find_descendant(spec)
        assert sum(map(bool, spec.get("/Widths", []))) + len(inner.get("/W", [])) // 2 == 4
        assert len(dictionaries.read_differences(spec)) in (0, 4)
        assert "/CharSet" not in inner.FontDescriptor
        assert not kind.startswith("CID") or b"<51>" not in spec.Encoding.read_bytes()
    assert "ABCDEF+" not in judge.stored(result.pdf)


def read_in_order_of_codes(font):
    return "".join(text for _, text in sorted(fonts.load(font).to_unicode.items()))


@pytest.mark.parametrize("face", ["Libertinus Serif", "DejaVu Sans Mono"])  # CID-keyed CFF, and TrueType
def test_codes_in_the_order_of_the_text_do_not_spell_what_was_removed(face, judge):
    source = typeset("#v(120pt) JQXZ\n\n#v(30pt) Z X Q", face)
    assert read_in_order_of_codes(*embedded(source)).endswith("JQXZ")
    result = redact(source)
    assert not result.doubts
    assert "".join(judge.text(result.pdf).split()) == "RentalapplicationZXQ"
    before, after = (judge.page(data, dpi=100).crop((0, 0, 400, 100)) for data in (saved(source), result.pdf))
    assert before.tobytes() == after.tobytes()
    with pikepdf.open(io.BytesIO(result.pdf)) as pdf:
        assert read_in_order_of_codes(*embedded(pdf)) == " QRXZaceilnopt"
        assert set(fonts.load(*embedded(pdf)).to_unicode) == set(range(1, 15))


def test_a_symbolic_truetype_font_gets_new_codes_also_in_a_form_that_inherits_it(judge):
    doc, program = Doc(), TTFont(io.BytesIO(embedding.truetype()))
    table = CmapSubtable.newSubtable(6)
    table.platformID, table.platEncID, table.language, table.cmap = 1, 0, 0, {1: "Z", 2: "Q", 3: "a", 4: "X"}
    program["cmap"].tables = [table]
    program.save(buffer := io.BytesIO())
    font = doc.add("Font", "E", embed(doc, "/TrueType", "/FontFile2", buffer.getvalue()))
    font.Widths, font.ToUnicode = [0, 540, 660, 500, 510], doc.unicode_map(dict(zip("\1\2\3\4", "ZQaX", strict=True)))
    doc.add("XObject", "X", doc.form("BT 40 220 Td <040301> Tj ET"))
    source = saved(doc.page("BT /E 20 Tf 40 100 Td <01020304> Tj ET /X Do"))
    result = redact(source)
    assert not result.doubts
    before, after = (judge.page(data, dpi=100).crop((0, 80, 400, 160)) for data in (source, result.pdf))
    assert before.convert("L").getextrema()[0] == 0
    assert before.tobytes() == after.tobytes()
    with pikepdf.open(io.BytesIO(result.pdf)) as pdf:
        assert fonts.load(*embedded(pdf)).to_unicode == {33: "X", 34: "Z", 35: "a"}


def test_a_type_1_font_loses_the_subroutines_of_removed_glyphs():
    with pikepdf.open(io.BytesIO(redact(sample("Type 1").pdf).pdf)) as pdf:
        secret = embedded(pdf)[0].FontDescriptor.FontFile.read_bytes().partition(b"eexec\n")[2]
    private = eexec.decrypt(secret, 55665)[0]
    # Five bytes are a subroutine that only returns, and those of the letters are numbered from 5.
    assert [letter for number, letter in enumerate(LETTERS, 5) if b"dup %d 5 RD" % number in private] == list(" QXZ")


def test_a_type_3_font_names_no_removed_glyph():
    doc = Doc()
    doc.type3("cafQXZ")
    result = redact(doc.page(line("caf", font="T") + line("QXZ", y=100, font="T")))
    with pikepdf.open(io.BytesIO(result.pdf)) as pdf:
        (font,) = (item for item in pdf.objects if isinstance(item, Dictionary) and "/CharProcs" in item)
        assert set(dictionaries.read_differences(font)) == set(b"caf")
        assert not result.doubts
        assert len(font.CharProcs) == sum(map(bool, font.Widths)) == 3


def test_a_glyph_stays_while_any_page_form_or_pattern_draws_it():
    doc = sample()
    doc.add("XObject", "X", doc.form(line("Q", font="E")))
    tile = {"PatternType": 1, "PaintType": 1, "TilingType": 1, "XStep": 400, "YStep": 300, "BBox": [0, 0, 400, 300]}
    doc.add("Pattern", "P", doc.stream(line("Z", y=50, font="E"), **tile, Resources=doc.resources))
    result = redact(doc.page("/X Do /Pattern cs /P scn 0 0 400 300 re f"))
    with pikepdf.open(io.BytesIO(result.pdf)) as pdf:
        assert list_glyphs(*embedded(pdf)) & set("QXZ") == set("QZ")
        assert not result.doubts


def test_an_unedited_font_is_cut_down_only_if_it_has_the_program_of_an_edited_one():
    other = Doc()
    other.add("Font", "E", FONTS["CID TrueType"](other))
    other.add("Font", "U", FONTS["CFF"](other))
    result = redact(sample().pdf, other.page(line("a", font="E") + line("a", y=50, font="U")))
    with pikepdf.open(io.BytesIO(result.pdf)) as pdf:
        assert sorted(len(list_glyphs(font)) for font in embedded(pdf)) == [1, 4, len(NAMES)]


@pytest.mark.parametrize(("module", "step"), [(programs, "replace_program"), (dictionaries, "trim")])
@pytest.mark.parametrize("kind", ["CID TrueType", "CFF", "Type 1"])
def test_the_verifier_finds_a_font_that_was_not_cut_down(kind, module, step, monkeypatch):
    monkeypatch.setattr(module, step, lambda *_: None)
    assert [(doubt.kind, doubt.is_leak) for doubt in redact(sample(kind).pdf).doubts] == [(SPARE, True)]


def test_a_font_that_cannot_be_cut_down_needs_a_review():
    doc = Doc()
    doc.add("Font", "E", embed(doc, "/Type1", "/FontFile3", embedding.cff()[:60], differences(), Subtype=Name.Type1C))
    assert [(doubt.kind, doubt.is_leak) for doubt in redact(doc.page(PAGE)).doubts] == [(UNCUT, False)]


@pytest.mark.parametrize("kind", ["TrueType", "CFF", "Type 1"])
def test_a_damaged_program_raises_only_the_subsetting_error(kind):
    doc, chance = Doc(), random.Random(kind)
    spec = FONTS[kind](doc)
    font, stream = fonts.load(spec), programs.find_program(spec)
    whole, cut = stream.read_bytes(), 0
    for _ in range(30):
        data = bytearray(whole)
        data[chance.randrange(min(len(data), 600))] = chance.randrange(256)
        stream.write(bytes(data))
        with contextlib.suppress(programs.SubsettingError):
            cut += programs.make_subset(font, spec, set(b"caf")) is not None
    assert cut
