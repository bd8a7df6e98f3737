"""Personal data where a file keeps its own vocabulary: in the names of fonts, colours and glyphs, and in programs."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from pdfjob_documents.detect import TERM, Detector

_TELLING = re.compile(r"[^\W\d_]{2}[\W_]+[^\W\d_]{2}|[a-z]{2}[A-Z][a-z]|(?:\d\D*+){5}|@")
_SHORTEST = 8
_PRINTABLE = rb"[-\w .,@+()/:]"
#: In single bytes, or in UTF-16.
_STRINGS = re.compile(rb"%b(?:%b{9,}+|(?:\0%b){9,}+)" % ((_PRINTABLE,) * 3))
#: Not the lists of numbers that programs are made of.
_WRITTEN_OUT = re.compile(r"[@/]|\d-\d|\(\d{3}\)|^\+\d|\d{4} \d{4} \d{4} \d{4}")


def is_personal(detector: Detector, name: str) -> bool:
    """Tell whether a PDF name holds personal data.

    One word is not enough: a person may be called Roman or Gill, and so may a font.
    """
    if len(name) < _SHORTEST or not _TELLING.search(name):
        return False
    spans = detector.find(name.replace("_", " "))
    return any(end - start >= _SHORTEST and _TELLING.search(name, start, end) for start, end, *_ in spans)


def find_in_program(detector: Detector, data: bytes) -> Iterator[tuple[slice, str]]:
    """Yield the bytes and the kind of what is written in a font, a colour profile or a character map."""
    strings = [(found.start(), 1 + (0 in found[0]), found[0].replace(b"\0", b"")) for found in _STRINGS.finditer(data)]
    text = b"\n;x;\n".join(string for _, _, string in strings).decode()
    starts = [0, *accumulate(len(string) + 5 for _, _, string in strings)]
    for start, end, kind, *_ in detector.find(text):
        index = bisect_right(starts, start) - 1
        at, step, string = strings[index]
        first, last = start - starts[index], end - starts[index]
        is_telling = (_TELLING if kind == TERM else _WRITTEN_OUT).search(text[start:end])
        if is_telling and end - start >= _SHORTEST and last <= len(string):
            yield slice(at + first * step, at + last * step, step), kind


def encode_terms(terms: Sequence[str]) -> Iterator[bytes]:
    """Yield the terms too particular to turn up by chance in binary data, in lower case, as they are stored."""
    for term in terms:
        if len(term) >= _SHORTEST and _TELLING.search(term.lower()):
            yield from {term.encode(codec, "replace").lower() for codec in ("utf-8", "latin-1", "utf-16-be")}
