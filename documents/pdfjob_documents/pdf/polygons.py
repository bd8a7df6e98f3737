"""Paths as Shapely geometry in view space: what they paint, and what is left of them outside a place."""

import math

import numpy as np
import shapely
from shapely import Geometry, LineString, Polygon

from pdfjob_documents.pdf import syntax
from pdfjob_documents.pdf.geometry import Box, Matrix, Point, apply, corners, inverse, is_flat
from pdfjob_documents.pdf.page_content import FILLS, SEGMENTS, Pen, Shape

#: A curve becomes this many straight lines.
CURVE_STEPS = 12
#: The weights of a cubic Bézier curve's four points at each step.
_WEIGHTS = [
    ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3)
    for t in ((step + 1) / CURVE_STEPS for step in range(CURVE_STEPS))
]
#: In points: coordinates are held within this, so that no arithmetic on them overflows.
_FAR = 1e7
#: In points: a line that strays less than this is upright or level.
_STRAIGHT = 0.01
NOTHING = Polygon()


def flatten(shape: Shape) -> list[list[Point]]:
    """List the lines that a subpath draws, with its curves made straight. There is one, unless it has been trimmed."""
    if shape.remains is not None:
        return shape.remains
    line: list[complex] = []
    for operands, operator in shape.content_stream.operators[shape.start : shape.end]:
        n = syntax.numbers(operands) if operator in SEGMENTS else []
        given = [complex(x, y) for x, y in zip(n[::2], n[1::2], strict=False)]
        if operator == b"h":
            line += line[:1]
        elif operator == b"re" and len(given) == 2:
            start, size = given
            line += [start, start + size.real, start + size, start + 1j * size.imag, start]
        elif len(given) > 1:
            start, end = line[-1] if line else given[0], given[-1]
            one, other = {b"v": (start, given[0]), b"y": (given[0], end)}.get(operator, given[:2])
            line += [a * start + b * one + c * other + d * end for a, b, c, d in _WEIGHTS]
        else:
            line += given
    if line and (len(line) == 1 or (_is_closed_by_paint(shape) and line[0] != line[-1])):
        line.append(line[0])
    return [[_hold(apply(shape.matrix, point.real, point.imag)) for point in line]] if line else []


def _hold(point: Point) -> Point:
    x, y = point
    return x if abs(x) < _FAR else math.copysign(_FAR, x), y if abs(y) < _FAR else math.copysign(_FAR, y)


def _is_closed_by_paint(shape: Shape) -> bool:
    """Tell whether the painting operator closes this subpath: a fill closes each, and `s` the last."""
    return shape.paint_with in FILLS or (shape.paint_with == b"s" and shape.end == shape.paint)


def make_parallelogram(matrix: Matrix) -> Geometry:
    return shapely.MultiPoint([_hold(point) for point in corners(matrix)]).convex_hull


def trace(shapes: list[Shape]) -> Geometry:
    """Return the lines of these subpaths."""
    return shapely.MultiLineString([line for shape in shapes for line in flatten(shape)])


def fill(shapes: list[Shape], is_even_odd: bool) -> Geometry:
    """Return what a fill of these subpaths paints, by the even-odd or the nonzero rule."""
    rings = [[*line, line[0]] for shape in shapes for line in flatten(shape) if len(line) > 2]
    if not rings:
        return NOTHING
    if len(rings) == 1 and (simple := Polygon(rings[0])).is_valid:
        return simple
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all([LineString(ring) for ring in rings])]))
    edges = np.concatenate([np.hstack([ring[:-1], ring[1:]]) for ring in rings])
    x0, y0, x1, y1 = edges.T
    painted = []
    for face, (x, y) in zip(faces, shapely.get_coordinates(shapely.point_on_surface(faces)), strict=True):
        side = (x1 - x0) * (y - y0) - (x - x0) * (y1 - y0)
        winding = np.sum((y0 <= y) & (y < y1) & (side > 0)) - np.sum((y1 <= y) & (y < y0) & (side < 0))
        if winding % 2 if is_even_odd else winding:
            painted.append(face)
    return shapely.union_all(painted)


def make_box(box: Box) -> Geometry:
    return shapely.box(*_hold(box[:2]), *_hold(box[2:]))


def stroke(shapes: list[Shape], pen: Pen) -> Geometry:
    """Return what a stroke of these subpaths paints."""
    matrix = shapes[0].matrix
    if is_flat(matrix) or not 0 < shapes[0].width < _FAR:
        return NOTHING
    # The pen is round in the path's own space, which may be stretched.
    own = transform(trace(shapes), inverse(matrix))
    cap = "round" if pen.cap == 1 else "square" if pen.cap == 2 else "flat"
    return shapely.make_valid(transform(own.buffer(abs(pen.width) / 2, quad_segs=4, cap_style=cap), matrix))


def transform(geometry: Geometry, matrix: Matrix) -> Geometry:
    return shapely.transform(geometry, lambda points: points @ np.reshape(matrix[:4], (2, 2)) + matrix[4:])


def list_polygons(geometry: Geometry) -> list[Polygon]:
    """List the parts that have an area."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return [part for part in parts if isinstance(part, Polygon) and not part.is_empty]


def is_rectilinear(shape: Shape) -> bool:
    """Tell whether all of a subpath's lines are upright or level."""
    steps = (np.abs(np.diff(line, axis=0)) for line in flatten(shape))
    return all(step.min(axis=1).max() < _STRAIGHT for step in steps)


def _clips(shape: Shape) -> bool:
    return shape.content_stream.operators[shape.paint - 1][1] in (b"W", b"W*")


def remove(shape: Shape) -> None:
    """Drop a subpath. A path that is left with none would no longer clip, so it gets an empty one."""
    shape.drop()
    if _clips(shape):
        shape.content_stream.ahead[shape.paint - 1] = b"0 0 0 0 re"


def trim(shape: Shape, place: Geometry) -> None:
    """Cut away the part of a subpath that lies in a place. The rest is drawn as it was, in straight lines."""
    lines, stream = flatten(shape), shape.content_stream
    if not lines:
        return
    is_solid = _clips(shape) or shape.paint_with in FILLS
    if is_flat(shape.matrix):
        remains = []
    elif is_solid:
        remains = [ring for line in lines for ring in _trim_ring(line, place)]
    else:
        outside = shapely.line_merge(shapely.MultiLineString(lines).difference(place), directed=True)
        remains = [list(part.coords) for part in shapely.get_parts(outside)]
    if shape.paint_with == b"s" and shape.end == shape.paint:  # It would close whichever line now comes last.
        stream.operators[shape.paint] = b"", b"S"
    remove(shape)
    if remains:
        back = inverse(shape.matrix)
        shape.remains = remains
        stream.ahead[shape.start] = b"\n".join(_write_line(line, back, is_solid) for line in remains)


def _trim_ring(line: list[Point], place: Geometry) -> list[list[Point]]:
    """List the rings around what is left of a filled one. They turn as it did, so a hole in a letter stays a hole."""
    if len(line) < 3:
        return []
    whole = Polygon([*line, line[0]])
    left = shapely.union_all(list_polygons(shapely.make_valid(whole))).difference(place)
    parts = [shapely.orient_polygons(part, exterior_cw=not whole.exterior.is_ccw) for part in list_polygons(left)]
    return [list(ring.coords) for part in parts for ring in (part.exterior, *part.interiors)]


def _write_line(line: list[Point], back: Matrix, is_closed: bool) -> bytes:
    first, *rest = (syntax.format_numbers(*apply(back, *point)) for point in line)
    return first + b"m " + b"l ".join(rest) + (b"l h" if is_closed else b"l")
