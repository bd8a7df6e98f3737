"""Links that need no token: a claim to one PDF until one time, under the tenant's own key.

A link only names the PDF. Each use goes through every check of a download, so an erasure or a revocation ends it.
"""

import base64
import hmac
import time
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import AwareDatetime

from pdfjob.model import Model, canonical
from pdfjob.signing.evidence import Evidence
from pdfjob.signing.keys import PrivateKeys
from pdfjob_gateway.refusals import Cause, Refusal


class Link(Model):
    url: str
    """Whoever has it can download the PDF."""
    expires_at: AwareDatetime
    sha256: str
    """The digest of the only PDF that it can give."""


class Claim(Model):
    version: Literal[1] = 1
    namespace: str
    subject: str
    work_id: str
    edition: int
    sha256: str
    expires: float

    @classmethod
    def to(cls, found: Evidence, expires: float) -> Self:
        said = found.predicate
        return cls(
            namespace=said.namespace,
            subject=said.subject_id,
            work_id=said.work_id,
            edition=said.edition,
            sha256=found.sha256,
            expires=expires,
        )


def make(found: Evidence, seconds: float, base_url: str, keys: PrivateKeys) -> Link:
    claim = Claim.to(found, round(time.time() + seconds, 3))
    text = base64.urlsafe_b64encode(canonical(claim.wire())).rstrip(b"=")
    mac = keys.keyed_digest("link", text)
    url = f"{base_url.rstrip('/')}/v1/namespaces/{claim.namespace}/links/{text.decode()}.{mac}"
    return Link(url=url, expires_at=datetime.fromtimestamp(claim.expires, UTC), sha256=claim.sha256)


def read(token: str, keys: PrivateKeys) -> Claim:
    """Nothing in the token is parsed until it is shown to be ours."""
    text, _, seal = token.encode().partition(b".")
    if not hmac.compare_digest(seal, keys.keyed_digest("link", text).encode()):
        raise Refusal.because(Cause.LINK_INVALID)
    claim = Claim.model_validate_json(base64.urlsafe_b64decode(text + b"=="))
    if claim.expires <= time.time():
        raise Refusal.because(Cause.LINK_EXPIRED)
    return claim
