import io

import pikepdf
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

from pdfjob.resources.policy import Region, Rules
from pdfjob_documents import ocr as engines
from pdfjob_documents import pipeline
from pdfjob_documents.ocr import tesseract
from pdfjob_documents.ocr.engine import OcrLine, OcrWord
from pdfjob_documents.pdf.geometry import onto
from pdfjob_documents.read.page import Word, make_pages
from pdfjob_documents.redact.reading_order import order_lines
from tests.documents.making import NAME, SSN, Doc, encoded, line, picture, saved, work

RULES = Rules(detectors=("ssn", "phone"))


def redact(source, rules=RULES):
    result = pipeline.redact_uploads(work(source, rules=rules), lambda _: None)
    assert not result.doubts
    return result.pdf


def test_a_turned_and_slanted_scan_can_be_searched_for_what_stays(ocr, judge, monkeypatch):
    readings, read = [], tesseract.read
    monkeypatch.setattr(tesseract, "read", lambda pixels: readings.append(1) or read(pixels))
    result = redact(encoded(picture().rotate(93, Image.Resampling.BICUBIC, True, fillcolor=255), "PNG"))
    assert " ".join(judge.text(result, "-raw").split()) == "Monthly salary statement Applicant Number on file"
    assert len(readings) == 1
    assert not pipeline.check_any_pdf(work(result, rules=RULES))


@pytest.fixture
def reading(ocr, monkeypatch):
    """Make both engines read these lines of words, each with its confidence, wherever the picture has ink."""

    def pretend(*rows):
        def read(pixels):
            lines, scale = [], pixels.shape[1] / 960
            for row, words in enumerate(rows):
                boxes = [(40 + 200 * n, 40 + 70 * row, 225 + 200 * n, 76 + 70 * row) for n in range(len(words))]
                boxes = [tuple(edge * scale for edge in box) for box in boxes]
                placed = [OcrWord(text, onto(box), sure) for (text, sure), box in zip(words, boxes, strict=True)]
                lines.append(OcrLine(placed, onto((*boxes[0][:2], *boxes[-1][2:])), 1))
            return lines

        monkeypatch.setitem(engines.ENGINES, "finder", read)
        monkeypatch.setitem(engines.ENGINES, "verifier", read)

    return pretend


def sure(text):
    return [(word, 0.95) for word in text.split()]


def scan(after="", **entries):
    doc = Doc()
    doc.add("XObject", "I", doc.image(picture(*["Monthly salary statement for the month of May"] * 4)))
    return doc.page(f"q 320 0 0 120 40 80 cm /I Do Q {after}", **entries)


def layer(judge, pdf):
    return judge.text(pdf, "-raw").removeprefix("Rental application").strip().split("\n")


def test_words_lie_over_their_pixels(reading, judge):
    reading(sure("Monthly salary"))
    ((x, y),) = ((x, y) for word, x, y in judge.words(redact(scan())) if word == "salary")
    assert (x, y) == pytest.approx((40 + 240 / 3, 100 + 40 / 3), abs=2)


def test_any_script_is_extracted_in_its_own_order(reading, judge):
    reading(sure("工资 明细"), sure("Зарплата Μισθός"), sure("משכורת"))
    text = judge.text(redact(scan()))
    assert all(words in text.replace(" ", "") for words in ("工资明细", "ЗарплатаΜισθός", "משכורת"))


def test_junk_and_what_cannot_be_seen_stay_out(reading, judge):
    reading([*sure("Rent |"), ("xq", 0.3)], [("ae", 0.85), ("wml", 0.6)], sure("Covered Shown"), sure("Region Left"))
    rules = RULES.replace(regions=(Region(box=(50, 182, 116, 198)),))
    assert layer(judge, redact(scan("1 g 50 125 67 18 re f"), rules)) == ["Rent", "Shown", "Left"]


def test_a_scan_with_its_own_layer_gets_no_second(reading, judge):
    reading(sure("Monthly salary"))
    own = line("Monthly salary", x=53, y=176, size=20, state="3 Tr")
    assert layer(judge, redact(scan(own))) == ["Monthly salary"]


def test_the_verifier_reads_the_layer(reading, monkeypatch):
    reading(sure("Monthly salary"))
    add = "pdfjob_documents.redact.searchable._leave_out_findings"
    monkeypatch.setattr(add, lambda words, *_: [words[0]._replace(text=f"{NAME} {SSN}")] if words else [])
    monkeypatch.setattr(pipeline, "ROUNDS", 1)
    result = pipeline.redact_uploads(work(scan(), rules=RULES), lambda _: None)
    assert {doubt.kind for doubt in result.doubts if doubt.is_leak} == {"term", "ssn"}


def test_the_layer_of_a_tagged_scan_is_in_the_tree_and_beside_its_figure(reading):
    reading(sure("Monthly salary"))
    pdf = scan("/Figure <</MCID 0>> BDC EMC")
    pdf.Root.StructTreeRoot = Dictionary(K=Dictionary(S=Name.Figure, K=0, Pg=pdf.pages[0].obj))
    with pikepdf.open(io.BytesIO(redact(saved(pdf)))) as result:
        assert [(each.S, *each.K) for each in result.Root.StructTreeRoot.K.K] == [("/Figure", 0), ("/P", 1)]
        assert b"/P<</MCID 1>>BDC\nq BT 3 Tr" in result.pages[0].Contents.read_bytes()


def test_prose_is_read_by_columns_and_a_table_by_rows():
    def cell(text, x, row, width):
        return Word(text, onto((x, 14 * row, x + width, 14 * row + 10)))

    prose = [cell(f"{side}{row}" * 20, x, row, 200) for side, x in (("L", 0), ("R", 250)) for row in (0, 1, 2, 4, 5, 6)]
    table = [cell(f"{side}{row - 10}", x, row, 30) for row in (10, 11, 12) for side, x in (("a", 0), ("b", 215))]
    (page,) = make_pages(table + prose)
    assert [each.text for each in order_lines(page)] == [word.text for word in prose + table]
