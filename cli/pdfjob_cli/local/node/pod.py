"""One Pod, from its binding to its removal.

Its process never waits for the API server, except to start: signals and probes go on through an outage, and a
separate task writes the latest status once it can.
"""

import asyncio
import hashlib
import logging
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pdfjob_cli.local.credentials import Credentials
from pdfjob_cli.local.folder import LOOPBACK, Folder
from pdfjob_cli.local.node import probes
from pdfjob_cli.local.node.api import NodeApi
from pdfjob_cli.local.node.launch import Launch, Missing, Unsupported, quantity
from pdfjob_cli.local.node.processes import PodProcess, ProcessTable

log = logging.getLogger(__name__)

NODE = "local"
PID_ANNOTATION = "local.pdfjob.dev/pid"
POD_FILES = "pod-files"
_FIRST_BACKOFF, _LAST_BACKOFF = 0.5, 10.0


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def path_of(pod: Any) -> str:
    return f"namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


async def remove(api: NodeApi, pod: Any) -> None:
    await api.call("DELETE", path_of(pod), {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}})


class Pod:
    def __init__(self, manifest: Any, api: NodeApi, folder: Folder, processes: ProcessTable) -> None:
        self.manifest = manifest
        self.container = manifest["spec"]["containers"][0]
        self.ready = self.removed = False
        self.process: PodProcess | None = None
        self._api, self._folder, self._processes = api, folder, processes
        self._uid: str = manifest["metadata"]["uid"]
        digest = hashlib.sha256(self._uid.encode()).digest()
        self.address = f"127.{1 + digest[0] % 254}.{digest[1]}.{1 + digest[2] % 254}"
        self._home = folder.private(POD_FILES) / self._uid[:13]  # Short, as the paths of sockets in it must be.
        self._created = self._ready_since = _now()
        self._phase = "Pending"
        # A Pod that a restore of etcd has brought back has run before.
        self._starts = sum(each["restartCount"] + 1 for each in manifest["status"].get("containerStatuses", ()))
        self._state: dict[str, Any] = {"waiting": {"reason": "ContainerCreating"}}
        self._last_state: dict[str, Any] = {}
        self._changed = asyncio.Event()
        self._ending = asyncio.Event()

    @property
    def serving(self) -> bool:
        return self.ready and not self._ending.is_set()

    def end(self, grace_seconds: float) -> None:
        """Send SIGTERM once, and SIGKILL at the earliest time that any call asked for."""
        if self.process and self._ending.is_set():
            self.process.kill_after(grace_seconds)
        elif self.process:
            self.process.stop(grace_seconds)
        self._ending.set()

    def publish_again(self) -> None:
        """Write the status again, although it has not changed here."""
        self._changed.set()

    async def run(self) -> None:
        await self._bind()
        publisher = asyncio.create_task(self._keep_publishing())
        try:
            await self._keep_running()
            await self._ending.wait()
        finally:
            publisher.cancel()
            shutil.rmtree(self._home, ignore_errors=True)
        await self._publish()
        await remove(self._api, self.manifest)
        self.removed = True

    async def _bind(self) -> None:
        if "nodeName" not in self.manifest["spec"]:
            named = {"name": self.manifest["metadata"]["name"], "uid": self._uid}
            await self._api.call(
                "POST", f"{path_of(self.manifest)}/binding", {"metadata": named, "target": {"name": NODE}}
            )

    async def _keep_running(self) -> None:
        """Run the process, and start it again with a back-off as the restart policy says."""
        backoff = _FIRST_BACKOFF
        while not self._ending.is_set():
            began = time.monotonic()
            if await self._run_once():
                code = self._state["terminated"]["exitCode"]
                policy = self.manifest["spec"]["restartPolicy"]
                if self._ending.is_set() or policy == "Never" or (policy == "OnFailure" and code == 0):
                    self._phase = "Failed" if code else "Succeeded"
                    return
                if time.monotonic() - began > _LAST_BACKOFF:
                    backoff = _FIRST_BACKOFF
                self._last_state = self._state
                self._wait("CrashLoopBackOff", f"back-off {backoff:g}s restarting the container")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ending.wait(), backoff)
            backoff = min(backoff * 2, _LAST_BACKOFF)

    async def _run_once(self) -> bool:
        """Start the process and wait for its end. Returns False if it could not be started."""
        try:
            process = self.process = await self._start()
        except Missing as missing:
            self._wait("CreateContainerConfigError", str(missing))
            return False
        except (Unsupported, OSError, ValueError) as error:
            self._wait("CreateContainerError", str(error))
            return False
        self._starts += 1
        self._phase, self._state = "Running", {"running": {"startedAt": (started := _now())}}
        self._changed.set()
        watchdog = asyncio.create_task(self._probe(process))
        code = await asyncio.shield(process.exit_code)
        watchdog.cancel()
        self.process = None
        if process.oom_killed:
            log.info("OOMKilled %s, process %d", path_of(self.manifest), process.pid)
        reason = "Error" if code else "Completed"
        ended = {"exitCode": code, "reason": "OOMKilled" if process.oom_killed else reason, "startedAt": started}
        self._state = {"terminated": ended | {"finishedAt": _now()}}
        self._set_ready(False)
        self._changed.set()
        return True

    async def _start(self) -> PodProcess:
        if not probes.are_supported(self.container):
            raise Unsupported("the local cluster has only httpGet and tcpSocket probes")
        placed = self.manifest | {"spec": self.manifest["spec"] | {"nodeName": NODE}, "status": self._status()}
        command, env = await Launch(self._api, Credentials(self._folder), placed, self._home).prepare()
        if self._ending.is_set():
            raise Missing("the Pod is being deleted")
        log_file = self._folder.pod_log(placed["metadata"]["namespace"], placed["metadata"]["name"])
        limit = self.container["resources"].get("limits", {}).get("memory")
        return self._processes.start(command, env, self._home, log_file, int(quantity(limit)) if limit else None)

    async def _probe(self, process: PodProcess) -> None:
        """Run the probes, and stop the process when they fail."""
        await probes.Prober(self.container, self.address).run(self._set_ready)
        self._set_ready(False)
        if not self._ending.is_set():
            process.stop(self.manifest["spec"]["terminationGracePeriodSeconds"])

    def _wait(self, reason: str, message: str) -> None:
        self._state = {"waiting": {"reason": reason, "message": message}}
        self._changed.set()

    def _set_ready(self, ready: bool) -> None:
        if ready != self.ready:
            self.ready, self._ready_since = ready, _now()
            self._changed.set()

    async def _keep_publishing(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            await self._bind()  # A restore of etcd can undo the binding too.
            await self._publish()

    async def _publish(self) -> None:
        annotations = {PID_ANNOTATION: str(self.process.pid) if self.process else None}
        patch = {"metadata": {"uid": self._uid, "annotations": annotations}, "status": self._status()}
        await self._api.call("PATCH", f"{path_of(self.manifest)}/status", patch)

    def _status(self) -> dict[str, Any]:
        placed = {"status": "True", "lastTransitionTime": self._created}
        ready = {"status": str(self.ready), "lastTransitionTime": self._ready_since}
        conditions = {"PodScheduled": placed, "Initialized": placed, "ContainersReady": ready, "Ready": ready}
        container = {
            "name": self.container["name"],
            "image": self.container["image"],
            "imageID": "",
            "ready": self.ready,
            "started": self.process is not None,
            "restartCount": max(self._starts - 1, 0),
            "state": self._state,
            "lastState": self._last_state,
        }
        return {
            "phase": self._phase,
            "hostIP": LOOPBACK,
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "startTime": self._created,
            "conditions": [{"type": name} | condition for name, condition in conditions.items()],
            "containerStatuses": [container],
        }
