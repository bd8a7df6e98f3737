"""All that the operator knows of one tenant, fed by its mirrors. A standby keeps one too, and so exports the same ages.

The view never writes. It wakes the jobs that a change concerns.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice

from pydantic import ValidationError

from pdfjob.kube import api
from pdfjob.kube.api import Body
from pdfjob.kube.heartbeat import Heartbeat
from pdfjob.resources.job import PdfJob
from pdfjob.resources.meta import POOL_LABEL, Condition
from pdfjob.resources.phases import Phase
from pdfjob.resources.policy import RedactionPolicy
from pdfjob.resources.pool import PdfWorkerPool
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.telemetry.logs import log
from pdfjob.tenant import Tenant
from pdfjob_documents.jobs import current_transform
from pdfjob_operator.mirror import Mirror
from pdfjob_operator.scheduling.dispatch import Worker
from pdfjob_operator.scheduling.pool_state import PoolState

#: How many of the oldest queued jobs are told at once that no worker matches. The others are when they are overdue.
_TOLD_OF_MISMATCH = 20


def _containers(pod: Body) -> list[Body]:
    """The status of the worker's container, if there is one yet; not those of sidecars."""
    return [each for each in pod.get("status", {}).get("containerStatuses", ()) if each["name"] == "worker"]


def _has_ended(pod: Body, booted: datetime) -> bool:
    """Whether the Pod's status shows the end of the worker that booted then, and not of an earlier boot."""
    if pod.get("status", {}).get("phase") in ("Failed", "Succeeded"):
        return True
    states = [each.get(which, {}) for each in _containers(pod) for which in ("state", "lastState")]
    ends = [state.get("terminated", {}).get("finishedAt") for state in states]
    return any(datetime.fromisoformat(end) > booted for end in ends if end)


@lru_cache(maxsize=256)
def _shared(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    """They are a quarter of a job's memory, and equal in the jobs of a burst."""
    return conditions


class TenantCache:
    def __init__(self, tenant: Tenant, wake: Callable[["TenantCache", str], None]) -> None:
        self.tenant, self._wake = tenant, wake
        self.transform = current_transform()
        self.jobs: dict[str, PdfJob] = {}
        """By UID. Completed jobs are left out."""
        self.pools: dict[str, PoolState] = {}
        self.policies: dict[str, RedactionPolicy] = {}
        self.deployments: dict[str, Body] = {}
        self.pods: dict[str, Body] = {}
        client, namespace = tenant.api, tenant.namespace
        self.job_mirror = Mirror(
            client,
            api.JOBS,
            namespace,
            self._on_job,
            self._on_job_gone,
            fields=f"status.phase!={Phase.COMPLETED}",
            wanted=lambda body: body["status"]["phase"] != Phase.COMPLETED,
        )
        self.pool_mirror = Mirror(client, api.POOLS, namespace, self._on_pool, self._on_pool_gone)
        self.policy_mirror = Mirror(client, api.POLICIES, namespace, self._on_policy, self._on_policy_gone)
        labelled = (
            (api.LEASES, self._on_lease, self._on_worker_gone),
            (api.PODS, self._on_pod, self._on_pod_gone),
            (api.DEPLOYMENTS, self._on_deployment, self._on_deployment_gone),
        )
        self.lease_mirror, _, self.deployment_mirror = others = [
            Mirror(client, kind, namespace, changed, gone, labels=POOL_LABEL, wanted=_is_labelled)
            for kind, changed, gone in labelled
        ]
        self.mirrors = (self.job_mirror, self.pool_mirror, self.policy_mirror, *others)

    def wake(self, uid: str) -> None:
        if uid in self.jobs:
            self._wake(self, uid)

    def pool(self, name: str) -> PoolState:
        if name not in self.pools:
            self.pools[name] = PoolState(self.tenant.namespace, name)
        return self.pools[name]

    def pool_of(self, job: PdfJob) -> PoolState:
        return self.pool(job.spec.pool_ref.name)

    def place(self, job: PdfJob) -> None:
        pool = self.pool_of(job)
        pool.place(job, datetime.now(UTC))
        self.advance(pool)

    def advance(self, pool: PoolState) -> None:
        """Wake the jobs whose turn has come, for a slot or for a place in the queue."""
        for uid in pool.pacer.release(pool.spec.max_polls_per_second, time.monotonic()):
            pool.place(self.jobs[uid], datetime.now(UTC))
        for uid in pool.dispatcher.grant(pool.spec, datetime.now(UTC), time.monotonic()):
            self.wake(uid)
        if entering := pool.next_to_enter():
            self.wake(entering)

    def lose(self, worker: Worker) -> None:
        worker.lost = True
        for uid in list(worker.jobs):
            self.wake(uid)

    def _workers(self, name: str) -> list[Worker]:
        return [each for pool in self.pools.values() for each in pool.dispatcher.workers.values() if each.name == name]

    def _on_job(self, body: Body) -> None:
        try:
            job = PdfJob.model_validate(body)
        except ValidationError:
            log.error("the job does not fit this release's schema", job=body["metadata"]["name"])
            return
        job = self.jobs[job.metadata.uid] = job.replace(
            status=job.status.replace(conditions=_shared(job.status.conditions))
        )
        self.place(job)
        self.wake(job.metadata.uid)

    def _on_job_gone(self, uid: str, _name: str) -> None:
        if job := self.jobs.pop(uid, None):
            self.pool_of(job).remove(uid)
            self.advance(self.pool_of(job))
            self._wake(self, uid)

    def _on_pool(self, body: Body) -> None:
        resource = PdfWorkerPool.model_validate(body)
        pool = self.pool(resource.metadata.name)
        before, pool.resource = pool.resource, resource
        if before is None or before.spec != resource.spec:
            for uid in list(pool.unfinished):
                self.wake(uid)

    def _on_pool_gone(self, uid: str, name: str) -> None:
        pool = self.pool(name)
        if pool.resource and pool.resource.metadata.uid == uid:
            pool.resource = None

    def _on_policy(self, body: Body) -> None:
        name = body["metadata"]["name"]
        self.policies.pop(name, None)  # If the new one cannot be read, jobs wait; they never run under the old one.
        self.policies[name] = RedactionPolicy.model_validate(body)
        for pool in self.pools.values():
            for uid in list(pool.in_phase[Phase.RECEIVED]):
                self.wake(uid)

    def _on_policy_gone(self, uid: str, name: str) -> None:
        if name in self.policies and self.policies[name].metadata.uid == uid:
            del self.policies[name]

    def _on_lease(self, body: Body) -> None:
        beat = Heartbeat.from_lease(body)
        if beat is None:
            return
        for earlier in self._workers(beat.holder):
            if earlier.nonce != beat.nonce:
                self.lose(earlier)
        pool = self.pool(beat.pool)
        worker, pod = pool.dispatcher.worker(beat.holder, beat.nonce), self.pods.get(beat.holder, {})
        if worker.heartbeat is None and pod and not any(each["restartCount"] for each in _containers(pod)):
            created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
            pool.scaler.started((beat.booted - created).total_seconds())
        worker.heartbeat, worker.heard, worker.lost = beat, time.monotonic(), False
        worker.is_mismatched = beat.transform != self.transform
        if pod:
            self._on_pod(pod)
        self._note_mismatch(pool)
        self.advance(pool)

    def _note_mismatch(self, pool: PoolState) -> None:
        """Have the queued jobs say so when the pool has workers, but none that matches this operator."""
        present = [worker for worker in pool.dispatcher.workers.values() if worker.heartbeat and not worker.lost]
        mismatch = None
        if present and all(worker.is_mismatched for worker in present) and (beat := present[0].heartbeat):
            mismatch = Problem(Reason.WORKER_MISMATCH, needed=str(self.transform), found=str(beat.transform))
        has_changed = (mismatch is None) != (pool.mismatch is None)
        pool.mismatch = mismatch
        if has_changed:
            # Every upgrade passes through this state, so a deep queue is not rewritten. A page names its oldest job.
            for uid in list(islice(pool.in_phase[Phase.QUEUED], _TOLD_OF_MISMATCH)):
                self.wake(uid)

    def _on_worker_gone(self, _uid: str, name: str) -> None:
        for worker in self._workers(name):
            self.lose(worker)

    def _on_pod(self, body: Body) -> None:
        self.pods[body["metadata"]["name"]] = body
        for worker in self._workers(body["metadata"]["name"]):
            if worker.heartbeat and _has_ended(body, worker.heartbeat.booted):
                self.lose(worker)
            elif worker.heartbeat and "deletionTimestamp" in body["metadata"]:
                worker.heartbeat = worker.heartbeat.replace(draining=True)

    def _on_pod_gone(self, uid: str, name: str) -> None:
        if self.pods.get(name, {}).get("metadata", {}).get("uid") == uid:
            del self.pods[name]
            self._on_worker_gone(uid, name)

    def _on_deployment(self, body: Body) -> None:
        self.deployments[body["metadata"]["name"]] = body

    def _on_deployment_gone(self, uid: str, name: str) -> None:
        if self.deployments.get(name, {}).get("metadata", {}).get("uid") == uid:
            del self.deployments[name]


def _is_labelled(body: Body) -> bool:
    return POOL_LABEL in body["metadata"].get("labels", {})
