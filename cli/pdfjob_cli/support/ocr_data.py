"""Tesseract's language data, fetched when a document first needs it. The sandbox's child has no network."""

import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.sandbox import Sandbox

T = TypeVar("T")


async def with_ocr(sandbox: Sandbox, call: Callable[[], Awaitable[T]]) -> T:
    """Make the call, and make it again if it lacked the data and that can be had."""
    try:
        return await call()
    except Problem as problem:
        if problem.reason != Reason.NO_OCR or not await _provide(sandbox):
            raise
    return await call()


async def _provide(sandbox: Sandbox) -> bool:
    """Fetch the data, and say whether that worked. A folder that the user chose is never replaced."""
    from pdfjob_cli.local import programs

    if os.environ.get("TESSDATA_PREFIX"):
        return False
    try:
        os.environ["TESSDATA_PREFIX"] = str(programs.fetch("tesseract").parent / "share" / "tessdata")
    except (click.ClickException, OSError) as error:
        click.echo(error, err=True)
        return False
    await sandbox.close()  # What a child may read is fixed when it starts.
    return True
