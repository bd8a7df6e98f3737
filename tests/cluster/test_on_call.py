"""`why`, `pause`, `retry` and `cancel`, and what each ready-made Role allows."""

import json

import pytest

from tests.cluster.people import person
from tests.cluster.platform import EXAMPLES


@pytest.fixture
def on_call(platform):
    return person(platform, "on-call")


def submit_waiting(platform, **spec):
    """Apply a job that stays in `Received`, and costs no worker."""
    return platform.apply({"subject": platform.unique("order"), "sources": [{"object": {"key": "absent"}}]} | spec)


def test_why_finds_a_job_three_ways_and_says_what_it_waits_for(platform, on_call):
    done = platform.submit(correlationID="checkout-8")
    stuck = platform.again(done, policyRef={"name": "absent"}, correlationID="checkout-9")
    history = done.ends("Completed")["history"]
    platform.set_pool(stalledAfterSeconds=1)
    stuck.until(lambda status: any(each["type"] == "Overdue" for each in status["conditions"]))

    def found(*arguments):
        return {each["name"]: each for each in json.loads(on_call.pdfjob("why", *arguments, "-o", "json"))["jobs"]}

    assert set(found("--subject", done.subject)) == {done.name, stuck.name}
    timeline = found("--correlation-id", "checkout-8")[done.name]["timeline"]
    assert [(step["phase"], step["at"]) for step in timeline] == [(step["phase"], step["at"]) for step in history]
    told = found(f"pdfjob.pdfjob.dev/{stuck.name}")[stuck.name]
    assert (told["overdue"], told["owner"], told["waitsFor"]) == (True, "operator", "its policy to be created")
    assert told["runbook"].endswith("/PdfJobStalled.md")
    assert "default" in on_call.pastes(told["next"])
    assert "PolicyMissing: The RedactionPolicy absent does not exist yet." in on_call.pdfjob("why", stuck.name)


def test_why_alone_shows_each_pool_and_its_oldest_job_in_each_phase(platform, on_call):
    assert "No job is open." in on_call.pdfjob("why")
    platform.set_pool(stalledAfterSeconds=1)
    submit_waiting(platform, suspend=True).until()
    oldest = submit_waiting(platform)
    oldest.until(lambda status: any(each["type"] == "Overdue" for each in status["conditions"]))
    submit_waiting(platform).until()
    submit_waiting(platform, poolRef={"name": "typo"}).until()
    lines = on_call.pdfjob("why").splitlines()
    assert lines[0].startswith("Pool default/default: 1 of 1 workers ready, at most 1;")
    row = lines[2].split()
    assert row[:3] + row[4:] == [
        "Received",
        "3",
        oldest.name,
        "OVERDUE",
        "operator",
        "InputMissing",
    ]
    assert lines[3:6] == [
        f"  Next: pdfjob why {oldest.name} -n default",
        "",
        "Pool default/typo does not exist, but jobs name it.",
    ]


@pytest.mark.parametrize(
    ("typed", "exits", "said"),
    [
        ("why absent", 1, "There is no PdfJob absent"),
        ("why --subject absent", 1, "pdfjob audit --subject absent"),
        ("why --subject a,status.phase=Failed", 2, "opaque ID"),
        ("why a --subject b", 2, "Give one of"),
        ("why -n kube-system", 1, "403"),
        ("retry", 2, "Name the jobs"),
        ("cancel --pool default", 2, "Name the jobs"),
        ("retry --reason AtemptsExhausted", 2, "Did you mean AttemptsExhausted"),
        ("pause", 2, "intake"),
        ("pause intake --pool absent", 1, "It has: default"),
        ("acknowledge", 2, "or --list"),
        ("retry --reason Zzz -n default", 2, "`pdfjob why -n "),
        ("acknowledge ../x", 2, "annotation `entry`"),
    ],
)
def test_a_slip_gets_a_clear_answer(on_call, typed, exits, said):
    assert said in on_call.pdfjob(*typed.split(), exits=exits)


def test_jobs_are_cancelled_and_retried_in_bulk(platform, on_call):
    ours = [submit_waiting(platform) for _ in range(10)]
    other_reason = submit_waiting(platform, policyRef={"name": "absent"})
    other_pool = submit_waiting(platform, poolRef={"name": "x"})
    for job in (*ours, other_reason, other_pool):
        job.until()

    def each(said, *jobs):
        return sorted(f"{job.name} {said}" for job in jobs)

    def run(*arguments):
        return sorted(on_call.pdfjob(*arguments).splitlines())

    dry = run("cancel", "--phase", "received", "--pool", "default", "--dry-run")
    assert dry == each("would be cancelled", *ours, other_reason)
    assert not any(job.body["spec"]["cancel"] for job in ours)
    assert run("cancel", "--reason", "inputmissing") == each("cancelled", *ours)
    for job in ours:
        job.ends("Cancelled")
    assert "cannot be retried" in on_call.pdfjob("retry", ours[0].name, other_pool.name, exits=1)
    assert run("retry", "--phase", "Cancelled") == each("retried", *ours)
    for job in ours:
        job.until(phase="Received", reason="InputMissing", retryGeneration=1)
    assert {job.body["metadata"]["generation"] for job in (other_reason, other_pool)} == {1}


def test_a_pause_outlasts_an_upgrade_and_each_part_holds_what_it_names(platform, on_call):
    assert "paused: intake, dispatch, delivery" in on_call.pdfjob("pause", "Intake", "dispatch", "delivery")
    platform.cluster.up("pools.default.paused.delivery=false")
    assert "PAUSED: intake, dispatch, delivery" in on_call.pdfjob("why")
    recipient = f"{platform.unique('paused')}@example.com"
    job = platform.submit(to=recipient)
    for part, phase in (("intake", "Received"), ("dispatch", "Queued"), ("delivery", "Queued")):
        status = job.until(phase=phase, reason=f"{part.title()}Paused")
        assert ("artifact" in status, platform.mail.inbox[recipient]) == (part == "delivery", [])
        on_call.pdfjob("resume", part)
    job.ends("Completed")
    assert len(platform.mail.inbox[recipient]) == 1


def test_each_role_can_do_its_own_work_and_no_others(platform, tmp_path):
    subject, stuck = platform.unique("order"), submit_waiting(platform)
    submit = ("submit", EXAMPLES / "receipt.json", "--template=receipt", "--subject", subject, "--name", subject)
    person(platform, "submitter").pdfjob(*submit, "--wait")
    recipient = f"{subject}@example.com"
    doubtful = platform.submit(to=recipient, suspend=True)
    platform.mail.script[recipient] = ["hang up"]
    doubtful.edit(suspend=False)
    doubtful.ends("NeedsReview")
    allowed = {
        ("why", subject): {"submitter", "reviewer", "auditor", "on-call"},
        ("download", subject, "-o", tmp_path / "out.pdf"): {"submitter"},
        submit: {"submitter", "on-call"},
        ("resume",): {"on-call"},
        ("resolve", doubtful.name, "--sent"): {"reviewer"},
        ("cancel", stuck.name): {"on-call", "reviewer"},
        ("keys", "rotate"): set(),
    }
    for command, roles in allowed.items():
        for role in allowed["why", subject] - roles:
            said = person(platform, role).pdfjob(*command, exits=1)
            assert any(word in said.lower() for word in ("forbidden", "403")), (role, said)
        for role in sorted(roles)[:1]:
            person(platform, role).pdfjob(*command)
    assert "signature valid" in person(platform, "auditor").pdfjob("audit", "--subject", subject)
    for role in allowed["why", subject]:
        assert "Forbidden" in person(platform, role).pastes("kubectl get secret pdfjob-keys", exits=1)
