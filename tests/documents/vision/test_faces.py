import numpy as np
import pytest
from PIL import Image, ImageChops

from pdfjob_documents.vision.faces import find_faces
from tests.documents.vision.drawing import cover, draw_card, draw_payslip, draw_portrait, draw_signature, place


def face_box(width, left=0, top=0):
    """Where the drawn face is, from forehead to chin, in a portrait of this width."""
    x0, y0, x1, y1 = (round(value * width / 700) for value in (190, 240, 510, 650))
    return left + x0, top + y0, left + x1, top + y1


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 20, 135])
def test_a_portrait_is_covered_whichever_way_up(face_models_folder, degrees):
    page, face = place(draw_portrait(300), degrees=degrees, box=face_box(300))
    (found,) = find_faces(page, face_models_folder)
    covered, area = cover([found], face)
    assert found.score >= 0.5
    assert covered > 0.98
    assert area < 2.5


@pytest.mark.parametrize("copy", ["RGB", "L", "faint"])
def test_a_card_on_a_full_page_scan(face_models_folder, copy):
    card = draw_card().resize((675, 426))  # 86 mm at 200 dpi
    card = card.point(lambda level: 170 + level // 3) if copy == "faint" else card.convert(copy)
    page, face = place(card, (1654, 2339), box=face_box(162, 27, 83))
    (found,) = find_faces(page, face_models_folder)
    assert found.score >= 0.5
    assert cover([found], face)[0] > 0.98


@pytest.mark.parametrize("width", [70, 1400])
def test_a_picture_that_is_only_a_portrait(face_models_folder, width):
    assert len(find_faces(np.asarray(draw_portrait(width)), face_models_folder)) == 1


def test_every_face_of_a_group(face_models_folder):
    group = np.tile(np.asarray(draw_portrait(140)), (3, 5, 1))
    assert len(find_faces(group, face_models_folder)) == 15


@pytest.mark.parametrize(
    ("width", "at", "contrast"), [(170, (870, 390), 0.33), (80, (1150, 220), 0.9)], ids=["faint, under print", "tiny"]
)
def test_a_ghost_portrait(face_models_folder, width, at, contrast):
    card, ghost = draw_card(), Image.new("RGB", (1500, 946), "white")
    ghost.paste(draw_portrait(width).convert("L").point(lambda level: 255 - (255 - level) * contrast), at)
    page, face = place(ImageChops.multiply(card, ghost), card.size, box=face_box(width, *at))
    found = find_faces(page, face_models_folder)
    assert len(found) == 2
    assert cover(found, face)[0] > 0.95


def test_print_and_signatures_are_no_faces(face_models_folder):
    card = draw_card()
    card.paste("white", (60, 185, 420, 650))
    for picture in (draw_payslip(), card, draw_signature(600).getchannel("A").convert("RGB")):
        assert find_faces(np.asarray(picture), face_models_folder) == []


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 17), (16, 16), (97, 33)])
def test_odd_sizes(face_models_folder, shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert find_faces(noise, face_models_folder) == []


def test_the_result_does_not_depend_on_earlier_pictures(face_models_folder):
    card = np.asarray(draw_card())
    first = find_faces(card, face_models_folder)
    find_faces(np.asarray(draw_portrait(90)), face_models_folder)
    assert find_faces(card, face_models_folder) == first
