import cv2
import numpy as np
import pytest
import zxingcpp
from PIL import Image, ImageDraw

from pdfjob_documents.vision.barcodes import DECODED_SCORE, UNDECODED_SCORE, find_barcodes
from tests.documents.vision.drawing import cover, draw_payslip, draw_portrait, draw_signature, place, write

LINEAR = {"Code128": "RX-107150051", "Code39": "A4827193", "EAN13": "401234567890", "ITF": "30712345000010"}
MATRIX = ["QRCode", "DataMatrix", "Aztec", "PDF417"]
CONTENT = "Harriet Okafor, 27 Larkspur Close, Leeds LS6 4QT, born 14.03.1991, card K4827193, expires 22.09.2031"


def draw_code(name):
    code = zxingcpp.create_barcode(LINEAR.get(name, CONTENT), getattr(zxingcpp.BarcodeFormat, name))
    scale = 3 if name in (*LINEAR, "PDF417") else 6
    picture = Image.fromarray(np.array(code.to_image(scale=scale, add_quiet_zones=False)))
    return picture.crop((0, 0, picture.width, 90)) if name in LINEAR else picture


def draw_bars(bars, step, width):
    """Draw evenly spaced bars, each given by its top and bottom."""
    picture = Image.new("L", (step * (len(bars) - 1) + width, max(bottom for _, bottom in bars)), 255)
    for index, (top, bottom) in enumerate(bars):
        picture.paste(0, (index * step, top, index * step + width, bottom))
    return picture


def assert_covered_neatly(page, code, score):
    (found,) = find_barcodes(page)
    covered, area = cover([found], code)
    assert covered > 0.99
    assert area < 1.8
    assert found.score == score


@pytest.mark.parametrize("degrees", [0, 90, 183, 33])
@pytest.mark.parametrize("name", [*LINEAR, *MATRIX])
def test_a_code_is_covered_at_any_slant(name, degrees):
    page, code = place(draw_code(name), degrees=degrees)
    (found,) = find_barcodes(page)
    covered, area = cover([found], code)
    assert found.score >= 0.5
    assert covered > 0.99
    assert area < 1.8


@pytest.mark.parametrize("name", [*LINEAR, *MATRIX])
def test_half_a_code_does_not_decode_and_is_covered(name):
    whole = draw_code(name)
    page, code = place(whole.crop((whole.width // 4, 0, whole.width * 3 // 4, whole.height)), degrees=4)
    assert zxingcpp.read_barcodes(page) == []
    assert_covered_neatly(page, code, UNDECODED_SCORE)


@pytest.mark.parametrize(("name", "sigma"), [("Code128", 2.2), ("QRCode", 3.8), ("Aztec", 3.8)])
def test_a_blurred_code_does_not_decode_and_is_covered(name, sigma):
    page, code = place(draw_code(name), degrees=-6)
    page = cv2.GaussianBlur(page, (0, 0), sigma)
    assert zxingcpp.read_barcodes(page) == []
    assert_covered_neatly(page, code, UNDECODED_SCORE)


@pytest.mark.parametrize("degrees", [0, 90, 5])
def test_a_postal_code(degrees):
    random = np.random.default_rng(1)
    bars = list(zip(random.choice([0, 10], 65), random.choice([20, 30], 65), strict=True))
    assert_covered_neatly(*place(draw_bars(bars, step=9, width=4), degrees=degrees), UNDECODED_SCORE)


@pytest.mark.parametrize("degrees", [0, 180, 70])
def test_the_digits_under_a_code_go_with_it_and_the_heading_stays(degrees):
    label = Image.new("RGB", (600, 260), "white")
    label.paste(draw_code("Code128"), (80, 80))
    write(label, (200, 66), "Paracetamol", 32)
    write(label, (190, 202), LINEAR["Code128"], 32)
    page, digits = place(label, degrees=degrees, box=(190, 180, 385, 202))
    _, heading = place(label, degrees=degrees, box=(200, 42, 370, 66))
    (found,) = find_barcodes(page)
    assert found.score == DECODED_SCORE
    assert cover([found], digits)[0] > 0.99
    assert cover([found], heading)[0] == 0


def test_a_code_that_the_edge_cuts_off():
    page, code = place(draw_code("Code128"), (600, 400))
    assert_covered_neatly(page[190:, 250:], code[190:, 250:], UNDECODED_SCORE)


def test_a_large_picture_is_measured_in_its_own_pixels():
    page, code = place(draw_code("QRCode").resize((700, 700)), (4000, 1000))
    assert_covered_neatly(page, code, DECODED_SCORE)


def draw_comb_field():
    field = draw_bars([(0, 40)] * 24, step=30, width=2)
    ImageDraw.Draw(field).rectangle((0, 0, field.width - 1, 39), outline=0, width=2)
    return field


def draw_paragraph():
    page = Image.new("RGB", (500, 260), "white")
    for line in range(10):
        write(page, (0, 24 + 24 * line), "Illinois minimum billing: 1111 millilitres, still filling"[line:], 24, "Bold")
    return page


LOOKALIKES = {
    "a payslip": lambda: draw_payslip().resize((830, 1000)),
    "a bold paragraph": draw_paragraph,
    "stripes": lambda: draw_bars([(0, 80)] * 60, step=8, width=4),
    "a ruler": lambda: draw_bars([(0, 18 if mark % 5 else 32) for mark in range(81)], step=8, width=2),
    "a comb field": draw_comb_field,
    "a chessboard": lambda: Image.fromarray(np.indices((24, 24)).sum(axis=0) % 2 == 0).resize((240, 240)),
    "dithered shading": lambda: Image.new("L", (200, 200), 120).convert("1"),
    "a portrait": lambda: draw_portrait(200),
    "a signature": lambda: draw_signature(400).getchannel("A").point(lambda level: 255 - level),
}


@pytest.mark.parametrize("degrees", [0, 93])
@pytest.mark.parametrize("name", LOOKALIKES)
def test_what_is_no_code(name, degrees):
    assert find_barcodes(place(LOOKALIKES[name](), degrees=degrees)[0]) == []


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 17), (12, 12), (97, 33)])
def test_odd_sizes(shape):
    assert find_barcodes(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)) == []
    assert find_barcodes(np.zeros((*shape, 3), np.uint8)) == []
