"""A namespace with its own keys and its own part of the store."""

import base64
from dataclasses import dataclass
from typing import Self

from pdfjob.kube.api import SECRETS, Api, Kind
from pdfjob.resources.meta import INPUT_LABEL
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing.keyring import Keyring
from pdfjob.store import Store


@dataclass(frozen=True)
class Tenant:
    namespace: str
    api: Api
    store: Store
    keyring: Keyring

    @classmethod
    def open(cls, api: Api, namespace: str, store_url: str, key_secret: str, **s3: str) -> Self:
        """Connect a namespace to its part of the store and to its keys. `s3` is as for `Store.open`."""
        return cls(namespace, api, Store.open(store_url, namespace, **s3), Keyring(api, namespace, key_secret))

    async def input_files(self, kind: Kind, name: str, field: str) -> dict[str, bytes]:
        """A Secret's or ConfigMap's keys. The right to create a job is no right to read them all, hence the label."""
        body, what = await self.api.get(kind, self.namespace, name), f"the {kind.name} {name}"
        if body is None:
            raise Problem(Reason.INPUT_MISSING, field=field, what=what)
        if body["metadata"].get("labels", {}).get(INPUT_LABEL) != "true":
            raise Problem(Reason.INPUT_NOT_LABELLED, field=field, what=what)
        text, binary = ({}, body.get("data")) if kind is SECRETS else (body.get("data"), body.get("binaryData"))
        files = {key: value.encode() for key, value in (text or {}).items()}
        return files | {key: base64.b64decode(value or "") for key, value in (binary or {}).items()}
