import io
import re
from itertools import pairwise

import pikepdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageChops

from pdfjob.resources.policy import Region, Rules
from pdfjob_documents.api import check, produce
from tests.documents.hiding import ELSEWHERE, SENTENCE, TEXT
from tests.documents.judge import fold
from tests.documents.making import SECRETS, SSN, Doc, line, outlined, simple, typeset, work

pytestmark = pytest.mark.usefixtures("ocr")


def content_of(pdf):
    with pikepdf.open(io.BytesIO(pdf)) as opened:
        return opened.pages[0].Contents.read_bytes().decode("latin-1")


@pytest.mark.parametrize("case", TEXT)
def test_text_goes_and_its_neighbours_stay_in_place(case, judge):
    source = work(TEXT[case](Doc()))
    document = produce(source)
    assert document.findings
    assert not judge.leaks(document.pdf)
    if case != "vertical_writing":  # poppler has no font for it
        assert set("beforeafter") <= set(judge.text(document.pdf, "-raw").replace("Rental application", ""))
    if "without_appearance" not in case and case != "slanted":
        kept = {word for word in judge.words(source.sources[0]) if word[0] in ("Rental", "before", "after")}
        assert kept <= judge.words(document.pdf)


@pytest.mark.parametrize("case", ELSEWHERE)
def test_what_is_not_plainly_shown_goes_too(case, judge):
    pdf = produce(work(ELSEWHERE[case](Doc()))).pdf
    assert not judge.leaks(pdf)
    assert "Rental application" in judge.text(pdf)


@pytest.mark.parametrize("case", TEXT | ELSEWHERE)
def test_check_finds_it_in_the_source(case):
    assert any(doubt.is_leak for doubt in check(work((TEXT | ELSEWHERE)[case](Doc()))))


@pytest.mark.parametrize(
    ("content", "is_found"),
    [
        (line("Witness Brown") + "30 190 200 30 re f", True),
        ("30 190 200 30 re f " + line("Witness Brown"), True),
        ("30 190 200 30 re f " + line("Witness Brown", state="1 g"), False),
        (line("Witness Brown") + "30 203 200 1 re f", False),
    ],
    ids=["covered", "black on black", "white on black", "struck through"],
)
def test_check_finds_any_text_under_a_painted_box(content, is_found):
    assert [doubt.kind for doubt in check(work(simple(content)))] == ["text under a painted box"] * is_found


def test_a_finding_says_where_and_what_kind():
    (finding,) = produce(work(simple(line(SSN, 100, 200, "M", 10)))).findings
    assert (finding.page, finding.kind, finding.box) == (1, "ssn", (100, 92, 166, 102))


def test_a_black_box_marks_the_place(judge):
    page = judge.page(produce(work(simple(line(SSN, 100, 200, "M", 10)))).pdf)
    assert page.crop((101, 93, 165, 101)).convert("L").getextrema() == (0, 0)


def test_a_watermark_leaves_no_box_over_the_text_that_it_crossed(judge):
    pdf = produce(work(TEXT["under_a_watermark"](Doc()))).pdf
    assert not ImageChops.difference(
        judge.page(pdf), judge.page(work(simple(line("before after"))).sources[0])
    ).getbbox()


@pytest.mark.parametrize("case", ["plain", "relative_moves", "glyph_by_glyph"])
def test_the_width_of_each_removed_glyph_is_not_left_behind(case):
    content = content_of(produce(work(TEXT[case](Doc()))).pdf)
    assert len(re.findall(r"T[dm]", content)) <= len("before  after") + 2
    assert not re.search(r"\d -\d+[\d. -]*[<\]].*TJ", content)


def test_the_unicode_map_forgets_the_removed_characters():
    with pikepdf.open(io.BytesIO(produce(work(typeset(SENTENCE))).pdf)) as pdf:
        (font,) = pdf.pages[0].Resources.Font.values()
        mapped = {
            bytes.fromhex(code).decode("utf-16-be")
            for code in re.findall(r"><(\w+)>", font.ToUnicode.read_bytes().decode())
        }
    assert set("before") <= mapped
    assert not mapped & set(SSN)


def test_the_same_work_gives_the_same_bytes():
    source = work(typeset(SENTENCE), TEXT["stamp"](Doc()))
    assert produce(source).pdf == produce(source).pdf


def test_sources_are_joined_in_order(judge):
    document = produce(work(simple(line("first")), simple(line(f"second {SSN}"))))
    assert re.findall("first|second", judge.text(document.pdf)) == ["first", "second"]
    assert (document.pages, [finding.page for finding in document.findings]) == (2, [2])


def test_text_from_right_to_left_is_found(judge):
    document = produce(work(typeset("שלום אביגיל כהן תודה"), terms="אביגיל"))
    assert "אביגיל" not in judge.text(document.pdf)
    assert "תודה" in judge.text(document.pdf)


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_region_is_where_a_reader_sees_it(turn, judge):
    content = line("inside", 100, 100) + line("outside", 100, 150) + "102 90 m 110 96 120 84 130 92 c S"
    source = work(simple(content, Rotate=turn, CropBox=[50, 40, 380, 290]), rules=Rules())
    without = work(simple(line("outside", 100, 150), Rotate=turn, CropBox=[50, 40, 380, 290]))
    left, top, right, bottom = ImageChops.difference(*(judge.page(w.sources[0]) for w in (source, without))).getbbox()
    region = Region(box=(left - 4, top - 4, right + 4, bottom + 4))
    pdf = produce(work(*source.sources, rules=Rules(regions=(region,)))).pdf
    assert "inside" not in judge.text(pdf)
    assert "outside" in judge.text(pdf)
    assert " c" not in content_of(pdf)
    assert judge.page(pdf).crop((left, top, right, bottom)).convert("L").getextrema() == (0, 0)


def test_a_region_on_one_page_leaves_a_shared_form_whole_on_the_others(judge):
    doc = Doc()
    doc.add("XObject", "X", doc.form(line("footer", y=20)))
    doc.page("/X Do")
    pdf = produce(work(doc.page("/X Do"), regions=(Region(pages=(2,), box=(0, 250, 400, 300)),))).pdf
    assert ["footer" in page for page in judge.text(pdf).split("\f")[:2]] == [True, False]


def test_a_signature_that_runs_out_of_a_region_loses_the_part_inside():
    scrawl = "40 100 m " + " ".join(f"{50 + 10 * n} {100 + n % 2 * 7.77} l" for n in range(20)) + " S"
    content = content_of(produce(work(simple(scrawl), regions=(Region(box=(0, 180, 195, 220)),))).pdf)
    heights = {float(x): y for x, y in re.findall(r"([\d.]+) (107\.77) l", content)}
    assert heights
    assert min(heights) >= 195


def test_a_clip_that_loses_its_whole_path_still_clips(judge):
    content = "q " + outlined("S", 100, 100, 20).split("cm ")[-1].replace("f Q Q", "W n") + " 0 0 400 300 re f Q"
    pdf = produce(work(simple("0.02 0 0 0.02 100 100 cm " + content), regions=(Region(box=(90, 170, 130, 210)),))).pdf
    assert judge.page(pdf).convert("L").getpixel((300, 280)) == 255
    assert "0 0 0 0 re" in content_of(pdf)


@st.composite
def planted(draw):
    """Plant a secret between two words, cut into pieces that are each drawn in their own way, in any order."""
    secret = draw(st.sampled_from(SECRETS))
    text, size = f"before {secret} after", draw(st.sampled_from([5, 8, 11]))
    cuts = sorted({0, len(text), *draw(st.lists(st.integers(1, len(text) - 1), max_size=12))})
    spacing, stretch = draw(st.sampled_from([0, 0.3, -0.2])), draw(st.sampled_from([100, 80, 115]))
    doc, pieces = Doc(), []
    for start, end in pairwise(cuts):
        x, shown = start * (0.6 * size + spacing) * stretch / 100, f"<{text[start:end].encode().hex()}>"
        forms = [f"{x} 0 Td {shown} Tj", f"1 0 0 1 {x} 0 Tm [{shown} 7] TJ", f"9 TL {x} 9 Td {shown} '"]
        forms += [f"[{-x * 1e5 / size / stretch} {shown}] TJ", f'0 TL {x} 0 Td 0 {spacing} {shown} "']
        mode = draw(st.sampled_from([0, 0, 1, 3]))
        piece = f"BT /M {size} Tf {spacing} Tc {stretch} Tz {mode} Tr {draw(st.sampled_from(forms))} ET"
        for depth in range(draw(st.integers(0, 2))):
            doc.add(
                "XObject", name := f"X{start}.{depth}", doc.form(piece, (-50, -50, 500, 50), Matrix=[2, 0, 0, 2, 0, 0])
            )
            piece = f"q 0.5 0 0 0.5 0 0 cm /{name} Do Q"
        pieces.append(piece)
    place = draw(
        st.sampled_from(["1 0 0 1 20 150", "0 0.8 -0.8 0 300 5", "-1 0 0 -1 390 90", "0.9 0.3 -0.3 0.9 20 20"])
    )
    content = f"{place} cm " + "\n".join(draw(st.permutations(pieces)))
    return doc.page(content, Rotate=draw(st.sampled_from([0, 90, 180, 270]))), secret


@pytest.mark.slow
@settings(max_examples=100)
@given(planted())
def test_poppler_never_finds_a_planted_secret(judge, case):
    source = work(case[0])
    before, after = (sorted(fold(judge.text(pdf, "-raw"))) for pdf in (source.sources[0], produce(source).pdf))
    assert before == sorted(fold(f"Rental application before {case[1]} after"))
    assert after == sorted(fold("Rental application before after"))
