"""Shrinks pictures, and cuts slanted parts out of them."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.pdf.geometry import Matrix

#: Grey or RGB.
Picture = NDArray[np.uint8]


def shrink(picture: Picture, longer_side: int) -> Picture:
    """Shrink a picture by averaging, unless it is small enough already."""
    height, width = picture.shape[:2]
    factor = longer_side / max(height, width)
    if factor >= 1:
        return picture
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return cast(Picture, cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def cut_out(picture: Picture, matrix: Matrix, width: int, height: int) -> Picture:
    """Resample a parallelogram into an upright picture of this size. Past the picture's edge, the edge repeats."""
    # Sampling skips pixels when it shrinks. So sample at up to four times the size, and average that.
    step = min(math.hypot(*matrix[:2]) / width, math.hypot(*matrix[2:4]) / height)
    oversampling = min(max(round(step), 1), 4)
    size = width * oversampling, height * oversampling
    # OpenCV puts whole numbers at the centres of pixels, and a matrix puts them at the corners.
    centres = (1 / size[0], 0, 0, 1 / size[1], 0.5 / size[0], 0.5 / size[1])
    a, b, c, d, e, f = geometry.multiply(centres, matrix)
    affine = np.array([[a, c, e - 0.5], [b, d, f - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sampled = cv2.warpAffine(picture, affine, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cast(Picture, cv2.resize(sampled, (width, height), interpolation=cv2.INTER_AREA))
