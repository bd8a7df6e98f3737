"""How long the control loop takes to recover, with two operators and the default lease of 15 s.

    python -m benchmarks.recovery

A frozen process stands for a dead node: nothing tells the cluster that it is gone.
"""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Iterator

from benchmarks.rig import NAMESPACE, Rig, rig, until
from pdfjob.kube.api import JOBS, LEASES, Body
from pdfjob_cli.local import release


@contextlib.contextmanager
def frozen(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


async def _just_renewed(at: Rig, namespace: str, name: str) -> Body:
    """The worst moment to lose a Lease's holder."""
    before = await at.api.get(LEASES, namespace, name)

    async def renewed() -> Body | None:
        now = await at.api.get(LEASES, namespace, name)
        return now if now != before else None

    return dict(await until(renewed, every=0.02))


async def _reaches(at: Rig, job: Body, reason: str) -> None:
    async def reached() -> bool:
        status = (await at.api.get(JOBS, NAMESPACE, job["metadata"]["name"]) or {})["status"]
        return bool(status.get("reason") == reason)

    await until(reached, every=0.02)


async def lose_leader(at: Rig, *, killed: bool) -> float:
    """Until a job applied at that moment is completed."""
    (job,), pids = await at.prepare(1), await at.pids("operator")
    pid = pids[(await _just_renewed(at, release.NAMESPACE, "pdfjob-operator"))["spec"]["holderIdentity"]]
    with frozen(pid):
        if killed:
            os.kill(pid, signal.SIGKILL)
        return (await at.run(job))[0]


async def lose_worker(at: Rig, *, killed: bool) -> float:
    """Until its job is queued again."""
    await at.pool(readyReplicas=1)
    (job,), ((name, pid),) = await at.prepare(1), (await at.pids("worker")).items()
    await _just_renewed(at, NAMESPACE, name)
    with frozen(pid):
        began = time.perf_counter()
        await at.apply([job])
        await _reaches(at, job, "Assigned")
        if killed:
            began = time.perf_counter()
            os.kill(pid, signal.SIGKILL)
        await _reaches(at, job, "LeaseExpired")
        seconds = time.perf_counter() - began
    await at.finish([job])
    return seconds


async def lose_api_server(at: Rig, *, killed: bool) -> str:
    """In the middle of a burst."""
    await at.pool(readyReplicas=1)
    await at.apply(jobs := await at.prepare(200))
    await at.finish(jobs[:10])
    if killed:
        os.kill(at.pid("kube-apiserver"), signal.SIGKILL)
        await asyncio.to_thread(at.cluster.restart, "kube-apiserver")
    else:
        with frozen(at.pid("kube-apiserver")):
            await asyncio.sleep(60)
    ended = [(await at.ends.of(job["metadata"]["name"]))[1]["status"] for job in jobs]
    return f"{len(ended)} of {len(jobs)} completed, {sum(each['attempt'] > 1 for each in ended)} with a second attempt"


async def main() -> None:
    async with rig("operator.replicas=2") as at:
        for killed, how in ((False, "frozen"), (True, "killed")):
            seconds = max([await lose_worker(at, killed=killed) for _ in range(2)])
            print(f"worker {how}: requeued in {seconds:.1f} s")
            seconds = max([await lose_leader(at, killed=killed) for _ in range(2)])
            print(f"leader {how}: the next job completed in {seconds:.1f} s")
            print(f"API server {how}{' for 60 s' * (not killed)}: {await lose_api_server(at, killed=killed)}")


if __name__ == "__main__":
    asyncio.run(main())
