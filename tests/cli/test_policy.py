import json
import shutil

import pytest
import yaml
from click.testing import CliRunner

from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Problem
from pdfjob_cli.main import main
from pdfjob_cli.support.policy_file import load_rules
from pdfjob_documents.detect.recognizers import patterns
from tests.documents.render.orders import EXAMPLES

HEAD = "apiVersion: pdfjob.dev/v1\nkind: RedactionPolicy\nmetadata: {name: mine}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.yaml").write_text(HEAD + "spec: {detectors: [email, phone]}")
    (tmp_path / "new.yaml").write_text(HEAD + "spec: {detectors: [email, iban]}")
    return tmp_path


def run(*arguments, given=None):
    result = CliRunner().invoke(main, ["policy", *map(str, arguments)], given, catch_exceptions=False)
    return result.exit_code, result.output


def cases(folder, *listed):
    (folder / "cases.yaml").write_text(yaml.safe_dump({"version": 1, "cases": list(listed)}))


def test_scan_answers_each_line_in_code_points():
    status, output = run("scan", given='\ufeff{"text": "😀 ann@example.com"}\r\n\r\n{"text": ""}')
    spans = [[(s["start"], s["end"], s["kind"]) for s in json.loads(line)["spans"]] for line in output.splitlines()]
    assert (status, spans) == (0, [[(2, 17, "email")], []])


def test_scan_names_a_line_that_it_cannot_read():
    status, output = run("scan", given='{"text": ""}\nOkafor')
    assert (status, "Line 2" in output, "Okafor" in output) == (2, True, False)


def test_prepare_refuses_patterns_that_cost_too_much_together(folder, monkeypatch):
    monkeypatch.setattr(patterns, "MAX_INSTRUCTIONS", 2000)
    listed = [{"name": name, "regex": r"\pL+"} for name in ("first", "second")]
    (folder / "costly.yaml").write_text(HEAD + yaml.safe_dump({"spec": {"patterns": listed}}))
    status, output = run("prepare", "costly.yaml")
    assert (status, "up to second compile to more than 2000 RE2 instructions" in output) == (1, True)


def test_prepare_prints_the_version():
    assert run("prepare", "policy.yaml") == (0, f"version: {Rules(detectors=('phone', 'email')).version}\n")


@pytest.mark.slow
def test_prepare_says_where_the_model_is(model):
    assert run("prepare", EXAMPLES / "policies/transcripts/policy.yaml")[1].endswith(f"model: {model}\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_reads_the_same_however_it_was_saved(encoding, folder):
    text = f"kind: Namespace\n---\n{HEAD}spec:\n\n  # Für alle\n  allow:\n  detectors:\n  - phone\n  - email\n---\n"
    (folder / "saved.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_rules(folder / "saved.yaml").version == load_rules(folder / "policy.yaml").version


@pytest.mark.parametrize(
    ("rest", "says"),
    [
        ("spec: {detectors: [emial]}", "spec.detectors.0"),
        ("spec: {detector: [email]}", "spec.detector"),
        ("spec: {detectors: email}", "should be a list"),
        ("spec:\ndetectors: [email]", "indented under spec"),
        ("spec:\n  detectors: [email]\n  detectors: [ip]", "line 6 repeats the key detectors"),
        ("spec:\n\tdetectors: [email]", "line 5"),
        ("spec: {patterns: [{name: mine, regex: '(?<=a)b'}]}", "pattern mine"),
        ("spec: {regions: [{box: [50, 50, 10, 10]}]}", "spec.regions.0"),
        (f"spec: {{}}\n---\n{HEAD}", "holds 2"),
    ],
)
def test_a_policy_that_would_be_misread_is_refused(rest, says, folder):
    (folder / "bad.yaml").write_text(HEAD + rest)
    with pytest.raises(Problem, match=says):
        load_rules(folder / "bad.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["receipts", "rental-applications", "transcripts"])
def test_an_example_policy_passes_its_cases(name, model):
    status, output = run("test", EXAMPLES / "policies" / name)
    assert status == 0, output


@pytest.mark.slow
def test_test_says_which_cases_fail_without_quoting_them(folder):
    (folder / "terms.txt").write_text("Ines\n")
    (folder / "note.txt").write_bytes("Ines: ann@example.com".encode("utf-16"))
    (folder / "empty.pdf").touch()
    cases(
        folder,
        {"file": "note.txt", "gone": ["Ines", "ann@example.com"]},
        {"text": "Ines Okafor", "gone": ["Ines Okafor"]},
        {"text": "ann@example.com", "stay": ["ann@example.com"], "gone": ["Okafor"]},
        {"file": "empty.pdf", "gone": ["Okafor"]},
    )
    status, output = run("test", ".")
    assert status == 1
    assert output.splitlines()[:3] == [
        "ok   note.txt",
        "FAIL case 2: gone #1 is still there, or a part of it",
        "FAIL case 3: gone #1 is not in the fixture's text, so it proves nothing; stay #1 is missing",
    ]
    assert "FAIL empty.pdf: EmptyFile" in output
    assert "1 of 4 passed" in output


@pytest.mark.parametrize(
    ("listed", "says"),
    [([], "must list cases"), ([{"text": "a"}], "must list cases"), ([{"text": "a", "gone": [1]}], "in quotes")],
)
def test_cases_that_check_nothing_do_not_pass(listed, says, folder):
    cases(folder, *listed)
    status, output = run("test", ".")
    assert (status, says in output) == (2, True)


@pytest.mark.slow
def test_diff_lists_disagreements_and_emits_no_document_or_text(folder):
    for name in "transcript.json", "rental-application.pdf":
        shutil.copy(EXAMPLES / name, folder)
    (folder / "same.txt").write_text("ann@example.com")
    (folder / "note.txt").write_text("Hello\non (415) 555-0132")
    before = sorted(folder.iterdir())
    status, output = run("diff", "policy.yaml", "new.yaml", ".")
    assert (status, sorted(folder.iterdir())) == (1, before)
    for line in (
        "note.txt: only OLD removes phone: line 2, column 4, length 14",
        "rental-application.pdf: only NEW removes iban: page 1 at [",
        "transcript.json: only NEW removes iban: messages.0.text",
        "The policies disagree on 3 of 4.",
    ):
        assert line in output
    assert [each for each in ("0132", "DE89", "GB29", "same.txt") if each in output] == []
    assert run("diff", "policy.yaml", "policy.yaml", ".") == (0, "The policies disagree on 0 of 4.\n")
