"""The one client of the Kubernetes API: plain JSON in and out, over the official asyncio client.

A server that cannot be reached or is overloaded raises `Problem(API_UNAVAILABLE)`; one that says no raises `Refused`.
"""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote
from urllib.request import getproxies

import aiohttp
import yaml
from kubernetes.aio import client, config

from pdfjob.resources.meta import API_VERSION
from pdfjob.resources.reasons import Problem, Reason

Body = dict[str, Any]
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_WATCH_SECONDS = 10


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str

    def path(self, namespace: str, name: str = "", part: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"namespaces/{quote(namespace, safe='')}" if namespace else ""
        return "/" + "/".join(filter(None, (root, self.api_version, scope, self.plural, quote(name, safe=""), part)))


JOBS = Kind(API_VERSION, "PdfJob", "pdfjobs")
POLICIES = Kind(API_VERSION, "RedactionPolicy", "redactionpolicies")
POOLS = Kind(API_VERSION, "PdfWorkerPool", "pdfworkerpools")
CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps")
DEPLOYMENTS = Kind("apps/v1", "Deployment", "deployments")
EVENTS = Kind("v1", "Event", "events")
LEASES = Kind("coordination.k8s.io/v1", "Lease", "leases")
PODS = Kind("v1", "Pod", "pods")
SECRETS = Kind("v1", "Secret", "secrets")
SERVICE_ACCOUNTS = Kind("v1", "ServiceAccount", "serviceaccounts")
ACCESS_REVIEWS = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
TOKEN_REVIEWS = Kind("authentication.k8s.io/v1", "TokenReview", "tokenreviews")
WHO_AM_I = Kind("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews")


class Refused(Problem):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(Reason.API_REFUSED, status=status, cause=cause[:500])
        self.status = status


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Problem(Reason.API_UNAVAILABLE, cause=type(error).__name__) from None


def _without_managed_fields(node: Body) -> Body | None:
    """They are most of a listing's size, and nothing here reads them."""
    return None if "fieldsV1" in node and "manager" in node else node


class Api:
    def __init__(self, session: Any, namespace: str) -> None:
        self._session = session
        self.namespace = namespace
        """The kubeconfig context's namespace."""

    @classmethod
    @asynccontextmanager
    async def connect(cls, kubeconfig: str | None = None) -> AsyncIterator[Self]:
        """From the kubeconfig, or in a Pod without one from its service account."""
        settings, namespace = client.Configuration(), "default"
        kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        try:
            if not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(settings)  # type: ignore[no-untyped-call]
            else:
                path = kubeconfig or str(Path.home() / ".kube/config")
                loader = await config.load_kube_config(path, client_configuration=settings)  # type: ignore[no-untyped-call]
                namespace = loader.current_context["context"].get("namespace", namespace)
        except (config.ConfigException, yaml.YAMLError):
            raise Problem(Reason.API_UNAVAILABLE, cause="no usable kubeconfig; set KUBECONFIG") from None
        # Otherwise aiohttp looks for a proxy in another thread before every request.
        settings.client_session_kwargs = {"trust_env": bool(getproxies().keys() - {"no"})}
        async with client.ApiClient(settings) as session:
            yield cls(session, namespace)

    async def own_token(self) -> str | None:
        """The bearer token that this client would send now. A kubeconfig with a client certificate has none."""
        _, _, headers, _, _ = await self._session.param_serialize("GET", "/", auth_settings=["BearerToken"])
        sent = {name.lower(): str(value) for name, value in headers.items()}
        return sent.get("authorization", "").partition(" ")[2] or None

    async def request_token(self, namespace: str, account: str, audience: str) -> str:
        """A token of that service account, for ten minutes and for that audience alone."""
        request = {"spec": {"audiences": [audience], "expirationSeconds": 600}}
        answer = await self._call("POST", SERVICE_ACCOUNTS.path(namespace, account, "token"), request)
        return str(answer["status"]["token"])

    async def _send(
        self, method: str, path: str, query: Body, headers: dict[str, str], body: Any, timeout: float
    ) -> aiohttp.ClientResponse:
        pairs = [(key, value) for key, value in query.items() if value]
        _, url, headers, _, _ = await self._session.param_serialize(
            method, path, query_params=pairs, header_params=headers, auth_settings=["BearerToken"]
        )
        limit = aiohttp.ClientTimeout(total=timeout)
        wrapped = await self._session.call_api(method, url, headers, body, _request_timeout=limit)
        response: aiohttp.ClientResponse = wrapped.response
        if response.ok:
            return response
        text = await response.text()
        if response.status >= 500 or response.status == 429:
            raise Problem(Reason.API_UNAVAILABLE, cause=f"HTTP {response.status}")
        is_status = response.content_type == "application/json"
        raise Refused(response.status, json.loads(text).get("message", "") if is_status else response.reason or "")

    async def _call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Body | None = None,
        headers: dict[str, str] | None = None,
        timeout: float = 15,
    ) -> Body:
        with _reaching():
            response = await self._send(method, path, query or {}, headers or {}, body, timeout)
            answer: Body = json.loads(await response.read(), object_hook=_without_managed_fields)
        answer.get("metadata", {}).pop("managedFields", None)
        return answer

    async def get(self, kind: Kind, namespace: str, name: str, *, timeout: float = 15) -> Body | None:
        """The object as it is now, never from a stale cache."""
        try:
            return await self._call("GET", kind.path(namespace, name), timeout=timeout)
        except Refused as refused:
            if refused.status == 404:
                return None
            raise

    async def each(self, kind: Kind, namespace: str, *, fields: str = "", labels: str = "") -> AsyncIterator[Body]:
        """Every match, a page at a time."""
        query = {"fieldSelector": fields, "labelSelector": labels, "limit": 500}
        while True:
            page = await self._call("GET", kind.path(namespace), query=query, timeout=60)
            for item in page["items"]:
                yield item
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    async def census(self, kind: Kind, namespace: str, *, fields: str = "", labels: str = "") -> list[Body]:
        """The metadata of every match, from the server's cache: cheap, and possibly a moment old."""
        query = {"fieldSelector": fields, "labelSelector": labels, "resourceVersion": "0"}
        page = await self._call("GET", kind.path(namespace), query=query, headers={"Accept": _METADATA_ONLY})
        return [item["metadata"] for item in page["items"] or ()]

    async def create(self, kind: Kind, namespace: str, body: Body, *, timeout: float = 15) -> Body:
        whole = {"apiVersion": kind.api_version, "kind": kind.name} | body
        return await self._call("POST", kind.path(namespace), whole, timeout=timeout)

    async def patch(
        self, kind: Kind, namespace: str, name: str, change: Body | list[Body], part: str = "", *, timeout: float = 15
    ) -> Body:
        """A dict is a merge patch and a list a JSON patch. With a stale `resourceVersion` in it, the answer is 409."""
        headers = {"Content-Type": f"application/{'json' if isinstance(change, list) else 'merge'}-patch+json"}
        return await self._call("PATCH", kind.path(namespace, name, part), change, headers=headers, timeout=timeout)

    async def set_status(self, kind: Kind, namespace: str, name: str, version: str, status: Body) -> Body:
        """Replace the whole status, if the object is still at that version."""
        change: list[Body] = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]
        return await self.patch(kind, namespace, name, change, "status")

    async def delete(self, kind: Kind, namespace: str, name: str, version: str) -> None:
        """Does nothing if the object is gone, or is no longer at that version."""
        try:
            await self._call("DELETE", kind.path(namespace, name), {"preconditions": {"resourceVersion": version}})
        except Refused as refused:
            if refused.status not in (404, 409):
                raise

    async def follow(self, kind: Kind, namespace: str, *, fields: str) -> AsyncGenerator[dict[str, Body], None]:
        """The matches by name, at first and after each change, through any outage. For small sets."""
        version = "0"
        while True:
            try:
                query = {"fieldSelector": fields, "resourceVersion": version, "resourceVersionMatch": "NotOlderThan"}
                page = await self._call("GET", kind.path(namespace), query=query)
                current = {item["metadata"]["name"]: item for item in page["items"]}
                version = page["metadata"]["resourceVersion"]
                yield current
                async for change, item in self._watch(kind, namespace, fields, version):
                    version = item["metadata"]["resourceVersion"]
                    if change == "DELETED":
                        current.pop(item["metadata"]["name"], None)
                    else:
                        current[item["metadata"]["name"]] = item
                    yield current
            except Problem:
                await asyncio.sleep(1)

    async def changes(self, kind: Kind, namespace: str) -> AsyncIterator[tuple[str, Body]]:
        """`("START", {})`, then every change from that moment on. For large sets; it raises when the watch breaks."""
        page = await self._call("GET", kind.path(namespace), query={"limit": 1})
        yield "START", {}
        async for change in self._watch(kind, namespace, "", page["metadata"]["resourceVersion"]):
            yield change

    async def _watch(self, kind: Kind, namespace: str, fields: str, version: str) -> AsyncIterator[tuple[str, Body]]:
        # The server ends each watch early, so one that outlives the client's limit is dead, not quiet.
        query = {"fieldSelector": fields, "watch": "1", "allowWatchBookmarks": "1", "timeoutSeconds": _WATCH_SECONDS}
        with _reaching():
            while True:
                query["resourceVersion"] = version
                async with await self._send("GET", kind.path(namespace), query, {}, None, _WATCH_SECONDS + 5) as stream:
                    async for line in stream.content:
                        if not line.endswith(b"\n"):
                            raise Problem(Reason.API_UNAVAILABLE, cause="the watch was cut off")
                        event = json.loads(line)
                        if event["type"] == "ERROR":
                            raise Refused(event["object"]["code"], "the watch must start again")
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            yield event["type"], event["object"]
