"""Keeps each RedactionPolicy's status: its version, and whether jobs can run under it."""

import time
from datetime import UTC, datetime

from pdfjob.record import lifecycle_events
from pdfjob.resources.policy import RedactionPolicy
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect import check_rules
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs import conditions

#: A revocation is a write to the store, which nothing watches.
_RECHECK_SECONDS = 15


class PolicyController:
    def __init__(self, view: TenantCache) -> None:
        self._view = view
        self._checked_at = time.monotonic()

    async def _readiness(self, policy: RedactionPolicy) -> conditions.Fact:
        revoked = await lifecycle_events.policy_is_revoked(self._view.tenant.store, policy.spec.version)
        try:
            if revoked:
                raise Problem(Reason.POLICY_UNUSABLE, version=policy.spec.version[:12])
            check_rules(policy.spec)
        except Problem as problem:
            return "Ready", False, problem.reason.value, problem.message
        return "Ready", True, "Valid", "Jobs can run under this policy."

    async def reconcile(self) -> None:
        due = time.monotonic() - self._checked_at > _RECHECK_SECONDS
        if due:
            self._checked_at = time.monotonic()
        for policy in list(self._view.policies.values()):
            before, generation = policy.status, policy.metadata.generation
            if due or before.observed_generation != generation:
                said = conditions.state(
                    before.conditions, [await self._readiness(policy)], generation, datetime.now(UTC)
                )
                status = before.replace(version=policy.spec.version, conditions=said, observed_generation=generation)
                if status != before:
                    await self._view.policy_mirror.set_status(policy.metadata, status)
