"""Shrinks pictures, and measures and cuts out their slanted parts."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.pdf.geometry import Box, Matrix

#: Grey or RGB.
Picture = NDArray[np.uint8]

#: Bounds the time that `cut_out` spends on averaging.
_MAX_SAMPLED_SIDE = 640


def shrink(picture: Picture, longer_side: int) -> Picture:
    """Shrink a picture by averaging, unless it is small enough already."""
    height, width = picture.shape[:2]
    factor = longer_side / max(height, width)
    if factor >= 1:
        return picture
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return cast(Picture, cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def cut_out(picture: Picture, matrix: Matrix, width: int, height: int, border: int = cv2.BORDER_REPLICATE) -> Picture:
    """Resample a parallelogram into an upright picture of this size. `border` says what lies past the edge."""
    # Sampling skips pixels when it shrinks. So sample at a multiple of the size, and average that.
    step = min(math.hypot(*matrix[:2]) / width, math.hypot(*matrix[2:4]) / height)
    oversampling = max(min(round(step), _MAX_SAMPLED_SIDE // max(width, height)), 1)
    size = width * oversampling, height * oversampling
    # OpenCV puts whole numbers at the centres of pixels, and a matrix puts them at the corners.
    centres = (1 / size[0], 0, 0, 1 / size[1], 0.5 / size[0], 0.5 / size[1])
    a, b, c, d, e, f = geometry.multiply(centres, matrix)
    affine = np.array([[a, c, e - 0.5], [b, d, f - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sampled = cv2.warpAffine(picture, affine, size, flags=flags, borderMode=border)
    return cast(Picture, cv2.resize(sampled, (width, height), interpolation=cv2.INTER_AREA))


def measure_sides(matrix: Matrix) -> tuple[float, float]:
    """Give a parallelogram's width and height."""
    return math.hypot(*matrix[:2]), math.hypot(*matrix[2:4])


def take_part(matrix: Matrix, box: Box) -> Matrix:
    """Give the part of a parallelogram that a box names in fractions of its sides, which may reach outside it."""
    return geometry.multiply(geometry.onto(box), matrix)


def add_margin(matrix: Matrix, across: float, down: float) -> Matrix:
    """Grow a parallelogram by so many pixels at each side."""
    width, height = measure_sides(matrix)
    return take_part(matrix, (-across / width, -down / height, 1 + across / width, 1 + down / height))


def enclose(points: ArrayLike) -> Matrix:
    """Give the smallest rectangle, at any slant, around some points. It is at least a pixel wide and high."""
    (x, y), (width, height), degrees = cv2.minAreaRect(np.asarray(points, np.float32))
    width, height = max(width, 1), max(height, 1)
    placing = (*geometry.turning(math.radians(degrees))[:4], x, y)
    return geometry.multiply(geometry.onto((-width / 2, -height / 2, width / 2, height / 2)), placing)


def share_inside(inner: Matrix, outer: Matrix) -> float:
    """Give the share of one parallelogram that lies inside another."""
    if not geometry.intersects(geometry.bounds(inner), geometry.bounds(outer)):
        return 0
    outlines = [np.array(geometry.corners(matrix), np.float32) for matrix in (inner, outer)]
    common, _ = cv2.intersectConvexConvex(outlines[0], outlines[1])
    return common / abs(geometry.determinant(inner))


def find_run(flags: NDArray[np.bool_], index: int) -> tuple[int, int]:
    """Find the start and the end of the run of true flags around an index, which itself counts as true."""
    before, after = np.flatnonzero(~flags[:index]), np.flatnonzero(~flags[index + 1 :])
    start = before[-1] + 1 if before.size else 0
    end = index + 1 + after[0] if after.size else flags.size
    return int(start), int(end)
