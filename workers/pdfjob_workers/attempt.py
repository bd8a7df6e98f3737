"""One attempt at one job: ensure its evidence, then its email, and report how that went."""

import asyncio
import contextlib
from dataclasses import dataclass

from pdfjob.clock import Clock
from pdfjob.providers.settings import Renderer
from pdfjob.record import snapshots
from pdfjob.record.ledger import Ledger
from pdfjob.resources.job import Artifact, PdfJob
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.telemetry.logs import about, describe, log
from pdfjob.telemetry.stacks import as_problem
from pdfjob.tenant import Tenant
from pdfjob_documents.sandbox import Sandbox
from pdfjob_workers import produce
from pdfjob_workers.delivery.claim_and_send import EmailDelivery
from pdfjob_workers.remote_render import RemoteRendering
from pdfjob_workers.reporter import LeaseLost, Reporter
from pdfjob_workers.settings import MailSettings


@dataclass(frozen=True)
class Attempt:
    tenant: Tenant
    mail: MailSettings
    renderers: dict[str, Renderer]
    job: PdfJob
    reporter: Reporter
    stage_seconds: int
    clock: Clock

    async def _work(self, sandboxes: "asyncio.Queue[Sandbox]") -> None:
        """Ensure the job's evidence, and then its email. Only the first step occupies a sandbox."""
        job, tenant, reporter = self.job, self.tenant, self.reporter
        sandbox = await sandboxes.get()
        try:
            snapshot = await snapshots.load(tenant.store, job.metadata.uid, job.spec.subject)
            remote = RemoteRendering(tenant, self.renderers, job, reporter, self.clock)
            found = await produce.ensure_evidence(tenant, job, snapshot, reporter, remote, sandbox, self.stage_seconds)
        finally:
            sandboxes.put_nowait(sandbox)
        predicate = found.predicate
        reporter.note(
            artifact=Artifact(sha256=found.sha256, size=predicate.size, pages=predicate.pages),
            duplicate_of=None if predicate.job_uid == job.metadata.uid else predicate.job,
        )
        delivery_key = snapshot.header.intake.delivery_key
        if delivery_key:
            ledger = Ledger(tenant.store, delivery_key)
            await EmailDelivery(tenant, self.mail, job, snapshot, reporter, ledger, self.clock).ensure_sent()

    async def run(self, sandboxes: "asyncio.Queue[Sandbox]") -> None:
        """Do the work and report how it ended. Cancelling this kills the sandbox's child, and reports nothing."""
        log.info("attempt began", **about(self.job))
        reporting = asyncio.create_task(self.reporter.report_stages())
        try:
            await self._work(sandboxes)
            ending = Problem(Reason.COMPLETED)
        except LeaseLost:
            log.info("lease lost", **about(self.job))
            return
        except Exception as error:
            ending = as_problem(error)
            log_ending = log.info if ending.reason is Reason.PROVIDER_WORKING else log.warning
            log_ending("attempt ended", reason=ending.reason, **describe(ending), **about(self.job))
        finally:
            reporting.cancel()
        with contextlib.suppress(LeaseLost):
            await self.reporter.finish(ending)
