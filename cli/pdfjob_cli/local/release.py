"""The chart's release on a local cluster: its values, and what it means for it to be ready."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pdfjob_cli.local.folder import LOOPBACK, Folder, is_free
from pdfjob_documents.detect.models.folder import models_folder

NAME = "pdfjob"
NAMESPACE = "pdfjob-system"
SELECTOR = f"app.kubernetes.io/instance={NAME}"

_PACKAGED = Path(__file__).with_name("chart")
CHART = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[3] / "charts" / "pdfjob"


def write_values(folder: Folder) -> Path:
    """Write the chart's values for this cluster, and return the file's path."""
    store = folder.private("store")
    values: dict[str, Any] = {
        "tenants": [{"namespace": "default"}],  # Here, and not only in the chart, so that `--set` can add to the list.
        "operator": {"replicas": 1},
        "gateway": {"replicas": 1, "url": f"http://{LOOPBACK}:{folder.service_port(NAMESPACE, f'{NAME}-gateway')}"},
        "pools": {"default": {"maxReplicas": 3}},
        # Mounted at its own path, so that one URL serves the Pods and the command line.
        "store": {"url": store.as_uri(), "volume": {"hostPath": {"path": str(store)}}},
        "modelDir": str(models_folder()),  # One download serves every Pod and the command line.
        "mail": {"host": LOOPBACK, "port": folder.port("smtp"), "security": "None", "from": "pdfjob@example.com"},
        "runbookBaseURL": f"http://{LOOPBACK}:{folder.service_port(NAMESPACE, f'{NAME}-operator')}/runbooks",
    }
    # Each Pod has an address of its own, but a server that listens on every address takes the port from all.
    if not is_free(8080, "127.255.255.254"):
        values["port"] = folder.port("pods")
    if not is_free(8081, "127.255.255.254"):
        values["gateway"]["port"] = folder.port("gateway-pods")
    path = folder.private("helm") / "values.json"
    path.write_text(json.dumps(values, indent=2, ensure_ascii=False), encoding="utf-8")
    return path


def find_tenants(settings: Sequence[str]) -> set[str]:
    """Find the namespaces that these `--set` values enrol."""
    return set(re.findall(r"(?:^|,)tenants\[\d+\]\.namespace=([-a-z0-9]+)(?=,|$)", ",".join(settings)))


def list_awaited(listing: Callable[[str], list[Any]]) -> Iterator[str]:
    """Yield what must still happen before a job can run. `listing` gives the release's objects under an API path."""
    pods = listing("api/v1/pods")
    replicas = {}
    for deployment in listing("apis/apps/v1/deployments"):
        metadata = deployment["metadata"]
        replicas[metadata["namespace"], metadata["name"]] = deployment["spec"]["replicas"]
        if not _is_rolled_out(deployment, pods):
            yield f"the Pods of {metadata['name']}"
    for pool in listing("apis/pdfjob.dev/v1/pdfworkerpools"):
        metadata, status = pool["metadata"], pool["status"]
        wanted = replicas.get((metadata["namespace"], pool["spec"]["scaleTargetRef"]["name"]))
        if wanted and not status["readyReplicas"]:
            yield f"a worker in the pool {metadata['name']}"
    configs = {
        (each["metadata"]["namespace"], each["metadata"]["name"]): each.get("data", {})
        for each in listing("api/v1/configmaps")
    }
    for (namespace, name), data in configs.items():
        # A tenant that brings its own keys may do so later.
        is_keyed_by_operator = name == "pdfjob" and data.get("keySecret") == "pdfjob-keys"
        if is_keyed_by_operator and not configs.get((namespace, "pdfjob-trust")):
            yield f"the keys of {namespace}"


def _is_rolled_out(deployment: Any, pods: list[Any]) -> bool:
    """Say whether a Deployment is ready, by its Pods too: after a restart, its status may count Pods that are gone."""
    metadata, spec, status = deployment["metadata"], deployment["spec"], deployment["status"]
    ready = [
        pod
        for pod in pods
        if pod["metadata"]["namespace"] == metadata["namespace"]
        and pod["metadata"]["labels"].items() >= spec["selector"]["matchLabels"].items()
        and "deletionTimestamp" not in pod["metadata"]
        and any(container["ready"] for container in pod["status"].get("containerStatuses", ()))
    ]
    return bool(
        status.get("observedGeneration") == metadata["generation"]
        and status.get("updatedReplicas", 0) == status.get("replicas", 0)
        and len(ready) >= spec["replicas"]
    )


def find_trouble(pod: Any) -> str | None:
    """Say why this Pod will never be ready, or return None if it still may be."""
    for container in pod["status"].get("containerStatuses", ()):
        waiting = container["state"].get("waiting")
        if waiting and waiting["reason"].startswith("CreateContainer"):
            return str(waiting["message"])
        if waiting and container["restartCount"] >= 2:  # One exit may be a race with the rest of the release.
            return "it keeps exiting"
    return None
