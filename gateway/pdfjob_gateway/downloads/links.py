"""Links that need no token: each names one PDF and an expiry time, and is authenticated with the tenant's key.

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


class LinkPayload(Model):
    version: Literal[1] = 1
    namespace: str
    subject: str
    work_id: str
    edition: int
    sha256: str
    expires: float

    @classmethod
    def for_evidence(cls, found: Evidence, expires: float) -> Self:
        predicate = found.predicate
        return cls(
            namespace=predicate.namespace,
            subject=predicate.subject_id,
            work_id=predicate.work_id,
            edition=predicate.edition,
            sha256=found.sha256,
            expires=expires,
        )


def make(found: Evidence, seconds: float, base_url: str, keys: PrivateKeys) -> Link:
    """Make a link to the PDF that the evidence names, valid for that many seconds."""
    payload = LinkPayload.for_evidence(found, round(time.time() + seconds, 3))
    text = base64.urlsafe_b64encode(canonical(payload.wire())).rstrip(b"=")
    mac = keys.keyed_digest("link", text)
    url = f"{base_url.rstrip('/')}/v1/namespaces/{payload.namespace}/links/{text.decode()}.{mac}"
    return Link(url=url, expires_at=datetime.fromtimestamp(payload.expires, UTC), sha256=payload.sha256)


def read(token: str, keys: PrivateKeys) -> LinkPayload:
    """Check a link's token and return what it names. Nothing in it is parsed until it is shown to be ours."""
    text, _, mac = token.encode().partition(b".")
    if not hmac.compare_digest(mac, keys.keyed_digest("link", text).encode()):
        raise Refusal.because(Cause.LINK_INVALID)
    payload = LinkPayload.model_validate_json(base64.urlsafe_b64decode(text + b"=="))
    if payload.expires <= time.time():
        raise Refusal.because(Cause.LINK_EXPIRED)
    return payload
