"""Proposes places for linear bar codes: patches in which all edges run the same way.

This is the structure tensor, summed over small cells. It also proposes rules, columns and hatching.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.pdf.geometry import Matrix
from pdfjob_documents.vision.pixels import Picture

_CELL_PIXELS = 4
#: Coherence is 1 where all edges are parallel. Print has about 0.3, and a postal code's short bars 0.7.
_MIN_COHERENCE = 0.62
#: The root mean square of the Sobel gradient. Paper's grain and JPEG noise stay below it.
_MIN_GRADIENT = 40
#: Across its stripes, a patch is longer than the three or four cells that one rule lights up.
_MIN_LENGTH_CELLS = 6
_MIN_AREA_CELLS = 14
#: Thicker than a rule, too.
_THICK_CELLS = 5
#: Stripes this much longer than their patch is wide are the rows of a table or lines of print.
_MAX_TALLNESS = 4
#: A patch that is this much longer than high shows its own direction, which perspective turns away from the bars'.
_ELONGATED = 4


def find_stripes(grey: Picture) -> Iterator[Matrix]:
    """Find striped patches. Each matrix's first axis crosses the stripes, and its second runs along them."""
    if min(grey.shape) < 2 * _CELL_PIXELS:
        return
    dx, dy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    xx, yy, xy = _average_cells(dx * dx), _average_cells(dy * dy), _average_cells(dx * dy)
    # With its angle doubled, a gradient is the same on both sides of a bar, so that the two add up.
    direction = (xx - yy) + 2j * xy
    energy = xx + yy
    is_striped = (energy > _MIN_GRADIENT**2) & (abs(direction) > _MIN_COHERENCE * energy)

    # A rule that touches a code joins its patch. Without their thin parts, the two come apart; but a low code is thin.
    cells = is_striped.astype(np.uint8)
    thick_cells = cv2.morphologyEx(cells, cv2.MORPH_OPEN, np.ones((_THICK_CELLS, _THICK_CELLS), np.uint8))
    yield from _list_patches(thick_cells, direction)
    yield from _list_patches(cells, direction)


def _list_patches(cells: cv2.typing.MatLike, direction: NDArray[np.complexfloating]) -> Iterator[Matrix]:
    """Fit a patch to each group of connected cells."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(cells, connectivity=4)
    for label in np.flatnonzero(statistics[:, cv2.CC_STAT_AREA] >= _MIN_AREA_CELLS):
        if label == 0:
            continue
        left, top, width, height, _ = statistics[label]
        rows, columns = np.nonzero(labels[top : top + height, left : left + width] == label)
        rows, columns = rows + top, columns + left
        angle = float(np.angle(direction[rows, columns].sum())) / 2
        if patch := _fit_patch(columns + 0.5, rows + 0.5, angle):
            yield geometry.multiply(patch, geometry.scaling(_CELL_PIXELS))


def _average_cells(values: cv2.typing.MatLike) -> NDArray[np.float32]:
    """Average over each cell and its eight neighbours."""
    rows, columns = (side // _CELL_PIXELS for side in values.shape)
    whole_cells = values[: rows * _CELL_PIXELS, : columns * _CELL_PIXELS]
    return np.asarray(cv2.blur(cv2.resize(whole_cells, (columns, rows), interpolation=cv2.INTER_AREA), (3, 3)))


def _fit_patch(x: NDArray[np.floating], y: NDArray[np.floating], angle: float) -> Matrix | None:
    """Fit a parallelogram to cells whose gradient has this angle."""
    across = x * math.cos(angle) + y * math.sin(angle)
    along = y * math.cos(angle) - x * math.sin(angle)
    # An even spread over a length has a standard deviation of that length over the root of 12.
    length, height = math.sqrt(12 * across.var() + 1), math.sqrt(12 * along.var() + 1)
    if length < _MIN_LENGTH_CELLS or height > _MAX_TALLNESS * length:
        return None
    slope = 0.0
    if length > _ELONGATED * height:
        slope = float(np.polyfit(across, along, 1)[0])
        height = math.sqrt(12 * (along - slope * across).var() + 1)
    centred = geometry.multiply(geometry.onto((-0.5, -0.5, 0.5, 0.5)), (length, length * slope, 0, height, 0, 0))
    return geometry.multiply(centred, (*geometry.turning(angle)[:4], float(x.mean()), float(y.mean())))
