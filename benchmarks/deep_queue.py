"""The operator's CPU for each job, and its memory, with 10,000 jobs queued against 100.

    python -m benchmarks.deep_queue [--depth 10000]

The queue is kept at its depth by applying one job for each that completes, so the time counted holds a whole job's
intake, dispatch and recording, and whatever the operator does by the clock. The queue is filled while dispatch is
paused, and resuming rewrites each job's reason once. The cost while that lasts is printed too.
"""

import argparse
import asyncio
import statistics

import psutil

from benchmarks.rig import NAMESPACE, Rig, cpu_seconds, rig, together
from pdfjob.kube.api import JOBS, Body

COUNTED, ROUND = 1200, 200


async def _measure(at: Rig, queue: list[Body], depth: int) -> float:
    (pid,) = (await at.pids("operator")).values()
    await at.set_pool(paused={"dispatch": True})
    await at.apply(more := await at.prepare(depth - len(queue)))
    queue += more
    await at.pool(queued=depth)
    fresh, last = await at.prepare(COUNTED + ROUND), queue[-1]["metadata"]["name"]
    await at.set_pool(paused={"dispatch": False})

    async def replace_one() -> None:
        await at.finish([queue.pop(0)])
        queue.append(job := fresh.pop())
        await at.apply([job])

    async def cost(count: int) -> float:
        before = cpu_seconds(pid)
        await together(replace_one() for _ in range(count))
        return 1000 * (cpu_seconds(pid) - before) / count

    resuming = [await cost(ROUND)]
    while (await at.api.get(JOBS, NAMESPACE, last) or {})["status"]["reason"] == "DispatchPaused":
        fresh += await at.prepare(ROUND)
        resuming.append(await cost(ROUND))
    print(f"  while resuming: {statistics.mean(resuming):.1f} ms a job, for {ROUND * len(resuming):,} jobs")
    spent, operator = await cost(COUNTED), psutil.Process(pid)
    own, children = operator.memory_info().rss, sum(each.memory_full_info().pss for each in operator.children())
    print(f"{depth:,} queued: {spent:.1f} ms a job; {own / 1e6:.0f} MB, and {children / 1e6:.0f} MB in its sandboxes")
    await at.set_pool(paused={"dispatch": True})
    await at.pool(leased=0)
    queue[:] = [job for job in queue if not at.ends.has(job["metadata"]["name"])]
    return spent


async def main(depth: int) -> None:
    async with rig(f"pools.default.maxQueued={2 * depth}") as at:
        queue: list[Body] = []
        shallow, deep = await _measure(at, queue, 100), await _measure(at, queue, depth)
        print(f"CPU a job, deep against shallow: {deep / shallow:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=int, default=10_000)
    asyncio.run(main(parser.parse_args().depth))
