"""Finds lines of blurred print by their shape. OCR overlooks them, or misreads them, well before a person does.

Out of focus, a line's letters run together into a smear: long, evenly thick, and darker and lighter along its length.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.ocr.blackouts import find_black_columns
from pdfjob_documents.ocr.engine import Picture
from pdfjob_documents.pdf.geometry import Matrix, multiply, rectangle, scaling

Levels = NDArray[np.float32]

#: The picture is searched at this longer side, then smaller by a factor each time, down to this shorter side.
_FIRST_SIDE, _FACTOR, _LAST_SIDE = 1400, 1.6, 40
#: At one of those sizes a line is between these many pixels thick.
_THINNEST, _THICKEST = 4, 9
#: In thicknesses: two words, or a short number.
_SHORTEST = 7
#: In thicknesses: five digits.
_SHORTEST_VALUE = 3
#: A line fills this share of its rectangle. A fold, a shadow or the grain of a desk wanders.
_STRAIGHT = 0.6
#: A line is darker than the paper on both sides by this share. Print that shows through from the back is fainter.
_CONTRAST = 0.12
#: In a shadow, paper keeps this share of the picture's brightest level. The desk around it is mostly darker.
_SHADOW = 0.6
#: How fast the darkness changes along a line, for its contrast. A rule has less, and print that is sharp has more.
_PLAIN, _SHARP = 0.02, 0.13
#: From one row to the next, blurred print changes by less than this share of its contrast. A band's edge is steeper.
_SOFT = 0.4
#: A line is measured in a strip in which it is this many pixels thick, with as many on either side.
_THICKNESS = 12


def find_blurred_lines(picture: Picture) -> Iterator[Matrix]:
    """Yield a matrix from the unit square to each line, in the picture's pixels. One may be given twice."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    darkest_paper = _SHADOW * float(np.percentile(grey[::8, ::8], 95))
    scale = min(1, _FIRST_SIDE / max(grey.shape))
    while min(grey.shape) * scale >= _LAST_SIDE:
        small = np.asarray(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.float32)
        for smear in _find_smears(small):
            line = multiply(smear, scaling(1 / scale))
            if _is_blurred_print(_cut_strip(grey, line), darkest_paper):
                yield line
        scale /= _FACTOR


def find_ink_along(picture: Picture, line: Matrix) -> tuple[float, float] | None:
    """Find writing, however blurred, along a line that should be blank. Give its ends as shares of the length."""
    if min(math.hypot(*line[:2]), math.hypot(*line[2:4])) < _THINNEST:
        return None
    strip = cv2.blur(_cut_strip(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), line), (3, 1))
    above, below = strip[_THICKNESS - 6 : _THICKNESS].max(0), strip[-_THICKNESS : 6 - _THICKNESS].max(0)
    paper = np.maximum(np.minimum(above, below), 1)
    darkness = 1 - strip[_THICKNESS + 3 : -_THICKNESS - 3].mean(0) / paper
    is_inked = cv2.blur(darkness[None], (_THICKNESS, 1))[0] > _CONTRAST
    is_inked &= ~find_black_columns(strip[_THICKNESS:-_THICKNESS])
    ends = np.flatnonzero(np.diff(is_inked, prepend=False, append=False)).reshape(-1, 2).tolist()
    for start, end in ends:
        # A tinted field is evenly dark.
        middle = darkness[start + _THICKNESS // 2 : end - _THICKNESS // 2]
        if end - start >= _SHORTEST_VALUE * _THICKNESS and middle.std() > _PLAIN:
            return start / len(darkness), end / len(darkness)
    return None


def _find_smears(levels: Levels) -> Iterator[Matrix]:
    near, around = (cv2.GaussianBlur(levels, (0, 0), reach) for reach in (1.5, 6))
    darker = (near < 0.975 * around).astype(np.uint8)
    for outline in cv2.findContours(darker, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (length, thickness), degrees = cv2.minAreaRect(outline)
        if length < thickness:
            length, thickness, degrees = thickness, length, degrees + 90
        is_a_line = _THINNEST <= thickness <= _THICKEST and length >= _SHORTEST * thickness
        if is_a_line and cv2.contourArea(outline) >= _STRAIGHT * length * thickness:
            yield rectangle(x + 0.5, y + 0.5, length, thickness, math.radians(degrees))


def _cut_strip(grey: cv2.typing.MatLike, line: Matrix) -> Levels:
    """Cut a line out with its margins, level and at the standard thickness."""
    length, thickness = round(math.hypot(*line[:2])), round(math.hypot(*line[2:4]))
    a, b, c, d, e, f = multiply((1 / length, 0, 0, 1 / thickness, 0, -1), line)
    warp, flags = np.array([[a, c, e], [b, d, f]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    strip = cv2.warpAffine(grey, warp, (length, 3 * thickness), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    size = round(_THICKNESS * length / thickness), 3 * _THICKNESS
    return np.asarray(cv2.resize(strip, size, interpolation=cv2.INTER_AREA), np.float32)


def _is_blurred_print(strip: Levels, darkest_paper: float) -> bool:
    rows = strip.mean(1)
    above, below = rows[:_THICKNESS].max(), rows[-_THICKNESS:].max()
    paper, core = min(above, below), strip[_THICKNESS + 2 : -_THICKNESS - 2]
    contrast = paper - core.mean()
    # Where the two sides differ, this is the edge of something.
    if paper < darkest_paper or contrast <= _CONTRAST * paper or abs(above - below) > contrast:
        return False
    change = np.abs(np.diff(cv2.blur(core, (3, 3)), axis=1)).mean()
    line = strip[_THICKNESS - 2 : -_THICKNESS + 2]
    steepest = np.abs(np.diff(line, axis=0)).max(0).mean()
    return bool(_PLAIN < change / contrast < _SHARP and steepest < _SOFT * contrast)
