"""The campaign's users. They try again through any outage, and note in a journal what was accepted."""

import base64
import contextlib
import itertools
import secrets
import threading

import requests
from obstore.exceptions import BaseError

from tests.chaos.orders import KINDS
from tests.chaos.rig import PATIENCE
from tests.waiting import wait_for


class Clients:
    def __init__(self, rig, prefix, people, **spec):
        self._rig, self._prefix, self._spec, self._bucket = rig, prefix, spec, rig.bucket()
        self._numbers, self._files, self._lock = itertools.count(), {}, threading.Lock()
        self.orders = {}
        """By the UID of each job."""
        planted = sorted({text for each in people for text in each.planted})
        self.journal = {"prefix": prefix, "planted": planted, "orders": {}, "jobs": {}}

    def submit(self, order, name=None):
        """Submit the order by its route, note the job in the journal, and return the job's name."""
        with self._lock:
            name = name or f"{self._prefix}job-{next(self._numbers)}"
            files = self._files.setdefault(order.subject, order.files)
        self.journal["orders"][order.subject] = {"ends": KINDS[order.kind][1], "recipient": order.recipient}
        routes = {"secret": self._with_secret, "object": self._with_uploads, "gateway": self._through_gateway}
        job = routes[order.route](order, name, files)
        uid, name = job["metadata"]["uid"], job["metadata"]["name"]
        self.journal["jobs"][uid] = {"name": name, "subject": order.subject, "interventions": []}
        self.orders[uid] = order
        return name

    def _create(self, order, name, references):
        spec = {"subject": order.subject, "priority": order.priority} | self._spec
        spec |= {"sources": [references["source"]], "terms": references["terms"]}
        if order.template:
            spec["template"] = {"builtin": order.template}
        if order.emailed:
            spec["delivery"] = {"email": {"to": references["to"]}}
        body = {"apiVersion": "pdfjob.dev/v1", "kind": "PdfJob", "metadata": {"name": name}, "spec": spec}
        answer = self._rig.insist("POST", "pdfjobs", body, accept=[409])  # The answer to an earlier try was lost.
        return (answer if answer.ok else self._rig.insist("GET", f"pdfjobs/{name}")).json()

    def _with_secret(self, order, name, files):
        metadata = {"name": order.subject, "labels": {"pdfjob.dev/input": "true"}}
        data = {key: base64.b64encode(value).decode() for key, value in files.items()}
        self._rig.insist("POST", "secrets", {"metadata": metadata, "data": data}, accept=[409])
        return self._create(order, name, {key: {"secretKeyRef": {"name": order.subject, "key": key}} for key in files})

    def _with_uploads(self, order, name, files):
        """Create the job, and then its uploads. The other way round, the sweep could take those that no job names."""
        keys = {part: f"uploads/{secrets.token_hex(16)}.{order.subject}" for part in files}
        job = self._create(order, name, {part: {"object": {"key": key}} for part, key in keys.items()})

        def stored():
            try:
                return [self._bucket.put(f"inbox/{keys[part]}", data) for part, data in files.items()]
            except (BaseError, OSError):
                return None

        wait_for(stored, PATIENCE)
        return job

    def _through_gateway(self, order, name, files):
        fields = {"subject": order.subject, "name": name, "priority": order.priority, "template": order.template}
        url = f"{self._rig.env['PDFJOB_URL']}/v1/namespaces/default/jobs"

        def accepted():
            with contextlib.suppress(requests.RequestException), requests.Session() as http:
                http.trust_env = False
                answer = http.post(
                    url,
                    fields | {"emailTo": order.recipient},
                    params={"wait": "0s"},
                    files={part: files[part] for part in ("source", "terms")},
                    headers={"Authorization": self._rig.api.authorization, "Prefer": "respond-async"},
                    timeout=60,
                )
                # A server that has just started may not know its roles yet.
                assert answer.status_code in (202, 401, 403, 429, 503), answer.text
                return answer.ok
            return False

        wait_for(accepted, PATIENCE)
        return self._rig.insist("GET", f"pdfjobs/{name}").json()

    def intervene(self, uid, verb):
        """Cancel, retry or delete the job, and note that in the journal."""
        entry = self.journal["jobs"][uid]
        entry["interventions"].append(verb)
        path = f"pdfjobs/{entry['name']}"
        if verb == "delete":
            self._rig.insist("DELETE", path, {"preconditions": {"uid": uid}}, accept=[404, 409])
        else:
            retry = {"cancel": False, "retryGeneration": len(entry["interventions"])}
            change = {"metadata": {"uid": uid}, "spec": {"cancel": True} if verb == "cancel" else retry}
            self._rig.insist("PATCH", path, change, accept=[404, 409, 422])
