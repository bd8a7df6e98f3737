"""Reads what each finding on a page said, from the text layer or from OCR, with the words around it."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pdfjob_documents.detect import Detector
from pdfjob_documents.locate.finder import Decision
from pdfjob_documents.locate.marks import cover
from pdfjob_documents.pdf.geometry import Area, Matrix, bounds, is_flat, overlap
from pdfjob_documents.read.page import Part
from pdfjob_documents.read.text_layer import Hit, Layout
from pdfjob_documents.redact import erase
from pdfjob_documents.styles import Mention, read_in_context
from pdfjob_documents.styles.splitting import split
from pdfjob_documents.styles.values import CONTEXT

#: A scanner's own text layer states no confidence, and is often wrong.
_SCANNERS_CONFIDENCE = 0.5


class Reading(NamedTuple):
    value: Mention
    lines: list[Matrix]
    is_a_share: bool
    """Its finding holds other values too."""


def is_usable(matrix: Matrix) -> bool:
    return not is_flat(matrix) and math.isfinite(sum(matrix))


def read_hits(layout: Layout, hits: Sequence[Hit], detector: Detector) -> tuple[list[Reading], list[Area]]:
    """Read what was found in the text layer. Also list where a scanner's invisible text had pixels blanked."""
    readings, scanned = list[Reading](), list[Area]()
    content, twins = layout.content, {twin for twins in layout.twins.values() for twin in twins}
    pictures = [bounds(each.matrix) for each in content.placements if not each.is_hidden]
    for hit in hits:
        hit = hit._replace(parts=[part for part in hit.parts if part.run not in twins] or hit.parts)
        runs = [content.runs[part.run] for part in hit.parts]
        if any(run.is_seen for run in runs):
            readings += _read_hit(layout, hit, None, detector)
        elif all(run.style.is_invisible and not run.content_stream.is_hidden for run in runs):
            lines = [line for line in _list_lines(layout, hit) if any(overlap(bounds(line), box) for box in pictures)]
            if lines:
                scanned += [Area(line, hit.kind) for line in lines]
                readings += _read_hit(layout, hit, _SCANNERS_CONFIDENCE, detector)
    return readings, scanned


def _list_lines(layout: Layout, hit: Hit) -> list[Matrix]:
    stretches = erase.find_stretches(layout.content, hit)
    return list(filter(is_usable, erase.join_neighbours([matrix for _, _, matrix in stretches])))


def _read_hit(layout: Layout, hit: Hit, confidence: float | None, detector: Detector) -> Iterator[Reading]:
    text, offsets = "", []
    for one, part in zip([hit.parts[0], *hit.parts], hit.parts, strict=False):
        text += " " * (part.start > one.end) if one.run == part.run else _find_gap(layout, one.run, part.run)
        offsets.append(len(text) - part.start)
        text += layout.texts[part.run][part.start : part.end]
    before, after = _read_around(layout, hit) if Mention(hit.kind, text).is_a_name else ("", "")
    spans = split(hit.kind, text, detector)
    for start, end, kind, *_ in spans:
        parts = [
            Part(part.run, max(part.start, start - offset), min(part.end, end - offset))
            for part, offset in zip(hit.parts, offsets, strict=True)
        ]
        lines = _list_lines(layout, hit._replace(parts=[part for part in parts if part.start < part.end]))
        value = read_in_context(kind, before + text + after, len(before) + start, len(before) + end, confidence)
        yield Reading(value, lines, len(spans) > 1)


def _read_around(layout: Layout, hit: Hit) -> tuple[str, str]:
    """Read what is drawn just before a hit, and just after it."""
    texts, first, last = layout.texts, hit.parts[0], hit.parts[-1]
    before, after = texts[first.run][: first.start], texts[last.run][last.end :]
    earlier, later = first.run, last.run
    while earlier and len(before) < CONTEXT and "\n" not in before:
        earlier -= 1
        before = texts[earlier] + _find_gap(layout, earlier, earlier + 1) + before
    while later + 1 < len(texts) and len(after) < CONTEXT and "\n" not in after:
        later += 1
        after += _find_gap(layout, later - 1, later) + texts[later]
    return before[-CONTEXT:], after[:CONTEXT]


def _find_gap(layout: Layout, one: int, other: int) -> str:
    """Say what parts two runs: nothing, a space, or a line end, which also stands for the gap between two cells."""
    step, em = (layout.start[other] - layout.end[one]) / layout.direction[one], layout.em[one]
    if abs(step.imag) > em / 2 or abs(step.real) > em:
        return "\n"
    has_a_space = layout.texts[one].endswith(" ") or layout.texts[other].startswith(" ")
    return " " if step.real > layout.gap[one] and not has_a_space else ""


def read_marks(decision: Decision, detector: Detector) -> Iterator[Reading]:
    """Read what OCR found, each with the rest of its line."""
    marks = [mark for mark in decision.marks if not all(word.part for word in mark.value.words)]
    around = {
        word.corner: (line.text[:start], line.text[end:])
        for page in (decision.read if marks else ())
        for line in page.lines
        for word, (start, end, _) in zip(line.words, line.ranges(), strict=True)
    }
    for mark in marks:
        first, last, text = mark.value.words[0], mark.value.words[-1], mark.value.text
        before, after = around.get(first.corner, ("", ""))[0], around.get(last.corner, ("", ""))[1]
        spans = split(mark.kind, text, detector)
        for start, end, kind, *_ in spans:
            words = mark.value.select(start, end).words
            confidence = min((word.confidence for word in words), default=0)
            value = read_in_context(kind, before + text + after, len(before) + start, len(before) + end, confidence)
            yield Reading(value, list(filter(is_usable, cover(words))), len(spans) > 1)
