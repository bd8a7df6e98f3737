"""What an OCR engine is given, and what it gives back."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pdfjob_documents.pdf.geometry import Matrix

#: Rows of pixels, each with a red, a green and a blue level.
Picture = NDArray[np.uint8]


class OcrWord(NamedTuple):
    text: str
    matrix: Matrix
    """Takes the unit square to the word's ink: x runs with the writing, and y from the top of the letters down."""
    confidence: float
    """From 0 to 1."""
    edges: tuple[float, ...] = ()
    """Where each character begins and the last one ends, as shares of the width. Empty if they are not known."""


class OcrLine(NamedTuple):
    """What the engine took for one line of writing. It has no words if nothing of it could be read."""

    words: list[OcrWord]
    matrix: Matrix
    confidence: float


class OcrEngine(Protocol):
    """Reads a picture however it is lit or turned. Equal pixels give equal lines, in the picture's own pixels."""

    def __call__(self, picture: Picture, /) -> list[OcrLine]: ...
