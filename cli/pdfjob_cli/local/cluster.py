"""A local cluster, as the command line, the tests and the benchmarks drive it.

A `Cluster` holds nothing but its folder's path, so one made in another process drives the same cluster.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import click

from pdfjob_cli.local import release
from pdfjob_cli.local.components import COMPONENTS, etcd_restore_command, etcd_snapshot_command, inherited_env
from pdfjob_cli.local.credentials import Credentials
from pdfjob_cli.local.folder import LOOPBACK, Folder, tail
from pdfjob_cli.local.locks import locked
from pdfjob_cli.local.programs import fetch

PACKAGES = ("etcd", "kubernetes-server", "kubernetes-client", "kubernetes-helm", "mailpit", "tesseract")
READY_SECONDS = 180
_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager")


def _was_overtaken(complaint: str) -> bool:
    """Say whether Helm failed before its time-out, because the operator scaled a pool just as the wait ended."""
    return "not ready. status: InProgress" in complaint and "deadline exceeded" not in complaint


class Cluster:
    """A local cluster. As a context manager it goes down on the way out, also after an `up` that failed."""

    def __init__(self, root: Path | str) -> None:
        self.folder = Folder(Path(root).expanduser().resolve())
        self.kubeconfig = self.folder.kubeconfig
        self.store = self.folder.root / "store"
        self._credentials = Credentials(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def up(self, *settings: str) -> None:
        """Start what is not running, install or upgrade the chart, and wait until it is ready.

        `settings` are Helm's `K=V`, on top of those of every earlier `up` that succeeded.
        """
        self.start()
        with locked(self.folder.root / "lock"):
            record = self.folder.private("helm") / "settings.json"
            earlier = json.loads(record.read_text()) if record.exists() else []
            combined = [each for each in earlier if each not in settings] + list(settings)
            for namespace in release.find_tenants(combined):
                manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
                self.kubectl("apply", "--server-side", "--filename=-", stdin=json.dumps(manifest))
            self._install(combined)
            record.write_text(json.dumps(combined))

    def start(self) -> None:
        """Start what is not running, and leave the chart alone."""
        if sys.platform != "linux":
            raise click.ClickException("The local cluster runs only on Linux.")
        for package in PACKAGES:
            fetch(package)
        with locked(self.folder.root / "lock"):
            if not any(map(self.pid, COMPONENTS)):
                self.folder.forget_busy_ports()
            self._credentials.ensure()
            for name in COMPONENTS:
                self._start(name)

    def down(self) -> None:
        """End every process. The data stays, for the next `up`."""
        if (self.folder.root / "lock").exists():
            with locked(self.folder.root / "lock"):
                for name in reversed(COMPONENTS):
                    self.stop(name)

    def env(self) -> dict[str, str]:
        """Return the variables that point a shell at this cluster."""
        tools = [str(fetch("kubernetes-client")), str(fetch("kubernetes-helm")), str(Path(sys.executable).parent)]
        env = {
            "KUBECONFIG": str(self.kubeconfig),
            "PATH": os.pathsep.join(dict.fromkeys([*tools, *os.get_exec_path()])),
            "MAILPIT_URL": f"http://{LOOPBACK}:{self.folder.port('mailpit')}",
        }
        for variable, service, path in (("PDFJOB_METRICS_URL", "operator", "/metrics"), ("PDFJOB_URL", "gateway", "")):
            name = f"{release.NAME}-{service}"
            if self.folder.has_service(release.NAMESPACE, name):
                env[variable] = f"http://{LOOPBACK}:{self.folder.service_port(release.NAMESPACE, name)}{path}"
        return env

    def pid(self, component: str) -> int | None:
        """Return the process ID of one of COMPONENTS, if it runs."""
        process = COMPONENTS[component].process(self.folder)
        return process.pid if process else None

    def stop(self, component: str) -> None:
        COMPONENTS[component].stop(self.folder)

    def restart(self, component: str) -> None:
        """Stop it if it runs, then start it with the same ports and data, and wait until it is ready."""
        self.stop(component)
        self._start(component)

    def snapshot_etcd(self, snapshot: Path) -> None:
        """Save the running etcd to a file."""
        self._run(etcd_snapshot_command(self.folder, snapshot))

    def restore_etcd(self, snapshot: Path) -> None:
        """Stop the control plane, put the snapshot in place of etcd's data, and start it again.

        Pods run on meanwhile. The revision is not bumped, so resource versions go back, and are then given out again.
        """
        restored = self.folder.root / "etcd-restored"
        shutil.rmtree(restored, ignore_errors=True)
        self._run(etcd_restore_command(self.folder, snapshot, restored))  # First, so that a bad file stops nothing.
        for name in reversed(_CONTROL_PLANE):
            self.stop(name)
        shutil.rmtree(self.folder.private("etcd"))
        restored.rename(self.folder.root / "etcd")
        for name in _CONTROL_PLANE:
            self._start(name)

    def logs(self, pod: str, namespace: str = "default") -> str:
        """Read all that a Pod has written, across restarts, even after it is deleted."""
        log = self.folder.pod_log(namespace, pod)
        return log.read_text(errors="replace") if log.exists() else ""

    def api_metrics(self) -> str:
        return self._get("/metrics")

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        return self._run([str(fetch("kubernetes-client") / "kubectl"), *arguments], stdin)

    def helm(self, *arguments: str) -> str:
        return self._run([str(fetch("kubernetes-helm") / "helm"), *arguments])

    def _run(self, command: list[str], stdin: str | None = None) -> str:
        done = subprocess.run(command, input=stdin or "", env=self._tool_env(), capture_output=True, text=True)
        if done.returncode:
            raise click.ClickException(done.stderr.strip())
        return done.stdout

    def _tool_env(self) -> dict[str, str]:
        home = {"HOME": str(self.folder.private("helm")), "XDG_CACHE_HOME": ""}
        return inherited_env() | home | {"KUBECONFIG": str(self.kubeconfig)}

    def _get(self, path: str) -> str:
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._credentials.tls())
        )
        opener.addheaders = [("Authorization", f"Bearer {self._credentials.admin_token}")]
        with opener.open(self._credentials.server + path, timeout=30) as response:
            return str(response.read().decode())

    def _start(self, name: str) -> None:
        COMPONENTS[name].start(self.folder)
        COMPONENTS[name].wait(self.folder, self._api_is_ready if name == "kube-apiserver" else lambda: True)

    def _api_is_ready(self) -> bool:
        try:
            return bool(self._get("/readyz") and self._get("/api/v1/namespaces/default"))
        except OSError:
            return False

    def _install(self, settings: Sequence[str], tries: int = 3) -> None:
        """Install or upgrade the chart with Helm, and wait until it is ready."""
        command = [
            *(str(fetch("kubernetes-helm") / "helm"), "upgrade", "--install", release.NAME, str(release.CHART)),
            *(f"--namespace={release.NAMESPACE}", "--create-namespace", "--force-conflicts"),
            *("--wait", f"--timeout={READY_SECONDS}s", "--values=-"),
            *(f"--set={each}" for each in settings),
        ]
        # An `up` that was killed leaves its revision pending, and Helm would refuse every later one.
        pending = "--selector=owner=helm,status in (pending-install,pending-upgrade)"
        self.kubectl("delete", "secrets", f"--namespace={release.NAMESPACE}", pending)
        known = {pod["metadata"]["uid"] for pod in self._list("api/v1/pods")}
        with release.write_values(self.folder).open() as values, tempfile.TemporaryFile("w+") as errors:
            helm = subprocess.Popen(
                command, env=self._tool_env(), stdin=values, stdout=subprocess.DEVNULL, stderr=errors
            )
            try:
                self._wait_for_release(helm, known)
            finally:
                helm.terminate()  # Helm then marks the release as failed, which the next `up` can upgrade.
                helm.wait()
            errors.seek(0)
            complaint = errors.read().strip()
        if helm.returncode and tries > 1 and _was_overtaken(complaint):
            self._install(settings, tries - 1)
        elif helm.returncode:
            raise click.ClickException(f"Helm could not install the chart.\n{complaint}")

    def _wait_for_release(self, helm: subprocess.Popen[bytes], known: set[str]) -> None:
        """Return when Helm has failed or all is ready. Give up early on a new Pod that will never be."""
        deadline = time.monotonic() + READY_SECONDS + 30  # Helm's own time-out, with its message, comes first.
        while not (status := helm.poll()):
            awaited = next(release.list_awaited(self._list), None) if status == 0 else "Helm"
            if not awaited:
                return
            for pod in self._list("api/v1/pods"):
                metadata = pod["metadata"]
                why = None if metadata["uid"] in known else release.find_trouble(pod)
                if why:
                    log = self.folder.pod_log(metadata["namespace"], metadata["name"])
                    ending = tail(log) if log.exists() else ""
                    raise click.ClickException(f"Pod {metadata['name']} does not start: {why}. {ending}".strip())
            if time.monotonic() > deadline:
                raise click.ClickException(f"Gave up waiting for {awaited}. See {self.folder.private('logs')}.")
            time.sleep(0.25)

    def _list(self, path: str) -> list[Any]:
        """List the release's objects under an API path."""
        return list(json.loads(self._get(f"/{path}?labelSelector={release.SELECTOR}"))["items"])
