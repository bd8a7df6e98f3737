"""A loopback server that lists and watches like the API server, and fails as a test tells it to."""

import asyncio
import contextlib
import json
from collections import Counter, defaultdict

from aiohttp import web


def _make_status(code, **details):
    return {"kind": "Status", "status": "Failure", "code": code, "message": "as the test asked", "details": details}


def refusal(code, retry_after=None):
    """Make an answer with that HTTP status."""
    headers = {"Retry-After": str(retry_after)} if retry_after else {}
    return web.json_response(_make_status(code), status=code, headers=headers)


def error_event(code, **details):
    """Make the answer of a watch that opens, and then reports an error."""
    return web.Response(text=json.dumps({"type": "ERROR", "object": _make_status(code, **details)}) + "\n")


class FakeApiServer:
    """It holds ConfigMaps, and every other kind is empty. Selectors are ignored."""

    def __init__(self):
        self.objects = {}
        #: For "list", "resync", "watch", "discover" and "other": answers to give first, in place of the true ones.
        self.script = defaultdict(list)
        self.requests = Counter()
        self._events = []
        self._changed = asyncio.Condition()
        self._epoch = 0

    @contextlib.asynccontextmanager
    async def serve(self, folder):
        """Listen on loopback, and give the path of a kubeconfig for this server."""
        application = web.Application()
        application.router.add_route("*", "/{path:.*}", self._answer)
        runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            config = {
                "current-context": "fake",
                "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "fake"}}],
                "clusters": [{"name": "fake", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
                "users": [{"name": "fake", "user": {"token": "dummy"}}],
            }
            kubeconfig = folder / "kubeconfig"
            kubeconfig.write_text(json.dumps(config))
            yield str(kubeconfig)
        finally:
            await runner.cleanup()

    async def change(self, change, name):
        """Add, modify or delete an object, and tell the watches."""
        body = {"metadata": {"name": name, "uid": name, "resourceVersion": str(len(self._events) + 1)}}
        self.objects[name] = body
        if change == "DELETED":
            del self.objects[name]
        self._events.append({"type": change, "object": body})
        async with self._changed:
            self._changed.notify_all()

    async def end_watches(self):
        """End the open watches in good order, as the API server does at their time-out."""
        self._epoch += 1
        async with self._changed:
            self._changed.notify_all()

    async def _answer(self, request):
        verb = self._classify(request)
        self.requests[verb] += 1
        if self.script[verb]:
            return self.script[verb].pop(0)
        has_objects = request.path.endswith("/configmaps")
        if verb == "watch":
            return await self._stream(request, self._events if has_objects else [])
        if verb in ("list", "resync"):
            items = list(self.objects.values()) if has_objects else []
            return web.json_response({"metadata": {"resourceVersion": str(len(self._events))}, "items": items})
        return web.json_response({"versions": [], "groups": []}) if verb == "discover" else refusal(404)

    @staticmethod
    def _classify(request):
        if "watch" in request.query:
            return "watch"
        if "PartialObjectMetadata" in request.headers.get("Accept", ""):
            return "resync"
        if request.path in ("/api", "/apis"):
            return "discover"
        return "list" if request.method == "GET" and request.path.split("/")[-3] == "namespaces" else "other"

    async def _stream(self, request, events):
        response, sent, epoch = web.StreamResponse(), int(request.query["resourceVersion"]), self._epoch
        await response.prepare(request)
        while True:
            async with self._changed:
                await self._changed.wait_for(lambda sent=sent: len(events) > sent or self._epoch != epoch)
            if self._epoch != epoch:
                return response
            await response.write(json.dumps(events[sent]).encode() + b"\n")
            sent += 1
