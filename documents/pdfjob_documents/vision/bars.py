"""Follows the stripes of a patch to their ends, and so measures a row of bars."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.pdf.geometry import Matrix
from pdfjob_documents.vision.pixels import Picture, add_margin, cut_out, find_run, measure_sides, take_part

Positions = NDArray[np.float64]

#: Samples for each pixel across the bars. The narrowest bars are about a pixel wide, and would fall between samples.
SAMPLES_PER_PIXEL = 2
#: Six bars: what is left of a code that the page's edge cuts off.
MIN_EDGES = 12

#: Each one can make the row three times as long.
_MAX_EXTENSIONS = 3
#: The bars are counted in this many rows, spread over this share of the patch's height.
_BAND_ROWS, _BAND_SHARE = 12, 0.55
#: In typical bars. Perspective fans tall bars out, and a higher band would blur the outer ones.
_MAX_BAND_BARS = 8
#: An edge is a step of at least these grey levels, and this share of the patch's contrast. Blur flattens narrow bars.
_MIN_STEP, _MIN_STEP_SHARE = 10, 0.1
#: The share of an edge's gradient, over all rows, that must point the same way.
_MIN_EDGE_AGREEMENT = 0.7
#: A gap of this many ordinary bars or spaces is the quiet zone. The widest space is 4 modules, and that zone 10.
_QUIET_ZONE = 4.0

#: Top and bottom are found for each piece of this many edges, since a label can be curved or seen in perspective.
_PIECE_EDGES = 24
#: A row still crosses the bars while it has this share of their edges. Two in five of a postal code's bars are tall.
_MIN_ROW_SHARE = 0.2
#: How far a piece can stick out, as a share of the height. One that goes further has followed a rule on the page.
_MAX_STRAY = 0.4
#: Bounds the time for a tall patch.
_MAX_ROWS = 120


class Bars(NamedTuple):
    """A row of bars. The first axis of each matrix runs from the first edge to the last."""

    #: As high as the bars typically are.
    core: Matrix
    #: High enough to hold them all.
    outline: Matrix
    #: Where each bar begins and ends, in pixels from the first edge.
    edges: Positions

    @property
    def typical_width(self) -> float:
        """The mean width of a bar or a space, in pixels. That is one and a half to two modules."""
        return float(self.edges[-1]) / (self.edges.size - 1)


def measure_bars(grey: Picture, patch: Matrix) -> Bars | None:
    """Measure the row of bars that a patch is a part of.

    Glare or a wide bar breaks a code into several patches, none of which has its true height and direction. So the
    bars are followed again from all that was found, for as long as that finds more.
    """
    bars = _follow(grey, patch, _BAND_SHARE)
    for _ in range(_MAX_EXTENSIONS):
        if bars is None:
            return None
        known = bars.edges.size
        _, height = measure_sides(bars.core)
        bars = _follow(grey, bars.core, min(_BAND_SHARE, _MAX_BAND_BARS * bars.typical_width / height))
        if bars and bars.edges.size <= known:
            break
    return bars


def _follow(grey: Picture, patch: Matrix, band_share: float) -> Bars | None:
    """Follow the bars along a band in the middle of the patch, up to one length to each side."""
    length, _ = measure_sides(patch)
    samples = round(length * SAMPLES_PER_PIXEL)
    band = take_part(patch, (-1, (1 - band_share) / 2, 2, (1 + band_share) / 2))
    rows = cut_out(grey, band, 3 * samples, _BAND_ROWS).astype(np.float32)
    start, end = samples, 2 * samples
    edges = _keep_chain(_find_edges(rows, start, end), start, end)
    if edges.size < MIN_EDGES:
        return None
    row_of_bars = take_part(patch, (edges[0] / samples - 1, 0, edges[-1] / samples - 1, 1))
    return _fit_height(grey, row_of_bars, (edges - edges[0]) * length / samples)


def _find_edges(rows: NDArray[np.float32], start: int, end: int) -> Positions:
    """Find the edges that all rows share, rising and falling by turns. The patch lies from `start` to `end`."""
    profile = rows.mean(axis=0)
    gradient = np.diff(profile)
    # A slope is a run of samples over which the profile only rises or only falls.
    slopes = np.flatnonzero(np.diff(np.sign(gradient), prepend=2))
    steps = np.add.reduceat(gradient, slopes)
    steps_in_any_direction = np.add.reduceat(abs(np.diff(rows, axis=1)).mean(axis=0), slopes)
    is_edge = abs(steps) > max(_MIN_STEP, _MIN_STEP_SHARE * np.ptp(profile[start:end]))
    is_edge &= abs(steps) > _MIN_EDGE_AGREEMENT * steps_in_any_direction

    moments = np.add.reduceat(gradient * np.arange(1, profile.size), slopes)
    positions = moments[is_edge] / steps[is_edge]
    turns = np.diff(np.sign(steps[is_edge]), prepend=0) != 0
    return np.asarray(positions[turns], np.float64)


def _keep_chain(edges: Positions, start: int, end: int) -> Positions:
    """Split the edges at quiet zones, and keep the chain that has the most between `start` and `end`."""
    inside = edges[(edges >= start) & (edges <= end)]
    if inside.size < MIN_EDGES / 2:
        return edges[:0]
    ordinary_gap = np.diff(inside).mean()
    chains = np.split(edges, np.flatnonzero(np.diff(edges) > _QUIET_ZONE * ordinary_gap) + 1)
    best = max(chains, key=lambda chain: np.count_nonzero((chain >= start) & (chain <= end)))
    # What was cut off may have made the gaps seem wider than the code's are.
    return best if len(chains) == 1 else _keep_chain(best, start, end)


def _fit_height(grey: Picture, row_of_bars: Matrix, edges: Positions) -> Bars:
    """Move the top and the bottom to where the bars end, and tilt the row to follow them."""
    length, height = measure_sides(row_of_bars)
    surroundings = add_margin(row_of_bars, 0, 1.5 * height)
    count = min(round(4 * height), _MAX_ROWS)
    # Bars that the picture's edge cuts off must end there, so that edge is not repeated.
    levels = cut_out(grey, surroundings, round(length), count, border=cv2.BORDER_CONSTANT)
    gradient = np.diff(levels.astype(np.float32), axis=1)
    # Each row is compared with one that is nearer the middle. Print that touches the bars has edges too, but others.
    index = np.arange(count)
    lag = max(count // 24, 1)
    shared = gradient * gradient[index + np.clip(count // 2 - index, -lag, lag)]

    pieces = np.array_split(shared, max(edges.size // _PIECE_EDGES, 1), axis=1)
    ends = np.array([_find_ends(piece.sum(axis=1)) for piece in pieces]) / count
    across = (np.arange(len(pieces)) + 0.5) / len(pieces)
    slope = _fit_slope(across, ends)
    tops, bottoms = (ends - slope * across[:, np.newaxis]).T
    tilted = geometry.multiply((1, slope, 0, 1, 0, 0), surroundings)
    top, bottom = float(np.median(tops)), float(np.median(bottoms))
    stray = _MAX_STRAY * (bottom - top)
    highest, lowest = max(float(tops.min()), top - stray), min(float(bottoms.max()), bottom + stray)
    return Bars(take_part(tilted, (0, top, 1, bottom)), take_part(tilted, (0, highest, 1, lowest)), edges)


def _find_ends(strength: NDArray[np.float32]) -> tuple[int, int]:
    """Find the first row of the bars and the row after their last, from how much each row shares with the next."""
    first, last = strength.size * 3 // 8, strength.size * 5 // 8
    strongest = first + int(strength[first : last + 1].argmax())
    return find_run(strength > _MIN_ROW_SHARE * strength[strongest], strongest)


def _fit_slope(across: NDArray[np.floating], ends: NDArray[np.floating]) -> float:
    """Fit one slope to the tops and the bottoms. The median over all pairs (Theil-Sen) ignores a piece that is off."""
    left, right = np.triu_indices(across.size, k=1)
    if left.size == 0:
        return 0.0
    return float(np.median((ends[right] - ends[left]) / (across[right] - across[left])[:, np.newaxis]))
