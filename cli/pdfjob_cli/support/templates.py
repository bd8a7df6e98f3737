"""A template as the command line names it."""

from pathlib import Path

import click

from pdfjob.resources.templates import BUILTIN_TEMPLATES
from pdfjob_documents.work import Template


def read_template(name: str) -> Template:
    """Name a built-in template, or read a folder's files as `kubectl create configmap --from-file` would."""
    if name in BUILTIN_TEMPLATES:
        return Template(builtin=name)
    folder = Path(name).parent if Path(name).name in ("main.typ", "main.html") else Path(name)
    if not folder.is_dir():
        raise click.UsageError(f"{name} is neither {', '.join(BUILTIN_TEMPLATES)} nor a folder.")
    paths = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    outside = [path for path in paths if not path.resolve().is_relative_to(folder.resolve())]
    if outside:
        raise click.UsageError(f"{outside[0]} is a link that leaves the template's folder. Copy the file in.")
    return Template(files={path.name: path.read_bytes() for path in paths})
