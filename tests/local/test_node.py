"""The stand-in for the kubelet, on a control plane without the chart."""

import json
import os
import signal
import smtplib
import socket
import ssl
import time
from contextlib import suppress
from pathlib import Path

import click
import psutil
import pytest

from pdfjob_cli.local.cluster import Cluster
from pdfjob_cli.local.credentials import Credentials
from tests.local.looking import PUPPET, get, http, processes_in, runs
from tests.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.slow]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("node")) as cluster:
        cluster.start()
        wait_for(lambda: get(cluster, "serviceaccounts")["items"])
        yield cluster


def create(cluster, kind, name, **fields):
    manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name}}} | fields
    cluster.kubectl("create", "-f", "-", stdin=json.dumps(manifest))


def probe(path, failures=2):
    timing = {"periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": failures}
    return {"httpGet": {"path": path, "port": "http"}} | timing


def field(name, path):
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


class Pod:
    def __init__(self, cluster, name, *, spec=None, env=(), **container):
        self.cluster, self.name = cluster, name
        self.port = cluster.folder.port("puppets")
        puppet = {
            "name": "main",
            "image": "none",
            "command": ["python", str(PUPPET)],
            "ports": [{"name": "http", "containerPort": self.port}],
            "env": [field("PDFJOB_HOST", "status.podIP"), {"name": "PDFJOB_PORT", "value": str(self.port)}, *env],
            "readinessProbe": probe("/ready"),
        }
        create(cluster, "Pod", name, spec={"containers": [puppet | container]} | (spec or {}))

    def read(self):
        return get(self.cluster, "pod", self.name)

    def container(self):
        return self.read()["status"].get("containerStatuses", [{"state": {}}])[0]

    def until_ready(self, restarts=0):
        wait_for(lambda: self.container().items() >= {"ready": True, "restartCount": restarts}.items())
        return self

    def pid(self):
        return int(self.read()["metadata"]["annotations"]["local.pdfjob.dev/pid"])

    def ask(self, path="/"):
        return json.loads(http(f"http://{self.read()['status']['podIP']}:{self.port}{path}"))

    def delete(self, *flags):
        self.cluster.kubectl("delete", "pod", self.name, "--wait=false", *flags)

    def exists(self):
        return f"pod/{self.name}" in self.cluster.kubectl("get", "pods", "-o", "name").split()


def test_a_pod_gets_its_environment_and_nothing_of_the_hosts(cluster):
    create(cluster, "Secret", "vars", stringData={"TOKEN": "sécret"})
    create(cluster, "ConfigMap", "vars", data={"COLOUR": "blue", "SIZE": "large"})
    pod = Pod(
        cluster,
        "env",
        args=["$(GREETING)"],
        resources={"limits": {"cpu": "1500m", "memory": "1Gi"}},
        envFrom=[
            {"configMapRef": {"name": "vars"}},
            {"secretRef": {"name": "vars"}, "prefix": "S_"},
            {"secretRef": {"name": "absent", "optional": True}},
        ],
        env=[
            {"name": "SIZE", "value": "small"},
            field("APP", "metadata.labels['app']"),
            field("NAME", "metadata.name"),
            {"name": "GREETING", "value": "$(COLOUR) $(NAME) $$(NAME)"},
            {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "vars", "key": "TOKEN"}}},
            {"name": "NO_KEY", "valueFrom": {"secretKeyRef": {"name": "vars", "key": "absent", "optional": True}}},
            {"name": "MILLIS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1m"}}},
            {"name": "CORES", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
            {"name": "BYTES", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}},
        ],
    )
    seen = pod.until_ready().ask()
    expected = {"COLOUR": "blue", "SIZE": "small", "S_TOKEN": "sécret", "KEY": "sécret", "APP": "env"}
    assert seen["env"].items() >= (expected | {"MILLIS": "1500", "CORES": "2", "BYTES": str(2**30)}).items()
    assert seen["argv"] == ["blue env $(NAME)"]
    assert not {"NO_KEY", "PYTEST_VERSION"} & set(seen["env"])


def test_volumes_wait_for_their_source_outlast_a_restart_and_go_with_the_pod(cluster, tmp_path):
    volumes = [
        {"name": "scratch", "emptyDir": {}},
        {"name": "host", "hostPath": {"path": str(tmp_path)}},
        {"name": "secret", "secret": {"secretName": "late", "items": [{"key": "a", "path": "in/b"}]}},
        {"name": "config", "configMap": {"name": "files"}},
    ]
    parts = {"host": {"subPath": "tenant"}, "config": {"subPath": "one"}}
    names = [each["name"] for each in volumes]
    create(cluster, "ConfigMap", "files", binaryData={"one": "/wA="})
    pod = Pod(
        cluster,
        "volumes",
        spec={"volumes": volumes},
        volumeMounts=[{"name": name, "mountPath": f"/mnt/{name}"} | parts.get(name, {}) for name in names],
        env=[{"name": name, "value": f"/mnt/{name}"} for name in names],
    )
    wait_for(lambda: pod.container()["state"].get("waiting", {}).get("message") == "secrets/late not found")
    create(cluster, "Secret", "late", stringData={"a": "text"})

    env = pod.until_ready().ask()["env"]
    assert Path(env["secret"], "in/b").read_text() == "text"
    assert Path(env["config"]).read_bytes() == b"\xff\x00"
    assert Path(env["host"]).samefile(tmp_path / "tenant")
    note = Path(env["scratch"], "note")
    note.touch()
    os.kill(pod.pid(), signal.SIGKILL)
    pod.until_ready(restarts=1)
    assert note.exists()
    pod.delete()
    wait_for(lambda: not pod.exists())
    assert not note.exists()
    assert (tmp_path / "tenant").exists()


def test_the_token_is_the_service_accounts_and_names_the_pod(cluster):
    kubeconfig = Pod(cluster, "token").until_ready().ask()["env"]["KUBECONFIG"]
    user = json.loads(cluster.kubectl("auth", "whoami", "-o", "json", "--kubeconfig", kubeconfig))["status"]["userInfo"]
    assert user["username"] == "system:serviceaccount:default:default"
    assert user["extra"]["authentication.kubernetes.io/pod-name"] == ["token"]
    with pytest.raises(click.ClickException, match="Forbidden"):
        cluster.kubectl("get", "secrets", "--kubeconfig", kubeconfig)


def test_a_killed_process_takes_its_children_along_and_is_restarted(cluster):
    pod = Pod(cluster, "killed").until_ready()
    first, child = pod.pid(), pod.ask("/spawn")
    os.kill(first, signal.SIGKILL)

    pod.until_ready(restarts=1)
    assert pod.container()["lastState"]["terminated"].items() >= {"exitCode": 137, "reason": "Error"}.items()
    assert pod.pid() != first
    assert not psutil.pid_exists(child)
    assert cluster.logs("killed") == cluster.kubectl("logs", "killed") == "started\nstarted\n"
    assert cluster.kubectl("logs", "killed", "--tail=1") == "started\n"


def test_a_container_is_killed_whole_when_its_processes_together_pass_the_memory_limit(cluster):
    limited = {"resources": {"limits": {"memory": "180Mi"}}}
    frugal, greedy = Pod(cluster, "frugal", **limited), Pod(cluster, "greedy", **limited)
    # Pages of a file can be reclaimed, and those that forks share count once.
    spared = [frugal.until_ready().ask(path) for path in ("/hog/file", "/hog/file", "/hog/forked")]
    first = greedy.until_ready().ask("/hog/private")
    assert runs(first)

    with suppress(TypeError):  # It may be killed before it answers.
        greedy.ask("/hog/private")
    ended = greedy.until_ready(restarts=1).container()["lastState"]["terminated"]
    assert (ended["reason"], ended["exitCode"]) == ("OOMKilled", 137)
    assert not runs(first)
    assert all(map(runs, spared))
    frugal.delete()


def test_a_failed_liveness_probe_restarts_the_process(cluster):
    pod = Pod(cluster, "sick", startupProbe=probe("/", failures=30), livenessProbe=probe("/alive"))
    pod.until_ready().ask("/toggle/alive")
    assert pod.until_ready(restarts=1).container()["lastState"]["terminated"]["exitCode"] == 143


def test_a_service_leads_only_to_a_ready_pod(cluster):
    create(cluster, "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "http"}]})
    pod = Pod(cluster, "web").until_ready()
    wait_for(lambda: cluster.folder.has_service("default", "web"))
    url = f"http://127.0.0.1:{cluster.folder.service_port('default', 'web')}/"
    assert json.loads(http(url))["env"]["HOSTNAME"] == "web"

    pod.ask("/toggle/ready")
    wait_for(lambda: not pod.container()["ready"])
    assert http(url) is None
    pod.ask("/toggle/ready")
    pod.until_ready()
    assert http(url)


@pytest.mark.parametrize("flags", [["--grace-period=2"], ["--grace-period=0", "--force"]], ids=["graceful", "forced"])
def test_deletion_sends_sigterm_once_and_sigkill_after_the_grace_period(cluster, flags):
    pod = Pod(cluster, f"stubborn-{len(flags)}", args=["--stubborn"]).until_ready()
    pid, began = pod.pid(), time.monotonic()
    pod.delete(*flags)
    wait_for(lambda: not runs(pid))
    assert time.monotonic() - began >= 2
    assert cluster.logs(pod.name) == "started\nignored SIGTERM\n"
    wait_for(lambda: not pod.exists())


@pytest.mark.parametrize(("code", "phase"), [(0, "Succeeded"), (3, "Failed")])
def test_a_pod_that_is_never_restarted_ends_with_its_process(cluster, code, phase):
    pod = Pod(cluster, f"once-{code}", command=["sh", "-c", f"exit {code}"], spec={"restartPolicy": "Never"})
    wait_for(lambda: pod.read()["status"]["phase"] == phase)
    assert pod.container()["state"]["terminated"]["exitCode"] == code
    assert "local.pdfjob.dev/pid" not in pod.read()["metadata"].get("annotations", {})


@pytest.mark.parametrize(
    ("name", "container", "message"),
    [
        ("no-program", {"command": ["no-such-program"]}, "no-such-program"),
        ("no-command", {"command": None}, "with a command"),
        ("exec-probe", {"livenessProbe": {"exec": {"command": ["true"]}}}, "only httpGet and tcpSocket"),
    ],
)
def test_a_pod_that_cannot_run_here_says_why(cluster, name, container, message):
    pod = Pod(cluster, name, **container)
    assert message in wait_for(lambda: pod.container()["state"].get("waiting", {}).get("message"))
    pod.delete()
    wait_for(lambda: not pod.exists())


def test_pods_outlast_the_api_server_and_the_node_catches_up(cluster):
    steady, victim = Pod(cluster, "steady"), Pod(cluster, "victim")
    pids = steady.until_ready().pid(), victim.until_ready().pid()

    server = cluster.pid("kube-apiserver")
    os.kill(server, signal.SIGSTOP)
    os.kill(pids[1], signal.SIGKILL)
    wait_for(lambda: not psutil.pid_exists(pids[1]))
    os.kill(server, signal.SIGCONT)
    pid = victim.until_ready(restarts=1).pid()

    cluster.stop("kube-apiserver")
    os.kill(pid, signal.SIGKILL)
    cluster.restart("kube-apiserver")
    victim.until_ready(restarts=2)
    Pod(cluster, "newcomer").until_ready()
    assert steady.pid() == pids[0]
    assert "apiserver_request_total" in cluster.api_metrics()


def test_a_restore_of_etcd_takes_the_cluster_back_under_running_pods(cluster, tmp_path):
    kept, restarted, deleted = (Pod(cluster, f"{name}-since") for name in ("kept", "restarted", "deleted"))
    pids = [pod.until_ready().pid() for pod in (kept, restarted, deleted)]
    cluster.snapshot_etcd(tmp_path / "snapshot")
    os.kill(pids[1], signal.SIGKILL)
    deleted.delete()
    created = Pod(cluster, "created-since").until_ready()
    later, version = created.pid(), created.read()["metadata"]["resourceVersion"]
    second = restarted.until_ready(restarts=1).pid()
    wait_for(lambda: not deleted.exists())

    (tmp_path / "damaged").write_bytes(b"not a snapshot")
    with pytest.raises(click.ClickException):
        cluster.restore_etcd(tmp_path / "damaged")
    assert created.exists()

    cluster.restore_etcd(tmp_path / "snapshot")
    assert int(kept.read()["metadata"]["resourceVersion"]) < int(version)
    assert not created.exists()
    wait_for(lambda: not runs(later))
    assert restarted.until_ready(restarts=1).pid() == second
    assert runs(deleted.until_ready(restarts=1).pid())
    assert kept.pid() == pids[0]


def test_deleting_a_namespace_ends_its_pods_even_one_that_is_restarting(cluster):
    create(cluster, "Namespace", "doomed")
    wait_for(lambda: get(cluster, "serviceaccounts", "--namespace=doomed")["items"])
    for name, command in (("sleeper", ["sleep", "600"]), ("crasher", ["false"])):
        cluster.kubectl("run", name, "--namespace=doomed", "--image=none", "--command", "--", *command)
    sleeper = wait_for(lambda: get(cluster, "pod", "sleeper", "--namespace=doomed")["metadata"].get("annotations"))

    cluster.kubectl("delete", "namespace", "doomed", "--timeout=120s")
    assert not runs(int(sleeper["local.pdfjob.dev/pid"]))


def test_mail_outlasts_a_restart(cluster):
    with smtplib.SMTP("127.0.0.1", cluster.folder.port("smtp"), local_hostname="localhost") as smtp:
        smtp.sendmail("a@example.com", ["b@example.com"], "Subject: kept\r\n\r\nHello")
    cluster.restart("mailpit")
    inbox = json.loads(http(cluster.env()["MAILPIT_URL"] + "/api/v1/messages"))
    assert [each["Subject"] for each in inbox["messages"]] == ["kept"]


def test_every_server_listens_on_loopback_only(cluster):
    sockets = [each for process in processes_in(cluster.folder.root) for each in process.net_connections()]
    addresses = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert len(addresses) >= 6
    assert all(address.startswith("127.") for address in addresses)


@pytest.mark.parametrize("port", ["etcd", "etcd-peer", "node"])
def test_etcd_and_the_node_answer_only_with_the_client_certificate(cluster, port):
    def answer(context):
        plain = socket.create_connection(("127.0.0.1", cluster.folder.port(port)), timeout=10)
        try:
            with context.wrap_socket(plain, server_hostname="127.0.0.1") as tls:
                tls.sendall(b"GET /version HTTP/1.0\r\n\r\n")
                return tls.recv(4)
        except (ssl.SSLError, ConnectionError):
            return b""

    credentials = Credentials(cluster.folder)
    assert answer(credentials.tls()) == b"HTTP"
    assert answer(ssl.create_default_context(cafile=credentials.certificate)) == b""


def test_pods_die_with_the_node_and_are_removed_when_it_is_back(cluster):
    pod = Pod(cluster, "lost").until_ready()
    pid = pod.pid()
    os.kill(cluster.pid("node"), signal.SIGKILL)
    wait_for(lambda: not runs(pid))
    cluster.restart("node")
    assert not pod.exists()


def test_down_ends_frozen_and_stubborn_processes_and_start_finds_new_ports(cluster):
    child = Pod(cluster, "last", args=["--stubborn"]).until_ready().ask("/spawn")
    os.kill(cluster.pid("kube-apiserver"), signal.SIGSTOP)
    cluster.down()
    assert processes_in(cluster.folder.root) == []
    assert not runs(child)

    with socket.create_server(("127.0.0.1", cluster.folder.port("kube-apiserver"))):
        cluster.start()
        assert get(cluster, "serviceaccounts")["items"]
