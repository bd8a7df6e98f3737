"""Other views of a patch that OCR could not read: without its rules, its gaps or its background.

Each function returns None where it would change nothing, since every view costs a reading.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from pdfjob_documents.pdf.pdfium import Grey

Mask = NDArray[np.bool_]

#: In pixels: longer than any stroke of a letter, and thicker than a rule.
_RULE, _THICK = 70, 9
#: Below this level a pixel is as dark as a marker pen leaves it.
_DARK = 110


def _runs(mask: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each set pixel, the first column of its run along the row, and the column after its last."""
    columns = np.arange(mask.shape[1], dtype=np.int16)
    first = np.maximum.accumulate(np.where(mask, -1, columns), axis=1) + 1
    last = np.minimum.accumulate(np.where(mask, mask.shape[1], columns)[:, ::-1], axis=1)[:, ::-1]
    return first, last


def unruled(patch: Grey) -> Grey | None:
    """Without underlines, lines that strike through, and the boxes of a form."""
    ink = patch < 150
    # A rule that is not quite level steps from row to row.
    first, last = _runs(ink | np.roll(ink, 1, 0))
    long = ink & (last - first > _RULE)
    top, bottom = (each.T for each in _runs(ink.T))
    if not (rules := long & (bottom - top <= _THICK)).any():
        return None
    columns, height = np.arange(ink.shape[1]), len(ink) - 1
    on_rule = long[np.clip(top + 1, 0, height), columns] | long[np.clip(bottom - 2, 0, height), columns]
    gone = Image.fromarray((rules | (ink & on_rule & (last - first <= _THICK) & (bottom - top > 12))) * np.uint8(255))
    rim = gone.filter(ImageFilter.BoxBlur(1)).point(lambda level: 255 * (level > 0))
    return np.asarray(np.maximum(patch, np.asarray(rim)), np.uint8)


def _spans(line: Mask) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(line, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def closed_up(patch: Grey) -> Iterator[tuple[Grey, int, NDArray[np.intp]]]:
    """Each row of widely spaced characters, pushed together: its picture, its top, and where each column was."""
    ink = patch < 128
    for top, bottom in _spans(ink.sum(1) > 3):
        marks, height = _spans(ink[top:bottom].sum(0) > 1), bottom - top
        gaps = np.array([after[0] - before[1] for before, after in itertools.pairwise(marks)])
        if height < 10 or len(wide := gaps[gaps > 0.35 * height]) < max(5, 0.4 * len(gaps)):
            continue
        space = 1.6 * float(np.median(wide)) + 0.3 * height
        columns = []
        for (left, right), gap in zip(marks, [*gaps, np.inf], strict=True):
            kept = min(gap, height * (0.6 if gap > space else 0.1))
            columns += [*range(max(left - 1, 0), right), *[min(right, ink.shape[1] - 1)] * max(int(kept), 1)]
        row = np.where(ink[top:bottom].any(0), patch[top:bottom], np.uint8(255))[:, columns]
        yield row, top, np.array(columns)


def dark_areas(grey: Grey) -> Mask:
    """The inside of each dark band or panel, in cells of 4 pixels."""
    solid = Image.fromarray((grey < _DARK) * np.uint8(255)).reduce(4).point(lambda share: 255 * (share == 255))
    return np.asarray(np.asarray(solid.filter(ImageFilter.BoxBlur(2))) == 255, np.bool_)


def darkest(patch: Grey) -> Grey | None:
    """Only what is darker than its background: a halftone, specks, a security pattern or a marker's stroke."""
    smooth = np.asarray(Image.fromarray(patch).filter(ImageFilter.GaussianBlur(2)))
    is_marked = np.mean(patch < _DARK) > 0.35
    ink, paper = np.percentile(smooth, 1), np.median(smooth[patch < _DARK] if is_marked else smooth)
    if paper - ink < 10:
        return None
    levels = np.interp(np.arange(256), [ink + 0.25 * (paper - ink), ink + 0.7 * (paper - ink)], [0, 255])
    return np.asarray(levels.astype(np.uint8)[smooth])
