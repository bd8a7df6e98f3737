"""A result as pictures for a reviewer."""

import io
from collections.abc import Sequence
from contextlib import closing

from PIL import Image, ImageDraw

from pdfjob_documents.pdf import pdfium
from pdfjob_documents.pdf.geometry import grown
from pdfjob_documents.work import Doubt, Review

_LEAK, _DOUBT = (220, 0, 0), (255, 140, 0)
_PIXELS_PER_POINT = 2
_LONGEST_SIDE = 5000


def review(pdf: bytes, doubts: Sequence[Doubt]) -> Review:
    pictures = []
    with pdfium.opened(pdf) as document:
        longest = max(max(document.get_page_size(index)) for index in range(len(document)))
        scale = min(_PIXELS_PER_POINT, _LONGEST_SIDE / longest)
        for number in range(1, len(document) + 1):
            with closing(document[number - 1]) as page:
                picture = Image.fromarray(pdfium.drawn(page, scale, grey=False)).convert("RGB")
            for doubt in doubts:
                if doubt.page == number:
                    _outline(picture, doubt, scale)
            picture.save(buffer := io.BytesIO(), "PNG", compress_level=3)
            pictures.append(buffer.getvalue())
    return Review(tuple(pictures), tuple(doubts), scale)


def _outline(picture: Image.Image, doubt: Doubt, scale: float) -> None:
    """A doubt that has no place on the page gets the page's edge."""
    left, top, right, bottom = (edge * scale for edge in grown(doubt.box, 3))
    left, top, right, bottom = max(left, 0), max(top, 0), min(right, picture.width), min(bottom, picture.height)
    if not any(doubt.box) or left >= right or top >= bottom:
        left, top, right, bottom = 0, 0, *picture.size
    ImageDraw.Draw(picture).rectangle((left, top, right, bottom), outline=_LEAK if doubt.is_leak else _DOUBT, width=4)
