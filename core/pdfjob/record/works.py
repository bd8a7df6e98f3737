"""What a new transform means for work that was named under an earlier one.

The transform is part of the work ID, so an upgrade gives the same inputs a new ID. That must neither cost a job the
PDF that it already has, nor bring back what was erased.
"""

from pdfjob.inputs import Inputs
from pdfjob.record import layout, lifecycle_events, manifests
from pdfjob.resources.job import FIRST_TRANSFORM, Transform
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing.keys import PrivateKeys
from pdfjob.store import Store


async def refuse_if_erased(store: Store, subject: str) -> None:
    """Raise `Withdrawn` if the subject was erased, and not reissued since."""
    if (await lifecycle_events.load(store, subject)).subject_erased:
        raise Problem(Reason.WITHDRAWN)


async def is_settled(store: Store, subject: str, work_id: str) -> bool:
    """Say whether the work has evidence or a tombstone. Nothing more is then made under its ID."""
    lifecycle = await lifecycle_events.load(store, subject)
    if lifecycle.withdrawn(work_id):
        return True
    edition = lifecycle.current_edition_name(work_id)
    return await store.get(layout.evidence_key(subject, edition), first=1) is not None


async def find_erased(store: Store, inputs: Inputs, keys: PrivateKeys) -> Transform | None:
    """Find a transform under which these very inputs were erased, and not reissued since."""
    lifecycle = await lifecycle_events.load(store, inputs.subject)
    if not any(map(lifecycle.erased, lifecycle.withdrawn_works)):
        return None
    recorded = [
        each.intake.transform for each in await manifests.list_for_subject(store, inputs.subject) if each.intake
    ]
    for transform in dict.fromkeys([FIRST_TRANSFORM, *recorded]):
        if lifecycle.erased(inputs.work_id(transform, keys)):
            return transform
    return None
