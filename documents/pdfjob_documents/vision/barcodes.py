"""Finds bar codes in a picture, whether they decode or not.

A code that a blur or a crease stops this decoder from reading may still be read by a better one. So the decoder is only
one of three witnesses. The others go by a code's look: `linear_codes` and `matrix_codes`.
"""

from collections.abc import Iterator

import cv2
import numpy as np
import zxingcpp
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.pdf.geometry import Matrix
from pdfjob_documents.vision import Figure, linear_codes, matrix_codes, stripes
from pdfjob_documents.vision.bars import Bars, measure_bars
from pdfjob_documents.vision.pixels import (
    Picture,
    add_margin,
    cut_out,
    enclose,
    find_run,
    measure_sides,
    share_inside,
    shrink,
    take_part,
)

#: Both are sure enough to be removed unasked.
DECODED_SCORE, UNDECODED_SCORE = 1.0, 0.8

#: No code fits into a picture that is narrower than this.
_MIN_SIDE = 12
#: A larger picture is shrunk first. On A4, that leaves two pixels for the narrowest bars in common use.
_MAX_SIDE = 2500
#: Places are proposed at this size or less and at each half of it, and then examined at the full size.
_MAX_SEARCH_SIDE, _MIN_SEARCH_SIDE = 1300, 100
#: A place that lies this far inside a code that is already found is not examined.
_ALREADY_FOUND = 0.9
#: Two outlines are of one code if this share of the smaller lies inside the larger.
_SAME_CODE = 0.5

_LINEAR = zxingcpp.barcode_formats_list(zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.AllLinear))
#: Formats whose finder patterns seldom occur by chance, so that a symbol counts although its content is unreadable.
_WITH_FINDER_PATTERN = (zxingcpp.BarcodeFormat.QRCode, zxingcpp.BarcodeFormat.PDF417, zxingcpp.BarcodeFormat.Aztec)
#: In pixels. Specks on a scan do form smaller finder patterns.
_MIN_DAMAGED_SIDE = 32
#: In pixels around the rows that the decoder read: what is covered at least, and where the bars are looked for.
_SCAN_MARGIN, _SCAN_SURROUNDINGS = 3, 12
#: The decoder's corners can be a module or so inside the code. As a share of the shorter side.
_DECODED_MARGIN = 0.04

#: In typical bars: the widest gap between a code and its digits, their greatest height, and how far they stick out.
_CAPTION_GAP, _CAPTION_HEIGHT, _CAPTION_OVERHANG = 5, 14, 6
#: A row of the caption has at least this share of ink.
_MIN_CAPTION_INK = 0.015


def find_barcodes(rgb: NDArray[np.uint8]) -> list[Figure]:
    """Find linear, postal and two-dimensional codes. Each figure follows the slant of its code."""
    cv2.setNumThreads(1)
    grey = shrink(np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8), _MAX_SIDE)
    if min(grey.shape) < _MIN_SIDE:
        return []
    found = list(_decode(grey))
    for level, enlarge in _build_pyramid(grey):
        for patch in stripes.find_stripes(level):
            place = geometry.multiply(patch, enlarge)
            if not _is_found(place, found) and (figure := _examine_stripes(grey, place)):
                found.append(figure)
        for block in matrix_codes.find_blocks(level):
            place = geometry.multiply(block, enlarge)
            if not _is_found(place, found) and (code := matrix_codes.measure_code(grey, place)):
                found.append(Figure(code, UNDECODED_SCORE))
    to_picture = geometry.scaling(max(rgb.shape[:2]) / max(grey.shape))
    return [Figure(geometry.multiply(code.matrix, to_picture), code.score) for code in _merge(found)]


def _build_pyramid(grey: Picture) -> Iterator[tuple[Picture, Matrix]]:
    """Yield the picture at each size of the search, with the matrix back to its full size."""
    level, factor = grey, 1
    while True:
        if max(level.shape) <= _MAX_SEARCH_SIDE:
            yield level, geometry.scaling(factor)
        if max(level.shape) < 2 * _MIN_SEARCH_SIDE or min(level.shape) < _MIN_SIDE:
            return
        level = np.asarray(cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
        factor *= 2


def _is_found(place: Matrix, found: list[Figure]) -> bool:
    return any(share_inside(place, code.matrix) >= _ALREADY_FOUND for code in found)


def _decode(grey: Picture) -> Iterator[Figure]:
    """Find the codes that the decoder reads, or recognises although their content is damaged."""
    for code in zxingcpp.read_barcodes(grey, return_errors=True):
        at = code.position
        corners = [(point.x, point.y) for point in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)]
        outline = enclose(corners)
        shorter_side = min(measure_sides(outline))
        margin = 1 + _DECODED_MARGIN * shorter_side
        may_be_damaged = code.format in _WITH_FINDER_PATTERN and shorter_side >= _MIN_DAMAGED_SIDE
        if code.valid and code.format in _LINEAR:
            yield Figure(_outline_decoded_bars(grey, corners), DECODED_SCORE)
        elif code.valid:
            yield Figure(add_margin(outline, margin, margin), DECODED_SCORE)
        elif may_be_damaged and matrix_codes.is_half_ink(grey, outline):
            yield Figure(add_margin(outline, margin, margin), UNDECODED_SCORE)


def _outline_decoded_bars(grey: Picture, corners: list[tuple[int, int]]) -> Matrix:
    """Outline a linear code. The decoder gives only the rows of pixels that it read, which may cross it at a slant."""
    scanned = add_margin(enclose(corners), _SCAN_MARGIN, _SCAN_MARGIN)
    width, height = measure_sides(scanned)
    surroundings = add_margin(scanned, _SCAN_SURROUNDINGS, _SCAN_SURROUNDINGS)
    size = round(width + 2 * _SCAN_SURROUNDINGS), round(height + 2 * _SCAN_SURROUNDINGS)
    to_picture = geometry.multiply((1 / size[0], 0, 0, 1 / size[1], 0, 0), surroundings)
    patches = stripes.find_stripes(cut_out(grey, surroundings, *size))
    for patch in sorted(patches, key=lambda patch: -abs(geometry.determinant(patch)))[:1]:
        bars = measure_bars(grey, geometry.multiply(patch, to_picture))
        if bars and (upright := _turn_upright(grey, bars)):
            return _add_caption(grey, upright)
    return scanned


def _examine_stripes(grey: Picture, patch: Matrix) -> Figure | None:
    """Give the linear or postal code at a striped patch, if there is one."""
    bars = measure_bars(grey, patch)
    if bars is None or not linear_codes.is_code(grey, bars):
        return None
    if upright := _turn_upright(grey, bars):
        return Figure(_add_caption(grey, upright), DECODED_SCORE)
    margin = 1 + bars.typical_width
    return Figure(add_margin(bars.outline, margin, margin), UNDECODED_SCORE)


def _turn_upright(grey: Picture, bars: Bars) -> Bars | None:
    """Decode the bars, now that their slant is known, to learn which way up they are. None if they do not decode."""
    with_quiet_zones = add_margin(bars.core, _CAPTION_OVERHANG * bars.typical_width, 0)
    length, _ = measure_sides(with_quiet_zones)
    straightened = cut_out(grey, with_quiet_zones, round(2 * length), 24)
    code = zxingcpp.read_barcode(straightened, _LINEAR, try_rotate=False, try_downscale=False)
    if code is None:
        return None
    is_upside_down = 90 < code.rotation % 360 < 270
    return bars._replace(outline=take_part(bars.outline, (1, 1, 0, 0))) if is_upside_down else bars


def _add_caption(grey: Picture, bars: Bars) -> Matrix:
    """Give the outline of upright bars and of the line of print directly under them, which repeats their content."""
    length, height = measure_sides(bars.outline)
    unit = bars.typical_width
    reach = round((_CAPTION_GAP + _CAPTION_HEIGHT) * unit)
    below = cut_out(grey, take_part(bars.outline, (0, 1, 1, 1 + reach / height)), round(length), reach)
    threshold = cut_out(grey, bars.outline, round(length), 4).mean()
    has_ink = (below < threshold).mean(axis=1) > _MIN_CAPTION_INK
    # The first rows may hold the ends of the bars.
    skipped = round(unit) + 1
    inked = np.flatnonzero(has_ink[skipped : round(_CAPTION_GAP * unit) + 2])
    if inked.size:
        _, end = find_run(has_ink, skipped + int(inked[-1]))
        if end < reach:
            with_caption = take_part(bars.outline, (0, 0, 1, 1 + end / height))
            # EAN and UPC print a digit outside the bars, in the quiet zone.
            return add_margin(with_caption, _CAPTION_OVERHANG * unit, 1 + unit)
    return add_margin(bars.outline, 1 + unit, 1 + unit)


def _merge(found: list[Figure]) -> list[Figure]:
    """Join the outlines of each code into one that holds them all."""
    merged: list[Figure] = []
    for code in sorted(found, key=lambda code: -abs(geometry.determinant(code.matrix))):
        for index, larger in enumerate(merged):
            if share_inside(code.matrix, larger.matrix) >= _SAME_CODE:
                in_larger = geometry.bounds(geometry.multiply(code.matrix, geometry.inverse(larger.matrix)))
                both = take_part(larger.matrix, geometry.union([geometry.UNIT, in_larger]))
                merged[index] = Figure(both, max(code.score, larger.score))
                break
        else:
            merged.append(code)
    return merged
