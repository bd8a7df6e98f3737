"""Finds how a picture's print is turned, for Tesseract, which reads only level lines."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

from pdfjob_documents.pdf.geometry import IDENTITY, Matrix, bounds, inverse, multiply, turning
from pdfjob_documents.pdf.pdfium import Grey

#: On paper, at least this share of the pixels is within so many levels of its surroundings.
_PAPER, _CALM = 0.35, 10
#: The side of the square that is read in each direction, in pixels.
_SAMPLE = 420
_FLIPPED: Matrix = (-1, 0, 0, -1, 0, 0)
_SIDEWAYS: list[Matrix] = [(0, 1, -1, 0, 0, 0), (0, -1, 1, 0, 0, 0)]
_MIRRORED: list[Matrix] = [(-1, 0, 0, 1, 0, 0), (1, 0, 0, -1, 0, 0), (0, 1, 1, 0, 0, 0), (0, -1, -1, 0, 0, 0)]

#: Reads a sample, and counts the characters that it is sure of and all of them.
Trial = Callable[[Grey], tuple[int, int]]


def find_turn(level: Grey, ink: Grey, trial: Trial) -> Matrix:
    """Find the matrix that sets a levelled picture's print upright."""
    on_paper = _on_paper(level, ink)
    skew = turning(-_skew(on_paper))
    return multiply(skew, _direction(on_paper, skew, trial))


def turn_picture(picture: Grey, turn: Matrix) -> tuple[Grey, Matrix]:
    """Turn a picture by a matrix, and give the matrix that leads back."""
    if turn == IDENTITY:
        return picture, IDENTITY
    x0, y0, x1, y1 = bounds(turn, (0, 0, picture.shape[1], picture.shape[0]))
    a, b, c, d, e, f = back = inverse(multiply(turn, (1, 0, 0, 1, -x0, -y0)))
    resampling = Image.Resampling.BILINEAR if a * b else Image.Resampling.NEAREST
    size, ground = (max(round(x1 - x0), 1), max(round(y1 - y0), 1)), int(np.median(picture[::7, ::7]))
    turned = Image.fromarray(picture).transform(size, Image.Transform.AFFINE, (a, c, e, b, d, f), resampling, 1, ground)
    return np.asarray(turned), back


def _on_paper(level: Grey, ink: Grey) -> Grey:
    """Blank the desk or the scenery around a document, which must not decide how it is turned."""
    calm = Image.fromarray(ink).reduce(2).point(lambda depth: 255 * (depth < _CALM)).reduce(24)
    busy = calm.point(lambda share: 255 * (share < 255 * _PAPER)).filter(ImageFilter.MaxFilter(3))
    if not busy.getbbox():
        return level
    paper: Grey = np.maximum(level, np.asarray(busy.resize(level.shape[::-1], Image.Resampling.NEAREST)))
    return paper if np.count_nonzero(paper < 128) > 2000 else level


def _skew(level: Grey) -> float:
    """Find the angle, within 45 degrees of an axis, along which the ink falls most sharply into lines."""
    step = max(1, max(level.shape) // 1000)
    ys, xs = np.nonzero(level[::step, ::step] < 128)
    if len(xs) < 200 or min(level.shape) < 100:
        return 0
    random = np.random.default_rng(0)
    chosen = random.integers(len(xs), size=min(len(xs), 12_000))
    # Jittered, or the grid of pixels would itself be the sharpest set of lines.
    x, y = (values[chosen] + random.random(len(chosen)) for values in (xs, ys))

    def sharpness(degrees: float) -> float:
        across = (y * math.cos(math.radians(degrees)) - x * math.sin(math.radians(degrees))) / 2
        counts = np.bincount((across - across.min()).astype(int))
        return float(np.sum((counts[2:] - counts[:-2]) ** 2))

    rough = max(range(-90, 90), key=sharpness)
    best = max((rough + tenth / 10 for tenth in range(-8, 9)), key=sharpness)
    skew = (best + 45) % 90 - 45
    is_clear = sharpness(best) > 1.4 * max(sharpness(0), sharpness(90))
    return math.radians(skew) if is_clear and abs(skew) > 0.7 else 0


def _direction(level: Grey, skew: Matrix, trial: Trial) -> Matrix:
    """Find which way is up, tried on the part with the most edges. Upright unless another way reads clearly better."""
    small = level[::2, ::2] < 128
    edges = (small[1:, 1:] != small[:-1, 1:]) & (small[1:, 1:] != small[1:, :-1])
    coarse = Image.fromarray(edges.astype(np.uint8) * 255).reduce(_SAMPLE // 12)
    densest = np.asarray(coarse.point(lambda density: min(density, 16) * 15).filter(ImageFilter.BoxBlur(2)))
    y, x = (max(n * (_SAMPLE // 6) - _SAMPLE // 2, 0) for n in divmod(int(densest.argmax()), densest.shape[1]))
    sample = level[y : y + _SAMPLE, x : x + _SAMPLE]
    best, score = IDENTITY, 0
    for turn in IDENTITY, _FLIPPED, *_SIDEWAYS, *_MIRRORED:
        sure, read = trial(turn_picture(sample, multiply(skew, turn))[0])
        if sure > (score if turn is IDENTITY else 1.5 * score + 5):
            best, score = turn, sure
            if sure >= 8 and sure > 0.5 * read:
                break
    return best
