"""Fetches fonts when a template's text first needs them, and says so."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import click

from pdfjob_documents.render import font_packages

T = TypeVar("T")


async def with_fonts(call: Callable[[], Awaitable[T]]) -> T:
    """Make the call, and make it again after fetching each package of fonts that it lacked."""
    return await font_packages.with_fonts(call, _announce)


def _announce(package: font_packages.FontPackage) -> None:
    click.echo(f"Fetching {package.name} from conda-forge ({package.megabytes} MB)", err=True)
