"""A hold keeps all that the store has of a subject from expiry, clean-up and erasure."""

from pdfjob.record import lifecycle_events
from pdfjob.tenant import Tenant


async def place_hold(tenant: Tenant, subject: str, *, by: str) -> None:
    """Put the subject under a hold, unless it is under one."""
    lifecycle = await lifecycle_events.load(tenant.store, subject)
    if not lifecycle.held:
        keys = await tenant.keyring.signer()
        await lifecycle_events.add(tenant.store, subject, "hold", str(lifecycle.hold_number), by=by, keys=keys)


async def lift_hold(tenant: Tenant, subject: str, *, by: str) -> None:
    """End the subject's hold, if it has one. What has expired meanwhile goes at the next sweep."""
    lifecycle = await lifecycle_events.load(tenant.store, subject)
    if lifecycle.held:
        keys = await tenant.keyring.signer()
        await lifecycle_events.add(tenant.store, subject, "release", str(lifecycle.hold_number), by=by, keys=keys)
