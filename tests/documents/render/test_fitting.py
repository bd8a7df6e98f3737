"""No text leaves the page or runs into its neighbour."""

from itertools import combinations

import playa
import pytest

from pdfjob_documents.api import probe, produce
from pdfjob_documents.work import Template
from tests.documents.render.orders import example, own, refusal, work

MARGIN = 56  # points
UNBREAKABLE = {
    "no-break spaces": "\xa0".join(["several", "short", "words"] * 9),
    "narrow no-break spaces": "\u202f".join(["Mm"] * 50),
    "a link": "https://example.com/" + "aB3x" * 40,
    "a word": "W" * 39,
    "punctuation": "! " * 120,
    "one Thai letter": "ก" * 120,
    "Thai": "กรุณาตรวจสอบพัสดุให้ด้วยนะครับ" * 5,
    "Chinese": "请查一下我的包裹" * 9,
    "glued Chinese": "包\u2060" * 60,
    "small kana": "っ" * 60,
    "Hebrew": "ש" * 120,
    "a wide ligature": "﷽" * 9,
}


def list_faults(pdf):
    """List the letters that are in a margin, or on top of one another."""
    with playa.parse(pdf) as document:
        for page in document.pages:
            glyphs = [glyph for glyph in page.glyphs if glyph.text and glyph.text.strip() and glyph.displacement[0] > 1]
            lines = {}
            for glyph in glyphs:
                (x, y), width = glyph.origin, glyph.displacement[0]
                lines.setdefault(round(y / 6), []).append((x, x + width))
                # Punctuation may hang in the margin.
                if x < MARGIN - 6 or x + width > page.width - MARGIN + 6:
                    yield "in the margin", glyph.text
            for line in lines.values():
                if any(min(one[1], other[1]) - max(one[0], other[0]) > 3 for one, other in combinations(line, 2)):
                    yield "overlap", line[0]


@pytest.mark.parametrize("text", UNBREAKABLE.values(), ids=UNBREAKABLE)
def test_text_stays_in_its_place_in_a_transcript(text, fonts):
    message = {"at": "2026-03-14T09:02:11Z", "role": text, "author": f"a{text}", "text": f"{text} ann@example.com"}
    data = {"title": text, "revision": text, "messages": [message]}
    assert list(list_faults(produce(work(data, "transcript")).pdf)) == []


@pytest.mark.parametrize("text", UNBREAKABLE.values(), ids=UNBREAKABLE)
def test_text_stays_in_its_place_in_a_receipt(text, fonts):
    largest = "999999999999.999999"
    items = [{"description": text, "quantity": largest, "unitPrice": largest}]
    merchant, payment = {"name": text, "address": text}, {"method": text}
    data = example("receipt", merchant=merchant, number=text, payment=payment, items=items, total=None, note=text)
    assert list(list_faults(produce(work(data)).pdf)) == []


def test_a_link_that_wraps_can_be_copied_whole(judge):
    link = UNBREAKABLE["a link"]
    data = example("receipt", note=link)
    assert link in judge.text(produce(work(data)).pdf).replace("\n", "").replace(" ", "")


@pytest.mark.parametrize(
    "template",
    [
        own("#data.text"),
        own("#place(dx: -90pt)[Left of the page]"),
        own('#block(breakable: false, for _ in range(90) ["row"\\ ])'),
        Template(files={"main.html": b'<p style="white-space: nowrap">{{ text }}'}),
    ],
)
def test_text_that_leaves_the_page_goes_to_review(template, pango):
    message = refusal(work({"text": "W" * 90}, template))
    assert (message.split(":")[0], "text runs off the page" in message) == ("NotShownClean", True)


def test_text_at_the_edge_and_spaces_beyond_it_pass():
    assert produce(work({"text": "a" + "\xa0" * 400 + "\u2060"}, own("#set page(margin: 0pt)\n#data.text"))).pages == 1


def test_a_long_word_wraps_in_an_html_template(judge, pango):
    template = Template(files={"main.html": b"<p>{{ text }}"})
    assert judge.text(produce(work({"text": "W" * 90}, template)).pdf).count("W") == 90


@pytest.mark.parametrize("written", ["40", "40.0", "4e1", "40.000", '"40"', '" 40 "'])
def test_a_whole_revision_is_read_however_it_is_written(written, judge):
    given = work(f'{{"title": "Parcel", "revision": {written}, "messages": []}}'.encode(), "transcript")
    assert (probe(given).revision, judge.text(produce(given).pdf).split().count("40")) == ("40", 1)


@pytest.mark.parametrize("written", ["4.5", "1e400"])
def test_a_revision_that_is_no_whole_number_is_refused(written):
    given = work(f'{{"title": "Parcel", "revision": {written}, "messages": []}}'.encode(), "transcript")
    assert "at revision" in refusal(given)
