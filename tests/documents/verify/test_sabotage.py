"""Each step of the editor, switched off, must be caught."""

import pikepdf
import pytest

from pdfjob.resources.policy import Region
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents import pipeline, render
from pdfjob_documents.api import produce, review
from pdfjob_documents.pdf import annotations, copying, files, fonts, glyphs, images, page_content
from pdfjob_documents.redact import editor, erase, metadata, writer
from pdfjob_documents.work import Template
from tests.documents.hiding import ELSEWHERE, PIXELS, SHAPES, TEXT
from tests.documents.making import EMAIL, SSN, Doc, line, outlined, picture, saved, simple, work

pytestmark = pytest.mark.usefixtures("ocr")

CASES = TEXT | ELSEWHERE | PIXELS | SHAPES
EVERYWHERE = (Region(box=(0, 60, 400, 300)),)


def nothing(*_, **__):
    return []


def _with_metadata(pdf):
    pdf.docinfo["/Author"] = "someone"
    return saved(pdf)


def _with_an_attachment(pdf):
    pdf.attachments["a.bin"] = b"\0"
    return saved(pdf)


def _with_an_unused_form(pdf):
    pdf.pages[0].Resources.XObject = pikepdf.Dictionary(X=pdf.make_stream(line(SSN).encode(), BBox=[0, 0, 9, 9]))
    return saved(pdf)


# What is switched off, what stands in for it, and the document that needs it.
SABOTAGE = {
    "finding text": (editor.Editor, "_cut_text", nothing, "plain"),
    "cutting glyphs": (page_content.Run, "cut", nothing, "kerned"),
    "cutting glyphs that no viewer shows": (page_content.Run, "cut", nothing, "size_zero"),
    "cutting glyphs behind replacement text": (page_content.Run, "cut", nothing, "behind_replacement_text"),
    "cutting glyphs in a pattern": (page_content.Run, "cut", nothing, "tiling_pattern"),
    "cutting glyphs in a mask": (page_content.Run, "cut", nothing, "soft_mask"),
    "cutting glyphs in a glyph": (page_content.Run, "cut", nothing, "text_inside_a_glyph"),
    "cutting unreadable glyphs": (page_content.Run, "cut", nothing, "no_map"),
    "rewriting operators": (glyphs, "remove_glyphs", lambda _, shown, __: (b"[%b]" % shown, {32}), "plain"),
    "decoding fonts, in the verifier's copy too": (fonts.Font, "_guess_text", lambda *_: "x", "invisible"),
    "painting boxes": (writer, "_paint_boxes", lambda *_: b"", "plain"),
    "dropping replacement text": (editor.Editor, "_drop_replacements", nothing, "replacement_text"),
    "dropping outlines": (page_content.Shape, "drop", nothing, "outlines"),
    "blanking pixels": (erase, "blank_pixels", nothing, "grey"),
    "blanking masks": (
        images,
        "_copy_plane_blanked",
        lambda copier, image, *_: images.copy_verbatim(copier, image),
        "in_the_soft_mask",
    ),
    "stripping JPEG metadata": (images, "strip_jpeg", lambda data: data, "jpeg_metadata"),
    "renaming": (editor, "ScrubbingCopier", lambda target, _: copying.Copier(target), "private_entries_of_resources"),
    "dropping metadata": (files, "save", _with_metadata, "plain"),
    "dropping attachments": (files, "save", _with_an_attachment, "plain"),
    "dropping undrawn objects": (files, "save", _with_an_unused_form, "plain"),
}


def refusal(source):
    with pytest.raises(Problem) as caught:
        produce(source)
    return caught.value.reason


@pytest.mark.parametrize("step", SABOTAGE)
def test_a_step_that_is_switched_off_is_a_leak_that_no_approval_passes(step, monkeypatch):
    *patch, case = SABOTAGE[step]
    monkeypatch.setattr(*patch)
    monkeypatch.setattr(pipeline, "ROUNDS", 1)
    assert refusal(work(CASES[case](Doc()), approved=True)) == Reason.LEAK_FOUND


def test_copying_what_is_not_known_to_be_safe_is_caught(monkeypatch):
    monkeypatch.setattr(copying, "FONT", copying.FONT | {"/Owner"})
    monkeypatch.setattr(copying, "_COLLECTIONS", (EMAIL.encode(),))
    (doc := Doc()).resources.Font.F.Owner = EMAIL
    assert refusal(work(doc.page())) == Reason.LEAK_FOUND


@pytest.mark.parametrize("step", ["cut_glyphs", "cut_shapes", "blank_pixels"])
def test_a_region_that_is_only_painted_over_is_caught(step, monkeypatch):
    doc = Doc()
    pdf = doc.showing(doc.image(picture("harmless")), after=line("harmless") + outlined("S", y=20))
    monkeypatch.setattr(erase, step, nothing)
    assert refusal(work(pdf, regions=EVERYWHERE)) == Reason.LEAK_FOUND


def test_removing_too_much_is_caught(monkeypatch):
    monkeypatch.setattr(glyphs, "remove_glyphs", lambda *_: (b"[]", set()))
    assert refusal(work(CASES["plain"](Doc()))) == Reason.NOT_SHOWN_CLEAN


def test_moving_the_rest_is_caught(monkeypatch):
    monkeypatch.setattr(glyphs, "_format_gap", lambda _: b"")
    assert refusal(work(CASES["plain"](Doc()))) == Reason.NOT_SHOWN_CLEAN


def test_losing_a_stamp_is_caught(monkeypatch):
    monkeypatch.setattr(annotations, "list_appearances", nothing)
    assert refusal(work(CASES["stamp"](Doc()))) == Reason.NOT_SHOWN_CLEAN


def test_what_the_verifier_finds_is_cleared_by_another_edit(monkeypatch, judge):
    monkeypatch.setattr(editor.Editor, "_cut_text", nothing)
    assert not judge.leaks(produce(work(CASES["plain"](Doc()))).pdf)


def test_a_review_marks_a_leak_where_it_is(monkeypatch):
    monkeypatch.setattr(page_content.Run, "cut", nothing)
    monkeypatch.setattr(pipeline, "ROUNDS", 1)
    (doubt,) = review(work(simple(line(SSN, 100, 200, "M", 10)))).doubts
    assert (doubt.page, doubt.kind, doubt.box, doubt.is_leak) == (1, "ssn", (100, 92, 166, 102), True)


def test_a_template_that_prints_what_was_redacted_is_caught(monkeypatch, request):
    rendered = render.Rendered(saved(simple(line("Dear Ms Quintero"))), 1, ("Marisol Quintero",), (), (), {})
    monkeypatch.setattr(render, "render", lambda _: rendered)
    data = (request.config.rootpath / "examples" / "receipt.json").read_bytes()
    assert refusal(work(data, template=Template("receipt"))) == Reason.LEAK_FOUND


def test_a_templates_metadata_is_caught(monkeypatch, request):
    monkeypatch.setattr(metadata, "drop_metadata", lambda data, _: data)
    data = (request.config.rootpath / "examples" / "receipt.json").read_bytes()
    assert refusal(work(data, template=Template("receipt"))) == Reason.LEAK_FOUND
