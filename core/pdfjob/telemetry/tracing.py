"""One OpenTelemetry trace for each job. Its ID follows from the job's UID, so no context travels between programs.

A span is recorded once it is over, from times that are known anyway. Without an OTLP endpoint in the environment,
OpenTelemetry is never imported.
"""

import hashlib
import os
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from pdfjob.resources.job import PdfJob
from pdfjob.telemetry.logs import about

if TYPE_CHECKING:
    from pdfjob.telemetry.otlp import Exporter

#: The key of the span that all others descend from.
ROOT = "job"


@cache
def _exporter() -> "Exporter | None":
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return None
    from pdfjob.telemetry.otlp import Exporter

    return Exporter()


def is_on() -> bool:
    return _exporter() is not None


def trace_id(job: PdfJob) -> str:
    """Derive the job's trace ID. The UID is hashed, since samplers expect random bits where it has fixed ones."""
    return hashlib.sha256(job.metadata.uid.encode()).hexdigest()[:32]


def _span_id(job: PdfJob, key: str | None) -> int | None:
    return int(hashlib.sha256(f"{job.metadata.uid}/{key}".encode()).hexdigest()[:16], 16) if key else None


def span(
    job: PdfJob,
    name: str,
    began: datetime,
    ended: datetime | None = None,
    *,
    key: str | None = None,
    parent: str | None = ROOT,
    traceparent: str | None = None,
    error: str | None = None,
    **facts: str | float | None,
) -> None:
    """Add a span, by default one that ends now, to the job's trace. This never waits for the collector.

    Other spans can name this one's `key` as their `parent`, before or after it is recorded. `traceparent` is a
    caller's header, to link to. `error` is a reason code. `facts` must not be personal.
    """
    exporter = _exporter()
    if exporter:
        attributes = {f"pdfjob.{fact}": value for fact, value in (about(job) | facts).items() if value is not None}
        ids = int(trace_id(job), 16), _span_id(job, key), _span_id(job, parent)
        exporter.record(name, ids, began, ended or datetime.now(UTC), attributes, traceparent, error)
