from datetime import UTC, datetime, timedelta
from unittest.mock import AsyncMock

import pytest

from pdfjob.record import artifacts, layout, lifecycle_events
from pdfjob.record.ledger import Ledger
from pdfjob_operator.retention import send_check
from pdfjob_operator.retention.sweep import Sweep, SweepResult
from pdfjob_operator.settings import Retention
from tests.operator.jobs import queued
from tests.tenant import claim_for, offline_tenant, serve, signed

DAY = 86400
RETENTION = Retention(inputs=DAY, artifacts=10 * DAY, evidence=100 * DAY, deliveries=1000 * DAY)


@pytest.fixture
def tenant(tmp_path):
    return offline_tenant(tmp_path)


async def sweep(tenant, days, jobs=(), before=None):
    """Sweep as if that many days had passed. `before` is the result of the sweep before."""
    now, by_uid = datetime.now(UTC) + timedelta(days=days), {job.metadata.uid: job for job in jobs}
    checked_until = (before or SweepResult()).checked_until
    return await Sweep(
        tenant, by_uid, RETENTION, AsyncMock(), now=now, grace=timedelta(minutes=10), checked_until=checked_until
    ).run()


async def test_each_kind_of_record_has_its_own_lifetime_and_leaves_what_stops_a_repeat(tenant):
    _, book = await serve(tenant)
    await tenant.store.create("inbox/scan.pdf", b"x")
    await tenant.store.create(layout.inbox_key(layout.new_upload_object_key("order-2")), b"x")
    removed = [dict((await sweep(tenant, days)).removed) for days in (0, 0.1, 2, 11, 101, 1001)]
    assert removed == [{}, {"inbox": 1}, {"inbox": 1}, {"artifacts": 1}, {"evidence": 1}, {"recipients": 1}]
    assert (await lifecycle_events.load(tenant.store, "order-1")).withdrawn("a" * 64)
    assert ((await book.status("new")).state, await book.slots()) == ("AlreadySent", [])


async def test_a_hold_keeps_everything_until_it_is_released(tenant):
    await serve(tenant)
    await tenant.store.create(layout.inbox_key(layout.new_upload_object_key("order-1")), b"x")
    await lifecycle_events.add(tenant.store, "order-1", "hold", "0", by="me", keys=tenant.keyring.keys)
    swept = await sweep(tenant, 2000)
    assert (swept.removed.total(), swept.held.total()) == (0, 4)
    await lifecycle_events.add(tenant.store, "order-1", "release", "0", by="me", keys=tenant.keyring.keys)
    assert (await sweep(tenant, 2000, before=swept)).removed.total() == 4


async def test_an_orphan_goes_once_no_job_could_adopt_it(tenant):
    found, _ = await serve(tenant)
    await tenant.store.create(artifacts.artifact_key(signed(tenant.keyring.keys, b"the loser's")), b"the loser's")
    await tenant.store.create("inbox/k", b"x")
    job = queued()
    swept = await sweep(tenant, 2, [job.replace(status=job.status.replace(work_id="a" * 64))])
    assert not swept.removed
    assert (await sweep(tenant, 2, before=swept)).removed == {"artifacts": 1, "inbox": 1}
    assert await tenant.store.get(artifacts.artifact_key(found))


async def test_what_cannot_be_judged_is_kept_and_reported_and_the_rest_is_swept(tenant, tmp_path):
    for subject in ("order-1", "order-2"):
        await serve(tenant, subject)
    next((tmp_path / "default/evidence/order-1").iterdir()).write_text("damaged")
    swept = await sweep(tenant, 2)
    assert (swept.failed, swept.removed) == ({"artifacts": 1}, {})
    # A lifetime is a promise to the person, so damage does not extend it.
    assert (await sweep(tenant, 11, before=swept)).removed == {"artifacts": 2}


async def test_the_check_counts_a_send_without_evidence_until_that_is_back_and_forgets_the_sound_ones(tenant):
    store, now = tenant.store, datetime.now(UTC)
    await serve(tenant)
    missing = signed(tenant.keyring.keys, subject="order-2")
    await Ledger(store, "unproven").claim(0, claim_for(missing))
    for _ in range(2):
        assert [each.entry for each in await send_check.check_sends(tenant, now)] == ["unproven.0"]
    assert [each.name async for each in store.list("unchecked")] == ["unproven.0"]
    await artifacts.commit(store, b"%PDF", missing)
    assert await send_check.check_sends(tenant, now) == []
