"""Runs a pattern over lines: `.`, `^` and `$` keep to a line, and yet an identifier that wraps is found.

The lines are searched as they are, and then joined. A match across a line end counts only if it is a wrapped value,
and not a wildcard that ran on for want of a line end.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pdfjob_documents.detect.text import Text
from pdfjob_documents.detect.views import View

Range = tuple[int, int]

_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_END = re.compile(r"[ \t]{0,4}\r\n?|[ \t]{1,4}\n")
_ANCHOR = re.compile(r"(?<![\\\[])[$^]")
#: A pattern that also takes one of these takes any words.
_MORE_WORDS = (" a a a", " Aa Aa Aa", " A A A")
#: A wrapped value has at most this many words, and at most the second number beyond what matches on one line.
_MOST_WORDS, _MOST_FURTHER_WORDS = 12, 3


def is_anchored(regex: str) -> bool:
    """Tell whether a pattern asks for the start or the end of a line."""
    return bool(_ANCHOR.search(regex))


class Lines:
    """One text, spelt in each way in which patterns are tried on it."""

    def __init__(self, text: Text) -> None:
        self._given = text.given.text
        views = [text.given.replaced(_SURROGATE, lambda _: "?"), *text.readings, text.plain.unboxed()]
        distinct = {view.text: view for view in reversed(views)}.values()
        self._as_they_are = [_with_plain_line_ends(view) for view in distinct]
        self._plain = text.plain
        self._joined = [view for view in text.plain.unwrapped() if view is not text.plain]

    @cached_property
    def _joined_in_pairs(self) -> list[View]:
        return [*self._plain.unwrapped(only=0), *self._plain.unwrapped(only=1)]

    def find(self, regex: Any, *, anchored: bool) -> list[Range]:
        """List the ranges that a compiled pattern matches. They may overlap."""
        within = sorted({place for view in self._as_they_are for place, _ in _search(regex, view)})
        if not self._joined:
            return within
        found, runs_on = set(within), anchored
        for place, matched in self._find_across(regex, self._joined):
            if not _takes_any_words(regex, matched) and self._is_a_wrapped_value(place, within):
                found.add(place)
            else:
                runs_on = True
        # A match that ran on has hidden those after it. With only two lines joined, none runs far.
        for place, matched in self._find_across(regex, self._joined_in_pairs) if runs_on else ():
            is_new = not _list_overlaps(place, within)
            if is_new or (
                not anchored and not _takes_any_words(regex, matched) and self._is_a_wrapped_value(place, within)
            ):
                found.add(place)
        return sorted(found)

    def _find_across(self, regex: Any, views: list[View]) -> Iterator[tuple[Range, str]]:
        for view in views:
            for (start, end), matched in _search(regex, view):
                if (
                    "\n" in self._given[start:end]
                    or "\r" in self._given[start:end]
                    or not self._given[start:end].isprintable()
                ):
                    yield (start, end), matched

    def _is_a_wrapped_value(self, place: Range, within: list[Range]) -> bool:
        start, end = place
        overlaps = _list_overlaps(place, within)
        if not overlaps:
            return len(self._given[start:end].split()) <= _MOST_WORDS
        first = self._given[slice(*overlaps[0])]
        further = f"{self._given[start : overlaps[0][0]]} {self._given[overlaps[0][1] : end]}".split()
        # "ID-4471" is whole, and "Thanks" on the next line is no part of it.
        is_a_word = first[-1].isdigit() and len(further) == 1 and further[0].isalpha() and not further[0].isupper()
        return len(further) <= _MOST_FURTHER_WORDS and not is_a_word


def _with_plain_line_ends(view: View) -> View:
    """End each line with a bare line feed, which alone is a line's end to RE2."""
    is_plain = not any(end in view.text for end in ("\r", " \n", "\t\n"))
    return view if is_plain else view.replaced(_LINE_END, lambda _: "\n")


def _search(regex: Any, view: View) -> Iterator[tuple[Range, str]]:
    return ((view.origin(*match.span()), match[0]) for match in regex.finditer(view.text) if match[0])


def _takes_any_words(regex: Any, matched: str) -> bool:
    """Tell whether a pattern would take more words here. A match is cut short too, in case a count limits it."""
    stems = matched, matched[: -len(_MORE_WORDS[0])]
    return any(regex.fullmatch(stem + words) for stem in stems for words in _MORE_WORDS)


def _list_overlaps(place: Range, within: list[Range]) -> list[Range]:
    first = max(bisect_right(within, place) - 2, 0)
    last = bisect_right(within, (place[1], 0))
    return [(start, end) for start, end in within[first:last] if end > place[0]]
