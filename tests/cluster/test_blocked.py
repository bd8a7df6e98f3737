"""A job that the installation or pdfjob itself cannot do waits, is overdue with its reason, and goes on when mended."""

import json

import pytest

from tests.cluster.platform import PATIENCE, SYSTEM, receipt
from tests.documents import making
from tests.waiting import wait_for


def wait_until_overdue(platform, job, reason):
    """Wait for the series that PdfJobStalled pages by."""
    wait_for(lambda: platform.metric("pdfjob_overdue_job_info", reason=reason) == 1, PATIENCE)
    assert job.status["failures"] == 0


@pytest.mark.parametrize("where", ["child", "probe"])
def test_our_own_fault_is_logged_with_its_frames_and_ends_no_job(platform, where):
    platform.set_pool(stalledAfterSeconds=2)
    (platform.traps / "break").touch()
    job = platform.submit(receipt(note=f"break-the-{where}"), maxAttempts=1)
    if where == "child":  # What the operator cannot probe, it leaves to a worker.
        wait_until_overdue(platform, job, "InternalError")
        (platform.traps / "break").unlink()
    assert "blocked" not in job.ends("Completed")

    if where == "probe":
        log = platform.cluster.logs(platform.leader(), SYSTEM)
    else:
        log = "".join(platform.cluster.logs(pod["metadata"]["name"]) for pod in platform.pods())
    lines = [json.loads(line) for line in log.splitlines() if f'"{job.name}"' in line and "frames" in line]
    assert lines[0]["frames"][-1].startswith("json/decoder.py:")
    assert "Quintero" not in log


def test_a_job_waits_for_a_worker_that_matches_and_then_for_its_ocr_data(platform, tmp_path):
    def set_in_workers(*variables):
        platform.cluster.kubectl("set", "env", "deployment/pdfjob-worker-default", *variables)

    platform.set_pool(stalledAfterSeconds=2)
    before = {pod["metadata"]["name"] for pod in platform.pods()}
    try:
        set_in_workers("PDFJOB_OCR_LANGUAGES=eng+deu")
        wait_for(lambda: not before & {pod["metadata"]["name"] for pod in platform.pods()}, PATIENCE)
        job = platform.submit(making.encoded(making.picture(), "PNG"), template=None, maxAttempts=1)
        status = job.until(phase="Queued", reason="WorkerMismatch", attempt=0)
        assert "OCR in eng, and the worker has transform" in status["message"]
        wait_until_overdue(platform, job, "WorkerMismatch")

        set_in_workers("PDFJOB_OCR_LANGUAGES-", f"TESSDATA_PREFIX={tmp_path}")
        wait_until_overdue(platform, job, "NoOCR")
        assert "only a job in NeedsReview" in platform.pdfjob("resolve", job.name, "--approve", exits=1)
    finally:
        set_in_workers("PDFJOB_OCR_LANGUAGES-", "TESSDATA_PREFIX-")
    job.ends("Completed")
    said = job.predicate()
    assert (said["ocrLanguages"], said["lookedFor"]["detectors"]) == ("eng", ["email", "phone", "ssn", "card", "iban"])
