"""What a confident finding says about the rest of its document.

A name or a number that was recognised by its context may stand elsewhere without one. It is looked for there as a
phrase, which nothing checks, so only what is long and particular enough becomes one.
"""

import re
from typing import NamedTuple

from pdfjob_documents.detect import vocabulary
from pdfjob_documents.detect.decide import SPREAD
from pdfjob_documents.detect.models.word_lists import read_everyday_words
from pdfjob_documents.detect.recognizers import mrz
from pdfjob_documents.detect.terms import name_parts
from pdfjob_documents.detect.text import Span
from pdfjob_documents.detect.views import fold
from pdfjob_documents.detect.word_names import is_also_a_word

#: In letters and digits: a shorter word of a name, or a shorter number, turns up by chance.
_SHORTEST_WORD, _SHORTEST_NUMBER = 4, 6
_WORD_BEFORE = re.compile(r"(?<![^\s(])([^\W\d_]{3,}) \Z")


class Known(NamedTuple):
    kind: str
    phrase: str
    """Folded, with its words joined by underscores, so that they match only together."""

    @property
    def term(self) -> str:
        """The phrase as a term. After a title, a word that is also an ordinary one goes only where it is a name."""
        return f"mx {self.phrase}" if self.kind == "person" and is_also_a_word(self.phrase) else self.phrase


def derive_known(kind: str, text: str, score: float) -> set[Known]:
    """List the phrases to look for, given one finding."""
    if score < SPREAD:
        return set()
    folded = fold(text)
    if any(mrz.find_lines(folded)):
        words = [word for line in folded.split("\n") for word in mrz.read_names_and_numbers(line)]
        return {Known("person" if word.isalpha() else kind, word) for word in words if not vocabulary.is_printed(word)}
    if kind == "person":
        phrases = _of_a_name(folded)
    elif kind == "address":
        lines = re.split(r"[,\n]", folded)
        phrases = [line for line in lines if re.search(r"\d", line) and not vocabulary.is_wording(line)]
    else:
        phrases = [folded] if len(set(filter(str.isalnum, folded))) > 1 else []
        phrases = [phrase for phrase in phrases if sum(map(str.isalnum, phrase)) >= _SHORTEST_NUMBER]
    return {Known(kind, "_".join(re.findall(r"[^\W_]+", phrase))) for phrase in phrases}


def with_given_name(span: Span, text: str) -> Span:
    """Grow a known surname in capitals by the rare word before it, which is most likely a relative's name.

    The name model misses these in capitals. In ordinary spelling it does not, and a German noun would pass for one.
    """
    name = text[span.start : span.end]
    before = _WORD_BEFORE.search(text, max(span.start - 30, 0), span.start)
    if span.kind != "person" or not name.isalpha() or not before or not (name + before[1]).isupper():
        return span
    word = fold(before[1])
    is_ordinary = word in read_everyday_words() or vocabulary.is_wording(word) or word in vocabulary.load().titles
    return span if is_ordinary else span._replace(start=before.start())


def _of_a_name(folded: str) -> list[str]:
    words = re.findall(r"[^\s,]+", folded)
    if len(words) > 1 and vocabulary.key_of(words[0]) in vocabulary.load().titles:
        del words[0]
    parts = name_parts(" ".join(words)) or words
    # Two or three Chinese characters are a whole name.
    rare = [part for part in parts if len(part) >= _SHORTEST_WORD or (len(part) > 1 and part > "\u3400")]
    phrases = [part for part in rare if not vocabulary.is_wording(part)]
    if len(parts) > 1 and not vocabulary.is_wording(folded):
        phrases += [" ".join(words), " ".join([words[-1], *words[:-1]]), " ".join([*words[1:], words[0]])]
    return phrases
