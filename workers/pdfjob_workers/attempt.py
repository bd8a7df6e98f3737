"""One attempt at one job: ensure its evidence, then its email, and report how that went."""

import asyncio
import contextlib
from dataclasses import dataclass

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
from pdfjob_workers.delivery.claim_and_send import Delivery
from pdfjob_workers.remote_render import Remote
from pdfjob_workers.reporter import LeaseLost, Reporter
from pdfjob_workers.settings import Mail


@dataclass(frozen=True)
class Attempt:
    tenant: Tenant
    mail: Mail
    renderers: dict[str, Renderer]
    job: PdfJob
    reporter: Reporter
    stage_seconds: int

    async def _work(self, sandboxes: "asyncio.Queue[Sandbox]") -> None:
        job, tenant, reporter = self.job, self.tenant, self.reporter
        sandbox = await sandboxes.get()
        try:
            snapshot = await snapshots.load(tenant.store, job.metadata.uid, job.spec.subject)
            remote = Remote(tenant, self.renderers, job, reporter)
            found = await produce.ensure_evidence(tenant, job, snapshot, reporter, remote, sandbox, self.stage_seconds)
        finally:
            sandboxes.put_nowait(sandbox)
        made = found.predicate
        reporter.note(
            artifact=Artifact(sha256=found.sha256, size=made.size, pages=made.pages),
            duplicate_of=None if made.job_uid == job.metadata.uid else made.job,
        )
        if key := snapshot.header.intake.delivery_key:
            await Delivery(tenant, self.mail, job, snapshot, reporter, Ledger(tenant.store, key)).ensure()

    async def run(self, sandboxes: "asyncio.Queue[Sandbox]") -> None:
        """Cancelling this kills the child and reports nothing."""
        log.info("attempt began", **about(self.job))
        posting = asyncio.create_task(self.reporter.keep_posted())
        try:
            await self._work(sandboxes)
            ending = Problem(Reason.COMPLETED)
        except LeaseLost:
            log.info("lease lost", **about(self.job))
            return
        except Exception as error:
            ending = as_problem(error)
            say = log.info if ending.reason is Reason.PROVIDER_WORKING else log.warning
            say("attempt ended", reason=ending.reason, **describe(ending), **about(self.job))
        finally:
            posting.cancel()
        with contextlib.suppress(LeaseLost):
            await self.reporter.finish(ending)
