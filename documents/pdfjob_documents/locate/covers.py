"""Finds a page's covers: the places where opaque paint is thick enough to hide print.

Whether anything lies under one is asked in `covered.py`. Outlines and pictures cost time, so a cover's is worked out
only when that is needed.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

import cv2
import numpy as np
import pikepdf
import shapely
from numpy.typing import NDArray
from pikepdf import Dictionary
from shapely import Geometry

from pdfjob_documents.locate.questions import DrawPage
from pdfjob_documents.pdf import colours, pdfium, polygons, syntax
from pdfjob_documents.pdf.copying import Copier
from pdfjob_documents.pdf.geometry import Box, Matrix, bounds, box_area, grown, intersects, inverse, multiply, union
from pdfjob_documents.pdf.page_content import Clip, PageContent, Paint, Placement, Shape, Tone
from pdfjob_documents.read import rasterize

#: Of 255: a pixel below this is dark.
DARK_LEVEL = round(255 * colours.DARK)
#: Of 255: print cannot be read where the page varies by less than this.
_SOLID = 24
#: In points: thinner paint is a rule, an underline or a strike-through, unless many strokes of it lie side by side.
_THINNEST = 3
#: In points: a curved fill that fits in a square of this size is a letter or a bullet.
_LETTER = 14
#: A rectangle or another plain shape has at most this many points.
_PLAIN_POINTS = 6
#: Thin strokes or strips are a cover if together they could fill this share of their box.
_DENSE = 0.6
#: A fill with more points is artwork, and working out its outline would take long.
_MOST_POINTS = 2000
#: An opaque paint of unknown colour is dark if this share of it looks so. The rest may be a label.
_MOSTLY = 0.75
#: An image is looked at with this many pixels to a point, and at most this many along a side.
_IMAGE_SCALE, _IMAGE_SIDE = 2, 2000
#: In points: a dark patch of an image is thicker than this, and a letter's stem is not.
_THINNEST_PATCH = 6
#: In pixels: beyond the edge of any picture.
_FAR = 1e6

#: The dark patches of the images of one file, by image and size.
Patches = dict[object, Geometry]


class Picture:
    """A page or an image as it looks, in grey. It is drawn when it is first looked at."""

    def __init__(self, draw_page: DrawPage) -> None:
        self._draw_page = draw_page

    @cached_property
    def _drawn(self) -> tuple[NDArray[np.uint8], Matrix]:
        picture, to_view = self._draw_page()
        grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        return np.asarray(grey, np.uint8), inverse(to_view)

    def crop(self, box: Box) -> NDArray[np.uint8]:
        return self._drawn[0][self._find_slices(box)]

    def is_solid(self, box: Box) -> bool:
        """Tell whether a box is of one dark colour."""
        cell = self.crop(box)
        return bool(cell.size) and (lightest := int(cell.max())) < DARK_LEVEL and lightest < int(cell.min()) + _SOLID

    def sample(self, place: Geometry) -> NDArray[np.uint8]:
        """Return the pixels inside a place."""
        grey, to_pixels = self._drawn
        rows, columns = self._find_slices(place.bounds)
        around = grey[rows, columns]
        if not around.size:
            return around.ravel()
        inside = np.zeros(around.shape, np.uint8)
        for part in polygons.list_polygons(polygons.transform(place, to_pixels)):
            rings = (np.array(ring.coords) - (columns.start, rows.start) for ring in (part.exterior, *part.interiors))
            cv2.fillPoly(inside, [ring.astype(np.int32) for ring in rings], (1,))
        return around[inside > 0]

    def _find_slices(self, box: Box) -> tuple[slice, slice]:
        x0, y0, x1, y1 = (round(min(edge, _FAR)) if edge > 0 else 0 for edge in bounds(self._drawn[1], box))
        return slice(y0, y1), slice(x0, x1)


class Cover:
    """Paint that may be a cover. Its `place` is empty if it turns out to be none."""

    def __init__(self, paints: list[Paint], box: Box, page: "Covers") -> None:
        self.paint, self.box, self._paints, self._page = paints[0], box, paints, page

    def holds(self, shape: Shape) -> bool:
        """Tell whether a subpath is one of those that make the cover."""
        return id(shape) in self._shapes

    @cached_property
    def _shapes(self) -> set[int]:
        return {id(shape) for paint in self._paints for shape in paint.shapes}

    @cached_property
    def place(self) -> Geometry:
        """Where it hides all that was drawn before it."""
        paint = self.paint
        if paint.tone is Tone.SHEER:
            return polygons.NOTHING
        by_clip = groupby(self._paints, lambda each: each.clip)
        place = shapely.union_all([self._outline_within(clip, list(paints)) for clip, paints in by_clip])
        if place.is_empty or (inner := place.buffer(-0.49 * _THINNEST)).is_empty:
            return polygons.NOTHING
        if paint.may_have_gaps or (paint.tone is Tone.UNKNOWN and not paint.image):
            is_dark = self._page.picture.sample(inner) < DARK_LEVEL
            if not is_dark.size or is_dark.mean() < (1 if paint.may_have_gaps else _MOSTLY):
                return polygons.NOTHING
        return place

    def _outline_within(self, clip: Clip | None, paints: list[Paint]) -> Geometry:
        if self.paint.image:
            place = self._page.find_patches(self.paint.image)
        elif self.paint.shapes:
            place = shapely.union_all([_outline(each) for each in paints])
        else:
            place = shapely.box(*self.box)
        if place.is_empty or not clip:
            return place
        return shapely.union_all(polygons.list_polygons(place.intersection(self._page.outline(clip))))


class Covers:
    """All that may be a cover on one page, in the order of painting."""

    def __init__(self, content: PageContent, draw_page: DrawPage, patches: Patches) -> None:
        self.picture, self._patches = Picture(draw_page), patches
        self._clips: dict[Clip, Geometry] = {}
        found = (Cover(paints, box, self) for paints, box in _list_candidates(content))
        self.all = [cover for cover in found if all(abs(edge) < np.inf for edge in cover.box)]

    def find_patches(self, placement: Placement) -> Geometry:
        """Find an image's dark patches. One that is drawn again at the same size, as a letterhead is, is known."""
        a, b, c, d, x, y = placement.matrix
        key = placement.image.objgen, a, b, c, d
        if key not in self._patches:
            self._patches[key] = _find_dark_patches(Placement(placement.image, (a, b, c, d, 0, 0)))
        return polygons.transform(self._patches[key], (1, 0, 0, 1, x, y))

    def outline(self, clip: Clip) -> Geometry:
        """Return what a clip lets through, together with those around it."""
        chain, outer = [], clip
        while outer not in self._clips:
            chain.append(outer)
            if outer.outer is None:
                break
            outer = outer.outer
        for each in reversed(chain):
            if not isinstance(each.outline, list):
                own = polygons.make_parallelogram(each.outline)
            else:
                own = _fill(each.outline, each.is_even_odd)
            self._clips[each] = own.intersection(self._clips[each.outer]) if each.outer else own
        return self._clips[clip]


def _list_candidates(content: PageContent) -> Iterator[tuple[list[Paint], Box]]:
    """Yield each paint that is large enough, with its box. Thin ones in a row, side by side, count as one."""
    strips: list[Paint] = []
    around, last, inked = content.box, content.box, 0.0
    for paint in content.paints:
        if not paint.shapes:
            box = bounds(paint.image.matrix) if paint.image else content.box
            if min(box[2] - box[0], box[3] - box[1]) >= _THINNEST_PATCH:
                yield [paint], box
            continue
        width = paint.shapes[0].width if paint.pen else 0
        box = paint.shapes[0].box if len(paint.shapes) == 1 else union(shape.box for shape in paint.shapes)
        box = grown(box, width / 2)
        if width >= _THINNEST or (not paint.pen and any(map(_may_hide, paint.shapes))):
            yield [paint], box
            continue
        if strips and not (intersects(grown(last, 0.1), box) and _are_alike(strips[0], paint)):
            if _is_thick(around) and inked > _DENSE * box_area(around):
                yield strips, around
            strips = []
        around, inked = (union([around, box]), inked) if strips else (box, 0)
        inked += sum(_estimate_ink(shape, width) for shape in paint.shapes)
        strips.append(paint)
        last = box
    if strips and _is_thick(around) and inked > _DENSE * box_area(around):
        yield strips, around


def _is_thick(box: Box) -> bool:
    return box[2] - box[0] >= _THINNEST and box[3] - box[1] >= _THINNEST


def _may_hide(shape: Shape) -> bool:
    x0, y0, x1, y1 = shape.box
    return _is_thick(shape.box) and (shape.corners <= _PLAIN_POINTS or max(x1 - x0, y1 - y0) > _LETTER)


def _are_alike(one: Paint, other: Paint) -> bool:
    """Tell whether two paints have the same kind of colour, with no text or image drawn between them."""
    return (one.tone, one.may_have_gaps, one.runs_before, one.placements_before) == (
        other.tone,
        other.may_have_gaps,
        other.runs_before,
        other.placements_before,
    )


def _estimate_ink(shape: Shape, width: float) -> float:
    """Estimate the most that a thin subpath can paint. A stroke that is `width` wide may go to and fro in its box."""
    if not width:
        return box_area(shape.box) if shape.corners <= _PLAIN_POINTS else 0
    x0, y0, x1, y1 = shape.box
    if shape.corners <= 2:
        return width * (x1 - x0 + y1 - y0) * (1 if shape.corners else 2)
    points = np.array(shape.points())
    return width * float(np.hypot(*np.diff(points, axis=0).T).sum())


def _outline(paint: Paint) -> Geometry:
    if paint.pen:
        return polygons.stroke(paint.shapes, paint.pen)
    return _fill(paint.shapes, paint.shapes[0].paint_with.endswith(b"*"))


def _fill(shapes: list[Shape], is_even_odd: bool) -> Geometry:
    is_artwork = sum(shape.corners or 4 for shape in shapes) > _MOST_POINTS
    return polygons.NOTHING if is_artwork else polygons.fill(shapes, is_even_odd)


def _find_dark_patches(placement: Placement) -> Geometry:
    """Find where an image, drawn alone on white, is dark without a break."""
    grey, to_view = draw_alone(placement)
    dark = (grey < DARK_LEVEL).astype(np.uint8)
    side = round(_THINNEST_PATCH / to_view[0]) | 1
    patches = cv2.morphologyEx(dark, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    # Each row's stretches of dark pixels, as boxes.
    rows, edges = np.nonzero(np.diff(patches, axis=1, prepend=0, append=0))
    stretches = shapely.box(edges[::2], rows[::2], edges[1::2], rows[::2] + 1)
    return polygons.transform(shapely.union_all(stretches).simplify(0.5), to_view)


def draw_alone(placement: Placement) -> tuple[NDArray[np.uint8], Matrix]:
    """Draw an image on white as it lies on the page, in grey. Return the matrix from its pixels to view space too."""
    x0, y0, x1, y1 = bounds(placement.matrix)
    step = max(1 / _IMAGE_SCALE, max(x1 - x0, y1 - y0) / _IMAGE_SIDE)
    to_view = (step, 0, 0, step, x0, y0)
    content = b"%bcm /I Do" % syntax.format_numbers(*multiply(placement.matrix, inverse(to_view)))
    with pikepdf.new() as scratch:
        resources = Dictionary(XObject=Dictionary(I=rasterize.copy_with_masks(Copier(scratch), placement.image)))
        return pdfium.draw_content(scratch, content, resources, (x1 - x0) / step, (y1 - y0) / step), to_view
