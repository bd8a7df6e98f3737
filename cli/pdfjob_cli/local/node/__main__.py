"""The node's process. It takes every Pod, and its Pods do not outlive it."""

import asyncio
import logging
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from pdfjob_cli.local.credentials import Credentials
from pdfjob_cli.local.folder import LOOPBACK, Folder
from pdfjob_cli.local.node import logs
from pdfjob_cli.local.node.api import NodeApi
from pdfjob_cli.local.node.pod import NODE, POD_FILES, Pod, remove
from pdfjob_cli.local.node.processes import ProcessTable
from pdfjob_cli.local.node.services import Services

#: What a Pod gets between SIGTERM and SIGKILL when it is deleted by force, as from the kubelet, and at shutdown.
_FORCED_GRACE, _SHUTDOWN_GRACE = 2, 5


class Node:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._api = NodeApi(Credentials(folder))
        self._processes = ProcessTable()
        self._tasks = asyncio.TaskGroup()
        self._pods: dict[str, Pod] = {}
        self._stopping = False

    async def run(self) -> None:
        async with self._api.session, self._tasks:
            await self._register()
            services = Services(self._folder, self._pods, self._tasks)
            listing = await self._api.call("GET", "services")
            services.sync({each["metadata"]["uid"]: each for each in listing["items"]})
            self._tasks.create_task(self._api.follow("pods", self._sync, self._prepare_resync))
            self._tasks.create_task(self._processes.enforce_memory_limits())
            self._tasks.create_task(self._api.follow("services", services.sync))
            await logs.serve(self._folder, self._pods)  # Last: its open port says that the node is ready.

    async def shut_down(self) -> None:
        self._stopping = True
        for pod in self._pods.values():
            pod.end(_SHUTDOWN_GRACE)
        await asyncio.gather(*(pod.process.exit_code for pod in self._pods.values() if pod.process))

    async def _register(self) -> None:
        """Create the Node, and remove the Pods of an earlier run: they died with it, as on a machine that was lost."""
        for pod in (await self._api.call("GET", f"pods?fieldSelector=spec.nodeName={NODE}"))["items"]:
            await remove(self._api, pod)
        shutil.rmtree(self._folder.private(POD_FILES))
        status = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._folder.port("node")}},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        await self._api.call("POST", "nodes", {"metadata": {"name": NODE}})
        await self._api.call("PATCH", f"nodes/{NODE}/status", {"status": status})

    def _prepare_resync(self) -> None:
        """Assume that etcd was restored while the watch was down: statuses went back, and removed Pods are there."""
        for uid, pod in list(self._pods.items()):
            if pod.removed:
                del self._pods[uid]
            else:
                pod.publish_again()

    def _sync(self, manifests: dict[str, Any]) -> None:
        """Start each Pod that is new, and end each that is deleted."""
        if self._stopping:
            return
        for uid in self._pods.keys() - manifests.keys():
            self._pods.pop(uid).end(_FORCED_GRACE)
        for uid, manifest in manifests.items():
            if manifest["spec"].get("nodeName", NODE) != NODE:
                continue
            if uid not in self._pods:
                self._pods[uid] = Pod(manifest, self._api, self._folder, self._processes)
                self._tasks.create_task(self._pods[uid].run())
            self._pods[uid].manifest = manifest
            if "deletionTimestamp" in manifest["metadata"]:
                self._pods[uid].end(manifest["metadata"].get("deletionGracePeriodSeconds") or _FORCED_GRACE)


async def main(folder: Folder) -> None:
    node = Node(folder)
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    running = asyncio.create_task(node.run())
    running.add_done_callback(lambda _: terminated.set())
    await terminated.wait()
    await node.shut_down()
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    asyncio.run(main(Folder(Path(sys.argv[1]))))
