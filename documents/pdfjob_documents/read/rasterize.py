"""Pictures of the parts of a page that only OCR can read, each drawn apart from whatever covers or clips it."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pikepdf
from pikepdf import Dictionary

from pdfjob_documents.ocr.engine import Picture
from pdfjob_documents.pdf import copying, images, limits, pdfium, syntax
from pdfjob_documents.pdf.copying import Copier
from pdfjob_documents.pdf.fonts import Font
from pdfjob_documents.pdf.geometry import (
    IDENTITY,
    Box,
    Matrix,
    bounds,
    box_area,
    grown,
    inverse,
    is_flat,
    multiply,
    overlap,
    scaling,
    turning,
    union,
)
from pdfjob_documents.pdf.page_content import SEGMENTS, Placement, Run, Shape
from pdfjob_documents.pdf.values import Value, entries, get, numbers

#: The most pixels that OCR is given at once, and the longest side that Tesseract takes.
_MOST_PIXELS, _LONGEST = 14e6, 30_000
#: Lower than this, in pixels, an image holds no legible letter.
_SMALLEST = 7
#: An image may be hidden by another that covers more than this share of it.
_COVERED = 0.1
#: In points: an image smaller than the first may be one letter, and larger ones reach out by the second to touch.
_LETTER_IMAGE, _SEAM = 30, 0.6
#: In pixels: the height at which lettering is drawn, and the width of its stroked paths.
_LETTER_PIXELS, _STROKE_PIXELS = 40, 3
#: A raster counts as shrunk below these shares of an image's own size, and of the size wanted for lettering.
_SHRUNK_IMAGE, _SHRUNK_LETTERING = 0.2, 0.3


class Raster(NamedTuple):
    key: object
    """Equal for rasters of one file that are known to look the same. None for text and paths."""
    draw: Callable[[], Picture]
    matrix: Matrix
    """From the picture's pixels to view space."""
    box: Box
    is_shrunk: bool = False
    """Too large to be drawn at a size that shows its letters."""
    is_layer: bool = False
    """One image or mask out of several that make the raster before it."""
    runs: Sequence[Run] = ()
    """The text that is drawn because its font may misname it."""

    @property
    def is_image(self) -> bool:
        return self.key is not None


def draw_images(placements: Sequence[Placement]) -> Iterator[Raster]:
    """Draw touching images together, since a scan may be cut in strips or layers; then each that may be hidden."""
    boxes = [bounds(placement.matrix) for placement in placements]
    for group in _group_touching(boxes):
        members = [placements[index] for index in group]
        if len(members) == 1 and len(list(images.list_planes(members[0].image))) == 1:
            yield from _make_rasters(members, members[0].image)
            continue
        yield from _make_rasters(members, None)
        for index in group:
            planes = list(images.list_planes(placements[index].image))
            is_covered = any(
                other != index and overlap(boxes[index], boxes[other]) > _COVERED * box_area(boxes[index])
                for other in group
            )
            if not is_covered and len(planes) == 1:
                continue
            for _, plane in planes:
                yield from (raster._replace(is_layer=True) for raster in _make_rasters([placements[index]], plane))


def _group_touching(boxes: list[Box]) -> list[list[int]]:
    """Group the indices of boxes that touch, directly or through others."""
    table = np.array(boxes, float).reshape(-1, 4)
    # Small images may each be one letter, with a gap to the next.
    sizes = (table[:, 2:] - table[:, :2]).max(1)
    reach = np.where(sizes < _LETTER_IMAGE, sizes / 2, _SEAM)[:, None]
    low, high = table[:, :2] - reach, table[:, 2:] + reach
    unseen, groups = np.ones(len(boxes), bool), []
    for first in range(len(boxes)):
        if unseen[first]:
            unseen[first], group = False, [first]
            for index in group:
                near = unseen & (low <= high[index]).all(1) & (high >= low[index]).all(1)
                unseen &= ~near
                group += np.flatnonzero(near).tolist()
            groups.append(sorted(group))
    return groups


def _measure_density(image: Value, matrix: Matrix) -> float:
    """Count the pixels in a point."""
    width, height = limits.size(image)
    return max(width / math.hypot(*matrix[:2]), height / math.hypot(*matrix[2:4]))


def _make_rasters(members: list[Placement], plane: Value) -> Iterator[Raster]:
    """Yield a straightened raster of these images, or of one `plane` alone. Yield none if it is too small to read."""
    main = max(members, key=lambda member: math.prod(limits.size(member.image)))
    angle = math.atan2(main.matrix[1], main.matrix[0])
    # Turn to the nearest right angle.
    straight = turning(-((angle + math.pi / 4) % (math.pi / 2) - math.pi / 4))
    x0, y0, x1, y1 = union(bounds(multiply(member.matrix, straight)) for member in members)
    if plane is None:
        density = max(_measure_density(each, main.matrix) for _, each in images.list_planes(main.image))
    else:
        density = _measure_density(plane, main.matrix)
    width, height = (x1 - x0) * density, (y1 - y0) * density
    if min(width, height) < _SMALLEST or (plane is not None and min(limits.size(plane)) < _SMALLEST):
        return
    # Tesseract wants letters some 25 pixels high, and a screen shows them at 10.
    is_coarse = density < 1.8 and min(width, height) < 2000  # 1.8 pixels to a point is about 130 dpi.
    enlarged = max(min(2400 / max(width, height), 3), 2 if is_coarse else 1)
    zoom = _limit_zoom(enlarged if enlarged > 1.2 else 1, width, height)
    to_picture = multiply(multiply(straight, (1, 0, 0, 1, -x0, -y0)), scaling(density * zoom))
    matrices = [multiply(member.matrix, to_picture) for member in members]

    def draw() -> Picture:
        with pikepdf.new() as scratch:
            copier, drawn = Copier(scratch), Dictionary()
            for index, member in enumerate(members):
                drawn[f"/I{index}"] = (
                    copy_with_masks(copier, member.image) if plane is None else _copy_plane(copier, plane)
                )
            content = b"".join(b"q %bcm /I%d Do Q\n" % (syntax.format_numbers(*m), n) for n, m in enumerate(matrices))
            return pdfium.draw_content(
                scratch, content, Dictionary(XObject=drawn), width * zoom, height * zoom, grey=False
            )

    sources = [member.image for member in members] if plane is None else [plane]
    key = plane is None, *(each.objgen for each in sources), *(round(n, 1) for matrix in matrices for n in matrix)
    box = union(bounds(member.matrix) for member in members)
    yield Raster(key, draw, inverse(to_picture), box, zoom < _SHRUNK_IMAGE)


def _limit_zoom(zoom: float, width: float, height: float) -> float:
    """Lower a zoom until the picture is within what OCR takes."""
    return min(zoom, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST / max(width, height))


def _copy_plane(copier: Copier, plane: Value) -> Value:
    """Copy one plane of an image, without a Decode array that flattens it.

    A Decode array can show all samples as one colour.
    """
    copy = images.copy_verbatim(copier, plane)
    ends = numbers(get(copy, "/Decode"))
    if any(abs(low - high) < 0.5 for low, high in zip(ends[::2], ends[1::2], strict=False)):
        del copy["/Decode"]
    return copy


def copy_with_masks(copier: Copier, image: Value) -> Value:
    copies = {key: images.copy_verbatim(copier, plane) for key, plane in images.list_planes(image)}
    copy = copies.pop("")
    for key, mask in copies.items():
        copy[key] = mask
    return copy


def copy_font(copier: Copier, font: Font) -> Value:
    """Copy a font for drawing only: a Type 3 font keeps its glyphs as they are."""
    copy = copier.target.make_indirect(copier.copy_entries(font.spec, copying.FONT))
    if font.is_type3:
        procedures = (
            (key, value) for key, value in entries(get(font.spec, "/CharProcs")) if isinstance(value, pikepdf.Stream)
        )
        copy.CharProcs = Dictionary({key: copier.target.make_stream(limits.decode(value)) for key, value in procedures})
        copy.Resources = Dictionary()
        if any(b"Do" in each.read_bytes() for each in copy.CharProcs.values()):
            drawn = (
                entry for entry in entries(get(font.resources, "/XObject")) if isinstance(entry[1], pikepdf.Stream)
            )
            copy.Resources.XObject = Dictionary({key: copier.target.copy_foreign(value) for key, value in drawn})
    return copy


def draw_lettering(runs: Sequence[Run], paths: Sequence[Sequence[Shape]], size: float) -> Raster | None:
    """Draw these runs and paths in black. `size` is the usual height of their letters."""
    spans = [bounds(run.span(run.piece.start, run.piece.end)) for run in runs]
    x0, y0, x1, y1 = box = grown(union([*spans, *(shape.box for path in paths for shape in path)]), size)
    wanted = _LETTER_PIXELS / size
    scale = _limit_zoom(wanted, x1 - x0, y1 - y0)
    to_picture = multiply((1, 0, 0, 1, -x0, -y0), scaling(scale))
    if is_flat(to_picture):
        return None
    fonts = list(dict.fromkeys(run.style.font for run in runs))
    content = b"".join(
        [*(_write_path(path, to_picture) for path in paths), *(_write_run(run, fonts, to_picture) for run in runs)]
    )

    def draw() -> Picture:
        with pikepdf.new() as scratch:
            copier = Copier(scratch)
            resources = Dictionary(Font=Dictionary({f"/F{n}": copy_font(copier, font) for n, font in enumerate(fonts)}))
            return pdfium.draw_content(scratch, content, resources, (x1 - x0) * scale, (y1 - y0) * scale, grey=False)

    return Raster(None, draw, inverse(to_picture), box, scale < _SHRUNK_LETTERING * wanted)


def _write_path(path: Sequence[Shape], to_picture: Matrix) -> bytes:
    """Write the operators that stroke or fill a path in black."""
    operators = path[0].content_stream.operators
    segments = [each for shape in path for each in operators[shape.start : shape.end] if each[1] in SEGMENTS]
    matrix = multiply(path[0].matrix, to_picture)
    if path[0].paint_with in (b"S", b"s"):
        width = syntax.format_numbers(_STROKE_PIXELS / max(math.hypot(*matrix[:2]), 1e-9))
        return b"q %bcm %bw 1 J 1 j\n%bS Q\n" % (syntax.format_numbers(*matrix), width, syntax.join_operators(segments))
    paint = b"f*" if path[0].paint_with.endswith(b"*") else b"f"
    return b"q %bcm\n%b%b Q\n" % (syntax.format_numbers(*matrix), syntax.join_operators(segments), paint)


def _write_run(run: Run, fonts: list[Font], to_picture: Matrix) -> bytes:
    """Write the operators that show a run in black, with each glyph placed by its own matrix."""
    font = run.style.font
    along = multiply(run.matrix, to_picture)
    upright: Matrix = (0, 1, -1, 0, 0, 0) if font.vertical else IDENTITY
    shown = (
        b"%bTm %bTj\n"
        % (
            syntax.format_numbers(*multiply(multiply(upright, (1, 0, 0, 1, start, 0)), along)),
            syntax.hexadecimal(font.encoded(code)),
        )
        for code, start, _ in zip(*run.glyphs(), strict=True)
    )
    return b"BT /F%d %bTf\n%bET\n" % (fonts.index(font), syntax.format_numbers(run.style.size), b"".join(shown))
