"""Tesseract, as a library in this process: the sandbox runs no programs."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pdfjob_documents.pdf.geometry import Box
from pdfjob_documents.pdf.pdfium import Grey

#: Page segmentation: a page with columns, one block of text, one line, and text anywhere.
PAGE, BLOCK, LINE, SPARSE = 3, 6, 7, 11

_USUAL_PLACES = (
    f"{sys.prefix}/share/tessdata",
    f"{sys.base_prefix}/share/tessdata",
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
)


class Word(NamedTuple):
    text: str
    confidence: float
    box: Box
    line: tuple[str, ...]


def _setting() -> tuple[Path, str] | None:
    """A folder that the user chose is the only one that counts."""
    languages = os.environ.get("PDFJOB_OCR_LANGUAGES") or "eng"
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


def words(picture: Grey, segmentation: int) -> list[Word]:
    api = _api()
    height, width = picture.shape
    api.SetPageSegMode(segmentation)
    api.SetImageBytes(picture.tobytes(), width, height, 1, width)
    api.SetSourceResolution(300)
    try:
        rows = [row.split("\t") for row in api.GetTSVText(0).split("\n")]
    finally:
        api.Clear()
    return [
        Word(row[11].strip(), float(row[10]), (left, top, left + across, top + down), tuple(row[2:5]))
        for row in rows
        if len(row) == 12 and row[11].strip()
        for left, top, across, down in [map(int, row[6:10])]
    ]
