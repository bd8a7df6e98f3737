"""A failed email stays in the gauges that its ticket reads, whatever becomes of its job, until it is dealt with."""

import pytest

from pdfjob.actions.acknowledge import acknowledge_failures
from pdfjob.actions.erase import erase
from pdfjob.actions.refusals import SendNotInQuestion
from pdfjob.kube.api import JOBS
from pdfjob.record import layout, lifecycle_events, undelivered
from pdfjob.record.ledger import Claim, Ledger, SendResult
from pdfjob_operator.retention import undelivered as check
from pdfjob_operator.telemetry.gauges import Gauges
from pdfjob_operator.telemetry.named_jobs import RecentJobs

TO = "marisol.quintero@example.com"


async def read_gauge(sim, name="undelivered_email_info"):
    """Let the check run, and return the gauge's samples."""
    await sim.pass_time(11)
    families = Gauges([sim.runtime], RecentJobs(), lambda: True, "", sim.clock).collect()
    return [sample for family in families if family.name == f"pdfjob_{name}" for sample in family.samples]


async def fail(sim, reason="MailRefused", **spec):
    """Have a job's attempt end with that reason, and return the job as it was before."""
    if not sim.workers:
        await sim.start_worker()
    job = sim.job(await sim.submit(**{"to": TO} | spec))
    await sim.report(job.metadata.name, reason=reason)
    return job


async def enter_in_ledger(sim, job, result, slot=0):
    ledger, now = Ledger(sim.store, job.status.delivery.key), sim.clock.now()
    names = dict.fromkeys(["edition", "sha256", "message_id", "job", "uid", "holder", "nonce"], "x")
    await ledger.claim(slot, Claim(subject=job.spec.subject, attempt=1, at=now, **names))
    await ledger.record_result(slot, SendResult(result=result, at=now))
    return ledger


@pytest.mark.parametrize(("reason", "phase"), [("MailRefused", "DeliveryFailed"), ("ProviderRefused", "Failed")])
async def test_it_outlives_its_job_and_the_operator(sim, reason, phase):
    job = await fail(sim, reason, name="order-1", ttlSecondsAfterFinished=0)
    assert sim.api.read(JOBS, "order-1") is None
    await sim.restart_operator()
    (sample,) = await read_gauge(sim)
    assert sample.labels == {
        "namespace": "default",
        "pool": "default",
        "phase": phase,
        "reason": reason,
        "name": "order-1",
        "subject": "order-1",
        "entry": job.status.delivery.key,
    }
    (key,) = sim.store.keys_in(layout.UNDELIVERED)
    stored = await sim.store.get(key)
    assert (b'"version":1' in stored, b"marisol" in stored) == (True, False)


@pytest.mark.parametrize(("reason", "to"), [("ProviderRefused", None), ("EmptyFile", TO), ("NotShownClean", TO)])
async def test_only_a_failed_job_with_an_email_is_listed(sim, reason, to):
    await fail(sim, reason, to=to)
    assert (await read_gauge(sim), sim.store.keys_in(layout.UNDELIVERED)) == ([], [])


async def test_a_send_ends_it_and_neither_a_refusal_nor_an_expired_ledger_does(sim):
    sent, expired = await fail(sim), await fail(sim)
    await enter_in_ledger(sim, sent, "Refused")
    await (await enter_in_ledger(sim, expired, "Refused")).close()
    assert [each.value for each in await read_gauge(sim, "undelivered_emails")] == [2]
    await enter_in_ledger(sim, sent, "Sent", slot=1)
    assert [each.labels["name"] for each in await read_gauge(sim)] == [expired.metadata.name]
    assert len(sim.store.keys_in(layout.UNDELIVERED)) == 1


async def test_an_acknowledgement_is_signed_and_covers_no_later_failure(sim):
    job = await fail(sim)
    name, email = job.metadata.name, job.status.delivery.key
    with pytest.raises(SendNotInQuestion):
        await acknowledge_failures(sim.tenant, {email, "0" * 64}, by="ana")
    assert len(await read_gauge(sim)) == 1
    assert await acknowledge_failures(sim.tenant, {email}, by="ana") == {email: name}
    assert (await undelivered.list_open(sim.store), await read_gauge(sim)) == ([], [])
    (mark,) = sim.store.keys_in(layout.LIFECYCLE_EVENTS)
    event = lifecycle_events.verify(await sim.store.get(mark), await sim.tenant.keyring.trust())
    assert (event.action, event.by) == ("acknowledge", "ana")
    for generation in (1, 2):
        await sim.edit(name, retryGeneration=generation)
        await sim.report(name, reason="MailRefused")
    assert [each.value for each in await read_gauge(sim, "undelivered_emails")] == [1]


async def test_erasing_the_subject_ends_it(sim):
    job = await fail(sim)
    await erase(sim.tenant, job.spec.subject, by="ana")
    assert (await read_gauge(sim), sim.store.keys_in(layout.UNDELIVERED)) == ([], [])


async def test_a_job_that_failed_before_intake_is_listed_until_a_later_run_answers_for_it(sim):
    name = await sim.submit(None, to=TO, activeDeadlineSeconds=5)
    await sim.pass_time(6)
    assert [each.labels["reason"] for each in await read_gauge(sim)] == ["DeadlineExceeded"]
    await sim.start_worker()
    sim.add_secret(name, source=b"%PDF", to=TO.encode())
    await sim.edit(name, retryGeneration=1)
    await sim.report(name, reason="MailRefused")
    assert [each.labels["entry"] for each in await read_gauge(sim)] == [sim.status(name).delivery.key]


async def test_a_damaged_entry_counts_and_can_be_acknowledged(sim):
    await sim.store.create(layout.undelivered_key("order-1", f"{'a' * 64}.u.0"), b"{")
    (sample,) = await read_gauge(sim)
    assert (sample.labels["reason"], sample.labels["subject"]) == ("RecordUnreadable", "order-1")
    await acknowledge_failures(sim.tenant, {sample.labels["entry"]}, by="ana")
    assert await read_gauge(sim) == []


async def test_a_long_list_is_checked_in_turn(sim, monkeypatch):
    monkeypatch.setattr(check, "RECHECKED_PER_RUN", 2)
    jobs = [await fail(sim) for _ in range(7)]
    await read_gauge(sim)
    for job in jobs:
        await enter_in_ledger(sim, job, "Sent")
    counts = [sum(each.value for each in await read_gauge(sim, "undelivered_emails")) for _ in range(4)]
    assert (counts[0] >= 4, counts[-1]) == (True, 0)
