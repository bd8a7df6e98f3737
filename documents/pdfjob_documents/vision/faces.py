"""Finds faces in a picture, whichever way up they are.

A quick search of the whole picture, at several sizes and in four directions, proposes candidates. Each is then cut
out, turned upright and looked at closely, and a second network gives the score. A sure face is also looked for again
nearby, because many ID cards repeat it as a faint ghost portrait.
"""

import math
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf import geometry
from pdfjob_documents.vision import Figure, face_networks
from pdfjob_documents.vision.face_models import fetch
from pdfjob_documents.vision.face_networks import BLAZEFACE_SIDE, Detection, Networks
from pdfjob_documents.vision.ghosts import CARD, find_ghost
from pdfjob_documents.vision.pixels import Picture, cut_out, shrink

__all__ = ["fetch", "find_faces"]

#: In fewer pixels than this, nobody can be recognised.
_MIN_FACE_PIXELS = 16
#: The longer side of the finest search. A face that is 4% of that side is still found: an ID card's on A4 is 5%.
_SEARCH_SIDE = 480
#: The largest face that the search finds at one size. Smaller sizes are searched while a larger face could fit.
_LARGEST_FACE_PIXELS = 96
#: The search only proposes, so it takes faint candidates too.
_MIN_CANDIDATE_SCORE = 0.35
#: Bounds the time that a picture full of face-like shapes takes. Real faces come first, and do not count.
_MAX_FALSE_CANDIDATES = 10

#: What BlazeFace sees in a close look, in the face's own axes, and the score that it must give there.
_SURROUNDINGS = (-1.2, -1.2, 1.2, 1.2)
_MIN_CLOSE_SCORE = 0.68
#: What Face Mesh sees: the face with the margin of a quarter that it was trained with.
_FACE_WITH_MARGIN = (-0.75, -0.75, 0.75, 0.75)
#: Face Mesh gives log-odds of 6 to 30 for portraits, and seldom more than 2 for anything else on a document.
_EVEN_LOG_ODDS = 4.0
_LOG_ODDS_SPREAD = 2.5
_MIN_SCORE = 0.35
#: A face with this score is not looked at again.
_SURE_SCORE = 0.75
#: A candidate this strong gets a second, blurred look: the dots of a fax or a halftone hide a face from both networks.
_STRONG_CANDIDATE_SCORE = 0.6
_BLUR_IN_FACE_WIDTHS = 0.02

#: Ghosts are looked for around this many portraits, as each search takes as long as that of the whole picture.
_MAX_CARDS = 2
#: A portrait's width while its card is searched. A ghost of a fifth of that is then just large enough to be found.
_CARD_FACE_PIXELS = 90
#: The head from hairline to chin and from ear to ear, in the face's own axes.
_HEAD = (-0.56, -0.86, 0.56, 0.58)


def find_faces(rgb: NDArray[np.uint8], models: Path) -> list[Figure]:
    """Find the faces in a picture. Each figure follows the tilt of its head."""
    networks = face_networks.load(models)
    if min(rgb.shape[:2]) < _MIN_FACE_PIXELS:
        return []
    faces = _confirm_all(networks, rgb, _search(networks, rgb))
    portraits = [face for face in faces if face.score >= _SURE_SCORE]
    for portrait in portraits[:_MAX_CARDS]:
        copies = _confirm_all(networks, rgb, _search_card(networks, rgb, portrait))
        if ghost := find_ghost(rgb, portrait):
            copies.append(ghost)
        for copy in copies:
            if not any(copy.is_near(face) for face in faces):
                faces.append(copy)
    return [Figure(face.place(_HEAD), face.score) for face in faces]


def _search(networks: Networks, rgb: Picture) -> list[Detection]:
    """Propose candidates, the best first."""
    candidates = []
    level = shrink(rgb, _SEARCH_SIDE)
    while True:
        height, width = level.shape[:2]
        enlarge = geometry.scaling(max(rgb.shape[:2]) / max(height, width))
        for quarters, origin in enumerate([(0, 0), (width, 0), (width, height), (0, height)]):
            turned = np.ascontiguousarray(np.rot90(level, quarters))
            turn_back = (*geometry.turning(quarters * math.pi / 2)[:4], *origin)
            to_picture = geometry.multiply(turn_back, enlarge)
            candidates += [face.transform(to_picture) for face in networks.detect(turned, _MIN_CANDIDATE_SCORE)]
        if min(height, width) <= _LARGEST_FACE_PIXELS:
            return sorted(candidates, key=lambda face: -face.score)
        level = shrink(level, max(height, width) // 2)


def _search_card(networks: Networks, rgb: Picture, portrait: Detection) -> list[Detection]:
    """Propose faces around a portrait, the same way up, that are too small for the search of the whole picture."""
    picture = geometry.bounds(geometry.inverse(portrait.frame), (0, 0, rgb.shape[1], rgb.shape[0]))
    left, top = max(CARD[0], picture[0]), max(CARD[1], picture[1])
    right, bottom = min(CARD[2], picture[2]), min(CARD[3], picture[3])
    width, height = round((right - left) * _CARD_FACE_PIXELS), round((bottom - top) * _CARD_FACE_PIXELS)
    if min(width, height) < _MIN_FACE_PIXELS:
        return []
    card = portrait.place((left, top, right, bottom))
    to_picture = geometry.multiply((1 / width, 0, 0, 1 / height, 0, 0), card)
    seen = networks.detect(cut_out(rgb, card, width, height), _MIN_CANDIDATE_SCORE)
    candidates = [face.transform(to_picture) for face in seen]
    return [face for face in candidates if not face.is_near(portrait)]


def _confirm_all(networks: Networks, rgb: Picture, candidates: list[Detection]) -> list[Detection]:
    """Keep the best sighting of each real face."""
    sightings: list[Detection] = []
    false_candidates = 0
    for candidate in candidates:
        if any(face.score >= _SURE_SCORE and face.is_near(candidate) for face in sightings):
            continue
        face = _confirm(networks, rgb, candidate, blur=0)
        if face is None and candidate.score >= _STRONG_CANDIDATE_SCORE:
            face = _confirm(networks, rgb, candidate, blur=_BLUR_IN_FACE_WIDTHS)
        if face is None:
            false_candidates += 1
        else:
            sightings.append(face)
        if false_candidates == _MAX_FALSE_CANDIDATES:
            break

    faces: list[Detection] = []
    for face in sorted(sightings, key=lambda face: -face.score):
        if not any(face.is_near(better) for better in faces):
            faces.append(face)
    return faces


def _confirm(networks: Networks, rgb: Picture, candidate: Detection, blur: float) -> Detection | None:
    """Score a candidate, after two close looks have corrected its place, size and tilt."""
    first = _look_closely(networks, rgb, candidate, blur)
    face = _look_closely(networks, rgb, first, blur) if first else None
    if face is None or face.score < _MIN_CLOSE_SCORE or face.side < _MIN_FACE_PIXELS:
        return None
    # A face is still one in a mirror. A chance likeness seldom is.
    crop = _cut_out_face(rgb, face, _FACE_WITH_MARGIN, blur)
    log_odds = (networks.judge(crop) + networks.judge(np.ascontiguousarray(crop[:, ::-1]))) / 2
    score = 1 / (1 + math.exp((_EVEN_LOG_ODDS - log_odds) / _LOG_ODDS_SPREAD))
    return face._replace(score=score) if score >= _MIN_SCORE else None


def _look_closely(networks: Networks, rgb: Picture, face: Detection, blur: float) -> Detection | None:
    """Find a face again, upright and at the size that BlazeFace knows best."""
    to_picture = geometry.multiply(geometry.scaling(1 / BLAZEFACE_SIDE), face.place(_SURROUNDINGS))
    for seen in networks.detect(_cut_out_face(rgb, face, _SURROUNDINGS, blur), _MIN_CANDIDATE_SCORE):
        moved = seen.transform(to_picture)
        if moved.is_near(face):
            return moved
    return None


def _cut_out_face(rgb: Picture, face: Detection, square: geometry.Box, blur: float) -> Picture:
    """Cut out a square around a face, upright and at full contrast. `blur` is in widths of the face."""
    crop = cut_out(rgb, face.place(square), BLAZEFACE_SIDE, BLAZEFACE_SIDE)
    if blur:
        face_pixels = BLAZEFACE_SIDE / (square[2] - square[0])
        cv2.GaussianBlur(crop, (0, 0), blur * face_pixels, dst=crop)
    cv2.normalize(crop, crop, 0, 255, cv2.NORM_MINMAX)
    return crop
