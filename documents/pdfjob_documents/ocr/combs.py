"""Finds the boxes or the comb in which a form has digits written.

OCR reads their upright strokes as 1s and bars, and may take a row of boxes for no writing at all.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.ocr.engine import Picture
from pdfjob_documents.pdf.geometry import Box, union

#: A pixel is ink when it differs from the paper by this share of what the strongest does. Boxes are often pale.
_INK = 0.25
#: In heights of the line: a rule is longer than any digit is wide, a divider is thinner than the second, and anything
#: lower than the third is a speck.
_SHORTEST_RULE, _THICKEST_DIVIDER, _LOWEST = 0.75, 0.16, 0.12
#: In heights of the digits: a stroke whose ends are both this near to theirs is a 1.
_AS_A_DIGIT = 0.18
#: A comb has at least so many dividers, and so many digits in it.
_FEWEST = 3
#: In pixels: the inside of a box for one character is between these sizes.
_SMALLEST_BOX, _LARGEST_BOX = 14, 200
#: It fills this share of the rectangle around it, which the inside of an O or a D does not.
_RECTANGULAR = 0.88
#: This share of it, all around, may hold some of its frame.
_RIM = 0.08
#: Ink is darker than the mean of so many pixels each way, by so many levels.
_WINDOW, _DARKER = 31, 20


def find_filled_boxes(picture: Picture) -> Iterator[Box]:
    """Yield the inside of each small, closed box that holds something as tall as a character."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    ink = cv2.adaptiveThreshold(grey, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, _WINDOW, _DARKER)
    outlines, hierarchy = cv2.findContours(ink, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = np.flatnonzero(np.asarray(hierarchy)[0, :, 3] >= 0).tolist() if outlines else []
    for outline in (outlines[hole] for hole in holes):
        x, y, width, height = cv2.boundingRect(outline)
        if not _SMALLEST_BOX <= min(width, height) <= max(width, height) <= min(_LARGEST_BOX, 2 * min(width, height)):
            continue
        _, (across, down), _ = cv2.minAreaRect(outline)
        inked_rows = ink[y + height // 6 : y + height - height // 6, x + width // 5 : x + width - width // 5].any(1)
        if cv2.contourArea(outline) > _RECTANGULAR * across * down and np.count_nonzero(inked_rows) > height / 3:
            yield x, y, x + width, y + height


def keep_insides(picture: Picture, boxes: Sequence[Box]) -> tuple[Picture, Box]:
    """Cut out a row of boxes with nothing but what is written in them, and say where the cut lies."""
    left, top, right, bottom = map(int, union(boxes))
    row = picture[top:bottom, left:right]
    kept = np.full_like(row, np.median(row, axis=(0, 1)))
    for x0, y0, x1, y1 in boxes:
        rim = 1 + _RIM * min(x1 - x0, y1 - y0)
        inside = np.s_[round(y0 - top + rim) : round(y1 - top - rim), round(x0 - left + rim) : round(x1 - left - rim)]
        kept[inside] = row[inside]
    return kept, (left, top, right, bottom)


def find_comb(strip: Picture, height: int) -> NDArray[np.bool_] | None:
    """Mark the pixels of a comb in a strip whose middle holds a line of this height. None if there is no comb."""
    grey = cv2.cvtColor(strip, cv2.COLOR_BGR2GRAY).astype(np.int16)
    contrast = np.abs(grey - int(np.median(grey)))
    ink = (contrast > _INK * contrast.max()).astype(np.uint8)
    # A rule that slants or wavers is thickened first, so that it stays in one row for long enough.
    thick = cv2.dilate(ink, np.ones((2, 1), np.uint8))
    rules = cv2.morphologyEx(thick, cv2.MORPH_OPEN, np.ones((1, round(_SHORTEST_RULE * height) | 1), np.uint8))
    rules = cv2.dilate(rules, np.ones((3, 3), np.uint8))
    _, found, measures, _ = cv2.connectedComponentsWithStats(np.where(rules, 0, ink).astype(np.uint8))
    labels = np.asarray(found, np.int32)
    _, tops, widths, heights, _ = np.asarray(measures, np.int32).T
    bottoms, middle = tops + heights, len(strip) // 2
    is_thin = widths < _THICKEST_DIVIDER * height
    is_a_digit = ~is_thin & (widths < height) & (tops < middle) & (bottoms > middle) & (heights > height / 3)
    if np.count_nonzero(is_a_digit) < _FEWEST:
        return None
    top, bottom = int(np.median(tops[is_a_digit])), int(np.median(bottoms[is_a_digit]))
    is_a_one = np.maximum(np.abs(tops - top), np.abs(bottoms - bottom)) < _AS_A_DIGIT * (bottom - top)
    is_on_a_rule = np.isin(np.arange(len(tops)), labels[cv2.dilate(rules, np.ones((3, 1), np.uint8)) > 0])
    is_a_divider = is_thin & is_on_a_rule & ~is_a_one & (heights > _LOWEST * height)
    if np.count_nonzero(is_a_divider) < _FEWEST:
        return None
    rules[top : bottom + 1] = 0  # A rule that runs through the digits holds some of their ink.
    dividers = cv2.dilate(is_a_divider[labels].astype(np.uint8), np.ones((5, 5), np.uint8))
    return np.asarray((dividers > 0) | (rules > 0))
