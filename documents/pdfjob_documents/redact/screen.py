"""Decides whether a text that no page shows may stay: a bookmark's title, or an element's alternative text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from urllib.parse import unquote

from pikepdf import String

from pdfjob_documents.detect import Detector
from pdfjob_documents.detect.models.word_lists import read_everyday_words
from pdfjob_documents.detect.views import fold
from pdfjob_documents.pdf import syntax
from pdfjob_documents.pdf.values import Value

#: A longer text is no title or description, and goes unread.
_LONGEST = 4000
#: In characters: so much is searched in one job, which bounds the name model's time. The rest goes unread.
_MOST_SEARCHED = 200_000
#: Pairs of Chinese, Japanese or Korean characters, words of three letters and numbers of four digits tell something.
_TELLING = re.compile(r"(?=([\u2e80-\ud7af]{2}))|([^\W\d_\u2e80-\ud7af]{3,}|\d{4,})")
_NOT_WRITTEN = re.compile(r"[\W_]+")
_CONTROL = re.compile(r"\x1b[^\x1b]*\x1b|[\x00-\x1f]")  # A language may be named between two escapes.


def read_text(value: Value) -> str:
    """Read a text string. Anything else gives nothing, and so does a string that is too long."""
    text = syntax.decode_text(bytes(value)) if isinstance(value, String) else ""
    return _CONTROL.sub(" ", text).strip() if len(text) <= _LONGEST else ""


class Screen:
    """Serves one result. `removed` are the texts that left its pages, for whatever reason."""

    def __init__(self, detectors: Sequence[Detector], removed: Iterable[str]) -> None:
        self._detectors, self._removed = detectors, removed
        self._verdicts: dict[str, bool] = {}
        self._room = _MOST_SEARCHED

    def may_stay(self, text: str) -> bool:
        """Tell whether the policy finds nothing in a text, and no rare word of it was removed from any page."""
        if text not in self._verdicts:
            self._room -= len(text)
            spellings = dict.fromkeys((text, unquote(text), text.replace("_", " ")))
            self._verdicts[text] = (
                self._room >= 0
                and not any(word in self._letters for word in _list_telling(text))
                and not any(detector.find(spelling) for detector in self._detectors for spelling in spellings)
            )
        return self._verdicts[text]

    @cached_property
    def _letters(self) -> str:
        """The removed texts without their spaces, which a PDF may not draw, and backwards too, as Hebrew is drawn."""
        letters = _NOT_WRITTEN.sub("", fold("".join(self._removed)))
        return letters if letters.isascii() else f"{letters} {letters[::-1]}"


def _list_telling(text: str) -> Iterator[str]:
    words = (pair or word for pair, word in _TELLING.findall(fold(text)))
    return (word for word in words if word not in read_everyday_words())
