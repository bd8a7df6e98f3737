"""A snapshot is a job's own copy of all it refers to, so that later edits never change it.

One object, so that it appears and goes whole: a line of JSON, which holds no personal data, then the parts' bytes.
"""

from dataclasses import dataclass
from typing import Literal, Self

from pdfjob.inputs import Inputs
from pdfjob.model import Model, canonical
from pdfjob.record import layout
from pdfjob.resources.job import Transform
from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.store import Store, parse

#: This much of a snapshot is read to get its header, which lists the parts and holds none of their bytes.
_HEADER_LIMIT = 2**18


class SourceSummary(Model):
    sha256: str
    size: int
    type: str


class IntakeRecord(Model):
    """What intake found out. The manifest repeats it."""

    work_id: str
    """In a snapshot, the ID at intake. After an upgrade the job's status may have a newer one, and that counts."""
    delivery_key: str | None = None
    sources: tuple[SourceSummary, ...]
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
    """A snapshot's first line."""

    version: Literal[1] = 1
    namespace: str
    job: str
    uid: str
    subject: str
    correlation_id: str
    object_keys: tuple[str, ...]
    intake: IntakeRecord
    builtin: str | None = None
    parts: tuple[tuple[str, int], ...] = ()
    """The name and size of each part, in the order of their bytes."""


@dataclass(frozen=True)
class Snapshot:
    header: Header
    inputs: Inputs


async def save(store: Store, header: Header, inputs: Inputs) -> Header:
    """Store a snapshot. Returns the header that stands, which is an earlier one if the job was taken in before."""
    parts = {
        "policy": canonical(inputs.rules.wire()),
        "terms": inputs.terms,
        "recipient": (inputs.recipient or "").encode(),
        **{f"source/{number}": data for number, data in enumerate(inputs.sources)},
        **{f"template/{name}": data for name, data in inputs.template_files.items()},
    }
    header = header.replace(builtin=inputs.builtin, parts=tuple((name, len(data)) for name, data in parts.items()))
    content = b"".join([canonical(header.wire()), b"\n", *parts.values()])
    if await store.create(layout.snapshot_key(header.uid, header.subject), content):
        return header
    return await read_header(store, header.uid, header.subject) or header


async def read_header(store: Store, uid: str, subject: str) -> Header | None:
    """Read a snapshot's header without its parts. Returns None if the job has no snapshot."""
    key = layout.snapshot_key(uid, subject)
    start = await store.get(key, first=_HEADER_LIMIT)
    return None if start is None else parse(start.partition(b"\n")[0], Header, key)


async def load(store: Store, uid: str, subject: str) -> Snapshot:
    """Read a whole snapshot, and check its sources against the header's digests."""
    key = layout.snapshot_key(uid, subject)
    data = await store.get(key)
    if data is None:
        raise Problem(Reason.INPUTS_GONE)
    offset = data.find(b"\n") + 1
    header = parse(data[:offset], Header, key)
    parts = {}
    for name, size in header.parts:
        parts[name] = data[offset : offset + size]
        offset += size
    inputs = Inputs(
        namespace=header.namespace,
        subject=header.subject,
        sources=tuple(part for name, part in parts.items() if name.startswith("source/")),
        rules=parse(parts["policy"], Rules, key),
        profile=header.intake.profile,
        terms=parts["terms"],
        builtin=header.builtin,
        template_files={
            name.removeprefix("template/"): part for name, part in parts.items() if name.startswith("template/")
        },
        recipient=parts["recipient"].decode() or None,
    )
    if offset != len(data) or inputs.source_digests != tuple(source.sha256 for source in header.intake.sources):
        raise Problem(Reason.RECORD_UNREADABLE, key=key)
    return Snapshot(header, inputs)
