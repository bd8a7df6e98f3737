"""Finds the paths that may be letters: text that was turned into curves."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf.page_content import Shape

Table = NDArray[np.float64]
Indices = NDArray[np.intp]

#: In points: a larger shape is not taken for a letter.
_TALLEST = 300
#: This many shapes side by side make a word worth reading.
_WORD = 4
#: Shapes are read at one scale if they are within this factor of their median size.
_SIZE_RATIO = 2.4
#: A letter's outline has more points than this, and is less than so many times as long as it is wide.
_LETTER_POINTS, _THINNEST = 5, 8
#: In points: a stroke or a dot that is part of a letter is smaller than this.
_LARGEST_PART = 16


def group_by_size(sizes: Table) -> Iterator[Indices]:
    """Yield groups that can each be read at one scale, the commonest first."""
    left = np.arange(len(sizes))
    while len(left):
        usual = np.sort(sizes[left])[len(left) // 2]
        is_alike = ~((sizes[left] < usual / _SIZE_RATIO) | (sizes[left] > usual * _SIZE_RATIO))
        yield left[is_alike]
        left = left[~is_alike]


def find_letterings(shapes: list[Shape]) -> Iterator[tuple[list[list[Shape]], float]]:
    """Yield, for each size of letter, the paths to read and the usual height of their letters."""
    if len(shapes) < _WORD:
        return
    boxes = np.nan_to_num(np.array([shape.box for shape in shapes]))
    sides = boxes[:, 2:] - boxes[:, :2]
    size = sides.max(1)
    points = np.array([shape.corners for shape in shapes])
    is_small = (size < _TALLEST) & (size > 0)
    is_stout = sides.min(1) > size / _THINNEST
    is_letter = is_small & (points > _LETTER_POINTS) & is_stout
    # Letters are also built of strokes or of dots, and then there are many of them.
    is_part = is_small & (size < _LARGEST_PART) & ~is_letter & (is_stout | (points > 0))
    letters = _keep_with_neighbours(boxes, size, np.flatnonzero(is_letter), gap=2.5, fewest=_WORD)
    parts = _keep_with_neighbours(boxes, size, np.flatnonzero(is_part), gap=0.3, fewest=6 * _WORD)
    groups = [letters[chosen] for chosen in group_by_size(size[letters]) if len(chosen) >= _WORD]
    if not groups and (len(letters) or len(parts)):
        groups = [letters]
    for group in groups:
        usual = float(np.median(size[group])) if len(group) else _guess_height(size[parts])
        if paths := _gather_paths(shapes, boxes, group, parts, usual):
            yield paths, 1.3 * usual
        parts = parts[:0]  # They are read with the first group only.


def _guess_height(part_sizes: Table) -> float:
    """Guess the height of letters that are built of strokes or dots: seven of those, within 5 to 12 points."""
    return min(max(7 * float(np.median(part_sizes)), 5), 12)


def _gather_paths(
    shapes: list[Shape], boxes: Table, letters: Indices, parts: Indices, usual: float
) -> list[list[Shape]]:
    """Gather the letters and the small shapes near them into the paths that paint them, without backdrops."""
    size = (boxes[:, 2:] - boxes[:, :2]).max(1)
    # Dots, hyphens and the stems of i and l look like any other small shape, and so does all that is near.
    cell = 2.5 * usual
    middles = ((boxes[:, :2] + boxes[:, 2:]) / 2 // cell).astype(np.int64).tolist()
    steps = (-1, 0, 1)
    near = {
        (x + dx, y + dy) for x, y in {tuple(middles[n]) for n in (*letters, *parts)} for dx in steps for dy in steps
    }
    wanted = (size > 0) & (size < 2 * usual) & np.array([tuple(middle) in near for middle in middles])
    wanted[letters] = True
    paths = groupby((shapes[n] for n in np.flatnonzero(wanted)), lambda shape: (id(shape.content_stream), shape.paint))
    whole = (list(group) for _, group in paths)
    return [path for path in whole if not _is_backdrop(path, boxes[letters])]


def _keep_with_neighbours(boxes: Table, size: Table, chosen: Indices, gap: float, fewest: int) -> Indices:
    """Keep the chosen shapes with a neighbour of like size within `gap` sizes, if at least `fewest` have one.

    Only the next two shapes are tried, in the order of drawing and in the order of reading.
    """
    if len(chosen) < fewest:
        return chosen[:0]
    has_neighbour = np.zeros(len(boxes), bool)
    across = chosen[np.lexsort((boxes[chosen, 0], boxes[chosen, 3] // max(np.median(size[chosen]), 1e-3)))]
    for order in chosen, across:
        for step in 1, 2:
            one, other = order[:-step], order[step:]
            apart = np.maximum(boxes[one, :2] - boxes[other, 2:], boxes[other, :2] - boxes[one, 2:]).max(1)
            larger, smaller = np.maximum(size[one], size[other]), np.minimum(size[one], size[other])
            close = (apart < gap * larger) & (apart > -0.4 * smaller) & (larger < 4 * smaller)
            has_neighbour[one[close]] = has_neighbour[other[close]] = True
    found = np.flatnonzero(has_neighbour)
    return found if len(found) >= fewest else found[:0]


def _is_backdrop(path: list[Shape], letters: Table) -> bool:
    """Tell whether a path is a button or a badge behind letters, which would hide them if both were black."""
    if len(path) > 1 or path[0].paint_with in (b"S", b"s"):
        return False
    x0, y0, x1, y1 = path[0].box
    return bool(((letters[:, 0] > x0) & (letters[:, 1] > y0) & (letters[:, 2] < x1) & (letters[:, 3] < y1)).any())
