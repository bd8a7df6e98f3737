"""Sorts a page's words into layers: what a reader sees together, and each thing that lies hidden."""

from collections.abc import Sequence

import numpy as np
import shapely

from pdfjob_documents.pdf.geometry import apply, bounds
from pdfjob_documents.read import text_words
from pdfjob_documents.read.ocr_scanner import Scan
from pdfjob_documents.read.page import Word
from pdfjob_documents.read.text_layer import Layout

#: OCR that is this sure of a word outranks a font that seems to misname its glyphs.
_SURE = 0.8


def sort_into_layers(layout: Layout, scans: Sequence[Scan]) -> list[list[Word]]:
    """Give the visible words first. A label in a scanned form and the value that was typed over it are both there."""
    twins = {twin for twins in layout.twins.values() for twin in twins}
    suspect = {id(run) for scan in scans for run in scan.raster.runs}
    trusted, doubted, hidden = list[Word](), list[Word](), list[Word]()
    for index, run in enumerate(layout.content.runs):
        layer = hidden if not run.is_seen else doubted if id(run) in suspect else trusted
        layer += () if index in twins else text_words.split_run(index, run)
    drawn = [word for scan in scans if not scan.raster.is_image for word in scan.words]
    doubted = _leave_out(doubted, [word for word in drawn if word.confidence >= _SURE])
    # Ordinary text is drawn beside suspect text to give OCR its context, and so has been read twice.
    drawn = _leave_out(drawn, trusted + doubted, reach=0.35)
    pictured = [word for scan in scans if scan.raster.is_image and not scan.raster.is_layer for word in scan.words]
    # Text that lies under a scan is a scanner's reading of it.
    covered = set(pictured).difference(_leave_out(pictured, trusted))
    visible = trusted + doubted + drawn + [word for word in pictured if word not in covered]
    others = [hidden, pictured if covered else [], *(scan.words for scan in scans if scan.raster.is_layer)]
    return [visible, *filter(None, others)]


def _leave_out(words: list[Word], others: Sequence[Word], reach: float = 0.01) -> list[Word]:
    """Keep the words whose middles touch none of the others. A middle reaches this share of the width each way."""
    if not words or not others:
        return words
    index = shapely.STRtree(shapely.box(*np.array([bounds(word.matrix) for word in others]).T))
    middles = [[apply(word.matrix, 0.5 + offset, 0.5) for offset in (-reach, reach)] for word in words]
    covered = set(index.query(shapely.linestrings(middles), "intersects")[0].tolist())
    return [word for number, word in enumerate(words) if number not in covered]
