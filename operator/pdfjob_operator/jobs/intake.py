"""Taking a job in: read what it refers to, probe it, name the work, and keep a copy. Unsuitable input is never kept."""

import asyncio

from pdfjob.inputs import check_domain
from pdfjob.record import lifecycle_events, snapshots, works
from pdfjob.record.snapshots import Header, IntakeRecord, SourceSummary
from pdfjob.resources.job import InputSummary, JobStatus, PdfJob, Transform
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.jobs import build_work
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs import references
from pdfjob_operator.jobs.facts import TakenIn, WorkName
from pdfjob_operator.jobs.identity import IdentityGuard
from pdfjob_operator.probes import ProbePool

_PROBE_SECONDS = 30


class Intake:
    """Serves one tenant."""

    def __init__(self, cache: TenantCache, probes: ProbePool, identity: IdentityGuard) -> None:
        self._cache, self._tenant, self._probes = cache, cache.tenant, probes
        self.identity = identity
        self._reading_snapshot = asyncio.Lock()

    async def take_in(self, job: PdfJob, status: JobStatus) -> TakenIn:
        """Validate the job and snapshot its inputs, or raise the Problem that stops it. An earlier snapshot is kept."""
        pool = self._cache.pool_of(job)
        try:
            pool.reserve_place(job)
            await works.refuse_if_erased(self._tenant.store, job.spec.subject)
            header = await snapshots.read_header(self._tenant.store, job.metadata.uid, job.spec.subject)
            record = (header or await self._make_snapshot(job, status.correlation_id or "")).intake
            if header and status.transform and status.transform != record.transform:
                # A retry of work that got a new ID after an upgrade. It may have evidence under that ID.
                record = record.renamed(await self._derive_work_id(job, status.transform), status.transform)
            keys = await self.identity.ensure_keys()
        finally:
            # The job is counted as queued before any other can run: nothing is awaited between here and its placing.
            pool.release_reservation(job.metadata.uid)
        digest = keys.keyed_digest("input", " ".join(source.sha256 for source in record.sources).encode())
        summary = InputSummary(digest=digest, pages=record.pages, images=record.images)
        return TakenIn(record.work_id, record.transform, record.policy_version, summary, record.delivery_key)

    async def update_work_id(self, job: PdfJob, status: JobStatus) -> WorkName:
        """Name the job's work under this release's transform, unless that work is already made or withdrawn.

        The email's key does not depend on the transform, so it stays.
        """
        if await works.is_settled(self._tenant.store, job.spec.subject, status.work_id or ""):
            return WorkName(status.work_id, status.transform)
        return WorkName(await self._derive_work_id(job, self._cache.transform), self._cache.transform)

    async def _make_snapshot(self, job: PdfJob, correlation_id: str) -> Header:
        """Read and probe the job's inputs, and only then copy them to the store."""
        spec, store = job.spec, self._tenant.store
        policy = self._cache.policies.get(spec.policy_ref.name)
        if policy is None:
            raise Problem(Reason.POLICY_MISSING, name=spec.policy_ref.name)
        version = policy.spec.version
        if await lifecycle_events.policy_is_revoked(store, version):
            raise Problem(Reason.POLICY_UNUSABLE, version=version[:12])
        keys = await self.identity.ensure_keys()
        inputs = await references.read_inputs(self._tenant, job, policy.spec)
        if inputs.recipient:
            check_domain(inputs.recipient, self._cache.pool_of(job).spec.allowed_recipient_domains)
        async with self._probes.borrow(self._tenant.namespace) as sandbox:
            probe = await sandbox.probe(build_work(inputs), timeout=_PROBE_SECONDS)
        sources = zip(inputs.source_digests, inputs.sources, probe.types, strict=True)
        own_template = spec.template and spec.template.config_map_ref
        # Erased work keeps the ID that its tombstone names, and so ends as Withdrawn under any release.
        transform = await works.find_erased(store, inputs, keys) or self._cache.transform
        record = IntakeRecord(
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
            intake=record,
        )
        return await snapshots.save(store, header, inputs)

    async def _derive_work_id(self, job: PdfJob, transform: Transform) -> str:
        # One at a time: a snapshot is read whole, and after an upgrade every free slot asks at once.
        async with self._reading_snapshot:
            snapshot = await snapshots.load(self._tenant.store, job.metadata.uid, job.spec.subject)
            return snapshot.inputs.work_id(transform, await self.identity.ensure_keys())
