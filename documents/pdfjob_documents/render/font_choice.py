"""Which fonts a layout gets. Its text decides, and never what the machine has, so every worker gives the same bytes."""

import io
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pdfjob_documents.render.font_packages import CJK, EMOJI, PACKAGES, SCRIPTS, FontPackage, ready_folder
from pdfjob_documents.render.template import Files

FAMILY = "Source Sans Pro"
SUFFIXES = (".ttf", ".otf", ".ttc", ".otc")

#: Latin, Greek, Cyrillic, punctuation, currency signs and arrows. The fonts in the wheel have nearly all of these, so
#: a package is added for one only after a layout has lacked it.
_COMMON = re.compile("[\x00-\u052f\u1d00-\u2319]+")
_CJK = re.compile(
    "[\u1100-\u11ff\u2e80-\u4dbf\u4e00-\u9fff\ua960-\ua97f\uac00-\ud7ff\uf900-\ufaff\ufe10-\ufe1f\ufe30-\ufe6f"
    "\uff00-\uffef\U00020000-\U0003ffff]"
)
#: What is drawn in colour by default, the selector that asks for colour, and the keycap.
_EMOJI = re.compile(
    "[\U0001f000-\U0001faff\ufe0f\u20e3⌚⌛⏩-⏬⏰⏳◽◾☔☕♈-♓♿⚓⚡⚪⚫⚽⚾⛄⛅⛎⛔⛪⛲⛳⛵⛺⛽✅✊✋✨❌❎❓-❕❗➕-➗➰➿⬛⬜⭐⭕]"
)
#: Joiners, direction marks, variation selectors and a flag's tags steer their neighbours, and need no glyph.
_INVISIBLE = re.compile("[\\s\u034f\u061c\u200b-\u200f\u2060-\u206f\ufe00-\ufe0f\U000e0000-\U000e0fff]")


@dataclass(frozen=True)
class FontChoice:
    """The fonts in the wheel, an administrator's, and these packages."""

    packages: frozenset[FontPackage] = frozenset()

    def list_folders(self) -> tuple[str, ...]:
        """List the folders. A package that is not installed makes the job wait."""
        added = os.environ.get("PDFJOB_FONT_DIR")
        fetched = (str(ready_folder(package)) for package in PACKAGES if package in self.packages)
        return str(Path(__file__).with_name("fonts")), *([added] if added else []), *fetched

    def list_families(self) -> list[str]:
        """List the families that are tried, in order, for text that names none."""
        return [FAMILY, *(family for package in PACKAGES if package in self.packages for family in package.families)]

    def add_for(self, characters: Iterable[str]) -> "FontChoice":
        """Add the packages that may have these characters."""
        return FontChoice(self.packages.union(filter(None, map(_find_package, characters))))

    def find_lacking(self, text: str, files: Files) -> set[str]:
        """Find the visible characters of a text that neither these fonts nor a template's own have."""
        return _subtract_covered(set(_INVISIBLE.sub("", text)), self.list_folders(), files)

    def find_lacking_emoji(self, text: str, files: Files) -> set[str]:
        """Find the emoji of a text that no font has."""
        emoji = "".join(set(_EMOJI.findall(text)))
        return self.find_lacking(emoji, files) if emoji and EMOJI in self.packages else set()


def choose_fonts(text: str, files: Files) -> FontChoice:
    """Choose the packages for a text's emoji, and for its letters that no font of the template or administrator has."""
    rare = set(_COMMON.sub("", text))
    wanted = {each for each in rare if each.isalnum() or _CJK.match(each) or _EMOJI.match(each)}
    if not wanted:
        return FontChoice()
    return FontChoice().add_for(_subtract_covered(wanted, FontChoice().list_folders()[1:], files))


def _find_package(character: str) -> FontPackage | None:
    if _EMOJI.match(character):
        return EMOJI
    if _CJK.match(character):
        return CJK
    return None if unicodedata.category(character) in ("Co", "Cn") else SCRIPTS


def _subtract_covered(characters: set[str], folders: Iterable[str], files: Files) -> set[str]:
    own = [_read_coverage(io.BytesIO(files[name])) for name in files if name.lower().endswith(SUFFIXES)]
    coverages = [*map(_read_folder_coverage, folders), *own]
    if any(ord("👍") in coverage for coverage in coverages):  # A font with emoji need not list the selector.
        characters = characters - {"\ufe0f"}
    return {each for each in characters if not any(ord(each) in coverage for coverage in coverages)}


@cache
def _read_folder_coverage(folder: str) -> frozenset[int]:
    paths = (path for path in Path(folder).rglob("*") if path.suffix.lower() in SUFFIXES)
    return frozenset().union(*map(_read_coverage, paths))


def _read_coverage(file: Path | io.BytesIO) -> frozenset[int]:
    """Read the code points that a font has. A damaged font has none, as the engines pass it over too."""
    from fontTools.ttLib import TTFont

    try:
        with TTFont(file, fontNumber=0, lazy=True) as font:
            # Glyph names are slow to work out, and of no use here.
            font.setGlyphOrder([str(number) for number in range(font["maxp"].numGlyphs)])
            return frozenset(font.getBestCmap() or ())
    except Exception:  # fontTools raises whatever its parsing runs into.
        return frozenset()
