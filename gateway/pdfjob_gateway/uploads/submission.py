"""One request for a PDF: find the finished work, or else the one job that stands for this request.

A job's name is a keyed digest of the request. The API server lets only one job have it, so identical requests meet
there, whichever replica they reach and however often they are sent.
"""

import contextlib
from dataclasses import dataclass
from typing import Any, Self

from pdfjob.inputs import Inputs, check_domain, read_recipient
from pdfjob.kube.api import CONFIG_MAPS, JOBS, Refused
from pdfjob.model import canonical
from pdfjob.record import artifacts, layout, lifecycle_events, works
from pdfjob.record.ledger import Ledger
from pdfjob.resources.job import PdfJob, Transform
from pdfjob.resources.meta import GROUP
from pdfjob.resources.pool import PdfWorkerPool
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.resources.templates import BUILTIN_TEMPLATES
from pdfjob.signing.evidence import Evidence
from pdfjob.signing.keys import PrivateKeys, Trust
from pdfjob.sources import check_sources
from pdfjob.store import Chunks
from pdfjob_documents.jobs import current_transform
from pdfjob_gateway.refusals import Cause, Refusal
from pdfjob_gateway.tenants.cache import TenantCache
from pdfjob_gateway.uploads.form import Form

_REQUEST_ANNOTATION = f"{GROUP}/request"
_TTL_SECONDS = 3600
#: A job that was taken in after its policy or template had changed is other work, and the request moves to a new name.
_SUFFIXES = ("", "-2", "-3")


async def _template_files(cache: TenantCache, template: str | None) -> dict[str, bytes]:
    if template is None or template in BUILTIN_TEMPLATES:
        return {}
    try:
        if files := await cache.tenant.input_files(CONFIG_MAPS, template, "template"):
            return files
        raise Problem(Reason.INPUT_MISSING, field="template", what="any file in the ConfigMap")
    except Problem as problem:
        if problem.reason not in (Reason.INPUT_MISSING, Reason.INPUT_NOT_LABELLED):
            raise
    # A manifest's job would wait, but a caller has more likely mistyped, and may not learn which ConfigMaps exist.
    builtins = ", ".join(BUILTIN_TEMPLATES)
    cause = f'{template} is not {builtins}, or a ConfigMap with files and the label {GROUP}/input: "true"'
    raise Problem(Reason.INVALID_TEMPLATE, cause=cause)


@dataclass(frozen=True, repr=False)
class Submission:
    cache: TenantCache
    form: Form
    pool: str
    inputs: Inputs
    keys: PrivateKeys
    trust: Trust
    work_id: str
    delivery_key: str | None

    @classmethod
    async def of(cls, cache: TenantCache, form: Form, pool: PdfWorkerPool) -> Self:
        """Refuses what is plainly unsuitable. What takes parsing to find out is left to the operator's sandbox."""
        fields, sources = form.fields, form.sources
        rules = (await cache.policies.named(fields.policy)).spec
        sizes = [source.size for source in sources]
        check_sources(sizes, max_bytes=rules.limits.max_bytes, has_template=bool(fields.template))
        recipient = None if fields.email_to is None else read_recipient(fields.email_to.encode())
        if recipient:
            check_domain(recipient, pool.spec.allowed_recipient_domains)
        inputs = Inputs(
            namespace=cache.tenant.namespace,
            subject=fields.subject,
            sources=(),
            digests=tuple(source.sha256 for source in sources),
            rules=rules,
            profile=fields.profile,
            terms=form.terms,
            builtin=fields.template if fields.template in BUILTIN_TEMPLATES else None,
            template_files=await _template_files(cache, fields.template),
            recipient=recipient,
        )
        keys, trust = await cache.keys()
        identities = inputs.work_id(current_transform(), keys), inputs.delivery_key(fields.idempotency_key, keys)
        return cls(cache, form, pool.metadata.name, inputs, keys, trust, *identities)

    async def finished(self) -> tuple[Evidence, bytes] | None:
        """The verified PDF, if the work is done and no email is owed."""
        store = self.cache.tenant.store
        if self.delivery_key and (await Ledger(store, self.delivery_key).status("")).state != "AlreadySent":
            return None
        try:
            return await artifacts.read_verified(store, self.inputs.subject, self.work_id, self.trust)
        except Problem as problem:
            # There is no evidence, or it is under a key newer than `trust`, or it is bad: a job tells them apart.
            if problem.reason is not Reason.EVIDENCE_INVALID:
                raise
            return None

    async def job(self) -> PdfJob:
        """This request's job, which is created unless it exists."""
        store, fields = self.cache.tenant.store, self.form.fields
        if await lifecycle_events.policy_is_revoked(store, version := self.inputs.rules.version):
            raise Problem(Reason.POLICY_REVOKED, version=version[:12])
        if await works.find_erased(store, self.inputs, self.keys):
            raise Problem(Reason.WITHDRAWN)
        digest = await self._digest(self.work_id)
        for name in [fields.name] if fields.name else [f"job-{digest[:20]}{suffix}" for suffix in _SUFFIXES]:
            job = await self._ensured(name, digest)
            if not await self._stands_for_request(job, digest):
                raise Refusal.because(Cause.NAME_TAKEN, name=name)
            if job.status.work_id in (None, self.work_id):
                break
        return job

    async def _digest(self, work_id: str) -> str:
        """Name the request, given its work's ID."""
        fields = self.form.fields
        edition = await artifacts.current_edition(self.cache.tenant.store, fields.subject, work_id)
        # With the priority, or an agent's request would wait as the bulk export's job.
        return self.keys.keyed_digest(
            "request", canonical([work_id, edition, self.delivery_key, self.pool, fields.priority])
        )

    async def _stands_for_request(self, job: PdfJob, digest: str) -> bool:
        """Say whether this request made the job. A caller that names its job may repeat it across an upgrade."""
        annotations = job.metadata.annotations or {}
        if annotations.get(_REQUEST_ANNOTATION) == digest:
            return True
        try:
            transform = Transform.from_annotations(annotations)
        except ValueError:
            return False
        return annotations.get(_REQUEST_ANNOTATION) == await self._digest(self.inputs.work_id(transform, self.keys))

    async def _ensured(self, name: str, digest: str) -> PdfJob:
        async def ensure() -> PdfJob:
            return await self.cache.jobs.get(name) or await self._create(name, digest)

        return await self.cache.creations.share(name, ensure)

    async def _create(self, name: str, digest: str) -> PdfJob:
        tenant = self.cache.tenant
        uploads: list[str] = []
        try:
            spec = await self._upload(uploads)
        except Exception:
            await self._delete(uploads)
            raise
        try:
            annotations = {_REQUEST_ANNOTATION: digest} | current_transform().annotations()
            body = {"metadata": {"name": name, "annotations": annotations}, "spec": spec}
            # With no answer the job may exist all the same, so its uploads stay. If it does not, the sweep has them.
            return PdfJob.model_validate(await tenant.api.create(JOBS, tenant.namespace, body))
        except Refused as refused:
            rival = await self.cache.jobs.get(name) if refused.status == 409 else None
            await self._delete(uploads)
            if rival is None:
                raise
            return rival

    async def _delete(self, uploads: list[str]) -> None:
        with contextlib.suppress(Problem):  # The sweep removes what no job needs.
            for key in uploads:
                await self.cache.tenant.store.delete(layout.inbox_key(key))

    async def _upload(self, uploads: list[str]) -> dict[str, Any]:
        """Store all that is personal, noting each key in `uploads`, and return the spec that refers to it."""
        fields, inputs = self.form.fields, self.inputs

        async def stored(size: int, chunks: Chunks) -> dict[str, Any]:
            uploads.append(key := layout.new_upload_object_key(fields.subject))
            await self.cache.tenant.store.upload(layout.inbox_key(key), size, chunks)
            return {"object": {"key": key}}

        spec: dict[str, Any] = {
            "subject": fields.subject,
            "sources": [await stored(source.size, source.chunks) for source in self.form.sources],
            "policyRef": {"name": fields.policy},
            "poolRef": {"name": self.pool},
            "profile": fields.profile,
            "priority": fields.priority,
            "correlationID": fields.correlation_id,
            "idempotencyKey": fields.idempotency_key,
            "ttlSecondsAfterFinished": _TTL_SECONDS,
        }
        if template := fields.template:
            spec["template"] = {"builtin": template} if inputs.builtin else {"configMapRef": {"name": template}}
        if inputs.terms:
            spec["terms"] = await stored(len(inputs.terms), lambda: [inputs.terms])
        if address := (inputs.recipient or "").encode():
            spec["delivery"] = {"email": {"to": await stored(len(address), lambda: [address])}}
        return {field: value for field, value in spec.items() if value is not None}
