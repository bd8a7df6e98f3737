"""Draws the shapes of an annotation that has no appearance, from its geometry and colours, as viewers do."""

import pikepdf
from pikepdf import Dictionary, Name

from pdfjob_documents.pdf import colours, syntax, values
from pdfjob_documents.pdf.geometry import Box, Point, grown, union
from pdfjob_documents.pdf.values import Value, get

#: What people lay over a page. These hide what is under them in any colour, and the others only if they are dark.
SHAPES = ("/Ink", "/Polygon", "/PolyLine", "/FreeText", "/Square", "/Circle", "/Line")
#: These do not stay annotations, so they are always drawn. The others are drawn only if they may hide something.
_ALWAYS_DRAWN = ("/Ink", "/Polygon", "/PolyLine", "/FreeText", "/Redact")
_LINES = {"/Polygon": "/Vertices", "/PolyLine": "/Vertices", "/Line": "/L"}
#: In points: a thinner line or frame points at text, and does not hide it.
_THICK = 3
#: The operators that set a fill colour, by its number of components. In capitals, they set a stroke's.
_SETTERS = {1: b"g", 3: b"rg", 4: b"k"}
#: How far a Bézier curve's control points lie along the tangents of a quarter circle with radius 1.
_KAPPA = 0.5523
_BLACK = [0.0]


def may_hide(annotation: Value) -> bool:
    """Tell whether an annotation has a fill or a thick line that may be there to hide something."""
    fill, stroke = _read_colours(annotation)
    is_a_shape = values.name(get(annotation, "/Subtype")) in SHAPES
    is_solid = is_a_shape and values.number(get(annotation, "/CA"), 1) >= colours.OPAQUE
    paints = fill, stroke if _read_width(annotation) >= _THICK else []
    return any(colours.is_dark(paint) or (paint and is_solid) for paint in paints)


def has_dark_ground(annotation: Value) -> bool:
    """Tell whether the text of a field or a text box stands on a dark colour."""
    return colours.is_dark(_read_colours(annotation)[0])


def bound(annotation: Value) -> Box | None:
    """Bound an annotation's Rect and all that `draw` paints, which a careless producer leaves outside it."""
    boxes = [(*point, *point) for line in _list_lines(annotation) for point in line]
    if place := values.rectangle(get(annotation, "/Rect")):
        boxes.append(place)
    return grown(union(boxes), _read_width(annotation) / 2) if boxes else None


def draw(pdf: pikepdf.Pdf, annotation: Value) -> Value:
    """Make a form, in the page's own space, that shows an annotation without its text. None if it needs none."""
    subtype, box = values.name(get(annotation, "/Subtype")), bound(annotation)
    fill, stroke = _read_colours(annotation)
    if not box or not (fill or stroke) or not (subtype in _ALWAYS_DRAWN or may_hide(annotation)):
        return None
    content = b"/G gs %bw " % syntax.format_numbers(_read_width(annotation))
    if subtype == "/Ink":
        content += b"1 J 1 j "
    if fill:
        content += b"%b%b " % (syntax.format_numbers(*fill), _SETTERS[len(fill)])
    if stroke:
        content += b"%b%b " % (syntax.format_numbers(*stroke), _SETTERS[len(stroke)].upper())
    paint = b"B\n" if fill and stroke else b"f\n" if fill else b"S\n"
    content += b"".join(path + paint for path in _write_paths(annotation, subtype, has_border=bool(stroke)))
    alpha = 1 if subtype == "/Redact" else values.number(get(annotation, "/CA"), 1)
    state = Dictionary(CA=alpha, ca=alpha, BM=Name.Multiply if subtype == "/Highlight" else Name.Normal)
    resources = Dictionary(ExtGState=Dictionary(G=state))
    return pdf.make_stream(content, Subtype=Name.Form, BBox=list(box), Resources=resources)


def _read_colours(annotation: Value) -> tuple[list[float], list[float]]:
    """Read the colours of the fill and of the line. One that is not painted has no components."""

    def read(*path: str) -> list[float]:
        components = values.numbers(get(annotation, *path))
        return components if len(components) in _SETTERS else []

    line = _BLACK if get(annotation, "/C") is None else read("/C")
    line = line if _read_width(annotation) else []
    match values.name(get(annotation, "/Subtype")):
        case "/Redact":
            return _BLACK, []
        case "/Widget":
            return (_is_all_border(annotation) and read("/MK", "/BC")) or read("/MK", "/BG"), []
        case "/FreeText":
            return _BLACK if _is_all_border(annotation) else read("/IC") or read("/C"), []
        case "/Highlight":
            return read("/C"), []
        case "/Square" | "/Circle" | "/Polygon":
            return read("/IC"), line
        case "/Ink" | "/PolyLine" | "/Line":
            return [], line
    return [], []


def _is_all_border(annotation: Value) -> bool:
    """Tell whether a box's border is so thick that it leaves no room inside."""
    x0, y0, x1, y1 = values.rectangle(get(annotation, "/Rect")) or (0, 0, 0, 0)
    width = _read_width(annotation)
    return width >= _THICK and min(x1 - x0, y1 - y0) - 2 * width < _THICK


def _read_width(annotation: Value) -> float:
    """Read the line's width: the third number of Border, which is 1 by default, unless BS overrides it."""
    border = values.numbers(get(annotation, "/Border"))[2:3] or [1]
    return max(values.number(get(annotation, "/BS", "/W"), border[0]), 0)


def _list_lines(annotation: Value) -> list[list[Point]]:
    """List the points of each stroke, polygon or quadrilateral."""
    subtype = values.name(get(annotation, "/Subtype"))
    if subtype in ("/Highlight", "/Redact"):
        points = _pair(get(annotation, "/QuadPoints"))
        return [_order_corners(points[start : start + 4]) for start in range(0, len(points) - 3, 4)]
    # PDF 2.0 may give a line as the operands of its segments, whose last two are where each ends.
    if path := [point for segment in values.items(get(annotation, "/Path")) for point in _pair(segment)[-1:]]:
        return [path]
    if subtype == "/Ink":
        return [line for line in map(_pair, values.items(get(annotation, "/InkList"))) if line]
    line = _pair(get(annotation, _LINES[subtype])) if subtype in _LINES else []
    return [line] if line else []


def _pair(listed: Value) -> list[Point]:
    numbers = values.numbers(listed)
    return list(zip(numbers[::2], numbers[1::2], strict=False))


def _order_corners(quad: list[Point]) -> list[Point]:
    """Put corners in order around their quadrilateral. The standard lists them so, but most producers in a Z."""
    first, second, third, fourth = (complex(*point) for point in quad)
    is_a_z = ((second - first) * (fourth - third).conjugate()).real > 0
    return [quad[0], quad[1], quad[3], quad[2]] if is_a_z else quad


def _write_paths(annotation: Value, subtype: str, has_border: bool) -> list[bytes]:
    """Write the operators that build each path, which is then painted by itself."""
    lines = _list_lines(annotation)
    if subtype in ("/Ink", "/PolyLine", "/Line"):
        return [b"".join(map(_write_line, lines))] if lines else []
    if lines or subtype == "/Polygon":
        return [_write_line(line) + b"h " for line in lines]
    place = values.rectangle(get(annotation, "/Rect"))
    if not place:
        return []
    x0, y0, x1, y1 = grown(place, -_read_width(annotation) / 2 if has_border else 0)
    if subtype != "/Circle":
        return [syntax.format_numbers(x0, y0, x1 - x0, y1 - y0) + b"re "]
    path = syntax.format_numbers(x1, (y0 + y1) / 2) + b"m "
    for turn in 1, 1j, -1, -1j:
        for point in (turn * complex(*each) for each in ((1, _KAPPA), (_KAPPA, 1), (0, 1))):
            path += syntax.format_numbers(
                (x0 + x1 + point.real * (x1 - x0)) / 2, (y0 + y1 + point.imag * (y1 - y0)) / 2
            )
        path += b"c "
    return [path + b"h "]


def _write_line(points: list[Point]) -> bytes:
    """Write a subpath through these points. A single point becomes a dot."""
    first, *rest = (syntax.format_numbers(*point) for point in points)
    return first + b"m " + b"l ".join(rest or [first]) + b"l "
