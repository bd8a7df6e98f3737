"""Taking a job in: read what it refers to, probe it, name the work, and keep a copy. Unsuitable input is never kept."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pdfjob.inputs import check_domain
from pdfjob.record import lifecycle_events, snapshots, works
from pdfjob.record.snapshots import Header, IntakeRecord, SourceSummary
from pdfjob.resources.job import DeliveryStatus, InputSummary, JobStatus, PdfJob, Transform
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.jobs import work_of
from pdfjob_documents.sandbox import Sandbox
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs import references
from pdfjob_operator.jobs.identity import Identity

_PROBE_SECONDS = 30


class Intaker:
    """Serves one tenant, and so do its sandboxes."""

    def __init__(self, view: TenantCache, *, landlock: bool) -> None:
        self._view, self._tenant, self._landlock = view, view.tenant, landlock
        self.identity = Identity(view.tenant)
        self._idle: list[Sandbox] = []
        self._renaming = asyncio.Lock()

    @asynccontextmanager
    async def _sandbox(self) -> AsyncIterator[Sandbox]:
        sandbox = self._idle.pop() if self._idle else Sandbox(landlock=self._landlock)
        try:
            yield sandbox
        finally:
            self._idle.append(sandbox)

    async def close(self) -> None:
        for sandbox in self._idle:
            await sandbox.close()

    async def _snapshot(self, job: PdfJob, correlation_id: str) -> Header:
        spec, store = job.spec, self._tenant.store
        policy = self._view.policies.get(spec.policy_ref.name)
        if policy is None:
            raise Problem(Reason.POLICY_MISSING, name=spec.policy_ref.name)
        version = policy.spec.version
        if await lifecycle_events.policy_is_revoked(store, version):
            raise Problem(Reason.POLICY_UNUSABLE, version=version[:12])
        keys = await self.identity.keys()
        inputs = await references.gather(self._tenant, job, policy.spec)
        if inputs.recipient:
            check_domain(inputs.recipient, self._view.pool_of(job).spec.allowed_recipient_domains)
        async with self._sandbox() as sandbox:
            probe = await sandbox.probe(work_of(inputs), timeout=_PROBE_SECONDS)
        sources = zip(inputs.source_digests, inputs.sources, probe.types, strict=True)
        own_template = spec.template and spec.template.config_map_ref
        # Erased work keeps the ID that its tombstone names, and so ends as Withdrawn under any release.
        transform = await works.find_erased(store, inputs, keys) or self._view.transform
        intake = IntakeRecord(
            work_id=inputs.work_id(transform, keys),
            delivery_key=inputs.delivery_key(spec.idempotency_key, keys),
            sources=tuple(SourceSummary(sha256=digest, size=len(data), type=kind) for digest, data, kind in sources),
            revision=probe.revision,
            pages=probe.pages,
            images=probe.images,
            template=f"configmap/{own_template.name}" if own_template else inputs.builtin,
            profile=spec.profile,
            policy=spec.policy_ref.name,
            policy_version=version,
            transform_version=transform.version,
            ocr_languages=transform.ocr_languages,
        )
        header = Header(
            namespace=self._tenant.namespace,
            job=job.metadata.name,
            uid=job.metadata.uid,
            subject=spec.subject,
            correlation_id=correlation_id,
            object_keys=tuple(spec.object_keys),
            intake=intake,
        )
        return await snapshots.save(store, header, inputs)

    async def take(self, job: PdfJob, status: JobStatus) -> JobStatus:
        """The status with what intake found. A job that has a snapshot keeps it."""
        header = await snapshots.read_header(self._tenant.store, job.metadata.uid, job.spec.subject)
        intake = (header or await self._snapshot(job, status.correlation_id or "")).intake
        if header and status.transform and status.transform != intake.transform:
            # A retry of work that was renamed. It may have evidence under that name.
            intake = intake.renamed(await self._derive_work_id(job, status.transform), status.transform)
        digests = " ".join(source.sha256 for source in intake.sources).encode()
        digest = (await self.identity.keys()).keyed_digest("input", digests)
        return status.replace(
            work_id=intake.work_id,
            transform=intake.transform,
            policy_version=intake.policy_version,
            input=InputSummary(digest=digest, pages=intake.pages, images=intake.images),
            delivery=DeliveryStatus(state="Pending", key=intake.delivery_key) if intake.delivery_key else None,
        )

    async def rename(self, job: PdfJob, status: JobStatus) -> JobStatus:
        """Give a job of another transform the work ID of this one, unless its work is already made or withdrawn.

        The email's key does not depend on the transform, so it stays.
        """
        transform = self._view.transform
        if status.transform == transform or status.artifact:
            return status
        if await works.is_settled(self._tenant.store, job.spec.subject, status.work_id or ""):
            return status
        return status.replace(work_id=await self._derive_work_id(job, transform), transform=transform)

    async def _derive_work_id(self, job: PdfJob, transform: Transform) -> str:
        # One at a time: a snapshot is read whole, and after an upgrade every free slot asks at once.
        async with self._renaming:
            snapshot = await snapshots.load(self._tenant.store, job.metadata.uid, job.spec.subject)
            return snapshot.inputs.work_id(transform, await self.identity.keys())
