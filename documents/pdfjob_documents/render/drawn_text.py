"""Reads a rendered page as its glyphs stand, from left to right along each line.

PDFium reorders a line that mixes directions wrongly, and repeats some clusters of Thai and the Indic scripts. A name or
a marker in such a line would go unseen, so those pages are also read here.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from pdfjob_documents.pdf.geometry import Box, union
from pdfjob_documents.render.direction import RIGHT_TO_LEFT_LETTER

if TYPE_CHECKING:
    from playa.content import GlyphObject

#: From Hebrew to Myanmar, Khmer, and the presentation forms.
COMPLEX_SCRIPT = re.compile("[\u0590-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufefc]")
_DIRECTION_CONTROL = re.compile("[\u061c\u200e\u200f\u2066-\u2069]")
#: In font sizes. A mark sits above its letter by less than the first, and a space is wider than the second.
_LINE_STEP, _WORD_GAP = 0.7, 0.2


class Cluster(NamedTuple):
    """Glyphs that stand for a text together, as a ligature or a syllable does. A gap between words has none."""

    text: str
    glyphs: "list[GlyphObject]"


Line = list[Cluster]


class Reading:
    """Lines as one text, which knows where each of its characters is."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = [[*line, Cluster("\n", [])] for line in lines]
        self.text = "".join(cluster.text for line in self._lines for cluster in line)
        self._places = [
            (number, cluster) for number, line in enumerate(self._lines) for cluster in line for _ in cluster.text
        ]

    def locate(self, start: int, end: int) -> Iterator[Box]:
        """Yield a box for each line of a range of the text, measured from the page's top left."""
        for _, places in groupby(self._places[start:end], lambda place: place[0]):
            if boxes := [glyph.bbox for _, cluster in places for glyph in cluster.glyphs if glyph.bbox]:
                yield union(boxes)


def read_lines(pdf: bytes, numbers: Sequence[int]) -> Iterator[tuple[int, list[Line]]]:
    """Yield the lines of each of these pages, which count from 1."""
    if not numbers:
        return
    import playa

    with playa.parse(pdf, space="screen") as document:
        for number in numbers:
            yield number, _group_into_lines(_read_clusters(document.pages[number - 1].glyphs))


def turn(line: Line) -> Line:
    """Put a line in the order in which it is read from the right. Numbers and Latin words keep their own order."""
    sides = "".join(
        "R" if RIGHT_TO_LEFT_LETTER.search(text) else "L" if any(map(str.isalnum, text)) else " " for text, _ in line
    )
    turned = list(line)
    for run in re.finditer("L[L ]*L", sides):
        turned[run.start() : run.end()] = line[run.start() : run.end()][::-1]
    return turned[::-1]


def _read_clusters(glyphs: "Iterator[GlyphObject]") -> list[Cluster]:
    """List each glyph with its text, or those of a span together with the span's ActualText."""
    from playa.utils import decode_text

    clusters: list[Cluster] = []
    span = None
    for glyph in glyphs:
        previous, span = span, next((each for each in glyph.mcstack if "ActualText" in each.props), None)
        actual = span.props["ActualText"] if span else None
        text = _DIRECTION_CONTROL.sub("", decode_text(actual) if isinstance(actual, bytes) else glyph.text or "")
        if (span and span is previous) or (clusters and _repeats(clusters[-1], text, glyph)):
            clusters[-1].glyphs.append(glyph)
        else:
            clusters.append(Cluster(text, [glyph]))
    return clusters


def _repeats(cluster: Cluster, text: str, glyph: "GlyphObject") -> bool:
    """Tell whether a glyph goes on with a cluster. Typst states a cluster's text again for a raised or lowered mark."""
    if len(text) < 2 or text != cluster.text:
        return False
    return 0 < abs(glyph.origin[1] - cluster.glyphs[-1].origin[1]) < _LINE_STEP * glyph.size


@dataclass
class _Run:
    """Clusters that are drawn one after another, from left to right."""

    left: float
    right: float
    clusters: Line


def _group_into_lines(clusters: list[Cluster]) -> list[Line]:
    lines: list[list[_Run]] = []
    baseline = 0.0
    for cluster in clusters:
        y, size = cluster.glyphs[0].origin[1], cluster.glyphs[0].size
        left = min(glyph.origin[0] for glyph in cluster.glyphs)
        right = max(glyph.origin[0] + glyph.displacement[0] for glyph in cluster.glyphs)
        if not lines or abs(y - baseline) > _LINE_STEP * size:
            lines.append([])
            baseline = y
        runs = lines[-1]
        if not runs or left < runs[-1].left or left > runs[-1].right + _WORD_GAP * size:
            runs.append(_Run(left, right, []))
        runs[-1].right = max(runs[-1].right, right)
        runs[-1].clusters.append(cluster)
    return [_join_runs(runs) for runs in lines]


def _join_runs(runs: list[_Run]) -> Line:
    """Join a line's runs from left to right. Typst draws them in the order in which they are read."""
    line: Line = []
    right = 0.0
    for run in sorted(runs, key=lambda run: run.left):
        if line and run.left > right + _WORD_GAP * run.clusters[0].glyphs[0].size:
            line.append(Cluster(" ", []))
        line += run.clusters
        right = max(right, run.right)
    return line
