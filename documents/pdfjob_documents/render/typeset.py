"""Runs typst on a template's files, in a folder that holds nothing else."""

import json
import re
import tempfile
from functools import cache
from pathlib import Path

import typst

from pdfjob.resources.profile import is_archival, paper
from pdfjob_documents.render.data import Data
from pdfjob_documents.render.faults import MissingGlyph, TemplateFault, template_fault
from pdfjob_documents.render.font_choice import SUFFIXES, FontChoice
from pdfjob_documents.render.font_packages import EMOJI
from pdfjob_documents.render.template import TYPST, Files

_ENTRY = ".entry.typ"  # no file of a template starts with a dot
_PAPERS = {"A4": "a4", "Letter": "us-letter"}
_UNDRAWABLE = re.compile(r'the text `"(.*)"` could not be displayed', re.DOTALL)
#: Typst forgets a result that this many compilations have not used.
_REMEMBERED_COMPILATIONS = 10
#: How Typst quotes an unprintable character.
_ESCAPE = re.compile(r"\\u\{([0-9a-f]+)\}")
#: Text fonts have some emoji in black, and would also take the heart or the digit out of a sequence.
_EMOJI_IN_COLOUR = (
    r'#show regex("(?:\\p{Emoji}[\u{fe0f}\u{20e3}\\p{Emoji_Modifier}]|\\p{Emoji_Presentation})'
    r'(?:[\u{fe0f}\u{20e3}\\p{Emoji_Modifier}\\p{Regional_Indicator}\u{e0020}-\u{e007f}]|\u{200d}\\p{Emoji})*"): '
    f'set text(font: "{EMOJI.families[0]}")\n'
)


def typeset(files: Files, data: Data, profile: str, choice: FontChoice, *, tagged: bool) -> bytes:
    """Compile a Typst template with this data into a PDF. An unknown font family is an error."""
    archival = is_archival(profile)
    # The data is a string to typst, never source, so nothing in it is markup.
    inputs = {"data": json.dumps(data, ensure_ascii=False)}
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for file, content in files.items():
            (root / file).write_bytes(content)
        (root / _ENTRY).write_text(_write_entry(profile, choice))
        folders = choice.list_folders()
        has_fonts = any(file.lower().endswith(SUFFIXES) for file in files)
        fonts = typst.Fonts(False, True, [name, *folders]) if has_fonts else _load_fonts(folders)
        compiler = typst.Compiler(root / _ENTRY, root, fonts, True, inputs, package_path=root, package_cache_path=root)
        try:
            # The clock is fixed, because the same input must give the same bytes.
            pdf, warnings = compiler.compile_with_warnings(
                timestamp=0, pdf_standards=["a-2b"] if archival else [], pdf_tags=tagged
            )
        except typst.TypstError as error:
            if undrawable := _UNDRAWABLE.search(error.message):
                raise MissingGlyph(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), undrawable[1])) from None
            raise _build_fault(files, root, error.message, error.diagnostic) from None
        finally:
            _evict(root, fonts)
    for warning in warnings:
        if warning.message.startswith("unknown font family"):
            raise _build_fault(files, root, warning.message.replace(" family", ""), warning.diagnostic)
    assert isinstance(pdf, bytes)
    return pdf


def _evict(root: Path, fonts: typst.Fonts) -> None:
    """Push the document, with its names and addresses, out of Typst's memoization. There is no call that clears it."""
    (root / _ENTRY).write_text("")
    compiler = typst.Compiler(root / _ENTRY, root, fonts, True, package_path=root, package_cache_path=root)
    for _ in range(_REMEMBERED_COMPILATIONS + 1):
        compiler.compile()


def _write_entry(profile: str, choice: FontChoice) -> str:
    """Write the file that sets the defaults and includes the template."""
    families = "".join(f'"{family}",' for family in choice.list_families())
    return (
        f"#set document(date: {'auto' if is_archival(profile) else 'none'})\n"
        f'#set page(paper: "{_PAPERS[paper(profile)]}")\n#set text(font: ({families}))\n'
        f'{_EMOJI_IN_COLOUR if EMOJI in choice.packages else ""}#include "{TYPST}"'
    )


def _build_fault(files: Files, root: Path, message: str, diagnostic: str) -> TemplateFault:
    """Build the Problem for Typst's report, less the scratch folder and the entry file, which are pdfjob's."""
    folder = re.compile(rf"[^\s(]*{re.escape(root.name)}/?")
    parts = (part for part in folder.sub("", diagnostic).split("\n\n") if _ENTRY not in part)
    whole = re.sub(r"\A(error|warning): ", "", "\n\n".join(parts).strip())
    return template_fault(files, _locate_fault(diagnostic, files), folder.sub("", message), whole)


@cache
def _load_fonts(folders: tuple[str, ...]) -> typst.Fonts:
    return typst.Fonts(False, True, list(folders))


def _locate_fault(diagnostic: str, files: Files) -> str:
    """Read the file and the line from a Typst diagnostic, or name the main file if it points to none of these."""
    found = re.search(r"┌─ (?:\S*/)?([\w.-]+):(\d+):", diagnostic)
    return f"{found[1]}, line {found[2]}" if found and found[1] in files else TYPST
