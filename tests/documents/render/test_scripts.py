"""Emoji, other scripts than Latin, right-to-left text, and the fonts that they need."""

import re
import shutil
from dataclasses import replace

import playa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdfjob.resources.reasons import Problem
from pdfjob_documents.api import produce
from pdfjob_documents.render import font_packages
from pdfjob_documents.render.direction import isolate
from pdfjob_documents.render.drawn_text import Reading, read_lines, turn
from pdfjob_documents.render.font_packages import CJK, EMOJI, SCRIPTS, locate, with_fonts
from pdfjob_documents.work import Template
from tests.documents.render.orders import example, font, own, refusal, said, work

pytestmark = pytest.mark.usefixtures("fonts")

SEQUENCES = ["👍🏽", "👩‍👩‍👧", "🇵🇹", "❤️", "7️⃣", "🏳️‍🌈"]
SENTENCES = ["包裹还没有到", "荷物がまだ届きません", "소포가 아직", "พัสดุยังไม่มาถึง", "पार्सल अभी नहीं मिला"]
HEBREW, ARABIC = "החבילה לא הגיעה", "لم يصل الطرد إلى الآن"


def html(body):
    return Template(files={"main.html": body.encode()})


def read(pdf, *, turned=False):
    ((_, lines),) = read_lines(pdf, [1])
    return Reading([turn(line) for line in lines] if turned else lines)


def find(pdf, text):
    """Give the box of a text. Right-to-left letters stand in reverse on the page."""
    reading = read(pdf)
    start = reading.text.index(text if text.isascii() else text[::-1])
    return next(reading.locate(start, start + len(text)))


def list_fonts(pdf):
    with playa.parse(pdf) as document:
        return {glyph.fontbase for glyph in document.pages[0].glyphs}


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """An installation without the packages. Gives the folder of each that the machine has."""
    folders = {package: locate(package) for package in font_packages.PACKAGES}
    monkeypatch.setenv("PDFJOB_MODEL_DIR", str(tmp_path))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    return folders


@pytest.mark.parametrize("profile", ["Standard", "PDF/A-2b"])
@pytest.mark.parametrize("kind", ["transcript", "receipt", "own"])
def test_every_script_is_printed_and_reads_back(kind, profile):
    texts = [*SEQUENCES, *SENTENCES, HEBREW, ARABIC]
    items = [{"description": text, "quantity": 1, "unitPrice": 2} for text in texts]
    given = {
        "transcript": said(*texts),
        "receipt": work(example("receipt", items=items, total=None, note=None)),
        "own": work({"texts": texts}, own("#data.texts.join(parbreak())")),
    }[kind]
    pdf = produce(replace(given, profile=profile)).pdf
    assert [text for text in (*SEQUENCES, *SENTENCES) if text not in read(pdf).text] == []
    assert [text for text in (HEBREW, ARABIC) if text not in read(pdf, turned=True).text] == []


@pytest.mark.parametrize("template", [own("#data.text"), html("<p>{{ text }}")], ids=["typst", "html"])
@pytest.mark.parametrize("emoji", ["❤️", "👩‍👩‍👧"])
def test_an_emoji_is_one_small_picture_in_colour(template, emoji, judge, pango):
    page = judge.page(produce(work({"text": emoji}, template)).pdf)
    left, top, right, bottom = page.convert("HSV").getchannel("S").point(lambda level: level > 100).getbbox()
    assert 0.01 < max(right - left, bottom - top) / page.width < 0.03


def test_an_html_template_keeps_the_text_of_clusters(judge, pango):
    text = "किताब ที่สั่ง 👍🏽"
    assert text in judge.text(produce(work({"text": text}, html("<p>{{ text }}"), profile="PDF/A-2b")).pdf)


@pytest.mark.parametrize("template", [own('#emoji.face.grin "\\u{e01}"'), html("&#x1f600; &#xe01;")])
def test_characters_that_a_template_makes_itself_get_their_fonts(template, judge, pango):
    assert {"😀", "ก"} <= set(judge.text(produce(work({}, template)).pdf))


@pytest.mark.parametrize("template", [own("#data.text"), html("{{ text }}")], ids=["typst", "html"])
def test_a_symbol_that_no_font_has_is_printed_as_its_code_point(template, judge, pango):
    pdf = produce(work({"text": "My \uf8ff phone \U0001faef ✓ 👍"}, template)).pdf
    assert judge.text(pdf).split() == ["My", "[U+F8FF]", "phone", "[U+1FAEF]", "✓", "👍"]


def test_an_emoji_that_is_newer_than_the_font_is_no_blank(judge):
    pdf = produce(work({"text": "so \U0001fa77 sweet"}, own("#data.text"))).pdf
    assert judge.text(pdf).split() == ["so", "[U+1FA77]", "sweet"]


@pytest.mark.parametrize("name", ["נועה ברק", "علاء الهلالي", "किरण वर्मा", "สั่งสม ตั้งใจ", "佐藤花子", "김민수"])
def test_the_verifier_finds_a_name_in_each_script(name):
    # Spelt as escapes, since the template's own words may stay.
    spelt = "".join(f"\\u{{{ord(each):x}}}" for each in name)
    template = own(f'Order 12 #"{spelt}" 👍 sent')
    assert refusal(work({}, template, terms=name.encode())).startswith("LeakFound")


@pytest.mark.parametrize("name", ["علاء الهلالي", "किरण वर्मा"])
def test_the_verifier_finds_a_name_that_an_html_template_puts_together(name, pango):
    template = html("<p>Order 12 {{ letters | join }} sent")
    assert refusal(work({"letters": list(name)}, template, terms=name.encode())).startswith("LeakFound")


def test_the_verifier_finds_an_email_inside_right_to_left_text():
    template = own(f'#set text(dir: rtl)\n{HEBREW} #"ann2@example.com" {HEBREW}')
    assert refusal(work({}, template)).startswith("LeakFound")


def test_a_merchant_may_share_a_right_to_left_name_with_the_customer():
    receipt = example("receipt", customer={"name": "נועה ברק"}, merchant={"name": "בית מרקחת ברק 24"})
    assert "בית מרקחת ברק 24" in read(produce(work(receipt)).pdf, turned=True).text


@pytest.mark.parametrize("kind", ["transcript", "receipt", "own", "html"])
def test_clauses_numbers_and_markers_run_from_right_to_left(kind, pango):
    text = "שלום, Pixel 9 מיום 2026-02-03 ann@example.com 853 פעמים!"
    given = {
        "transcript": said(text),
        "receipt": work(example("receipt", items=[{"description": text, "quantity": 1, "unitPrice": 2}], total=None)),
        "own": work({"text": text}, own("#data.text")),
        "html": work({"text": text}, html("<p>{{ text }}")),
    }[kind]
    document = produce(given)
    parts = ["שלום", "Pixel 9", "מיום", "2026-02-03", "[email removed]", "853", "פעמים", "!"]
    lefts = [find(document.pdf, part)[0] for part in parts]
    assert lefts == sorted(lefts, reverse=True)
    marker = tuple(round(edge, 1) for edge in find(document.pdf, "[email removed]"))
    assert marker in [finding.box for finding in document.findings]


def test_each_message_and_line_stands_on_its_own_side():
    pdf = produce(said("Pixel 9 לא הגיע", "We said שלום to them", f"{HEBREW}\nPlease call back")).pdf
    assert (round(find(pdf, "Pixel 9")[2]), round(find(pdf, "החבילה")[2])) == (539, 539)
    assert (round(find(pdf, "We said")[0]), round(find(pdf, "Please")[0])) == (95, 95)


@pytest.mark.parametrize("opened", ["\u202b", "\u202e", "\u2067", "\u2068ש", "\u2069\u2067", "שלום,"])
def test_a_value_does_not_turn_what_follows_it(opened):
    pdf = produce(work({"text": f"x {opened}"}, own("#data.text 12 34 next one!"))).pdf
    assert "12 34 next one!" in read(pdf).text


def test_a_template_can_compare_a_right_to_left_word(judge):
    assert "paid" in judge.text(produce(work({"state": "שולם"}, own('#if data.state == "שולם" [paid]'))).pdf)


@given(st.lists(st.sampled_from(["שלום", "نعم", "box", " ", "\n", "[removed]", "+44 20", "1-2-3", "!"])).map("".join))
def test_isolates_are_closed_on_their_line_and_change_nothing_else(text):
    isolated = isolate(text, always=True)
    assert re.sub("[\u2066-\u2069]", "", isolated) == text
    for line in isolated.split("\n"):
        assert line.count("\u2066") + line.count("\u2067") == line.count("\u2069")


def test_the_packages_that_a_machine_has_do_not_change_the_bytes(request):
    works = [said("Zoë paid €5 → ✓ Ελλάδα"), said("Thanks 👍 ✓")]
    with_all = [produce(each).pdf for each in works]
    folders = request.getfixturevalue("bare")
    assert produce(works[0]).pdf == with_all[0]
    shutil.copytree(folders[EMOJI], locate(EMOJI))
    assert produce(works[1]).pdf == with_all[1]


@pytest.mark.parametrize(("text", "package"), [("👍", EMOJI), ("山", CJK), ("ש", SCRIPTS)])
def test_without_its_package_a_job_waits(text, package, bare):
    with pytest.raises(Problem, match=f"{package.name}\\b") as raised:
        produce(said(text))
    assert raised.value.reason.effect.name == "WAIT"


def test_a_font_of_the_template_spares_the_download(bare):
    assert "Peaks" in list_fonts(produce(work({"sign": "山"}, own("#data.sign", a_ttf=font("Peaks", "山")))).pdf)


@pytest.fixture
def downloads(bare, monkeypatch):
    """Answer each download with the fonts that the machine has, and list what was asked for."""
    asked = {"packages": [], "digest": None}

    async def download(_client, url, target):
        (package,) = (each for each in bare if each.release in url)
        asked["packages"].append(package)
        shutil.copytree(bare[package], target / "fonts")
        return bytes.fromhex(asked["digest"] or package.sha256), b""

    monkeypatch.setattr("rattler.package_streaming.download_and_extract", download)
    return asked


async def produce_later(given):
    return produce(given)


async def test_only_what_a_document_needs_is_fetched_and_only_once(downloads):
    for text in ("Hello", "Thanks 👍", "👍 again"):
        assert (await with_fonts(lambda: produce_later(said(text)))).pages == 1  # noqa: B023
    assert downloads["packages"] == [EMOJI]


def test_the_image_keeps_its_fonts_in_the_installation(downloads, tmp_path):
    font_packages.install_all()
    assert locate(CJK).is_relative_to(tmp_path / "share")
    assert produce(said("山 👍 ש")).pages == 1


async def test_a_download_with_another_checksum_is_not_installed(downloads):
    downloads["digest"] = "00" * 32
    with pytest.raises(Problem, match="another checksum"):
        await with_fonts(lambda: produce_later(said("👍")))
    assert list(locate(EMOJI).parent.rglob("*.ttf")) == []
