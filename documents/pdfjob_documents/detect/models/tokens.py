"""Splits a text into tokens: words, numbers and marks, each with its place and what the model makes of it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pdfjob_documents.detect.views import View, fold

# Python's `\w` leaves out combining marks, which are accents in Latin script and vowels in the scripts of India.
_MARKS = "".join(chr(code) for code in range(0x300, 0x1E00) if unicodedata.category(chr(code)) in ("Mn", "Mc"))
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
_HIRAGANA, _KATAKANA = "\u3041-\u309f", "\u30a1-\u30fa\u30fc"
_LETTER = rf"[^\W\d_{_HAN}{_HIRAGANA}{_KATAKANA}]"
_LETTERS = rf"{_LETTER}(?:{_LETTER}|[{_MARKS}])*+"
_TOKEN = re.compile(
    rf"""
      [A-Za-z0-9][\w.+-]{{0,63}}+@[\w.-]{{1,255}}\w | https?://\S+   # an email address or a link
    | \d++ (?:[-/.,:]\d++)*+ [A-Za-z0-9ºª]*+                          # a number, a date or a code
    | (?i:[dl]|qu)'(?=(?-i:[A-ZÀ-Ý])) (?<![DL]')                      # French elision before a name: d'Anne
    | {_LETTERS} (?: -\r?\n[a-z]++ | (?!'[sS]\b)['-]{_LETTERS} )*+    # a word, also one hyphenated at a line's end
    | [{_HIRAGANA}]++ | [{_KATAKANA}]++
    | '[sS]\b
    | \S                                                              # a mark, or one Chinese character
    """,
    re.VERBOSE,
)
_LINE_END_HYPHEN = re.compile(r"-\r?\n")
_ODD_CHARACTER = re.compile(rf"\xad(?=[\r\n])|[^\t\n\r -_a-~{_MARKS}]")
_QUOTES = dict.fromkeys("“”„", '"')
#: A full stop after one of these, or after a single letter, ends no sentence.
_ABBREVIATION = re.compile(r"[^\W\d]|mrs?|ms|mx|dra?|prof|sra?|mme|st|apt|ste|ave?|avda|rd|blvd|str|ul|no|nr")


@dataclass(slots=True)
class Token:
    text: str
    start: int
    end: int
    """With `start`, its place in the text as it was given."""
    breaks: int
    """Line ends between the token before and this one."""
    spaces: int
    """Characters between the token before and this one."""
    key: str
    """In lower case and without accents, as word lists are kept."""
    cased: str = ""
    """As it would be written in ordinary prose."""
    everyday: bool = False
    """An everyday word, although it may be a name as well."""
    person: float = 0.0
    place: float = 0.0
    company: float = 0.0
    address: float = 0.0
    """With the three before, the model's probability that the token is part of one."""

    @property
    def is_word(self) -> bool:
        return self.text[0].isalpha() and "@" not in self.text and "/" not in self.text

    @property
    def is_number(self) -> bool:
        return self.text[0].isdigit()

    @property
    def is_mark(self) -> bool:
        return not self.text[0].isalnum()

    @property
    def is_proper(self) -> bool:
        """Whether it is written as a name would be. Any word of a script without capitals is."""
        return self.is_word and not self.cased[0].islower()

    @property
    def is_initial(self) -> bool:
        return len(self.text) == 1 and self.text.lower() != self.text.upper()


def split_tokens(given: View) -> list[Token]:
    """Split a text into tokens. Letters keep their accents; odd spaces, dashes and digits become the usual ones."""
    view = given.replaced(_ODD_CHARACTER, _respell)
    tokens, done = [], 0
    for match in _TOKEN.finditer(view.text):
        word = unicodedata.normalize("NFKC", _LINE_END_HYPHEN.sub("", match[0])) if match[0][0].isalpha() else match[0]
        gap = view.text[done : match.start()]
        breaks = gap.count("\n") or gap.count("\r")
        tokens.append(Token(word, *view.origin(*match.span()), breaks, len(gap), fold(word)))
        done = match.end()
    return tokens


def _respell(match: re.Match[str]) -> str:
    character = match[0]
    if character == "\xad" and match.string.startswith(("\r", "\n"), match.end()):
        return "-"
    if character.isalpha() and character != "\N{MODIFIER LETTER APOSTROPHE}":
        return character
    return _QUOTES.get(character) or View(character).plain().text


def split_sentences(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """Split at full stops, question marks and exclamation marks. A line's end alone splits nothing."""
    start = 0
    for index in range(len(tokens)):
        if ends_sentence(tokens, index) or index + 1 == len(tokens):
            yield tokens[start : index + 1]
            start = index + 1


def ends_sentence(tokens: Sequence[Token], index: int) -> bool:
    """Tell whether this token is the mark at the end of a sentence."""
    if tokens[index].text != ".":
        return tokens[index].text in ("?", "!", "。")
    return index > 0 and not _ABBREVIATION.fullmatch(tokens[index - 1].key)
