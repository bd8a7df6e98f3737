"""Fetches Tesseract's language data and the face model when a document first needs them.

The sandbox's child has no network, so it says what it lacks, and the call is made again.
"""

import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

import click

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect.models.folder import models_folder
from pdfjob_documents.sandbox import Sandbox
from pdfjob_documents.vision import face_models
from pdfjob_documents.work import Work

T = TypeVar("T")


async def with_ocr(sandbox: Sandbox, call: Callable[[], Awaitable[T]]) -> T:
    """Make the call, and make it again if it lacked the data and that can be had."""
    try:
        return await call()
    except Problem as problem:
        if problem.reason != Reason.NO_OCR or not await _provide(sandbox):
            raise
    return await call()


async def with_face_model(sandbox: Sandbox, call: Callable[[Work], Awaitable[T]], work: Work) -> T:
    """Make the call, and make it again if it lacked the model that tells of faces which the policy leaves in.

    The PDF does not depend on that model, so the call goes on without it where it cannot be had.
    """
    try:
        return await call(work)
    except Problem as problem:
        if problem.facts.get("model") != face_models.NAME or "face" in work.rules.detectors:
            raise
    try:
        face_models.fetch(models_folder())
        face_models.check(models_folder())
    except Problem as problem:
        click.echo(f"Faces were not looked for: the model {face_models.NAME} {problem.facts['cause']}.", err=True)
        return await call(replace(work, noted=tuple(kind for kind in work.noted if kind != "face")))
    await sandbox.close()  # What a child may read is fixed when it starts.
    return await call(work)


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
