"""One document through one renderer, as a worker would take it, timed from its data to a verified PDF."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from pdfjob import providers
from pdfjob.providers.client import Provider, ProviderError
from pdfjob.providers.settings import Renderer, key_of
from pdfjob.resources.profile import paper
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_cli.support.fonts import with_fonts
from pdfjob_documents import api
from pdfjob_documents.sandbox import Sandbox
from pdfjob_documents.work import Measures, Work

#: Far more often than a job is polled, since it is the provider that is timed and not the back-off.
_POLL_SECONDS = 0.25


@dataclass
class RendererRun:
    raw: bytes = field(default=b"", repr=False)
    """The PDF as the renderer made it."""
    final: bytes = field(default=b"", repr=False)
    seconds: float = 0
    measures: Measures | None = None
    problem: Problem | None = None


@dataclass
class Bench:
    """Runs one document through one renderer after another."""

    work: Work
    sandbox: Sandbox
    timeout: int
    reference: bytes | None = None
    """WeasyPrint's layout. The others' likeness is measured against it."""

    @classmethod
    async def prepare(cls, work: Work, sandbox: Sandbox, timeout: int) -> Self:
        """Check the work and lay out the reference. Raises for an unfit template or data, before anything is sent."""
        bench = cls(work, sandbox, timeout)
        await sandbox.probe(work, timeout=timeout)
        await bench._run_in_sandbox(api.build_remote_page, work)
        with suppress(Problem):  # WeasyPrint's own row will say why.
            bench.reference = await bench._run_in_sandbox(api.lay_out, work)
        return bench

    async def _run_in_sandbox(self, function: Callable[[Work], bytes], work: Work) -> bytes:
        return await with_fonts(lambda: self.sandbox.wrap(function, timeout=self.timeout)(work))

    async def _measure(self, raw: bytes) -> Measures | None:
        with suppress(Problem):  # The trial has the reason why this is no PDF.
            return await self.sandbox.wrap(api.measure_layout, timeout=self.timeout)(self.work, raw, self.reference)
        return None

    async def _produce(self, work: Work, trial: RendererRun, began: float) -> RendererRun:
        try:
            trial.final = (await with_fonts(lambda: self.sandbox.produce(work, timeout=self.timeout))).pdf
        except Problem as problem:
            trial.problem = problem
        trial.seconds = time.monotonic() - began
        return trial

    async def run_locally(self, work: Work, runs: int) -> list[RendererRun]:
        try:
            raw = await self._run_in_sandbox(api.lay_out, work)
        except Problem as problem:
            return [RendererRun(problem=problem)] * runs
        measures = await self._measure(raw)
        await self._produce(work, RendererRun(), 0)  # A worker's child is warm too.
        return [await self._produce(work, RendererRun(raw, measures=measures), time.monotonic()) for _ in range(runs)]

    async def run_remotely(self, name: str, settings: Renderer) -> RendererRun:
        began = time.monotonic()
        try:
            html = (await self._run_in_sandbox(api.build_remote_page, self.work)).decode()
            async with asyncio.timeout(self.timeout), providers.connect(name, settings, key_of(name)) as provider:
                raw = await self._fetch(provider, html)
        except ProviderError as error:
            return RendererRun(problem=error.problem)
        except TimeoutError:
            late = f"it was not done within {self.timeout} s"
            return RendererRun(problem=Problem(Reason.PROVIDER_UNAVAILABLE, name=name, cause=late))
        trial = await self._produce(replace(self.work, reply=raw), RendererRun(raw), began)
        trial.measures = await self._measure(raw)
        return trial

    async def _fetch(self, provider: Provider, html: str) -> bytes:
        """Submit the HTML, poll until the PDF is ready, and download it. Throttling is waited out."""
        token, ticket = f"pdfjob-compare-{secrets.token_hex(8)}", None
        while True:
            try:
                if ticket is None:
                    ticket = await provider.submit(html, paper(self.work.profile), token)
                    address = ticket.url
                else:
                    address = await provider.poll(ticket.job_id) if ticket.job_id else ticket.url
                if address:
                    return await provider.download(address, self.work.rules.limits.max_bytes)
                pause = _POLL_SECONDS
            except ProviderError as error:
                if error.problem.reason is not Reason.PROVIDER_THROTTLED:
                    raise
                pause = 1
            await asyncio.sleep(max(pause, provider.asked_to_wait))
