"""The cluster's own servers. Each is a detached process, known by a record in the cluster's folder.

Nothing supervises them: one that is stopped stays so until it is started again, on the same ports and data.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import psutil

from pdfjob_cli.local.credentials import Credentials
from pdfjob_cli.local.folder import LOOPBACK, Folder, tail
from pdfjob_cli.local.programs import fetch

START_SECONDS = 120
#: All that a server or a Pod inherits. Anything else might reconfigure it, or point it at another cluster.
_INHERITED = ("HOME", "LANG", "PATH", "XDG_CACHE_HOME")
#: How this machine reaches the model hub.
_HUB = ("SSL_CERT_FILE", "SSL_CERT_DIR", "HF_ENDPOINT", "HF_HUB_")


def inherited_env() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in _INHERITED or name.startswith(_HUB)}


def _command(package: str, program: str, **flags: object) -> list[str]:
    """Build the command line of a conda-forge package's program."""
    return [str(fetch(package) / program), *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())]


def _etcd(folder: Folder) -> list[str]:
    tls = Credentials(folder)
    client, peer = (f"https://{LOOPBACK}:{folder.port(name)}" for name in ("etcd", "etcd-peer"))
    return _command(
        "etcd",
        "etcd",
        data_dir=folder.private("etcd"),
        logger="zap",
        enable_grpc_gateway="false",
        listen_client_urls=client,
        advertise_client_urls=client,
        listen_peer_urls=peer,
        initial_advertise_peer_urls=peer,
        initial_cluster=f"default={peer}",
        client_cert_auth="true",
        trusted_ca_file=tls.certificate,
        cert_file=tls.certificate,
        key_file=tls.key,
        peer_client_cert_auth="true",
        peer_trusted_ca_file=tls.certificate,
        peer_cert_file=tls.certificate,
        peer_key_file=tls.key,
    )


def etcd_snapshot_command(folder: Folder, snapshot: Path) -> list[str]:
    tls, endpoint = Credentials(folder), f"https://{LOOPBACK}:{folder.port('etcd')}"
    etcdctl = _command("etcd", "etcdctl", endpoints=endpoint, cacert=tls.certificate, cert=tls.certificate, key=tls.key)
    return [*etcdctl, "snapshot", "save", str(snapshot)]


def etcd_restore_command(folder: Folder, snapshot: Path, data: Path) -> list[str]:
    peer = f"https://{LOOPBACK}:{folder.port('etcd-peer')}"
    member = [f"--data-dir={data}", f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"]
    return [*_command("etcd", "etcdctl"), "snapshot", "restore", str(snapshot), *member]


def _api_server(folder: Folder) -> list[str]:
    tls = Credentials(folder)
    return _command(
        "kubernetes-server",
        "kube-apiserver",
        bind_address=LOOPBACK,
        advertise_address=LOOPBACK,
        secure_port=folder.port("kube-apiserver"),
        tls_cert_file=tls.certificate,
        tls_private_key_file=tls.key,
        etcd_servers=f"https://{LOOPBACK}:{folder.port('etcd')}",
        etcd_cafile=tls.certificate,
        etcd_certfile=tls.certificate,
        etcd_keyfile=tls.key,
        kubelet_certificate_authority=tls.certificate,
        kubelet_client_certificate=tls.certificate,
        kubelet_client_key=tls.key,
        authorization_mode="RBAC",
        token_auth_file=tls.users,
        service_account_issuer="https://kubernetes.default.svc",
        service_account_key_file=tls.token_key,
        service_account_signing_key_file=tls.token_key,
        service_cluster_ip_range="10.0.0.0/24",
        endpoint_reconciler_type="none",  # It refuses a loopback address.
        feature_gates="WatchList=false",  # It needs a newer etcd.
    )


def _controllers(folder: Folder) -> list[str]:
    return _command(
        "kubernetes-server",
        "kube-controller-manager",
        kubeconfig=folder.kubeconfig,
        secure_port=0,
        leader_elect="false",
        controllers="deployment,replicaset,garbagecollector,serviceaccount,namespace,clusterrole-aggregation",
    )


def _mailpit(folder: Folder) -> list[str]:
    return _command(
        "mailpit",
        "mailpit",
        listen=f"{LOOPBACK}:{folder.port('mailpit')}",
        smtp=f"{LOOPBACK}:{folder.port('smtp')}",
        database=folder.private("mail") / "mailpit.db",
        max=0,
        disable_version_check="true",
        smtp_disable_rdns="true",
        block_remote_css_and_fonts="true",
    )


def _node(folder: Folder) -> list[str]:
    return [sys.executable, "-P", "-m", "pdfjob_cli.local.node", str(folder.root)]


@dataclass(frozen=True)
class Component:
    name: str
    command: Callable[[Folder], list[str]]
    ports: tuple[str, ...]
    grace_seconds: float
    """How long it gets between SIGTERM and SIGKILL."""

    def process(self, folder: Folder) -> psutil.Process | None:
        """Find the component's process, if it runs."""
        with suppress(FileNotFoundError, ProcessLookupError, psutil.NoSuchProcess):
            record = (folder.root / "pids" / self.name).read_text()
            process = psutil.Process(int(record.split()[0]))
            if _identify(process) == record and _is_alive(process):
                return process
        return None

    def start(self, folder: Folder) -> None:
        if self.process(folder):
            return
        with folder.log(self.name).open("ab") as log:
            started = subprocess.Popen(
                self.command(folder),
                env=inherited_env(),
                cwd=folder.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        started.returncode = 0  # It is meant to outlive this object, which would otherwise warn.
        (folder.private("pids") / self.name).write_text(_identify(psutil.Process(started.pid)))

    def wait(self, folder: Folder, ready: Callable[[], bool] = lambda: True) -> None:
        """Return once it listens on its ports and `ready` holds."""
        deadline = time.monotonic() + START_SECONDS
        while not (all(_is_listening(folder.port(name)) for name in self.ports) and ready()):
            if not self.process(folder) or time.monotonic() > deadline:
                raise click.ClickException(f"{self.name} did not start. {tail(folder.log(self.name))}")
            time.sleep(0.05)

    def stop(self, folder: Folder) -> None:
        """End the process and all that it started, with SIGKILL after the grace period."""
        process = self.process(folder)
        if not process:
            return
        family = [process]
        with suppress(psutil.NoSuchProcess):
            family += process.children(recursive=True)
            process.terminate()
            process.resume()  # One that was frozen would not see the signal.
        _wait_gone([process], self.grace_seconds)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        _wait_gone(family, 30)
        with suppress(ChildProcessError):  # It is our child only if this process started it.
            os.waitpid(process.pid, 0)


def _identify(process: psutil.Process) -> str:
    """Name a process by its ID and its start time since boot, because an ID alone can be used again."""
    stat = Path(f"/proc/{process.pid}/stat").read_text()
    start_time = stat.rpartition(")")[2].split()[19]  # Field 22 in proc(5). The name before it may hold spaces.
    return f"{process.pid} {start_time}"


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A leader thread shows as a zombie while the other threads still hold the ports.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False


def _wait_gone(processes: list[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


#: In the order in which they start.
COMPONENTS = {
    each.name: each
    for each in (
        Component("mailpit", _mailpit, ("mailpit", "smtp"), 5),
        Component("etcd", _etcd, ("etcd",), 5),
        # It holds no state, and would spend a minute waiting for watches to end.
        Component("kube-apiserver", _api_server, ("kube-apiserver",), 0),
        Component("kube-controller-manager", _controllers, (), 0),
        Component("node", _node, ("node",), 10),
    )
}
