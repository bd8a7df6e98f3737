"""Jobs that a backup brings back: without their status, as Velero does, or with an old one, as etcd does."""

import pytest

from pdfjob.kube.api import JOBS, SECRETS, Unavailable
from pdfjob.record import layout
from tests.operator.simulation import describe_artifact

UPLOAD = layout.new_upload_object_key("order")


async def submit_upload(sim, content=b"%PDF", name="order", key=UPLOAD):
    if content:
        await sim.store.create(layout.inbox_key(key), content)
    return await sim.submit(None, name=name, subject="order", sources=[{"object": {"key": key}}])


async def restore_without_status(sim, name, **metadata):
    spec = sim.api.read(JOBS, name)["spec"]
    await sim.delete(name)
    sim.api.add(JOBS, {"metadata": {"name": name} | metadata, "spec": spec})
    await sim.settle()


async def test_a_completed_upload_is_completed_again_with_its_pdf(sim):
    await sim.start_worker()
    name = await submit_upload(sim)
    await sim.finish(name)
    before = sim.status(name)
    for _ in range(2):
        await restore_without_status(sim, name)
        after = sim.status(name)
        assert (sim.state(name), after.work_id, after.artifact) == (
            "Completed Completed",
            before.work_id,
            before.artifact,
        )


async def test_a_rejected_upload_stays_rejected(sim):
    name = await submit_upload(sim, b"damaged")
    await restore_without_status(sim, name)
    assert sim.state(name) == "Rejected DamagedFile"


async def test_an_upload_that_expired_in_review_is_in_review_again(sim):
    await sim.start_worker()
    name = await submit_upload(sim)
    await sim.report(name, reason="NotShownClean")
    await sim.store.delete(layout.inbox_key(UPLOAD))
    await restore_without_status(sim, name)
    assert (sim.state(name), sim.status(name).cleanup) == ("NeedsReview NotShownClean", "Done")
    await sim.resolve(name, "Reject")
    assert sim.state(name) == "Rejected ReviewRejected"


async def test_a_manifest_is_not_enough_for_completed(sim):
    await sim.start_worker()
    name = await submit_upload(sim)
    await sim.finish(name)
    await sim.store.delete(*sim.store.keys_in(layout.EVIDENCE))
    await restore_without_status(sim, name)
    assert sim.state(name) == "Failed EvidenceInvalid"


async def test_another_upload_under_the_same_name_takes_over_no_outcome(sim):
    await sim.start_worker()
    await sim.finish(await submit_upload(sim))
    await sim.delete("order")
    name = await submit_upload(sim, None, key=layout.new_upload_object_key("order"))
    assert sim.state(name) == "Received InputMissing"


@pytest.mark.parametrize(
    ("labels", "state"), [({"velero.io/restore-name": "r"}, "Completed Completed"), ({}, "Received InputMissing")]
)
async def test_a_job_whose_secret_is_gone_takes_over_an_outcome_only_if_it_was_restored(sim, labels, state):
    await sim.start_worker()
    name = await sim.submit()
    await sim.finish(name)
    sim.api.remove(SECRETS, name)
    await restore_without_status(sim, name, labels=labels)
    assert sim.state(name) == state


async def test_no_job_is_taken_in_under_a_policy_that_can_no_longer_be_watched(sim):
    sim.runtime.cache.policy_informer.failure = Unavailable("as the test asked")
    name = await sim.submit()
    assert sim.state(name) == "Received APIUnavailable"
    sim.runtime.cache.policy_informer.failure = None
    await sim.pass_time(1)
    assert sim.state(name) == "Queued WaitingForWorker"


async def set_back(sim, name, body):
    """Give the job its earlier spec and status, and have the worker find its inputs gone if they are."""
    sim.api._commit(JOBS, "MODIFIED", body)
    await sim.restart_operator()
    if not sim.store.keys_in(layout.SNAPSHOTS):
        await sim.report(name, reason="InputsGone")


async def test_a_job_that_etcd_sets_back_ends_as_its_last_manifest_says(sim):
    await sim.start_worker()
    name = await sim.submit()
    backup = sim.api.read(JOBS, name)
    await sim.report(name, reason="NotShownClean")
    await sim.resolve(name, "Approve")
    await sim.finish(name)
    before = sim.status(name)
    await set_back(sim, name, backup)
    after = sim.status(name)
    assert (sim.state(name), after.artifact, after.manifests) == ("Completed Completed", before.artifact, 2)
    assert sim.recorded_reasons(name) == ["NotShownClean", "Completed"]


async def test_a_job_that_etcd_sets_back_is_in_review_again_although_its_inputs_have_expired(sim):
    await sim.start_worker()
    name = await sim.submit()
    backup = sim.api.read(JOBS, name)
    await sim.report(name, reason="NotShownClean")
    await sim.store.delete(*sim.store.keys_in(layout.SNAPSHOTS))
    await set_back(sim, name, backup)
    assert (sim.state(name), sim.status(name).cleanup) == ("NeedsReview NotShownClean", "Done")


async def test_a_cancellation_that_etcd_has_lost_stands(sim):
    await sim.start_worker()
    name = await sim.submit()
    backup = sim.api.read(JOBS, name)
    await sim.edit(name, cancel=True)
    await set_back(sim, name, backup)
    assert sim.state(name) == "Cancelled Cancelled"


async def test_a_job_that_is_set_back_and_then_succeeds_is_not_called_failed(sim):
    name = await sim.submit(maxAttempts=1)
    backup = sim.api.read(JOBS, name)
    await sim.start_worker()
    await sim.report(name, reason="ChildCrashed")
    await sim.pass_time(1)
    await set_back(sim, name, backup)
    await sim.finish(name)
    assert (sim.state(name), sim.status(name).manifests) == ("Completed Completed", 2)
    assert sim.recorded_reasons(name) == ["AttemptsExhausted", "Completed"]


async def test_no_outcome_is_recorded_in_an_emptied_store(sim):
    await sim.start_worker()
    name = await sim.submit()
    evidence, backup = await sim.sign(name), dict(sim.store.objects)
    sim.store.objects.clear()
    await sim.report(name, reason="Completed", artifact=describe_artifact(evidence))
    assert (sim.state(name), sim.store.objects) == ("Recording StoreEmptied", {})
    sim.store.objects.update(backup)
    await sim.pass_time(1)
    assert sim.state(name) == "Completed Completed"
