"""Finds QR, DataMatrix, Aztec and PDF417 codes by their look, without decoding them.

Such a code is a solid rectangle of random modules, half of them dark, with paper around it. A paragraph fails because
paper runs between its lines; a halftone or a chequered pattern because it is even; a photograph or a logo because its
ink is not spread over the whole rectangle.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.pdf.geometry import Matrix
from pdfjob_documents.vision.pixels import Picture, add_margin, cut_out, enclose, find_run, measure_sides, take_part

Ink = NDArray[np.bool_]

#: Ink is darker than this share of the paper around it. The paper is the lightest level in a window this wide.
_INK_LEVEL, _PAPER_WINDOW = 0.72, 25
#: A block is a patch that is at least this dense in every small window, and too thick to be a line of print.
_DENSITY_WINDOW, _MIN_DENSITY, _MIN_THICKNESS = 7, 0.25, 13
#: The share of its rectangle that a block fills. A disc fills 0.79.
_MIN_FILL = 0.7

#: Bounds the time for a large block. The densest codes on documents still get two samples a module.
_MAX_SAMPLES = 600
#: Every row and column of a code has more ink than this, and the gap between two lines of print has less.
_MIN_LINE_INK = 0.16
#: Trimming starts this far inside the sampled surroundings, of which the first fifth is margin.
_TRIM_INSET = 0.3
#: In grey levels, between ink and paper.
_MIN_CONTRAST = 45
#: The changes between ink and paper along an average row or column. A code of 12 x 12 modules has about six.
_MIN_CHANGES = 4.5
#: In pixels. Dithering is a random grid too, of single pixels.
_MIN_MODULE = 1.35
#: The ink of the whole code, and of each of its nine parts.
_MIN_INK, _MAX_INK = 0.4, 0.66
_MIN_PART_INK, _MAX_PART_INK = 0.22, 0.82
#: A corner is a seventh of each side. A round seal has no ink in any, and a torn code still has ink in three.
_CORNER_PARTS, _MIN_INKED_CORNERS = 7, 3
#: A code with this many times more changes along its rows than down its columns is stacked, as PDF417 is.
_STACKED = 2.5
#: The share of blank lines. A stacked code has a blank column after each word, and more in its start and stop patterns.
_MAX_BLANK_LINES, _MAX_STACKED_BLANK_COLUMNS = 0.04, 0.22
#: Trimming can stop a line or two early, where the outer modules happen to be light.
_MARGIN_MODULES = 2
#: The last thin bars of PDF417's stop pattern lie beyond a blank column, where trimming stops.
_STOP_PATTERN_MODULES = 7
#: The share of solid lines. DataMatrix and PDF417 have a few at their sides, and white print on black has many.
_MAX_SOLID_LINES = 0.22
#: The standard deviation of the ink in windows of two runs by two. Random modules give 0.12, and halftones half that.
_MIN_CLUMPING, _MAX_CLUMPING = 0.06, 0.22

#: More changes than a logo or a few digits have. A code with fewer must have a sharp grid and a quiet zone.
_MANY_CHANGES = 7.0
#: The share of the edges that fall on one grid: 0.6 or more in a sharp code, 0.2 in a paragraph, 0.4 in a few digits.
_MIN_GRID, _MIN_SMALL_GRID = 0.35, 0.55
#: Blur hides the grid. Then a code needs a quiet zone, with no more ink than this.
_MAX_QUIET_ZONE_INK = 0.08
#: It must also be square, or have modules of this many pixels. A form's shading scans as random specks, but finer ones.
_SQUARE, _MIN_BLURRED_MODULE = 1.2, 2.0
#: The grid is measured over this many runs in the middle, within which perspective hardly stretches it.
_GRID_RUNS = 14
#: Random modules change colour at every second boundary, so a run is about two modules long.
_MIN_MODULES_PER_RUN, _MAX_MODULES_PER_RUN = 1.5, 3.2


class _Sample(NamedTuple):
    """A possible code, cut out so that its rows run in the direction that has more modules."""

    matrix: Matrix
    levels: Picture
    threshold: float
    #: The changes between ink and paper along an average row, and down an average column.
    changes_across: float
    changes_down: float

    @property
    def ink(self) -> Ink:
        return self.levels < self.threshold

    @property
    def is_stacked(self) -> bool:
        return self.changes_across >= _STACKED * self.changes_down

    @property
    def runs(self) -> tuple[float, float]:
        """The average length of a run of one colour, across and down, in samples."""
        return self.levels.shape[1] / self.changes_across, self.levels.shape[0] / self.changes_down

    @property
    def module(self) -> float:
        """The width of a module in the picture's pixels, taken as half a run."""
        width, height = measure_sides(self.matrix)
        return min(width / self.changes_across, height / self.changes_down) / 2


def find_blocks(grey: Picture) -> Iterator[Matrix]:
    """Propose places for codes: rectangular patches that are dense with ink."""
    paper = cv2.dilate(grey, np.ones((_PAPER_WINDOW, _PAPER_WINDOW), np.uint8))
    ink = cv2.compare(grey, cv2.convertScaleAbs(paper, alpha=_INK_LEVEL), cv2.CMP_LT)
    _, dense = cv2.threshold(cv2.blur(ink, (_DENSITY_WINDOW, _DENSITY_WINDOW)), 255 * _MIN_DENSITY, 255, 0)
    # Light modules leave holes in a block, which the opening would widen.
    outlines, hierarchy = cv2.findContours(dense, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index, outline in enumerate(outlines):
        is_hole = hierarchy[0, index, 3] >= 0
        if is_hole and cv2.contourArea(outline) < _MIN_THICKNESS**2:
            cv2.fillPoly(dense, [outline], 255)
    thick = cv2.morphologyEx(dense, cv2.MORPH_OPEN, np.ones((_MIN_THICKNESS, _MIN_THICKNESS), np.uint8))
    for outline in cv2.findContours(thick, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        block = enclose(outline + 0.5)
        # The outline of a hole, such as a sheet of paper on a dark desk, runs the other way round.
        if -cv2.contourArea(outline, oriented=True) >= _MIN_FILL * abs(geometry.determinant(block)):
            yield block


def measure_code(grey: Picture, block: Matrix) -> Matrix | None:
    """Give the outline of the code at a block, with a margin, or None if it is no code."""
    sample = _take_sample(grey, _trim(grey, block))
    if sample.changes_down < _MIN_CHANGES or sample.module < _MIN_MODULE:
        return None
    if not _is_evenly_inked(sample.ink) or _has_plain_lines(sample) or not _is_random(sample):
        return None
    if not _is_distinct(grey, sample):
        return None
    end_modules = _STOP_PATTERN_MODULES if sample.is_stacked else _MARGIN_MODULES
    return add_margin(sample.matrix, 1 + end_modules * sample.module, 1 + _MARGIN_MODULES * sample.module)


def _take_sample(grey: Picture, matrix: Matrix) -> _Sample:
    levels = _resample(grey, matrix)
    threshold = _choose_threshold(levels)
    across, down = _count_changes(levels < threshold), _count_changes(threshold > levels.T)
    if across < down:
        return _Sample(geometry.multiply((0, 1, 1, 0, 0, 0), matrix), levels.T, threshold, down, across)
    return _Sample(matrix, levels, threshold, across, down)


def _is_distinct(grey: Picture, sample: _Sample) -> bool:
    """Tell whether something that has a code's texture also has its grid, or stands apart as a code does."""
    run_across, run_down = sample.runs
    grid = min(_measure_grid(sample.levels, run_across, run_down), _measure_grid(sample.levels.T, run_down, run_across))
    is_quiet = _measure_quiet_zone(grey, sample) <= _MAX_QUIET_ZONE_INK
    if sample.changes_down < _MANY_CHANGES:
        return grid >= _MIN_SMALL_GRID and is_quiet
    shorter, longer = sorted(measure_sides(sample.matrix))
    is_coarse_or_square = sample.module >= _MIN_BLURRED_MODULE or longer <= _SQUARE * shorter
    return grid >= _MIN_GRID or (is_quiet and is_coarse_or_square)


def is_half_ink(grey: Picture, outline: Matrix) -> bool:
    """Tell whether about half of a parallelogram is ink, as in any code."""
    levels = _resample(grey, outline)
    return bool(_MIN_INK < np.mean(levels < _choose_threshold(levels)) < _MAX_INK)


def _resample(grey: Picture, matrix: Matrix) -> Picture:
    """Cut out a parallelogram. A small one is enlarged, since its modules may be little more than a pixel wide."""
    width, height = measure_sides(matrix)
    zoom = min(2, _MAX_SAMPLES / max(width, height))
    return cut_out(grey, matrix, max(round(width * zoom), 3), max(round(height * zoom), 3))


def _choose_threshold(levels: Picture) -> float:
    """Choose the level between ink and paper by Otsu's method. Without contrast, nothing is ink."""
    if int(levels.max()) - int(levels.min()) < _MIN_CONTRAST:
        return 0
    return cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] + 1


def _trim(grey: Picture, block: Matrix) -> Matrix:
    """Move each side of a block to the first row or column of paper, counting from a little inside it."""
    margin = min(measure_sides(block)) / 3
    surroundings = add_margin(block, margin, margin)
    levels = _resample(grey, surroundings)
    rows, columns = levels.shape
    inset = round(min(rows, columns) * _TRIM_INSET)
    ink = levels < _choose_threshold(levels[inset : rows - inset, inset : columns - inset])
    top, bottom = _find_inked_lines(ink[:, inset : columns - inset], inset)
    left, right = _find_inked_lines(ink[top:bottom].T, inset)
    return take_part(surroundings, (left / columns, top / rows, right / columns, bottom / rows))


def _find_inked_lines(ink: Ink, inset: int) -> tuple[int, int]:
    """Find the run of rows with ink. The inner ones all count, as PDF417 has blank lines between its columns."""
    has_ink = ink.mean(axis=1) > _MIN_LINE_INK
    has_ink[inset : has_ink.size - inset] = True
    return find_run(has_ink, has_ink.size // 2)


def _count_changes(ink: Ink) -> float:
    """Count the changes between ink and paper along an average row."""
    return float(np.count_nonzero(ink[:, 1:] != ink[:, :-1]) / len(ink))


def _is_evenly_inked(ink: Ink) -> bool:
    """Tell whether half of the rectangle is ink, in every part of it and right into its corners."""
    shares = ink.astype(np.float32)
    parts = cv2.resize(shares, (3, 3), interpolation=cv2.INTER_AREA)
    if not (_MIN_INK < shares.mean() < _MAX_INK and parts.min() > _MIN_PART_INK and parts.max() < _MAX_PART_INK):
        return False
    corners = cv2.resize(shares, (_CORNER_PARTS, _CORNER_PARTS), interpolation=cv2.INTER_AREA)
    inked_corners = np.count_nonzero(corners[:: _CORNER_PARTS - 1, :: _CORNER_PARTS - 1] > _MIN_PART_INK)
    return bool(inked_corners >= _MIN_INKED_CORNERS)


def _has_plain_lines(sample: _Sample) -> bool:
    """Tell whether more rows or columns are all paper or all ink than a code's finder patterns account for."""
    rows, columns = sample.ink.mean(axis=1), sample.ink.mean(axis=0)
    max_blank_columns = _MAX_STACKED_BLANK_COLUMNS if sample.is_stacked else _MAX_BLANK_LINES
    return bool(
        np.mean(rows < _MIN_LINE_INK) > _MAX_BLANK_LINES
        or np.mean(columns < _MIN_LINE_INK) > max_blank_columns
        or max(np.mean(lines > 1 - _MIN_LINE_INK) for lines in (rows, columns)) > _MAX_SOLID_LINES
    )


def _is_random(sample: _Sample) -> bool:
    """Tell whether the ink clumps as random modules do: more than a pattern does, and less than a drawing."""
    run_across, run_down = (round(run) for run in sample.runs)
    density = cv2.blur(sample.ink.astype(np.float32), (2 * run_across, 2 * run_down))
    clumping = density[run_down:-run_down, run_across:-run_across].std()
    return bool(_MIN_CLUMPING < clumping < _MAX_CLUMPING)


def _measure_grid(levels: Picture, run_across: float, run_down: float) -> float:
    """Measure how well the upright edges keep to evenly spaced lines, from 0 to 1.

    That is the height of a peak in their spectrum. It may lie a little off the axis, where the lines lean.
    """
    rows, columns = levels.shape
    height, width = min(round(_GRID_RUNS * run_down), rows), min(round(_GRID_RUNS * run_across), columns)
    top, left = (rows - height) // 2, (columns - width) // 2
    edges = np.diff(levels[top : top + height, left : left + width].astype(np.float32), axis=1) ** 2
    # Padding to twice the size samples the spectrum finely enough not to step over the peak.
    spectrum = abs(np.fft.rfft2(edges, (2 * height, 2 * width)))
    runs = 2 * width / run_across
    peaks = spectrum[np.arange(-6, 7), round(runs * _MIN_MODULES_PER_RUN) : round(runs * _MAX_MODULES_PER_RUN)]
    return float(peaks.max(initial=0) / max(spectrum[0, 0], 1))


def _measure_quiet_zone(grey: Picture, sample: _Sample) -> float:
    """Give the share of ink in a frame two modules wide around a code."""
    code, module, threshold = sample.matrix, sample.module, sample.threshold
    inner, outer = add_margin(code, module / 2, module / 2), add_margin(code, 2.5 * module, 2.5 * module)
    inner_area, outer_area = abs(geometry.determinant(inner)), abs(geometry.determinant(outer))
    inner_ink, outer_ink = np.mean(_resample(grey, inner) < threshold), np.mean(_resample(grey, outer) < threshold)
    return float(outer_ink * outer_area - inner_ink * inner_area) / (outer_area - inner_area)
