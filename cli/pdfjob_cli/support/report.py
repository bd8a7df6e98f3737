"""What `pdfjob redact` says of its results: where and what kind, and never the data."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pdfjob.resources.reasons import Problem
from pdfjob.signing.looked_for import LookedFor
from pdfjob_documents.work import Doubt, Finding

#: By the detector that would remove it.
_IGNORED = {"face": "a face", "account": "a labelled account number"}


@dataclass(frozen=True)
class OutputReport:
    """What became of one output. It is verified unless it has a problem."""

    target: Path
    problem: Problem | None
    findings: tuple[Finding, ...] = ()
    questions: tuple[Doubt, ...] = ()
    ignored: tuple[Finding, ...] = ()


def describe_doubt(doubt: Doubt) -> str:
    """Say in one line where a doubt is, and of what kind."""
    place = f"page {doubt.page}" if doubt.page else "file"
    box = f" at {list(doubt.box)}" if any(doubt.box) else ""
    return f"{place}: {'found' if doubt.is_leak else 'not shown clean:'} {doubt.kind}{box}"


def describe_ignored(ignored: Sequence[Finding]) -> Iterator[str]:
    """Say, in a line for each kind, what the policy leaves in and how to have it removed."""
    pages: dict[str, set[int]] = defaultdict(set)
    for finding in ignored:
        pages[finding.kind].add(finding.page)
    for kind, numbers in sorted(pages.items()):
        listed = ", ".join(map(str, sorted(numbers)))
        where = f"pages {listed} hold" if len(numbers) > 1 else f"page {listed} holds"
        yield f"{where} {_IGNORED.get(kind, kind)} that the policy ignores. To remove it, add the detector `{kind}`."


def build_report(outcomes: Sequence[OutputReport], looked_for: LookedFor, *, names_files: bool) -> bytes:
    """Write the JSON of `--report`. With `names_files`, each entry says which output it is about."""
    lists: dict[str, list[dict[str, Any]]] = {"results": [], "findings": [], "questions": [], "ignored": []}
    for outcome in outcomes:
        file = {"file": outcome.target.name} if names_files else {}
        if problem := outcome.problem:
            lists["results"].append({"verified": False, "reason": problem.reason, "message": problem.message} | file)
        else:
            lists["results"].append({"verified": True} | file)
        lists["findings"] += [asdict(finding) | file for finding in outcome.findings]
        lists["ignored"] += [asdict(finding) | file for finding in outcome.ignored]
        lists["questions"] += [
            {"page": doubt.page, "kind": doubt.kind, "box": doubt.box, "isLeak": doubt.is_leak} | file
            for doubt in outcome.questions
        ]
    return json.dumps({"version": 1, "lookedFor": looked_for.wire()} | lists, indent=1).encode() + b"\n"
