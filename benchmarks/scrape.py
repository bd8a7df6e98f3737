"""The time of a scrape of the operator, with 10,000 open jobs against 100.

    python -m benchmarks.scrape [--jobs 10000]

The jobs wait at a paused intake, where each costs least to set up, and are all overdue.
"""

import argparse
import asyncio
import statistics
import time

import aiohttp
import psutil

from benchmarks.rig import Rig, rig, until
from pdfjob.kube.api import Body

SCRAPES = 200


def _job(number: int) -> Body:
    name = f"order-{number}"
    return {"metadata": {"name": name}, "spec": {"subject": name, "sources": [{"object": {"key": name}}]}}


async def _measure(at: Rig, http: aiohttp.ClientSession, numbers: range) -> tuple[float, float]:
    url, (pid,) = at.cluster.env()["PDFJOB_METRICS_URL"], (await at.pids("operator")).values()
    operator = psutil.Process(pid)

    async def scrape() -> str:
        async with http.get(url, raise_for_status=True) as answer:
            return await answer.text()

    async def all_are_seen() -> bool:
        text, counted = await scrape(), f'phase="Received",pool="default",reason="IntakePaused"}} {numbers.stop}.0'
        return counted in text and "\npdfjob_overdue_job_info" in text

    await at.apply(map(_job, numbers))
    await until(all_are_seen, every=1)
    taken, before = [], sum(operator.cpu_times()[:2])
    for _ in range(SCRAPES):
        began = time.perf_counter()
        text = await scrape()
        taken.append(1000 * (time.perf_counter() - began))
    median, cpu = statistics.median(taken), 1000 * (sum(operator.cpu_times()[:2]) - before) / SCRAPES
    series = sum(not line.startswith("#") for line in text.splitlines())
    print(f"{numbers.stop:,} open jobs: median {median:.1f} ms, {cpu:.1f} ms of the operator's CPU, {series} series")
    return median, cpu


async def main(jobs: int) -> None:
    async with rig() as at, aiohttp.ClientSession() as http:
        await at.set_pool(paused={"intake": True}, stalledAfterSeconds=1)
        few, many = await _measure(at, http, range(100)), await _measure(at, http, range(100, jobs))
        print(f"Many against few: {many[0] / few[0]:.2f} in time, {many[1] / few[1]:.2f} in CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    asyncio.run(main(parser.parse_args().jobs))
