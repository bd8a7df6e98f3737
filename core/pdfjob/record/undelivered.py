"""Emails that failed for good, listed in the store so that their ticket outlives their PdfJob."""

from pdfjob.resources.job import JobStatus, Outcome, PdfJob
from pdfjob.store import Store


async def note_outcome(store: Store, job: PdfJob, status: JobStatus, outcome: Outcome) -> None:
    """List the job's email if this outcome says that it failed. Called once the outcome's manifest is written."""
