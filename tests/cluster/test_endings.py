"""Jobs that are cancelled and retried, that hang or crash, and that outlive their time-to-live."""

import psutil

from tests.cluster.platform import PATIENCE, receipt
from tests.waiting import wait_for


def list_children(platform, holder):
    return set(psutil.Process(platform.pid(holder)).children())


def test_cancelling_kills_the_child_and_a_retry_starts_afresh(platform, hanging):
    holder = platform.pods()[0]["metadata"]["name"]
    platform.submit().ends("Completed")
    before = list_children(platform, holder)
    hung = platform.arm("worker hanging", None)
    job = platform.submit(receipt(**hanging))
    hung()
    platform.pdfjob("cancel", job.name)
    assert (job.ends("Cancelled")["cleanup"], job.stored("inputs")) == ("Done", [])
    wait_for(lambda: before - list_children(platform, holder))

    (platform.traps / "hang").unlink()
    platform.pdfjob("retry", job.name)
    assert job.ends("Completed")["attempt"] == 2
    assert [manifest["outcome"]["phase"] for manifest in job.manifests()] == ["Cancelled", "Completed"]
    assert "cannot be retried" in platform.pdfjob("retry", job.name, exits=1)


def test_a_stage_that_hangs_is_stopped_and_costs_an_attempt(platform, hanging):
    platform.set_pool(stageTimeoutSeconds=1, leaseSeconds=16)
    holder = platform.pods()[0]["metadata"]["name"]
    wait_for(lambda: platform.api("GET", f"leases/{holder}")["spec"]["leaseDurationSeconds"] == 16)
    status = platform.submit(receipt(**hanging), maxAttempts=1).ends("Failed", "AttemptsExhausted")
    assert "TimedOut" in status["message"]


def test_a_job_that_crashes_its_child_fails_after_its_attempts_and_delays_no_other(platform):
    poisoned = platform.submit(receipt(note="crash-the-child"))
    others = [platform.submit() for _ in range(4)]
    assert [job.ends("Completed")["attempt"] for job in others] == [1] * 4
    status = poisoned.ends("Failed", "AttemptsExhausted")
    assert (status["attempt"], status["cleanup"], len(poisoned.stored("inputs"))) == (3, "Retained", 1)
    assert "ChildCrashed" in status["message"]
    wait_for(lambda: "AttemptsExhausted" in platform.cluster.kubectl("events", "--for", f"pdfjob/{poisoned.name}"))


def test_the_time_to_live_deletes_the_job_but_not_its_record(platform):
    job = platform.submit(ttlSecondsAfterFinished=0)
    wait_for(lambda: not job.exists, PATIENCE)
    assert len(job.manifests()) == 1
