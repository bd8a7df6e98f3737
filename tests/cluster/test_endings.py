"""Cancel, suspend, retry, deadlines and the time-to-live."""

import psutil

from tests.cluster.platform import receipt
from tests.waiting import wait_for


def children(platform, holder):
    return set(psutil.Process(platform.pid(holder)).children())


def test_cancelling_kills_the_child_and_a_retry_starts_afresh(platform, hanging):
    holder = platform.pods()[0]["metadata"]["name"]
    platform.submit().ends("Completed")
    before = children(platform, holder)
    hung = platform.arm("worker hanging", None)
    job = platform.submit(receipt(**hanging))
    hung()
    platform.pdfjob("cancel", job.name)
    assert (job.ends("Cancelled")["cleanup"], job.stored("inputs")) == ("Done", [])
    wait_for(lambda: before - children(platform, holder))

    (platform.traps / "hang").unlink()
    platform.pdfjob("retry", job.name)
    assert job.ends("Completed")["attempt"] == 2
    assert [manifest["outcome"]["phase"] for manifest in job.manifests()] == ["Cancelled", "Completed"]
    assert "cannot be retried" in platform.pdfjob("retry", job.name, exits=1)


def test_suspending_takes_the_job_from_its_worker_and_stops_its_clock(platform, hanging):
    job = platform.submit(receipt(**hanging))
    job.until(phase="Rendering")
    job.edit(suspend=True)
    assert "startedAt" not in job.until(phase="Queued", reason="Suspended", failures=0)
    assert platform.metric("pdfjob_oldest_job_age_seconds") == 0
    (platform.traps / "hang").unlink()
    job.edit(suspend=False)
    job.ends("Completed")


def test_a_job_fails_at_its_deadline_in_any_phase(platform, hanging):
    waiting = platform.submit(policyRef={"name": "absent"}, activeDeadlineSeconds=1)
    working = platform.submit(receipt(**hanging), activeDeadlineSeconds=3)
    waiting.ends("Failed", "DeadlineExceeded")
    working.ends("Failed", "DeadlineExceeded")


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
    jobs = [
        platform.submit(ttlSecondsAfterFinished=0),
        platform.submit(b"", ttlSecondsAfterFinished=1),
        platform.submit(),
    ]
    jobs[2].ends("Completed")
    jobs[2].edit(ttlSecondsAfterFinished=0)
    wait_for(lambda: not any(job.exists for job in jobs), 120)
    assert [len(job.manifests()) for job in jobs] == [1, 1, 1]
