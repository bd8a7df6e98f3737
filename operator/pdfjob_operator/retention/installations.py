"""Telling a reinstall from an upgrade, so that the sweep does not take jobs that await a restore for deleted ones.

The UID of the chart's ConfigMap names an installation. An upgrade keeps it; a reinstall, a new cluster and a namespace
that is created again do not. Each installation leaves a marker in the store, and one that finds another's took over.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pdfjob.kube.api import CONFIG_MAPS, NAMESPACES, Body
from pdfjob.model import Model, canonical
from pdfjob.record import layout
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.store import Store, Stored
from pdfjob.tenant import Tenant

_CONFIG_MAP = "pdfjob"
#: Stands in for the UID of an installation of release 0.1.0, which left no marker.
_UNMARKED = "unmarked"


class Marker(Model):
    """Its key and the time of its writing say all that the sweep acts on."""

    version: Literal[1] = 1


@dataclass(frozen=True)
class Installation:
    uid: str
    took_over: datetime | None
    """When it first met the store of an earlier one, by the store's clock. None if it is the first."""

    def inherited(self, stored: Stored) -> bool:
        """Say whether the object may be from an earlier installation. S3's times are whole seconds, so a tie counts."""
        return self.took_over is not None and stored.modified <= self.took_over


async def _read_metadata(tenant: Tenant) -> Body:
    """Read the ConfigMap's metadata, or raise if it is gone or about to go."""
    # A namespace is emptied in any order, so its jobs may go seconds before the ConfigMap. It is marked before either.
    namespace = await tenant.api.get(NAMESPACES, "", tenant.namespace)
    if namespace is None or namespace["metadata"].get("deletionTimestamp"):
        cause = "its namespace is being deleted, so no input is swept"
        raise Problem(Reason.TENANT_UNAVAILABLE, namespace=tenant.namespace, cause=cause)
    body = await tenant.api.get(CONFIG_MAPS, tenant.namespace, _CONFIG_MAP)
    if body is None or body["metadata"].get("deletionTimestamp"):
        cause = f"its ConfigMap {_CONFIG_MAP} is gone, so no input is swept"
        raise Problem(Reason.TENANT_UNAVAILABLE, namespace=tenant.namespace, cause=cause)
    return dict(body["metadata"])


async def _has_inputs_from_before(store: Store, moment: datetime) -> bool:
    """Look for an older snapshot or upload. Other inbox objects prove nothing: they can precede the first install."""
    async for each in store.list(layout.SNAPSHOTS):
        if each.modified < moment:
            return True
    async for each in store.list(layout.INBOX):
        if each.modified < moment and layout.parse_upload_subject(layout.parse_inbox_key(each.key)):
            return True
    return False


async def register(tenant: Tenant) -> Installation:
    """Record this installation in the store, unless it is there. Raises if its ConfigMap cannot be read."""
    store, metadata = tenant.store, await _read_metadata(tenant)
    own, marker = layout.installation_key(metadata["uid"]), canonical(Marker().wire())
    markers = [each async for each in store.list(layout.INSTALLATIONS)]
    if own not in [each.key for each in markers]:
        # The predecessor's marker comes first, or a crash between the two would pass for an upgrade.
        if not markers and await _has_inputs_from_before(store, datetime.fromisoformat(metadata["creationTimestamp"])):
            await store.create(layout.installation_key(_UNMARKED), marker)
        await store.create(own, marker)
        markers = [each async for each in store.list(layout.INSTALLATIONS)]
    return Installation(metadata["uid"], max(each.modified for each in markers) if len(markers) > 1 else None)


async def check_unchanged(tenant: Tenant, installation: Installation) -> None:
    """Raise if the installation has been removed or replaced."""
    if (await _read_metadata(tenant))["uid"] != installation.uid:
        raise Problem(Reason.TENANT_UNAVAILABLE, namespace=tenant.namespace, cause="it was installed again just now")
