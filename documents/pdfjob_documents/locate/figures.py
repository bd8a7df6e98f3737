"""Faces and bar codes, in a page's images and in its drawing."""

import math
from collections.abc import Collection, Iterator

from pdfjob_documents.detect.decide import REMOVE
from pdfjob_documents.detect.models.folder import models_folder
from pdfjob_documents.locate.marks import Spot
from pdfjob_documents.ocr.engine import Picture
from pdfjob_documents.pdf.geometry import determinant, multiply
from pdfjob_documents.read.rasterize import Raster
from pdfjob_documents.vision import Figure

_REASONS = {"face": "the face model", "barcode": "the pattern of a bar code"}


class FigureFinder:
    """Serves one file, and looks once at an image that many pages show."""

    def __init__(self, kinds: Collection[str]) -> None:
        self._kinds = kinds
        self._by_key: dict[object, list[Spot]] = {}

    def in_raster(self, raster: Raster, picture: Picture | None) -> list[Spot]:
        """Find the figures in an image. Without its picture, it is one that has been seen before."""
        if picture is not None:
            self._by_key[raster.key] = list(find_figures(picture, self._kinds))
        found = self._by_key.get(raster.key, ())
        return [spot._replace(matrix=multiply(spot.matrix, raster.matrix)) for spot in found]


def find_figures(picture: Picture, kinds: Collection[str]) -> Iterator[Spot]:
    """Find the figures of these kinds, in the picture's own pixels."""
    if "face" in kinds:
        from pdfjob_documents.vision.faces import find_faces

        faces = find_faces(picture, models_folder())
        # Beside a sure portrait, a doubtful face can only be its smaller copy.
        largest = max((abs(determinant(face.matrix)) for face in faces if face.score >= REMOVE), default=math.inf)
        for face in (face for face in faces if abs(determinant(face.matrix)) <= largest):
            yield _as_spot("face", face)
    if "barcode" in kinds:
        from pdfjob_documents.vision.barcodes import find_barcodes

        for code in find_barcodes(picture):
            yield _as_spot("barcode", code)


def _as_spot(kind: str, figure: Figure) -> Spot:
    a, b, c, d, e, f = map(float, figure.matrix)  # NumPy's own numbers do not cross from the sandbox.
    return Spot(kind, (a, b, c, d, e, f), float(figure.score), _REASONS[kind])
