"""Jobs in each phase, for the pure parts of the operator."""

from datetime import UTC, datetime, timedelta

from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import Phase
from pdfjob.resources.pool import PoolSpec
from pdfjob_operator.jobs import transitions
from pdfjob_operator.jobs.decide import Situation, decide

START = datetime(2026, 3, 14, 9, tzinfo=UTC)
POOL = PoolSpec()


def at(seconds):
    return START + timedelta(seconds=seconds)


def received(uid="u", seconds=0, **spec):
    metadata = {"name": uid, "uid": uid, "namespace": "default", "creationTimestamp": at(seconds)}
    job = PdfJob.model_validate(
        {"metadata": metadata, "spec": {"subject": "s", "sources": [{"object": {"key": "k"}}]} | spec}
    )
    return job.replace(status=decide(Situation(job, POOL, at(seconds))))


def queued(uid="u", seconds=0, **spec):
    job = received(uid, seconds, **spec)
    return job.replace(status=transitions.enter(job.status, Phase.QUEUED, at(seconds)))


def leased(job=None, holder="w", seconds=0):
    job = job or queued()
    return job.replace(status=transitions.assign(job.status, holder, "n", at(seconds)))


def reported(job, **report):
    return job.replace(status=job.status.replace(report=job.status.report.replace(**report)))


def edited(job, **spec):
    return job.replace(spec=job.spec.replace(**spec))


def ended(job, phase):
    return job.replace(
        status=transitions.enter(job.status, phase, job.status.phase_since).replace(lease=None, outcome=None)
    )
