"""Holds the cluster, the store and the mailbox against the five promises and the campaign's journal.

It imports nothing of pdfjob. It knows the formats as the docs give them, and reads PDFs with poppler and tesseract.
"""

import base64
import contextlib
import email
import email.policy
import hashlib
import json
import os
import re
import subprocess
import tempfile
import zlib
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

import requests
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

FINAL = {"Completed", "Rejected", "NeedsReview", "DeliveryFailed", "Failed", "Cancelled"}
TEMPORARY = ("inputs", "inbox", "scratch")


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


class Scene:
    """What is there now of one campaign's subjects. Each part is read once, when first asked for."""

    def __init__(self, api, bucket, mailbox, notes, cluster, programs):
        self.api, self._bucket, self._mailbox = api, bucket, mailbox
        self.notes, self.cluster, self._programs = notes, cluster, programs
        self.journal = json.loads((notes / "journal.json").read_text())
        self.orders, self._prefix = self.journal["orders"], self.journal["prefix"]

    def _ours(self, jobs):
        return {job["metadata"]["uid"]: job for job in jobs if job["spec"]["subject"].startswith(self._prefix)}

    @cached_property
    def jobs(self):
        return self._ours(self.api("GET", "pdfjobs")["items"])

    @cached_property
    def last_seen(self):
        """The last version of each job by UID, deleted ones too."""
        whole_lines = (self.notes / "statuses.jsonl").read_text().split("\n")[:-1]
        return self._ours(map(json.loads, whole_lines)) | self.jobs

    @cached_property
    def keys(self):
        return [each["path"] for chunk in self._bucket.list() for each in chunk]

    def under(self, folder):
        return [key for key in self.keys if key.startswith(f"{folder}/{self._prefix}")]

    @cached_property
    def objects(self):
        found = {}
        for key in self.keys:
            with contextlib.suppress(FileNotFoundError):  # The operator ticks off `unchecked/` as it goes.
                found[key] = bytes(self._bucket.get(key).bytes())
        return found

    @cached_property
    def evidence(self):
        """Each statement by its key in the store; None unless a published key signed it."""
        trust = self.api("GET", "configmaps/pdfjob-trust")["data"]
        return {key: _open_envelope(json.loads(self.objects[key]), trust) for key in self.under("evidence")}

    @cached_property
    def signed(self):
        """Subject, work and digest of each artifact that has valid evidence."""
        return {
            (said["predicate"]["subjectID"], said["predicate"]["workID"], said["subject"][0]["digest"]["sha256"])
            for said in filter(None, self.evidence.values())
        }

    @cached_property
    def manifests(self):
        """By job UID, in order."""
        found = defaultdict(list)
        for key in sorted(self.under("manifests"), key=lambda key: int(key.split(".")[-2])):
            manifest = json.loads(self.objects[key])
            found[manifest["uid"]].append(manifest)
        return dict(found)

    @cached_property
    def mail(self):
        """By the subject that the recipient belongs to."""
        subjects, found = {order["recipient"]: subject for subject, order in self.orders.items()}, defaultdict(list)
        with requests.Session() as http:
            http.trust_env = False
            for each in http.get(f"{self._mailbox}/api/v1/messages", params={"limit": 10**6}).json()["messages"]:
                recipient = each["To"][0]["Address"]
                if f".{self._prefix}" in recipient:
                    raw = http.get(f"{self._mailbox}/api/v1/message/{each['ID']}/raw").content
                    found[subjects[recipient]].append(email.message_from_bytes(raw, policy=email.policy.default))
        return dict(found)

    def _run(self, package, program, *arguments, data=None):
        command, env = [self._programs[package] / program, *arguments], os.environ | {"OMP_THREAD_LIMIT": "1"}
        return subprocess.run(command, input=data, env=env, capture_output=True, check=True).stdout

    def readings(self, pdf):
        """Read a PDF in every way: its bytes, its streams inflated, its text and, if it has pictures, what OCR sees."""
        found = [pdf, self._run("poppler", "pdftotext", "-", "-", data=pdf)]
        for stream in re.finditer(rb"stream\r?\n", pdf):
            with contextlib.suppress(zlib.error):
                found.append(zlib.decompressobj().decompress(pdf[stream.end() :]))
        if any(re.search(rb"/Subtype\s*/Image", each) for each in found):
            with tempfile.TemporaryDirectory() as folder:
                self._run("poppler", "pdfimages", "-png", "-", f"{folder}/image", data=pdf)
                found += [self._run("tesseract", "tesseract", image, "-") for image in Path(folder).iterdir()]
        return b"\n".join(found)


def _open_envelope(envelope, trust):
    """Return a DSSE envelope's statement, or None unless a published key signed it."""
    payload, kind = base64.b64decode(envelope["payload"]), envelope["payloadType"].encode()
    signed = b" ".join([b"DSSEv1", str(len(kind)).encode(), kind, str(len(payload)).encode(), payload])
    with contextlib.suppress(KeyError, InvalidSignature):
        (signature,), statement = envelope["signatures"], json.loads(payload)
        key = serialization.load_pem_public_key(trust[f"{statement['predicate']['keyID']}.pem"].encode())
        key.verify(base64.b64decode(signature["sig"]), signed, ec.ECDSA(hashes.SHA256()))
        return statement
    return None


def jobs_end_as_they_should(scene):
    for uid, entry in scene.journal["jobs"].items():
        if uid not in scene.jobs and "delete" not in entry["interventions"]:
            yield f"{entry['name']} is lost"
    for uid, job in scene.jobs.items():
        status, order = job["status"], scene.orders[job["spec"]["subject"]]
        interventions = scene.journal["jobs"].get(uid, {}).get("interventions", [])
        cancelled = status["phase"] == "Cancelled" and interventions[-1:] == ["cancel"]
        uncertain = status.get("reason") == "DeliveryUncertain" and order["recipient"] and status["phase"] in FINAL
        if status["phase"] != order["ends"] and not cancelled and not uncertain:
            yield f"{job['metadata']['name']} is {status['phase']}, not {order['ends']}: {status.get('message')}"


def work_is_done_once(scene):
    yield from (f"{key} is not signed by a published key" for key, said in scene.evidence.items() if said is None)
    predicates = [said["predicate"] for said in filter(None, scene.evidence.values())]
    # A subject has one set of inputs, so only the policy can make its work differ.
    for (subject, _), count in Counter((each["subjectID"], each["policyVersion"]) for each in predicates).items():
        if count > 1:
            yield f"{subject} has {count} evidence records under one policy"
    stored = {(*key.split("/")[1:3], _sha256(scene.objects.get(key, b""))) for key in scene.under("artifacts")}
    yield from (f"{subject} has an artifact that no evidence names" for subject, *_ in stored - scene.signed)
    yield from (f"{subject} has evidence without its artifact" for subject, *_ in scene.signed - stored)
    for job in scene.jobs.values():
        status = job["status"]
        claimed = job["spec"]["subject"], status.get("workID"), status.get("artifact", {}).get("sha256")
        if status["phase"] == "Completed" and claimed not in scene.signed:
            yield f"{job['metadata']['name']} is Completed without evidence"


def outcomes_have_manifests(scene):
    for uid, job in scene.last_seen.items():
        name, status = job["metadata"]["name"], job["status"]
        recorded = [manifest["outcome"]["phase"] for manifest in scene.manifests.get(uid, [])]
        lived = [step["phase"] for step in status.get("history", []) if step["phase"] in FINAL]
        under_way = status["phase"] not in (*FINAL, "Received") and "workID" in status
        # A job that was deleted with inputs of its own needs a manifest for that deletion too.
        needed = len(lived) + 1 if under_way and lived[-1:] in ([], ["Cancelled"]) else len(lived)
        if uid in scene.jobs:
            earlier = len(recorded) - len(lived)  # The history is capped.
            if recorded[max(earlier, 0) :] != lived or len(recorded) != status.get("manifests", 0):
                yield f"{name} had the outcomes {lived}, and has manifests for {recorded}"
        elif len(recorded) < needed:
            yield f"{name} was deleted in {status['phase']} after {lived}, and has manifests for {recorded}"


def emails_go_once(scene):
    on_record = {
        manifest["subject"]
        for manifests in scene.manifests.values()
        for manifest in manifests
        if manifest.get("delivery", {}).get("state") in ("Sent", "AlreadySent", "Uncertain")
    }
    digests = {(subject, digest) for subject, _, digest in scene.signed}
    for subject, messages in scene.mail.items():
        if len(messages) > 1:
            yield f"{subject} was emailed {len(messages)} times"
        if subject not in on_record:
            yield f"{subject} was emailed, but its manifests say that it was not"
        for message in messages:
            attached = [(subject, _sha256(each.get_content())) for each in message.iter_attachments()]
            if len(attached) != 1 or attached[0] not in digests:
                yield f"{subject} was emailed something that no evidence names"
    for job in scene.jobs.values():
        subject = job["spec"]["subject"]
        if job["status"]["phase"] == "Completed" and scene.orders[subject]["recipient"] and subject not in scene.mail:
            yield f"{job['metadata']['name']} is Completed, but no email came"


def no_input_is_left(scene):
    return [f"{key} is left behind" for key in scene.keys if key.startswith(TEMPORARY)]


def _list_places(scene):
    """Yield the name and the bytes of each place where personal data must not be."""
    yield "the jobs", json.dumps(scene.jobs, ensure_ascii=False).encode()
    for kind in ("events", "pdfworkerpools", "redactionpolicies", "leases"):
        yield f"the {kind}", json.dumps(scene.api("GET", kind), ensure_ascii=False).encode()
    files = [*scene.notes.iterdir(), *scene.cluster.glob("logs/*_*.log"), *scene.cluster.glob("pod-files/*/tmp/**/*")]
    for path in (*files, scene.cluster / "traces"):
        if path.name != "journal.json":
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                yield path.name, path.read_bytes()
    for key, data in scene.objects.items():
        if key in scene.evidence:
            data = base64.b64decode(json.loads(data)["payload"])
        if not key.startswith((*TEMPORARY, "artifacts")):
            yield key, key.encode() + data
    for key in scene.under("artifacts"):
        if key in scene.objects:
            yield f"the PDF of {key.split('/')[1]}", scene.readings(scene.objects[key])
    for subject, messages in scene.mail.items():
        for message in messages:
            yield f"the email of {subject}", f"{message['Subject']} {message.get_body().get_content()}".encode()


def no_personal_data(scene):
    planted = [text.lower().encode() for text in scene.journal["planted"]]
    for place, data in _list_places(scene):
        folded = b" ".join(data.lower().split())
        found = next((text for text in planted if text in folded), None)
        if found:
            yield f"{place} holds {found.decode()!r}"


CHECKS = (
    jobs_end_as_they_should,
    work_is_done_once,
    outcomes_have_manifests,
    emails_go_once,
    no_input_is_left,
    no_personal_data,
)


def is_tidying(scene):
    """Say from listings alone whether a job is under way, or the sweep has inputs or a loser's artifact to take."""
    return bool(
        any(job["status"]["phase"] not in FINAL for job in scene.jobs.values())
        or any(job["status"]["observedGeneration"] != job["metadata"]["generation"] for job in scene.jobs.values())
        or no_input_is_left(scene)
        or len(scene.under("artifacts")) > len(scene.under("evidence"))
    )


def violations(scene):
    return [violation for check in CHECKS for violation in check(scene)]


def summary(scene):
    phases = Counter(job["status"]["phase"] for job in scene.jobs.values())
    return {
        "jobs": len(scene.journal["jobs"].keys() | scene.last_seen.keys()),
        **dict(phases.most_common()),
        "deleted": len(scene.journal["jobs"].keys() - scene.jobs.keys()),
        "uncertain": sum(job["status"].get("reason") == "DeliveryUncertain" for job in scene.jobs.values()),
        "tried again": sum(job["status"].get("attempt", 0) > 1 for job in scene.jobs.values()),
        "artifacts": len(scene.signed),
        "emails": sum(map(len, scene.mail.values())),
    }
