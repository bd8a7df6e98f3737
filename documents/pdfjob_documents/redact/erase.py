"""Marks glyphs, paths and pixels of a page for removal, and keeps account of where the page will look different.

The glyphs then leave the content stream in `remove_glyphs`, in `pdf/glyphs.py`, which `writer.py` calls.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import accumulate

from pdfjob_documents.pdf import limits, polygons
from pdfjob_documents.pdf.geometry import (
    Area,
    Box,
    Matrix,
    apply,
    bounds,
    corners,
    grown,
    intersects,
    inverse,
    is_flat,
    multiply,
)
from pdfjob_documents.pdf.page_content import PageContent, Placement, Run, Shape
from pdfjob_documents.pdf.values import get
from pdfjob_documents.read.page import Part
from pdfjob_documents.read.text_layer import Hit, Layout

#: A curve with more than this share in an area goes whole. One end of a rounded frame is half of it.
_MOST_OF_A_CURVE = 0.6
#: A rule or a frame that passes through an area has at most this many points in it.
_POINTS_OF_A_FRAME = 8
#: An upright or level line with more than this share in a region is no rule, and may be a stroke of a letter.
_MUCH_OF_A_RULE = 0.5
#: The middle of a glyph's box, where it has ink if it has any.
_CORE: Box = (0.25, 0.3, 0.75, 0.7)
#: In line heights: boxes are neighbours if their baselines differ by less than the first, and their gap is less than
#: the second.
_SAME_LINE, _NEIGHBOUR_GAP = 0.2, 1.5
#: In line heights: how far accents and swashes may reach beyond a glyph's box. A Type 3 glyph gets twice as much.
_OVERHANG = 0.4


@dataclass
class Changes:
    """What was done to one page. The verifier holds the result against it."""

    boxes: list[Area] = field(default_factory=list)
    """Painted black."""
    cleared: list[Area] = field(default_factory=list)
    """Nothing is left in these: no glyph, no path and no pixel."""
    covered: list[Area] = field(default_factory=list)
    """Where something was removed from under a cover of the uploader's, which stays."""
    touched: list[Box] = field(default_factory=list)
    """The page may look different only here."""


def find_stretches(content: PageContent, hit: Hit) -> list[tuple[Run, range, Matrix]]:
    """List, for each part of a hit, its run, the positions of its glyphs there, and where they lie."""
    return [_find_stretch(content.runs[part.run], part) for part in hit.parts]


def _find_stretch(run: Run, part: Part) -> tuple[Run, range, Matrix]:
    """Turn a range of characters in a run into its glyphs, each of which may stand for several characters."""
    piece = run.piece
    if part.end - part.start == len(piece.text):
        return run, range(piece.last - piece.first), run.span(piece.start, piece.end)
    codes, starts, ends = run.glyphs()
    characters = list(accumulate(map(len, map(run.style.font.text.__getitem__, codes))))
    first, last = bisect_right(characters, part.start), bisect_left(characters, part.end)
    return run, range(first, last + 1), run.span(starts[first], ends[last])


def join_neighbours(matrices: list[Matrix]) -> list[Matrix]:
    """Join neighbours on one line, so that a box does not show the width of each glyph or word."""
    lines: list[Matrix] = []
    for matrix in (matrix for matrix in matrices if not is_flat(matrix)):
        if lines:
            a, b, c, d, e, f = lines[-1]
            back = inverse(lines[-1])
            (start, level), (end, end_level) = apply(back, *matrix[4:]), apply(back, *apply(matrix, 1, 0))
            gap = max(start - 1, -end) * math.hypot(a, b) / math.hypot(c, d)
            if abs(level) < _SAME_LINE and abs(end_level) < _SAME_LINE and gap < _NEIGHBOUR_GAP:
                start, end = min(start, 0), max(end, 1)
                lines[-1] = a * (end - start), b * (end - start), c, d, e + a * start, f + b * start
                continue
        lines.append(matrix)
    return lines


def find_glyphs(layout: Layout, area: Area, *, any_part: bool) -> list[tuple[Run, int, Matrix]]:
    """Find the glyphs, not yet cut, whose middle is in the area; or with `any_part`, those that reach well into it."""
    found, box = [], area.box
    for run in layout.near(box):
        first, last = _find_reach(run, area)
        if first > last:
            continue
        _, starts, ends = run.glyphs()
        for position, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if (start <= first and end <= first) or (start >= last and end >= last) or run.is_cut(position):
                continue
            matrix = run.span(start, end)
            if any(area.holds([apply(matrix, 0.5, 0.5), *(corners(matrix, _CORE) if any_part else ())])):
                found.append((run, position, matrix))
    return found


def _find_reach(run: Run, area: Area) -> tuple[float, float]:
    """Find the part of a run's baseline that an area can concern. If there is none, it ends before it starts."""
    band = run.span(0, 1)
    if is_flat(band):
        return -math.inf, math.inf
    first, low, last, high = bounds(multiply(area.matrix, inverse(band)))
    return (first, last) if low <= _CORE[3] and high >= _CORE[1] else (1, 0)


def cut_glyphs(layout: Layout, area: Area, changes: Changes, *, any_part: bool) -> bool:
    """Mark the glyphs in an area for removal. Return whether any of them could be seen."""
    found = find_glyphs(layout, area, any_part=any_part)
    for run, position, matrix in found:
        run.cut([position])
        changes.touched.append(bound_ink(run, matrix))
    return any(run.is_seen for run, _, _ in found)


def bound_ink(run: Run, matrix: Matrix) -> Box:
    """Bound all that the glyphs in this part of a run can have darkened, accents and swashes included."""
    margin = _OVERHANG * math.hypot(matrix[2], matrix[3])
    return grown(bounds(matrix), 2 * margin if run.style.font.is_type3 else margin)


def hides_text(layout: Layout, area: Area) -> bool:
    """Say whether a box would cover glyphs that stay. A form's dotted or underscored line is no text."""
    left = find_glyphs(layout, area, any_part=False)
    return any(run.is_seen and run.style.font.text[run.glyphs().codes[at]].strip(" _.…\xa0") for run, at, _ in left)


def find_shapes(content: PageContent, area: Area, slack: float = 0) -> list[tuple[Shape, list[bool]]]:
    """Find the subpaths that an area concerns, each with which of its points lie inside.

    A rule or a frame that only passes through says nothing, and is left out.
    """
    box = grown(area.box, slack)
    found = []
    for shape in (shape for shape in content.shapes if intersects(shape.box, box)):
        inside, on_the_curve = area.holds(shape.points(), slack), area.holds(shape.sample_curve(), slack)
        if sum(on_the_curve) > _MOST_OF_A_CURVE * len(on_the_curve):
            found.append((shape, [True] * len(inside)))
        elif any(inside) and (all(inside) or sum(inside) > _POINTS_OF_A_FRAME):
            found.append((shape, inside))
    return found


def cut_shapes(content: PageContent, area: Area, changes: Changes, slack: float, *, any_part: bool) -> bool:
    """Drop the subpaths inside an area, and trim those that are partly inside. Return whether there were any.

    With `any_part`, a path that only reaches into the area is trimmed too.
    """
    found, place = find_shapes(content, area, slack), polygons.make_parallelogram(area.matrix)
    for shape, inside in found:
        polygons.remove(shape) if all(inside) else polygons.trim(shape, place)
        changes.touched.append(shape.bound_ink())
    if any_part:
        _cut_crossing_shapes(content, area, changes)
    return bool(found)


def _cut_crossing_shapes(content: PageContent, area: Area, changes: Changes) -> None:
    """Trim each path that reaches into an area, however few its points, unless it is a rule or a frame."""
    box, place = area.box, polygons.make_parallelogram(area.matrix)
    for shape in (shape for shape in content.shapes if shape.is_seen and intersects(shape.box, box)):
        line = polygons.trace([shape])
        inside = line.intersection(place).length
        # A path that was trimmed before is in pieces, and one of them may lie wholly inside.
        is_a_rule = inside <= _MUCH_OF_A_RULE * line.length and not shape.remains and polygons.is_rectilinear(shape)
        if inside and not is_a_rule:
            polygons.trim(shape, place)
            changes.touched.append(shape.bound_ink())


def blank_pixels(content: PageContent, area: Area, changes: Changes, after_run: int = -1) -> None:
    """Mark an area for blanking in every image there, or in those that are drawn after a given run."""
    for placement in content.placements:
        if placement.runs_before > after_run and intersects(bounds(placement.matrix), area.box):
            placement.blanks.append(area)
            changes.touched.append(grown(area.box, 2 + measure_pixel_margin(placement)))


def measure_pixel_margin(placement: Placement) -> float:
    """Measure how far beyond an area the blanking of whole pixels can show."""
    planes = [placement.image, get(placement.image, "/SMask"), get(placement.image, "/Mask")]
    sizes = [limits.size(plane) for plane in planes if min(limits.size(plane))]
    a, b, c, d, _, _ = placement.matrix
    return 2 * max(max(math.hypot(a, b) / width, math.hypot(c, d) / height) for width, height in sizes)
