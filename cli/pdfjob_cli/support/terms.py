"""The `--terms` option."""

from pathlib import Path

import click


def _warn_if_empty(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """Warn of an empty file. A person may have no known names, but a failed export looks the same."""
    if path and path.is_file() and not path.stat().st_size:
        click.echo(f"Warning: {path} is empty, so only the policy's detectors apply.", err=True)
    return path


terms_option = click.option(
    "--terms",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    callback=_warn_if_empty,
    help="Names and identifiers to look for, one a line.",
)
