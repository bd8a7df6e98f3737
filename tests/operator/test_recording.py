from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from pdfjob.record import artifacts, manifests
from pdfjob.record.ledger import Ledger, SendResult
from pdfjob.resources.job import Artifact, DeliveryStatus, Resolution
from pdfjob.resources.phases import Phase
from pdfjob_operator.jobs.decide import Situation, decide
from pdfjob_operator.jobs.reconciler import Reconciler
from pdfjob_operator.jobs.recording import record
from pdfjob_operator.scheduling.pool_state import PoolState
from tests.operator.jobs import POOL, at, edited, ended, leased, queued, reported
from tests.tenant import claim_for, offline_tenant, signed

DAY = 86400


@pytest.fixture
async def sending(tmp_path):
    """A job that has claimed its send; its tenant and its ledger."""
    tenant = offline_tenant(tmp_path)
    found, book = signed(tenant.keyring.keys), Ledger(tenant.store, "key")
    await artifacts.commit(tenant.store, b"%PDF", found)
    await book.claim(0, claim_for(found))
    job = leased(queued("x", subject="order-1", delivery={"email": {"to": {"object": {"key": "to"}}}}))
    artifact, delivery = Artifact(sha256=found.sha256, size=4, pages=1), DeliveryStatus(state="Pending", key="key")
    return job.replace(status=job.status.replace(work_id="a" * 64, artifact=artifact, delivery=delivery)), tenant, book


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Sent", "Completed Completed Sent"),
        (None, "NeedsReview DeliveryUncertain Uncertain"),
        ("Deferred", "DeliveryFailed DeliveryTooLate Pending"),
    ],
)
async def test_when_the_deadline_passes_during_a_send_the_ledger_decides(sending, result, expected):
    job, tenant, book = sending
    if result:
        await book.record_result(0, SendResult(result=result, at=datetime.now(UTC)))
    status = await record(tenant, job, decide(Situation(job, POOL, at(DAY))))
    assert f"{status.phase} {status.reason} {status.delivery.state}" == expected


async def test_an_uncertain_send_can_be_called_sent_after_its_inputs_have_expired(sending):
    job, tenant, book = sending
    job = edited(ended(job, Phase.NEEDS_REVIEW), resolution=Resolution(action="Sent", by="ana", attempt=1))
    job = job.replace(status=job.status.replace(reason="DeliveryUncertain", cleanup="Done"))
    await book.decide(0, "Sent", "ana")
    status = await record(tenant, job, decide(Situation(job, POOL, at(8 * DAY))))
    assert (status.phase, status.delivery.state) == (Phase.COMPLETED, "Sent")


@pytest.mark.parametrize(
    ("job", "recorded"),
    [
        (edited(ended(leased(), Phase.NEEDS_REVIEW), cancel=True), []),
        (queued(cancel=True), []),
        (queued(activeDeadlineSeconds=1), []),
        (reported(leased(queued(cancel=True)), reason="WorkerDrained"), []),
        (reported(leased(), reason="LeakFound"), ["LeakFound"]),
    ],
)
async def test_a_status_write_that_loses_leaves_no_manifest_that_the_job_could_outlive(tmp_path, job, recorded):
    """The next outcome would take that manifest for its own, and a job that has sent its email would end Cancelled."""
    tenant, pool = offline_tenant(tmp_path), PoolState("default", "default")
    mirror = SimpleNamespace(set_status=AsyncMock(return_value=None))
    view = SimpleNamespace(tenant=tenant, pool_of=lambda _: pool, job_mirror=mirror)
    await Reconciler(lambda: True, "", None)._reconcile(view, job)
    mirror.set_status.assert_awaited_once()
    assert [each.outcome.reason for each in await manifests.list_for_subject(tenant.store, "s")] == recorded
