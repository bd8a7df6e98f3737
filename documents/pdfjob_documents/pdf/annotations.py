"""Annotations and form fields: what a reader saw of them becomes part of the page, and the rest is left behind."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pikepdf
from pikepdf import Dictionary, Name, Stream

from pdfjob_documents.pdf import fields, markup, values
from pdfjob_documents.pdf.geometry import (
    IDENTITY,
    Box,
    Matrix,
    bounds,
    grown,
    inverse,
    is_flat,
    multiply,
    onto,
    overlap,
)
from pdfjob_documents.pdf.layers import Layers
from pdfjob_documents.pdf.values import Value, get

_HIDDEN = 2 | 32  # the annotation flags Hidden and NoView
_PRINT, _NO_VIEW = 4, 32
_FIXED = 8 | 16  # NoZoom and NoRotate: it keeps its size or its direction, whatever the page does
# Without an appearance, readers draw these from their geometry and colour, which is all that is kept of them.
_MARKS = {"/Link", "/Highlight", "/Underline", "/StrikeOut", "/Squiggly", "/Square", "/Circle", "/Line", "/Text"}


class Appearance(NamedTuple):
    form: Value
    matrix: Matrix
    is_hidden: bool
    is_markup: bool = False


def list_appearances(pdf: pikepdf.Pdf, page: Value, layers: Layers) -> Iterator[Appearance]:
    """Yield the form XObject that shows each annotation, with the matrix that fits it to the annotation's Rect."""
    for annotation in values.items(get(page, "/Annots")):
        place = values.rectangle(get(annotation, "/Rect"))
        is_hidden, own = _is_hidden(annotation, layers), _fit_own_appearance(annotation)
        is_markup = values.name(get(annotation, "/Subtype")) in markup.SHAPES
        if own:
            yield Appearance(*own, is_hidden, is_markup)
        if not _is_a_redaction_mark(annotation) and (form := _draw_shapes(pdf, annotation, layers)) is not None:
            yield Appearance(form, IDENTITY, False, is_markup)
        if place and get(annotation, "/AP", "/N") is None and (text := _fit(_draw_text(pdf, annotation, place), place)):
            yield Appearance(*text, is_hidden)
    # A mark for redaction is applied, over all else. Its own appearance is only a frame.
    for annotation in filter(_is_a_redaction_mark, values.items(get(page, "/Annots"))):
        if (form := _draw_shapes(pdf, annotation, layers)) is not None:
            yield Appearance(form, IDENTITY, False)


def stamp_covers(pdf: pikepdf.Pdf) -> bool:
    """Add a stamp over each covering annotation that PDFium might not draw. Return whether there was any."""
    layers, has_any = Layers(pdf), False
    for page in pdf.pages:
        listed = values.items(get(page.obj, "/Annots"))
        forms = (_draw_shapes(pdf, annotation, layers) for annotation in listed if markup.may_hide(annotation))
        if stamps := [
            Dictionary(Subtype=Name.Stamp, Rect=form.BBox, AP=Dictionary(N=form)) for form in forms if form is not None
        ]:
            page.obj.Annots, has_any = [*listed, *map(pdf.make_indirect, stamps)], True
    return has_any


def _is_a_redaction_mark(annotation: Value) -> bool:
    return values.name(get(annotation, "/Subtype")) == "/Redact"


def _draw_shapes(pdf: pikepdf.Pdf, annotation: Value, layers: Layers) -> Value:
    """Make a form with an annotation's shapes, if the page must show them and the file has no appearance that does."""
    is_left_to_viewers = not _is_hidden(annotation, layers) and _fit_own_appearance(annotation) is None
    is_needed = is_left_to_viewers or _is_a_redaction_mark(annotation) or _covers_in_print(annotation)
    return markup.draw(pdf, annotation) if is_needed else None


def _fit_own_appearance(annotation: Value) -> tuple[Value, Matrix] | None:
    """Return the appearance that the file gives an annotation, and its matrix, if it has one that can be drawn."""
    place, form = values.rectangle(get(annotation, "/Rect")), get(annotation, "/AP", "/N")
    if isinstance(form, Dictionary):
        state = get(annotation, "/AS") or values.inherited(annotation, "/V")
        form = next((each for key, each in form.items() if isinstance(state, Name) and state == key), None)
    return _fit(form, place) if place else None


def _fit(form: Value, place: Box) -> tuple[Value, Matrix] | None:
    if isinstance(form, Stream) and (box := values.rectangle(get(form, "/BBox"))):
        own = onto(bounds(values.matrix(get(form, "/Matrix")), box))
        if not is_flat(own) and not is_flat(onto(place)):
            return form, multiply(inverse(own), onto(place))
    return None


def _covers_in_print(annotation: Value) -> bool:
    """Tell whether an annotation is a cover that is printed, but not shown on a screen."""
    flags = int(values.number(get(annotation, "/F")))
    return flags & (_HIDDEN | _PRINT) == _NO_VIEW | _PRINT and markup.may_hide(annotation)


def list_kept(page: Value, layers: Layers, regions: Sequence[Box]) -> list[Value]:
    """List the annotations that stay annotations. None does that reaches into a region, in the page's own space."""
    return [
        annotation
        for annotation in values.items(get(page, "/Annots"))
        if values.name(get(annotation, "/Subtype")) in _MARKS
        and get(annotation, "/AP", "/N") is None
        and (place := values.rectangle(get(annotation, "/Rect")))
        and not any(overlap(markup.bound(annotation) or place, region) for region in regions)
        and not _is_hidden(annotation, layers)
        and not _is_plain_link(annotation)
        and not markup.may_hide(annotation)
    ]


def _is_plain_link(annotation: Value) -> bool:
    """Tell whether an annotation is a link with no border, which draws nothing."""
    # The third number of Border is its width, which is 1 by default. BS overrides it.
    border = values.numbers(get(annotation, "/Border"))[2:3] or [1]
    is_link = values.name(get(annotation, "/Subtype")) == "/Link"
    return is_link and not values.number(get(annotation, "/BS", "/W"), border[0])


def _is_hidden(annotation: Value, layers: Layers) -> bool:
    return (
        bool(int(values.number(get(annotation, "/F"))) & _HIDDEN)
        or values.name(get(annotation, "/Subtype")) == "/Popup"
        or layers.hides(get(annotation, "/OC"))
    )


def _draw_text(pdf: pikepdf.Pdf, annotation: Value, place: Box) -> Value:
    """Make a form with the text of a field or note. Dark text on its own dark ground is left out."""
    state = values.name(get(annotation, "/AS") or get(annotation, "/V"))
    is_ticked = values.name(get(annotation, "/Subtype")) == "/Widget" and state not in ("", "/Off")
    text = fields.read_value(annotation) or ("X" if is_ticked else "")
    is_on_dark = markup.has_dark_ground(annotation)
    if not text or (is_on_dark and fields.has_dark_text(pdf, annotation)):
        return None
    return fields.draw_value(pdf, annotation, text, place, is_white=is_on_dark)


def find_redrawn(page: Value) -> list[Box]:
    """Find where viewers differ in what they draw, such as form fields and annotations without an appearance."""
    return [
        grown(place, 4)
        for annotation in values.items(get(page, "/Annots"))
        if (place := markup.bound(annotation))
        and (
            values.name(get(annotation, "/Subtype")) in ("/Widget", "/Redact")
            or _fit_own_appearance(annotation) is None
            or _covers_in_print(annotation)
            or int(values.number(get(annotation, "/F"))) & _FIXED
        )
    ]
