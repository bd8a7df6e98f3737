import json
import re

import pytest
from click.testing import CliRunner
from PIL import Image

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_cli.main import main
from pdfjob_cli.support import progress, report
from pdfjob_documents.sandbox import Sandbox, allowed
from pdfjob_documents.work import Finding
from tests.documents.making import NAME, SSN, encoded, line, picture, saved, simple

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path / "none"))
    (tmp_path / "in.pdf").write_bytes(saved(simple(line(f"{NAME}, {SSN}"))))
    (tmp_path / "scan.png").write_bytes(encoded(picture(), "PNG"))
    (tmp_path / "empty.pdf").touch()
    (tmp_path / "terms.txt").write_text(f"\ufeff{NAME}\r\n")
    return tmp_path


def run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert SSN not in result.output
    return result


def policy(folder, **spec):
    manifest = {"apiVersion": "pdfjob.dev/v1", "kind": "RedactionPolicy", "metadata": {"name": "test"}, "spec": spec}
    (folder / "policy.yaml").write_text(json.dumps(manifest))


def test_check_finds_text_under_a_box_and_passes_what_redact_wrote(folder):
    (folder / "in.pdf").write_bytes(saved(simple(line(f"{NAME}, {SSN}") + "30 190 200 30 re f")))
    found = run("check in.pdf --terms terms.txt")
    assert (found.exit_code, found.stdout.count("page 1: found")) == (4, 3)
    assert run("redact in.pdf -o out.pdf --terms terms.txt --report report.json").exit_code == 0
    findings = json.loads((folder / "report.json").read_text())["findings"]
    assert [(finding["page"], finding["kind"], len(finding["box"])) for finding in findings] == [
        (1, "term", 4),
        (1, "ssn", 4),
        (1, "covered", 4),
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


def test_the_success_line_and_the_report_say_what_was_looked_for(folder):
    policy(folder, detectors=["ssn", "email"], patterns=[{"name": "ticket", "regex": "T-[0-9]+"}])
    result = run("redact in.pdf -o out.pdf --policy policy.yaml --terms terms.txt --report report.json")
    assert result.stdout.endswith("removed 1 ssn, 1 term; looked for ssn, email, pattern ticket, terms\n")
    written = json.loads((folder / "report.json").read_text())
    assert written["lookedFor"] == {
        "detectors": ["ssn", "email"],
        "patterns": ["ticket"],
        "terms": True,
        "regions": False,
        "fields": False,
    }
    assert (written["version"], written["results"], written["questions"]) == (1, [{"verified": True}], [])
    assert set(written["findings"][0]) == {"page", "kind", "box", "score", "reason"}


def test_the_preview_and_the_report_show_findings_and_questions_where_there_is_no_pdf(folder, programs, monkeypatch):
    monkeypatch.setenv("TESSDATA_PREFIX", str(programs("tesseract").parent / "share" / "tessdata"))
    policy(folder, detectors=["ssn"], scannedPages="Review")
    (preview := folder / "preview").mkdir()
    (preview / "scan-page-2.png").write_text("from an earlier run")
    result = run("redact scan.png in.pdf --out-dir out --policy policy.yaml --report report.json --preview preview")
    assert (result.exit_code, [path.name for path in (folder / "out").iterdir()]) == (4, ["in.pdf"])
    assert "scan.png: NotShownClean: Page 1" in result.stderr
    written = json.loads((folder / "report.json").read_text())
    assert [(each["file"], each["kind"]) for each in written["findings"]] == [("scan.pdf", "ssn"), ("in.pdf", "ssn")]
    assert [(each["file"], each["page"], each["isLeak"]) for each in written["questions"]] == [("scan.pdf", 1, False)]
    colours = {path.name: {each for _, each in Image.open(path).getcolors(2**24)} for path in preview.iterdir()}
    marks = {name: ((0, 110, 230) in found, (255, 140, 0) in found) for name, found in colours.items()}
    assert marks == {"scan-page-1.png": (True, True), "in-page-1.png": (True, False)}
    assert {path.stat().st_mode & 0o777 for path in preview.iterdir()} == {0o600}


def test_what_the_policy_ignores_is_named_with_its_pages_and_its_detector():
    ignored = [Finding(page, kind, (1, 2, 3, 4)) for page, kind in ((3, "face"), (1, "face"), (2, "account"))]
    assert list(report.describe_ignored(ignored)) == [
        "page 2 holds a labelled account number that the policy ignores. To remove it, add the detector `account`.",
        "pages 1, 3 hold a face that the policy ignores. To remove it, add the detector `face`.",
    ]


def test_our_own_fault_is_told_with_its_frames_and_without_its_text(monkeypatch):
    async def faulty(self, *_, **__):
        await self.call("json:loads", SSN, returns=int, timeout=60)

    monkeypatch.setattr(Sandbox, "examine", faulty)
    result = run("redact in.pdf -o out.pdf")
    *frames, reason = result.stderr.splitlines()
    assert (result.exit_code, reason.startswith("InternalError: pdfjob raised JSONDecodeError")) == (1, True)
    assert re.fullmatch(r"  at json/decoder.py:\d+ in decode", frames[-1])


def test_a_preview_never_replaces_an_input(folder):
    (folder / "scan.png").rename(folder / "out-page-1.png")
    assert run("redact out-page-1.png -o out.pdf --preview .").exit_code == 2
    assert (folder / "out-page-1.png").exists()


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

    environment = allowed.build_environment
    monkeypatch.setattr(allowed, "build_environment", without_the_machines_own)
    monkeypatch.setenv("TESSDATA_PREFIX", "")
    result = run(command)
    assert (result.exit_code, "ssn" in result.stdout) == (status, True)


def test_running_out_of_time_is_a_rejection(monkeypatch):
    async def too_slow(*_, timeout, **__):
        raise Problem(Reason.TIMED_OUT, stage="redacting", seconds=timeout)

    monkeypatch.setattr(Sandbox, "examine", too_slow)
    result = run("redact in.pdf -o out.pdf --timeout 7")
    assert (result.exit_code, "after 7 s" in result.stderr) == (3, True)


@pytest.mark.parametrize("options", ["", "-o in.pdf", "--out-dir .", "-o a.pdf --out-dir d", "in.pdf --out-dir d"])
def test_no_input_or_other_result_is_overwritten(options, folder):
    before = (folder / "in.pdf").read_bytes()
    assert run(f"redact in.pdf {options}").exit_code == 2
    assert (folder / "in.pdf").read_bytes() == before
