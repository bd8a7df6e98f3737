"""What one tenant's heavy input costs the operator, and how long another tenant's receipt then waits.

    python -m benchmarks.isolation [--heavy 24] [--large 6]

Dispatch is paused, so that only intake is measured. Memory is the sum of the resident sets of the operator and its
children, sampled every 10 ms; a library that several of them share counts once for each.
"""

import argparse
import asyncio
import contextlib
import itertools
import statistics
import time
from collections.abc import Awaitable

import psutil

from benchmarks.rig import NAMESPACE, Rig, rig, together, until
from pdfjob.kube.api import JOBS, POLICIES, POOLS
from tests.heavy_pdf import make_heavy_pdf

NEIGHBOUR = "rentals"
_numbers = itertools.count()


def measure_resident(pid: int) -> int:
    operator, total = psutil.Process(pid), 0
    for process in (operator, *operator.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


async def wait_for_intake(made: Rig, namespace: str, name: str, every: float) -> None:
    async def is_queued() -> bool:
        status = (await made.api.get(JOBS, namespace, name) or {})["status"]
        assert status["phase"] in ("Received", "Queued"), status
        return bool(status["phase"] == "Queued")

    await until(is_queued, every)


async def time_receipt(made: Rig) -> float:
    """Return the seconds from applying a receipt to seeing it queued."""
    [job] = await made.prepare(1)
    began = time.perf_counter()
    await made.apply([job])
    await wait_for_intake(made, NAMESPACE, job["metadata"]["name"], every=0.005)
    return time.perf_counter() - began


def put_in_inbox(made: Rig, pdf: bytes) -> str:
    key, inbox = f"file-{next(_numbers)}", made.cluster.store / NEIGHBOUR / "inbox"
    inbox.mkdir(parents=True, exist_ok=True)
    (inbox / key).write_bytes(pdf)
    return key


async def submit_files(made: Rig, key: str, count: int) -> None:
    """Have the neighbour submit that file for so many subjects at once, and wait until all are taken in."""
    names = [f"heavy-{next(_numbers)}" for _ in range(count)]
    jobs = [
        {"metadata": {"name": name}, "spec": {"subject": name, "sources": [{"object": {"key": key}}]}} for name in names
    ]
    await together(made.api.create(JOBS, NEIGHBOUR, job) for job in jobs)
    for name in names:
        await wait_for_intake(made, NEIGHBOUR, name, every=0.2)


async def apply_costly_policies(made: Rig) -> None:
    """Have the neighbour apply five policies that are past the limit, and wait for their verdicts."""
    names = [f"costly-{number}" for number in range(5)]
    for name in names:
        patterns = [{"name": f"p{number}", "regex": rf"\pL{{2,100}}{name}{number}"} for number in range(128)]
        await made.api.create(POLICIES, NEIGHBOUR, {"metadata": {"name": name}, "spec": {"patterns": patterns}})

    async def all_are_refused() -> bool:
        bodies = [await made.api.get(POLICIES, NEIGHBOUR, name) or {} for name in names]
        return all("InvalidPolicy" in str(body.get("status")) for body in bodies)

    await until(all_are_refused, every=0.2)


async def observe(made: Rig, pid: int, load: Awaitable[None]) -> tuple[float, list[float], float]:
    """Submit receipts for as long as the load lasts. Returns the peak in MiB, their waits, and the load's seconds."""
    task, began, waits = asyncio.ensure_future(load), time.perf_counter(), []

    def sample() -> int:
        peak = 0
        while not task.done():
            peak = max(peak, measure_resident(pid))
            time.sleep(0.01)
        return peak

    sampling = asyncio.create_task(asyncio.to_thread(sample))
    while not task.done():
        await asyncio.wait([task], timeout=0.25)
        waits.append(await time_receipt(made))
    await task
    return await sampling / 2**20, waits, time.perf_counter() - began


async def main(heavy_count: int, large_count: int) -> None:
    async with rig(f"operator.replicas=1,tenants[0].namespace={NAMESPACE},tenants[1].namespace={NEIGHBOUR}") as made:
        for namespace in (NAMESPACE, NEIGHBOUR):
            await made.api.patch(POOLS, namespace, "default", {"spec": {"paused": {"dispatch": True}}})
        [pid] = (await made.pids("operator")).values()
        heavy = put_in_inbox(made, make_heavy_pdf())
        large = put_in_inbox(made, make_heavy_pdf(0, padding=128 * 10**6))
        await time_receipt(made)  # It starts this tenant's child.
        loads = {
            "idle": lambda: asyncio.sleep(5),
            "3 PDFs of 1.2 million objects": lambda: submit_files(made, heavy, 3),
            f"{large_count} files of 128 MB": lambda: submit_files(made, large, large_count),
            f"{heavy_count} PDFs of 1.2 million objects": lambda: submit_files(made, heavy, heavy_count),
            "5 policies of 128 costly patterns": lambda: apply_costly_policies(made),
        }
        print(f"{'the neighbour submits':36}{'takes s':>8}{'peak MiB':>10}{'ratio':>7}", end="")
        print(f"{'receipts':>10}{'median ms':>11}{'ratio':>7}{'worst ms':>10}")
        idle = None
        for name, load in loads.items():
            peak, waits, seconds = await observe(made, pid, load())
            median = statistics.median(waits)
            idle = idle or (peak, median)
            print(f"{name:36}{seconds:8.1f}{peak:10.0f}{peak / idle[0]:7.1f}", end="")
            print(f"{len(waits):10}{median * 1000:11.0f}{median / idle[1]:7.1f}{max(waits) * 1000:10.0f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--heavy", type=int, default=24, help="PDFs of 1.2 million objects to queue")
    parser.add_argument("--large", type=int, default=6, help="files of 128 MB to submit at once")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.heavy, arguments.large))
