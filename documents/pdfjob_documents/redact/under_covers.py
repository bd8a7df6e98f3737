"""Removes what lies under a page's covers. The covers stay, so the page looks as it did."""

import math
from collections.abc import Iterator

import shapely
from shapely import Geometry

from pdfjob_documents.locate.covered import KIND, REASON, Covered, measure_pixel
from pdfjob_documents.locate.marks import Spot
from pdfjob_documents.pdf import polygons
from pdfjob_documents.pdf.geometry import Area, Matrix, grown, is_flat, onto
from pdfjob_documents.redact import erase
from pdfjob_documents.redact.erase import Changes

#: A place that fills this share of the rectangle around it is blanked as that rectangle, and any other in strips.
_RECTANGULAR = 0.995
#: In points: the least height of a strip. Whole pixels are blanked, and one larger than this would show past its cover.
_FINE_PIXEL = 0.75
#: In points: hidden paths that are nearer to each other than this are one finding.
_GAP = 8
#: A taller place gets taller strips.
_MOST_STRIPS = 2000


def remove_covered(covered: Covered, changes: Changes) -> list[Spot]:
    """Mark all that is hidden for removal, and return a finding for each place."""
    spans = covered.list_spans()
    for (run, positions), span in zip(covered.glyphs, spans, strict=True):
        run.cut(positions)
        changes.touched.append(erase.bound_ink(run, span))
    for shape, place in covered.shapes:
        polygons.trim(shape, place)
        changes.touched.append(shape.bound_ink())
    for placement, place in covered.pixels:
        pixel = measure_pixel(placement)
        inner = place.buffer(-pixel, join_style="mitre") if pixel > _FINE_PIXEL else place
        placement.blanks += [Area(matrix, KIND) for matrix in _split(inner, max(pixel, _FINE_PIXEL))]
        changes.touched.append(grown(place.bounds, 2 + erase.measure_pixel_margin(placement)))
    lines = erase.join_neighbours(spans)
    changes.covered = [Area(matrix, KIND) for matrix in (*lines, *_join_drawn(covered)) if not is_flat(matrix)]
    return [Spot(KIND, area.matrix, 1.0, REASON) for area in changes.covered]


def _join_drawn(covered: Covered) -> list[Matrix]:
    """Give one box for each group of hidden paths and pixels, so that no finding shows the width of a letter."""
    groups = shapely.union_all([shapely.box(*grown(box, _GAP / 2)) for box in covered.list_drawn()])
    return sorted(onto(grown(group.bounds, 0.5 - _GAP / 2)) for group in polygons.list_polygons(groups))


def _split(place: Geometry, height: float) -> Iterator[Matrix]:
    """Yield rectangles that make up a place."""
    for part in polygons.list_polygons(place):
        around = part.oriented_envelope
        if part.area > _RECTANGULAR * around.area:
            (x0, y0), (x1, y1), _, (x3, y3), _ = around.exterior.coords
            yield x1 - x0, y1 - y0, x3 - x0, y3 - y0, x0, y0
            continue
        left, top, right, bottom = part.bounds
        count = min(math.ceil((bottom - top) / height), _MOST_STRIPS)
        step = (bottom - top) / count
        for y in (top + step * (row + 0.5) for row in range(count)):
            for chord in shapely.get_parts(part.intersection(shapely.LineString([(left, y), (right, y)]))):
                if chord.length:
                    yield onto((chord.bounds[0], y - step / 2, chord.bounds[2], y + step / 2))
