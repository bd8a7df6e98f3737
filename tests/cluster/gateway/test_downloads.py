"""No byte leaves without valid evidence, by a token or by a link."""

import base64
import hashlib
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.gateway.callers import problem
from tests.cluster.platform import SYSTEM
from tests.waiting import wait_for


def linked(caller, job, **query):
    answer = caller.request("POST", f"{job}/links", params=query)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_a_download_has_an_etag_and_its_evidence_names_it(caller):
    job = caller.finished()
    answer, evidence = caller.get(f"{job}/artifact"), caller.get(f"{job}/evidence")
    digest = json.loads(base64.b64decode(evidence.json()["payload"]))["subject"][0]["digest"]["sha256"]
    assert (hashlib.sha256(answer.content).hexdigest(), answer.headers["ETag"]) == (digest, f'"{digest}"')
    for tags, status in (f'"{digest}"', 304), (f'"other", W/"{digest}"', 304), ('"other"', 200):
        again = caller.get(f"{job}/artifact", {"If-None-Match": tags})
        assert (again.status_code, bool(again.content)) == (status, status == 200)
    assert caller.get(f"{job}/artifact", {"Range": "bytes=0-9"}).content == answer.content
    assert caller.request("HEAD", f"{job}/artifact").status_code == 405
    assert problem(caller.get("/jobs/absent/artifact")) == (404, "JobMissing")


@pytest.mark.parametrize(("folder", "reason"), [("artifacts", "ArtifactAltered"), ("evidence", "EvidenceInvalid")])
def test_what_was_altered_in_the_store_leaves_by_no_route(platform, caller, folder, reason):
    subject = platform.unique("web")
    job = caller.finished(subject=subject)
    link, (path,) = linked(caller, job), platform.job(job.rpartition("/")[2]).stored(folder)
    original = path.read_bytes()
    path.write_bytes(original[:200] + bytes([original[200] ^ 1]) + original[201:])
    cached = {"If-None-Match": f'"{link["sha256"]}"'}
    answers = [caller.get(f"{job}/artifact", cached), caller.get(link["url"]), caller.submit(subject=subject)]
    answers += [caller.request("POST", f"{job}/links"), caller.get(link["url"], {"Range": "bytes=0-9"})]
    path.write_bytes(original)
    assert set(map(problem, answers)) == {(500, reason)}


def test_a_link_needs_no_token_and_outlives_its_job_but_not_its_time(platform, caller):
    job, anyone = caller.finished(), caller.replace(token=None)
    link, brief = linked(caller, job, ttl="60m"), linked(caller, job, ttl="1ms")
    assert datetime.fromisoformat(link["expiresAt"]) <= datetime.now(UTC) + timedelta(minutes=5, seconds=1)
    platform.api("DELETE", "pdfjobs")
    assert hashlib.sha256(anyone.get(link["url"]).content).hexdigest() == link["sha256"]
    assert problem(anyone.get(brief["url"])) == (410, "LinkExpired")


def test_a_link_that_was_changed_is_refused(caller):
    ours, theirs = (linked(caller, caller.finished(), ttl="1ms")["url"].rpartition("/")[2] for _ in range(2))
    text, seal = ours.split(".")
    prolonged = json.loads(base64.urlsafe_b64decode(text + "==")) | {"expires": 2**40}
    prolonged = base64.urlsafe_b64encode(json.dumps(prolonged).encode()).decode().rstrip("=")
    for token in f"{prolonged}.{seal}", f"{theirs.split('.')[0]}.{seal}", ours[:-1], text, "é":
        assert problem(caller.replace(token=None).get(f"/links/{token}")) == (403, "LinkInvalid")


@pytest.mark.parametrize("reason", ["Withdrawn", "PolicyRevoked", "KeyRevoked"])
def test_an_erasure_or_a_revocation_ends_links_downloads_and_the_cache(platform, caller, pdfjob, reason):
    request = {"subject": platform.unique("web"), "policy": platform.policy(allow=[reason])}
    if reason == "KeyRevoked":
        key = pdfjob("keys rotate").stdout.split()[-1].rstrip(".")

        def signed_by_the_new_key():
            request["subject"] = platform.unique("web")
            return platform.job(caller.finished(**request).rpartition("/")[2]).predicate()["keyID"] == key

        wait_for(signed_by_the_new_key)
    job = caller.finished(name=platform.unique("named"), **request)
    link = linked(caller, job)
    assert caller.get(link["url"]).ok
    if reason == "Withdrawn":
        pdfjob(f"erase --subject {request['subject']}")
    else:
        pdfjob(f"keys revoke {key}" if reason == "KeyRevoked" else f"policy revoke {request['policy']}")
    cached = {"If-None-Match": f'"{link["sha256"]}"'}
    answers = [caller.get(link["url"], cached), caller.get(f"{job}/artifact"), caller.request("POST", f"{job}/links")]
    assert set(map(problem, [*answers, caller.submit(**request)])) == {(410, reason)}
    if reason == "KeyRevoked":
        pdfjob(f"reissue --subject {request['subject']}")
        wait_for(lambda: caller.submit(**request).status_code == 200)
        assert problem(caller.get(link["url"])) == (410, "LinkSuperseded")


def test_the_log_has_no_personal_data_token_or_link(platform, caller):
    job = caller.finished(emailTo="marisol@example.com", terms="Marisol Quintero", filename="Marisol.json")
    url = linked(caller, job)["url"]
    for path in url, f"{url}/x", f"{url}x", "/jobs/Marisol", "/v1/namespaces/Marisol/jobs/a", "/v1/Marisol?Marisol":
        caller.get(path)
    caller.submit(subject="Marisol Quintero")
    caller.request("POST", "/jobs", {"Content-Type": "multipart/form-data; boundary=b"}, data="--b\r\nMarisol Q\r\n")
    (pod,) = platform.pods(SYSTEM, "app.kubernetes.io/component=gateway")
    log = wait_for(lambda: "MalformedBody" in (log := platform.cluster.logs(pod["metadata"]["name"], SYSTEM)) and log)
    assert job.rpartition("/")[2] in log
    assert [each for each in ("marisol", caller.token[-30:], url[-30:]) if each.lower() in log.lower()] == []
