"""Deleting every copy of a subject's documents. Evidence, manifests and ledgers stay: they hold no personal data."""

from dataclasses import dataclass
from datetime import UTC, datetime

from pdfjob.record import artifacts, layout, lifecycle_events, manifests, snapshots
from pdfjob.resources.reasons import Effect, Problem, Reason
from pdfjob.signing.keys import PrivateKeys
from pdfjob.store import Store


@dataclass(frozen=True)
class Erased:
    works: int
    objects: int


async def refuse_if_held(store: Store, subject: str) -> lifecycle_events.Lifecycle:
    """Raise if the subject is under a hold, and otherwise return its lifecycle."""
    lifecycle = await lifecycle_events.load(store, subject)
    if lifecycle.held:
        raise Problem(Reason.HELD)
    return lifecycle


async def _read_header_if_intact(store: Store, key: str) -> snapshots.Header | None:
    try:
        return await snapshots.read_header(store, *layout.parse_snapshot_key(key))
    except Problem as problem:
        if problem.reason.effect is Effect.WAIT:
            raise
        return None  # A damaged copy is deleted all the same.


async def erase(store: Store, subject: str, *, object_keys: set[str], by: str, keys: PrivateKeys) -> Erased:
    """Write tombstones for a subject's work, then delete its inputs and PDFs. Safe to run again after a failure.

    `object_keys` are the inbox objects that the subject's PdfJobs name.
    """
    lifecycle = await refuse_if_held(store, subject)
    copies = [
        each.key
        async for each in store.list(layout.SNAPSHOTS)
        if layout.parse_snapshot_key(each.key).subject == subject
    ]
    headers = [await _read_header_if_intact(store, key) for key in copies]
    jobs: list[snapshots.Header | manifests.Manifest] = [*filter(None, headers)]
    jobs += await manifests.list_for_subject(store, subject)
    work_ids = {job.intake.work_id for job in jobs if job.intake}
    work_ids.update(map(layout.parse_work_id, await artifacts.list_editions(store, subject)))

    # Tombstones first: a worker that is about to commit or send then stops by itself.
    # The one that is named for the time records the request, also for a subject that has no work.
    await lifecycle_events.add(store, subject, "erase", f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}", by=by, keys=keys)
    for work_id in work_ids:
        await lifecycle_events.add(store, subject, "erase", lifecycle.current_edition_name(work_id), by=by, keys=keys)

    named = object_keys.union(*(job.object_keys for job in jobs))
    async for each in store.list(layout.INBOX):
        object_key = layout.parse_inbox_key(each.key)
        if object_key in named or layout.parse_upload_subject(object_key) == subject:
            copies.append(each.key)
    for folder in (layout.ARTIFACTS, layout.SUBMISSIONS):
        copies += await store.list_keys(layout.subject_folder(folder, subject))
    for key in copies:
        await store.delete(key)
    return Erased(len(work_ids), len(copies))
