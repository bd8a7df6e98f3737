"""Finds any of many phrases as whole words, at a cost that hardly depends on how many there are.

A phrase is known by its key: its letters and digits alone. A run of a text's words matches when they join to a key,
so spacing, punctuation and line wraps hide nothing, and no match begins or ends inside a word. Only a long phrase
of several words can be found run together with others, as in a file's name. A long identifier is found
inside a longer one.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress, count

from pdfjob_documents.detect.views import UNSPACED, fold

_WORD = re.compile(rf"([^\W\d_{UNSPACED}]+|\d+|[{UNSPACED}])")
_ASCII_WORD = re.compile(r"([A-Za-z]+|[0-9]+)")  # The same words, found sooner.
#: The beginnings of keys are kept in a set up to this length. Longer ones are looked up by bisection.
_HEAD = 6
# A key this long does not turn up by chance in neighbouring words, as "ina" does in "in a".
_DISTINCTIVE = 8
# Nor does one this long inside another word.
_RUN_ON = 10
#: An identifier has this many digits. If it is also distinctive, it is found inside a longer one.
_IDENTIFIER_DIGITS = 6
_CODE = re.compile(r"(?<![a-z0-9])[a-z]*+[0-9][a-z0-9]*+(?:[-./ ]?\r?\n?[a-z]{0,4}[0-9][a-z0-9]*+)*+")


def words(folded: str) -> list[str]:
    """Split folded text into runs of letters, runs of digits, and single characters of scripts without spaces."""
    return _WORD.findall(folded)


def occurs(phrase: str, text: str) -> bool:
    """Tell whether the whole phrase is in the text, whatever their case, accents and layout."""
    return any(Phrases([fold(phrase)]).find(fold(text)))


class Phrases:
    def __init__(self, folded: Iterable[str], *, run_on: bool = False) -> None:
        self._breaks: dict[str, set[int]] = {}
        for phrase in folded:
            if parts := words(phrase):
                self._breaks.setdefault("".join(parts), set()).update(accumulate(map(len, parts)))
        self._keys = sorted(self._breaks)
        self._heads = {head for start in {key[:_HEAD] for key in self._keys} for head in accumulate(start)}
        self._run_on: dict[str, list[str]] = {}
        self._identifiers: dict[str, list[str]] = {}
        for key, breaks in self._breaks.items():
            if run_on and len(key) >= _DISTINCTIVE and sum(map(str.isdigit, key)) >= _IDENTIFIER_DIGITS:
                self._identifiers.setdefault(key[:_DISTINCTIVE], []).append(key)
            if run_on and len(key) >= _RUN_ON and len(breaks) > 1 and key.isalpha():
                self._run_on.setdefault(key[:_RUN_ON], []).append(key)

    def find(self, folded: str) -> Iterator[tuple[int, int]]:
        """Yield the range of each phrase in folded text. Ranges may overlap."""
        if not self._keys:
            return
        pieces = (_ASCII_WORD if folded.isascii() else _WORD).split(folded)  # gap, word, gap, ..., word, gap
        heads, keys, ends = self._heads, self._breaks, None
        found = [*pieces[1::2], ""]
        distinct = set(found)
        starts = {word for word in distinct if word[:_HEAD] in heads}
        if self._run_on:
            yield from self._find_inside([word for word in distinct if len(word) > _RUN_ON], folded)
        if self._identifiers:
            yield from self._find_in_codes(folded)
        # With many phrases most short words begin one, so the next word is asked too.
        firsts = [
            2 * index + 1
            for index in compress(count(), map(starts.__contains__, found))
            if (found[index] + found[index + 1])[:_HEAD] in heads or found[index] in keys
        ]
        for first in firsts:
            key, last = pieces[first], first
            while key in heads if len(key) <= _HEAD else self._begins_a_key(key):
                if key in self._breaks and self._reads_as(key, pieces[first : last + 1]):
                    ends = ends or list(accumulate(map(len, pieces)))
                    if pieces[last + 1 : last + 3] != ["'", "t"]:  # "Don" is not in "don't"
                        yield ends[first - 1], ends[last]
                last += 2
                if last >= len(pieces):
                    break
                key += pieces[last]

    def _find_inside(self, long_words: list[str], folded: str) -> Iterator[tuple[int, int]]:
        """Find the long phrases that are run together with other letters in these words."""
        keys = {
            key
            for word in long_words
            for start in range(len(word) - _RUN_ON + 1)
            for key in self._run_on.get(word[start : start + _RUN_ON], ())
            if word.startswith(key, start)
        }
        return (match.span() for key in sorted(keys) for match in re.finditer(re.escape(key), folded))

    def _find_in_codes(self, folded: str) -> Iterator[tuple[int, int]]:
        """Find the long identifiers that are part of longer ones, as an account's number is of its IBAN."""
        for code in _CODE.finditer(folded):
            if len(code[0]) <= _DISTINCTIVE:
                continue
            places = [place for place, sign in enumerate(code[0], code.start()) if sign.isalnum()]
            signs = "".join(folded[place] for place in places)
            for start in range(len(signs) - _DISTINCTIVE + 1):
                for key in self._identifiers.get(signs[start : start + _DISTINCTIVE], ()):
                    if signs.startswith(key, start):
                        yield places[start], places[start + len(key) - 1] + 1

    def _begins_a_key(self, start: str) -> bool:
        index = bisect_left(self._keys, start)
        return index < len(self._keys) and self._keys[index].startswith(start)

    def _reads_as(self, key: str, pieces: list[str]) -> bool:
        """Tell whether the gaps between these words are the phrase's own, or come from layout."""
        parts, gaps = pieces[::2], pieces[1::2]
        if len(key) >= _DISTINCTIVE:
            return True
        is_letter_by_letter = len(parts) == len(key) > 2
        if is_letter_by_letter and not "".join(gaps).strip("| \t\r\n"):
            return True
        return all(
            not gap or length in self._breaks[key] or (gap[0] == "-" and gap[1:].isspace())
            for length, gap in zip(accumulate(map(len, parts)), gaps, strict=False)
        )
