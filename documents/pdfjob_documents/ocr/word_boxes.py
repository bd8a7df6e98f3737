"""Turns the characters that were read in a strip into words, each with a box that fits its ink.

The recognizer says only roughly where a character lies, and leaves out some spaces. The ink says the rest.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.ocr.engine import OcrWord, Picture
from pdfjob_documents.pdf.geometry import onto

#: A blank this wide, in heights of the strip, parts two words whether or not a space was read.
_SPACE = 0.55
#: A pixel is ink when it differs from the paper by this share of what the strongest ink near it does.
_INK = 0.35
#: A word's ink reaches no further than this from the middles of its end characters, in heights of the strip.
_REACH = 0.7
#: The end of a word and the start of a code, whose space was not read: "KontoDE16".
_RUN_TOGETHER = re.compile(r"[a-z]{2}[A-Z]{2}\d")


class Character(NamedTuple):
    text: str
    middle: float
    """In the strip's columns."""
    confidence: float


def split_words(strip: Picture, characters: list[Character]) -> list[OcrWord]:
    """Group the characters into words, whose matrices lead to the strip's pixels."""
    height, width = strip.shape[:2]
    printed = [(index, each) for index, each in enumerate(characters) if each.text.strip()]
    if not printed:
        return []
    contrast = _contrast(strip)
    # The ink in each column, without the rims, where the lines above and below and an underline intrude.
    columns = contrast[height // 4 : -height // 4].max(0)
    text = "".join(each.text for each in characters)
    groups, borders = [[printed[0][1]]], [0.0]
    for (before, one), (after, other) in pairwise(printed):
        border, blank = _find_border(columns, one.middle, other.middle)
        is_run_together = _RUN_TOGETHER.match(text, max(before - 1, 0))
        if after > before + 1 or blank > _SPACE * height or (before and is_run_together):
            groups.append([])
            borders.append(border)
        groups[-1].append(other)
    ranges = pairwise([*borders, float(width)])
    return [_fit(group, left, right, contrast, columns) for group, (left, right) in zip(groups, ranges, strict=True)]


def split_characters(strip: Picture, characters: list[Character]) -> list[OcrWord]:
    """Make a word of each character."""
    return split_words(strip, [spaced for each in characters for spaced in (each, each._replace(text=" "))])


def _contrast(strip: Picture) -> NDArray[np.int16]:
    """Say how far each pixel is from the paper's colour, which may change along the strip."""
    height, width = strip.shape[:2]
    step = 2 * height
    paper = np.array([np.median(strip[::2, x : x + step : 2], axis=(0, 1)) for x in range(0, width, step)], np.int16)
    contrast: NDArray[np.int16] = np.abs(strip - paper.repeat(step, axis=0)[:width]).max(2)
    return contrast


def _find_border(columns: NDArray[np.int16], one: float, other: float) -> tuple[float, int]:
    """Find the widest blank between the middles of two characters: its own middle, and its width."""
    start = min(int(one), len(columns) - 1)
    between = columns[start : max(int(other), start) + 1]
    strongest = columns[max(start - 12, 0) : int(other) + 13].max()
    ends = np.flatnonzero(np.diff(between < _INK * strongest, prepend=False, append=False))
    if not len(ends):
        return (one + other) / 2, 0
    widest = int((ends[1::2] - ends[::2]).argmax())
    first, last = ends[2 * widest : 2 * widest + 2].tolist()
    return start + (first + last) / 2, last - first


def _fit(
    group: list[Character], left: float, right: float, contrast: NDArray[np.int16], columns: NDArray[np.int16]
) -> OcrWord:
    """Shrink a word's share of the strip by its blank rims. Where the ink is unclear, the box stays large."""
    height, width = contrast.shape
    start = min(int(max(left, group[0].middle - _REACH * height)), width - 1)
    end = max(int(min(right, group[-1].middle + _REACH * height)), start + 1)
    level = _INK * columns[start:end].max()
    inked = np.flatnonzero(columns[start:end] >= level)
    # A full stop or a comma lies under the middle rows.
    end = max(start + int(inked[-1]) + 1, min(end, int(group[-1].middle) + 4))
    start = min(start + int(inked[0]), max(start, int(group[0].middle) - 4))
    rows = (contrast[:, start:end] >= level).any(1)
    blank_above, blank_below = np.flatnonzero(~rows[: height // 3]), np.flatnonzero(~rows[-height // 3 :])
    top = int(blank_above[-1]) + 1 if len(blank_above) else 0
    bottom = height + -height // 3 + int(blank_below[0]) if len(blank_below) else height
    inner = (_find_border(columns, one.middle, other.middle)[0] for one, other in pairwise(group))
    edges = (0.0, *(min(max((border - start) / (end - start), 0), 1) for border in inner), 1.0)
    confidence = sum(each.confidence for each in group) / len(group)
    return OcrWord("".join(each.text for each in group), onto((start, top, end, bottom)), confidence, edges)
