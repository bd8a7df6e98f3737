"""The informer against the real API server: a watch that is silent, and one that is refused."""

import contextlib
import json

import pytest

from pdfjob.kube.api import CONFIG_MAPS, Api
from pdfjob.kube.informer import Informer
from tests.cluster.platform import PATIENCE
from tests.waiting import wait_for


@pytest.fixture
async def unwatched(platform):
    """An informer whose watch never runs, the names that it has reported, and a function that makes one more object."""
    label, held = platform.unique("informed"), set()

    def make():
        name = platform.unique("seen")
        return platform.api("POST", "configmaps", {"metadata": {"name": name, "labels": {label: "true"}}})

    def add(body):
        held.add(body["metadata"]["name"])

    async with Api.connect(str(platform.cluster.kubeconfig)) as api:
        yield Informer(api, CONFIG_MAPS, "default", add, lambda _, name: held.remove(name), labels=label), held, make


async def test_what_was_deleted_while_the_watch_was_down_does_not_linger(platform, unwatched):
    informer, held, make = unwatched
    gone, kept = make(), make()
    informer.handle_event("ADDED", gone)
    informer.handle_event("ADDED", kept)
    platform.api("DELETE", f"configmaps/{gone['metadata']['name']}")
    await informer.resync()
    assert held == {kept["metadata"]["name"]}


async def test_a_watch_is_dead_once_it_keeps_missing_changes_and_not_while_it_is_only_quiet(unwatched):
    informer, held, make = unwatched
    for _ in range(4):
        await informer.resync()
    for count in (1, 2, 3):
        assert not informer.watch_is_dead
        make()
        await informer.resync()
        assert len(held) == count
    assert informer.watch_is_dead
    informer.handle_event("ADDED", make())
    assert not informer.watch_is_dead


@contextlib.contextmanager
def watch_forbidden(platform, role, resource):
    """Take the verb `watch` from the Role's rule for that resource, and give it back afterwards."""

    def set_rules(rules):
        platform.cluster.kubectl("patch", "role", role, "--type=merge", f"--patch={json.dumps({'rules': rules})}")

    def without_watch(rule):
        return rule | {"verbs": [verb for verb in rule["verbs"] if verb != "watch"]}

    rules = json.loads(platform.cluster.kubectl("get", "role", role, "--output=json"))["rules"]
    set_rules([without_watch(rule) if resource in rule["resources"] else rule for rule in rules])
    try:
        yield
    finally:
        set_rules(rules)


def test_a_program_that_may_not_watch_says_so_and_is_not_ready_and_such_a_worker_gets_no_job(platform):
    def find_pod(namespace, component):
        (pod,) = platform.pods(namespace, f"app.kubernetes.io/component={component}")
        return pod

    def read_containers():
        return [find_pod(*program)["status"]["containerStatuses"][0] for program in programs]

    def until_ready(is_ready):
        wait_for(lambda: {each["ready"] for each in read_containers()} == {is_ready}, PATIENCE)

    programs = {
        ("default", "worker"): "cannot watch jobs",
        ("pdfjob-system", "gateway"): "cannot watch jobs",
        ("pdfjob-system", "operator"): "cannot watch deployments",
    }
    until_ready(True)
    restarts = [each["restartCount"] for each in read_containers()]
    with (
        watch_forbidden(platform, "pdfjob-worker", "pdfjobs"),
        watch_forbidden(platform, "pdfjob-gateway", "pdfjobs"),
        watch_forbidden(platform, "pdfjob-operator", "deployments"),
    ):
        until_ready(False)
        for (namespace, component), event in programs.items():
            lines = platform.cluster.logs(find_pod(namespace, component)["metadata"]["name"], namespace).splitlines()
            assert any(event in line and "403" in line for line in lines), component
        wait_for(lambda: platform.pool()["status"]["slots"] == 0, PATIENCE)
        job = platform.submit()
        job.until(phase="Queued", attempt=0)
    assert job.ends("Completed")["attempt"] == 1
    until_ready(True)
    assert [each["restartCount"] for each in read_containers()] == restarts
