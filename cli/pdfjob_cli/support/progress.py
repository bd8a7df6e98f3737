"""Shows on stderr how far a long run has come. A quick one says nothing."""

import sys
import time
from typing import Self

import click

from pdfjob.resources.phases import Phase

_QUIET_SECONDS = 2
#: A terminal's one line is rewritten often, and a log gets a new line seldom.
_TERMINAL_SECONDS, _LOG_SECONDS = 0.2, 10


class Progress:
    def __init__(self, name: str) -> None:
        self._name, self._stage = name, "reading"
        self._is_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + _QUIET_SECONDS
        self._has_shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_shown and self._is_terminal:
            click.echo("\r\x1b[K", nl=False, err=True)

    def stage(self, phase: Phase) -> None:
        self._stage = phase.lower()

    def page(self, page: int, pages: int) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + (_TERMINAL_SECONDS if self._is_terminal else _LOG_SECONDS)
            self._has_shown = True
            line = f"{self._name}: {self._stage} page {page} of {pages}"
            click.echo(f"\r\x1b[K{line}" if self._is_terminal else line, nl=not self._is_terminal, err=True)
