"""The node's calls to the API server, which outlast its restarts and freezes by trying again for ever.

The node stands in for a kubelet, so it shares no client code with the programs that are tested on it.
"""

import asyncio
import json
import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import aiohttp

from pdfjob_cli.local.credentials import Credentials

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
_WATCH_SECONDS = 300
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)


async def _is_refusal(response: aiohttp.ClientResponse) -> bool:
    """Say whether trying again cannot help.

    The node is an administrator, so it meets 403 only in a namespace that is being deleted, and from an API server that
    is still starting.
    """
    if response.status == HTTPStatus.FORBIDDEN:
        return "NamespaceTerminating" in await response.text()
    return response.status in _REFUSALS


class NodeApi:
    def __init__(self, credentials: Credentials) -> None:
        self.session = aiohttp.ClientSession(
            f"{credentials.server}/api/v1/",
            headers={"Authorization": f"Bearer {credentials.admin_token}"},
            connector=aiohttp.TCPConnector(ssl=credentials.tls()),
            timeout=aiohttp.ClientTimeout(total=15),
            read_bufsize=2**22,  # One watch event is one line.
        )

    async def call(self, method: str, path: str, body: object = None) -> Any:
        """Send a request. Returns None if the object is missing, has been replaced or cannot take the request."""
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        while True:
            try:
                async with self.session.request(method, path, json=body, headers=headers) as response:
                    if await _is_refusal(response):
                        log.info("%s %s: %s", method, path, await response.text())
                        return None
                    response.raise_for_status()
                    return await response.json()
            except (aiohttp.ClientError, TimeoutError):
                await asyncio.sleep(RETRY_SECONDS)

    async def follow(
        self, plural: str, changed: Callable[[dict[str, Any]], None], listed: Callable[[], None] = lambda: None
    ) -> None:
        """Call `changed` with every object of a kind, by UID, now and whenever one changes.

        Each watch starts from a new listing, so resource versions are never compared, and may go back. `listed` is
        called after each listing, before `changed`.
        """
        while True:
            listing = await self.call("GET", plural)
            objects = {each["metadata"]["uid"]: each for each in listing["items"]}
            listed()
            changed(objects)
            try:
                await self._watch(plural, listing["metadata"]["resourceVersion"], objects, changed)
            except (aiohttp.ClientError, TimeoutError, json.JSONDecodeError) as error:
                log.info("lost the watch on %s: %r", plural, error)
            await asyncio.sleep(RETRY_SECONDS)

    async def _watch(
        self, plural: str, version: str, objects: dict[str, Any], changed: Callable[[dict[str, Any]], None]
    ) -> None:
        query = {"watch": "1", "resourceVersion": version, "timeoutSeconds": str(_WATCH_SECONDS)}
        timeout = aiohttp.ClientTimeout(total=_WATCH_SECONDS + 15)
        async with self.session.get(plural, params=query, timeout=timeout, raise_for_status=True) as response:
            async for line in response.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                uid = event["object"]["metadata"]["uid"]
                objects[uid] = event["object"]
                if event["type"] == "DELETED":
                    del objects[uid]
                changed(objects)
