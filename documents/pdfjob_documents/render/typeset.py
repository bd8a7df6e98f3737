"""Runs typst on a template's files, in a folder that holds nothing else."""

import json
import re
import tempfile
from functools import cache
from pathlib import Path

import typst

from pdfjob.resources.profile import is_archival, paper
from pdfjob_documents.render.data import Data
from pdfjob_documents.render.faults import missing_glyph, template_fault
from pdfjob_documents.render.fontdirs import FAMILY, SUFFIXES, font_folders
from pdfjob_documents.render.template import TYPST, Files

_ENTRY = ".entry.typ"  # no file of a template starts with a dot
_PAPERS = {"A4": "a4", "Letter": "us-letter"}
_UNDRAWABLE = re.compile(r'the text `"(.*)"` could not be displayed', re.DOTALL)
#: Typst forgets a result that this many compilations have not used.
_REMEMBERED_COMPILATIONS = 10


def typeset(files: Files, data: Data, profile: str, *, tagged: bool) -> bytes:
    """Compile a Typst template with this data into a PDF. An unknown font family is an error."""
    archival = is_archival(profile)
    # The data is a string to typst, never source, so nothing in it is markup.
    inputs = {"data": json.dumps(data, ensure_ascii=False)}
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for file, content in files.items():
            (root / file).write_bytes(content)
        (root / _ENTRY).write_text(
            f"#set document(date: {'auto' if archival else 'none'})\n"
            f'#set page(paper: "{_PAPERS[paper(profile)]}")\n#set text(font: "{FAMILY}")\n#include "{TYPST}"'
        )
        has_fonts = any(file.lower().endswith(SUFFIXES) for file in files)
        fonts = typst.Fonts(False, True, [name, *font_folders()]) if has_fonts else _load_fonts(font_folders())
        compiler = typst.Compiler(root / _ENTRY, root, fonts, True, inputs, package_path=root, package_cache_path=root)
        try:
            # The clock is fixed, because the same input must give the same bytes.
            pdf, warnings = compiler.compile_with_warnings(
                timestamp=0, pdf_standards=["a-2b"] if archival else [], pdf_tags=tagged
            )
        except typst.TypstError as error:
            if undrawable := _UNDRAWABLE.search(error.message):
                raise missing_glyph(undrawable[1]) from None
            raise template_fault(
                files, _locate_fault(error.diagnostic, files), error.message.replace(name, "")
            ) from None
        finally:
            _evict(root, fonts)
    for warning in warnings:
        if warning.message.startswith("unknown font family"):
            raise template_fault(
                files, _locate_fault(warning.diagnostic, files), warning.message.replace(" family", "")
            )
    assert isinstance(pdf, bytes)
    return pdf


def _evict(root: Path, fonts: typst.Fonts) -> None:
    """Push the document, with its names and addresses, out of Typst's memoization. There is no call that clears it."""
    (root / _ENTRY).write_text("")
    compiler = typst.Compiler(root / _ENTRY, root, fonts, True, package_path=root, package_cache_path=root)
    for _ in range(_REMEMBERED_COMPILATIONS + 1):
        compiler.compile()


@cache
def _load_fonts(folders: tuple[str, ...]) -> typst.Fonts:
    return typst.Fonts(False, True, list(folders))


def _locate_fault(diagnostic: str, files: Files) -> str:
    """Read the file and the line from a Typst diagnostic, or name the main file if it points to none of these."""
    found = re.search(r"┌─ (?:\S*/)?([\w.-]+):(\d+):", diagnostic)
    return f"{found[1]}, line {found[2]}" if found and found[1] in files else TYPST
