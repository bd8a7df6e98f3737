"""Unsuitable input is never kept, and what is not there yet is waited for."""

import pytest

from pdfjob.kube.api import JOBS, POLICIES, POOLS, SECRETS
from pdfjob.record import layout, lifecycle_events
from pdfjob.resources.meta import INPUT_LABEL
from tests.tenant import FixedKeyring

QUEUED = "Queued WaitingForWorker"
#: Intake looks again at least this often.
RECHECK_SECONDS = 11


def count_snapshots(sim):
    return len(sim.store.keys_in(layout.SNAPSHOTS))


async def test_a_job_is_queued_in_one_write_with_its_work_named_and_its_inputs_copied(sim):
    name = await sim.submit(to="ines@example.com")
    status = sim.status(name)
    assert (sim.state(name), len(sim.api.written), count_snapshots(sim)) == (QUEUED, 1, 1)
    assert (len(status.work_id), status.input.pages, status.delivery.state) == (64, 1, "Pending")
    assert "ines" not in str(status.wire())


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ({"source": b"damaged"}, "DamagedFile"),
        ({"source": b"x" * 101}, "TooLarge"),
        ({"sources": [{"object": {"key": "scan.pdf", "sha256": "0" * 64}}]}, "DigestMismatch"),
        ({"to": "ines@example.com\r\nBcc: okafor@example.com"}, "InvalidRecipient"),
        ({"to": "ines@example.com, okafor@example.com"}, "InvalidRecipient"),
        ({"to": "ines@example.org"}, "RecipientNotAllowed"),
    ],
)
async def test_unsuitable_input_is_rejected_and_not_kept(sim, job, reason):
    await sim.start_worker()
    await sim.store.create(layout.inbox_key("scan.pdf"), b"%PDF")
    sim.api.edit(POLICIES, "default", {"spec": {"limits": {"maxBytes": 100}}})
    await sim.set_pool(allowedRecipientDomains=["example.com"])
    name = await sim.submit(**job)
    assert (sim.state(name), sim.recorded_reasons(name)) == (f"Rejected {reason}", [reason])
    assert (sim.status(name).attempt, count_snapshots(sim)) == (0, 0)
    assert "ines" not in str(sim.api.read(JOBS, name))


async def test_a_job_waits_for_all_that_is_applied_after_it_and_never_reads_an_unlabelled_secret(sim):
    name = await sim.submit(None, poolRef={"name": "late"}, policyRef={"name": "late"})
    assert sim.state(name) == "Received PoolMissing"
    sim.api.add(POOLS, {"metadata": {"name": "late"}, "spec": {}})
    await sim.settle()
    assert sim.state(name) == "Received PolicyMissing"
    sim.api.add(POLICIES, {"metadata": {"name": "late"}, "spec": {}})
    await sim.settle()
    assert sim.state(name) == "Received InputMissing"
    sim.add_secret(name, labelled=False, source=b"%PDF")
    await sim.pass_time(RECHECK_SECONDS)
    assert (sim.state(name), sim.sandbox.probes, count_snapshots(sim)) == ("Received InputNotLabelled", 0, 0)
    sim.api.edit(SECRETS, name, {"metadata": {"labels": {INPUT_LABEL: "true"}}})
    await sim.pass_time(RECHECK_SECONDS)
    assert (sim.state(name), sim.status(name).failures) == (QUEUED, 0)


async def test_a_job_waits_while_its_policy_is_revoked(sim):
    version = sim.runtime.cache.policies["default"].spec.version
    await lifecycle_events.revoke_policy(sim.store, version, by="ana", keys=sim.tenant.keyring.keys)
    name = await sim.submit()
    assert sim.state(name) == "Received PolicyUnusable"
    sim.api.edit(POLICIES, "default", {"spec": {"detectors": ["email"]}})
    await sim.settle()
    assert sim.state(name) == QUEUED


async def test_under_another_identity_key_jobs_wait_rather_than_send_again(sim):
    keyring = sim.tenant.keyring
    original, keyring.keys = keyring.keys, FixedKeyring().keys
    await sim.restart_operator()
    name = await sim.submit(to="ines@example.com")
    assert sim.state(name) == "Received KeysUnavailable"
    keyring.keys = original
    await sim.pass_time(RECHECK_SECONDS)
    assert sim.state(name) == QUEUED


async def test_jobs_wait_their_turn_while_intake_is_paused_or_the_queue_is_full(sim):
    await sim.set_pool(paused={"intake": True}, maxQueued=2)
    names = []
    for priority in ("Batch", "Normal", "Normal", "Interactive"):
        names.append(await sim.submit(priority=priority))
        await sim.pass_time(1)
    batch, older, younger, interactive = names
    assert {sim.state(name) for name in names} == {"Received IntakePaused"}
    await sim.set_pool(paused={"intake": False})
    assert [sim.state(name) for name in (interactive, older)] == [QUEUED] * 2
    assert [sim.state(name) for name in (younger, batch)] == ["Received QueueFull"] * 2
    await sim.start_worker()
    assert [sim.state(name) for name in (younger, batch)] == [QUEUED, "Received QueueFull"]


async def test_intakes_that_run_together_do_not_overfill_the_queue(sim):
    await sim.set_pool(maxQueued=2)
    names = [await sim.submit(b"slow") for _ in range(3)]
    sim.sandbox.go_on.set()
    await sim.settle()
    assert [sim.state(name) for name in names] == [QUEUED, QUEUED, "Received QueueFull"]


async def test_a_slow_intake_holds_up_neither_another_priority_nor_a_report(sim):
    await sim.start_worker()
    exports = [await sim.submit(b"slow", priority="Batch") for _ in range(20)]
    name = await sim.submit()
    await sim.finish(name)
    assert (sim.state(name), sim.state(exports[0])) == ("Completed Completed", "Received None")


async def test_a_job_that_is_edited_during_intake_is_decided_again_from_its_snapshot(sim):
    await sim.start_worker()
    name = await sim.submit(b"slow")
    await sim.edit(name, suspend=True)
    sim.sandbox.go_on.set()
    await sim.settle()
    assert (sim.state(name), sim.status(name).attempt, sim.sandbox.probes) == ("Queued Suspended", 0, 1)
    assert sim.state(await sim.submit()) == "Rendering Assigned"


async def test_a_probe_that_crashes_costs_attempts_and_backs_off_between_them(sim):
    name = await sim.submit(b"crash", maxAttempts=2)
    await sim.pass_time(0.4)
    assert (sim.state(name), sim.sandbox.probes) == ("Received ChildCrashed", 1)
    await sim.pass_time(1)
    assert (sim.state(name), sim.sandbox.probes) == ("Failed AttemptsExhausted", 2)


async def test_an_outage_of_the_store_costs_no_attempt(sim):
    sim.store.failing_prefix = layout.SNAPSHOTS
    name = await sim.submit(maxAttempts=1)
    assert sim.state(name) == "Received StoreUnavailable"
    sim.store.failing_prefix = None
    await sim.pass_time(RECHECK_SECONDS)
    assert (sim.state(name), sim.status(name).failures) == (QUEUED, 0)
