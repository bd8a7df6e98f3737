"""Keeps each RedactionPolicy's status: its version, and whether jobs can run under it."""

from pdfjob.record import lifecycle_events
from pdfjob.resources.policy import PolicyStatus, RedactionPolicy
from pdfjob.resources.reasons import BLOCKING, Problem, Reason
from pdfjob_operator.cache import TenantCache, write_status
from pdfjob_operator.conditions import ConditionState, build_conditions
from pdfjob_operator.probes import ProbePool

#: A revocation is a write to the store, which nothing watches.
_RECHECK_SECONDS = 15


class PolicyController:
    def __init__(self, cache: TenantCache, probes: ProbePool) -> None:
        self._cache, self._clock, self._probes = cache, cache.clock, probes
        self._checked_at = self._clock.monotonic()

    async def reconcile(self) -> None:
        """Update the status of each policy that was edited, and now and then of all."""
        check_all = self._clock.monotonic() - self._checked_at > _RECHECK_SECONDS
        if check_all:
            self._checked_at = self._clock.monotonic()
        first_failure = None
        for policy in list(self._cache.policies.values()):
            if check_all or policy.status.observed_generation != policy.metadata.generation:
                try:
                    await self._update_status(policy)
                except Problem as problem:
                    # One policy that the sandbox fails on must not hold up the others. An outage would fail them all.
                    if problem.reason not in BLOCKING:
                        raise
                    first_failure = first_failure or problem
        if first_failure:
            raise first_failure

    async def _update_status(self, policy: RedactionPolicy) -> None:
        readiness, generation = await self._check_readiness(policy), policy.metadata.generation
        status = PolicyStatus(
            version=policy.spec.version,
            conditions=build_conditions(policy.status.conditions, [readiness], generation, self._clock.now()),
            observed_generation=generation,
        )
        if status != policy.status:
            await write_status(self._cache.policy_informer, policy.metadata, status)

    async def _check_readiness(self, policy: RedactionPolicy) -> ConditionState:
        """Check that the policy is not revoked and that its patterns compile. A fault of our own is raised."""
        tenant, version = self._cache.tenant, policy.spec.version
        try:
            if await lifecycle_events.policy_is_revoked(tenant.store, version):
                raise Problem(Reason.POLICY_UNUSABLE, version=version[:12])
            await self._probes.check_policy(tenant.namespace, policy.spec)
        except Problem as problem:
            if problem.reason not in (Reason.POLICY_UNUSABLE, Reason.INVALID_POLICY):
                raise
            return ConditionState("Ready", False, problem.reason.value, problem.message)
        return ConditionState("Ready", True, "Valid", "Jobs can run under this policy.")
