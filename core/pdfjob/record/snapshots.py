"""`inputs/<job UID>.<subject>`: a job's own copy of all it refers to, so that later edits never change it.

One object, so that it appears and goes whole: a line of JSON, which holds no personal data, then the parts' bytes.
"""

from dataclasses import dataclass
from typing import Literal, Self

from pdfjob.inputs import Inputs
from pdfjob.model import Model, canonical
from pdfjob.resources.job import Transform
from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.store import Store, parse

FOLDER = "inputs"
_HEADER_LIMIT = 2**18


class Source(Model):
    sha256: str
    size: int
    type: str


class Intake(Model):
    """What intake found out. The manifest repeats it."""

    work_id: str
    """In a snapshot, the ID at intake. After an upgrade the job's status may have a newer one, and that counts."""
    delivery_key: str | None = None
    sources: tuple[Source, ...]
    revision: str | None = None
    pages: int
    images: int
    template: str | None = None
    profile: str
    policy: str
    policy_version: str
    transform_version: int
    ocr_languages: str | None = None

    @property
    def transform(self) -> Transform:
        return Transform(version=self.transform_version, ocr_languages=self.ocr_languages)

    def renamed(self, work_id: str, transform: Transform) -> Self:
        """Return this intake as the same inputs' work under another transform."""
        return self.replace(work_id=work_id, transform_version=transform.version, ocr_languages=transform.ocr_languages)


class Header(Model):
    version: Literal[1] = 1
    namespace: str
    job: str
    uid: str
    subject: str
    correlation_id: str
    object_keys: tuple[str, ...]
    intake: Intake
    builtin: str | None = None
    parts: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Snapshot:
    header: Header
    inputs: Inputs


def key(uid: str, subject: str) -> str:
    return f"{FOLDER}/{uid}.{subject}"


def owner(name: str) -> tuple[str, str]:
    """The job UID and the subject in an object's name."""
    uid, _, subject = name.partition(".")
    return uid, subject


async def save(store: Store, header: Header, inputs: Inputs) -> Header:
    """Returns the header that stands, which is an earlier one if the job was taken in before."""
    parts = {
        "policy": canonical(inputs.rules.wire()),
        "terms": inputs.terms,
        "recipient": (inputs.recipient or "").encode(),
        **{f"source/{number}": data for number, data in enumerate(inputs.sources)},
        **{f"template/{name}": data for name, data in inputs.template_files.items()},
    }
    header = header.replace(builtin=inputs.builtin, parts=tuple((name, len(data)) for name, data in parts.items()))
    if await store.create(
        key(header.uid, header.subject), b"".join([canonical(header.wire()), b"\n", *parts.values()])
    ):
        return header
    return await read_header(store, header.uid, header.subject) or header


async def read_header(store: Store, uid: str, subject: str) -> Header | None:
    start = await store.get(key(uid, subject), first=_HEADER_LIMIT)
    return None if start is None else parse(start.partition(b"\n")[0], Header, key(uid, subject))


async def load(store: Store, uid: str, subject: str) -> Snapshot:
    where = key(uid, subject)
    data = await store.get(where)
    if data is None:
        raise Problem(Reason.INPUTS_GONE)
    at = data.find(b"\n") + 1
    header, parts = parse(data[:at], Header, where), {}
    for name, size in header.parts:
        parts[name], at = data[at : at + size], at + size
    inputs = Inputs(
        namespace=header.namespace,
        subject=header.subject,
        sources=tuple(part for name, part in parts.items() if name.startswith("source/")),
        rules=parse(parts["policy"], Rules, where),
        profile=header.intake.profile,
        terms=parts["terms"],
        builtin=header.builtin,
        template_files={name.partition("/")[2]: part for name, part in parts.items() if name.startswith("template/")},
        recipient=parts["recipient"].decode() or None,
    )
    if at != len(data) or inputs.source_digests != tuple(source.sha256 for source in header.intake.sources):
        raise Problem(Reason.RECORD_UNREADABLE, key=where)
    return Snapshot(header, inputs)
