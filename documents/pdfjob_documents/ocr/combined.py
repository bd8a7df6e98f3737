"""The engine that finds the data: PP-OCR, helped by Tesseract in the scripts that it lacks."""

import re

from pdfjob_documents.ocr import ppocr, preprocess, tesseract
from pdfjob_documents.ocr.engine import OcrLine, Picture
from pdfjob_documents.pdf.geometry import bounds, box_area, overlap

#: Greek, Cyrillic, Hebrew, Arabic, the scripts of India and South-East Asia, and Hangul.
_OTHER_SCRIPT = re.compile("[\u0370-\u1fff\uac00-\ud7af](?<![\u1e00-\u1eff])")
#: PP-OCR takes such letters for Latin ones, and is then less sure than this of at least one line.
_DOUBTFUL = 0.9
_TESSERACT_IS_SURE = 0.6


def read(picture: Picture) -> list[OcrLine]:
    """Read a picture with PP-OCR, and take from Tesseract the lines that are in another script."""
    picture = preprocess.brighten_dark_bands(picture)
    lines = ppocr.read(picture)
    if not tesseract.has_other_languages() or all(line.confidence >= _DOUBTFUL for line in lines):
        return lines
    others = [
        line
        for line in tesseract.read(picture)
        if line.confidence >= _TESSERACT_IS_SURE and any(_OTHER_SCRIPT.search(word.text) for word in line.words)
    ]
    places = [bounds(line.matrix) for line in others]

    def is_replaced(line: OcrLine) -> bool:
        own = bounds(line.matrix)
        return sum(overlap(own, place) for place in places) > 0.4 * box_area(own)

    # Tesseract's confidence runs lower, and what it has read needs no question.
    read_well = [
        OcrLine([word._replace(confidence=max(word.confidence, _DOUBTFUL)) for word in line.words], line.matrix, 1)
        for line in others
    ]
    return [line for line in lines if not is_replaced(line)] + read_well
