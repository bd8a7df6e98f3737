"""Finds personal data in words that OCR may have misread.

The policy's own detectors run on the words as read, and again with the usual slips mended. Since one wrong digit
fails a checksum, an identifier's shape is then enough, and a term may be a few letters off.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import TERM, Detector, Span
from pdfjob_documents.detect.terms import spellings
from pdfjob_documents.detect.views import fold
from pdfjob_documents.ocr.passes import Passage
from pdfjob_documents.ocr.tesseract import Word
from pdfjob_documents.pdf.geometry import Area, Box, grown, multiply, onto, union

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
_CERTAIN = 90


class FuzzyMatcher:
    def __init__(self, rules: Rules, terms: Sequence[str], detector: Detector) -> None:
        self._detector = detector
        self._shapes = {kind: re.compile("|".join(shape)) for kind, shape in _SHAPES.items() if kind in rules.detectors}
        self._allowed = [_key(text) for text in rules.allow]
        self._terms = terms
        self._keys: dict[str, bool] | None = None

    def areas(self, passage: Passage) -> Iterator[tuple[Area, str]]:
        """In the picture's pixels, each with the text that was read there."""
        found: dict[frozenset[Word], str] = {}
        for lines in _orders(passage.words):
            words = [word for line in lines for word in line]
            text = "\n".join(" ".join(word.text for word in line) for line in lines)
            starts = [0, *accumulate(len(word.text) + 1 for word in words)]
            for start, end, kind, *_ in self._spans(text):
                found.setdefault(
                    frozenset(words[bisect_right(starts, start) - 1 : bisect_right(starts, end - 1)]), kind
                )
            for first, last in self._near_terms(words):
                found.setdefault(frozenset(words[first:last]), TERM)
        for group, kind in found.items():
            if not any(group < other for other in found):
                for row in _rows(sorted(group)):
                    for box in _boxes(row):
                        yield Area(multiply(onto(box), passage.matrix), kind), " ".join(word.text for word in row)

    def _spans(self, text: str) -> Iterator[Span]:
        yield from self._detector.find(text)
        mended = _NUMBER_LIKE.sub(_mended, text)
        guesses = self._detector.find(mended) if mended != text else []
        for kind, shape in self._shapes.items():
            for view in {text: None, mended: None}:
                guesses += [Span(*m.span(), kind) for m in shape.finditer(view)]
        for span in guesses:
            key = _key(text[span.start : span.end])
            if span.kind == TERM or key not in self._allowed:
                yield span

    def _near_terms(self, words: list[Word]) -> Iterator[tuple[int, int]]:
        if self._keys is None:
            forms = {spelling for term in self._terms for spelling in spellings(term)}
            self._keys = {key: form.isalpha() for form in sorted(forms) if len(key := _key(form)) >= 4}
        keys = [_key(word.text) for word in words]
        whole, starts = "".join(keys), [0, *accumulate(map(len, keys))]
        for term, is_one_word in self._keys.items():
            errors = 0 if len(term) < 5 else 1 if len(term) < 9 else len(term) // 5 + (not is_one_word)
            for first in _candidates(term, errors, whole, starts):
                for last in range(first + 1, min(first + len(term), len(words)) + 1):
                    seen = whole[starts[first] : starts[last]]
                    if len(seen) > len(term) + errors or (is_one_word and last - first > 2):
                        break
                    is_certain = all(word.confidence >= _CERTAIN for word in words[first:last])
                    allowed = (0 if last - first == 1 else -1) if is_one_word and is_certain else errors
                    if keys[first] and keys[last - 1] and _distance(term, seen, errors) <= allowed:
                        yield first, last
                        break


def _mended(match: re.Match[str]) -> str:
    token = match[0]
    is_number = sum(map(str.isdigit, token)) >= max(sum(map(str.isalpha, token)), 1)
    return (
        token[:-1].translate(_AS_DIGITS) + (token[-1] if token[-1] in ",:" else token[-1].translate(_AS_DIGITS))
        if is_number
        else token
    )


def _key(text: str) -> str:
    """Letters and digits, with those that OCR confuses made the same."""
    plain = fold(text).replace("rn", "m").replace("vv", "w").translate(_ALIKE)
    return "".join(filter(str.isalnum, plain))


def _candidates(term: str, errors: int, whole: str, starts: list[int]) -> list[int]:
    """The words at which a match could begin. Of errors + 1 parts of the term, one must be there unharmed."""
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


def _orders(words: list[Word]) -> list[list[list[Word]]]:
    """Tesseract's lines, which follow columns, and the rows that run across them."""
    lines = [list(line) for _, line in groupby(words, lambda word: word.line)]
    return [lines] if (rows := _rows(words)) == lines else [lines, rows]


def _rows(words: list[Word]) -> list[list[Word]]:
    rows: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.box[1] + word.box[3]):
        if rows and (word.box[1] + word.box[3]) / 2 < rows[-1][0].box[3]:
            rows[-1].append(word)
        else:
            rows.append([word])
    return [sorted(row, key=lambda word: word.box) for row in rows]


def _boxes(row: list[Word]) -> list[Box]:
    """One for each run of neighbouring words, with a margin for the ink that Tesseract leaves out of its boxes."""
    boxes = [row[0].box]
    for word in row[1:]:
        is_near = word.box[0] - boxes[-1][2] < 3 * (word.box[3] - word.box[1])
        boxes[-1:] = [union([boxes[-1], word.box])] if is_near else [boxes[-1], word.box]
    return [grown(box, 2 + 0.1 * (box[3] - box[1])) for box in boxes]
