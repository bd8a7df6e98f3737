"""A stand-in for the API client that holds a few objects in memory, for code that only gets, lists and edits them."""

import copy
from collections import defaultdict


def _merge(target, change):
    """Apply a JSON merge patch."""
    for key, value in change.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value


def _matches(body, selector):
    """Evaluate a field selector of one term, such as `spec.subject=order-1`."""
    path, _, expected = selector.partition("=")
    section, field = path.split(".")
    return body[section].get(field) == expected


class StubApi:
    def __init__(self):
        #: By kind, and then by name. There is one namespace.
        self.objects = defaultdict(dict)

    def put(self, kind, body):
        self.objects[kind][body["metadata"]["name"]] = body

    def edit(self, kind, name, change):
        _merge(self.objects[kind][name], change)

    async def get(self, kind, _namespace, name):
        return copy.deepcopy(self.objects[kind].get(name))

    async def each(self, kind, _namespace, *, fields):
        for body in list(self.objects[kind].values()):
            if _matches(body, fields):
                yield copy.deepcopy(body)

    async def patch(self, kind, _namespace, name, change):
        self.edit(kind, name, change)


def make_job_body(name, spec=(), status=()):
    """Make a PdfJob of the subject `order-1`, as the API server returns it."""
    metadata = {"name": name, "uid": f"uid-{name}", "namespace": "default", "creationTimestamp": "2026-03-14T09:00:00Z"}
    required = {"subject": "order-1", "sources": [{"object": {"key": "source"}}]}
    return {"metadata": metadata, "spec": required | dict(spec), "status": dict(status)}
