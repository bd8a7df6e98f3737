"""The operator as a process, with kopf and the real API client, against a server that gives stray errors."""

import asyncio
import os
import signal
import sys

import aiohttp
import pytest

from tests.fake_api_server import FakeApiServer, error_event, refusal
from tests.mail import free_port
from tests.waiting import eventually

PATIENCE = 120
STRAY = (401, 429, 504)


class Process:
    def __init__(self, process, port, log):
        self.process, self._port, self.log = process, port, log

    async def probe(self, path):
        """Return the status and the text of the answer, or None while nothing listens."""
        assert self.process.returncode is None, self.log.read_text()
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{self._port}{path}") as answer:
                return answer.status, await answer.text()
        except aiohttp.ClientConnectionError:
            return None

    async def until_readiness(self, status):
        """Wait for /readyz to answer with that status, and return its text."""
        async with asyncio.timeout(PATIENCE):
            while True:
                answer = await self.probe("/readyz")
                if answer and answer[0] == status:
                    return answer[1]
                await asyncio.sleep(0.02)


@pytest.fixture
def server():
    server = FakeApiServer()
    for verb in ("discover", "list", "watch", "other"):
        server.script[verb] = [refusal(code, retry_after=1) for code in STRAY]
    return server


@pytest.fixture
async def operator(server, tmp_path):
    port, log = free_port(), tmp_path / "log"
    async with server.serve(tmp_path) as kubeconfig:
        env = os.environ | {
            "KUBECONFIG": kubeconfig,
            "PDFJOB_POD_NAME": "operator",
            "PDFJOB_NAMESPACE": "system",
            "PDFJOB_PORT": str(port),
            "PDFJOB_STORE": tmp_path.as_uri(),
            "PDFJOB_TENANTS": '{"default": "keys"}',
        }
        with log.open("w") as stderr:
            program = "from pdfjob_operator.main import main; main()"
            process = await asyncio.create_subprocess_exec(sys.executable, "-P", "-c", program, env=env, stderr=stderr)
        try:
            yield Process(process, port, log)
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()


async def test_no_stray_error_ends_the_operator_and_it_is_ready_only_while_it_can_watch(server, operator):
    await operator.until_readiness(200)
    await eventually(lambda: not any(server.script.values()) or operator.process.returncode is not None, PATIENCE)

    server.script["watch"] = [error_event(code) for code in STRAY] + [refusal(403) for _ in range(1000)]
    await server.end_watches()
    assert "cannot watch" in await operator.until_readiness(503)
    await eventually(lambda: "answered 403" in operator.log.read_text(), PATIENCE)
    assert await operator.probe("/healthz") == (200, "ok")
    server.script["watch"].clear()
    await operator.until_readiness(200)

    operator.process.send_signal(signal.SIGTERM)
    assert await operator.process.wait() == 0
