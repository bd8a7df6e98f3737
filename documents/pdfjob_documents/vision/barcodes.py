"""Finds bar codes in a picture."""

import cv2
import numpy as np
import zxingcpp
from numpy.typing import NDArray

from pdfjob_documents.vision import Figure


def find_barcodes(rgb: NDArray[np.uint8]) -> list[Figure]:
    """Find the codes that decode."""
    figures = []
    for code in zxingcpp.read_barcodes(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)):
        at = code.position
        corners = [(point.x, point.y) for point in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)]
        (x, y), (a, b), _, (c, d) = cv2.boxPoints(cv2.minAreaRect(np.array(corners))).tolist()
        if (a, b) != (x, y) != (c, d):
            figures.append(Figure((a - x, b - y, c - x, d - y, x, y), 1.0))
    return figures
