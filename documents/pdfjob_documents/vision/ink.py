"""Finds ink that is not print: the long, thin and curved strokes that a pen leaves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf.geometry import Box

Mask = NDArray[np.uint8]

#: Ink is at most this share as bright as the paper around it. A card's security pattern is brighter.
_INK = 0.7
#: Sizes, in heights of the page's print: the shortest rule, and the least length and height of a pen's stroke.
_RULE, _STROKE_LENGTH, _STROKE_HEIGHT = 4, 1.6, 0.9
#: A pen's line is at most this share of its stroke's height wide. A printed letter's is about a sixth.
_THIN = 0.12
#: In a frame or a tick box, more than this share of the outline is level or upright.
_STRAIGHT = 0.72
#: Ink fills more than this share of a seal or a logo.
_DENSE = 0.3


class Scribble(NamedTuple):
    box: Box
    is_on_a_rule: bool


def find_scribbles(grey: Mask, print_boxes: Sequence[Box], height: float) -> Iterator[Scribble]:
    """Find handwriting in an upright picture. `print_boxes` hold what is known to be print, which is `height` high."""
    ink = _find_ink(grey, height)
    rules = _find_rules(ink, height)
    # A stroke that crosses a rule is joined again.
    ink &= ~rules | np.asarray(cv2.morphologyEx(ink & ~rules, cv2.MORPH_CLOSE, np.ones((7, 1), np.uint8)), np.uint8)
    printed = np.zeros_like(ink)
    for left, top, right, bottom in print_boxes:
        cv2.rectangle(printed, (round(left) - 1, round(top) - 1), (round(right) + 1, round(bottom) + 1), 255, -1)
    strokes, loose = _sort_ink(ink, printed, height)
    if not strokes.any():
        return
    reach = np.ones((max(round(0.25 * height), 1), max(round(1.4 * height), 1)), np.uint8)
    _, groups, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(loose, reach))
    for group in np.unique(groups[strokes > 0]).tolist():
        x, y, across, down, _ = stats[group].tolist()
        window = np.s_[y : y + down, x : x + across]
        own = ((groups[window] == group) & (loose[window] > 0)).astype(np.uint8)
        left, top, width, tall = cv2.boundingRect(own)
        left, top = left + x, top + y
        is_mostly_strokes = np.count_nonzero(own & strokes[window]) > 0.35 * np.count_nonzero(own)
        if is_mostly_strokes and np.count_nonzero(own) < _DENSE * width * tall:
            under = rules[top + tall // 3 : top + tall + round(0.8 * height), left : left + width]
            yield Scribble((left, top, left + width, top + tall), bool(under.any(0).mean() > 0.6))


def _find_ink(grey: Mask, height: float) -> Mask:
    side = max(round(0.8 * height), 5) | 1
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    return np.asarray(cv2.compare(grey, cv2.convertScaleAbs(paper, alpha=_INK), cv2.CMP_LT), np.uint8)


def _find_rules(ink: Mask, height: float) -> Mask:
    length = max(round(_RULE * height), 9) | 1
    rules = np.zeros_like(ink)
    for along, across in ((1, length), (3, 1)), ((length, 1), (1, 3)):
        # Thickened first, since a rule that is not quite level steps from row to row.
        thick = cv2.dilate(ink, np.ones(across, np.uint8))
        rules |= np.asarray(cv2.morphologyEx(thick, cv2.MORPH_OPEN, np.ones(along, np.uint8)), np.uint8)
    return rules


def _sort_ink(ink: Mask, printed: Mask, height: float) -> tuple[Mask, Mask]:
    """Give the ink that is surely a pen's, and all the ink that may be."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(ink)
    parts = np.asarray(labels, np.int32)
    areas = stats[:, cv2.CC_STAT_AREA]
    is_loose = np.bincount(parts[printed > 0], minlength=count) < 0.7 * areas
    is_loose &= (areas > 0.02 * height**2) & (stats[:, cv2.CC_STAT_HEIGHT] < 12 * height)
    is_loose[0] = False
    is_large = (stats[:, 2:4].max(1) >= _STROKE_LENGTH * height) & (stats[:, 3] >= _STROKE_HEIGHT * height)
    is_stroke = np.zeros(count, bool)
    for part in np.flatnonzero(is_loose & is_large).tolist():
        x, y, across, down, _ = stats[part].tolist()
        own = np.pad((parts[y : y + down, x : x + across] == part).astype(np.uint8) * np.uint8(255), 3)
        is_thin, is_straight = _describe(own, down)
        is_stroke[part], is_loose[part] = is_thin and not is_straight, not is_straight or across < 3 * height
    return (is_stroke * np.uint8(255))[parts], (is_loose * np.uint8(255))[parts]


def _describe(shape: Mask, height: int) -> tuple[bool, bool]:
    """Say whether a shape's line is thin for its height, and whether it runs mostly level and upright."""
    smooth = cv2.GaussianBlur(shape, (5, 5), 0)
    across, down = (np.abs(cv2.Sobel(smooth, cv2.CV_32F, *way)) for way in ((1, 0), (0, 1)))
    strength = np.hypot(across, down)
    is_on_an_axis = np.minimum(across, down) < 0.2 * np.maximum(across, down)
    outline = sum(
        cv2.arcLength(each, True) for each in cv2.findContours(shape, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    )
    width = 2 * int(np.count_nonzero(shape)) / max(outline, 1)
    return width <= _THIN * height, float(strength[is_on_an_axis].sum()) > _STRAIGHT * float(strength.sum())
