"""Finds faces in a picture, whichever way up they are.

A quick search of the whole picture, at several sizes and in four directions, proposes candidates. Each is then cut
out, turned upright and shown to the network at the size that it knows best. Only that close look gives the score: a
face scores higher there than in the search, and a logo or a stain scores lower.
"""

import math
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.pdf.geometry import Matrix
from pdfjob_documents.vision import Figure, blazeface
from pdfjob_documents.vision.blazeface import Detection
from pdfjob_documents.vision.face_model import fetch
from pdfjob_documents.vision.pixels import Picture, cut_out, shrink

__all__ = ["fetch", "find_faces"]

#: In fewer pixels than this, nobody can be recognised.
_MIN_FACE_PIXELS = 20
#: The longer side of the finest search. The portrait of an ID card on an A4 scan is 24 pixels wide at this size.
_SEARCH_SIDE = 480
#: The search only proposes, so it takes faint candidates too.
_MIN_CANDIDATE_SCORE = 0.25
#: Bounds the time that a picture full of face-like shapes can take.
_MAX_FAINT_CANDIDATES = 12
_FAINT_SCORE = 0.5
#: The side of a close look, in widths of the face.
_CLOSE_LOOK_SPAN = 2.4
_MIN_SCORE = 0.7
#: The head from hairline to chin and from ear to ear, in sides of the network's square and from its centre.
_HEAD = (-0.56, -0.86, 0.56, 0.58)


def find_faces(rgb: NDArray[np.uint8], models: Path) -> list[Figure]:
    """Find the faces in a picture. Each figure follows the tilt of its head."""
    network = blazeface.load(models)
    if min(rgb.shape[:2]) < _MIN_FACE_PIXELS:
        return []
    faces: list[Detection] = []
    for candidate in _search(network, rgb):
        if any(candidate.is_near(face) for face in faces):
            continue
        face = _confirm(network, rgb, candidate)
        if face and face.score >= _MIN_SCORE and not any(face.is_near(other) for other in faces):
            faces.append(face)
    return [Figure(geometry.multiply(geometry.onto(_HEAD), _frame(face)), face.score) for face in faces]


def _search(network: cv2.dnn.Net, rgb: Picture) -> list[Detection]:
    """Propose candidates, the best first."""
    candidates = []
    level = shrink(rgb, _SEARCH_SIDE)
    while True:
        height, width = level.shape[:2]
        for quarters, origin in enumerate([(0, 0), (width, 0), (width, height), (0, height)]):
            to_level = (*geometry.turning(quarters * math.pi / 2)[:4], *origin)
            to_picture = geometry.multiply(to_level, geometry.scaling(max(rgb.shape[:2]) / max(height, width)))
            turned = np.ascontiguousarray(np.rot90(level, quarters))
            candidates += [_move(face, to_picture) for face in blazeface.detect(network, turned, _MIN_CANDIDATE_SCORE)]
        if min(height, width) <= blazeface.TRAINED_SIDE * 0.75:
            break
        level = shrink(level, max(height, width) // 2)
    candidates.sort(key=lambda face: -face.score)
    strong = sum(face.score >= _FAINT_SCORE for face in candidates)
    return candidates[: strong + _MAX_FAINT_CANDIDATES]


def _confirm(network: cv2.dnn.Net, rgb: Picture, candidate: Detection) -> Detection | None:
    """Look closely twice: the first look corrects the candidate's place, size and tilt."""
    first = _look_closely(network, rgb, candidate)
    return first and _look_closely(network, rgb, first)


def _look_closely(network: cv2.dnn.Net, rgb: Picture, face: Detection) -> Detection | None:
    half, side = _CLOSE_LOOK_SPAN / 2, blazeface.TRAINED_SIDE
    surroundings = geometry.multiply(geometry.onto((-half, -half, half, half)), _frame(face))
    to_picture = geometry.multiply(geometry.scaling(1 / side), surroundings)
    for seen in blazeface.detect(network, cut_out(rgb, surroundings, side, side), _MIN_CANDIDATE_SCORE):
        moved = _move(seen, to_picture)
        if moved.is_near(face):
            return moved
    return None


def _frame(face: Detection) -> Matrix:
    """Give the matrix from the face's own axes, in which it is upright and one unit wide, to the picture."""
    across, down = face.side * math.cos(face.roll), face.side * math.sin(face.roll)
    return across, down, -down, across, face.x, face.y


def _move(face: Detection, matrix: Matrix) -> Detection:
    """Apply a matrix that turns, scales and shifts."""
    across, down, _, _, x, y = geometry.multiply(_frame(face), matrix)
    return Detection(x, y, math.hypot(across, down), math.atan2(down, across), face.score)
