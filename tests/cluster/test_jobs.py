"""The main job: apply, and get a redacted and signed PDF, once."""

import base64
import hashlib
import json
import subprocess

import pytest

from tests.cluster.platform import EXAMPLES, receipt
from tests.waiting import wait_for

PATH = ["Received", "Queued", "Rendering", "Redacting", "Verifying", "Signing", "Recording", "Completed"]
DOCUMENTS = {
    "receipt.json": (
        {"template": "receipt"},
        ["Marisol", "Quintero", "555 0132", "555-0132", "Alder", "00482913", "4111"],
        ["Northside Pharmacy", "+1 202 555 0100", "Saline spray"],
    ),
    "transcript.json": (
        {"template": "transcript"},
        ["Tobias", "Lindqvist", "lindqvist", "DE89", "7946"],
        ["refund never arrived", "€129.90"],
    ),
    "rental-application.pdf": (
        {"template": None, "terms": b"\xef\xbb\xbfInes Okafor\r\n"},
        ["Ines", "Okafor", "okafor", "0187", "536-22", "NWBK"],
        ["Rental application", "$5,400"],
    ),
}


@pytest.mark.parametrize("file", DOCUMENTS)
def test_a_document_is_completed_without_its_personal_data(platform, programs, tmp_path, file):
    options, gone, stay = DOCUMENTS[file]
    source = (EXAMPLES / file).read_bytes()
    job = platform.submit(source, **options)
    platform.cluster.kubectl("wait", "--for=condition=Ready", f"pj/{job.name}", "--timeout=120s")

    status = job.ends("Completed")
    assert [step["phase"] for step in status["history"]] == PATH
    assert (status["attempt"], status["cleanup"], "lease" in status) == (1, "Done", False)
    pdf = tmp_path / "out.pdf"
    platform.pdfjob("download", job.name, "-o", pdf)
    assert hashlib.sha256(pdf.read_bytes()).hexdigest() == status["artifact"]["sha256"]
    text = subprocess.check_output([programs("poppler") / "pdftotext", pdf, "-"], text=True)
    assert [each for each in gone if each in text] == []
    assert [each for each in stay if each not in text] == []

    (manifest,) = job.manifests()
    assert manifest["intake"]["sources"][0]["digest"] == job.predicate()["sourceDigests"][0]
    assert hashlib.sha256(source).hexdigest() not in json.dumps(manifest)
    assert (manifest["artifact"], manifest["transitions"]) == (status["artifact"], status["history"][:-1])
    assert job.stored("inputs") == []

    statement = base64.b64decode(json.loads(job.stored("evidence")[0].read_text())["payload"]).decode()
    assert hashlib.sha256(source).hexdigest() not in statement
    logs = "".join(log.read_text() for log in platform.cluster.folder.private("logs").glob("*pdfjob*"))
    said = json.dumps([job.body, manifest]) + statement + logs
    assert [each for each in gone if not each.isdecimal() and each in said] == []


def test_kubectl_shows_the_phase_and_the_digest(platform):
    job = platform.submit(correlationID="checkout-77")
    digest = job.ends("Completed")["artifact"]["sha256"]
    header, row = platform.cluster.kubectl("get", "pj", job.name, "-o", "wide").splitlines()
    assert header.split() == "NAME PHASE REASON ATTEMPT IN-PHASE HOLDER CORRELATION-ID DIGEST AGE".split()  # noqa: SIM905
    assert {"Completed", "1", "checkout-77", digest} <= set(row.split())


def test_the_same_work_again_is_a_duplicate_even_after_the_first_job_is_gone(platform):
    first = platform.submit()
    made, spec = first.ends("Completed"), first.body["spec"]
    first.delete()
    second = platform.apply(spec).ends("Completed")
    assert (second["duplicateOf"], second["workID"], second["artifact"]) == (
        first.name,
        made["workID"],
        made["artifact"],
    )
    assert "duplicateOf" not in made
    assert (len(first.stored("artifacts")), len(first.stored("evidence")), len(first.stored("manifests"))) == (1, 1, 2)


def test_duplicates_that_race_make_one_artifact_and_one_email(platform):
    platform.set_pool(paused={"dispatch": True})
    first = platform.submit(to="race@example.com")
    jobs = [first, *(platform.again(first) for _ in range(5))]
    for job in jobs:
        job.until(phase="Queued", reason="DispatchPaused")
    platform.set_pool(paused={"dispatch": False})
    ends = [job.ends("Completed") for job in jobs]
    assert sum("duplicateOf" not in status for status in ends) == 1
    assert sorted(status["delivery"]["state"] for status in ends) == ["AlreadySent"] * 5 + ["Sent"]
    assert (len(first.stored("artifacts")), len(platform.mail.inbox["race@example.com"])) == (1, 1)


def test_a_changed_policy_is_new_work_but_emails_nobody_again(platform):
    policy = platform.policy(detectors=["email"])
    first = platform.submit(policyRef={"name": policy}, to="policy@example.com")
    before = first.ends("Completed")
    platform.api("PATCH", f"redactionpolicies/{policy}", {"spec": {"patterns": [{"name": "item", "regex": "Saline"}]}})
    wait_for(lambda: platform.api("GET", f"redactionpolicies/{policy}")["status"]["observedGeneration"] == 2)
    after = platform.again(first).ends("Completed")
    assert after["workID"] != before["workID"]
    assert after["artifact"]["sha256"] != before["artifact"]["sha256"]
    assert ("duplicateOf" in after, after["delivery"]["state"]) == (False, "AlreadySent")
    assert len(platform.mail.inbox["policy@example.com"]) == 1


def test_later_edits_never_change_a_job_in_flight(platform):
    policy = platform.policy(detectors=["email"])
    expected = platform.submit(policyRef={"name": policy}).ends("Completed")
    job = platform.submit(policyRef={"name": policy}, suspend=True)
    job.until(phase="Queued", reason="Suspended")
    platform.api("PATCH", f"secrets/{job.name}", {"stringData": {"source": receipt(number="9").decode()}})
    platform.api("DELETE", f"redactionpolicies/{policy}")
    job.edit(suspend=False)
    status = job.ends("Completed")
    assert (status["artifact"], status["policyVersion"]) == (expected["artifact"], expected["policyVersion"])


def test_a_quick_job_costs_four_writes(platform):
    def writes():
        lines = platform.cluster.api_metrics().splitlines()
        ours = [line for line in lines if line.startswith("apiserver_request_total") and 'resource="pdfjobs"' in line]
        return sum(
            float(line.split()[-1])
            for line in ours
            if any(f'verb="{verb}"' in line for verb in ("POST", "PATCH", "PUT"))
        )

    def cost():
        before = writes()
        platform.submit().ends("Completed")
        return writes() - before

    # A stage that lasts a second is reported too, so on a busy machine not every job is a quick one.
    wait_for(lambda: cost() == 4, 120)


def test_submit_uploads_waits_and_leaves_no_copy(platform, tmp_path):
    subject = platform.unique("upload")
    terms = tmp_path / "terms.txt"
    terms.write_text("Ines Okafor\n")
    arguments = ("--subject", subject, "--name", subject, "--terms", terms, "--wait")
    assert platform.pdfjob("submit", EXAMPLES / "rental-application.pdf", *arguments).strip() == subject
    job = platform.job(subject)
    assert (job.status["phase"], job.body["spec"]["ttlSecondsAfterFinished"]) == ("Completed", 3600)
    assert job.stored("inbox") == job.stored("inputs") == []
