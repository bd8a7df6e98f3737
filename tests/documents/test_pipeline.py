import io
import json
import random
import subprocess
import sys

import pikepdf
import pytest
from PIL import Image

from pdfjob.resources.phases import Phase
from pdfjob.resources.policy import Limits, Pattern, Region, Rules
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_cli.support.policy_file import load_rules
from pdfjob_documents.api import check, probe, produce
from pdfjob_documents.pdf.content.interpreter import Interpreter
from pdfjob_documents.work import Probe, Template
from tests.documents.hiding import ELSEWHERE, TEXT
from tests.documents.making import Doc, encoded, line, picture, saved, simple, work

PDF = saved(simple(line("hello")))
NOISE = Image.frombytes("L", (64, 64), random.Random(0).randbytes(4096))


def half(data):
    return data[: len(data) * 2 // 3]


UNSUITABLE = {
    "empty": (work(PDF, b""), Reason.EMPTY_FILE, "Source 2"),
    "none": (work(), Reason.WRONG_SOURCES, "at least one"),
    "web page": (work(b"<!doctype html><p>Sign in"), Reason.UNSUPPORTED_TYPE, "web page"),
    "JSON": (work(b'{"a": 1}'), Reason.UNSUPPORTED_TYPE, "template"),
    "GIF": (work(encoded(NOISE, "GIF")), Reason.UNSUPPORTED_TYPE, "another format"),
    "half a PDF": (work(half(PDF)), Reason.TRUNCATED_FILE, "whole file"),
    "half an update": (work(PDF + b"\n3 0 obj <</Length 9"), Reason.TRUNCATED_FILE, "whole file"),
    "half a JPEG": (work(half(encoded(NOISE, "JPEG"))), Reason.TRUNCATED_FILE, "whole file"),
    "half a PNG": (work(half(encoded(NOISE, "PNG"))), Reason.TRUNCATED_FILE, "whole file"),
    "half a TIFF": (work(half(encoded(NOISE, "TIFF"))), Reason.TRUNCATED_FILE, "whole file"),
    "nonsense": (work(b"%PDF-1.7\nnonsense\n%%EOF"), Reason.DAMAGED_FILE, "damaged"),
    "no pages": (work(pikepdf.new()), Reason.DAMAGED_FILE, "damaged"),
    "bytes": (work(PDF, PDF, rules=Rules(limits=Limits(max_bytes=len(PDF)))), Reason.TOO_LARGE, "maxBytes"),
    "pages": (work(PDF, PDF, rules=Rules(limits=Limits(max_pages=1))), Reason.TOO_MANY_PAGES, "maxPages"),
    "pixels": (
        work((doc := Doc()).showing(doc.image(NOISE)), rules=Rules(limits=Limits(max_image_pixels=4095))),
        Reason.IMAGE_TOO_LARGE,
        "maxImagePixels",
    ),
    "profile": (work(PDF, profile="Glossy"), Reason.UNKNOWN_PROFILE, "Standard"),
    "archival upload": (work(PDF, profile="PDF/A-2b"), Reason.UNKNOWN_PROFILE, "template"),
    "terms": (work(PDF, terms="\0\1\2\3\4"), Reason.INVALID_TERMS, "text"),
    "policy": (work(PDF, rules=Rules(patterns=(Pattern(name="p", regex="("),))), Reason.INVALID_POLICY, "policy"),
    "two for a template": (work(b"{}", b"{}", template=Template("receipt")), Reason.WRONG_SOURCES, "exactly one"),
}


@pytest.mark.parametrize("step", [probe, produce])
@pytest.mark.parametrize("case", UNSUITABLE)
def test_unsuitable_input_is_refused_with_what_to_change(case, step):
    source, reason, words = UNSUITABLE[case]
    with pytest.raises(Problem, match=words) as caught:
        step(source)
    assert caught.value.reason == reason


def test_a_password_is_named_as_the_cause():
    simple("").save(locked := io.BytesIO(), encryption=pikepdf.Encryption(owner="a", user="b"))
    with pytest.raises(Problem) as caught:
        probe(work(locked.getvalue()))
    assert caught.value.reason == Reason.PASSWORD_PROTECTED


@pytest.mark.parametrize("data", [b"\xef\xbb\xbf\r\n" + PDF, PDF + b"\0" * 5000, PDF.replace(b"%%EOF", b"")], ids=len)
def test_a_pdf_with_untidy_ends_opens(data, judge):
    assert "hello" in judge.text(produce(work(data)).pdf)


def test_the_probe_tells_types_pages_and_images():
    found = probe(work(PDF, encoded(picture(), "JPEG"), encoded(NOISE, "TIFF", save_all=True, append_images=[NOISE])))
    assert found == Probe(("application/pdf", "image/jpeg", "image/tiff"), pages=4, images=3)


@pytest.fixture
def receipt(request):
    examples = request.config.rootpath / "examples"
    data, rules = (examples / "receipt.json").read_bytes(), load_rules(examples / "policy.yaml")
    return lambda **changes: work(data, rules=rules, terms="", template=Template("receipt"), **changes)


def test_every_stage_is_reported_in_order(receipt):
    for source in work(PDF), receipt():
        produce(source, (stages := []).append)
        assert stages == [Phase.RENDERING, Phase.REDACTING, Phase.VERIFYING]


@pytest.mark.parametrize("regions", [(), (Region(box=(0, 0, 600, 120)),)], ids=["plain", "with a region"])
@pytest.mark.parametrize("profile", ["Standard", "PDF/A-2b"])
def test_a_rendered_pdf_keeps_only_the_metadata_that_its_profile_needs(profile, regions, receipt, judge):
    document = produce(source := receipt(profile=profile, regions=regions))
    assert document.pdf == produce(source).pdf
    with pikepdf.open(io.BytesIO(document.pdf)) as pdf:
        assert "/Info" not in pdf.trailer
        assert ("/Metadata" in pdf.Root) == ("/OutputIntents" in pdf.Root) == (profile != "Standard")
    top = [word for word, _, y in judge.words(document.pdf) if y < 105]
    assert bool(top) != bool(regions)
    assert json.loads(source.sources[0])["customer"]["email"] not in judge.stored(document.pdf) + judge.text(
        document.pdf
    )


def test_a_templates_probe_imports_no_pdf_library(request):
    script = """
import sys
from pdfjob.resources.policy import Rules
from pdfjob_documents import api, work
api.probe(work.Work((sys.stdin.buffer.read(),), Rules(), template=work.Template("receipt")))
assert not {"pikepdf", "numpy", "typst", "pypdfium2", "PIL"} & set(sys.modules)
"""
    data = (request.config.rootpath / "examples" / "receipt.json").read_bytes()
    subprocess.run([sys.executable, "-c", script], input=data, check=True)


@pytest.mark.parametrize("step", [produce, check])
@pytest.mark.parametrize("bug", [KeyError, IndexError, TypeError, ValueError, AttributeError])
def test_a_bug_of_ours_is_not_blamed_on_the_file(step, bug, monkeypatch):
    def crash(*_):
        raise bug

    monkeypatch.setattr(Interpreter, "run", crash)
    with pytest.raises(bug):
        step(work(PDF))


@pytest.mark.slow
@pytest.mark.parametrize("step", [produce, check])
def test_a_mangled_file_gives_a_result_or_a_reason(step, no_ocr):
    """Only a Problem counts as a refusal. Any other exception is a crash of ours, and fails the test."""
    chance = random.Random(0)
    made = [make(Doc()) for make in (TEXT | ELSEWHERE).values()]
    options = {"compress_streams": False, "stream_decode_level": pikepdf.StreamDecodeLevel.generalized}
    files = [saved(pdf, fix_metadata_version=False, **options) for pdf in made if isinstance(pdf, pikepdf.Pdf)]
    outcomes = set()
    for _ in range(250):
        words = chance.choice(files).split(b" ")
        for _ in range(chance.randint(1, 3)):
            odd = [
                b"null",
                b"-1",
                b"0",
                b"[]",
                b"<<>>",
                b"/X",
                b"(x)",
                b"9" * 18,
                b"1" * 400 + b".0",
                b"3 0 R",
                b"true",
            ]
            words[chance.randrange(len(words))] = chance.choice([*odd, chance.choice(words)])
        try:
            step(work(b" ".join(words)))
            outcomes.add("done")
        except Problem as problem:
            outcomes.add("done" if problem.reason is Reason.NO_OCR else problem.reason.effect.name)
    assert "done" in outcomes
    assert outcomes <= {"done", "REJECT", "REVIEW"}
