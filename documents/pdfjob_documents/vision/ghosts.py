"""Finds the ghost portrait of an ID card: a faint copy of the main portrait, often smaller and under print.

The networks miss those under print. But a ghost is the same photograph, so it correlates with the face that they found.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.vision.face_networks import Detection
from pdfjob_documents.vision.pixels import Picture, cut_out

#: How far a card or a passport's page reaches around its portrait, in the face's own axes.
CARD = (-8, -3, 8, 3)
#: The part of the portrait that is compared: hair and chin too, whose outline is what survives best in a ghost.
_TEMPLATE = (-0.55, -0.85, 0.55, 0.55)
#: A face's width in pixels while print is wiped off the card, and the thickest stroke that is wiped.
_WIPING_WIDTH, _STROKE_PIXELS = 64, 5
#: A face's width in pixels while it is compared, and the blur that is subtracted to leave out the card's tint.
_MATCHING_WIDTH, _TINT_SIGMA = 20, 3
#: A ghost's size beside the portrait's, in steps of a tenth.
_SIZES = np.geomspace(0.3, 1.15, 15).tolist()
#: Ghosts correlate at 0.75 or more, and a card's print and ornaments at 0.6 or less.
_MIN_CORRELATION = 0.7
#: In grey levels. Blank paper correlates by chance, or by rounding.
_MIN_CONTRAST = 2.5


def find_ghost(rgb: Picture, face: Detection) -> Detection | None:
    """Find the best copy of a face near it, the same way up. Its score is the correlation."""
    left, top, right, bottom = CARD
    width, height = (right - left) * _WIPING_WIDTH, (bottom - top) * _WIPING_WIDTH
    grey = cv2.cvtColor(cut_out(rgb, face.place(CARD), width, height), cv2.COLOR_RGB2GRAY)
    card = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((_STROKE_PIXELS, _STROKE_PIXELS), np.uint8))

    own_axes_to_pixels = (_MATCHING_WIDTH, 0, 0, _MATCHING_WIDTH, -left * _MATCHING_WIDTH, -top * _MATCHING_WIDTH)
    x0, y0, x1, y1 = map(round, geometry.bounds(own_axes_to_pixels, _TEMPLATE))
    template = _keep_detail(card, size=1)[y0:y1, x0:x1]

    best = max((_match(card, template, size) for size in _SIZES), key=lambda ghost: ghost.score)
    ghost = best.transform(face.frame)
    is_in_picture = 0 < ghost.x < rgb.shape[1] and 0 < ghost.y < rgb.shape[0]
    return ghost if is_in_picture and ghost.score >= _MIN_CORRELATION else None


def _match(card: cv2.typing.MatLike, template: NDArray[np.float32], size: float) -> Detection:
    """Find the best place for a ghost of one size, in the face's own axes."""
    detail = _keep_detail(card, size)
    correlation = cv2.matchTemplate(detail, template, cv2.TM_CCOEFF_NORMED)
    rows, columns = correlation.shape
    variance = cv2.blur(detail * detail, template.shape[::-1], anchor=(0, 0))[:rows, :columns]
    correlation[variance < _MIN_CONTRAST**2] = 0

    step = size / _MATCHING_WIDTH
    x = CARD[0] - _TEMPLATE[0] * size + np.arange(columns) * step
    y = CARD[1] - _TEMPLATE[1] * size + np.arange(rows) * step
    correlation[np.ix_(abs(y) < 1, abs(x) < 1)] = 0  # the portrait itself
    _, score, _, (column, row) = cv2.minMaxLoc(correlation)
    return Detection(float(x[column]), float(y[row]), side=size, roll=0, score=score)


def _keep_detail(card: cv2.typing.MatLike, size: float) -> NDArray[np.float32]:
    """Scale the card so that a ghost of this size is as wide as the template, and subtract its tint."""
    factor = _MATCHING_WIDTH / (_WIPING_WIDTH * size)
    scaled = cv2.resize(card, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.asarray(scaled - cv2.GaussianBlur(scaled, (0, 0), _TINT_SIGMA), np.float32)
