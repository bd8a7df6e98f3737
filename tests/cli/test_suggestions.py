"""Each cluster command that the product suggests carries `-n`, and `why` explains each state."""

import ast
import re
from pathlib import Path

import click
import pytest
import yaml
from click.testing import CliRunner

from pdfjob import runbooks
from pdfjob.actions.refusals import UnknownKey
from pdfjob.resources.phases import Phase
from pdfjob.resources.pool import PdfWorkerPool
from pdfjob.resources.reasons import Problem, Reason, add_namespace
from pdfjob_cli.commands import runbook
from pdfjob_cli.commands.why import summarize_job
from pdfjob_cli.local.release import CHART
from pdfjob_cli.main import COMMANDS, main
from tests.operator.jobs import at, decided, leased, queued, reported

ROOT = Path(__file__).parents[2]
POOL = PdfWorkerPool.model_validate({"metadata": {"name": "default"}})
_OFFLINE = {"redact", "check", "render", "compare", "verify", "local", "runbook", "policy"}
_VERBS = "|".join([*COMMANDS.keys() - _OFFLINE, "policy revoke"])
_KUBECTL = "get|describe|logs|patch|delete|wait|create|apply|edit|label|annotate|rollout|port-forward|scale|exec"
_COMMAND = re.compile(rf"\b(?:pdfjob (?:{_VERBS})|kubectl (?:{_KUBECTL}))\b[^`\n]*")


def find_lacking(text):
    """Find the cluster commands in a text that name no namespace."""
    return [each for each in _COMMAND.findall(text) if not re.search(r"[ }](-n |--namespace|-A\b|--help)", each)]


def test_the_search_finds_what_it_should():
    text = "Run `pdfjob retry x`, `pdfjob why -n a` or `pdfjob verify x`.\nkubectl get pods\npdfjob policy revoke p"
    assert find_lacking(text) == ["pdfjob retry x", "kubectl get pods", "pdfjob policy revoke p"]


def test_in_runbooks_and_alerts():
    (group,) = yaml.safe_load((CHART / "monitoring" / "rules.yaml").read_text())["groups"]
    texts = [text for rule in group["rules"] for text in rule.get("annotations", {}).values()]
    texts += [page.read_text() for page in runbooks.pages().values()]
    texts.append((CHART / "templates" / "NOTES.txt").read_text())
    # A runbook only mentions the drill, which somebody else is running.
    assert [each for text in texts for each in find_lacking(text)] == ["pdfjob drill"]


def _list_strings(node, *, echoed=False):
    """Yield the code's strings, each with whether it is printed as it stands. Docstrings and help are left out."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.keyword) and node.arg == "help":
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value, echoed
    elif isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values), echoed
    else:
        if isinstance(node, ast.Call):
            called = ast.unparse(node.func)
            echoed = (echoed or called == "click.echo") and not called.endswith("_namespace")
        for child in ast.iter_child_nodes(node):
            yield from _list_strings(child, echoed=echoed)


def test_in_the_source():
    """A message gets `-n` on its way out, if its command is in backticks. What is echoed must bring its own."""
    lacking = []
    for folder in ("cli", "core", "gateway", "operator", "workers"):
        for path in (ROOT / folder).rglob("*.py"):
            source = path.read_text()
            if path.name != "advice.py" and find_lacking(source):  # Advice is joined from parts, and tested below.
                for text, echoed in _list_strings(ast.parse(source)):
                    lacking += [
                        (path.name, each) for each in find_lacking(text if echoed else add_namespace(text, "a"))
                    ]
    assert lacking == []


def explain(phase, reason):
    job, said = queued(), {"reason": reason.value, "message": reason.template}
    status = job.status.replace(phase=phase, observed_generation=job.metadata.generation, **said)
    return summarize_job(job.replace(status=status), POOL, "system", at(1))


@pytest.mark.parametrize("phase", Phase)
def test_in_why(phase):
    for reason in Reason:
        told = explain(phase, reason)
        assert find_lacking(f"{told['message']}\n{told['next']}") == []


@pytest.mark.parametrize("error", [Problem(Reason.HELD), UnknownKey(), click.UsageError("Run `pdfjob why`.")])
@pytest.mark.parametrize(("flags", "namespace"), [(["-n", "shop"], "shop"), ([], "NAMESPACE")])
def test_in_errors(monkeypatch, error, flags, namespace):
    def fail(**_):
        raise type(error)(error.message) if isinstance(error, click.UsageError) else error

    monkeypatch.setattr(runbook.runbook, "callback", fail)
    assert f" -n {namespace}`" in CliRunner().invoke(main, [*flags, "runbook"]).output


def test_why_sees_a_stall_through_retries_with_no_operator():
    job = decided(reported(leased(), reason="MailUnavailable"), 1)
    held, tried = (summarize_job(each, POOL, "system", at(200)) for each in (job, leased(job, seconds=199)))
    assert held["waitsFor"].startswith("the mail server")
    assert (tried["overdue"], tried["ageSeconds"], tried["blocked"]["seconds"]) == (True, 1, 200)
    assert tried["waitsFor"] == "the worker w, trying again after MailUnavailable"


@pytest.mark.parametrize(
    ("phase", "reason", "waits_for", "command"),
    [
        ("Queued", "WaitingToRunAlone", "a worker that has no other job", "kubectl get pods"),
        ("Failed", "WorkerKilled", "more memory", "pdfjob retry u"),
        ("Received", "StoreEmptied", "the store to be restored", "pdfjob runbook PdfJobTenantUnavailable"),
        ("Failed", "Withdrawn", "nothing if its subject was erased", "pdfjob audit --subject s"),
    ],
)
def test_why_explains(phase, reason, waits_for, command):
    told = explain(phase, Reason(reason))
    assert (told["waitsFor"][: len(waits_for)], told["next"][: len(command)]) == (waits_for, command)
