"""Install, upgrade, rollback and uninstall, in namespaces that enforce the `restricted` Pod Security level."""

import json
import shutil

import pytest

from pdfjob_cli.local.release import CHART
from tests.local.looking import get

pytestmark = [pytest.mark.cluster, pytest.mark.slow]


def test_one_install_on_an_empty_cluster_brings_each_tenants_policy_and_pool(release):
    found = get(release.cluster, "redactionpolicies,pdfworkerpools", "--all-namespaces")["items"]
    assert {(each["kind"], each["metadata"]["namespace"]) for each in found} == {
        (kind, namespace) for kind in ("RedactionPolicy", "PdfWorkerPool") for namespace in ("default", "rentals")
    }
    assert not release.cluster.kubectl("get", "secret/pdfjob-keys", "configmap/pdfjob-trust", "--ignore-not-found")


def test_the_programs_get_the_values_as_they_were_written(release):
    listed = get(release.cluster, f"configmap/{release.env('system')['PDFJOB_RELEASE']}-tenants", "--namespace=system")
    assert json.loads(listed["data"]["tenants"]) == {"default": "", "rentals": "own-keys"}
    assert release.env("rentals")["PDFJOB_KEY_SECRET"] == "own-keys"
    env = release.env("default")
    assert env["PDFJOB_POD_UID"] == release.pod("default")["metadata"]["uid"]
    assert (env["PDFJOB_CPU_MILLIS"], env["PDFJOB_MEMORY_BYTES"]) == ("2000", str(7 * 2**30))
    assert {name: value for name, value in env.items() if "_MAIL_" in name} == {
        "PDFJOB_MAIL_BODY": json.loads(release.values.read_text())["mail"]["body"],
        "PDFJOB_MAIL_PASSWORD": "pa$$word",
    }


def test_nothing_that_was_made_at_run_time_is_lost_to_helm(release, tmp_path):
    cluster = release.cluster
    release.create_job("kept")
    # The first release rendered both key objects, empty, and its operator filled them.
    older = shutil.copytree(CHART, tmp_path / "older")
    kept = {"namespace": "default", "annotations": {"helm.sh/resource-policy": "keep"}}
    for kind, name in (("Secret", "pdfjob-keys"), ("ConfigMap", "pdfjob-trust")):
        rendered = {"apiVersion": "v1", "kind": kind, "metadata": kept | {"name": name}}
        (older / "templates" / f"{name}.yaml").write_text(json.dumps(rendered))
    release.deploy(chart=older)
    cluster.kubectl("patch", "secret/pdfjob-keys", "-p", '{"data": {"key": "a2V5"}}')
    cluster.kubectl("patch", "configmap/pdfjob-trust", "-p", '{"data": {"key": "public"}}')
    cluster.kubectl("patch", "pwp/default", "--type=merge", "-p", '{"spec": {"paused": {"delivery": true}}}')
    cluster.kubectl("scale", "deployment/acme-worker-default", "--replicas=0")

    def check_all_is_kept():
        names = ("secret/pdfjob-keys", "configmap/pdfjob-trust", "pwp/default", "pj/kept", "rpol/default")
        keys, trust, pool, _, _ = get(cluster, *names)["items"]
        assert (keys["data"], trust["data"]) == ({"key": "a2V5"}, {"key": "public"})
        assert pool["spec"]["paused"]["delivery"]

    newer = shutil.copytree(CHART, tmp_path / "chart")
    definition = newer / "definitions" / "pdfjobs.yaml"
    definition.write_text(definition.read_text().replace("name: In-Phase", "name: Waiting"))
    release.deploy("--set=pools.default.maxReplicas=7,defaultPolicy.detectors={ip}", chart=newer)
    check_all_is_kept()
    assert "Waiting" in cluster.kubectl("get", "crd/pdfjobs.pdfjob.dev", "-o", "jsonpath={..additionalPrinterColumns}")
    assert get(cluster, "pwp/default")["spec"]["maxReplicas"] == 7
    assert get(cluster, "rpol/default")["spec"]["detectors"] == ["ip"]
    assert get(cluster, "deployment/acme-worker-default")["spec"]["replicas"] == 0

    for revision in ("2", "1"):
        release.helm("rollback", "acme", revision)
        check_all_is_kept()
    release.helm("uninstall", "acme")
    assert get(cluster, "deployments,validatingadmissionpolicies", "--all-namespaces")["items"] == []
    check_all_is_kept()
    release.deploy()
    check_all_is_kept()
    assert "email" in get(cluster, "rpol/default")["spec"]["detectors"]
