"""Tells the desk in a photo from the document that lies on it. Wood grain and cloth look like print out of focus."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from pdfjob_documents.ocr.engine import Picture
from pdfjob_documents.pdf.geometry import Box

#: It takes so many well-read lines to say where the document is, and what colour.
_FEWEST_LINES = 5
#: The desk differs from the paper by this much in some channel. Light and shade alone may do so too.
_OTHER_COLOUR = 25
#: The width of the picture's rim, as a share of its shorter side.
_RIM = 0.02


def is_on_the_desk(picture: Picture, place: Box, read_lines: Sequence[Box]) -> bool:
    """Say whether a place lies outside the print, and has the colour of the picture's rim and not of any paper."""
    if len(read_lines) < _FEWEST_LINES:
        return False
    printed_area = shapely.GeometryCollection([shapely.box(*line) for line in read_lines]).convex_hull
    if printed_area.intersects(shapely.box(*place)):
        return False
    height, width = picture.shape[:2]
    rim = max(_RIM * min(height, width), 1)
    sides = (0, 0, width, rim), (0, 0, rim, height), (0, height - rim, width, height), (width - rim, 0, width, height)
    own = _measure_colour(picture, place)
    from_paper = min(np.abs(own - _measure_colour(picture, line)).max() for line in read_lines)
    from_rim = min(np.abs(own - _measure_colour(picture, side)).max() for side in sides)
    return bool(from_paper > _OTHER_COLOUR and from_rim < from_paper)


def _measure_colour(picture: Picture, box: Box) -> NDArray[np.float64]:
    """Give the colour of a box's lighter part, which in a line of print is the paper."""
    height, width = picture.shape[:2]
    left, top = int(np.clip(box[0], 0, width - 1)), int(np.clip(box[1], 0, height - 1))
    part = picture[top : max(int(box[3]), top + 1) : 2, left : max(int(box[2]), left + 1) : 2]
    return np.asarray(np.percentile(part, 80, axis=(0, 1)), np.float64)
