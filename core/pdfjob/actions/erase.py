"""Erasing a subject: its jobs are cancelled, and its documents deleted from the store."""

from dataclasses import dataclass

from pdfjob.actions.cancel import cancel
from pdfjob.actions.jobs import list_jobs
from pdfjob.record import erasure
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import FINISHED
from pdfjob.tenant import Tenant


@dataclass(frozen=True)
class ErasedSubject:
    works: int
    """How many pieces of work have a tombstone."""
    objects: int
    """How many objects were deleted."""
    originals: list[str]
    """The Secrets and ConfigMaps that its jobs read, as `kind/name`. They are the submitter's to delete."""


def _list_originals(jobs: list[PdfJob]) -> list[str]:
    references = [reference for job in jobs for reference in job.spec.references]
    secrets = {f"secret/{each.secret_key_ref.name}" for each in references if each.secret_key_ref}
    config_maps = {f"configmap/{each.config_map_key_ref.name}" for each in references if each.config_map_key_ref}
    return sorted(secrets | config_maps)


async def erase(tenant: Tenant, subject: str, *, by: str) -> ErasedSubject:
    """Cancel the subject's jobs, delete its inputs and PDFs, and leave signed tombstones. Safe to run again."""
    # Both can refuse, so both come before any job is cancelled.
    keys = await tenant.keyring.signer()
    await erasure.refuse_if_held(tenant.store, subject)
    jobs = await list_jobs(tenant.api, tenant.namespace, f"spec.subject={subject}")
    for job in jobs:
        if job.status.phase not in FINISHED:
            await cancel(tenant.api, job)
    object_keys = {key for job in jobs for key in job.spec.object_keys}
    erased = await erasure.erase(tenant.store, subject, object_keys=object_keys, by=by, keys=keys)
    return ErasedSubject(erased.works, erased.objects, _list_originals(jobs))
