"""Makes a tenant's first keys, and guards the one that must never change.

Under another identity key the same email would get another ledger, and be sent again. So the store remembers which
key it was written under, and intake waits while the Secret holds a different one.
"""

from typing import Literal

from pdfjob.model import Model
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing.keys import PrivateKeys
from pdfjob.tenant import Tenant


class Layout(Model):
    version: Literal[1] = 1
    identity: str


class Identity:
    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._layout: Layout | None = None

    async def keys(self) -> PrivateKeys:
        try:
            private = await self._tenant.keyring.signer()
        except Problem as problem:
            if problem.reason is not Reason.KEYS_UNAVAILABLE:
                raise
            private = await self._tenant.keyring.ensure_keys()
        layout = Layout(identity=private.keyed_digest("layout", b""))
        self._layout = self._layout or await self._tenant.store.get_or_create("layout.json", layout)
        if self._layout != layout:
            raise Problem(Reason.KEYS_UNAVAILABLE, cause="the store was written under another identity key; restore it")
        return private
