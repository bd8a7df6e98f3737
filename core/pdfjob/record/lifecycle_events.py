"""Signed records of what was done to a subject or a policy: holds, expiries, erasures, reissues and revocations.

An event's name says all that the product acts on, so one listing answers every question. Events are never deleted.
The store and `pdfjob audit` call them marks. An `expire` or `erase` event is the tombstone of the edition it is about.
"""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime

from pdfjob.model import Model
from pdfjob.record import layout
from pdfjob.signing import evidence
from pdfjob.signing.keys import PrivateKeys, Trust
from pdfjob.store import Store

PREDICATE_TYPE = "https://pdfjob.dev/mark/v1"
#: `release` lifts a hold.
Action = Literal["hold", "release", "expire", "erase", "reissue", "acknowledge", "revoke"]


class LifecycleEvent(Model):
    action: Action
    subject_id: str | None = None
    about: str
    """An edition of some work, a ledger entry, a policy version, the number of a hold, or the time of an erasure."""
    by: str
    key_id: str
    time: AwareDatetime


@dataclass(frozen=True)
class Lifecycle:
    """What the names of a subject's events say."""

    names: frozenset[str]

    def _about(self, *actions: Action) -> list[str]:
        """List what the events with these actions are about."""
        return [event.about for event in map(layout.parse_event_name, self.names) if event.action in actions]

    def has(self, action: Action, about: str) -> bool:
        return layout.event_name(action, about) in self.names

    @property
    def hold_number(self) -> int:
        """The number of the hold that stands, or would be placed next: how many were lifted before."""
        return len(self._about("release"))

    @property
    def held(self) -> bool:
        return self.has("hold", str(self.hold_number))

    def edition(self, work_id: str) -> int:
        """Return the number of the work's current edition: how often it was reissued."""
        return sum(layout.parse_work_id(edition) == work_id for edition in self._about("reissue"))

    def current_edition_name(self, work_id: str) -> str:
        return layout.edition_name(work_id, self.edition(work_id))

    @property
    def withdrawn_works(self) -> set[str]:
        """The IDs of the work whose current edition has a tombstone."""
        named = set(map(layout.parse_work_id, self._about("expire", "erase")))
        # An erasure also leaves an event that is named for its time, which is shorter than a work ID.
        return {work_id for work_id in named if len(work_id) == 64 and self.withdrawn(work_id)}

    def erased(self, work_id: str) -> bool:
        """Say whether the current edition was erased."""
        return self.has("erase", self.current_edition_name(work_id))

    def withdrawn(self, work_id: str) -> bool:
        """Say whether the current edition has expired or was erased."""
        return self.has("expire", self.current_edition_name(work_id)) or self.erased(work_id)


async def load(store: Store, subject: str) -> Lifecycle:
    """List a subject's events, without reading them."""
    folder = layout.subject_folder(layout.LIFECYCLE_EVENTS, subject)
    return Lifecycle(frozenset([each.name async for each in store.list(folder)]))


async def list_subjects_ever_held(store: Store) -> set[str]:
    return {
        layout.parse_subject(each.key)
        async for each in store.list(layout.LIFECYCLE_EVENTS)
        if layout.parse_event_name(each.name).action == "hold"
    }


def _sign(action: Action, subject: str | None, about: str, by: str, keys: PrivateKeys) -> bytes:
    event = LifecycleEvent(
        action=action, subject_id=subject, about=about, by=by, key_id=keys.key_id, time=datetime.now(UTC)
    )
    name = subject or about
    return evidence.sign_statement(name, hashlib.sha256(name.encode()).hexdigest(), PREDICATE_TYPE, event, keys)


async def add(store: Store, subject: str, action: Action, about: str, *, by: str, keys: PrivateKeys) -> None:
    """Sign and store an event. If there is one of the same name, that one stands."""
    key = layout.lifecycle_event_key(subject, layout.event_name(action, about))
    await store.create(key, _sign(action, subject, about, by, keys))


def verify(envelope: bytes, trust: Trust) -> LifecycleEvent:
    """Check an event's signature, and return what it says."""
    _, predicate = evidence.verify_statement(envelope, PREDICATE_TYPE, trust)
    return LifecycleEvent.model_validate(predicate)


async def revoke_policy(store: Store, version: str, *, by: str, keys: PrivateKeys) -> None:
    await store.create(layout.revoked_policy_key(version), _sign("revoke", None, version, by, keys))


async def policy_is_revoked(store: Store, version: str) -> bool:
    return await store.get(layout.revoked_policy_key(version)) is not None
