"""Simpler spellings of a text that remember where each of their characters came from.

Detectors read a view, in which accents, ligatures, odd spaces and line wraps hide nothing, and report positions in
the text that they were given.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import count

# Letters that Unicode does not decompose, and the marks that PDF readers leave for a hyphen at the end of a line.
_SPELLINGS = {
    **dict(zip("øØłŁđĐðÐħĦıİ", "oOlLdDdDhHiI", strict=True)),
    "ß": "ss",
    "ẞ": "SS",
    "æ": "ae",
    "Æ": "AE",
    "œ": "oe",
    "Œ": "OE",
    "þ": "th",
    "Þ": "TH",
    "ς": "σ",
    **dict.fromkeys("‘’ʼ`´", "'"),
    **dict.fromkeys("\x02\ufffe", "-\n"),
    **dict.fromkeys("\x0b\x0c\x85\u2028\u2029", "\n"),
    "\N{ARABIC TATWEEL}": "",
    # A font has one glyph for the joined forms of each of these, so a PDF may name either letter.
    **dict.fromkeys("\u06cc\u0649", "\u064a"),  # Persian yeh and alef maksura, as yeh
    "\u06a9": "\u0643",  # keheh, as kaf
    **dict.fromkeys("\u06be\u06c1", "\u0647"),  # Urdu's hehs, as heh
    "\N{MINUS SIGN}": "-",
    "\N{INCREMENT}": "Δ",  # what many fonts say for that letter
}
#: Thai, Lao, Myanmar, Khmer, Hangul, kana and Han set no space between words, or none before a suffix.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
#: Between digits these are hyphens: the kana's long vowel, which a Japanese keyboard gives, and some strokes and dots.
_HYPHENS_IN_A_NUMBER = "\u30fc\uff70\u3161\u2043\u2500\u2501\u02d7\u0640\xb7\u30fb"
_BY_CATEGORY = {"Mn": "", "Mc": "", "Me": "", "Cf": "", "Pd": "-", "Zs": " ", "Cs": "?", "Cc": " "}
_UNUSUAL = re.compile(r"\xad(?=[\r\n])|[^\t\n\r -_a-~]")
_WRAP = r"[ \t]{0,4}(?:\r\n|\n|\r)[ \t]{0,16}"
_BOXED = re.compile(r"(?<![^\s|])[^\s|](?:[\s|]{1,4}[^\s|](?![^\s|])){5,}")


@lru_cache(maxsize=8192)
def _spell(character: str) -> str:
    """Spell one character plainly, which may take none or several."""
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category in _BY_CATEGORY:
        return _BY_CATEGORY[category]
    if category == "So":  # or a trade mark sign would become letters of the word before it
        return character
    parts = unicodedata.normalize("NFKD", character)
    return character if parts == character else "".join(map(_spell, parts))


def _respell(match: re.Match[str]) -> str:
    """Spell a matched character plainly. A soft hyphen at the end of a line becomes a hyphen."""
    if match[0] in _HYPHENS_IN_A_NUMBER:
        neighbours = match.string[max(match.start() - 1, 0) : match.end() + 1 : 2]
        if len(neighbours) == 2 and neighbours.isdecimal():
            return "-"
    ends_line = match.string.startswith(("\r", "\n"), match.end())
    return "-" if match[0] == "\xad" and ends_line else _spell(match[0])


class View:
    def __init__(self, text: str, source: "View | None" = None) -> None:
        self.text = text
        self._source = source
        # Each replacement that changed a length: where it starts here; where it ends here, starts and ends there.
        self._starts: list[int] = []
        self._edits: list[tuple[int, int, int]] = []

    def replaced(self, pattern: re.Pattern[str], spell: Callable[[re.Match[str]], str]) -> "View":
        """Return this view with each match replaced, or itself if nothing changes."""
        view, shift = View("", self), 0

        def record(match: re.Match[str]) -> str:
            nonlocal shift
            new, (start, end) = spell(match), match.span()
            if len(new) != end - start:
                view._starts.append(start + shift)
                view._edits.append((start + shift + len(new), start, end))
                shift += len(new) - (end - start)
            return new

        view.text = pattern.sub(record, self.text)
        return self if view.text == self.text else view

    def blanked(self, ranges: Iterable[tuple[int, int]]) -> "View":
        """Return this view with a space in place of each range. They are in order and apart."""
        view, pieces, length, done = View("", self), [], 0, 0
        for start, end in ranges:
            pieces.append(self.text[done:start])
            length += start - done + 1
            view._starts.append(length - 1)
            view._edits.append((length, start, end))
            done = end
        view.text = " ".join([*pieces, self.text[done:]])
        return view

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """Find where a range of this view lies in the first text."""
        if self._source is None:
            return start, end
        return self._source.origin(self._trace_back(start)[0], self._trace_back(end - 1)[1])

    def _trace_back(self, position: int) -> tuple[int, int]:
        """Find the range of the source view that one character of this view came from."""
        index = bisect_right(self._starts, position) - 1
        if index < 0:
            return position, position + 1
        end_here, start, end = self._edits[index]
        if position < end_here:  # It is part of the replacement.
            return start, end
        there = end + position - end_here
        return there, there + 1

    def plain(self) -> "View":
        """Drop accents, ligatures and invisible characters, and make digits, dashes and spaces ASCII."""
        return self.replaced(_UNUSUAL, _respell)

    def lower(self) -> "View":
        """Return this view in lower case. Only for a plain view, in which no letter changes its length."""
        return View(self.text.lower().replace("ς", "σ"), self)

    def unboxed(self) -> "View":
        """Return this view with characters that were drawn one to a box pushed together."""
        inside = {position for run in _BOXED.finditer(self.text) for position in range(*run.span())}
        return self.replaced(_GAP, lambda gap: "" if gap.start() in inside else gap[0]) if inside else self

    def unwrapped(self, only: int | None = None) -> list["View"]:
        """List each way to read the line ends: as a space, as nothing, and as nothing that also takes a hyphen.

        `only` is 0 or 1 to read every second line end so, from the first or from the second.
        """
        if "\n" not in self.text and "\r" not in self.text:
            return []

        def join(pattern: re.Pattern[str], gap: str) -> "View":
            numbers = count()
            return self.replaced(pattern, lambda _: gap if only in (None, next(numbers) % 2) else "\n")

        return [join(_LINE_END, " "), join(_LINE_END, ""), join(_HYPHENATION, "")]


_GAP = re.compile(r"[\s|]+")
_LINE_END = re.compile(_WRAP)
_HYPHENATION = re.compile("-" + _WRAP)


def fold(text: str) -> str:
    """Return a text in its plain spelling and in lower case."""
    return View(text).plain().lower().text if _UNUSUAL.search(text) else text.lower()
