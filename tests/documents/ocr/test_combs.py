"""Scanned digits that stand one to a box, in a comb or on a rule."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from pdfjob_documents.ocr import ppocr, tesseract
from tests.documents.making import picture

pytestmark = pytest.mark.slow


def form(number, style, pitch):
    """Draw a number under a label. A space in it is half a box."""
    page = Image.new("RGB", (620, 130), "white")
    draw, x = ImageDraw.Draw(page), 20
    draw.text((20, 10), "Please write clearly", "black", ImageFont.load_default(22))
    for digit in number:
        if digit != " ":
            if style == "comb":
                draw.line([(x, 76), (x, 96), (x + pitch, 96), (x + pitch, 76)], "black", 2)
            elif style == "rule":
                draw.line((x - 10, 87, x + pitch + 20, 87), "black", 2)
            else:
                gap = 4 if style == "separate boxes" else 0
                draw.rectangle((x + gap, 54, x + pitch - gap, 100), outline="black", width=2)
            draw.text((x + pitch / 2, 77), digit, "black", ImageFont.load_default(28), anchor="mm")
        x += pitch // 2 if digit == " " else pitch
    return page.rotate(1, Image.Resampling.BICUBIC, fillcolor="white").filter(ImageFilter.GaussianBlur(0.6))


@pytest.mark.parametrize(("style", "pitch"), [("boxes", 34), ("separate boxes", 44), ("comb", 30), ("rule", 30)])
def test_digits_are_read_in_their_groups_and_no_stroke_is_a_one(style, pitch):
    lines = ppocr.read(np.asarray(form("518 61 7143", style, pitch)))
    words = [word.text for line in lines for word in line.words if not word.text.isalpha()]
    assert words == ["518", "61", "7143"]


@pytest.mark.usefixtures("ocr")
def test_black_boxes_do_not_blind_tesseract():
    page = picture().convert("RGB")
    for box in (195, 104, 560, 152), (172, 176, 395, 222):
        ImageDraw.Draw(page).rectangle(box, "black")
    turned = page.rotate(93, Image.Resampling.BICUBIC, True, fillcolor="white")
    words = {word.text for line in tesseract.read(np.asarray(turned)) for word in line.words}
    assert {"salary", "Applicant", "on", "file"} <= words
