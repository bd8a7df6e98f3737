"""Deleting every copy of a subject's documents. Evidence, manifests and ledgers stay: they hold no personal data."""

from dataclasses import dataclass
from datetime import UTC, datetime

from pdfjob.record import artifacts, inbox, lifecycle_events, manifests, snapshots, submissions
from pdfjob.resources.reasons import Effect, Problem, Reason
from pdfjob.signing.keys import PrivateKeys
from pdfjob.store import Store


@dataclass(frozen=True)
class Erased:
    works: int
    objects: int


async def refuse_if_held(store: Store, subject: str) -> lifecycle_events.Lifecycle:
    standing = await lifecycle_events.of_subject(store, subject)
    if standing.held:
        raise Problem(Reason.HELD)
    return standing


async def _header(store: Store, key: str) -> snapshots.Header | None:
    try:
        return await snapshots.read_header(store, *snapshots.owner(key.rpartition("/")[2]))
    except Problem as problem:
        if problem.reason.effect is Effect.WAIT:
            raise
        return None  # A damaged copy is deleted all the same.


async def erase(store: Store, subject: str, *, object_keys: set[str], by: str, keys: PrivateKeys) -> Erased:
    """`object_keys` are inbox objects that the subject's PdfJobs name. Safe to run again after a failure."""
    standing = await refuse_if_held(store, subject)
    copies = [each.key async for each in store.list(snapshots.FOLDER) if snapshots.owner(each.name)[1] == subject]
    headers = [header for key in copies if (header := await _header(store, key))]
    jobs: list[snapshots.Header | manifests.Manifest] = [*headers, *await manifests.of_subject(store, subject)]
    works = {job.intake.work_id for job in jobs if job.intake}
    works |= {edition.partition(".")[0] for edition in await artifacts.editions_of(store, subject)}
    # Tombstones first: a worker that is about to commit or send then stops by itself.
    await lifecycle_events.add(store, subject, "erase", f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}", by=by, keys=keys)
    for work_id in works:
        await lifecycle_events.add(
            store, subject, "erase", lifecycle_events.edition_name(work_id, standing.edition(work_id)), by=by, keys=keys
        )
    named = {inbox.key(key) for key in object_keys.union(*(job.object_keys for job in jobs))}
    async for each in store.list(inbox.FOLDER):
        if each.key in named or inbox.upload_subject(inbox.object_key(each.key)) == subject:
            copies.append(each.key)
    copies += [each.key async for each in store.list(f"{artifacts.FOLDER}/{subject}")]
    copies += [each.key async for each in store.list(f"{submissions.FOLDER}/{subject}")]
    for key in copies:
        await store.delete(key)
    return Erased(len(works), len(copies))
