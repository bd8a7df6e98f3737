"""Makes a tenant's first keys, and guards the one that must never change.

Under another identity key the same email would get another ledger, and be sent again. So the store remembers which
key it was written under, and intake waits while the Secret holds a different one.
"""

from typing import Literal

from pdfjob.model import Model
from pdfjob.record import layout
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing.keys import PrivateKeys
from pdfjob.tenant import Tenant


class StoreHeader(Model):
    """The version of the store's layout, and a digest that only its identity key gives."""

    version: Literal[1] = 1
    identity: str


class IdentityGuard:
    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._stored: StoreHeader | None = None

    async def ensure_keys(self) -> PrivateKeys:
        """Return the tenant's keys, and make them if there are none. Raises if they are not the store's."""
        try:
            private = await self._tenant.keyring.signer()
        except Problem as problem:
            if problem.reason is not Reason.KEYS_UNAVAILABLE:
                raise
            private = await self._tenant.keyring.ensure_keys()
        header = StoreHeader(identity=private.keyed_digest("layout", b""))
        if self._stored is None:
            self._stored = await self._tenant.store.get_or_create(layout.STORE_HEADER, header)
        if self._stored != header:
            raise Problem(Reason.KEYS_UNAVAILABLE, cause="the store was written under another identity key; restore it")
        return private
