import json

import pytest
from click.testing import CliRunner

from pdfjob.reasons import Problem, Reason
from pdfjob_cli import progress
from pdfjob_cli.main import main
from pdfjob_documents.sandbox import Sandbox, allowed
from tests.documents.making import NAME, SSN, encoded, line, picture, saved, simple

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path / "none"))
    (tmp_path / "in.pdf").write_bytes(saved(simple(line(f"{NAME}, {SSN}") + "30 190 200 30 re f")))
    (tmp_path / "scan.png").write_bytes(encoded(picture(), "PNG"))
    (tmp_path / "empty.pdf").touch()
    (tmp_path / "terms.txt").write_text(f"\ufeff{NAME}\r\n")
    return tmp_path


def run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert SSN not in result.output
    return result


def test_check_finds_text_under_a_box_and_passes_what_redact_wrote(folder):
    found = run("check in.pdf --terms terms.txt")
    assert (found.exit_code, found.stdout.count("page 1: found")) == (4, 2)
    assert run("redact in.pdf -o out.pdf --terms terms.txt --report report.json").exit_code == 0
    findings = json.loads((folder / "report.json").read_text())["findings"]
    assert [(finding["page"], finding["kind"], len(finding["box"])) for finding in findings] == [
        (1, "term", 4),
        (1, "ssn", 4),
    ]
    assert run("check out.pdf --terms terms.txt").exit_code == 0


def test_each_file_apart_ends_with_the_worst_status_and_leaves_no_stale_result(folder):
    (folder / "out").mkdir()
    (folder / "out" / "scan.pdf").write_text("from an earlier run")
    result = run("redact empty.pdf scan.png in.pdf --out-dir out")
    assert result.exit_code == 1
    assert [path.name for path in (folder / "out").iterdir()] == ["in.pdf"]
    assert "empty.pdf: EmptyFile" in result.stderr
    assert "TESSDATA_PREFIX" in result.stderr


def test_ocr_works_in_the_sandbox_and_a_long_run_shows_its_progress(programs, monkeypatch):
    monkeypatch.setenv("TESSDATA_PREFIX", str(programs("tesseract").parent / "share" / "tessdata"))
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    result = run("redact scan.png -o out.pdf")
    assert "removed 1 ssn" in result.stdout
    assert "scan.png: redacting page 1 of 1" in result.stderr


@pytest.mark.parametrize(("command", "status"), [("redact scan.png -o out.pdf", 0), ("check scan.png", 4)])
def test_language_data_is_fetched_where_the_machine_has_none(command, status, monkeypatch):
    def without_the_machines_own(scratch):
        return {"TESSDATA_PREFIX": str(scratch)} | environment(scratch)

    environment = allowed.environment
    monkeypatch.setattr(allowed, "environment", without_the_machines_own)
    monkeypatch.setenv("TESSDATA_PREFIX", "")
    result = run(command)
    assert (result.exit_code, "ssn" in result.stdout) == (status, True)


def test_running_out_of_time_is_a_rejection(monkeypatch):
    async def too_slow(*_, timeout):
        raise Problem(Reason.TIMED_OUT, stage="redacting", seconds=timeout)

    monkeypatch.setattr(Sandbox, "produce", too_slow)
    result = run("redact in.pdf -o out.pdf --timeout 7")
    assert (result.exit_code, "after 7 s" in result.stderr) == (3, True)


@pytest.mark.parametrize("options", ["", "-o in.pdf", "--out-dir .", "-o a.pdf --out-dir d", "in.pdf --out-dir d"])
def test_no_input_or_other_result_is_overwritten(options, folder):
    before = (folder / "in.pdf").read_bytes()
    assert run(f"redact in.pdf {options}").exit_code == 2
    assert (folder / "in.pdf").read_bytes() == before
