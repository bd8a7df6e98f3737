"""Runs the BlazeFace network with OpenCV, and decodes its anchors into faces.

The network was trained on 128 x 128 pixels. It is fully convolutional, so it takes a larger picture in one pass, and
finds the same faces there: roughly upright ones, from about 20 to 100 pixels wide.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.vision import face_model

TRAINED_SIDE = 128
#: The network's two output grids: the pixels that a cell spans, and the anchors in each cell.
_GRIDS = ((8, 2), (16, 6))
_COARSEST_STRIDE = 16


class Detection(NamedTuple):
    """A square from the eyebrows to the chin, in pixels."""

    x: float
    y: float
    side: float
    #: The clockwise turn of the line through the eyes, in radians.
    roll: float
    score: float

    def is_near(self, other: "Detection") -> bool:
        """Tell whether both are sightings of one face."""
        return math.hypot(self.x - other.x, self.y - other.y) < min(self.side, other.side) / 2


@cache
def load(models: Path) -> cv2.dnn.Net:
    """Load the network, once in a process."""
    cv2.setNumThreads(1)
    return cv2.dnn.readNetFromTFLite(np.frombuffer(face_model.read(models), np.uint8))


def detect(network: cv2.dnn.Net, rgb: NDArray[np.uint8], min_score: float) -> list[Detection]:
    """Find the faces in a picture at its own scale, the best first."""
    height, width = (math.ceil(side / _COARSEST_STRIDE) * _COARSEST_STRIDE for side in rgb.shape[:2])
    padded = cv2.copyMakeBorder(rgb, 0, height - rgb.shape[0], 0, width - rgb.shape[1], cv2.BORDER_REPLICATE)
    network.setInput(cv2.dnn.blobFromImage(padded, scalefactor=1 / 127.5, mean=(127.5, 127.5, 127.5)))
    offsets, logits = network.forward(["regressors", "classificators"])
    offsets, logits = offsets.reshape(-1, 16), logits.reshape(-1)
    anchors = _list_anchors(height, width)

    found: list[Detection] = []
    likely = np.flatnonzero(logits > math.log(min_score / (1 - min_score)))
    for index in sorted(likely, key=lambda index: -logits[index]):
        anchor_x, anchor_y = anchors[index].tolist()
        x, y, side, _, left_eye_x, left_eye_y, right_eye_x, right_eye_y = offsets[index, :8].tolist()
        roll = math.atan2(right_eye_y - left_eye_y, right_eye_x - left_eye_x)
        face = Detection(anchor_x + x, anchor_y + y, side, roll, score=1 / (1 + math.exp(-logits[index])))
        if side > 0 and not any(face.is_near(better) for better in found):
            found.append(face)
    return found


def _list_anchors(height: int, width: int) -> NDArray[np.float64]:
    """List the centre of each anchor, in the order of the network's output."""
    grids = []
    for stride, anchors_per_cell in _GRIDS:
        x, y = np.meshgrid(np.arange(stride / 2, width, stride), np.arange(stride / 2, height, stride))
        grids.append(np.repeat(np.column_stack([x.ravel(), y.ravel()]), anchors_per_cell, axis=0))
    return np.concatenate(grids)
