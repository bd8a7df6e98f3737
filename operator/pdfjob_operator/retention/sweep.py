"""Removes what has expired or belongs to no job, and reports what it could not.

It streams each folder once, so its time grows with the records and its memory does not. A hold beats every deletion.
Whatever stops a rebuild or a second send is written before the deletion that would allow one.
"""

import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from pdfjob.kube.api import JOBS, Refused
from pdfjob.record import artifacts, layout, ledger, lifecycle_events, manifests, snapshots
from pdfjob.record.manifests import Manifest
from pdfjob.resources.job import Outcome, PdfJob
from pdfjob.resources.phases import SETTLED, Phase
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.store import SCRATCH, Stored
from pdfjob.telemetry.logs import log
from pdfjob.tenant import Tenant
from pdfjob_operator.jobs.recording import COPY_IS_USELESS, RELEASE, delete_uploads
from pdfjob_operator.settings import Retention

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass
class Swept:
    """Counts by folder."""

    checked_until: datetime = _EPOCH
    """No artifact older than this is an orphan, so the next sweep need not read their evidence."""
    removed: Counter[str] = field(default_factory=Counter)
    held: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)


class _Held(Exception):
    pass


class Sweep:
    """One pass over one tenant's store. `jobs` are the jobs that are not completed, by UID."""

    def __init__(
        self,
        tenant: Tenant,
        jobs: Mapping[str, PdfJob],
        retention: Retention,
        *,
        now: datetime,
        grace: timedelta,
        checked_until: datetime,
    ) -> None:
        self._tenant, self._store, self._jobs, self._retention = tenant, tenant.store, jobs, retention
        self._now, self._grace, self._checked_until = now, grace, checked_until
        self._unjudged: dict[str, datetime] = {}
        needy = [job for job in jobs.values() if self._needs_inputs(job)]
        self._needed_objects = {layout.inbox_key(key) for job in needy for key in job.spec.object_keys}
        self._open_work = self._work_under_way()
        self._held_objects: dict[str, str] | None = None
        self._open_ledgers = {job.status.delivery.key for job in needy if job.status.delivery}

    async def run(self) -> Swept:
        swept = Swept(self._now - self._grace)
        judges: dict[str, Callable[[Stored], Awaitable[bool]]] = {
            layout.SNAPSHOTS: self._snapshot,
            layout.SUBMISSIONS: self._submission,
            layout.INBOX: self._inbox,
            layout.ARTIFACTS: self._artifact,
            layout.EVIDENCE: self._evidence,
            layout.MANIFESTS: self._manifest,
            layout.LEDGER_INDEX: self._ledger,
            SCRATCH: self._scratch,
        }
        for folder, must_go in judges.items():
            try:
                async for stored in self._store.list(folder):
                    await self._remove(swept, folder, stored, must_go)
            except Problem as problem:
                self._failed(swept, folder, problem)
                swept.checked_until = self._checked_until
        swept.checked_until = min([swept.checked_until, *self._unjudged.values()])
        return swept

    async def _remove(
        self, swept: Swept, folder: str, stored: Stored, must_go: Callable[[Stored], Awaitable[bool]]
    ) -> None:
        try:
            if await must_go(stored):
                await self._store.delete(stored.key)
                swept.removed[folder] += 1
        except _Held:
            swept.held[folder] += 1
        except Problem as problem:
            self._failed(swept, folder, problem)

    def _failed(self, swept: Swept, folder: str, problem: Problem) -> None:
        swept.failed[folder] += 1
        if swept.failed[folder] <= 10:
            log.warning("cannot sweep", namespace=self._tenant.namespace, folder=folder, error=problem.message)

    def _work_under_way(self) -> set[str | None]:
        return {job.status.work_id for job in self._jobs.values() if job.status.phase not in SETTLED}

    def _outlived(self, since: datetime | None, seconds: float) -> bool:
        return since is not None and (self._now - since).total_seconds() > seconds

    def _needs_inputs(self, job: PdfJob) -> bool:
        status = job.status
        if status.phase in (Phase.COMPLETED, Phase.REJECTED):
            return False
        return status.phase not in SETTLED or not self._outlived(status.phase_since, self._retention.inputs)

    async def _unheld(self, subject: str) -> lifecycle_events.Lifecycle:
        lifecycle = await lifecycle_events.load(self._store, subject)
        if lifecycle.held:
            raise _Held
        return lifecycle

    async def _snapshot(self, stored: Stored) -> bool:
        uid, subject = layout.parse_snapshot_key(stored.key)
        if uid in self._jobs and self._needs_inputs(self._jobs[uid]):
            return False
        header = await snapshots.read_header(self._store, uid, subject)
        if header is None:
            return False
        body = await self._tenant.api.get(JOBS, self._tenant.namespace, header.job)
        job = PdfJob.model_validate(body) if body and body["metadata"]["uid"] == uid else None
        if job and self._needs_inputs(job):
            return False
        if job is None:
            await self._record_deletion(header)
        await self._unheld(subject)
        if job:
            # First, so that a retry that slips in keeps its inputs: the write then fails.
            status, version = job.status.replace(cleanup="Done").wire(), job.metadata.resource_version
            with contextlib.suppress(Refused):
                await self._tenant.api.set_status(JOBS, header.namespace, header.job, version, status)
                job = None
        if job is None:
            await delete_uploads(
                self._store, [key for key in header.object_keys if layout.inbox_key(key) not in self._needed_objects]
            )
        return job is None

    async def _record_deletion(self, header: snapshots.Header) -> None:
        """Has no effect if the job's last outcome still tells the whole story."""
        deleted, key = Problem(Reason.DELETED), header.intake.delivery_key
        delivery = await ledger.Ledger(self._store, key).status(header.uid) if key else None
        number, last = 0, None
        while earlier := await self._store.read(layout.manifest_key(header.subject, header.uid, number), Manifest):
            number, last = number + 1, earlier
        if last:
            retried = last.outcome.reason in COPY_IS_USELESS  # Or its inputs would not be here.
            sent_since = delivery is not None and delivery.state in ("Sent", "Uncertain") and delivery != last.delivery
            if last.outcome.phase is Phase.COMPLETED or not (retried or sent_since):
                return
        manifest = Manifest(
            release=RELEASE,
            **header.model_dump(
                include={"namespace", "job", "uid", "subject", "correlation_id", "object_keys", "intake"}
            ),
            outcome=Outcome(phase=Phase.CANCELLED, reason=deleted.reason.value, message=deleted.message),
            delivery=delivery,
        )
        await self._store.get_or_create(layout.manifest_key(header.subject, header.uid, number), manifest)

    async def _submission(self, stored: Stored) -> bool:
        """It lasts as long as its job's inputs."""
        parsed = layout.parse_submission_key(stored.key)
        if parsed is None:
            return False
        subject, uid = parsed.subject, parsed.uid
        if uid in self._jobs and self._needs_inputs(self._jobs[uid]):
            return False
        return await self._store.get(layout.snapshot_key(uid, subject), first=1) is None

    async def _inbox(self, stored: Stored) -> bool:
        object_key = layout.parse_inbox_key(stored.key)
        subject = layout.parse_upload_subject(object_key)
        lifetime = self._grace.total_seconds() if subject else self._retention.inputs
        if stored.key in self._needed_objects or not self._outlived(stored.modified, lifetime):
            return False
        for owner in [subject] if subject else await self._held_subjects_that_read(object_key):
            await self._unheld(owner)
        return True

    async def _held_subjects_that_read(self, object_key: str) -> list[str]:
        if self._held_objects is None:
            self._held_objects = {
                key: subject
                for subject in await lifecycle_events.list_subjects_ever_held(self._store)
                if (await lifecycle_events.load(self._store, subject)).held
                for manifest in await manifests.list_for_subject(self._store, subject)
                for key in manifest.object_keys
            }
        return [self._held_objects[object_key]] if object_key in self._held_objects else []

    async def _expire(self, subject: str, edition: str) -> None:
        if not (await self._unheld(subject)).has("expire", edition):
            keys = await self._tenant.keyring.signer()
            await lifecycle_events.add(self._store, subject, "expire", edition, by="pdfjob-operator", keys=keys)

    async def _artifact(self, stored: Stored) -> bool:
        parsed = layout.parse_artifact_key(stored.key)
        if parsed is None:
            return False
        subject, edition, sha256 = parsed
        work_id, evidence_key = layout.parse_work_id(edition), layout.evidence_key(subject, edition)
        lifetime = min(self._retention.artifacts, self._retention.evidence)
        if self._outlived(stored.modified, lifetime) and await self._store.get(evidence_key) is not None:
            if work_id not in self._open_work:
                await self._expire(subject, edition)
            return work_id not in self._open_work
        if not self._checked_until <= stored.modified < self._now - self._grace:
            return False
        # Until this artifact is judged and dealt with, the next sweep must look at it again.
        self._unjudged[stored.key] = stored.modified
        found = await artifacts.find(
            self._store, subject, edition, (await self._tenant.keyring.current())[1].ignoring_revocations()
        )
        orphaned = found is None or found.sha256 != sha256
        if orphaned:
            await self._unheld(subject)
            if work_id in self._work_under_way():  # Asked afresh: a job may just now be adopting these bytes.
                return False
            await self._store.delete(stored.key)
        del self._unjudged[stored.key]
        return orphaned

    async def _evidence(self, stored: Stored) -> bool:
        subject, edition = layout.parse_evidence_key(stored.key)
        if (
            not self._outlived(stored.modified, self._retention.evidence)
            or layout.parse_work_id(edition) in self._open_work
        ):
            return False
        await self._expire(subject, edition)
        return True

    async def _manifest(self, stored: Stored) -> bool:
        if not self._outlived(stored.modified, self._retention.evidence):
            return False
        await self._unheld(layout.parse_subject(stored.key))
        return True

    async def _ledger(self, stored: Stored) -> bool:
        if not self._outlived(stored.modified, self._retention.deliveries) or stored.name in self._open_ledgers:
            return False
        book = ledger.Ledger(self._store, stored.name)
        last = await book.last()
        if last and not self._outlived(last.claim.at, self._retention.deliveries):
            return False
        await self._unheld(layout.parse_subject(stored.key))
        if last:  # An idempotency key can join several subjects.
            await self._unheld(last.claim.subject)
        await book.close()
        return True

    async def _scratch(self, stored: Stored) -> bool:
        return stored.modified + self._grace < self._now
