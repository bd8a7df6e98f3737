"""How the command line tells of a problem."""

import click

from pdfjob.resources.reasons import Problem, add_namespace

#: Where a command notes, in click's context, the tenant that it has settled on.
NAMESPACE_KEY = "pdfjob.namespace"


def with_namespace(message: str) -> str:
    """Add `-n` to the commands that a message suggests: the running command's tenant, or a placeholder."""
    context = click.get_current_context(silent=True)
    known = context and (context.meta.get(NAMESPACE_KEY) or context.find_root().params.get("namespace"))
    return add_namespace(message, known or "NAMESPACE")


def echo_problem(problem: Problem, prefix: str = "") -> None:
    """Write a problem to stderr. The reason comes last, after the stack frames of an `InternalError`."""
    for frame in problem.stack:
        click.echo(f"  at {frame}", err=True)
    click.echo(f"{prefix}{problem.reason}: {with_namespace(problem.message)}", err=True)
