"""What cannot be shown clean waits for a person, and the record says what they decided."""

import subprocess

import pytest
from PIL import Image

from tests.documents import making
from tests.documents.judge import Judge, leaked

SCAN = making.encoded(making.picture(), "PNG")


@pytest.fixture
def doubtful(platform):
    policy = platform.policy(detectors=["email"], scannedPages="Review")
    job = platform.submit(SCAN, template=None, policyRef={"name": policy})
    assert "artifact" not in job.ends("NeedsReview", "NotShownClean")
    assert (job.stored("artifacts"), len(job.stored("inputs"))) == ([], 1)
    return job


def test_a_scan_is_read_and_blanked_by_a_worker(platform, programs, tmp_path):
    job = platform.submit(SCAN, template=None, terms=making.NAME.encode())
    job.ends("Completed")
    assert not Judge(programs, tmp_path).leaks(job.stored("artifacts")[0].read_bytes())


def test_a_reviewer_sees_the_doubts_and_removes_them(platform, programs, doubtful, tmp_path):
    folder = tmp_path / "review"
    said = platform.pdfjob("review", doubtful.name, "-o", folder)
    assert f"pdfjob resolve {doubtful.name} --regions {folder / 'regions.yaml'}" in said
    assert (255, 140, 0) in {colour for _, colour in Image.open(folder / "page-1.png").getcolors(2**24)}
    assert {path.stat().st_mode & 0o77 for path in (folder, *folder.iterdir())} == {0}
    assert "not empty" in platform.pdfjob("review", doubtful.name, "-o", folder, exits=2)

    platform.pdfjob("resolve", doubtful.name, "--regions", folder / "regions.yaml")
    doubtful.ends("Completed")
    subprocess.check_call([programs("poppler") / "pdftoppm", "-png", doubtful.stored("artifacts")[0], tmp_path / "out"])
    assert not leaked(Judge(programs, tmp_path).read(Image.open(tmp_path / "out-1.png")))
    assert doubtful.predicate()["review"] == {"action": "Regions", "by": doubtful.body["spec"]["resolution"]["by"]}
    assert "only a job in NeedsReview" in platform.pdfjob("review", doubtful.name, "-o", tmp_path / "again", exits=1)


def test_an_approval_is_named_in_the_evidence(platform, doubtful):
    platform.pdfjob("resolve", doubtful.name, "--approve")
    doubtful.ends("Completed")
    assert (doubtful.predicate()["verifier"]["result"], doubtful.predicate()["review"]["action"]) == (
        "approved",
        "Approve",
    )
    assert "reviewed  Approve, by " in platform.pdfjob("audit", "--subject", doubtful.subject)


def test_a_rejection_releases_nothing_and_deletes_the_inputs(platform, doubtful):
    platform.pdfjob("resolve", doubtful.name, "--reject")
    doubtful.ends("Rejected", "ReviewRejected")
    assert doubtful.stored("inputs") == doubtful.stored("artifacts") == []
    assert doubtful.manifests()[-1]["resolution"]["action"] == "Reject"
