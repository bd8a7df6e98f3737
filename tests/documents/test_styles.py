"""Labels, pseudonyms and last digits, as a reader of the result meets them."""

import io
import json
import math
import re

import pikepdf
import pypdfium2 as pdfium
import pytest
from pydantic import ValidationError
from pypdfium2 import raw

from pdfjob.resources.policy import DEFAULT_RULES, Pattern, Region, Rules
from pdfjob_documents import jobs
from pdfjob_documents.api import check, produce
from pdfjob_documents.detect import Detector
from pdfjob_documents.redact import editor, stand_ins
from pdfjob_documents.styles import Mention, Stylist, read_in_context
from pdfjob_documents.styles.identity import identify
from pdfjob_documents.styles.kinds import spell_ordinal
from pdfjob_documents.styles.wording import Wording
from pdfjob_documents.work import Template
from tests.documents.making import CARD, EMAIL, NAME, SSN, Doc, encoded, line, picture, simple, work

OTHER_CARD = "5425 2334 3010 9903"


def styled(*sources, patterns=(), terms=NAME, regions=(), template=None, **styles):
    rules = Rules(detectors=DEFAULT_RULES.detectors, patterns=patterns, regions=regions, styles=styles)
    return work(*sources, terms=terms, rules=rules, template=template)


def lines(*texts, size=12):
    return "".join(line(text, y=230 - 1.3 * size * row, size=size) for row, text in enumerate(texts))


def drawn(pdf):
    """List the replacement texts of a result, in the order of drawing."""
    return [bytes.fromhex(text.decode()).decode("cp1252") for text in re.findall(rb"Tm <(\w+)> Tj ET\n", pdf)]


def text_of(pdf):
    with pdfium.PdfDocument(pdf) as document:
        return " ".join(" ".join(page.get_textpage().get_text_range().split()) for page in document)


def angle_of(pdf, words):
    """Measure how these words are turned on the unrotated page, in degrees clockwise."""
    with pdfium.PdfDocument(pdf) as document:
        page = document[0].get_textpage()
        return math.degrees(raw.FPDFText_GetCharAngle(page, page.get_text_range().index(words)))


def test_each_style_is_text_that_can_be_selected_and_that_check_passes(judge):
    source = simple(lines(f"Applicant {NAME} pays", f"Mail {EMAIL}", f"Card {CARD}", f"SSN {SSN}"))
    job = styled(source, term="Pseudonym", email="Label", card="Last4")
    result = produce(job).pdf
    assert drawn(result) == ["Person A", "email", "•••• 6467"]
    assert all(words in text_of(result) for words in drawn(result))
    assert not judge.leaks(result)
    assert result == produce(job).pdf
    assert not check(work(result, rules=job.rules, terms=f"{NAME}\nIda Person"))


def test_boxes_alone_give_the_bytes_of_no_styles():
    source = simple(lines(NAME, EMAIL))
    assert produce(styled(source, default="Box")).pdf == produce(work(source)).pdf


def test_a_pseudonym_holds_across_documents_and_tells_relatives_apart():
    first = simple(lines("Payslip of Owen Thackeray", f"paid to {CARD}", "copy to THACKERAY, IMOGEN"))
    second = simple(lines(f"Dear Imogen, card {OTHER_CARD}", CARD.replace(" ", "-"), "the Thackeray family"))
    result = produce(styled(first, second, terms=f"{NAME}\nOwen Thackeray", default="Pseudonym")).pdf
    assert drawn(result) == ["Person A", "Card A", "Person B", "Person B", "Card B", "Card A", "term"]


def test_a_relative_who_is_no_term_does_not_get_the_applicants_pseudonym():
    source = simple(lines(f"{NAME} lives with Dmitri Thackeray.", "Dear Ms Thackeray", "Ask Imogen."))
    assert drawn(produce(styled(source, term="Pseudonym")).pdf) == ["Person A", "Person B", "term", "Person A"]


def test_findings_that_were_merged_are_told_apart():
    texts = f"Owen Thackeray, {NAME}", "and", "Thackeray Owen", "Thackeray Imogen", "pay", CARD, "529-47-8164"
    job = styled(simple(lines(*texts)), terms=f"{NAME}\nOwen Thackeray", term="Pseudonym", card="Last4")
    assert drawn(produce(job).pdf) == ["Person A", "Person B", "Person A", "Person B", "•••• 6467"]


@pytest.mark.parametrize(
    "value",
    [
        Mention("card", f"{CARD} 123"),
        Mention("card", "4539 1488 0343"),
        Mention("card", "4539 1488 0343 646T", 0.9),
        Mention("account", "3192 6819"),
        Mention("face", ""),
    ],
)
def test_last4_shows_no_digits_that_may_not_be_the_last(value):
    values = [value, Mention("account", "3192 6819 44")]
    stylist = Stylist(Rules(styles={"default": "Last4"}), values, [], Detector(Rules()))
    assert [stylist.replace(each).text for each in values] == ["", "•••• 1944"]


def test_a_value_that_wraps_is_drawn_once_with_its_true_end():
    doc = Doc()
    doc.page(lines("Paid with 4539 1488", "0343 6467 on Monday") + line("and with 5425 2334", y=30))
    source = doc.page(line("3010 9903 on Friday", y=230))
    assert drawn(produce(styled(source, card="Last4")).pdf) == ["•••• 6467", "•••• 9903"]


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_replacement_text_runs_with_the_text_around_it(turn):
    source = simple(f"q 0.866 0.5 -0.5 0.866 100 -40 cm {line(f'Mail {EMAIL} today', y=100)} Q", Rotate=turn)
    result = produce(styled(source, email="Label")).pdf
    assert angle_of(result, "email") == pytest.approx(angle_of(result, "today"), abs=0.5)


def test_a_slanted_scan_shares_pseudonyms_with_a_text_layer(ocr):
    scan = picture("Monthly salary statement", f"Applicant {NAME}", f"Number {SSN} on file", size=(960, 420))
    sources = encoded(scan.rotate(-4, fillcolor=255), "PNG"), simple(lines("536-90-4399", SSN, NAME))
    job = styled(*sources, default="Pseudonym")
    result = produce(job).pdf
    assert drawn(result) == ["Person A", "SSN A", "SSN B", "SSN A", "Person A"]
    assert angle_of(result, "Person A") == pytest.approx(4, abs=1.5)


def test_what_does_not_fit_or_make_sense_falls_back_and_tells_no_more():
    pin = Pattern(name="pin", regex=r"\b\d{6}\b")
    source = simple(lines("Ask Li or", "l", "PIN 493817", f"Card {CARD}", f"Card {OTHER_CARD}", SSN))
    region = Region(box=(60, 104, 300, 120))
    job = styled(source, patterns=[pin], terms="Li\n9903", regions=[region], term="Pseudonym", default="Last4")
    assert drawn(produce(job).pdf) == ["A", "•••• 8163"]


def test_no_style_uncovers_what_the_uploader_blacked_out():
    doc = Doc()
    doc.page(
        lines(CARD, "and", SSN, "and", EMAIL) + "0 g 127 226 32 14 re 38 163 140 14 re f " + line("5425 2334", y=30)
    )
    source = doc.page(line("3010 9903 on Friday", y=230) + "0 g 38 226 60 14 re f")
    assert drawn(produce(styled(source, default="Last4", email="Label")).pdf) == ["•••• 8163"]


def test_letters_stay_when_the_verifier_sends_the_editor_back(monkeypatch):
    cut = editor.Editor._cut_text
    monkeypatch.setattr(
        editor.Editor,
        "_cut_text",
        lambda self, layout, hits, *rest: cut(self, layout, [hit for hit in hits if hit.kind != "ssn"], *rest),
    )
    result = produce(styled(simple(lines(SSN, EMAIL, "b.okafor@example.org")), default="Pseudonym")).pdf
    assert [text for text in drawn(result) if "mail" in text] == ["Email A", "Email B"]
    assert SSN not in text_of(result)


def forge(*texts, font=None):
    """Make a file that claims these texts to be stand-ins."""
    shown = (b"BT /StandIn 9 Tf 1 0 0 1 40 %d Tm <%b> Tj ET\n" % (200 - 20 * n, text.encode("cp1252").hex().encode())
             for n, text in enumerate(texts))  # fmt: skip
    doc = Doc()
    page = doc.page().pages[0]
    doc.add("Font", "StandIn", font or pikepdf.Dictionary({k: pikepdf.Name(v) for k, v in stand_ins.FONT.items()}))
    layer = stand_ins.OPENING + stand_ins.MIDDLE + b"".join(shown) + stand_ins.CLOSING
    page.Contents = pikepdf.Array([page.Contents, doc.stream(layer)])
    doc.pdf.save(buffer := io.BytesIO(), compress_streams=False)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("texts", "terms"),
    [
        ([SSN], ""),
        ([f"Person A {EMAIL}"], ""),
        (["Person ANN"], "Ann"),
        (["•••• 6467"], "6467"),
        ([f"•••• {CARD}"], ""),
    ],
)
def test_check_is_not_fooled_by_what_claims_to_be_a_stand_in(texts, terms):
    assert not check(work(forge("Person A", "email"), terms="Ida Person"))
    assert any(doubt.is_leak for doubt in check(work(forge(*texts), terms=terms)))


def test_check_exempts_no_stand_in_in_another_font():
    font = pikepdf.Dictionary({key: pikepdf.Name(value) for key, value in stand_ins.FONT.items()})
    font.ToUnicode = pikepdf.Name("/Identity-H")
    assert check(work(forge("Person A", font=font), terms="Ida Person"))


def test_only_stand_ins_are_no_name():
    wording = Wording(DEFAULT_RULES)
    assert all(map(wording.has_nothing_else, ["Person A", "[Person B], [email]", "[•••• 6467]", "B"]))
    assert not any(map(wording.has_nothing_else, ["Anna Person A", "Person Ann", "•••• 64670", "Wu", "李"]))


def test_a_template_gets_the_same_styles():
    texts = [
        f"I am {NAME}, card {CARD}, {EMAIL}",
        f"Thanks Imogen. Is Owen Thackeray on {SSN}? [Person A] {OTHER_CARD}",
    ]
    files = {"main.typ": b"#for text in json(bytes(sys.inputs.data)).texts [#text \\ ]"}
    data, terms = json.dumps({"texts": texts}).encode(), f"{NAME}\nOwen Thackeray"
    job = styled(data, template=Template(files=files), terms=terms, term="Pseudonym", card="Last4", email="Label")
    assert text_of(produce(job).pdf) == (
        "I am [Person A], card [•••• 6467], [email] Thanks [Person A]. Is [Person B] on [ssn removed]? [Person A] "
        "[•••• 9903]"
    )


def group(*values):
    """Number each value by its identity, with None for one that has none."""
    found, numbers = identify(values), {}
    return [found[value] and numbers.setdefault(found[value], len(numbers)) for value in values]


@pytest.mark.parametrize(
    ("kind", "texts", "expected"),
    [
        ("person", "Zoë Müller|MUELLER, ZOE|Ms Z. Muller|Zoe Mül-\nler|ZoeMuller|Zoe K. Müller", [0] * 6),
        ("person", "Ana Ruiz|Luis Ruiz|Ruiz|A. Ruiz|Luis|Ana Ruis", [0, 1, None, 0, 1, 2]),
        ("person", "Mr Okafor|Mrs Okafor|Okafor", [0, 1, None]),
        ("person", "Sam Okafor|Mr Okafor|Mrs Okafor", [None, 0, 1]),
        ("person", "Ms Ada Okafor|Mr Okafor|Ms Okafor|Ada", [0, 1, 0, 0]),
        ("person", "John Hale|John Hale Jr.|John P. Hale|John Q. Hale", [0, 1, 2, 3]),
        ("person", "Ana Luis Ruiz|Ana Ruiz|Luis Ruiz", [0, 0, 1]),
        ("account", "3192 6819|31926819|3192-\n6819|31926818|031926819", [0, 0, 0, 1, 2]),
        ("phone", "+44 20 7946 0958|020 7946 0958|+44 (0)20 7946 0958|0044 2079460958|020 7946 0959", [0, 0, 0, 0, 1]),
        ("phone", "(415) 555-0187|+1 415 555 0187|1-415-555-0187|415.555.0187 ext. 2", [0] * 4),
        ("email", "a.b@example.org|A.B@EXAMPLE.ORG|a.b@\nexample.org|ab@example.org", [0, 0, 0, 1]),
        ("birthdate", "14 March 1990|14/03/1990|1990-03-14|Mar 14, 1990|1/11/1990|11/1/1990", [0, 0, 0, 0, 1, 2]),
        ("address", "27 Elm Street\nLeeds LS6 4QT|27 ELM ST, LEEDS, LS64QT|27 Elm St|29 Elm St|Leeds", [0, 0, 0, 1, 2]),
        ("ip", "1.11.1.1|11.1.1.1", [0, 1]),
    ],
)
def test_which_values_are_one(kind, texts, expected):
    assert group(*(Mention(kind, text) for text in texts.split("|"))) == expected


def test_a_misreading_joins_only_what_it_can_only_be():
    def scanned(text, confidence=0.8):
        return Mention("account", text, confidence)

    one, other = Mention("account", "31926819"), Mention("account", "31926818")
    assert group(one, scanned("3I9268l9", 1), scanned("31926319"), scanned("31926810", 0.99)) == [0, 0, 0, 1]
    assert group(one, other, scanned("31926813"), scanned("31926818")) == [0, 1, None, 1]
    assert (
        group(Mention("term", NAME), Mention("term", "lmogen Thackcray", 0.8), Mention("term", "Im0gen", 0.99))
        == [0] * 3
    )


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Dear Ruiz,", "Ruiz"),
        ("to Mrs. Ruiz", "Mrs. Ruiz"),
        ("with Dmitri Ruiz", "Dmitri Ruiz"),
        ("Employee Ruiz Salary", "Ruiz"),
        ("and J. Ruiz Jr", "J. Ruiz Jr"),
    ],
)
def test_a_name_takes_along_what_says_whose_it_is(text, read):
    assert read_in_context("term", text, text.index("Ruiz"), text.index("Ruiz") + 4).text == read


def test_letters_go_on_after_z():
    assert [spell_ordinal(count) for count in (0, 25, 26, 27, 701, 702)] == ["A", "Z", "AA", "AB", "ZZ", "AAA"]


def test_the_policy_refuses_an_unknown_key_and_keeps_its_version_without_styles():
    with pytest.raises(ValidationError, match="the key emails is not a detector"):
        Rules(styles={"emails": "Label"})
    assert Rules(patterns=[Pattern(name="emails", regex="x")], styles={"emails": "Label"}).version != Rules().version
    assert Rules(styles={}).version == Rules().version
    assert "styles" not in Rules(styles={}).wire()


def test_evidence_names_the_styles():
    looked_for = jobs.list_looked_for(styled(b"", card="Last4"))
    assert looked_for.wire()["styles"] == {"card": "Last4"}
    assert str(looked_for).endswith("terms; shown: card as Last4")
    assert "styles" not in jobs.list_looked_for(work(b"")).wire()
