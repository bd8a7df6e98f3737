"""Annotations and form fields: what a reader saw of them becomes part of the page, and the rest is left behind."""

from collections.abc import Iterator
from typing import NamedTuple

import pikepdf
from pikepdf import Dictionary, Name, Stream

from pdfjob_documents.pdf import fields, syntax, values
from pdfjob_documents.pdf.geometry import Box, Matrix, bounds, grown, inverse, is_flat, multiply, onto
from pdfjob_documents.pdf.layers import Layers
from pdfjob_documents.pdf.values import Value, get

_HIDDEN = 2 | 32  # the annotation flags Hidden and NoView
_FIXED = 8 | 16  # NoZoom and NoRotate: it keeps its size or its direction, whatever the page does
# Without an appearance, readers draw these from their geometry and colour, which is all that is kept of them.
_MARKS = {"/Link", "/Highlight", "/Underline", "/StrikeOut", "/Squiggly", "/Square", "/Circle", "/Line", "/Text"}
_SCRIBBLES = {"/Ink": "/InkList", "/Polygon": "/Vertices", "/PolyLine": "/Vertices"}


class Appearance(NamedTuple):
    form: Value
    matrix: Matrix
    is_hidden: bool


def list_appearances(pdf: pikepdf.Pdf, page: Value, layers: Layers) -> Iterator[Appearance]:
    """Yield the form XObject that shows each annotation, with the matrix that fits it to the annotation's Rect."""
    for annotation in values.items(get(page, "/Annots")):
        place, form = values.rectangle(get(annotation, "/Rect")), get(annotation, "/AP", "/N")
        if isinstance(form, Dictionary):
            state = get(annotation, "/AS") or values.inherited(annotation, "/V")
            form = next((each for key, each in form.items() if isinstance(state, Name) and state == key), None)
        elif form is None and place:
            form = _draw_appearance(pdf, annotation, place)
        if place and isinstance(form, Stream) and (box := values.rectangle(get(form, "/BBox"))):
            own = onto(bounds(values.matrix(get(form, "/Matrix")), box))
            if not is_flat(own) and not is_flat(onto(place)):
                yield Appearance(form, multiply(inverse(own), onto(place)), _is_hidden(annotation, layers))


def list_kept(page: Value, layers: Layers) -> list[Value]:
    """List the annotations that stay annotations."""
    return [
        annotation
        for annotation in values.items(get(page, "/Annots"))
        if values.name(get(annotation, "/Subtype")) in _MARKS
        and get(annotation, "/AP", "/N") is None
        and values.rectangle(get(annotation, "/Rect"))
        and not _is_hidden(annotation, layers)
        and not _is_plain_link(annotation)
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


def _draw_appearance(pdf: pikepdf.Pdf, annotation: Value, place: Box) -> Value:
    """Make an appearance for an annotation that has none, where leaving it out would lose what a reader saw."""
    subtype = values.name(get(annotation, "/Subtype"))
    if subtype in _SCRIBBLES:
        listed = get(annotation, _SCRIBBLES[subtype])
        strokes = values.items(listed) if subtype == "/Ink" else [listed]
        content = b"".join(_stroke(values.numbers(stroke), subtype == "/Polygon") for stroke in strokes)
        colour = values.numbers(get(annotation, "/C"))
        if len(colour) == 3:
            content = syntax.format_numbers(*colour) + b"RG\n" + content
        return pdf.make_stream(content, Subtype=Name.Form, BBox=list(place))
    state = values.name(get(annotation, "/AS") or get(annotation, "/V"))
    is_ticked = subtype == "/Widget" and state not in ("", "/Off")
    text = fields.read_value(annotation) or ("X" if is_ticked else "")
    return fields.draw_value(pdf, annotation, text, place) if text else None


def _stroke(points: list[float], closed: bool) -> bytes:
    """Write the operators that stroke a line through these points, given as x, y, x, y and so on."""
    pairs = [syntax.format_numbers(x, y) for x, y in zip(points[::2], points[1::2], strict=False)]
    if len(pairs) < 2:
        return b""
    return pairs[0] + b"m " + b"l ".join(pairs[1:]) + (b"l s\n" if closed else b"l S\n")


def find_redrawn(page: Value) -> list[Box]:
    """Find where viewers differ in what they draw, such as form fields and annotations without an appearance."""
    return [
        grown(place, 4)
        for annotation in values.items(get(page, "/Annots"))
        if (place := values.rectangle(get(annotation, "/Rect")))
        and (
            values.name(get(annotation, "/Subtype")) == "/Widget"
            or get(annotation, "/AP", "/N") is None
            or int(values.number(get(annotation, "/F"))) & _FIXED
        )
    ]
