"""Tesseract: the verifier's own eyes, and the reader of scripts that PP-OCR lacks.

It runs as a library in this process, since the sandbox runs no programs.
"""

import os
import sys
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from pdfjob_documents.ocr import orientation, preprocess
from pdfjob_documents.ocr.engine import OcrLine, OcrWord, Picture
from pdfjob_documents.pdf.geometry import IDENTITY, Matrix, bounds, multiply, onto, union
from pdfjob_documents.pdf.pdfium import Grey

#: Page segmentation: one block of text, and text anywhere. A form's cells are lost where it expects columns.
_BLOCK, _SPARSE = 6, 11
#: From this confidence on, a word is taken as read.
_SURE = 0.75

_USUAL_PLACES = (
    f"{sys.prefix}/share/tessdata",
    f"{sys.base_prefix}/share/tessdata",
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
)


def _languages() -> str:
    return os.environ.get("PDFJOB_OCR_LANGUAGES") or "eng"


def has_other_languages() -> bool:
    return _languages() != "eng"


def _setting() -> tuple[Path, str] | None:
    """Find the folder that holds every language. One that the user chose is the only one that counts."""
    languages = _languages()
    chosen = os.environ.get("TESSDATA_PREFIX")
    for folder in map(Path, [chosen] if chosen else _USUAL_PLACES):
        if all(os.access(folder / f"{language}.traineddata", os.R_OK) for language in languages.split("+")):
            return folder, languages
    return None


@cache
def _started(folder: Path, languages: str) -> Any:
    os.environ.setdefault("OMP_THREAD_LIMIT", "1")
    import tesserocr

    # Pictures arrive upright and dark on light, so Tesseract need not try the alternatives.
    variables = {"invert_threshold": "0", "textord_tabfind_vertical_text": "0", "debug_file": os.devnull}
    try:
        return tesserocr.PyTessBaseAPI(str(folder), languages, oem=tesserocr.OEM.LSTM_ONLY, variables=variables)
    except RuntimeError:
        return None


def _api() -> Any:
    return _started(*setting) if (setting := _setting()) else None


def is_available() -> bool:
    return _api() is not None


def read(picture: Picture) -> list[OcrLine]:
    """Level a picture, set it upright and read it."""
    ink = preprocess.measure_ink(picture)
    preprocess.blank_black_boxes(ink, picture)
    if (level := preprocess.level(ink)) is None:
        return []
    upright, back = orientation.turn_picture(level, orientation.find_turn(level, ink, _try_sample))
    return _recognize(upright, _SPARSE, back)


def _try_sample(sample: Grey) -> tuple[int, int]:
    words = [word for line in _recognize(sample, _BLOCK, IDENTITY) for word in line.words]
    letters = [sum(map(str.isalnum, word.text)) for word in words if word.confidence >= _SURE]
    # Any speck can be read as one or two letters.
    return sum(count for count in letters if count >= 3), sum(len(word.text) for word in words)


def _recognize(picture: Grey, segmentation: int, back: Matrix) -> list[OcrLine]:
    api = _api()
    height, width = picture.shape
    api.SetPageSegMode(segmentation)
    api.SetImageBytes(picture.tobytes(), width, height, 1, width)
    api.SetSourceResolution(300)
    try:
        rows = [row.split("\t") for row in api.GetTSVText(0).split("\n")]
    finally:
        api.Clear()
    # Columns 2 to 4 name the line, 6 to 9 are the word's box, 10 is its confidence of 100, and 11 its text.
    rows = [row for row in rows if len(row) == 12 and row[11].strip()]
    lines = []
    for _, group in groupby(rows, lambda row: row[2:5]):
        words = []
        for row in group:
            left, top, across, down = map(int, row[6:10])
            box = left, top, left + max(across, 1), top + max(down, 1)
            words.append(OcrWord(row[11].strip(), onto(box), float(row[10]) / 100))
        whole = onto(union(bounds(word.matrix) for word in words))
        confidence = sum(word.confidence for word in words) / len(words)
        placed = [word._replace(matrix=multiply(word.matrix, back)) for word in words]
        lines.append(OcrLine(placed, multiply(whole, back), confidence))
    return lines
