"""Reads a picture, however it is lit, turned or mirrored.

The picture is levelled, straightened and read whole. Whatever ink that leaves unexplained is then read patch by
patch, in each direction: a sideways note, faint print, a headline, or a cell that the first reading took for art.
What is left after that is tried at its own slant, and retouched.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from pdfjob_documents.ocr import preprocess, tesseract
from pdfjob_documents.ocr.preprocess import Mask
from pdfjob_documents.ocr.tesseract import Word
from pdfjob_documents.pdf.geometry import IDENTITY, Box, Matrix, bounds, grown, inverse, multiply, turning
from pdfjob_documents.pdf.pdfium import Grey

#: Tesseract's confidence, of 100, from which a word is taken as read.
SURE = 75
#: Darker than its surroundings by this much, a pixel is ink.
_INK = 40
#: On paper, at least this share of the pixels is within so many levels of its surroundings.
_PAPER, _CALM = 0.35, 10
_CELL, _THUMB = 8, 16
_SAMPLE = 420
_MOST_PATCHES = 60
_UPRIGHT, _FLIPPED = IDENTITY, (-1.0, 0, 0, -1.0, 0, 0)
_SIDEWAYS: list[Matrix] = [(0, 1, -1, 0, 0, 0), (0, -1, 1, 0, 0, 0)]
_MIRRORED: list[Matrix] = [(-1, 0, 0, 1, 0, 0), (1, 0, 0, -1, 0, 0), (0, 1, 1, 0, 0, 0), (0, -1, -1, 0, 0, 0)]


class Passage(NamedTuple):
    """Words that were read together. The matrix takes their boxes to the picture's pixels."""

    words: list[Word]
    matrix: Matrix


class Reading(NamedTuple):
    passages: list[Passage]
    sure: int
    """Letters and digits that were read with confidence."""
    unsure: int
    """Those that look like text and were not."""
    has_ink: bool
    turn: Matrix = IDENTITY
    thumbnail: Grey | None = None


def thumbnail(grey: Grey) -> Grey:
    return np.asarray(Image.fromarray(grey).reduce(_THUMB))


def changes(earlier: Reading, small: Grey) -> Mask:
    """The cells of a thumbnail that differ from an earlier picture's by more than compression explains."""
    if earlier.thumbnail is None or earlier.thumbnail.shape != small.shape:
        return np.ones(small.shape, np.bool_)
    return np.asarray(np.maximum(small, earlier.thumbnail) - np.minimum(small, earlier.thumbnail) > 2)


def read(grey: Grey, earlier: Reading | None = None) -> Reading:
    """With `earlier`, of this picture before an edit, it is read whole again, but by patches only where it changed."""
    ink = _ink(grey)
    # Where the paper has no grain, as in a screenshot, the faintest print can be told from it.
    least = _INK if np.percentile(ink[::5, ::5], 75) else _INK // 3
    if np.count_nonzero(ink > least) < 20:
        return Reading([], 0, 0, has_ink=False)
    level = _levelled(ink, least)
    turn, small = earlier.turn if earlier else _turn(level, ink), thumbnail(grey)
    page, back = _turned(level, turn)
    words = tesseract.words(page, tesseract.PAGE)
    passages = [Passage(words, back)]
    plain, sure, unsure = _turned(grey, turn)[0], _sure(words), 0
    ink = 255 - _turned(255 - ink, turn)[0]
    left = _under_marker(plain, ink > least)
    _explain(left, Passage(words, IDENTITY))
    patches = _patches(left)
    if earlier:
        changed = changes(earlier, small)
        patches = [box for box in patches if _touches(changed, grown(bounds(back, box), _THUMB))]
        passages += [
            Passage([word for word in kept if not _touches(changed, bounds(matrix, word.box))], matrix)
            for kept, matrix in earlier.passages[1:]
        ]
    for x0, y0, x1, y1 in patches:
        inside = [word for word in words if x0 <= (word.box[0] + word.box[2]) / 2 <= x1 and y0 <= word.box[1] <= y1]
        readings = list(_readings(plain[y0:y1, x0:x1], left[y0:y1, x0:x1].copy(), inside))
        passages += [
            Passage(each.words, multiply(each.matrix, multiply((1, 0, 0, 1, x0, y0), back))) for each in readings
        ]
        gained = max(max(_sure(each.words) for each in readings) - _sure(inside), 0)
        sure += gained
        if np.mean(ink[y0:y1:2, x0:x1:2] < _CALM) > _PAPER:  # OCR sees letters in any foliage.
            unsure += max(_unsure(inside or readings[0].words) - gained, 0)
    if earlier:
        sure, unsure = earlier.sure, earlier.unsure
    return Reading(passages, sure, unsure, True, turn, small)


def _touches(cells: Mask, box: Box) -> bool:
    x0, y0, x1, y1 = (max(int(edge) // _THUMB, 0) for edge in box)
    return bool(cells[y0 : y1 + 1, x0 : x1 + 1].any())


def _turn(level: Grey, ink: Grey) -> Matrix:
    on_paper = _on_paper(level, ink)
    skew = turning(-_skew(on_paper))
    return multiply(skew, _direction(on_paper, skew))


def _on_paper(level: Grey, ink: Grey) -> Grey:
    """Without the desk or the scenery around a document, which must not decide how it is turned."""
    calm = Image.fromarray(ink).reduce(2).point(lambda depth: 255 * (depth < _CALM)).reduce(24)
    busy = calm.point(lambda share: 255 * (share < 255 * _PAPER)).filter(ImageFilter.MaxFilter(3))
    if not busy.getbbox():
        return level
    paper: Grey = np.maximum(level, np.asarray(busy.resize(level.shape[::-1], Image.Resampling.NEAREST)))
    return paper if np.count_nonzero(paper < 128) > 2000 else level


def _under_marker(plain: Grey, left: Mask) -> Mask:
    """The ink, where a dark band counts only for what is darker still within it."""
    if (dark := preprocess.dark_areas(plain)).any():
        x0, y0, x1, y1 = (4 * edge for edge in Image.fromarray(dark).getbbox() or ())
        part = Image.fromarray(plain[y0:y1, x0:x1])
        inside = np.asarray(Image.fromarray(dark).resize((4 * dark.shape[1], 4 * len(dark))))[y0:y1, x0:x1]
        deeper = np.asarray(ImageChops.subtract(part.filter(ImageFilter.BoxBlur(5)), part)) > 10
        np.copyto(left[y0:y1, x0:x1], deeper, where=inside[: part.height, : part.width])
    return left


def _explain(left: Mask, passage: Passage) -> None:
    """Strike off the ink of the words that were read."""
    for word in passage.words:
        if word.confidence >= SURE:
            x0, y0, x1, y1 = (max(int(edge), 0) for edge in grown(bounds(passage.matrix, word.box), 4))
            left[y0:y1, x0:x1] = False


def _letters(word: Word) -> int:
    count = sum(map(str.isalnum, word.text))
    return count if count >= 3 else 0


def _sure(words: list[Word]) -> int:
    return sum(_letters(word) for word in words if word.confidence >= SURE)


def _unsure(words: list[Word]) -> int:
    return sum(_letters(word) for word in words if word.confidence < 50)


def _is_read(words: list[Word]) -> bool:
    return _sure(words) >= 3 and _sure(words) > 0.6 * sum(len(word.text) for word in words)


def _ink(grey: Grey) -> Grey:
    """How far each pixel is from the median around it, which undoes shadows, tinted boxes and light on dark."""
    sparse = Image.fromarray(grey[_CELL // 2 :: _CELL, _CELL // 2 :: _CELL] if min(grey.shape) > _CELL else grey)
    ground = np.asarray(sparse.filter(ImageFilter.MedianFilter(11)).resize(grey.shape[::-1], Image.Resampling.NEAREST))
    ink: Grey = np.maximum(grey, ground) - np.minimum(grey, ground)
    return ink


def _levelled(ink: Grey, least: int) -> Grey:
    sample = ink[::3, ::3]
    darkest = float(np.percentile(sample[sample > least], 90)) if (sample > least).any() else 255
    table = (255 - np.clip((np.arange(256) - 8) * 255 / (darkest - 8), 0, 255)).astype(np.uint8)
    return np.asarray(Image.fromarray(ink).point(table.tolist()))


def _skew(level: Grey) -> float:
    """The angle, within 45 degrees of an axis, along which the ink falls most sharply into lines."""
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


def _turned(picture: Grey, turn: Matrix) -> tuple[Grey, Matrix]:
    """The picture under this matrix, and the matrix that leads back."""
    if turn == IDENTITY:
        return picture, IDENTITY
    x0, y0, x1, y1 = bounds(turn, (0, 0, picture.shape[1], picture.shape[0]))
    a, b, c, d, e, f = back = inverse(multiply(turn, (1, 0, 0, 1, -x0, -y0)))
    resampling = Image.Resampling.BILINEAR if a * b else Image.Resampling.NEAREST
    size, ground = (max(round(x1 - x0), 1), max(round(y1 - y0), 1)), int(np.median(picture[::7, ::7]))
    turned = Image.fromarray(picture).transform(size, Image.Transform.AFFINE, (a, c, e, b, d, f), resampling, 1, ground)
    return np.asarray(turned), back


def _direction(level: Grey, skew: Matrix) -> Matrix:
    """Which way up, tried on the part with the most edges. Upright unless another way reads clearly better."""
    small = level[::2, ::2] < 128
    edges = (small[1:, 1:] != small[:-1, 1:]) & (small[1:, 1:] != small[1:, :-1])
    coarse = Image.fromarray(edges.astype(np.uint8) * 255).reduce(_SAMPLE // 12)
    densest = np.asarray(coarse.point(lambda density: min(density, 16) * 15).filter(ImageFilter.BoxBlur(2)))
    y, x = (max(n * (_SAMPLE // 6) - _SAMPLE // 2, 0) for n in divmod(int(densest.argmax()), densest.shape[1]))
    sample = level[y : y + _SAMPLE, x : x + _SAMPLE]
    best, score = _UPRIGHT, 0
    for turn in _UPRIGHT, _FLIPPED, *_SIDEWAYS, *_MIRRORED:
        words = tesseract.words(_turned(sample, multiply(skew, turn))[0], tesseract.BLOCK)
        if _sure(words) > (score if turn is _UPRIGHT else 1.5 * score + 5):
            best, score = turn, _sure(words)
            if score >= 8 and score > 0.5 * sum(len(word.text) for word in words):
                break
    return best


def _busy(left: Mask) -> Image.Image:
    """The cells whose ink could be text: it has edges in both directions, as no rule or blot has."""
    corners = np.zeros(left.shape, np.uint8)
    corners[1:, 1:] = (left[1:, 1:] != left[:-1, 1:]) & (left[1:, 1:] != left[1:, :-1])
    return Image.fromarray(corners * np.uint8(255)).reduce(_CELL).point(lambda density: 255 * (density >= 6))


def _patches(left: Mask) -> list[tuple[int, int, int, int]]:
    counts = np.asarray(busy := _busy(left)) > 0
    found = []
    for x0, y0, x1, y1 in _islands(np.asarray(busy.filter(ImageFilter.MaxFilter(5))) > 0):
        weight = int(counts[y0:y1, x0:x1].sum())
        if weight >= 8 and max(x1 - x0, y1 - y0) >= 9:
            found.append((weight, (x0 * _CELL, y0 * _CELL, x1 * _CELL, y1 * _CELL)))
    return [box for _, box in sorted(found, reverse=True)[:_MOST_PATCHES]]


def _islands(land: Mask) -> Iterator[tuple[int, int, int, int]]:
    unseen = dict.fromkeys(map(tuple, np.argwhere(land).tolist()))
    while unseen:
        island = [unseen.popitem()[0]]
        for y, x in island:
            for cell in (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1):
                if cell in unseen:
                    del unseen[cell]
                    island.append(cell)
        ys, xs = zip(*island, strict=True)
        yield min(xs), min(ys), max(xs) + 1, max(ys) + 1


def _readings(plain: Grey, left: Mask, known: list[Word]) -> Iterator[Passage]:
    """Of one patch, until little of its ink is left unexplained."""
    picture = ImageOps.autocontrast(Image.fromarray(plain), 0.5)
    patch = np.asarray(ImageOps.invert(picture) if np.median(np.asarray(picture)) < 128 else picture)
    for passage in chain([_any_way_up(patch, known)], _retouched(plain, patch)):
        yield passage
        _explain(left, passage)
        if np.count_nonzero(np.asarray(_busy(left))) < 16:
            return


def _retouched(plain: Grey, patch: Grey) -> Iterator[Passage]:
    if skew := _skew(patch):
        level, back = _turned(patch, turning(-skew))
        words, matrix = _any_way_up(level, [])
        yield Passage(words, multiply(matrix, back))
    unruled = preprocess.unruled(patch)
    for row, top, columns in preprocess.closed_up(patch if unruled is None else unruled):
        words = []
        for word in tesseract.words(np.pad(row, _CELL, constant_values=255), tesseract.LINE):
            left, right = columns[np.clip([int(word.box[0]) - _CELL, int(word.box[2]) - _CELL], 0, len(columns) - 1)]
            words.append(word._replace(box=(int(left), top, int(right), top + len(row))))
        yield Passage(words, IDENTITY)
    if unruled is not None:
        yield Passage(tesseract.words(unruled, _layout(patch)), IDENTITY)
    if (darkest := preprocess.darkest(plain)) is not None:
        yield Passage(tesseract.words(darkest, _layout(patch)), IDENTITY)


def _layout(patch: Grey) -> int:
    return tesseract.SPARSE if min(patch.shape) > 300 else tesseract.BLOCK


def _any_way_up(plain: Grey, known: list[Word]) -> Passage:
    height, width = plain.shape
    is_large = _layout(plain) == tesseract.SPARSE
    turns = [_UPRIGHT, _FLIPPED] * (height < 2 * width or is_large) + _SIDEWAYS * (width < 2 * height or is_large)
    best = Passage([], IDENTITY)
    for turn in turns:
        turned, back = _turned(plain, turn)
        words = tesseract.words(turned, _layout(plain))
        if not best.words or _sure(words) > _sure(best.words):
            best = Passage(words, back)
        # Words around it that were read upright settle the direction.
        if _is_read(words) or (turn is _UPRIGHT and _is_upright([*words, *known])):
            break
    return best


def _is_upright(words: list[Word]) -> bool:
    weights = [len(word.text) for word in words]
    return sum(weights) >= 4 and float(np.average([word.confidence for word in words], weights=weights)) > 60
