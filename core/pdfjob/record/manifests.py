"""A manifest records one outcome of a job. Writing it is what makes the outcome final."""

from typing import Literal

from pdfjob.model import Model
from pdfjob.record import layout
from pdfjob.record.snapshots import IntakeRecord
from pdfjob.resources.job import Artifact, DeliveryStatus, Outcome, Resolution, Transition
from pdfjob.store import Store


class Manifest(Model):
    version: Literal[1] = 1
    release: str
    namespace: str
    job: str
    uid: str
    subject: str
    correlation_id: str
    object_keys: tuple[str, ...] = ()
    intake: IntakeRecord | None = None
    outcome: Outcome
    artifact: Artifact | None = None
    duplicate_of: str | None = None
    delivery: DeliveryStatus | None = None
    resolution: Resolution | None = None
    transitions: tuple[Transition, ...] = ()


async def list_for_subject(store: Store, subject: str) -> list[Manifest]:
    """Read a subject's manifests, oldest first."""
    listed = [each async for each in store.list(layout.subject_folder(layout.MANIFESTS, subject))]
    listed.sort(key=lambda each: each.modified)
    manifests = [await store.read(each.key, Manifest) for each in listed]
    return [manifest for manifest in manifests if manifest]  # The sweep may delete one after the listing.
