"""Sending a job's email at most once. The ledger decides; `pdfjob.record.ledger` gives the reasoning."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pdfjob.inputs import check_domain
from pdfjob.kube.api import LEASES, POOLS
from pdfjob.kube.heartbeat import Heartbeat
from pdfjob.record import artifacts
from pdfjob.record.ledger import Claim, Entry, Ledger, SendResult
from pdfjob.record.snapshots import Snapshot
from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import Phase
from pdfjob.resources.pool import PdfWorkerPool
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.signing.evidence import Evidence
from pdfjob.telemetry.logs import log
from pdfjob.tenant import Tenant
from pdfjob_workers.delivery import smtp
from pdfjob_workers.delivery.message import compose
from pdfjob_workers.reporter import LeaseLost, Reporter
from pdfjob_workers.settings import Mail

#: A live claimant has concluded long before this.
_PATIENCE = timedelta(minutes=15)


@dataclass(frozen=True)
class Delivery:
    tenant: Tenant
    mail: Mail
    job: PdfJob
    snapshot: Snapshot
    reporter: Reporter
    ledger: Ledger

    async def ensure(self) -> None:
        """Returns once the ledger says that the email was sent, by whomever."""
        self.reporter.enter(Phase.DELIVERING)
        try:
            while (slot := await self._open_slot()) is not None:
                await self._try(slot)
        finally:
            if not (task := asyncio.current_task()) or not task.cancelling():
                self.reporter.note(delivery=await self.ledger.status(self.job.metadata.uid))

    async def _open_slot(self) -> int | None:
        """None if there is nothing to send."""
        last = await self.ledger.last()
        if (last and last.state == "Sent") or await self.ledger.is_closed():
            return None
        if last and last.state == "Uncertain":
            await self._may_resend(last)
            if await self.ledger.entry(last.slot) != last:  # The claimant's last act may have been to conclude.
                return await self._open_slot()
        return last.slot + 1 if last else 0

    async def _may_resend(self, last: Entry) -> None:
        claim, email, now = last.claim, self.job.spec.email, datetime.now(UTC)
        resend = last.decision is not None or (email is not None and email.on_uncertain == "Resend")
        if last.result is None:
            beat = Heartbeat.from_lease(await self.tenant.api.get(LEASES, self.tenant.namespace, claim.holder))
            # While its Lease names the same boot, the claimant may wake and send, however long it has been silent.
            if beat and beat.nonce == claim.nonce:
                alive = now - beat.renewed < timedelta(seconds=beat.seconds) and now - claim.at < _PATIENCE
                if alive or resend:
                    raise Problem(Reason.SEND_IN_PROGRESS, holder=claim.holder)
        if not resend and await self.ledger.entry(last.slot) == last:
            raise Problem(Reason.DELIVERY_UNCERTAIN, message_id=claim.message_id)

    async def _check_pool(self) -> None:
        body = await self.tenant.api.get(POOLS, self.tenant.namespace, self.job.spec.pool_ref.name)
        if body is None:
            raise Problem(Reason.POOL_MISSING, name=self.job.spec.pool_ref.name)
        pool = PdfWorkerPool.model_validate(body).spec
        if pool.paused.delivery:
            raise Problem(Reason.DELIVERY_PAUSED)
        check_domain(self.snapshot.inputs.recipient or "", pool.allowed_recipient_domains)

    async def _try(self, slot: int) -> None:
        await self._check_pool()
        if self.mail.host is None:
            raise Problem(Reason.MAIL_UNAVAILABLE, cause="the chart sets no mail.host")
        subject, work_id = self.job.spec.subject, self.job.status.work_id or ""
        found, pdf = await artifacts.read_verified(
            self.tenant.store, subject, work_id, await self.tenant.keyring.trust()
        )
        message = await asyncio.to_thread(compose, self.mail, self.snapshot, pdf)
        async with smtp.addressed(self.mail, message) as envelope:
            await self._still_allowed(found)  # A claim that would only be released can still end uncertain.
            sending = asyncio.create_task(self._claim_and_send(slot, found, message["Message-ID"], envelope))
            try:
                result = await asyncio.shield(sending)
            except asyncio.CancelledError:
                # A claim is always concluded, or a harmless cancellation would leave an uncertain send.
                await asyncio.gather(sending, return_exceptions=True)
                raise
        if result and result.result == "Refused":
            raise Problem(Reason.MAIL_REFUSED, cause=f"the mail server answered {result.reply} to the message")
        if result and result.result == "Deferred":
            raise Problem(Reason.MAIL_UNAVAILABLE, cause=f"the mail server answered {result.reply}")
        if (
            result
            and result.result == "Uncertain"
            and self.job.spec.email
            and self.job.spec.email.on_uncertain == "Resend"
        ):
            # Each resend may be another copy in the mailbox, so each uses up an attempt.
            raise Problem(Reason.MAIL_SILENT)

    async def _still_allowed(self, found: Evidence) -> None:
        spec = (await self.reporter.confirm()).spec
        if spec.cancel:
            raise LeaseLost
        if spec.suspend:
            raise Problem(Reason.SUSPENDED)
        trust = await self.tenant.keyring.trust()
        if await artifacts.authorize(self.tenant.store, spec.subject, found.predicate.work_id, trust) != found:
            raise Problem(Reason.EVIDENCE_INVALID, cause="it changed during the send")

    async def _claim_and_send(
        self, slot: int, found: Evidence, message_id: str, envelope: smtp.Envelope
    ) -> SendResult | None:
        """None if another claimed the slot first."""
        lease, metadata = self.reporter.lease, self.job.metadata
        claim = Claim(
            subject=self.job.spec.subject,
            edition=artifacts.edition_of(found),
            sha256=found.sha256,
            message_id=str(message_id),
            job=metadata.name,
            uid=metadata.uid,
            attempt=lease.attempt,
            holder=lease.holder,
            nonce=lease.nonce,
            at=datetime.now(UTC),
        )
        try:
            if not await self.ledger.claim(slot, claim):
                return None
            await self._still_allowed(found)
        except Exception:
            await self._conclude(slot, claim, SendResult(result="Released", at=datetime.now(UTC)))
            raise
        try:
            result = await envelope.send()
        except Exception:
            result = SendResult(result="Uncertain", at=datetime.now(UTC))
        await self._conclude(slot, claim, result)
        return result

    async def _conclude(self, slot: int, claim: Claim, result: SendResult) -> None:
        """Only this process knows the result, so it keeps trying for as long as it lives."""
        while True:
            try:
                # A claim whose write failed may have landed all the same, or the slot may be another's.
                if result.result != "Released" or ((entry := await self.ledger.entry(slot)) and entry.claim == claim):
                    await self.ledger.record_result(slot, result)
                return
            except Problem as problem:
                log.warning("cannot record a send", job=claim.job, result=result.result, error=problem.message)
                await asyncio.sleep(1)
