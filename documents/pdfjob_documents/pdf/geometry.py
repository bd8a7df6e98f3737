"""Matrices, boxes and areas.

Positions are in view space unless said otherwise: points from the top left corner of the page as a reader sees it,
after cropping and rotation, with y growing downwards.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

Point = tuple[float, float]
Box = tuple[float, float, float, float]
Matrix = tuple[float, float, float, float, float, float]

IDENTITY: Matrix = (1, 0, 0, 1, 0, 0)
UNIT: Box = (0, 0, 1, 1)


def multiply(first: Matrix, second: Matrix) -> Matrix:
    """Return the matrix that applies `first` and then `second`."""
    a, b, c, d, e, f = first
    g, h, i, j, k, m = second
    return a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j, e * g + f * i + k, e * h + f * j + m


def determinant(matrix: Matrix) -> float:
    return matrix[0] * matrix[3] - matrix[1] * matrix[2]


def is_flat(matrix: Matrix) -> bool:
    """Tell whether a matrix has no usable inverse: its determinant is next to zero, infinite or NaN."""
    return not 1e-18 < abs(determinant(matrix)) < math.inf


def inverse(matrix: Matrix) -> Matrix:
    a, b, c, d, e, f = matrix
    n = determinant(matrix)
    return d / n, -b / n, -c / n, a / n, (c * f - d * e) / n, (b * e - a * f) / n


def apply(matrix: Matrix, x: float, y: float) -> Point:
    a, b, c, d, e, f = matrix
    return a * x + c * y + e, b * x + d * y + f


def scaling(factor: float) -> Matrix:
    return factor, 0, 0, factor, 0, 0


def rectangle(x: float, y: float, length: float, thickness: float, radians: float) -> Matrix:
    """Take the unit square to a turned rectangle with this middle."""
    cos, sin = math.cos(radians), math.sin(radians)
    a, b, c, d = length * cos, length * sin, -thickness * sin, thickness * cos
    return a, b, c, d, x - (a + c) / 2, y - (b + d) / 2


def turning(radians: float) -> Matrix:
    return math.cos(radians), math.sin(radians), -math.sin(radians), math.cos(radians), 0, 0


def onto(box: Box) -> Matrix:
    """Return the matrix that takes the unit square to this box."""
    return box[2] - box[0], 0, 0, box[3] - box[1], box[0], box[1]


def corners(matrix: Matrix, box: Box = UNIT) -> list[Point]:
    """Transform the four corners of a box, in order around it."""
    x0, y0, x1, y1 = box
    return [apply(matrix, x0, y0), apply(matrix, x1, y0), apply(matrix, x1, y1), apply(matrix, x0, y1)]


def bounds(matrix: Matrix, box: Box = UNIT) -> Box:
    """Return the upright box around a transformed box."""
    a, b, c, d, e, f = matrix
    x0, y0, x1, y1 = box
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    across = (abs(a * (x1 - x0)) + abs(c * (y1 - y0))) / 2
    down = (abs(b * (x1 - x0)) + abs(d * (y1 - y0))) / 2
    x, y = a * x + c * y + e, b * x + d * y + f
    return x - across, y - down, x + across, y + down


def union(boxes: Iterable[Box]) -> Box:
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def grown(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def box_area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def overlap(one: Box, other: Box) -> float:
    """Return the area that two boxes share."""
    width, height = min(one[2], other[2]) - max(one[0], other[0]), min(one[3], other[3]) - max(one[1], other[1])
    return max(width, 0) * max(height, 0)


def intersects(one: Box, other: Box) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]


def rounded(box: Box) -> Box:
    """Round a box to tenths of a point."""
    return round(box[0], 1), round(box[1], 1), round(box[2], 1), round(box[3], 1)


class Area(NamedTuple):
    """A parallelogram: where the matrix takes the unit square."""

    matrix: Matrix
    kind: str

    @property
    def box(self) -> Box:
        return bounds(self.matrix)

    def holds(self, points: Iterable[Point], slack: float = 0) -> list[bool]:
        """Tell, for each point, whether it is inside, or no further than `slack` from an edge."""
        back = inverse(self.matrix)
        across, down = 0.5 + slack / math.hypot(*self.matrix[:2]), 0.5 + slack / math.hypot(*self.matrix[2:4])
        return [abs(x - 0.5) <= across and abs(y - 0.5) <= down for x, y in (apply(back, *p) for p in points)]
