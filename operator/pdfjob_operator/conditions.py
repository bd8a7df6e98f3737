"""What the controllers share to keep a resource's conditions."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from pdfjob.resources.meta import Condition


class ConditionState(NamedTuple):
    """A condition without its times."""

    type: str
    is_true: bool
    reason: str
    message: str


def build_conditions(
    before: tuple[Condition, ...], states: Iterable[ConditionState], generation: int, now: datetime
) -> tuple[Condition, ...]:
    """Make the conditions for these states. One that was as true or as false before keeps its transition time."""
    since = {(each.type, each.status == "True"): each.last_transition_time for each in before}
    return tuple(
        Condition(
            type=state.type,
            status="True" if state.is_true else "False",
            reason=state.reason,
            message=state.message,
            last_transition_time=since.get((state.type, state.is_true), now.replace(microsecond=0)),
            observed_generation=generation,
        )
        for state in states
    )
