"""Puts the lines of a page in the order in which a person reads them.

Forms and tables are read row by row, so that a value follows its label. Prose in columns is read column by column.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pdfjob_documents.pdf.geometry import Box, union
from pdfjob_documents.read.page import Line, Page

#: A block is prose if it has this many lines, with this many characters each on average.
_FEWEST_LINES, _SHORTEST_LINE = 3, 28
#: A gap across the page ends its columns if it is this many times as wide as the gutter between them.
_WIDEST_BREAK = 2


class _Unit(NamedTuple):
    """A block of prose, or one other line."""

    lines: list[Line]
    box: Box


def order_lines(page: Page) -> Iterator[Line]:
    """Yield the lines, cutting the page between its columns of prose, or else across its widest gap."""
    rows = sorted(page.rows, key=lambda row: row[0].levels[0])
    rank = {line: (number, line.left) for number, row in enumerate(rows) for line in row}
    groups = (lines for block in page.blocks for lines in ([block] if _is_prose(block) else [[each] for each in block]))
    pending = [[_Unit(lines, union(line.box for line in lines)) for lines in groups]]
    while pending:
        units = pending.pop()
        halves: list[list[_Unit]] = []
        if sum(len(unit.lines) > 1 for unit in units) > 1:
            (gutter, columns), (gap, bands) = _cut(units, 0), _cut(units, 1)
            has_columns = columns and all(map(_is_mostly_prose, columns)) and gap < _WIDEST_BREAK * gutter
            halves = columns if has_columns else bands
        pending += reversed(halves)
        if not halves:
            yield from (line for unit in sorted(units, key=lambda unit: rank[unit.lines[0]]) for line in unit.lines)


def _is_prose(block: Sequence[Line]) -> bool:
    return len(block) >= _FEWEST_LINES and sum(len(line.text) for line in block) >= _SHORTEST_LINE * len(block)


def _is_mostly_prose(units: Sequence[_Unit]) -> bool:
    return 2 * sum(len(unit.lines) for unit in units if len(unit.lines) > 1) > sum(len(unit.lines) for unit in units)


def _cut(units: Sequence[_Unit], axis: int) -> tuple[float, list[list[_Unit]]]:
    """Cut at the widest gap along x (axis 0) or y (axis 1). Return its width and both halves, if there is a gap."""
    ordered = sorted(units, key=lambda unit: unit.box[axis])
    widest, place, reach = 0.0, 0, ordered[0].box[axis + 2]
    for index, unit in enumerate(ordered):
        if unit.box[axis] - reach > widest:
            widest, place = unit.box[axis] - reach, index
        reach = max(reach, unit.box[axis + 2])
    return widest, [ordered[:place], ordered[place:]] if place else []
