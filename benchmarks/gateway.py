"""The gateway's cache hit beside the same server answering from memory, idle and under waiting requests; its memory.

    python -m benchmarks.gateway

The server is the gateway's own program with one more route, which returns the same PDF from a variable. One
connection alternates between the routes, and each figure is a median. Another route reads a PDF whole and then sends
it, as the baseline for the stalled readers.
"""

import asyncio
import contextlib
import functools
import http.client
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import aiohttp
import psutil
from fastapi import FastAPI, Request, Response
from prometheus_client import CollectorRegistry
from urllib3 import encode_multipart_formdata

from benchmarks.rig import NAMESPACE, Rig, receipt, rig, until
from pdfjob import serving
from pdfjob.kube.api import JOBS
from pdfjob.record import artifacts, layout
from pdfjob.tenant import Tenant
from pdfjob_cli.local.programs import fetch
from pdfjob_gateway.downloads import links
from pdfjob_gateway.gateway import Gateway
from pdfjob_gateway.http.app import build_application
from pdfjob_gateway.main import serve
from pdfjob_gateway.settings import GatewaySettings
from tests.mail import free_port
from tests.s3 import BUCKET, CREDENTIALS, ordinary_client, s3_server
from tests.tenant import signed

ROUNDS, WAITERS, UPLOAD_BYTES = 500, 200, 100 * 10**6
READERS, LARGE_BYTES = 20, 110 * 10**6
JOBS_PATH = f"/v1/namespaces/{NAMESPACE}/jobs"


def with_memory_route(gateway: Gateway, registry: CollectorRegistry) -> FastAPI:
    app, kept = build_application(gateway, registry), [b""]

    @app.api_route("/memory", methods=["GET", "POST", "PUT"])
    async def memory(request: Request) -> Response:
        if request.method != "GET":
            body = await request.body()
            kept[0] = body if request.method == "PUT" else kept[0]
        return Response(kept[0], media_type="application/pdf")

    app.router.routes.insert(0, app.router.routes.pop())  # It need not pass the real routes first.

    @app.get("/whole/{subject}/{work}")
    async def whole(subject: str, work: str) -> Response:
        _, pdf = await gateway.tenants[NAMESPACE].tenant.read_verified(subject, work)
        return Response(pdf, media_type="application/pdf")

    return app


class Server:
    def __init__(self, process: subprocess.Popen[bytes], port: int, token: str) -> None:
        self.process, self.url = process, f"http://127.0.0.1:{port}"
        self.port = port
        self.headers = {"Authorization": f"Bearer {token}"}
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def call(self, method: str, path: str, body: bytes | None = None, media_type: str = "") -> bytes:
        self._connection.request(method, path, body, self.headers | {"Content-Type": media_type})
        response = self._connection.getresponse()
        answer = response.read()
        assert response.status in (200, 202), answer
        return answer

    def peak_growth(self, action: Callable[[], object]) -> float:
        """In MB, by the kernel's own high-water mark."""
        before = psutil.Process(self.process.pid).memory_info().rss
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        action()
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]
        return (int(peak) * 1024 - before) / 1e6


@contextlib.asynccontextmanager
async def server(bench: Rig, **variables: str) -> AsyncIterator[Server]:
    port, probes = free_port(), free_port()
    settings = {"POD_NAME": "bench", "NAMESPACE": NAMESPACE, "STORE": bench.cluster.store.as_uri()}
    settings |= {"TENANTS": json.dumps({NAMESPACE: "pdfjob-keys"}), "PORT": str(probes), "API_PORT": str(port)}
    env = {f"PDFJOB_{name}": value for name, value in settings.items()} | {"KUBECONFIG": str(bench.cluster.kubeconfig)}
    command = [sys.executable, "-m", "benchmarks.gateway", "serve"]

    async def is_ready() -> bool:
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"http://127.0.0.1:{probes}/readyz") as response:
                return response.ok
        return False

    with tempfile.TemporaryFile() as log, subprocess.Popen(command, env=env | variables, stderr=log) as process:  # noqa: ASYNC220
        try:
            await until(is_ready)
            yield Server(process, port, await bench.api.own_token() or "")
        finally:
            process.terminate()


def form(subject: str, source: bytes, **fields: str) -> tuple[bytes, str]:
    return encode_multipart_formdata({"subject": subject, "source": ("source", source)} | fields)


def medians(calls: list[Callable[[], bytes]], expected: bytes, rounds: int = ROUNDS, apart: float = 0) -> list[float]:
    """In milliseconds."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, times, strict=True):
            if apart:
                time.sleep(apart)
            began = time.perf_counter()
            answer = call()
            taken.append(time.perf_counter() - began)
            assert answer == expected
    return [1000 * statistics.median(taken) for taken in times]


async def hits(bench: Rig, gateway: Server) -> None:
    request = form("cached", receipt(), template="receipt")
    pdf = gateway.call("POST", f"{JOBS_PATH}?wait=120s", *request)
    gateway.call("PUT", "/memory", pdf)
    calls = [
        lambda: gateway.call("POST", JOBS_PATH, *request),
        lambda: gateway.call("POST", "/memory", *request),
        lambda: gateway.call("GET", "/memory"),
    ]
    writes = bench.writes()
    hit, posted, got = medians(calls, pdf)
    print(f"A cache hit of {len(pdf) / 1000:.0f} kB: {hit:.2f} ms, and {bench.writes() - writes:.0f} writes to PdfJobs")
    print(f"  the same request, answered from memory: {posted:.2f} ms, ratio {hit / posted:.1f}")
    print(f"  a bare GET, answered from memory: {got:.2f} ms, ratio {hit / got:.1f}")
    lone, lone_posted = medians(calls[:2], pdf, rounds=7, apart=1.1)
    print(f"  a lone hit, which reads the keys anew: {lone:.2f} ms, ratio {lone / lone_posted:.1f}")

    await bench.set_pool(paused={"dispatch": True})
    async with aiohttp.ClientSession(gateway.url, connector=aiohttp.TCPConnector(limit=0)) as session:

        async def wait_on_a_job(number: int) -> int:
            body, media_type = form(f"waiting-{number}", receipt(), template="receipt")
            headers = gateway.headers | {"Content-Type": media_type}
            async with session.post(f"{JOBS_PATH}?wait=120s", data=body, headers=headers) as response:
                return response.status

        async def all_queued() -> bool:
            return len(await bench.api.list_metadata(JOBS, NAMESPACE, fields="status.phase=Queued")) == WAITERS

        waiting = [asyncio.create_task(wait_on_a_job(number)) for number in range(WAITERS)]
        await until(all_queued, every=1)
        busy, *_ = await asyncio.to_thread(medians, calls, pdf)
        assert not any(task.done() for task in waiting)
        print(f"While {WAITERS} requests wait on jobs: {busy:.2f} ms, ratio {busy / hit:.2f}")
        await bench.set_pool(paused={"dispatch": False})
        served = asyncio.gather(*waiting)
        working, *_ = await asyncio.to_thread(medians, calls, pdf, 300)
        print(f"  and a worker on the same cores does those jobs: {working:.2f} ms, ratio {working / hit:.2f}")
        print(f"  {(await served).count(200)} of them got their PDF")


def upload(gateway: Server, store: str) -> None:
    gateway.call("POST", f"{JOBS_PATH}?wait=0", *form(f"small-{store}", os.urandom(1000)))
    request = form(f"large-{store}", os.urandom(UPLOAD_BYTES))
    grown = gateway.peak_growth(lambda: gateway.call("POST", f"{JOBS_PATH}?wait=0", *request))
    print(f"An upload of {UPLOAD_BYTES / 1e6:.0f} MB to {store} adds {grown:.0f} MB of memory")


def stall(gateway: Server, paths: list[str], what: str) -> None:
    """Ask for each path, and read no more than the status line."""
    statuses: list[bytes] = []
    with contextlib.ExitStack() as stack:

        def ask() -> None:
            address = "127.0.0.1", gateway.port
            readers = [stack.enter_context(socket.create_connection(address)) for _ in paths]
            for reader, path in zip(readers, paths, strict=True):
                reader.sendall(f"GET {path} HTTP/1.1\r\nHost: bench\r\n\r\n".encode())
            statuses.extend(reader.recv(12)[9:] for reader in readers)

        grown = gateway.peak_growth(ask)
    print(
        f"  {what}: {grown:.0f} MB of memory; {statuses.count(b'200')} served, {statuses.count(b'503')} told to retry"
    )


async def stalled_readers(bench: Rig) -> None:
    tenant = Tenant.open(bench.api, NAMESPACE, bench.cluster.store.as_uri(), "pdfjob-keys")
    keys, pdf, paths = await tenant.keyring.signer(), os.urandom(LARGE_BYTES), []
    for number in range(READERS):
        found = signed(keys, pdf, subject=f"large-{number}")
        await artifacts.commit(tenant.store, pdf, found)
        paths.append(links.make(found, 3600, "", keys).url)
    whole = f"/whole/large-0/{found.predicate.work_id}"
    print(f"{READERS} stalled readers of {LARGE_BYTES / 1e6:.0f} MB:")
    cases = {"of one PDF": paths[:1] * READERS, "each of another PDF": paths, "read whole": [whole] * READERS}
    for what, asked in cases.items():
        async with server(bench) as gateway:
            stall(gateway, asked, what)
    async with server(bench) as gateway:
        calls = [functools.partial(gateway.call, "GET", path) for path in (paths[0], whole)]
        copied, held = medians([*calls], pdf, rounds=5)
        print(f"A download of it takes {copied:.0f} ms, and {held:.0f} ms read whole")


async def main() -> None:
    async with rig() as bench:
        async with server(bench) as gateway:
            await hits(bench, gateway)
        await stalled_readers(bench)
        async with server(bench) as gateway:  # A new one has no freed memory to use again.
            upload(gateway, "folder")
        with tempfile.TemporaryDirectory() as folder, s3_server(fetch, Path(folder)) as endpoint:
            # Without the tenant's header, the gateway would take the bucket for an emptied store.
            header = f"{NAMESPACE}/{layout.STORE_HEADER}"
            ordinary_client(endpoint).put_object(
                Bucket=BUCKET, Key=header, Body=(bench.cluster.store / header).read_bytes()
            )
            s3 = {"PDFJOB_STORE": f"s3://{BUCKET}", "AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1"}
            async with server(bench, **s3, **CREDENTIALS) as gateway:
                upload(gateway, "S3")


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serving.run(GatewaySettings, lambda settings: serve(settings, with_memory_route))
    else:
        asyncio.run(main())
