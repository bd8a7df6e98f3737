"""Two tenants on S3, under the `restricted` Pod Security level, through an upgrade, a removal and a tenant's end."""

import pytest
import requests
import yaml
from obstore.exceptions import BaseError

from pdfjob_cli.local import release
from tests.chaos.rig import running
from tests.cluster.platform import PATIENCE, SYSTEM, receipt
from tests.s3 import credentials_of
from tests.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.slow, pytest.mark.timeout(600)]
TENANTS = ("default", "rentals")
EACH_WAY = pytest.mark.parametrize(("mine", "theirs"), [TENANTS, TENANTS[::-1]])


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    settings = "operator.replicas=1,pools.default.maxReplicas=1,pools.default.terminationGracePeriodSeconds=12"
    with running(tmp_path_factory.mktemp("tenants"), settings, "retention.inputs=7", tenants=TENANTS) as rig:
        yield rig


@pytest.fixture(scope="module")
def done(rig):
    """The same order in each tenant, completed, and another that waits with its inputs."""
    jobs = {tenant: rig.submit(subject="same", to="same@example.com", namespace=tenant) for tenant in TENANTS}
    for tenant, job in jobs.items():
        job.ends("Completed")
        rig.submit(suspend=True, namespace=tenant).until(phase="Queued")
    return jobs


def keys_in(bucket):
    return {each["path"] for chunk in bucket.list() for each in chunk}


def emails_to(rig, address):
    url = f"{rig.env['MAILPIT_URL']}/api/v1/search"
    return requests.get(url, {"query": f"to:{address}"}, proxies={"http": ""}).json()["messages_count"]


def worker_env(rig, tenant):
    return next(
        env for each in rig.processes("worker").values() if (env := each.environ())["PDFJOB_NAMESPACE"] == tenant
    )


def test_the_same_order_in_two_tenants_shares_nothing(rig, done):
    first, second = (job.status for job in done.values())
    assert first["workID"] != second["workID"]
    assert first["input"]["digest"] != second["input"]["digest"]
    assert ("duplicateOf" in first, "duplicateOf" in second, emails_to(rig, "same@example.com")) == (False, False, 2)


def test_one_tenants_keys_do_not_vouch_for_the_others_result(rig, done, tmp_path):
    pdf, keys = tmp_path / "a.pdf", tmp_path / "keys.pem"
    rig.pdfjob("download", done["rentals"].name, "-n", "rentals", "-o", pdf)
    for tenant, exits in (("rentals", 0), ("default", 1)):
        keys.write_text(rig.pdfjob("keys", "export", "-n", tenant))
        rig.pdfjob("verify", pdf, "--evidence", f"{pdf}.evidence.json", "--keys", keys, exits=exits)


@EACH_WAY
def test_a_workers_token_reads_no_job_input_or_key_of_the_other(rig, done, mine, theirs):
    with open(worker_env(rig, mine)["KUBECONFIG"]) as file:  # noqa: PTH123
        token = {"Authorization": f"Bearer {yaml.safe_load(file)['users'][0]['user']['token']}"}
    assert rig.api.request("GET", "secrets/pdfjob-keys", namespace=mine, headers=token).ok
    for path in ("secrets/pdfjob-keys", "secrets/s3", f"secrets/{done[theirs].name}", "pdfjobs"):
        assert rig.api.request("GET", path, namespace=theirs, headers=token).status_code == 403


@EACH_WAY
def test_a_workers_store_credentials_reach_no_input_or_result_of_the_other(rig, done, mine, theirs):
    credentials = {name: worker_env(rig, mine)[name] for name in credentials_of(mine)}
    assert keys_in(rig.bucket(mine, credentials))
    stored, foreign = keys_in(rig.bucket(theirs)), rig.bucket(theirs, credentials)
    for folder in ("inputs", "artifacts", "evidence", "manifests"):
        with pytest.raises(BaseError, match="403"):
            foreign.get(next(key for key in stored if key.startswith(folder)))
    with pytest.raises(BaseError, match="403"):
        keys_in(foreign)


@EACH_WAY
def test_a_job_cannot_name_the_others_inputs(rig, done, mine, theirs):
    rig.bucket(theirs).put(f"inbox/of-{theirs}.json", receipt())
    spec = {"subject": "s", "template": {"builtin": "receipt"}}
    for source in (
        {"secretKeyRef": {"name": done[theirs].name, "key": "source"}},
        {"object": {"key": f"of-{theirs}.json"}},
    ):
        rig.apply(spec | {"sources": [source]}, namespace=mine).until(phase="Received", reason="InputMissing")
    with pytest.raises(AssertionError, match="relative path"):
        rig.apply(spec | {"sources": [{"object": {"key": f"../../{theirs}/inbox/of-{theirs}.json"}}]}, namespace=mine)


def test_an_upgrade_with_jobs_in_flight_loses_none(rig):
    before = {name for program in ("operator", "worker") for name in rig.processes(program)}
    (rig.traps / "hang").touch()
    hanging = rig.arm("worker hanging", None)
    jobs = [rig.submit(receipt(note="hang-the-child"), to="upgraded-0@example.com", maxAttempts=1)]
    hanging()
    (rig.traps / "hang").unlink()
    jobs += [rig.submit(to=f"upgraded-{number}@example.com", maxAttempts=1) for number in range(1, 8)]
    assert jobs[0].status["lease"]["holder"] in before
    rig.cluster.up("image.tag=next")
    for number, job in enumerate(jobs):
        job.ends("Completed")
        assert emails_to(rig, f"upgraded-{number}@example.com") == 1
    assert jobs[0].status["attempt"] > 1
    wait_for(lambda: not before & {*rig.processes("operator"), *rig.processes("worker")}, PATIENCE)


def test_an_uninstall_deletes_no_job_or_record_and_an_install_goes_on_from_there(rig, done):
    def state():
        jobs = {
            job["metadata"]["uid"] for each in TENANTS for job in rig.api("GET", "pdfjobs", namespace=each)["items"]
        }
        return jobs | {key for key in keys_in(rig.bucket(None)) if "/unchecked/" not in key and "/scratch/" not in key}

    waiting = rig.submit(to="waiting@example.com", suspend=True)
    waiting.until(phase="Queued")
    before = state()
    rig.cluster.helm("uninstall", release.NAME, f"--namespace={SYSTEM}")
    wait_for(lambda: not rig.processes("operator") and not rig.processes("worker"), PATIENCE)
    assert state() >= before
    waiting.edit(suspend=False)
    rig.cluster.up()
    waiting.ends("Completed")
    assert rig.again(done["default"]).ends("Completed")["delivery"]["state"] == "AlreadySent"
    assert (emails_to(rig, "waiting@example.com"), emails_to(rig, "same@example.com")) == (1, 2)


def test_a_deleted_tenant_stops_no_other_and_its_records_can_still_be_audited_and_erased(rig, done):
    def programs():
        return {name: each.pid for program in ("operator", "gateway") for name, each in rig.processes(program).items()}

    rig.cluster.kubectl("delete", "namespace", "rentals")
    before = programs()
    rig.cluster.kubectl("delete", "pods", "--all", f"--namespace={SYSTEM}", "--grace-period=1")
    rig.cluster.kubectl("wait", "pods", "--all", f"--namespace={SYSTEM}", "--for=condition=Ready", "--timeout=5m")
    running = programs()
    assert (len(running), before.keys() & running.keys()) == (2, set())
    rig.submit().ends("Completed")
    assert rig.metric("pdfjob_jobs", namespace="default") is not None

    assert "signature valid" in rig.pdfjob("audit", "-n", "rentals", "--subject=same")
    rig.pdfjob("erase", "-n", "rentals", "--subject=same")
    assert "Mark erase" in rig.pdfjob("audit", "-n", "rentals", "--subject=same")
    assert not [key for key in keys_in(rig.bucket("rentals")) if key.startswith("artifacts/same/")]
    assert "not among the chart's tenants" in rig.pdfjob("audit", "-n", "never", "--subject=same", exits=1)

    only_default = '--set-json=tenants=[{"namespace": "default"}]'
    rig.cluster.helm(
        "upgrade", release.NAME, str(release.CHART), f"--namespace={SYSTEM}", "--reuse-values", only_default
    )
    wait_for(lambda: all("tenant removed" in rig.cluster.logs(name, SYSTEM) for name in running), PATIENCE)
    assert programs() == running
