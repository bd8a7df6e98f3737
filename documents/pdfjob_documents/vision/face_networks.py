"""Runs the two face networks with OpenCV.

BlazeFace finds faces. It was trained on 128 x 128 pixels, but is fully convolutional, so it takes a larger picture in
one pass and finds the same faces there: roughly upright ones, from about 20 to 100 pixels wide. It also takes many
a table or ornament for a face. Face Mesh looks at one upright face, and is far better at telling whether it is one.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.pdf.geometry import Box, Matrix
from pdfjob_documents.vision import face_models
from pdfjob_documents.vision.pixels import Picture

BLAZEFACE_SIDE = 128
_MESH_SIDE = 192
#: BlazeFace's two output grids: the pixels that a cell spans, and the anchors in each cell.
_GRIDS = ((8, 2), (16, 6))
_COARSEST_STRIDE = 16


class Detection(NamedTuple):
    """A square from the eyebrows to the chin, by its centre, in pixels."""

    x: float
    y: float
    side: float
    #: The clockwise turn of the line through the eyes, in radians.
    roll: float
    score: float

    @property
    def frame(self) -> Matrix:
        """The matrix to the picture from the face's own axes, in which it is upright, centred and one unit wide."""
        across, down = self.side * math.cos(self.roll), self.side * math.sin(self.roll)
        return across, down, -down, across, self.x, self.y

    def place(self, box: Box) -> Matrix:
        """Give the parallelogram in the picture for a box in the face's own axes."""
        return geometry.multiply(geometry.onto(box), self.frame)

    def transform(self, matrix: Matrix) -> "Detection":
        """Apply a matrix that turns, scales and shifts."""
        across, down, _, _, x, y = geometry.multiply(self.frame, matrix)
        return Detection(x, y, math.hypot(across, down), math.atan2(down, across), self.score)

    def is_near(self, other: "Detection") -> bool:
        """Tell whether both are sightings of one face."""
        return math.hypot(self.x - other.x, self.y - other.y) < min(self.side, other.side) / 2


class Networks:
    """BlazeFace and Face Mesh, loaded."""

    def __init__(self, models: Path) -> None:
        cv2.setNumThreads(1)
        self._blazeface = _parse(face_models.read(models, face_models.BLAZEFACE))
        self._mesh = _parse(face_models.read(models, face_models.FACE_MESH))

    def detect(self, rgb: Picture, min_score: float) -> list[Detection]:
        """Find the faces in a picture at its own scale, the best first."""
        height, width = (math.ceil(side / _COARSEST_STRIDE) * _COARSEST_STRIDE for side in rgb.shape[:2])
        padded = cv2.copyMakeBorder(rgb, 0, height - rgb.shape[0], 0, width - rgb.shape[1], cv2.BORDER_REPLICATE)
        self._blazeface.setInput(cv2.dnn.blobFromImage(padded, scalefactor=1 / 127.5, mean=(127.5, 127.5, 127.5)))
        regressors, classificators = self._blazeface.forward(["regressors", "classificators"])
        offsets, logits = regressors[0], classificators.ravel()
        anchors = _list_anchors(height, width)

        found: list[Detection] = []
        likely = np.flatnonzero(logits > math.log(min_score / (1 - min_score)))
        for index in sorted(likely, key=lambda index: -logits[index]):
            anchor_x, anchor_y = anchors[index].tolist()
            x, y, side, _, left_eye_x, left_eye_y, right_eye_x, right_eye_y = offsets[index, :8].tolist()
            roll = math.atan2(right_eye_y - left_eye_y, right_eye_x - left_eye_x)
            face = Detection(anchor_x + x, anchor_y + y, side, roll, score=1 / (1 + math.exp(-logits[index])))
            if side >= 1 and not any(face.is_near(better) for better in found):
                found.append(face)
        return found

    def judge(self, rgb: Picture) -> float:
        """Give the log-odds that a square picture is filled by one upright face."""
        self._mesh.setInput(cv2.dnn.blobFromImage(rgb, scalefactor=1 / 255, size=(_MESH_SIDE, _MESH_SIDE)))
        _landmarks, presence = self._mesh.forward(["conv2d_21", "conv2d_31"])
        return float(presence.item())


@cache
def load(models: Path) -> Networks:
    """Load the networks, once in a process."""
    return Networks(models)


def _parse(tflite: bytes) -> cv2.dnn.Net:
    return cv2.dnn.readNetFromTFLite(np.frombuffer(tflite, np.uint8))


def _list_anchors(height: int, width: int) -> NDArray[np.float64]:
    """List the centre of each anchor, in the order of BlazeFace's output."""
    grids = []
    for stride, anchors_per_cell in _GRIDS:
        x, y = np.meshgrid(np.arange(stride / 2, width, stride), np.arange(stride / 2, height, stride))
        grids.append(np.repeat(np.column_stack([x.ravel(), y.ravel()]), anchors_per_cell, axis=0))
    return np.concatenate(grids)
