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
from pdfjob_documents.render.faults import MissingGlyph
from pdfjob_documents.render.font_choice import FontChoice
from pdfjob_documents.render.font_packages import EMOJI
from pdfjob_documents.render.html import importing
from pdfjob_documents.render.html.actual_text import writing_actual_text
from pdfjob_documents.render.html.bundle import BundledPage

#: How WeasyPrint's complaints begin, where it goes on without part of the document.
_LOSSES = {
    "Failed to load image": "a picture is damaged",
    "Failed to render SVG": "an SVG picture cannot be drawn",
    "Failed to load inline SVG": "an SVG picture cannot be drawn",
    "Failed to load stylesheet": "a style sheet cannot be read",
    "Font-face": "the font of a @font-face rule cannot be read",
}

#: Pango asks for the family "emoji". Colour emoji are bitmaps of one size, which the last rule scales to the text's.
_FONTCONFIG = """<fontconfig>{folders}<cachedir>{cache}</cachedir>
<alias binding="strong"><family>emoji</family><prefer><family>{emoji}</family></prefer></alias>
<match><edit name="family" mode="append_last">{fallbacks}</edit></match>
<match target="font">
  <test name="outline"><bool>false</bool></test>
  <edit name="factor">
    <divide><name target="pattern">pixelsize</name><name target="font">pixelsize</name></divide>
  </edit>
  <edit name="matrix">
    <matrix><name>factor</name><double>0</double><double>0</double><name>factor</name></matrix>
  </edit>
  <edit name="size"><divide><name>size</name><name>factor</name></divide></edit>
</match></fontconfig>"""


class _Complaints(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.problem: Problem | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith(".notdef") and isinstance(record.args, tuple):
            self.problem = self.problem or MissingGlyph(str(record.args[0]))
        for start, cause in _LOSSES.items():
            if str(record.msg).startswith(start):
                self.problem = self.problem or Problem(Reason.INVALID_TEMPLATE, cause=cause)


@contextmanager
def _own_fonts(folders: tuple[str, ...], families: list[str]) -> Iterator[None]:
    """Fontconfig takes its settings from a file that the environment names, and fontTools the time from there."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "fonts.conf").write_text(
            _FONTCONFIG.format(
                folders="".join(f"<dir>{escape(folder)}</dir>" for folder in folders),
                cache=escape(scratch),
                emoji=EMOJI.families[0],
                fallbacks="".join(f"<string>{family}</string>" for family in families),
            )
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


def layout(page: BundledPage, profile: str, choice: FontChoice) -> bytes:
    folders = choice.list_folders()
    complaints, logger = _Complaints(), logging.getLogger("weasyprint")
    logger.addHandler(complaints)
    try:
        with _own_fonts(folders, choice.list_families()):
            mimetypes.knownfiles.clear()  # The import would read /etc/mime.types, which the sandbox hides.
            with importing(), warnings.catch_warnings(action="ignore"):
                import weasyprint
            # A template's own fonts must not outlive its job.
            has_fonts = any("font-face" in sheet.lower() for sheet in page.styles)
            fonts = _fonts() if has_fonts else _shared_fonts(folders)
            source = weasyprint.HTML(string=page.html, url_fetcher=weasyprint.URLFetcher(allowed_protocols={"data"}))
            variant = "pdf/a-2b" if is_archival(profile) else None
            with writing_actual_text():
                pdf: bytes = source.write_pdf(font_config=fonts, pdf_variant=variant, presentational_hints=True)
    except RecursionError:
        raise Problem(Reason.INVALID_TEMPLATE, cause="its elements nest too deeply") from None
    finally:
        logger.removeHandler(complaints)
    if complaints.problem:
        raise complaints.problem
    return pdf
