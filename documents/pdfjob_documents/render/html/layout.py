"""Runs WeasyPrint on a bundled page, with pdfjob's fonts and none of the machine's."""

import logging
import mimetypes
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from pdfjob.resources.profile import is_archival
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.render.faults import missing_glyph
from pdfjob_documents.render.fontdirs import FAMILY, font_folders
from pdfjob_documents.render.html import importing
from pdfjob_documents.render.html.bundle import BundledPage

#: How WeasyPrint's complaints begin, where it goes on without part of the document.
_LOSSES = {
    "Failed to load image": "a picture is damaged",
    "Failed to render SVG": "an SVG picture cannot be drawn",
    "Failed to load inline SVG": "an SVG picture cannot be drawn",
    "Failed to load stylesheet": "a style sheet cannot be read",
    "Font-face": "the font of a @font-face rule cannot be read",
}


class _Complaints(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.problem: Problem | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith(".notdef") and isinstance(record.args, tuple):
            self.problem = self.problem or missing_glyph(str(record.args[0]))
        for start, cause in _LOSSES.items():
            if str(record.msg).startswith(start):
                self.problem = self.problem or Problem(Reason.INVALID_TEMPLATE, cause=cause)


@contextmanager
def _own_fonts(folders: tuple[str, ...]) -> Iterator[None]:
    """Fontconfig takes its settings from a file that the environment names, and fontTools the time from there."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "fonts.conf").write_text(
            f"<fontconfig>{''.join(f'<dir>{escape(folder)}</dir>' for folder in folders)}<cachedir>{escape(scratch)}"
            f'</cachedir><match><edit name="family" mode="append_last"><string>{FAMILY}</string></edit></match>'
            "</fontconfig>"
        )
        settings = {"FONTCONFIG_FILE": f"{scratch}/fonts.conf", "SOURCE_DATE_EPOCH": "0"}
        before = {name: os.environ[name] for name in settings if name in os.environ}
        os.environ.update(settings)
        try:
            yield
        finally:
            for name in settings:
                del os.environ[name]
            os.environ.update(before)


def _fonts() -> Any:
    from weasyprint.text.fonts import FontConfiguration

    return FontConfiguration()


_shared_fonts = cache(lambda _folders: _fonts())


def layout(page: BundledPage, profile: str) -> bytes:
    complaints, logger = _Complaints(), logging.getLogger("weasyprint")
    logger.addHandler(complaints)
    try:
        with _own_fonts(font_folders()):
            mimetypes.knownfiles.clear()  # The import would read /etc/mime.types, which the sandbox hides.
            with importing(), warnings.catch_warnings(action="ignore"):
                import weasyprint
            # A template's own fonts must not outlive its job.
            has_fonts = any("font-face" in sheet.lower() for sheet in page.styles)
            fonts = _fonts() if has_fonts else _shared_fonts(font_folders())
            source = weasyprint.HTML(string=page.html, url_fetcher=weasyprint.URLFetcher(allowed_protocols={"data"}))
            variant = "pdf/a-2b" if is_archival(profile) else None
            pdf: bytes = source.write_pdf(font_config=fonts, pdf_variant=variant, presentational_hints=True)
    except RecursionError:
        raise Problem(Reason.INVALID_TEMPLATE, cause="its elements nest too deeply") from None
    finally:
        logger.removeHandler(complaints)
    if complaints.problem:
        raise complaints.problem
    return pdf
