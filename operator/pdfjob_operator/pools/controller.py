"""Sizes each pool's Deployment as `scaling` says, and keeps the pool's status.

Scaling down interrupts no job: idle workers are first taken out of dispatch and given a low deletion cost, so they are
the ones that the ReplicaSet removes. Should it pick another, that one finishes its jobs on SIGTERM.
"""

import contextlib
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime

from pdfjob.kube.api import DEPLOYMENTS, PODS, Body, Refused
from pdfjob.resources.meta import POOL_LABEL
from pdfjob.resources.phases import WORKING, Phase
from pdfjob.resources.pool import PdfWorkerPool, Scaling
from pdfjob.telemetry.logs import log
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs import conditions
from pdfjob_operator.scheduling.dispatch import Worker
from pdfjob_operator.scheduling.pool_state import PoolState
from pdfjob_operator.scheduling.scaler import Bounds, Decision, Load

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
#: A marked worker that is still there after this long gets jobs again.
_RETIRING_SECONDS = 10
_STATUS_SECONDS = 2


def _deployment(view: TenantCache, pool: PoolState) -> Body | None:
    found = view.deployments.get(pool.spec.scale_target_ref.name) if pool.spec.scale_target_ref else None
    return found if found and found["metadata"]["labels"][POOL_LABEL] == pool.name else None


def _ready(pool: PoolState) -> dict[Worker, int]:
    clock = time.monotonic()
    return {worker: slots for worker in pool.dispatcher.workers.values() if (slots := worker.slots(clock))}


class PoolController:
    def __init__(self, view: TenantCache, may_act: Callable[[], bool]) -> None:
        self._view, self._api, self._may_act = view, view.tenant.api, may_act
        self._last_scaling: dict[str, Scaling] = {}
        self._published_at: dict[str, float] = {}

    async def reconcile(self) -> None:
        for pool in list(self._view.pools.values()):
            if resource := pool.resource:
                await self.scale(pool)
                await self._publish(pool, resource)

    async def scale(self, pool: PoolState) -> None:
        deployment, spec = _deployment(self._view, pool), pool.spec
        if deployment is None or spec.scaling != "Age":
            return
        replicas, ready = deployment["spec"]["replicas"], _ready(pool)
        pool.slots_per_worker = max(ready.values(), default=pool.slots_per_worker)
        load = Load(
            replicas=replicas,
            ready=len(ready),
            slots_per_worker=pool.slots_per_worker,
            busy_workers=sum(bool(worker.jobs) for worker in ready),
            leased=sum(len(pool.in_phase[phase]) for phase in WORKING),
            runnable=len(pool.runnable),
            oldest_runnable_age=pool.runnable.oldest_age(datetime.now(UTC)),
            reserved_slots=spec.reserved_interactive_slots,
        )
        bounds = Bounds(spec.min_replicas, spec.max_replicas, spec.target_age_seconds, spec.idle_seconds)
        decision = pool.scaler.decide(load, bounds, time.monotonic())
        if decision.replicas != replicas:
            idle = [worker for worker in ready if not worker.jobs]
            # The ReplicaSet removes Pods that are not ready first, whatever their cost.
            await self._retire(pool, idle[: max(0, len(ready) - decision.replicas)])
            await self._resize(pool, deployment, decision)

    async def _retire(self, pool: PoolState, workers: list[Worker]) -> None:
        for worker in workers:
            worker.retiring_until = time.monotonic() + _RETIRING_SECONDS
        # Ever lower, so that a mark left on a Pod that survived does not outbid this one.
        cost = str(2**30 - int(time.time()))
        for worker in workers:
            with contextlib.suppress(Refused):
                if self._may_act():
                    mark = {"metadata": {"annotations": {_DELETION_COST: cost}}}
                    await self._api.patch(PODS, pool.namespace, worker.name, mark)

    async def _resize(self, pool: PoolState, deployment: Body, decision: Decision) -> None:
        metadata = deployment["metadata"]
        change = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "spec": {"replicas": decision.replicas}}
        if not self._may_act():
            return
        try:
            await self._api.patch(DEPLOYMENTS, pool.namespace, metadata["name"], change, "scale")
        except Refused as refused:
            if refused.status != 409:
                raise
        else:
            made = Scaling(
                replicas=decision.replicas, reason=decision.reason, message=decision.message, at=datetime.now(UTC)
            )
            self._last_scaling[pool.name] = made
            log.info("scaled", namespace=pool.namespace, pool=pool.name, **made.wire())
        await self._view.deployment_mirror.refresh(metadata["uid"], metadata["name"])

    async def _publish(self, pool: PoolState, resource: PdfWorkerPool) -> None:
        before, metadata, now = resource.status, resource.metadata, datetime.now(UTC)
        deployment, ready = _deployment(self._view, pool), _ready(pool)
        fact: conditions.Fact = ("Ready", True, "Scaling" if pool.spec.scaling == "Age" else "External", "")
        if deployment is None and pool.spec.scaling == "Age":
            why = f"spec.scaleTargetRef must name a Deployment with the label {POOL_LABEL}={pool.name}."
            fact = ("Ready", False, "NoScaleTarget", why)
        status = before.replace(
            replicas=deployment["spec"]["replicas"] if deployment else len(ready),
            ready_replicas=len(ready),
            slots=sum(ready.values()),
            leased=len(pool.dispatcher.holders),
            queued=len(pool.in_phase[Phase.QUEUED]) + len(pool.suspended[Phase.QUEUED]),
            oldest_age_seconds=int(pool.unfinished.oldest_age(now)),
            service_seconds=float(f"{pool.scaler.service_seconds:.2g}"),
            paused_since=before.paused_since or now if any(paused for _, paused in pool.spec.paused) else None,
            last_scaling=self._last_scaling.get(pool.name, before.last_scaling),
            conditions=conditions.state(before.conditions, [fact], metadata.generation, now),
            observed_generation=metadata.generation,
        )
        rested = time.monotonic() - self._published_at.get(pool.name, -math.inf) >= _STATUS_SECONDS
        if status != before and (rested or before.observed_generation != metadata.generation) and self._may_act():
            await self._view.pool_mirror.set_status(metadata, status)
            self._published_at[pool.name] = time.monotonic()
