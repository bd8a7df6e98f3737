"""JSON logs. An exception is logged by its type and stack frames, never by its text, which may quote a document."""

import logging
import sys
from typing import Any

import structlog
from structlog.typing import EventDict

from pdfjob.resources.job import PdfJob
from pdfjob.telemetry.stacks import as_problem

log = structlog.get_logger()


def describe(error: BaseException) -> dict[str, Any]:
    """Give the fields that log an exception: its message, and its stack frames if the fault is our own."""
    problem = as_problem(error)
    if problem.stack:
        return {"error": problem.message, "frames": list(problem.stack)}
    return {"error": problem.message}


def about(job: PdfJob) -> dict[str, Any]:
    """Give the fields that every line about a job carries."""
    status = job.status
    return {
        "namespace": job.metadata.namespace,
        "job": job.metadata.name,
        "subject": job.spec.subject,
        "correlation_id": status.correlation_id,
        "attempt": status.attempt,
        "phase": status.phase,
        "policy_version": status.policy_version,
        "digest": status.artifact and status.artifact.sha256,
    }


def _without_exception_text(_logger: object, _level: str, event: EventDict) -> EventDict:
    """Replace a library's logged exception by its type and stack frames."""
    raised = event.pop("exc_info", None)
    if isinstance(raised, tuple) and raised[1]:
        event.update(describe(raised[1]))
    return event


def configure() -> None:
    """Send our own logs, and the libraries' warnings, to stderr as JSON."""
    shared: list[Any] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        [*shared, render], logger_factory=structlog.WriteLoggerFactory(sys.stderr), cache_logger_on_first_use=True
    )
    libraries = logging.StreamHandler()
    chain = [*shared, structlog.stdlib.add_logger_name, _without_exception_text]
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=chain))
    logging.basicConfig(level=logging.WARNING, handlers=[libraries])
    logging.captureWarnings(True)
