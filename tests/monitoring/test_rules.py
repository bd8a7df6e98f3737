"""The alerts under `promtool test rules`. A story says what an operator exports at each minute `t`."""

import re
import subprocess
from dataclasses import dataclass

import pytest
import yaml

from pdfjob.resources.pool import PoolSpec
from pdfjob.resources.reasons import BLOCKING
from pdfjob_cli.local.release import CHART
from tests import debian

pytestmark = pytest.mark.slow

RULES = CHART / "monitoring" / "rules.yaml"
GROUPS = yaml.safe_load(RULES.read_text())["groups"]
SEVERITIES = {rule["alert"]: rule["labels"]["severity"] for g in GROUPS for rule in g["rules"] if "alert" in rule}
FIRING = 'ALERTS{alertstate="firing"}'
FACTS = {
    "reason": "InputMissing",
    "correlation_id": "c-1",
    "validation": "Pending",
    "attempt": "0",
    "created": "2026-03-14T02:15:00Z",
    "last_poll": "none",
    "input_digest": "none",
    "manifest_version": "1",
    "cleanup": "Pending",
}


def series(metric, value, /, **labels):
    return {(f"pdfjob_{metric}", tuple(sorted(labels.items()))): value}


def tenant(metric, value, /, **labels):
    return series(metric, value, namespace="shop", **labels)


def pool(metric, value, /, **labels):
    return tenant(metric, value, pool="default", **labels)


def finished(count):
    return pool("transitions_total", count, phase="Completed", reason="Completed")


def threshold(setting, value):
    return pool("pool_threshold_seconds", value, setting=setting)


def healthy(t):
    exported = series("operator_leader", 1) | series("operator_info", 1, runbooks="http://books")
    for setting, value in PoolSpec().wire().items():
        exported |= threshold(setting, value) if setting.endswith("Seconds") else {}
    exported |= pool("worker_slots", 4) | pool("pool_replicas", 1) | pool("pool_max_replicas", 10)
    exported |= pool("oldest_job_age_seconds", 1) | pool("jobs", 0, phase="Queued") | tenant("unproven_sends", 0)
    return exported | finished(60 * t)


def oldest(minutes, phase="Received", name="order-1", owner="operator", overdue_after=2, **facts):
    ages = pool("oldest_job_age_seconds", 60 * minutes) | pool("phase_oldest_age_seconds", 60 * minutes, phase=phase)
    info = pool("overdue_job_info", 1, phase=phase, name=name, owner=owner, **FACTS | facts)
    return ages | (info if minutes >= overdue_after else {})


def queue(t, depth, minutes):
    """At the pool's maximum, with another job at its head at each scrape."""
    exported = pool("jobs", depth, phase="Queued") | pool("oldest_runnable_age_seconds", 60 * minutes)
    return exported | pool("pool_replicas", 10) | oldest(minutes, "Queued", f"order-{t}", reason="WaitingForWorker")


def until(end, trouble):
    return lambda t: trouble(t) if t < end else {}


def stuck(t):
    return oldest(t) if t < 12 else {}


def crashing(t):
    return pool("oldest_job_age_seconds", 60 * t) | pool("oldest_job_retries", int(t)) if t < 12 else {}


def unproven(t):
    found = tenant("unproven_sends", 1) | tenant("unproven_send_info", 1, entry="e.0", name="order-1", subject="s-1")
    return found if 2 <= t < 12 else {}


def replaced(t):
    """The only operator is away for a minute and a half."""
    return ["a"] if t < 6 else [] if t < 7.5 else ["b"]


def with_a_standby(t):
    return ["a", "standby"] if t < 6 else ["standby"] if t < 7 else ["standby", "c"]


@dataclass
class Story:
    """`fires` gives for an alert the minute by which it is still quiet, firing, still firing, and over."""

    trouble: object
    fires: dict
    minutes: int = 15
    operators: object = lambda _: ["a"]

    @property
    def step(self):
        return 15 if self.minutes <= 15 else 60

    def inputs(self):
        scrapes = []
        for seconds in range(0, 60 * self.minutes + 1, self.step):
            t = seconds / 60
            exported = healthy(t) | self.trouble(t)
            scrapes.append({(key, each): value for key, value in exported.items() for each in self.operators(t)})
        for key in sorted(set().union(*scrapes)):
            ((name, labels), instance), values = key, [scrape.get(key) for scrape in scrapes]
            written = [
                f"{value:f}" if value is not None else "_" if earlier is None else "stale"
                for earlier, value in zip([None, *values], values, strict=False)
            ]
            selector = ",".join(f'{label}="{text}"' for label, text in (*labels, ("instance", instance)))
            yield {"series": f"{name}{{{selector}}}", "values": " ".join(written)}

    def expectations(self):
        def holds(query, minute, alerts):
            samples = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts]
            return {
                "expr": f"group by (alertname) ({query})",
                "eval_time": f"{minute * 60:.0f}s",
                "exp_samples": samples,
            }

        yield holds(f"count_over_time({FIRING}[1d])", self.minutes, self.fires)
        for alert, (quiet, firing, lasting, over) in self.fires.items():
            this = f'ALERTS{{alertname="{alert}",alertstate="firing"}}'
            evaluations = (lasting - firing) * 60 / self.step
            yield holds(f"count_over_time({this}[1d])", quiet, [])
            yield holds(this, firing, [alert])
            unbroken = f"count_over_time({this}[{(lasting - firing) * 60 - 1:.0f}s]) == {evaluations}"
            yield holds(unbroken, lasting, [alert])
            yield holds(this, over, [])


def stalled(*minutes):
    return {"PdfJobStalled": minutes}


def at_risk(*minutes):
    return {"PdfJobObjectiveAtRisk": minutes}


STORIES = {
    "a deep queue drains": Story(until(50, lambda t: queue(t, 3000 - 60 * t, t)), {}, minutes=60),
    "a deep queue drains while the operator is replaced": Story(
        lambda t: queue(t, 3000 - 60 * t, t) | finished(60 * (t if t < 6 else max(0, t - 7.5))), {}, operators=replaced
    ),
    "a burst grows for four minutes, then drains": Story(
        lambda t: queue(t, 500 * t if t < 4 else 2000 - 60 * (t - 4), t), {}
    ),
    "an idle pool wakes from zero": Story(
        lambda t: finished(max(0, t - 11)) | (queue(t, 50, t - 10) | pool("worker_slots", 0) if 10 < t < 11 else {}), {}
    ),
    "one attempt fails, one worker is lost, and much input is rejected": Story(
        lambda t: (
            pool("retries_total", 4 * (t > 3), reason="LeaseExpired")
            | pool("lease_expirations_total", 4 * (t > 3))
            | pool("verification_failures_total", t > 3, reason="NotShownClean")
            | pool("jobs", 20 * t, phase="Rejected")
        ),
        {},
    ),
    "two workers are lost, and the operator restarts": Story(
        lambda t: pool("lease_expirations_total", min(t // 2, 2) if t < 10 else 0), {}
    ),
    "a pool allows more time": Story(
        lambda t: oldest(t, overdue_after=30) | threshold("objectiveSeconds", 3600) | finished(0), {}
    ),
    "one job is stuck while others finish": Story(stuck, stalled(2.25, 2.5, 11.75, 12)),
    "the oldest job keeps changing": Story(
        until(12, lambda t: oldest(min(t, 3), "Polling", f"order-{t}", "provider")), stalled(2.25, 2.5, 11.75, 12)
    ),
    "a job is stuck while the operator is replaced": Story(stuck, stalled(2, 2.5, 11.75, 12), operators=replaced),
    "a job is stuck while a standby takes over": Story(stuck, stalled(2, 2.5, 11.75, 12), operators=with_a_standby),
    "a late queue gets no shorter": Story(until(12, lambda t: queue(t, 500, t)), stalled(5, 5.5, 11.75, 12)),
    "a pause holds jobs while others finish": Story(
        until(12, lambda t: oldest(t, "Queued", reason="DeliveryPaused")), stalled(2.25, 2.5, 11.75, 12)
    ),
    **{
        f"a job is blocked by {reason} while others finish": Story(
            until(12, lambda t, reason=reason: oldest(t, "Queued", reason=reason)), stalled(2.25, 2.5, 11.75, 12)
        )
        for reason in sorted(BLOCKING)
    },
    "nothing finishes": Story(
        until(12, lambda t: queue(t, 500, t) | finished(0)), stalled(2, 2.5, 11.75, 12) | at_risk(4, 4.75, 11.75, 12)
    ),
    "a job crashes again and again": Story(crashing, at_risk(4, 4.75, 11.75, 12)),
    "a job crashes while the operator is replaced": Story(crashing, at_risk(4, 4.75, 11.75, 12), operators=replaced),
    "half of the attempts fail": Story(
        lambda t: (
            pool("retries_total", 60 * min(t, 5), reason="MailUnavailable")
            | pool("oldest_job_age_seconds", 60 * t * (t < 7))
        ),
        at_risk(4, 4.75, 6.75, 7),
    ),
    "an email has no evidence": Story(
        unproven, {"PdfJobConfirmationWithoutReceipt": (1.75, 2, 11.75, 12)}, operators=replaced
    ),
    "the operator is gone while a job is stuck": Story(
        stuck,
        {"PdfJobOperatorAbsent": (5.75, 6, 14.75, 15)} | stalled(2, 2.5, 14.75, 15),
        operators=lambda t: [] if 4 <= t < 15 else ["a"],
    ),
    "no operator leads": Story(
        until(12, lambda _: series("operator_leader", 0)), {"PdfJobOperatorAbsent": (1.75, 2, 11.75, 12)}
    ),
    "a queue drains too slowly": Story(
        until(25, lambda t: queue(t, 9000 - 10 * t, t)), {"PdfJobPoolAtMaximum": (15, 16, 24, 28)}, minutes=30
    ),
    "a fifth of the attempts fail": Story(
        lambda t: pool("retries_total", 15 * min(t, 20), reason="ChildCrashed"),
        {"PdfJobRetryRateHigh": (10, 11, 20, 25)},
        minutes=30,
    ),
    "three workers are lost": Story(
        lambda t: pool("lease_expirations_total", 4 * min(t // 3, 3)),
        {"PdfJobLeasesExpiring": (8, 9, 31, 34)},
        minutes=35,
    ),
    "the verifier finds one leak": Story(
        lambda t: pool("verification_failures_total", t >= 2, reason="LeakFound"),
        {"PdfJobVerificationFailing": (1, 2, 60, 63)},
        minutes=65,
    ),
    "the verifier doubts many": Story(
        lambda t: pool("verification_failures_total", min(t, 8), reason="NotShownClean") | finished(t),
        {"PdfJobVerificationFailing": (3, 5, 60, 66)},
        minutes=70,
    ),
    "nobody reviews": Story(
        lambda t: (
            threshold("reviewWithinSeconds", 300)
            | pool("phase_oldest_age_seconds", 60 * t * (t < 12), phase="NeedsReview")
        ),
        {"PdfJobReviewBacklog": (5, 5.25, 11.75, 12)},
        operators=replaced,
    ),
    "a send is uncertain": Story(
        lambda t: pool("uncertain_sends", t < 12), {"PdfJobUncertainSend": (4.75, 5, 11.75, 12)}, operators=replaced
    ),
    "a job has failed": Story(
        lambda t: pool("jobs", t < 12, phase="Failed"), {"PdfJobFailed": (4.75, 5, 11.75, 12)}, operators=replaced
    ),
    "a sweep cannot delete": Story(
        lambda t: tenant("swept_objects", t < 35, result="failed") | tenant("swept_objects", 9, result="held"),
        {"PdfJobCleanupFailing": (29, 30, 34, 35)},
        minutes=36,
    ),
    "a sweep cannot run": Story(
        lambda t: tenant("chore_failing", t < 35, chore="sweep"), {"PdfJobCleanupFailing": (29, 30, 34, 35)}, minutes=36
    ),
    "a pause is forgotten": Story(
        lambda t: threshold("pauseReminderSeconds", 300) | pool("paused_seconds", 60 * t * (t < 12), part="delivery"),
        {"PdfJobPauseForgotten": (5, 5.25, 11.75, 12)},
        operators=replaced,
    ),
    "finished jobs pile up": Story(
        lambda t: tenant("completed_jobs", 45_000 if t < 35 else 20_000) | pool("jobs", 6_000, phase="Rejected"),
        {"PdfJobFinishedJobsPilingUp": (29, 30, 34, 35)},
        minutes=36,
        operators=lambda _: ["a", "standby"],
    ),
}


def promtool(folder, story, **checks):
    interval = f"{story.step}s"
    tests = [{"interval": interval, "input_series": list(story.inputs()), **checks}]
    file = {"rule_files": [str(RULES)], "evaluation_interval": interval, "tests": tests}
    (folder / "test.yaml").write_text(yaml.dump(file, Dumper=yaml.CSafeDumper))
    done = subprocess.run([debian.program("promtool"), "test", "rules", "test.yaml"], cwd=folder, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@pytest.mark.parametrize("story", STORIES.values(), ids=STORIES)
def test_what_fires_and_when(story, tmp_path):
    promtool(tmp_path, story, promql_expr_test=list(story.expectations()))


def test_each_alert_has_a_story():
    assert {alert for story in STORIES.values() for alert in story.fires} == set(SEVERITIES)


def test_a_rule_reads_only_what_its_own_group_has_already_recorded():
    """Groups run in no order, in Prometheus as in promtool."""
    for group in GROUPS:
        recorded = set()
        for rule in group["rules"]:
            recorded.add(rule.get("record") or rule["alert"])
            text = " ".join([rule["expr"], *rule.get("annotations", {}).values()])
            assert {*re.findall(r"pdfjob:\w+:\w+", text), *re.findall(r'alertname="(\w+)"', text)} <= recorded, rule


def test_only_four_alerts_page():
    pages = {alert.removeprefix("PdfJob") for alert, severity in SEVERITIES.items() if severity != "ticket"}
    assert pages == {"Stalled", "ObjectiveAtRisk", "ConfirmationWithoutReceipt", "OperatorAbsent"}


@pytest.mark.parametrize(("minute", "age"), [(5, "5m 0s"), (7, "5m 45s")], ids=["scraped", "with no operator"])
def test_the_page_describes_the_job_in_its_annotations(tmp_path, minute, age):
    labels = {"namespace": "shop", "pool": "default", "phase": "Received", "owner": "operator", "severity": "page"}
    annotations = FACTS | {
        "summary": f"shop/order-1 has been in Received for {age} (InputMissing). The operator owns that phase.",
        "description": "Run: pdfjob why order-1 -n shop",
        "job": "order-1",
        "age": age,
        "phase": "Received",
        "owner": "operator",
        "runbook_url": "http://books/PdfJobStalled.md",
    }
    expected = [{"exp_labels": labels, "exp_annotations": annotations}]
    check = {"alertname": "PdfJobStalled", "eval_time": f"{minute}m", "exp_alerts": expected}
    promtool(tmp_path, Story(stuck, {}, minutes=8, operators=replaced), alert_rule_test=[check])


def test_no_template_fails_to_expand(tmp_path):
    """Prometheus would send the error in the annotation's place."""
    stories = {alert: story for story in STORIES.values() for alert in story.fires}
    for alert, story in stories.items():
        check = {"alertname": alert, "eval_time": f"{story.fires[alert][1] * 60:.0f}s", "exp_alerts": []}
        with pytest.raises(AssertionError) as shown:  # promtool shows an alert only when it is not the expected one.
            promtool(tmp_path, story, alert_rule_test=[check])
        assert f"http://books/{alert}.md" in str(shown.value)
        assert not any(fault in str(shown.value) for fault in ("<error", "<no value>", "%!", '=""'))
