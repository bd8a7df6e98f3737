"""Tells a black box on a scan from writing. OCR takes one for a line that it cannot read, or makes up letters in it."""

import cv2
import numpy as np
from numpy.typing import NDArray

#: Of 255: no print can be told apart below this level, which allows for a JPEG's noise.
_BLACK = 16


def find_black_columns(strip: cv2.typing.MatLike) -> NDArray[np.bool_]:
    """Mark the columns of a line, cut out level, where a black box lies over its middle.

    A box is at least as long as the line is high, and a third as thick, which no letter and no strike-through is.
    """
    height, width = strip.shape[:2]
    is_black = (strip.reshape(height, width, -1).max(2) < _BLACK).astype(np.uint8)
    boxes = cv2.morphologyEx(is_black, cv2.MORPH_OPEN, np.ones((height // 3 | 1, height | 1), np.uint8))
    return np.asarray(boxes[height // 2] > 0)
