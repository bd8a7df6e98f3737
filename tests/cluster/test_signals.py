"""The dashboard, the trace and the logs of a spell in which a bit of everything happens."""

import json
import math
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from pdfjob_cli.local.release import CHART
from tests.cluster import monitors
from tests.cluster.people import person
from tests.cluster.platform import EXAMPLES, PATIENCE, SYSTEM, receipt
from tests.documents import making
from tests.fake_providers import Reply
from tests.waiting import wait_for

DASHBOARD = json.loads((CHART / "monitoring" / "dashboard.json").read_text())
RECIPIENT = "marisol.private@example.com"
PERSONAL = ("Marisol", "Quintero", "555-0132", "555 0132", "Alder Street", "00482913", "4111 1111", *making.SECRETS)


def place_order(platform, subject, folder):
    """Submit and download through the gateway, with a first attempt that the mail server turns away by name."""
    submitter, platform.mail.script[RECIPIENT] = person(platform, "submitter"), ["RCPT 451"]
    names = ("--subject", subject, "--name", subject, "--email-to", RECIPIENT)
    submitter.pdfjob("submit", EXAMPLES / "receipt.json", "--template=receipt", *names, "--wait")
    submitter.pdfjob("download", subject, "-o", folder / "out.pdf")
    return platform.job(subject)


def submit_throttled(platform, fake):
    fake.reset()
    fake.script["submit"] = [Reply(429, b"Marisol Quintero", {"Retry-After": "900"})]
    platform.set_pool(renderer="submit-and-poll", stalledAfterSeconds=1)
    name = platform.unique("html")
    metadata = {"name": name, "labels": {"pdfjob.dev/input": "true"}}
    platform.api("POST", "configmaps", {"metadata": metadata, "data": {"main.html": "<p>{{ note }}</p>"}})
    platform.secret(name, source=receipt())
    sources = [{"secretKeyRef": {"name": name, "key": "source"}}]
    platform.apply({"subject": name, "sources": sources, "template": {"configMapRef": {"name": name}}})


@pytest.fixture(scope="module")
def spell(shared_platform, renderers, programs, tmp_path_factory):
    platform, folder = shared_platform, tmp_path_factory.mktemp("prometheus")
    with monitors.prometheus(programs("prometheus") / "prometheus", folder, platform.cluster.kubeconfig) as prometheus:
        try:
            place_order(platform, platform.unique("signals"), folder)  # A histogram's first observation is in no rate.
            prometheus.until("pdfjob_job_duration_seconds_count and on () pdfjob_gateway_requests_total")
            policy = {"name": platform.policy(detectors=["email"], scannedPages="Review")}
            others = {
                "Rejected": platform.submit(receipt(tax="Marisol Quintero"), terms=b"Marisol Quintero"),
                "Failed": platform.submit(policyRef={"name": "absent"}, activeDeadlineSeconds=1),
                "NeedsReview": platform.submit(
                    making.encoded(making.picture(), "PNG"), template=None, policyRef=policy
                ),
            }
            job = place_order(platform, platform.unique("signals"), folder)
            person(platform, "submitter").pdfjob("download", "absent", "-o", folder / "absent.pdf", exits=1)
            prometheus.until('rate(pdfjob_gateway_requests_total{namespace="default", reason!=""}[5m])')
            for phase, other in others.items():
                other.ends(phase)
            submit_throttled(platform, renderers["submit-and-poll"])
            prometheus.until('ALERTS{alertstate="firing", phase="Polling"}')
            yield SimpleNamespace(platform=platform, prometheus=prometheus, job=job)
        finally:
            platform.api("DELETE", "pdfjobs")
            platform.set_pool(renderer=None, stalledAfterSeconds=None)


def list_spans(collector, trace_id):
    return [
        span
        for body in collector.bodies("/v1/traces")
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
        if span.trace_id.hex() == trace_id
    ]


def read_logs(platform):
    pods = [*platform.pods(), *platform.pods(SYSTEM, "app.kubernetes.io/name=pdfjob")]
    return "".join(platform.cluster.logs(pod["metadata"]["name"], pod["metadata"]["namespace"]) for pod in pods)


def test_each_query_of_the_dashboard_has_an_answer(spell):
    chosen = {"__rate_interval": "5m", "namespace": "default", "pool": "default", "pages": ".*", "images": ".*"}

    def filled(query):
        return re.sub(r"\$(\w+)", lambda variable: chosen[variable[1]], query)

    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", filled(variable["query"])).groups()
        assert spell.prometheus.get(f"label/{label}/values", **{"match[]": selector}), variable["name"]
    for panel in DASHBOARD["panels"]:
        for target in panel.get("targets", ()):
            spell.prometheus.until(filled(target["expr"]))
            result = spell.prometheus.get("query", query=filled(target["expr"]))["result"]
            assert not all(math.isnan(float(each["value"][1])) for each in result), target
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= {
                label for each in result for label in each["metric"]
            }


def test_a_page_for_a_throttled_job_names_the_provider(spell):
    (page,) = (each for each in spell.prometheus.get("alerts")["alerts"] if each["labels"].get("phase") == "Polling")
    assert page["annotations"]["summary"].endswith("(ProviderThrottled). The provider owns that phase.")
    assert spell.prometheus.values("sum(increase(pdfjob_provider_throttles_total[5m]))")[0] >= 1
    told = person(spell.platform, "on-call").pdfjob("why", page["annotations"]["job"])
    assert re.search(r"Renderer +submit-and-poll\n +Throttled +1\n +Next attempt", told)


def test_one_trace_joins_the_submission_the_queue_each_attempt_and_the_download(spell, collector):
    (told,) = json.loads(person(spell.platform, "on-call").pdfjob("why", spell.job.name, "-o", "json"))["jobs"]
    wait_for(lambda: {"job", "download"} <= {span.name for span in list_spans(collector, told["traceID"])}, PATIENCE)
    trace = list_spans(collector, told["traceID"])
    first, second = sorted((span for span in trace if span.name == "attempt"), key=lambda s: s.start_time_unix_nano)
    (root,) = (span for span in trace if not span.parent_span_id)

    def under(parent):
        return Counter(span.name for span in trace if span.parent_span_id == parent.span_id)

    assert under(root) == {"submit": 1, "Received": 1, "Queued": 2, "attempt": 2, "Recording": 1, "download": 1}
    assert set(under(first)) == {"Rendering", "Redacting", "Verifying", "Signing", "Delivering"}
    assert set(under(second)) == {"Signing", "Delivering"}
    assert (first.status.message, second.status.message) == ("MailUnavailable", "")
    assert all(span.start_time_unix_nano <= span.end_time_unix_nano for span in trace)
    facts = {each.key: each.value.string_value for each in root.attributes}
    assert (facts["pdfjob.job"], facts["pdfjob.correlation_id"]) == (spell.job.name, told["correlationID"])


def test_each_log_line_is_json_and_those_about_a_job_say_which(spell):
    lines = [json.loads(line) for line in read_logs(spell.platform).splitlines()]
    ours, status = [line for line in lines if line.get("job") == spell.job.name], spell.job.status
    assert {line["event"] for line in ours} >= {"request", "job moved", "attempt began", "attempt ended"}
    last = {
        "subject": spell.job.subject,
        "correlation_id": status["correlationID"],
        "attempt": 2,
        "phase": "Completed",
        "policy_version": status["policyVersion"],
        "digest": status["artifact"]["sha256"],
    }
    assert all(last.keys() <= line.keys() for line in ours)
    assert any(last.items() <= line.items() for line in ours)


def test_no_signal_holds_personal_data(spell, collector):
    platform, prometheus, on_call = spell.platform, spell.prometheus, person(spell.platform, "on-call")
    jobs = platform.api("GET", "pdfjobs")["items"]
    wait_for(lambda: b"InvalidData" in b"".join(collector.bodies("/v1/traces")), PATIENCE)
    signals = {
        "statuses": jobs,
        "events": platform.api("GET", "events"),
        "metrics": prometheus.get("series", **{"match[]": '{__name__=~".+"}'}),
        "alerts": prometheus.get("alerts"),
        "spans": collector.bodies("/v1/traces"),
        "logs": read_logs(platform),
        "why": [on_call.pdfjob("why", job["metadata"]["name"]) for job in jobs],
    }
    for name, signal in signals.items():
        text = str(signal).lower()
        assert "provider" in text or "invaliddata" in text, f"the {name} were not collected"
        assert [secret for secret in PERSONAL if secret.lower() in text] == [], name
