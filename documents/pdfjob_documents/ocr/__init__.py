"""OCR engines: pixels in, words with boxes out."""

import pkgutil

from pdfjob_documents.ocr.engine import OcrEngine


def _load_when_needed(name: str) -> OcrEngine:
    """Put off an engine's import, which takes longer than redacting a page that needs no OCR."""
    return lambda picture: pkgutil.resolve_name(f"{__name__}.{name}:read")(picture)


#: The editor and the verifier use different engines, so that they do not share a blind spot.
ENGINES: dict[str, OcrEngine] = {"finder": _load_when_needed("combined"), "verifier": _load_when_needed("tesseract")}
