"""A folder of fixtures for `pdfjob policy`: documents, and a cases.yaml that says what must go and what must stay."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

import click
from pydantic import ConfigDict, ValidationError, model_validator

from pdfjob.model import Model
from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Problem
from pdfjob.resources.templates import BuiltinTemplate
from pdfjob_cli.support.policy_file import read_yaml
from pdfjob_documents.detect import Detector, occurs
from pdfjob_documents.sandbox import Sandbox
from pdfjob_documents.trial import Trial, try_data, try_text, try_upload
from pdfjob_documents.work import Template, Work

CASES, TERMS = "cases.yaml", "terms.txt"

_UPLOADS = (".pdf", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".heic")
_READERS = {".txt": try_text, ".json": try_data} | dict.fromkeys(_UPLOADS, try_upload)


class Case(Model):
    model_config = ConfigDict(extra="forbid")

    name: str = ""
    text: str | None = None
    file: str | None = None
    template: BuiltinTemplate | None = None
    terms: tuple[str, ...] = ()
    gone: tuple[str, ...] = ()
    stay: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if (self.text is None) == (self.file is None):
            raise ValueError("give either text or file")
        if self.file is not None and Path(self.file).suffix.lower() not in _READERS:
            raise ValueError(f"file must end in one of {' '.join(_READERS)}")
        return self

    async def run(self, folder: Path, rules: Rules, sandbox: Sandbox) -> Trial | Problem:
        source = (folder / self.file).read_bytes() if self.file else (self.text or "").encode(errors="replace")
        shared = (folder / TERMS).read_bytes() if (folder / TERMS).is_file() else b""
        terms = "\n".join(self.terms).encode(errors="replace") or shared
        work = Work((source,), rules, terms, Template(self.template) if self.template else None)
        reader = _READERS[Path(self.file).suffix.lower() if self.file else ".txt"]
        try:
            return await sandbox.wrap(reader, timeout=1800)(work)
        except Problem as problem:
            return problem

    def faults(self, trial: Trial) -> Iterator[str]:
        """Yield what the case expected and did not get.

        A value is named by its position, since a fixture may be made of real data and this goes to a CI log.
        """
        for number, value in enumerate(self.gone, 1):
            if not occurs(value, trial.before):
                yield f"gone #{number} is not in the fixture's text, so it proves nothing"
            elif Detector(Rules(), [value]).find(trial.after):
                yield f"gone #{number} is still there, or a part of it"
        yield from (f"stay #{n} is missing" for n, value in enumerate(self.stay, 1) if not occurs(value, trial.after))


class _Cases(Model):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1]
    cases: list[Case]


def listed_cases(folder: Path) -> list[Case]:
    """Read the cases that the folder's cases.yaml lists."""
    if not (folder / CASES).exists():
        return []
    try:
        cases = _Cases.model_validate(next(iter(read_yaml(folder / CASES)), {})).cases
    except Problem as problem:
        raise click.UsageError(str(problem.facts["cause"])) from None
    except ValidationError as error:
        fault = error.errors()[0]
        hint = "; put a number or a date in quotes" if fault["type"] == "string_type" else ""
        raise click.UsageError(f"{folder / CASES}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}{hint}") from None
    return [case.replace(name=case.name or case.file or f"case {number}") for number, case in enumerate(cases, 1)]


def all_cases(folder: Path) -> list[Case]:
    """Return the listed cases, and one for each other document in the folder."""
    cases = listed_cases(folder)
    listed = {TERMS, *(case.file for case in cases)}
    found = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in _READERS and path.is_file())
    names = (str(path.relative_to(folder)) for path in found)
    return cases + [Case(name=name, file=name) for name in names if name not in listed]
