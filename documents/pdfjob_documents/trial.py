"""What a policy would do to a fixture: for testing and comparing policies. No document comes out."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pdfjob_documents.detect import Detector, read_terms
from pdfjob_documents.render.data import read_data
from pdfjob_documents.render.markers import find_markers
from pdfjob_documents.render.steps import redact_data
from pdfjob_documents.work import Work


@dataclass(frozen=True)
class Removal:
    """Where and of what kind; never what."""

    place: str
    kind: str
    length: int = 0
    """Tells two removals at one place apart."""


@dataclass(frozen=True)
class Trial:
    before: str = field(repr=False)
    after: str = field(repr=False)
    removals: tuple[Removal, ...]


def try_text(work: Work) -> Trial:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(work.sources[0], user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    line_starts = [0, *(index + 1 for index, character in enumerate(text) if character == "\n")]
    left, removals, done = [], [], 0
    for start, end, kind, *_ in Detector(work.rules, read_terms(work.terms)).find(text):
        line = bisect_right(line_starts, start)
        removals.append(Removal(f"line {line}, column {start - line_starts[line - 1] + 1}, length {end - start}", kind))
        left.append(text[done:start])
        done = end
    return Trial(text, " ".join([*left, text[done:]]), tuple(removals))


def try_data(work: Work) -> Trial:
    redacted = redact_data(work)
    after = dict(_leaves(redacted.data))
    removals = [
        Removal(path, ", ".join(kinds), len(text))
        for path, text in after.items()
        if (kinds := [kind for *_, kind in find_markers(text, redacted.replacements)])
    ]
    return Trial("\n".join(text for _, text in _leaves(read_data(work))), "\n".join(after.values()), tuple(removals))


def try_upload(work: Work) -> Trial:
    from pdfjob_documents import api
    from pdfjob_documents.sources.uploads import as_pdf

    document = api.produce(work)
    places = [
        (f"page {found.page} at {[round(edge) for edge in found.box]}", found.kind) for found in document.findings
    ]
    return Trial(_read_text(as_pdf(1, work.sources[0])), _read_text(document.pdf), tuple(Removal(*at) for at in places))


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{step}".lstrip("."))
    elif isinstance(value, str | int | Decimal):
        yield path, str(value)


def _read_text(pdf: bytes) -> str:
    from pdfjob_documents.pdf import pdfium

    with pdfium.open_document(pdf) as document:
        return "\n".join(page.get_textpage().get_text_range() for page in document)
