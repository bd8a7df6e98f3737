"""Resources, phases, identities, the store, evidence and the API client.

The public API is `verify` and `Problem`. Everything else may change between releases.
"""

from pdfjob.resources.reasons import Problem

__all__ = ["Problem", "verify"]


def verify(pdf: bytes, evidence: bytes, keys: bytes) -> dict[str, object]:
    """Check a PDF against its evidence and the PEM of `pdfjob keys export`, and return the evidence's predicate.

    Raises `Problem` unless both the signature and the digest hold.
    """
    from pdfjob.signing.evidence import verify as verify_evidence  # Importing this package stays cheap.
    from pdfjob.signing.keys import Trust

    found = verify_evidence(evidence, Trust.from_export(keys))
    found.check(pdf)
    return found.predicate.wire()
