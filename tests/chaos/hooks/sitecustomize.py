"""Loaded into the campaign's Pods. It brings the cluster tests' traps, and can switch a safeguard off.

A safeguard is off while a file named `no-<safeguard>` is among the traps. The product has no such switch.
"""

import os
import runpy
import sys
from pathlib import Path


def is_off(safeguard):
    return Path(os.environ["TEST_TRAPS"], f"no-{safeguard}").exists()


def replace(owner, name, safeguard, stand_in):
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments: (stand_in if is_off(safeguard) else original)(*arguments))


def install():
    from pdfjob.kube.api import JOBS
    from pdfjob.record.ledger import Ledger
    from pdfjob.resources.job import PdfJob
    from pdfjob_documents.sandbox import Sandbox
    from pdfjob_documents.work import Document
    from pdfjob_workers.delivery.claim_and_send import EmailDelivery
    from pdfjob_workers.reporter import Reporter

    async def unfenced(reporter):
        named = reporter._metadata
        job = PdfJob.model_validate(await reporter._api.get(JOBS, named.namespace, named.name))
        return job.replace(spec=job.spec.replace(cancel=False))  # As it was when it was assigned.

    async def granted(*_):
        return True

    async def send_regardless(delivery):
        await delivery._send_in_slot(0)

    replace(Reporter, "confirm_lease", "fencing", unfenced)
    replace(Ledger, "claim", "ledger", granted)
    replace(EmailDelivery, "ensure_sent", "ledger", send_regardless)
    produce = Sandbox.produce

    async def slipping(self, work, on_stage, *, timeout):
        if b"let-it-slip" not in work.sources[0]:
            return await produce(self, work, on_stage, timeout=timeout)
        function = "slip:unverified" if is_off("verifier") else "slip:verified"
        return await self.call(function, work, returns=Document, on_stage=on_stage, timeout=timeout)

    Sandbox.produce = slipping


if "TEST_TRAPS" in os.environ:  # Not in a sandboxed child.
    runpy.run_path(str(Path(__file__).parents[2] / "cluster/traps/sitecustomize.py"))
    if Path(sys.orig_argv[1]).name == "pdfjob-worker":
        install()
