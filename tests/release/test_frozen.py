"""What each release stored and named still opens and works. `freeze.py` makes the fixtures."""

import json
import shutil

import pytest

import pdfjob
from pdfjob.resources.policy import Rules
from pdfjob_cli.local.release import CHART
from pdfjob_documents.work import TRANSFORM_VERSION
from tests.release.freeze import FROZEN, fetched, names, running
from tests.waiting import wait_for

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module", params=sorted(FROZEN.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


def frozen(release, name):
    return json.loads((release / f"{name}.json").read_text())


def unplaced(body):
    """The API server gives a restored resource a new UID."""
    return body | {"metadata": {key: value for key, value in body["metadata"].items() if key != "uid"}}


@pytest.fixture(scope="module")
def platform(release, tmp_path_factory):
    """Today's code on that release's store and resources, as after a restore from a backup."""
    resources, folder = frozen(release, "resources"), tmp_path_factory.mktemp("frozen")
    shutil.copytree(release / "store", folder / "store", ignore=shutil.ignore_patterns("inputs"))
    with running(folder) as platform:
        # Beside a used store the operator makes no keys. The fixtures keep no signing key, so it counts as lost.
        platform.api("POST", "configmaps", {"metadata": {"name": "pdfjob-trust"}, "data": resources["trust"]})
        platform.pdfjob("keys", "rotate")
        operator = ("--namespace=pdfjob-system", "scale", "deployment/pdfjob-operator")
        platform.cluster.kubectl(*operator, "--replicas=0")
        wait_for(lambda: not any("operator" in pod["metadata"]["name"] for pod in platform.pods("pdfjob-system", "")))
        for plural in ("redactionpolicies", "pdfworkerpools", "secrets", "pdfjobs"):
            for body in resources[plural]:
                restore(platform, release, plural, body)
        platform.cluster.kubectl(*operator, "--replicas=1")
        wait_for(lambda: platform.metric("pdfjob_operator_leader"), 120)
        yield platform


def restore(platform, release, plural, body):
    path = f"{plural}/{body['metadata']['name']}"
    if platform.api.request("GET", path).ok:
        made = platform.api("PATCH", path, {"spec": body["spec"]}, fieldValidation="Strict")
    else:
        made = platform.api("POST", plural, unplaced(body), fieldValidation="Strict")
    assert holds(made.get("spec"), body.get("spec"))
    if plural == "pdfjobs":
        old, new = body["metadata"]["uid"], made["metadata"]["uid"]
        for inputs in release.glob(f"store/default/inputs/{old}.*"):
            (folder := platform.cluster.store / "default/inputs").mkdir(exist_ok=True)
            # An upgrade keeps a job's UID, so its snapshot is made to name the new one, in its key and its header.
            content = inputs.read_bytes().replace(f'"uid":"{old}"'.encode(), f'"uid":"{new}"'.encode(), 1)
            (folder / inputs.name.replace(old, new)).write_bytes(content)
        status = body["status"] | {"observedGeneration": made["metadata"]["generation"]}
        stored = platform.api("PATCH", f"{path}/status", {"status": status}, fieldValidation="Strict")["status"]
        assert holds(stored, status)  # The API server adds the defaults of newer fields.


def holds(now, then):
    """Whether all that was there still is. More may have come."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return isinstance(now, list) and all(any(holds(each, value) for each in now) for value in then)
    return now == then


def without_prose(value):
    if isinstance(value, dict):
        prose = {"description", "summary", "title", "version"}
        return {key: without_prose(each) for key, each in value.items() if not (key in prose and isinstance(each, str))}
    return list(map(without_prose, value)) if isinstance(value, list) else value


def job_of(platform, release, subject):
    bodies = (body for body in frozen(release, "resources")["pdfjobs"] if body["spec"]["subject"] == subject)
    return platform.job(next(bodies)["metadata"]["name"])


def again(platform, job):
    return platform.apply(job.body["spec"], name=f"again-{job.name}")


def mail_to(platform, address):
    inbox = fetched(f"{platform.env['MAILPIT_URL']}/api/v1/messages").json()["messages"]
    return [message for message in inbox if message["To"][0]["Address"] == address]


def test_an_audit_tells_all_that_it_told(platform, release):
    for subject, told in frozen(release, "audits").items():
        assert holds(json.loads(platform.pdfjob("audit", "--subject", subject, "-o", "json")), told), subject


def test_a_pdf_is_served_and_verifies_under_the_old_key(platform, release, tmp_path):
    platform.pdfjob("download", job_of(platform, release, "sent").name, "-o", pdf := tmp_path / "old.pdf")
    evidence = pdf.with_name("old.pdf.evidence.json").read_bytes()
    assert pdfjob.verify(pdf.read_bytes(), evidence, (release / "keys.pem").read_bytes())["subjectID"] == "sent"


def test_an_email_that_was_sent_is_not_sent_again(platform, release):
    first = job_of(platform, release, "sent")
    assert again(platform, first).ends("Completed")["delivery"]["key"] == first.status["delivery"]["key"]
    assert mail_to(platform, "sent@example.com") == []


def test_a_job_that_was_waiting_goes_on_from_its_stored_inputs(platform, release):
    job = job_of(platform, release, "waiting")
    before = job.status
    job.edit(suspend=False)
    after = job.ends("Completed")
    # Today's bytes are filed under the ID that today's release gives these inputs, and the email keeps its key.
    assert before["workID"] != after["workID"] == job.predicate()["workID"] == job.manifests()[-1]["intake"]["workID"]
    assert [path.stem for path in job.stored("evidence")] == [after["workID"]]
    assert job.predicate()["transformVersion"] == after["transform"]["version"] == TRANSFORM_VERSION
    assert after["delivery"]["key"] == before["delivery"]["key"]
    assert len(mail_to(platform, "waiting@example.com")) == 1


def test_an_erasure_and_a_hold_stand(platform, release):
    again(platform, job_of(platform, release, "erased")).ends("Failed", "Withdrawn")
    assert "hold" in platform.pdfjob("erase", "--subject", "sent", exits=1)
    other_work = job_of(platform, release, "erased").body["spec"] | {"policyRef": {"name": "careful"}}
    platform.apply(other_work, name="other-policy").ends("Failed", "Withdrawn")


def test_a_policy_keeps_its_version(platform, release):
    for body in frozen(release, "resources")["redactionpolicies"]:
        stored = platform.api("GET", f"redactionpolicies/{body['metadata']['name']}")["spec"]
        assert Rules.model_validate(stored).version == body["status"]["version"]


def test_every_name_and_route_is_kept(platform, release):
    now = names(platform)
    for kind, then in frozen(release, "names").items():
        assert set(then) - set(now[kind]) == set(), kind
    routes = fetched(f"{platform.env['PDFJOB_URL']}/openapi.json").json()
    assert holds(routes, without_prose(frozen(release, "openapi")))


def test_the_chart_takes_the_values(platform, release):
    assert "kind: Deployment" in platform.cluster.helm("template", str(CHART), f"--values={release / 'values.yaml'}")
