"""From a Pod's spec to a command line, an environment and files.

A process cannot be given mounts, so each volume is a folder somewhere else, and a mount's path is rewritten
wherever the command or a variable names it.
"""

import base64
import math
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil

from pdfjob_cli.local.components import inherited_env
from pdfjob_cli.local.credentials import Credentials
from pdfjob_cli.local.node.api import NodeApi
from pdfjob_cli.local.programs import fetch

_TOKEN_MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN_SECONDS = 365 * 86400  # It is never renewed, and dies with its Pod.
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


class Missing(Exception):
    """Something that the Pod needs is not there yet."""


class Unsupported(Exception):
    """The Pod asks for something that only a real node has."""


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Expand Kubernetes' `$(NAME)`. An unknown name stays as it is, and `$$` is one dollar sign."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda at: "$" if at[1] is None else variables.get(at[1], at[0]), text)


def quantity(text: str) -> Decimal:
    """Parse an amount such as `500m` or `4Gi`. The official client can too, but takes over a second to import."""
    number = text.rstrip("numkKMGTPEi")
    suffix = text.removeprefix(number)
    if suffix.endswith("i"):
        return Decimal(number) * (1 << _POWERS_OF_TWO[suffix])
    return Decimal(number).scaleb(_POWERS_OF_TEN[suffix])


def relocate(text: str, mounts: Mapping[str, Path]) -> str:
    """Rewrite a path under a mount that is all of `text`, or follows `=` or `file://`."""
    for mount in sorted(mounts, key=len, reverse=True):
        if found := re.search(rf"(^|=|file://){re.escape(mount.rstrip('/'))}(?=/|$)", text):
            place = quote(str(mounts[mount])) if found[1] == "file://" else str(mounts[mount])
            return text[: found.end(1)] + place + text[found.end() :]
    return text


@dataclass(frozen=True)
class Launch:
    api: NodeApi
    credentials: Credentials
    pod: Any
    home: Path
    """Holds the Pod's volumes, and is its working folder."""

    @property
    def _container(self) -> Any:
        return self.pod["spec"]["containers"][0]

    async def prepare(self) -> tuple[list[str], dict[str, str]]:
        """Write the Pod's files, and return its command and environment."""
        spec, container = self.pod["spec"], self._container
        if len(spec["containers"]) > 1 or "initContainers" in spec or "command" not in container:
            raise Unsupported("the local cluster runs only Pods that have one container, with a command")
        self.home.mkdir(exist_ok=True)
        # The Python environment stands in for the image.
        path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        image = inherited_env() | {"PATH": path, "HOSTNAME": self.pod["metadata"]["name"], "PYTHONUNBUFFERED": "1"}
        image["TESSDATA_PREFIX"] = str(fetch("tesseract").parent / "share" / "tessdata")
        mounts = {}
        for mount in container.get("volumeMounts", ()):
            if mount["mountPath"] == _TOKEN_MOUNT:
                image["KUBECONFIG"] = str(await self._kubeconfig())
            else:
                mounts[mount["mountPath"]] = await self._mount(mount)
        variables = await self._variables()
        command = [
            relocate(expand(word, variables), mounts) for word in container["command"] + container.get("args", [])
        ]
        return command, image | {name: relocate(value, mounts) for name, value in variables.items()}

    async def _kubeconfig(self) -> Path:
        """Write a kubeconfig with a token that is bound to the Pod."""
        metadata, account = self.pod["metadata"], self.pod["spec"]["serviceAccountName"]
        bound = {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]}
        answer = await self.api.call(
            "POST",
            f"namespaces/{metadata['namespace']}/serviceaccounts/{account}/token",
            {"spec": {"boundObjectRef": bound, "expirationSeconds": _TOKEN_SECONDS}},
        )
        if not answer:
            raise Missing(f"no token for serviceaccounts/{account}")
        path = self.home / ".kubeconfig"
        path.write_text(self.credentials.kubeconfig(answer["status"]["token"], metadata["namespace"]))
        return path

    async def _mount(self, mount: Any) -> Path:
        """Prepare a volume, and return the path that stands in for its mount."""
        volume = next(each for each in self.pod["spec"]["volumes"] if each["name"] == mount["name"])
        root = Path(volume["hostPath"]["path"]) if "hostPath" in volume else self.home / volume["name"]
        if "secret" in volume:
            await self._project(root, "secrets", volume["secret"] | {"name": volume["secret"]["secretName"]})
        elif "configMap" in volume:
            await self._project(root, "configmaps", volume["configMap"])
        elif "emptyDir" not in volume and "hostPath" not in volume:
            raise Unsupported(
                f"volume {volume['name']}: the local cluster has emptyDir, hostPath, secret and configMap"
            )
        place: Path = root / mount.get("subPath", "")
        with suppress(FileExistsError):  # It may be a file.
            place.mkdir(parents=True)  # noqa: ASYNC240
        return place

    async def _project(self, root: Path, plural: str, source: Any) -> None:
        """Write a Secret's or ConfigMap's keys as files."""
        data = await self._data(plural, source)
        for item in source.get("items") or [{"key": key, "path": key} for key in data]:
            if item["key"] in data:
                (root / item["path"]).parent.mkdir(parents=True, exist_ok=True)
                (root / item["path"]).write_bytes(data[item["key"]])
            elif not source.get("optional"):
                raise Missing(f"{plural}/{source['name']} has no key {item['key']}")

    async def _data(self, plural: str, source: Any) -> dict[str, bytes]:
        """Read and decode a Secret's or ConfigMap's keys."""
        found = await self.api.call("GET", f"namespaces/{self.pod['metadata']['namespace']}/{plural}/{source['name']}")
        if not found and not source.get("optional"):
            raise Missing(f"{plural}/{source['name']} not found")
        data, binary = (found or {}).get("data", {}), (found or {}).get("binaryData", {})
        text, encoded = ({}, data) if plural == "secrets" else (data, binary)
        return {k: v.encode() for k, v in text.items()} | {k: base64.b64decode(v) for k, v in encoded.items()}

    async def _variables(self) -> dict[str, str]:
        """Resolve the container's `envFrom` and `env`."""
        variables: dict[str, str] = {}
        for source in self._container.get("envFrom", ()):
            plural, field = ("secrets", "secretRef") if "secretRef" in source else ("configmaps", "configMapRef")
            data = await self._data(plural, source[field])
            variables |= {source.get("prefix", "") + key: os.fsdecode(value) for key, value in data.items()}
        for entry in self._container.get("env", ()):
            if "valueFrom" not in entry:
                variables[entry["name"]] = expand(entry.get("value", ""), variables)
            elif (value := await self._value(entry["valueFrom"])) is not None:
                variables[entry["name"]] = value
        return variables

    async def _value(self, origin: Any) -> str | None:
        """Resolve a `valueFrom`. Returns None for an optional key that is missing."""
        match origin:
            case {"fieldRef": {"fieldPath": path}}:
                # Such as `metadata.name`, or `metadata.labels['key']`.
                section, field, key = re.split(r"\.|\['", path.removesuffix("']") + ".", maxsplit=2)
                value = self.pod[section].get(field, {})
                return str(value.get(key.removesuffix("."), "") if key else value)
            case {"resourceFieldRef": reference}:
                return str(self._resource(reference))
            case {"secretKeyRef": reference} | {"configMapKeyRef": reference}:
                plural = "secrets" if "secretKeyRef" in origin else "configmaps"
                content = (await self._data(plural, reference)).get(reference["key"])
                if content is None and not reference.get("optional"):
                    raise Missing(f"{plural}/{reference['name']} has no key {reference['key']}")
                return None if content is None else os.fsdecode(content)
        raise Unsupported(f"the local cluster has no {', '.join(origin)}")

    def _resource(self, reference: Any) -> int:
        """Resolve a `resourceFieldRef`. Without a limit, the machine's own size counts, as on a kubelet."""
        bound, name = reference["resource"].split(".", 1)
        machine = {"cpu": os.cpu_count(), "memory": psutil.virtual_memory().total} if bound == "limits" else {}
        amount = self._container["resources"].get(bound, {}).get(name, machine.get(name, 0))
        return math.ceil(quantity(str(amount)) / (quantity(reference.get("divisor", "1")) or 1))
