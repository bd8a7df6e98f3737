"""Reading what a job refers to."""

import hashlib

from pdfjob.inputs import MAX_RECIPIENT_BYTES, MAX_TERMS_BYTES, Inputs, read_recipient
from pdfjob.kube.api import CONFIG_MAPS, SECRETS, Kind
from pdfjob.record import layout
from pdfjob.resources.job import ObjectRef, PdfJob, Reference
from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.tenant import Tenant


class _ReferenceReader:
    """Reads each Secret and ConfigMap once, so that one job never mixes two versions of it."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._files: dict[tuple[Kind, str], dict[str, bytes]] = {}

    async def read_files(self, kind: Kind, name: str, field: str) -> dict[str, bytes]:
        if (kind, name) not in self._files:
            self._files[kind, name] = await self._tenant.input_files(kind, name, field)
        return self._files[kind, name]

    async def _read_object(self, reference: ObjectRef, field: str, limit: int) -> bytes:
        """Read an inbox object, up to one byte past the limit: enough to tell that it is too large."""
        data = await self._tenant.store.get(layout.inbox_key(reference.key), first=limit + 1)
        if data is None:
            raise Problem(Reason.INPUT_MISSING, field=field, what="the object")
        if len(data) <= limit and reference.sha256 not in (None, hashlib.sha256(data).hexdigest()):
            raise Problem(Reason.DIGEST_MISMATCH, field=field)
        return data

    async def read(self, reference: Reference, field: str, limit: int, too_large: Problem | None = None) -> bytes:
        """Read one reference. `field` is its path in the PdfJob, for the message if that fails."""
        kind = SECRETS if reference.secret_key_ref else CONFIG_MAPS
        key_ref = reference.secret_key_ref or reference.config_map_key_ref
        data: bytes | None = None
        if reference.object:
            data = await self._read_object(reference.object, field, limit)
        elif key_ref:
            data = (await self.read_files(kind, key_ref.name, field)).get(key_ref.key)
        if data is None:
            raise Problem(Reason.INPUT_MISSING, field=field, what=f"that key of the {kind.name}")
        if len(data) > limit:
            raise too_large or Problem(Reason.INPUT_TOO_LARGE, field=field, limit=limit)
        return data


async def read_inputs(tenant: Tenant, job: PdfJob, rules: Rules) -> Inputs:
    """Read the job's sources, terms, recipient and template, each within its limit."""
    spec, reader, limit = job.spec, _ReferenceReader(tenant), rules.limits.max_bytes
    sources: list[bytes] = []
    for number, source in enumerate(spec.sources):
        room = limit - sum(map(len, sources))
        sources.append(
            await reader.read(source, f"spec.sources[{number}]", room, Problem(Reason.TOO_LARGE, limit=limit))
        )
    terms, recipient, files = b"", None, {}
    if spec.terms:
        terms = await reader.read(spec.terms, "spec.terms", MAX_TERMS_BYTES)
    if spec.email:
        recipient = read_recipient(await reader.read(spec.email.to, "spec.delivery.email.to", MAX_RECIPIENT_BYTES))
    if spec.template and spec.template.config_map_ref:
        files = await reader.read_files(CONFIG_MAPS, spec.template.config_map_ref.name, "spec.template")
        if not files:
            raise Problem(Reason.INPUT_MISSING, field="spec.template", what="any file in the ConfigMap")
    return Inputs(
        namespace=tenant.namespace,
        subject=spec.subject,
        sources=tuple(sources),
        rules=rules,
        profile=spec.profile,
        terms=terms,
        builtin=spec.template.builtin if spec.template else None,
        template_files=files,
        recipient=recipient,
    )
