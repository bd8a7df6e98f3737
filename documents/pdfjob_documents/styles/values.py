"""What a finding said. It is held only while its job runs, and never leaves the sandbox."""

import re
from dataclasses import dataclass, field

from pdfjob_documents.detect import TERM, vocabulary
from pdfjob_documents.detect.models.word_lists import read_everyday_words
from pdfjob_documents.detect.views import fold

#: So many characters on each side of a name are enough to hold the next word.
CONTEXT = 40
#: What tells a father from his son.
GENERATIONS = frozenset(("jr", "sr", "ii", "iii", "iv", "junior", "senior"))

_NAME = re.compile(r"(?:[^\W\d_]|[\s\u0300-\u036f\u0900-\u0e7f.,'’()\"“”‐-])+")
_WORD_BEFORE = re.compile(r"(?<![^\s(])([^\W\d_]+)(\.?) \Z")
_WORD_AFTER = re.compile(r"(,?) ([^\W\d_]+)(?![\w@:])")


@dataclass(frozen=True)
class Mention:
    kind: str
    text: str = field(repr=False)
    confidence: float | None = None
    """How sure OCR was of its least certain word. None for text that was not read from pixels."""

    @property
    def is_a_name(self) -> bool:
        """Whether it is a person's name. Any term that is made of words alone is taken for one."""
        return self.kind in ("person", TERM) and _NAME.fullmatch(self.text) is not None


def read_in_context(kind: str, text: str, start: int, end: int, confidence: float | None = None) -> Mention:
    """Take a value from a text. A name takes along what says whose it is: a title, or a relative's given name.

    The term "Marisol Quintero" also finds the surname in "Diego Quintero", who must not get her pseudonym.
    """
    value = Mention(kind, text[start:end], confidence)
    if not value.is_a_name:
        return value
    is_one_word = len(value.text.split()) == 1
    before = _WORD_BEFORE.search(text, max(start - CONTEXT, 0), start)
    if before and before[1][0].isupper():
        is_an_initial = len(before[1]) == 1 and bool(before[2] or before[1] not in "AI")
        is_a_given_name = is_an_initial or (not before[2] and _may_be_a_name(before[1], text, before.start()))
        if fold(before[1]) in vocabulary.load().titles or (is_one_word and is_a_given_name):
            start = before.start()
    after = _WORD_AFTER.match(text, end)
    if after and after[2][0].isupper():
        is_a_surname = not after[1] and _may_be_a_name(after[2], text, after.start(2))
        if fold(after[2]) in GENERATIONS or (is_one_word and is_a_surname):
            end = after.end()
    return Mention(kind, text[start:end], confidence)


def _may_be_a_name(word: str, text: str, start: int) -> bool:
    """Tell whether a capitalized word may be a name. One that is a word too, as Mark is, counts inside a sentence."""
    folded, everyday = fold(word), read_everyday_words()
    if len(folded) < 2 or folded in everyday or folded in vocabulary.load().closings or vocabulary.is_printed(folded):
        return False
    begins_a_sentence = text[max(start - CONTEXT, 0) : start].rstrip(" ")[-1:] in ".!?\n"
    return not (begins_a_sentence and folded.capitalize() in everyday)
