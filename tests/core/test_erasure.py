"""Erased stays erased: by subject, across releases and failures, and never at the cost of another's hold."""

import asyncio
import itertools
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdfjob.actions import refusals
from pdfjob.actions.erase import erase
from pdfjob.actions.hold import lift_hold, place_hold
from pdfjob.actions.reissue import ErasureLifted, reissue
from pdfjob.actions.retry import check_not_erased
from pdfjob.kube.api import JOBS, Refused
from pdfjob.record import artifacts, layout, lifecycle_events, manifests, works
from pdfjob.record.erasure import Kept
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.tenant import Tenant
from tests.clock import ManualClock
from tests.core.records import (
    PLAIN_DIGEST,
    READERS,
    add_manifest,
    add_reader,
    add_snapshot,
    add_upload,
    read_files,
    reading,
)
from tests.operator.fakes import MemoryApi, MemoryStore
from tests.tenant import FixedKeyring, add_job, offline_tenant, serve, signed

FROZEN_STORE = Path(__file__).parents[1] / "release/frozen/0.1.0/store"
WORK, OTHER_WORK = "a" * 64, "b" * 64
FIRST, SECOND = "erase.20261225T215520Z", "erase.20261226T080000Z"


@pytest.fixture
def tenant(tmp_path):
    return offline_tenant(tmp_path, MemoryApi(ManualClock()))


def memory_tenant():
    clock = ManualClock()
    store = MemoryStore(clock)
    store.objects[layout.STORE_HEADER] = b"{}", clock.now()
    return Tenant("default", MemoryApi(clock), store, FixedKeyring())


async def lift(tenant, subject="order-1"):
    return [each async for each in reissue(tenant, subject, by="ana", include_erased=True)]


async def is_erased(tenant, subject="order-1"):
    return (await lifecycle_events.load(tenant.store, subject)).subject_erased


async def test_a_subject_with_no_records_is_blocked_until_it_is_reissued(tenant):
    assert not (await erase(tenant, "order-1", by="ana")).has_records
    with pytest.raises(Problem, match="erased"):
        await works.refuse_if_erased(tenant.store, "order-1")
    with pytest.raises(refusals.SubjectErased):
        await check_not_erased(tenant, "order-1")
    await works.refuse_if_erased(tenant.store, "order-10")
    assert await lift(tenant) == [ErasureLifted([])]
    await works.refuse_if_erased(tenant.store, "order-1")
    with pytest.raises(refusals.NothingToReissue):
        await lift(tenant)


async def test_work_that_the_erasure_never_saw_is_neither_committed_nor_released(tenant):
    await erase(tenant, "order-1", by="ana")
    late = signed(tenant.keyring.keys, work_id=OTHER_WORK)
    with pytest.raises(Problem, match="erased"):
        await artifacts.commit(tenant.store, b"%PDF", late, former_id=OTHER_WORK)
    assert await tenant.store.list_keys(layout.ARTIFACTS) == []
    with pytest.raises(Problem, match="erased"):
        await artifacts.authorize(tenant.store, "order-1", OTHER_WORK, tenant.keyring.trusted)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["erase", "reissue", "work"]), max_size=10))
def test_the_last_of_any_erasures_and_reissues_counts(steps):
    async def run():
        tenant, expected, work_ids = memory_tenant(), False, []
        for step in steps:
            if step == "erase":
                await erase(tenant, "order-1", by="ana")
                expected = True
            elif step == "reissue" and expected:
                await lift(tenant)
                expected = False
            elif step == "work" and not expected:
                work_ids.append(f"{len(work_ids):064x}")
                await artifacts.commit(tenant.store, b"%PDF", signed(tenant.keyring.keys, work_id=work_ids[-1]))
            lifecycle = await lifecycle_events.load(tenant.store, "order-1")
            assert lifecycle.subject_erased == expected
            for work_id in work_ids:  # The tombstone is all that a worker of release 0.1.0 looks for.
                assert lifecycle.has("erase", lifecycle.current_edition_name(work_id)) == expected

    asyncio.run(run())


async def test_work_that_only_a_jobs_status_names_gets_a_tombstone(tenant):
    add_job(tenant.api, "job", phase="Rendering", workID=OTHER_WORK)
    await erase(tenant, "order-1", by="ana")
    assert (await lifecycle_events.load(tenant.store, "order-1")).has("erase", OTHER_WORK)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([FIRST], True),
        ([FIRST, f"erase.{WORK}"], True),
        ([FIRST, f"erase.{WORK}", f"reissue.{WORK}.1"], False),
        ([FIRST, f"erase.{WORK}", f"erase.{OTHER_WORK}", f"reissue.{WORK}.1"], True),
        ([FIRST, f"erase.{WORK}", SECOND, f"reissue.{WORK}.1"], False),
        ([FIRST, f"erase.{WORK}", f"reissue.{WORK}.1", SECOND], True),
        ([FIRST, f"erase.{WORK}", f"reissue.{WORK}.1", SECOND, f"erase.{WORK}.1"], True),
        ([FIRST, f"erase.{WORK}", f"reissue.{WORK}.1", SECOND, f"erase.{WORK}.1", f"reissue.{WORK}.2"], False),
        ([FIRST, f"expire.{WORK}", f"reissue.{WORK}.1"], True),
        ([f"expire.{WORK}"], False),
    ],
)
async def test_the_first_releases_marks_say_whether_the_subject_is_erased(names, expected):
    tenant = memory_tenant()
    for action, about in map(layout.parse_event_name, names):
        await lifecycle_events.add(tenant.store, "order-1", action, about, by="ana", keys=tenant.keyring.keys)
    assert await is_erased(tenant) == expected
    if expected:
        await lift(tenant)
        assert not await is_erased(tenant)
    await erase(tenant, "order-1", by="ana")
    assert await is_erased(tenant)
    await lift(tenant)
    assert not await is_erased(tenant)


@pytest.mark.parametrize("fate", ["deleted", "replaced", "forbidden"])
async def test_a_job_that_goes_during_the_erasure_does_not_stop_it(tenant, monkeypatch, fate):
    await serve(tenant)
    add_job(tenant.api, "job", phase="Queued")

    async def refuse(*_):
        if fate != "forbidden":
            tenant.api.remove(JOBS, "job")
        if fate == "replaced":
            add_job(tenant.api, "job")
        raise Refused({"deleted": 404, "replaced": 422, "forbidden": 403}[fate], "")

    monkeypatch.setattr(tenant.api, "patch", refuse)
    if fate == "forbidden":
        with pytest.raises(Refused):
            await erase(tenant, "order-1", by="ana")
    else:
        assert len((await erase(tenant, "order-1", by="ana")).deleted) == 1
    assert await is_erased(tenant)


@pytest.mark.parametrize("state", READERS)
async def test_an_input_that_a_held_subject_shares_stays_until_the_hold_is_lifted(tenant, state):
    for name in ("lease.pdf", "own.pdf"):
        await tenant.store.create(layout.inbox_key(name), b"x")
    await add_manifest(tenant, "order-1", "lease.pdf", "own.pdf", version=1)
    await add_reader(tenant, state, "held", "lease.pdf")
    await place_hold(tenant, "held", by="ana")
    erased = await erase(tenant, "order-1", by="ana")
    assert (erased.deleted, erased.kept) == (["inbox/own.pdf"], [Kept("inbox/lease.pdf", ["held"], is_certain=True)])
    await lift_hold(tenant, "held", by="ana")
    erased = await erase(tenant, "order-1", by="ana")
    assert (erased.deleted, erased.deprived) == (["inbox/lease.pdf"], ["job-of-held"] if state[0].isupper() else [])


async def test_a_held_subjects_damaged_manifest_keeps_whatever_it_might_name(tenant):
    await tenant.store.create("inbox/lease.pdf", b"x")
    await add_manifest(tenant, "order-1", "lease.pdf", upload := await add_upload(tenant, "order-1"))
    for subject in ("held", "order-1"):
        await tenant.store.create(layout.manifest_key(subject, "damaged", 0), b"?")
    await place_hold(tenant, "held", by="ana")
    erased = await erase(tenant, "order-1", by="ana")
    assert (erased.deleted, erased.kept) == ([f"inbox/{upload}"], [Kept("inbox/lease.pdf", ["held"], is_certain=False)])
    assert erased.unreadable == ["manifests/order-1/damaged.0.json"]


@pytest.mark.parametrize("identity", [b"", b"another key of thirty-two bytes!"])
async def test_without_the_identity_key_an_erasure_counts_what_it_cannot_look_for(tenant, tmp_path, identity):
    for name in ("new.pdf", "marisol.pdf"):
        await tenant.store.create(layout.inbox_key(name), b"x")
    await add_manifest(tenant, "order-1", "new.pdf", await add_upload(tenant, "order-1"))
    await add_manifest(tenant, "order-1", "marisol.pdf", version=1, uid="old")
    tenant.keyring.keys = replace(tenant.keyring.keys, identity=identity)
    assert (await erase(tenant, "order-1", by="ana")).unmatched == 1
    assert await tenant.store.list_keys(layout.INBOX) == ["inbox/new.pdf"]
    assert not [key for key, data in read_files(tmp_path).items() if b"marisol" in data]


async def fill(tenant):
    await serve(tenant)
    for name in ("marisol-1.pdf", "marisol-2.pdf"):
        await tenant.store.create(layout.inbox_key(name), b"x")
    await add_manifest(tenant, "order-1", "marisol-1.pdf", version=1)
    await add_snapshot(tenant, "order-1", "marisol-2.pdf")
    add_job(tenant.api, "job", reading("order-1", await add_upload(tenant, "order-1")), phase="Queued")


async def test_a_dry_run_tells_what_the_erasure_does_and_changes_nothing(tenant, tmp_path, monkeypatch):
    await fill(tenant)
    before = read_files(tmp_path), tenant.api.read_all(JOBS)
    with monkeypatch.context() as patched:
        patched.setattr(tenant.keyring, "signer", None)  # For a deleted namespace, asking for it publishes a key.
        planned = await erase(tenant, "order-1", by="ana", dry_run=True)
    assert (read_files(tmp_path), tenant.api.read_all(JOBS)) == before
    assert (planned.cancelled, len(planned.deleted), planned.rewritten) == (["job"], 5, 1)
    assert await erase(tenant, "order-1", by="ana") == planned


async def test_an_erasure_that_fails_at_any_step_loses_no_manifest_and_ends_when_run_again():
    for calls in itertools.count():
        tenant = memory_tenant()
        store = tenant.store
        await fill(tenant)
        receive, limit = store._receive_call, store.calls + calls

        async def fail_in_time(key, store=store, receive=receive, limit=limit):
            store.failing_prefix = "" if store.calls == limit else None
            await receive(key)

        store._receive_call = fail_in_time
        failure = (await asyncio.gather(erase(tenant, "order-1", by="ana"), return_exceptions=True))[0]
        if not isinstance(failure, Exception):
            break
        assert failure.reason is Reason.STORE_UNAVAILABLE
        assert len(await manifests.list_for_subject(store, "order-1")) == 1
        await erase(tenant, "order-1", by="ana")
        assert [store.keys_in(folder) for folder in (layout.INBOX, layout.SNAPSHOTS, layout.ARTIFACTS)] == [[]] * 3
        ((manifest, _),) = [store.objects[key] for key in store.keys_in(layout.MANIFESTS)]
        assert (b"marisol" in manifest, PLAIN_DIGEST.encode() in manifest) == (False, False)
    assert calls > 10


async def test_erasing_again_takes_the_plain_digests_out_of_the_first_releases_store(tmp_path):
    shutil.copytree(FROZEN_STORE, tmp_path / "store")
    tenant = offline_tenant(tmp_path / "store", MemoryApi(ManualClock()))
    assert [await is_erased(tenant, subject) for subject in ("erased", "sent")] == [True, False]
    (old,) = await manifests.list_for_subject(tenant.store, "erased")
    assert [(await erase(tenant, "erased", by="ana")).rewritten for _ in range(2)] == [1, 0]

    (new,) = await manifests.list_for_subject(tenant.store, "erased")
    assert new == await manifests.read(tenant.store, "erased", old.uid, 0)
    changed = {
        "version": True,
        "identity": True,
        "first_written": True,
        "intake": {"sources": {0: {"sha256", "digest"}}},
    }
    assert (old.version, new.version, new.model_dump(exclude=changed)) == (1, 2, old.model_dump(exclude=changed))
    plain = old.intake.sources[0].sha256.encode()
    assert new.intake.sources[0].digest == tenant.keyring.keys.keyed_digest("source", plain)
    assert not [key for key, data in read_files(tmp_path).items() if "erased" in key and plain in data]


async def test_a_store_that_is_half_restored_serves_and_erases_nothing(tenant):
    found = signed(tenant.keyring.keys)
    await artifacts.commit(tenant.store, b"%PDF", found)
    await tenant.store.delete(layout.STORE_HEADER)
    for refused in (tenant.read_verified("order-1", found.predicate.work_id), erase(tenant, "order-1", by="ana")):
        with pytest.raises(Problem, match=r"no layout\.json"):
            await refused
    assert await tenant.store.get(artifacts.artifact_key(found))
