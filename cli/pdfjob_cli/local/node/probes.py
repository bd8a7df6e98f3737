"""A container's start-up, readiness and liveness probes."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import aiohttp

#: Until its first success a probe is tried this often, whatever its period, so that a Pod is ready without delay.
_EAGER_SECONDS = 0.1


def port_number(container: Any, port: int | str) -> int:
    """Resolve a port's name. One that the container lacks gives 0, on which nothing listens."""
    if isinstance(port, int):
        return port
    return next((int(each["containerPort"]) for each in container.get("ports", ()) if each.get("name") == port), 0)


@dataclass(frozen=True)
class Prober:
    container: Any
    address: str

    async def run(self, set_ready: Callable[[bool], None]) -> None:
        """Report readiness as it changes, and return when the container should be restarted."""
        if (startup := self.container.get("startupProbe")) and not await anext(self._verdicts(startup)):
            return
        readiness = asyncio.create_task(self._readiness(set_ready))
        try:
            if liveness := self.container.get("livenessProbe"):
                async for alive in self._verdicts(liveness):
                    if not alive:
                        return
            await asyncio.Future()
        finally:
            readiness.cancel()

    async def _readiness(self, set_ready: Callable[[bool], None]) -> None:
        if probe := self.container.get("readinessProbe"):
            async for ready in self._verdicts(probe):
                set_ready(ready)
        set_ready(True)

    async def _verdicts(self, probe: Any) -> AsyncIterator[bool]:
        """Yield True at each success, and False at each failure from the threshold on."""
        await asyncio.sleep(probe.get("initialDelaySeconds", 0))
        period, threshold = probe["periodSeconds"], probe["failureThreshold"]
        eager_until = time.monotonic() + period * threshold
        failures = threshold - 1  # The eager tries use up the first allowance.
        while True:
            began = time.monotonic()
            if await self._succeeds(probe):
                eager_until = failures = 0
                yield True
            elif began < eager_until:
                await asyncio.sleep(_EAGER_SECONDS)
                continue
            else:
                failures += 1
                if failures >= threshold:
                    yield False
            await asyncio.sleep(began + period - time.monotonic())

    async def _succeeds(self, probe: Any) -> bool:
        action = probe.get("httpGet") or probe["tcpSocket"]
        port = port_number(self.container, action["port"])
        try:
            async with asyncio.timeout(probe["timeoutSeconds"]):
                if "tcpSocket" in probe:
                    _, writer = await asyncio.open_connection(self.address, port)
                    writer.close()
                    return True
                url = f"{action['scheme'].lower()}://{self.address}:{port}/{action['path'].lstrip('/')}"
                # As in the kubelet, a probe does not check the certificate.
                async with (
                    aiohttp.ClientSession() as session,
                    session.get(url, ssl=False, allow_redirects=False) as got,
                ):
                    return got.ok
        except (OSError, aiohttp.ClientError):
            return False


def are_supported(container: Any) -> bool:
    probes = (container.get(f"{kind}Probe") for kind in ("startup", "readiness", "liveness"))
    return all("httpGet" in probe or "tcpSocket" in probe for probe in probes if probe)
