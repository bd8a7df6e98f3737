"""How the command line tells of a problem."""

import click

from pdfjob.resources.reasons import Problem


def echo_problem(problem: Problem, prefix: str = "") -> None:
    """Write a problem to stderr. The reason comes last, after the stack frames of an `InternalError`."""
    for frame in problem.stack:
        click.echo(f"  at {frame}", err=True)
    click.echo(f"{prefix}{problem.reason}: {problem.message}", err=True)
