"""The one place where a score becomes an action: remove, ask a person, or leave."""

from enum import Enum

#: From this score on, a finding is more likely personal than not.
REMOVE = 0.5
#: From this score on, a page is not released unseen. Below it, the finding is dropped.
ASK = 0.35
#: Only a finding this sure is also looked for in the rest of its document, where no context will check it.
SPREAD = 0.8


class Action(Enum):
    REMOVE = "remove"
    ASK = "ask"
    LEAVE = "leave"


def decide(score: float) -> Action:
    if score >= REMOVE:
        return Action.REMOVE
    return Action.ASK if score >= ASK else Action.LEAVE
