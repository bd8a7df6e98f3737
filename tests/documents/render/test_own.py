"""A team's own typst template, and fonts."""

import io
import json
from dataclasses import replace

import pikepdf
import pytest

from pdfjob_documents.api import probe, produce
from pdfjob_documents.work import Template
from tests.documents.render.orders import font, own, refusal, said, work


def test_a_template_uses_its_own_files_and_font(judge):
    template = own(
        '#import "part.typ": greeting\n#image("logo.svg", width: 100%)\n'
        '#greeting #text(font: "Peaks", data.sign) #data.rent',
        part_typ="\ufeff#let greeting = [Grüße]\r\n".encode(),
        logo_svg=b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 1"><path fill="red" d="M0 0h9v1H0z"/></svg>',
        peaks_ttf=font("Peaks", "山"),
    )
    pdf = produce(work('{"sign": "山", "rent": 1650.10}'.encode(), template)).pdf
    assert judge.text(pdf).split() == ["Grüße", "山", "1650.10"]
    assert judge.page(pdf).getpixel((300, 90)) == (255, 0, 0)


def test_data_is_never_markup(judge):
    text = '#read("main.typ") *a* $x$ @b <c> // d ] \\ "'
    assert judge.text(produce(work({"text": text}, own("#data.text"))).pdf).strip() == text


@pytest.mark.parametrize("way", ["{}", "../../../../../../..{}", "/../../../../../..{}"])
@pytest.mark.parametrize("verb", ["read({})", "include {}"])
def test_a_template_reads_nothing_outside_itself(verb, way, tmp_path):
    (outside := tmp_path / "outside.typ").write_text("classified")
    message = refusal(work({}, own("#" + verb.format(json.dumps(way.format(outside))))))
    assert message.startswith("InvalidTemplate")
    assert "main.typ, line 2" in message


@pytest.mark.parametrize(
    ("template", "says"),
    [
        (own('#import "@local/letters:1.0.0": *'), "imports a package"),
        (Template(files={"letter.typ": b""}), "needs a file named main.typ"),
        (Template(files={"main.typ": b"", "../logo.svg": b""}), "a file's name"),
        (Template(files={"main.typ": "é".encode("cp1252")}), "not saved as UTF-8"),
        (Template("invoice"), "receipt and transcript"),
    ],
)
def test_an_unusable_template_is_refused_before_it_runs(template, says):
    assert says in refusal(work({}, template), probe)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("#data.absent", 'line 2: dictionary does not contain key "absent"'),
        ("\n#panic(data.text)", "line 3: panicked"),
        ("#int(data.text)", "line 2: string contains invalid digits"),
        ("#data.at(data.text)", "line 2: dictionary does not contain key"),
        ('#text(font: "Absent")[a]', "unknown font: absent"),
        ("#[", "unclosed delimiter"),
    ],
)
def test_a_fault_names_its_line_and_quotes_no_data(body, says):
    message = refusal(work({"text": "Okafor 4471"}, own(body)))
    assert says in message
    assert "kafor" not in message
    assert "4471" not in message


def test_personal_data_that_a_template_prints_by_itself_is_not_released():
    assert refusal(work({}, own('#"ann@example.com"'))).startswith("LeakFound")


def test_a_template_sets_no_metadata_and_reads_no_clock(judge):
    pdf = produce(work({}, own('#set document(author: "Elm")\n#datetime.today().display()'))).pdf
    assert judge.text(pdf).strip() == "1970-01-01"
    with pikepdf.open(io.BytesIO(pdf)) as opened:
        assert ("/Info" in opened.trailer, "/Metadata" in opened.Root) == (False, False)


@pytest.mark.parametrize("profile", ["Standard", "PDF/A-2b"])
@pytest.mark.parametrize(("text", "script"), [("ᠮ", "Mongolian"), ("ܐ", "Syriac")])
def test_a_letter_that_no_font_has_is_an_error_that_names_the_script(text, script, profile, fonts):
    message = refusal(replace(said(f"Café {text}"), profile=profile))
    assert message.startswith(f"MissingGlyph: No font has the {script}")
    assert text not in message


def test_a_removed_name_needs_no_glyph(judge):
    assert "Hello [removed]" in judge.text(produce(said("Hello 山田", customer={"name": "山田 太郎"})).pdf)


def test_an_administrators_fonts_serve_every_template(tmp_path, monkeypatch, judge):
    (tmp_path / "peaks.ttf").write_bytes(font("Peaks", "山"))
    monkeypatch.setenv("PDFJOB_FONT_DIR", str(tmp_path))
    assert "Ελλάδα Москва Łódź 山" in judge.text(produce(said("Ελλάδα Москва Łódź 山")).pdf)
