"""Writes down what would otherwise be gone by the end: every version of every job, and every line of the metrics."""

import contextlib
import json
import threading

import requests

from tests.cluster.platform import SETTLED


class Witness:
    def __init__(self, rig, folder):
        self._rig, self._folder = rig, folder
        self._done = threading.Event()
        self._threads = [threading.Thread(target=each, daemon=True) for each in (self._watch, self._scrape)]
        self.jobs = {}
        """As last seen, by UID."""

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()

    @property
    def unfinished(self):
        return [job for job in list(self.jobs.values()) if job["status"]["phase"] not in SETTLED]

    def _fetch_changes(self, version):
        """Return the jobs that changed since that version, and the next version. None stands for a new listing."""
        if version is None:
            listing = self._rig.insist("GET", "pdfjobs").json()
            self.jobs = {job["metadata"]["uid"]: job for job in listing["items"]}
            return listing["items"], listing["metadata"]["resourceVersion"]
        answer = self._rig.insist("GET", "pdfjobs", accept=[410], watch=1, resourceVersion=version, timeoutSeconds=1)
        seen = []
        for event in map(json.loads, answer.content.splitlines()):
            if event.get("type", "ERROR") == "ERROR":
                return seen, None
            job = event["object"]
            seen.append(job)
            self.jobs[job["metadata"]["uid"]], version = job, job["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                del self.jobs[job["metadata"]["uid"]]
        return seen, version

    def _watch(self):
        version = None
        with (self._folder / "statuses.jsonl").open("w") as file:
            while not self._done.is_set():
                try:
                    seen, version = self._fetch_changes(version)
                except ValueError:  # The server was killed in mid-line.
                    continue
                for job in seen:
                    job["metadata"].pop("managedFields", None)
                    print(json.dumps(job, ensure_ascii=False), file=file, flush=True)

    def _scrape(self):
        series = set()
        with (self._folder / "metrics.txt").open("w") as file, requests.Session() as http:
            http.trust_env = False
            while True:
                with contextlib.suppress(requests.RequestException):
                    lines = http.get(self._rig.env["PDFJOB_METRICS_URL"], timeout=3).text.splitlines()
                    fresh = {line.rpartition(" ")[0]: line for line in lines}
                    print(*(fresh[name] for name in fresh.keys() - series), sep="\n", file=file, flush=True)
                    series |= fresh.keys()
                if self._done.wait(2):
                    return
