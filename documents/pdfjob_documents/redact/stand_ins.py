"""Draws what stands in for each removed value: a pale patch over its box, and on that its label or pseudonym.

They are a page's last content stream, which is not compressed and holds nothing else. So a verifier can check them,
blank them in the very bytes, and search the rest with no exemption.
"""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pikepdf
from pikepdf import Array, Dictionary, Name
from playa.fontmetrics import FONT_METRICS

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector
from pdfjob_documents.pdf import files, syntax
from pdfjob_documents.pdf.geometry import Box, Matrix, apply, bounds, corners, inverse, multiply, rectangle
from pdfjob_documents.redact.places import PageRemovals, Removal
from pdfjob_documents.styles import Replacement, Stylist

FONT_NAME = "/StandIn"
FONT = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica", "/Encoding": "/WinAnsiEncoding"}
#: What a layer begins with, has between its patches and its texts, and ends with.
OPENING = b"q 0.89 0.93 0.97 rg 0.55 0.64 0.75 RG 1 j\n"
MIDDLE = b"0.06 0.16 0.33 rg\n"
CLOSING = b"Q\n"

#: In points, on a page of A4's size or less: the smallest print that is legible, and the largest that is called for.
_SMALLEST, _LARGEST, _A4_HEIGHT = 5, 14, 842
#: The size of the text, as a share of its place's height; and the least, where the print itself was tiny.
_OF_THE_HEIGHT, _LEAST_OF_THE_HEIGHT = 0.85, 0.7
#: Letters are narrowed to this share of their width before a wording counts as too long.
_NARROWEST = 0.8
#: In ems: the margin at each end, and how far the baseline lies under the middle.
_MARGIN, _BASELINE = 0.15, 0.3
#: A patch's outline, in heights of its line. It hides the rim of the box under it.
_OUTLINE = 0.06


@dataclass(frozen=True)
class Lettering:
    box: Matrix
    """Takes the unit square to the text's em box, in view space."""
    size: float
    narrowing: float


@dataclass(frozen=True)
class StandIn:
    page: int
    to_view: Matrix
    places: tuple[Matrix, ...]
    replacement: Replacement
    lettering: Lettering | None
    """None for the rest of a value whose text is drawn elsewhere."""


def plan(pages: Sequence[PageRemovals], rules: Rules, terms: Sequence[str], detector: Detector) -> list[StandIn]:
    """Choose a wording and a size for each removal that is not to stay a box."""
    values = [value for page in pages for each in page.removals for value in (each.value, *each.also)]
    if not any(page.removals for page in pages):
        return []
    stylist, planned = Stylist(rules, values, terms, detector), list[StandIn]()
    for number, page in enumerate(pages, 1):
        drawn: list[Matrix] = []
        # Figures and the verifier's finds come last, so that a later round changes no pseudonym.
        for removal in sorted(_join_neighbours(page.removals, stylist), key=lambda each: not each.value.text):
            fit = partial(_fit, places=removal.places, page=page.box, drawn=drawn)
            if removal.runs_on:
                earlier = [each for each in planned if each.page == number - 1]
                first = next((each for each in earlier if each.replacement.value.text == removal.value.text), None)
                if first:
                    planned.append(StandIn(number, page.to_view, tuple(removal.places), first.replacement, None))
                    continue
            replacement = stylist.replace(removal.value, fit)
            if replacement.text and (lettering := fit(replacement.text)):
                planned.append(StandIn(number, page.to_view, tuple(removal.places), replacement, lettering))
                drawn.append(lettering.box)
    return planned


def _join_neighbours(removals: Sequence[Removal], stylist: Stylist) -> list[Removal]:
    """Join the parts of one name that stand side by side, so that its pseudonym is drawn once."""
    joined: list[Removal] = []
    for removal in removals:
        identity = stylist.identify(removal.value)
        if joined and identity and identity is stylist.identify(joined[-1].value) and removal.value.is_a_name:
            last = joined[-1].places[-1]
            (left, level), height = apply(inverse(last), *removal.places[0][4:]), math.hypot(*last[2:4])
            if abs(level) < 0.3 and abs(left - 1) * math.hypot(*last[:2]) < 0.7 * height:
                joined[-1] = replace(joined[-1], places=joined[-1].places + removal.places)
                continue
        joined.append(removal)
    return joined


def _fit(text: str, places: Sequence[Matrix], page: Box, drawn: Sequence[Matrix]) -> Lettering | None:
    """Set a text in the first place where it is about as large as in any. None if it is legible in none."""
    scale = max(1, max(page[2] - page[0], page[3] - page[1]) / _A4_HEIGHT)
    fitted = [each for place in places if (each := _fit_place(text, place, scale)) and _is_free(each.box, page, drawn)]
    largest = max((each.size for each in fitted), default=0)
    return next((each for each in fitted if each.size >= 0.8 * largest), None)


def _fit_place(text: str, place: Matrix, scale: float) -> Lettering | None:
    a, b, c, d, _, _ = place
    angle = math.atan2(b, a)
    # Italics may be drawn by a slanted matrix, which leaves less room for upright letters.
    height = abs(a * d - b * c) / math.hypot(a, b)
    room = math.hypot(a, b) - abs(c * math.cos(angle) + d * math.sin(angle))
    width = _measure(text)
    size = min(_OF_THE_HEIGHT * height, _LARGEST * scale, room / (_NARROWEST * width + 2 * _MARGIN))
    if size < max(min(_SMALLEST * scale, _LEAST_OF_THE_HEIGHT * height), _SMALLEST / 2):
        return None
    narrowing = min(1, (room / size - 2 * _MARGIN) / width)
    return Lettering(rectangle(*apply(place, 0.5, 0.5), width * size * narrowing, size, angle), size, narrowing)


def _measure(text: str) -> float:
    """Measure a text in Helvetica, in ems."""
    return float(sum(FONT_METRICS["Helvetica"][1][character] for character in text)) / 1000


def _is_free(box: Matrix, page: Box, drawn: Sequence[Matrix]) -> bool:
    """Tell whether a text would be on the page, and clear of those that were drawn just before it."""
    left, top, right, bottom = bounds(box)
    if left < page[0] or top < page[1] or right > page[2] or bottom > page[3]:
        return False
    back = inverse(box)
    near = (bounds(multiply(other, back)) for other in drawn[-200:])
    return not any(x0 < 1 and x1 > 0 and y0 < 0.9 and y1 > 0.1 for x0, y0, x1, y1 in near)


def draw(data: bytes, stand_ins: Sequence[StandIn]) -> bytes:
    """Add the stand-ins to an edited file."""
    if not stand_ins:
        return data
    with files.open_pdf(data) as pdf:
        font = pdf.make_indirect(Dictionary({key: Name(value) for key, value in FONT.items()}))
        for number, own in group_by_page(stand_ins).items():
            page = pdf.pages[number - 1].obj
            contents = list(page.Contents) if isinstance(page.Contents, Array) else [page.Contents]
            layer = b"".join(_write_layer(own, inverse(own[0].to_view)))
            page.Contents = Array([*contents, pdf.make_stream(layer)])
            page.Resources.Font = Dictionary({**page.Resources.get("/Font", {}), FONT_NAME: font})
        buffer = io.BytesIO()
        level = pikepdf.StreamDecodeLevel.none
        pdf.save(
            buffer, deterministic_id=True, compress_streams=False, stream_decode_level=level, fix_metadata_version=False
        )
    return buffer.getvalue()


def group_by_page(stand_ins: Sequence[StandIn]) -> dict[int, list[StandIn]]:
    pages: dict[int, list[StandIn]] = {}
    for stand_in in stand_ins:
        pages.setdefault(stand_in.page, []).append(stand_in)
    return pages


def _write_layer(stand_ins: Sequence[StandIn], to_page: Matrix) -> Iterator[bytes]:
    """Write all patches and then all texts, so that no patch lies over a text."""
    yield OPENING
    for place in (multiply(place, to_page) for each in stand_ins for place in each.places):
        outline = min(_OUTLINE * math.hypot(*place[2:4]), 1.5)
        yield b"%bw %bm %bl %bl %bl b\n" % (_format(outline), *(_format(*corner) for corner in corners(place)))
    yield MIDDLE
    for each in stand_ins:
        if each.lettering:
            yield _write_text(each.replacement.text, each.lettering, to_page)
    yield CLOSING


def _write_text(text: str, lettering: Lettering, to_page: Matrix) -> bytes:
    box, size = lettering.box, lettering.size
    cos, sin = box[3] / size, -box[2] / size
    along = cos * lettering.narrowing, sin * lettering.narrowing
    matrix = multiply((*along, sin, -cos, *apply(box, 0, 0.5 + _BASELINE)), to_page)
    shown = syntax.hexadecimal(text.encode("cp1252"))
    return b"BT %b %bTf %bTm %b Tj ET\n" % (FONT_NAME.encode(), _format(size), _format(*matrix), shown)


def _format(*numbers: float) -> bytes:
    return syntax.format_numbers(*(round(number, 3) for number in numbers))
