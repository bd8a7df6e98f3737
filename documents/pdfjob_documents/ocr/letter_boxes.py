"""Joins the letters of a form that has a box for each. Read one by one, an I is a 1 and an O is a 0."""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise

import shapely

from pdfjob_documents.ocr.engine import OcrWord
from pdfjob_documents.pdf.geometry import Box, Matrix, bounds, inverse, multiply, onto, turning, union

#: A line whose sides differ by less than this factor is one character.
ONE_CHARACTER = 1.8
#: The letters of neighbouring boxes are at most this many of their heights apart. One box may be empty.
_GAP = 3.5
#: So many single characters in a row are in boxes. Two may be a table's cells.
_FEWEST_LETTERS = 3
#: So many filled boxes in a row hold a value. Fewer may be ticked boxes.
_FEWEST_BOXES = 6
#: Digits in boxes are this many of their widths apart. Those of ordinary print are nearer.
_SPACED_OUT = 1.6
#: A step of this many times the usual one leads to the next group of boxes.
_NEXT_GROUP = 1.25


def measure_aspect(line: Matrix) -> float:
    return math.hypot(*line[:2]) / math.hypot(*line[2:4])


def join_letters(lines: Sequence[Matrix]) -> list[Matrix]:
    """Replace each row of single characters, and the scraps of words among them, by one line."""
    is_single = [measure_aspect(line) < ONE_CHARACTER for line in lines]
    if sum(is_single) < _FEWEST_LETTERS:
        return list(lines)
    longest = max(lines, key=measure_aspect)
    level = turning(-math.atan2(longest[1], longest[0]))
    boxes = [bounds(multiply(line, level)) for line in lines]
    joined: list[Matrix] = []
    for row in _list_rows(boxes, is_single):
        if sum(is_single[index] for index in row) >= _FEWEST_LETTERS:
            joined.append(multiply(onto(union(boxes[index] for index in row)), inverse(level)))
        else:
            joined += [lines[index] for index in row]
    return joined


def list_box_rows(filled: Sequence[Box], lines: Sequence[Matrix]) -> list[tuple[Matrix, list[Box]]]:
    """List each long row of filled boxes as a line that runs like the longest of these, and with its boxes."""
    if len(filled) < _FEWEST_BOXES:
        return []
    longest = max(lines, key=measure_aspect)
    level = turning(-math.atan2(longest[1], longest[0]))
    boxes = [bounds(level, box) for box in filled]
    return [
        (multiply(onto(union(boxes[index] for index in row)), inverse(level)), [filled[index] for index in row])
        for row in _list_rows(boxes, [True] * len(boxes))
        if len(row) >= _FEWEST_BOXES
    ]


def spell_words(words: Sequence[OcrWord]) -> list[OcrWord]:
    """Put a level line that was read letter by letter together again. An empty box parts two words."""
    if sum(len(word.text) == 1 and word.text.isalpha() for word in words) < max(_FEWEST_LETTERS, len(words) / 2):
        return list(words)
    boxes = [bounds(word.matrix) for word in words]
    gaps = [other[0] - one[2] for one, other in pairwise(boxes)]
    height = statistics.median(box[3] - box[1] for box in boxes)
    starts = [0, *(index + 1 for index, gap in enumerate(gaps) if gap > statistics.median(gaps) + 0.7 * height)]
    return _join_from(starts, words)


def group_digits(characters: Sequence[OcrWord]) -> list[OcrWord]:
    """Join the digits of a level line as their boxes are grouped, which tells what kind of number it is.

    Return nothing unless they stand one to a box, in several groups.
    """
    if len(characters) < 2 * _FEWEST_LETTERS or not all(each.text.isdigit() for each in characters):
        return []
    boxes = [bounds(each.matrix) for each in characters]
    steps = [(other[0] + other[2] - one[0] - one[2]) / 2 for one, other in pairwise(boxes)]
    pitch = statistics.median(steps)
    starts = [0, *(index + 1 for index, step in enumerate(steps) if step > _NEXT_GROUP * pitch)]
    is_grouped = len(starts) > 1 and all(end - start > 1 for start, end in pairwise([*starts, len(boxes)]))
    is_spaced_out = pitch > _SPACED_OUT * statistics.median(box[2] - box[0] for box in boxes)
    return _join_from(starts, characters) if is_grouped and is_spaced_out else []


def _join_from(starts: Sequence[int], words: Sequence[OcrWord]) -> list[OcrWord]:
    """Make one word from each of these indices to the next."""
    boxes = [bounds(word.matrix) for word in words]
    height = statistics.median(box[3] - box[1] for box in boxes)
    joined = []
    for start, end in pairwise([*starts, len(words)]):
        left, top, right, bottom = union(boxes[start:end])
        if end < len(words):  # It takes in the empty box, or the next word would seem to be in another cell.
            right = max(right, boxes[end][0] - 0.5 * height)
        text = "".join(word.text for word in words[start:end])
        confidence = statistics.mean(word.confidence for word in words[start:end])
        joined.append(OcrWord(text, onto((left, top, right, bottom)), confidence))
    return joined


def _list_rows(boxes: Sequence[Box], is_single: Sequence[bool]) -> list[list[int]]:
    """Chain the boxes from left to right, wherever one of two neighbours is a single character."""
    index = shapely.STRtree([shapely.box(*box) for box in boxes])
    rows, taken = [], set()
    for first in sorted(range(len(boxes)), key=lambda each: boxes[each][0]):
        row: list[int] = []
        current: int | None = first
        while current is not None and current not in taken:
            taken.add(current)
            row.append(current)
            _, top, right, bottom = box = boxes[current]
            near = index.query(shapely.box(right, top, right + _GAP * (bottom - top), bottom)).tolist()
            following = [
                each for each in near if (is_single[current] or is_single[each]) and _is_next(box, boxes[each])
            ]
            current = min(following, key=lambda each: boxes[each][0], default=None)
        if row:
            rows.append(row)
    return rows


def _is_next(one: Box, other: Box) -> bool:
    smaller, larger = sorted((one[3] - one[1], other[3] - other[1]))
    shared = min(one[3], other[3]) - max(one[1], other[1])
    return other[0] > one[0] and other[2] > one[2] and shared > 0.7 * smaller and larger < 1.7 * smaller
