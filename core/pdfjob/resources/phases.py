"""The phases of a job, and who has to act in each."""

from enum import StrEnum


class Phase(StrEnum):
    owner: str
    meaning: str

    def __new__(cls, name: str, owner: str = "", meaning: str = "") -> "Phase":
        member = str.__new__(cls, name)
        member._value_, member.owner, member.meaning = name, owner, meaning
        return member

    RECEIVED = "Received", "operator", "The inputs are being copied and validated."
    QUEUED = "Queued", "operator", "The job is valid, and waits for a worker or for its retry time."
    RENDERING = "Rendering", "worker", "A worker lays out the template, or joins the sources."
    POLLING = "Polling", "provider", "A remote renderer has the job; no worker is held between polls."
    REDACTING = "Redacting", "worker", "A worker removes the personal data."
    VERIFYING = "Verifying", "worker", "A worker reopens the final bytes and checks them."
    SIGNING = "Signing", "worker", "A worker stores the artifact and signs its evidence."
    DELIVERING = "Delivering", "worker", "A worker emails the signed artifact."
    RECORDING = "Recording", "operator", "The manifest is being written and temporary copies deleted."
    COMPLETED = "Completed", "nobody", "The PDF is verified and signed."
    REJECTED = "Rejected", "submitter", "The input is unsuitable."
    NEEDS_REVIEW = "NeedsReview", "reviewer", "The PDF could not be shown clean, or a send has an unknown outcome."
    DELIVERY_FAILED = "DeliveryFailed", "on-call", "The PDF is signed, but its email was refused."
    FAILED = "Failed", "on-call", "The job could not be done."
    CANCELLED = "Cancelled", "on-call", "The job was cancelled."


#: A worker holds the job's lease in these.
WORKING = frozenset({Phase.RENDERING, Phase.REDACTING, Phase.VERIFYING, Phase.SIGNING, Phase.DELIVERING})
#: A job is given to a worker from these. It stays in `Polling` while a worker asks the provider.
WAITING = frozenset({Phase.QUEUED, Phase.POLLING})
#: `pdfjob retry` starts a job again from these.
RETRYABLE = frozenset({Phase.NEEDS_REVIEW, Phase.DELIVERY_FAILED, Phase.FAILED, Phase.CANCELLED})
#: The job has an outcome and a manifest in these, and moves only if a person acts.
SETTLED = RETRYABLE | {Phase.COMPLETED, Phase.REJECTED}
#: The time-to-live runs in these.
FINISHED = SETTLED - {Phase.NEEDS_REVIEW}
