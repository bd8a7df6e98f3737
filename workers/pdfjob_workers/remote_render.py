"""One step of a remote rendering: submit, or ask once. Short of a PDF the attempt ends, and the slot is free again.

`pdfjob.record.submissions` is why no crash leads to a second submission.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from pdfjob import providers
from pdfjob.kube.api import POOLS
from pdfjob.providers.client import Provider, ProviderError, Ticket
from pdfjob.providers.settings import Renderer, key_of
from pdfjob.record.submissions import Round, SubmissionClaim, Submissions
from pdfjob.resources.job import PdfJob, ProviderReport
from pdfjob.resources.pool import PdfWorkerPool
from pdfjob.resources.profile import paper
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.tenant import Tenant
from pdfjob_documents.jobs import may_go_remote
from pdfjob_documents.sandbox import Sandbox
from pdfjob_documents.work import Document, Work
from pdfjob_workers.reporter import Reporter

#: Beyond the request's own time limit, how long a claimant may still be writing its ticket.
_MARGIN = timedelta(seconds=10)
_TICKET_TRIES = 30


@dataclass(frozen=True)
class Remote:
    tenant: Tenant
    renderers: Mapping[str, Renderer]
    job: PdfJob
    reporter: Reporter

    @cached_property
    def _book(self) -> Submissions:
        return Submissions(self.tenant.store, self.job)

    async def produce(self, work: Work, sandbox: Sandbox, timeout: float) -> Document:
        """As `Sandbox.produce`, by way of the pool's renderer if the work is for one."""

        async def page() -> bytes:
            return await sandbox.call("pdfjob_documents.remote:outgoing", work, returns=bytes, timeout=timeout)

        reply = await self._reply(work, page) if may_go_remote(work) else None
        try:
            return await sandbox.produce(replace(work, reply=reply), self.reporter.enter, timeout=timeout)
        except Problem as problem:
            if problem.reason is Reason.PROVIDER_REPLY_UNUSABLE:
                await self._book.close((await self._book.current()).number)
            raise

    async def _renderer(self) -> str | None:
        name = self.job.spec.pool_ref.name
        body = await self.tenant.api.get(POOLS, self.tenant.namespace, name)
        if body is None:
            raise Problem(Reason.POOL_MISSING, name=name)
        return PdfWorkerPool.model_validate(body).spec.renderer or None

    async def _reply(self, work: Work, page: Callable[[], Awaitable[bytes]]) -> bytes | None:
        """None if the page is to be laid out here."""
        status = self.job.status
        if status.resolution:  # A reviewer decided on what they saw, whoever made it.
            return await self._book.reply()
        name, round_ = await self._renderer(), await self._book.current()
        if claim := round_.claim:
            if claim.outcomes == status.manifests and round_.has_reply:
                return await self._book.reply()
            if (claim.outcomes, claim.renderer) != (status.manifests, name):
                await self._book.close(round_.number)
                round_ = Round(round_.number + 1)
        if name is None:
            return None
        self._note(name, round_.ticket)
        if name not in self.renderers:
            raise Problem(Reason.PROVIDER_UNAVAILABLE, name=name, cause="the chart's `renderers` do not list it")
        provider = providers.connect(name, self.renderers[name], key_of(name))
        try:
            async with provider:
                await self._advance(provider, round_, work, page)
        except ProviderError as error:
            if error.dead:
                await self._book.close(round_.number)
            raise error.problem from None
        finally:
            if (said := self.reporter.report.provider) and provider.asked_to_wait:
                self.reporter.note(provider=said.replace(retry_after_seconds=provider.asked_to_wait))
        if (reply := await self._book.reply()) is None:  # The job was erased or has ended meanwhile.
            raise Problem(Reason.INPUTS_GONE)
        return reply

    def _note(self, name: str, ticket: Ticket | None) -> None:
        self.reporter.note(provider=ProviderReport(name=name, job_id=ticket.job_id if ticket else None))

    async def _advance(
        self, provider: Provider, round_: Round, work: Work, page: Callable[[], Awaitable[bytes]]
    ) -> None:
        """Returns once the provider's PDF is in the store."""
        if ticket := round_.ticket:
            address = await provider.poll(ticket.job_id) if ticket.job_id else ticket.url
        else:
            if round_.claim and not provider.is_idempotent:
                raise self._unanswered(provider, round_.claim)
            html = (await page()).decode()
            await self.reporter.confirm()  # Nothing leaves for a job that has just been cancelled.
            submitting = asyncio.create_task(self._submit(provider, round_, html, paper(work.profile)))
            try:
                address = (await asyncio.shield(submitting)).url
            except asyncio.CancelledError:
                # A claim is always concluded, or a drain would leave an uncertain submission.
                await asyncio.gather(submitting, return_exceptions=True)
                raise
        if address is None:
            raise Problem(Reason.PROVIDER_WORKING, name=provider.name)
        await self._book.save_reply(round_.number, await provider.download(address, work.rules.limits.max_bytes))

    def _unanswered(self, provider: Provider, claim: SubmissionClaim) -> ProviderError:
        if datetime.now(UTC) < claim.at + timedelta(seconds=provider.settings.timeout_seconds) + _MARGIN:
            return provider.unavailable("an earlier submission may yet be answered")
        return self._uncertain(provider)

    @staticmethod
    def _uncertain(provider: Provider) -> ProviderError:
        if provider.settings.on_uncertain == "Resubmit":
            return provider.failed("never answered the submission", dead=True)
        return ProviderError(Problem(Reason.SUBMISSION_UNCERTAIN, name=provider.name))

    async def _submit(self, provider: Provider, round_: Round, html: str, paper_size: str) -> Ticket:
        number, status = round_.number, self.job.status
        claim = SubmissionClaim(
            renderer=provider.name, outcomes=status.manifests, attempt=status.attempt, at=datetime.now(UTC)
        )
        if round_.claim is None and not await self._book.claim(number, claim):
            raise provider.unavailable("an earlier submission may yet be answered")
        try:
            ticket = await provider.submit(html, paper_size, f"pdfjob-{self.job.metadata.uid}-{number}")
        except ProviderError as error:
            if provider.is_idempotent:  # The round stays open, so the next try has the same token.
                raise
            if error.unsure:
                raise self._uncertain(provider) from None
            await _insisting(lambda: self._book.close(number))
            raise
        self._note(provider.name, ticket)
        await _insisting(lambda: self._book.save_ticket(number, ticket))
        return ticket


async def _insisting(write: Callable[[], Awaitable[object]]) -> None:
    """Only this process knows how the submission ended, so it sits out a short outage of the store."""
    for left in reversed(range(_TICKET_TRIES)):
        try:
            await write()
            return
        except Problem:
            if not left:
                raise
            await asyncio.sleep(1)
