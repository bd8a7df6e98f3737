"""`marks/<subject>/`: signed notes of holds, deletions and reissues. `revoked/<policy version>`: faulty policies.

A mark's name says all that the product acts on, so one listing answers every question. Marks are never deleted.
"""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime

from pdfjob.model import Model
from pdfjob.signing import evidence
from pdfjob.signing.keys import PrivateKeys, Trust
from pdfjob.store import Store

FOLDER = "marks"
PREDICATE_TYPE = "https://pdfjob.dev/mark/v1"
Action = Literal["hold", "release", "expire", "erase", "reissue", "acknowledge", "revoke"]


class LifecycleEvent(Model):
    action: Action
    subject_id: str | None = None
    about: str
    """An edition of some work, a ledger entry, a policy version, the number of a hold, or the time of an erasure."""
    by: str
    key_id: str
    time: AwareDatetime


def key(subject: str, name: str) -> str:
    return f"{FOLDER}/{subject}/{name}"


def edition_name(work_id: str, edition: int) -> str:
    return f"{work_id}.{edition}" if edition else work_id


@dataclass(frozen=True)
class Lifecycle:
    names: frozenset[str]

    def has(self, action: Action, about: str) -> bool:
        return f"{action}.{about}" in self.names

    @property
    def releases(self) -> int:
        """Holds are numbered by how many were released before."""
        return sum(name.startswith("release.") for name in self.names)

    @property
    def held(self) -> bool:
        return self.has("hold", str(self.releases))

    def edition(self, work_id: str) -> int:
        return sum(name.startswith(f"reissue.{work_id}.") for name in self.names)

    @property
    def withdrawn_works(self) -> set[str]:
        named = {name.split(".")[1] for name in self.names if name.startswith(("expire.", "erase."))}
        return {work_id for work_id in named if len(work_id) == 64 and self.withdrawn(work_id)}

    def erased(self, work_id: str) -> bool:
        """Say whether the current edition was erased."""
        return self.has("erase", edition_name(work_id, self.edition(work_id)))

    def withdrawn(self, work_id: str) -> bool:
        """The current edition has a tombstone."""
        current = edition_name(work_id, self.edition(work_id))
        return self.has("expire", current) or self.has("erase", current)


async def of_subject(store: Store, subject: str) -> Lifecycle:
    return Lifecycle(frozenset([each.name async for each in store.list(f"{FOLDER}/{subject}")]))


async def ever_held(store: Store) -> set[str]:
    return {each.key.split("/")[1] async for each in store.list(FOLDER) if each.name.startswith("hold.")}


def _sealed(action: Action, subject: str | None, about: str, by: str, keys: PrivateKeys) -> bytes:
    mark = LifecycleEvent(
        action=action, subject_id=subject, about=about, by=by, key_id=keys.key_id, time=datetime.now(UTC)
    )
    name = subject or about
    return evidence.seal(name, hashlib.sha256(name.encode()).hexdigest(), PREDICATE_TYPE, mark, keys)


async def add(store: Store, subject: str, action: Action, about: str, *, by: str, keys: PrivateKeys) -> None:
    await store.create(key(subject, f"{action}.{about}"), _sealed(action, subject, about, by, keys))


def read(envelope: bytes, trust: Trust) -> LifecycleEvent:
    return LifecycleEvent.model_validate(evidence.unseal(envelope, PREDICATE_TYPE, trust)[1])


async def revoke_policy(store: Store, version: str, *, by: str, keys: PrivateKeys) -> None:
    await store.create(f"revoked/{version}", _sealed("revoke", None, version, by, keys))


async def policy_is_revoked(store: Store, version: str) -> bool:
    return await store.get(f"revoked/{version}") is not None
