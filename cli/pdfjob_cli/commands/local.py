"""`pdfjob local`."""

import os
import shlex
from pathlib import Path

import click

from pdfjob_cli.local.cluster import Cluster

_DEFAULT_ROOT = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "pdfjob" / "local"
_dir_option = click.option(
    "--dir",
    "root",
    type=click.Path(file_okay=False, path_type=Path),
    default=_DEFAULT_ROOT,
    show_default="~/.local/state/pdfjob/local, or under XDG_STATE_HOME",
    help="The cluster's folder. Each folder is a cluster of its own.",
)


def _format_command(verb: str, cluster: Cluster) -> str:
    """Write the `pdfjob local` command that applies `verb` to this cluster."""
    where = [] if cluster.folder.root == _DEFAULT_ROOT.resolve() else ["--dir", str(cluster.folder.root)]
    return shlex.join(["pdfjob", "local", verb, *where])


@click.group()
def local() -> None:
    """Run a Kubernetes control plane with pdfjob on this machine."""


@local.command()
@_dir_option
@click.option("--set", "settings", multiple=True, metavar="K=V", help="A chart value, as for Helm. It is remembered.")
def up(root: Path, settings: tuple[str, ...]) -> None:
    """Start the cluster, install or upgrade the chart, and wait until it is ready."""
    cluster = Cluster(root)
    click.echo(f"Starting the cluster in {cluster.folder.root}", err=True)
    was_running = cluster.pid("etcd")
    try:
        cluster.up(*settings)
    except BaseException:
        if not was_running:  # A failed upgrade leaves a running cluster as it was.
            cluster.down()
        raise
    click.echo(f'Ready. To use it:\n  eval "$({_format_command("env", cluster)})"')
    click.echo(f"To stop it:\n  {_format_command('down', cluster)}")


@local.command()
@_dir_option
def env(root: Path) -> None:
    """Print the `export` lines that point a shell at the cluster."""
    cluster = Cluster(root)
    if not cluster.pid("etcd"):
        raise click.ClickException(
            f"No cluster is running in {cluster.folder.root}. Run: {_format_command('up', cluster)}"
        )
    for name, value in cluster.env().items():
        click.echo(f"export {name}={shlex.quote(value)}")


@local.command()
@_dir_option
def down(root: Path) -> None:
    """End the cluster's processes. Its data stays until you delete the folder."""
    cluster = Cluster(root)
    cluster.down()
    click.echo(f"No cluster is running in {cluster.folder.root}.")
