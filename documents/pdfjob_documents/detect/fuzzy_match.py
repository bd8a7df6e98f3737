"""Finds personal data in words that OCR may have misread.

The policy's own detectors run on the words as read, and again with the usual slips mended. Since one wrong digit
fails a checksum, an identifier's shape is then enough, and a term may be a few letters off.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, takewhile
from typing import NamedTuple

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect.detector import TERM, Detector
from pdfjob_documents.detect.lookalikes import is_a_file_or_package, mask_numbers
from pdfjob_documents.detect.spread import Known
from pdfjob_documents.detect.terms import list_spellings
from pdfjob_documents.detect.text import Span
from pdfjob_documents.detect.views import fold

_AS_DIGITS = str.maketrans("OoQDlI|i!]SsBZzGbgqAT$§—–~_=,:", "00001111115582266994755-----..")
_NUMBER_LIKE = re.compile(r"(?<![^\W_])(?=[^\s]{0,3}\d)[-\dOoQDlI|i!\]SsBZzGbgqAT$§—–~_=,:.]{2,}(?![^\W_])")
_ALIKE = str.maketrans("01li|!5$8294cu", "oiiiiissbzgaev")
_SHAPES = {
    "email": (
        r"(?<![\w.+%-])[\w.+%-]{2,}(?:(?<=[._]) [\w.+-]+)? ?[@©®] ?[\w-]{2,}(?:(?:[.,]| \.) ?[a-zA-Z\d-]{2,})+",
        r"(?<![\w.+%-])[\w.+%-]{2,}@[\w.-]{4,}",
        r"(?<![\w.+/-])(?!www)[\w.+-]+[a-z\d][GQ&€][a-z]{3,}\.(?:com|org|net)\b",
    ),
    "ssn": (
        r"(?<![\d-])\d{3} ?[-.] ?\d{2} ?[-.] ?\d{3,5}(?![\d-])",
        r"(?<![\d-])\d{3}(?:-\d{6}| \d\d[- ]\d{4}|-\d\d \d{4})(?![\d-])",
    ),
    "card": (
        r"(?<!\d)[2-6]\d{3}(?:[ .-]{1,2}\d{3,5}){3}(?!\d)",
        r"(?<!\d)(?:3\d{3}[ -]\d{6}[ -]\d{5}|[2-6]\d{3}(?:[ .-]?\d{4}){3})(?!\d)",
    ),
    "phone": (
        r"[({\[]\d{3}[)}\]] ?\d{3} ?[-. ] ?\d{3,4}(?!\d)",
        r"(?<![\d-])\d{3}[-.)] ?\d{3}[-.] ?\d{4}(?![\d-])",
        r"\+\d[\d ().-]{7,18}\d",
    ),
    "iban": (r"\b[A-Z]{2}[\dOIl]{2}(?: ?[A-Z\d]{4})(?: ?[\dOIl]{4}){2,6}(?: ?[\dOIl]{1,3})?\b",),
}
#: From this confidence on, a word that differs from a one-word term is another word.
_CERTAIN = 0.95
#: A shorter phrase that only a guess gave is too like other words to be matched loosely.
_SHORTEST_LOOSE_GUESS = 8
_NEAR_MISS = 0.7


class ReadWord(NamedTuple):
    """A word's place in the text, and how sure OCR is of it."""

    start: int
    end: int
    confidence: float


class _Phrase(NamedTuple):
    kind: str
    is_cautious: bool
    """It differs from a word that was read with certainty, if it is not that very word."""
    is_one_word: bool


class FuzzyMatcher:
    def __init__(self, rules: Rules, terms: Sequence[str], keep: Sequence[str], known: Collection[Known]) -> None:
        self.detector = Detector(rules, terms, keep, known)
        self._shapes = {kind: re.compile("|".join(shape)) for kind, shape in _SHAPES.items() if kind in rules.detectors}
        self._allowed = [_key(text) for text in rules.allow]
        self._terms, self._known = terms, known

    def find(self, text: str, words: Sequence[ReadWord]) -> Iterator[Span]:
        """Find what the text holds as it was read, and what it may hold if it was misread. Spans may overlap."""
        yield from self.detector.find(text)
        mended = _NUMBER_LIKE.sub(_mended, text)
        guesses = self.detector.find(mended) if mended != text else []
        masked = mask_numbers(text)
        for kind, shape in self._shapes.items():
            for view in {masked: None, _NUMBER_LIKE.sub(_mended, masked): None}:
                guesses += [Span(*match.span(), kind, _NEAR_MISS, "its shape") for match in shape.finditer(view)]
        # A telephone number has no check digit, so any code passes for one once its letters are taken for digits.
        guesses = [span for span in guesses if span.kind != "phone" or not _has_certain_letters(text, span, words)]
        # A price such as "kWh @ $0.07" has the shape of an email.
        guesses = [span for span in guesses if span.kind != "email" or _has_a_domain(text[span.start : span.end])]
        for span in (*guesses, *self._find_near_misses(text, words)):
            if span.kind == TERM or _key(text[span.start : span.end]) not in self._allowed:
                yield span

    @cached_property
    def _phrases(self) -> dict[str, _Phrase]:
        guessed = {
            key: _Phrase(kind, True, "_" not in phrase)
            for kind, phrase in sorted(self._known)
            if len(key := _key(phrase)) >= _SHORTEST_LOOSE_GUESS
        }
        forms = sorted({spelling for term in self._terms for spelling in list_spellings(term)})
        given = {key: _Phrase(TERM, form.isalpha(), form.isalpha()) for form in forms if len(key := _key(form)) >= 4}
        return guessed | given

    def _find_near_misses(self, text: str, words: Sequence[ReadWord]) -> Iterator[Span]:
        keys = [_key(text[word.start : word.end]) for word in words] if self._phrases else []
        whole, starts = "".join(keys), [0, *accumulate(map(len, keys))]
        for term, (kind, is_cautious, is_one_word) in self._phrases.items():
            errors = 0 if len(term) < 5 else 1 if len(term) < 9 else len(term) // 5 + (not is_cautious)
            for first in _find_candidates(term, errors, whole, starts):
                for last in range(first + 1, min(first + len(term), len(words)) + 1):
                    seen = whole[starts[first] : starts[last]]
                    if len(seen) > len(term) + errors or (is_one_word and last - first > 2):
                        break
                    is_certain = all(word.confidence >= _CERTAIN for word in words[first:last])
                    allowed = (0 if last - first == 1 else -1) if is_cautious and is_certain else errors
                    if not keys[first] or not keys[last - 1] or (distance := _distance(term, seen, errors)) > allowed:
                        continue
                    # A speck before the term would pass for a misread letter of it.
                    span = Span(words[first].start, words[last - 1].end, kind, _NEAR_MISS, "a term, misread")
                    is_whole = distance <= _distance(term, seen[len(keys[first]) :], errors)
                    if is_whole and not (distance == 0 and self.detector.is_an_ordinary_word(text, span)):
                        yield span
                    break


def _has_a_domain(email: str) -> bool:
    domain = email.rpartition("@")[2]
    return sum(map(str.isalpha, domain)) >= 3 and not is_a_file_or_package(domain.lower().rstrip("."))


def _has_certain_letters(text: str, span: Span, words: Sequence[ReadWord]) -> bool:
    first = bisect_right(words, span.start, key=lambda word: word.end)
    inside = takewhile(lambda word: word.start < span.end, islice(words, first, None))
    letters = (text[max(word.start, span.start) : word.end] for word in inside if word.confidence >= _CERTAIN)
    return len(re.findall("[A-Za-z]", "".join(letters))) > 1


def _mended(match: re.Match[str]) -> str:
    token = match[0]
    is_number = sum(map(str.isdigit, token)) >= max(sum(map(str.isalpha, token)), 1)
    return (
        token[:-1].translate(_AS_DIGITS) + (token[-1] if token[-1] in ",:" else token[-1].translate(_AS_DIGITS))
        if is_number
        else token
    )


def _key(text: str) -> str:
    """Reduce text to letters and digits, with those that OCR confuses made the same."""
    plain = fold(text).replace("rn", "m").replace("vv", "w").translate(_ALIKE)
    return "".join(filter(str.isalnum, plain))


def _find_candidates(term: str, errors: int, whole: str, starts: list[int]) -> list[int]:
    """List the words at which a match could begin. Of errors + 1 parts of the term, one must be there unharmed."""
    found: set[int] = set()
    size = len(term) // (errors + 1)
    for offset in range(0, size * (errors + 1), size):
        at = -1
        while (at := whole.find(term[offset : offset + size], at + 1)) >= 0:
            found.update(
                range(bisect_right(starts, at - offset - errors - 1), bisect_right(starts, at - offset + errors))
            )
    return sorted(found)


def _distance(one: str, other: str, most: int) -> int:
    if abs(len(one) - len(other)) > most:
        return most + 1
    row = list(range(len(other) + 1))
    for i, a in enumerate(one, 1):
        above, row = row, [i]
        for j, b in enumerate(other):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]
