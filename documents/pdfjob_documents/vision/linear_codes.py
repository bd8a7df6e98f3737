"""Tells whether a row of bars is a bar code, without decoding it.

A linear code is a row of straight bars of one height and many widths. A postal code is a row of evenly spaced bars of
a few heights. Print fails because its strokes are not plain from top to bottom; hatching, rulers and comb fields
because they repeat; tables because they are nearly all paper.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.vision.bars import MIN_EDGES, SAMPLES_PER_PIXEL, Bars
from pdfjob_documents.vision.pixels import Picture, cut_out, measure_sides, take_part

#: From 0 for a space to 1 for a bar.
Ink = NDArray[np.float32]

#: Enough rows to see the shapes of letters, and few enough to be quick.
_MIN_ROWS, _MAX_ROWS = 12, 60
#: In grey levels, between bars and spaces.
_MIN_CONTRAST = 40
#: A step from one bar to the next is uneven if it is this far from the median. In a linear code, many are.
_UNEVEN_STEP, _MIN_UNEVEN_SHARE = 0.18, 0.25

#: Whole codes have more edges than this. Fewer bars must be taller and straighter, or a blurred word would pass.
_WHOLE_CODE_EDGES = 40
#: For a whole code and for a fragment: the height in typical bars, and the correlation of its rows.
_MIN_HEIGHT, _MIN_FRAGMENT_HEIGHT = 3.5, 6.0
_MIN_STRAIGHTNESS, _MIN_FRAGMENT_STRAIGHTNESS = 0.84, 0.93
#: In typical bars. The rows of a table and the flutes of a column are longer.
_MAX_HEIGHT = 65
#: Wide bars are at least twice as wide as narrow ones, and so are spaces. Blur and spreading ink lessen that.
_MIN_WIDTH_RATIO = 1.4
#: Rows are compared in pieces of this many edges, and each piece may shift, as perspective fans the bars out.
_PIECE_EDGES = 20
#: Change along the bars, as a share of that across them. Coloured bands with print on them have 0.5 or more.
_MAX_TEXTURE = 0.3
#: About half of a code is ink.
_MIN_INK, _MAX_INK = 0.3, 0.75
#: The share of the edges that cross from light to dark or back. Blur leaves narrow bars grey; shading crosses seldom.
_MIN_CROSSING_SHARE = 0.55

#: The shortest postal code has 32 bars, which are two to six times as tall as the step between them.
_MIN_POSTAL_BARS = 28
_MIN_POSTAL_HEIGHT, _MAX_POSTAL_HEIGHT = 1.8, 7.0
#: Only a speck or a stroke makes a postal code's steps uneven. Its bars' ends count as texture.
_MAX_POSTAL_UNEVEN_SHARE, _MAX_POSTAL_TEXTURE = 0.12, 0.7
#: Ink between a postal code's bars, as a share of the ink on them. Letters join their strokes, and have more.
_MAX_INK_BETWEEN = 0.45
#: A short bar is at most two thirds of a tall one, and a little more when blurred.
_MAX_SHORT_BAR = 0.75
#: A ruler's pattern of long and short marks repeats within ten marks, with a higher correlation than this.
_MAX_REPETITION, _LONGEST_PATTERN = 0.7, 10


def is_code(grey: Picture, bars: Bars) -> bool:
    """Tell whether a row of bars is a linear or a postal code."""
    length, height = measure_sides(bars.core)
    rows = min(max(round(height), _MIN_ROWS), _MAX_ROWS)
    levels = cut_out(grey, bars.core, round(length * SAMPLES_PER_PIXEL), rows)
    dark, light = np.percentile(levels, (5, 95))
    if light - dark < _MIN_CONTRAST:
        return False
    ink = np.clip((light - levels) / (light - dark), 0, 1).astype(np.float32)
    steps = bars.edges[2:] - bars.edges[:-2]
    uneven_share = float(np.mean(abs(steps / np.median(steps) - 1) > _UNEVEN_STEP))
    if uneven_share <= _MAX_POSTAL_UNEVEN_SHARE:
        return _is_postal(ink, bars) and _measure_texture(grey, bars) <= _MAX_POSTAL_TEXTURE
    is_linear = uneven_share >= _MIN_UNEVEN_SHARE and _is_linear(ink, bars)
    return is_linear and _measure_texture(grey, bars) <= _MAX_TEXTURE


def _is_linear(ink: Ink, bars: Bars) -> bool:
    is_whole = bars.edges.size >= _WHOLE_CODE_EDGES
    height = measure_sides(bars.core)[1] / bars.typical_width
    if not (_MIN_HEIGHT if is_whole else _MIN_FRAGMENT_HEIGHT) < height < _MAX_HEIGHT:
        return False
    widths = np.diff(bars.edges)
    for every_other in (widths[0::2], widths[1::2]):
        narrow, wide = np.percentile(every_other, (15, 85))
        if wide < _MIN_WIDTH_RATIO * narrow:
            return False
    middle = np.array_split(ink, 3)[1].mean(axis=0)
    # The first and the last edge lie on the border, and are not counted.
    crossings = np.count_nonzero(np.diff(middle > middle.mean())) + 2
    if not _MIN_INK < middle.mean() < _MAX_INK or crossings < max(_MIN_CROSSING_SHARE * bars.edges.size, MIN_EDGES):
        return False
    return _measure_straightness(ink, bars) >= (_MIN_STRAIGHTNESS if is_whole else _MIN_FRAGMENT_STRAIGHTNESS)


def _measure_texture(grey: Picture, bars: Bars) -> float:
    """Give how much the picture changes along the bars, as a share of how much it changes across them."""
    inner = take_part(bars.core, (0, 0.15, 1, 0.85))
    length, height = measure_sides(inner)
    # A light blur takes out the sensor's noise, and leaves letters.
    levels = cv2.GaussianBlur(cut_out(grey, inner, round(length), max(round(height), 2)).astype(np.float32), (3, 3), 0)
    return float(abs(np.diff(levels, axis=0)).mean() / abs(np.diff(levels, axis=1)).mean())


def _measure_straightness(ink: Ink, bars: Bars) -> float:
    """Correlate each row with the middle of the bars, and give what three rows in four reach in a typical piece."""
    middle = np.array_split(ink, 5)[2].mean(axis=0, keepdims=True)
    shift = max(round(bars.typical_width * SAMPLES_PER_PIXEL), 1)
    correlations = []
    for piece in np.array_split(np.arange(shift, ink.shape[1] - shift), max(bars.edges.size // _PIECE_EDGES, 1)):
        start, end = piece[0], piece[-1] + 1
        by_shift = cv2.matchTemplate(ink[1:-1, start - shift : end + shift], middle[:, start:end], cv2.TM_CCOEFF_NORMED)
        correlations.append(np.percentile(by_shift.max(axis=1), 25))
    return float(np.median(correlations))


def _is_postal(ink: Ink, bars: Bars) -> bool:
    height = measure_sides(bars.core)[1] / (2 * bars.typical_width)
    if bars.edges.size < 2 * _MIN_POSTAL_BARS or not _MIN_POSTAL_HEIGHT < height < _MAX_POSTAL_HEIGHT:
        return False
    centres = (bars.edges[1:] + bars.edges[:-1]) / 2 * SAMPLES_PER_PIXEL
    columns = ink[:, np.minimum(centres.astype(int), ink.shape[1] - 1)].mean(axis=0)
    between, lengths = sorted([columns[0::2], columns[1::2]], key=lambda every_other: every_other.mean())
    short, tall = np.percentile(lengths, (15, 85))
    if between.mean() > _MAX_INK_BETWEEN * lengths.mean() or short >= _MAX_SHORT_BAR * tall:
        return False
    varying = lengths - lengths.mean()
    repetition = max(varying[lag:] @ varying[:-lag] for lag in range(1, _LONGEST_PATTERN + 1)) / (varying @ varying)
    return bool(repetition < _MAX_REPETITION)
