"""Makes a picture dark print on white paper, which is all that Tesseract reads well."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.ocr.engine import Picture
from pdfjob_documents.pdf.pdfium import Grey

#: Darker or lighter than its surroundings by this much, a pixel is ink.
_INK = 40
#: The paper's colour is taken from every 8th pixel, over 11 of those each way: more than a letter, less than a shadow.
_STEP, _WINDOW = 8, 11
#: Print under a marker is at most this share as bright as the stroke.
_DARKER = 0.9
#: A marker's stroke is at most this share as bright as the paper.
_BAND = 0.43
#: A black box is darker than this level, is thicker in pixels than a pen's stroke, and fills this share of its outline.
_BLACK, _THINNEST_BOX, _SOLID = 24, 15, 0.95


def measure_ink(picture: Picture) -> Grey:
    """Say how far each pixel is from the paper around it, which undoes shadows, tinted boxes and light on dark."""
    height, width = picture.shape[:2]
    sparse = picture[_STEP // 2 :: _STEP, _STEP // 2 :: _STEP] if min(height, width) > _STEP else picture
    paper = cv2.resize(cv2.medianBlur(np.ascontiguousarray(sparse), _WINDOW), (width, height))
    # The channel that differs most, since print may differ from its paper in hue alone.
    red, green, blue = cv2.split(cv2.absdiff(picture, paper))
    return np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)


def blank_black_boxes(ink: Grey, picture: Picture) -> None:
    """Take the solid black rectangles out of the ink. Their edges would pass for letters, and hide the lines."""
    black = cv2.inRange(picture, (0, 0, 0), (_BLACK, _BLACK, _BLACK))
    solid = cv2.morphologyEx(black, cv2.MORPH_OPEN, np.ones((_THINNEST_BOX, _THINNEST_BOX), np.uint8))
    for outline in cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        _, (across, down), _ = cv2.minAreaRect(outline)
        # Counted in pixels, so that a dark band with light print on it stays.
        if cv2.countNonZero(solid[y : y + height, x : x + width]) > _SOLID * across * down:
            around = slice(max(y - 2, 0), y + height + 2), slice(max(x - 2, 0), x + width + 2)
            ink[around][cv2.dilate(solid[around], np.ones((5, 5), np.uint8)) > 0] = 0


def level(ink: Grey) -> Grey | None:
    """Stretch the ink to black on white. None if there is none."""
    sample = ink[::3, ::3]
    # Where the paper has no grain, as in a screenshot, the faintest print can be told from it.
    least = _INK if np.percentile(sample, 75) else _INK // 3
    if np.count_nonzero(sample > least) < 3:
        return None
    darkest = float(np.percentile(sample[sample > least], 90))
    table = (255 - np.clip((np.arange(256) - 8) * 255 / (darkest - 8), 0, 255)).astype(np.uint8)
    return np.asarray(cv2.LUT(ink, table), np.uint8)


def brighten_dark_bands(picture: Picture) -> Picture:
    """Lighten what a marker pen has darkened. The print under its stroke is darker still, and a person can read it."""
    height, width = picture.shape[:2]
    if min(height, width) < 4 * _STEP:
        return picture
    small = cv2.resize(picture, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).max(2)
    brightest = cv2.dilate(small, np.ones((5, 5), np.uint8))
    # Measured against the paper, or a dim photo would be one patchy band.
    lightest_band = _BAND * float(np.percentile(small, 98))
    # Black itself hides nothing, and a gain on it would only show its noise.
    band = cv2.dilate(np.where((brightest < lightest_band) & (brightest > 12), brightest, 0), np.ones((5, 5), np.uint8))
    band[~_hold_darker_print(band > 0, small)] = 0
    if not band.any():
        return picture
    gain = np.where((band > 0) & (small < 130), 220 / np.maximum(band, 40), 1).astype(np.float32)
    lit = picture.copy()
    x, y, across, down = (4 * edge for edge in cv2.boundingRect(band))
    part = lit[y : y + down, x : x + across]
    gains = cv2.resize(gain[y // 4 : (y + down) // 4, x // 4 : (x + across) // 4], part.shape[1::-1], interpolation=0)
    part[...] = cv2.multiply(part, cv2.merge([gains] * 3), dtype=cv2.CV_8U)
    return lit


def _hold_darker_print(is_dark: NDArray[np.bool_], levels: Grey) -> NDArray[np.bool_]:
    """Keep the dark areas that hold more dark print than light. Brightening would spoil one with light print on it."""
    with_their_print = cv2.morphologyEx(is_dark.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    count, labels = cv2.connectedComponents(with_their_print)
    areas = np.asarray(labels, np.int32)
    is_darker = is_dark & (levels < _DARKER * cv2.medianBlur(levels, 9))
    darker, lighter = (np.bincount(areas[mask], minlength=count) for mask in (is_darker, levels > 150))
    return np.asarray((darker > lighter)[areas])
