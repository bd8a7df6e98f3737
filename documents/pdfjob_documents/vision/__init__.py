"""Finds what is not text in a picture: faces, signatures and bar codes."""

from typing import NamedTuple

from pdfjob_documents.pdf.geometry import Matrix


class Figure(NamedTuple):
    """Something found in a picture, with a score from 0 to 1.

    The matrix takes the unit square to a parallelogram in the picture's pixels, which may reach past its edge.
    """

    matrix: Matrix
    score: float
