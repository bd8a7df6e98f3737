"""Runs a policy's detectors, its patterns and one person's terms over a text."""

import pkgutil
import re
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate

from pdfjob.resources.policy import MODEL_DETECTORS, Rules
from pdfjob_documents.detect.decide import Action, decide
from pdfjob_documents.detect.models import folder
from pdfjob_documents.detect.phrases import Phrases
from pdfjob_documents.detect.recognizers import patterns
from pdfjob_documents.detect.terms import spellings
from pdfjob_documents.detect.text import Span, Text
from pdfjob_documents.detect.views import View, fold

TERM = "term"

# In order of certainty: where two find the same text, the first names it. Each is imported when a policy needs it.
_FORMATS = {
    "email": "recognizers.internet:emails",
    "iban": "recognizers.payment:ibans",
    "card": "recognizers.payment:cards",
    "ssn": "recognizers.identifiers:ssns",
    "mrn": "recognizers.identifiers:mrns",
    "passport": "recognizers.identifiers:passports",
    "ip": "recognizers.internet:ips",
    "url": "recognizers.internet:urls",
    "date": "recognizers.identifiers:dates",
    "phone": "recognizers.phone:phones",
}
_MOST_PASSES = 4
#: Most short texts have too few digits for most formats, and are not searched for them.
_FEWEST_DIGITS = {"iban": 3, "card": 12, "ssn": 9, "mrn": 1, "ip": 1, "date": 1, "phone": 7}
#: Line numbers and the ticks of a chart. One digit to a line may be a number that is written downwards.
_COLUMN = re.compile(r"(?!(?:\d\s*\n\s*)*\d\Z)(?=(?:[^\n]*\n){3})(?:\d\d?\s+)+\d\d?")
_LAYOUT = re.compile(r"[\s-]+")
_EDGES = re.compile(r"\A[\W_]+|(?<![\W_])[\W_]+\Z")


def check_rules(rules: Rules) -> None:
    """Refuse rules that cannot run. Loads no model."""
    for pattern in rules.patterns:
        patterns.compiled(pattern)
    if rules.needs_model:
        folder.check_installed()


def prepare(rules: Rules) -> None:
    """Fetch what the rules need. For the parent of a sandbox, since the child has no network."""
    check_rules(rules)
    if rules.needs_model:
        folder.fetch(rules.model)


def without_model(rules: Rules) -> Rules:
    """The rules that find the same whatever surrounds a text: those by which a result can be judged."""
    return rules.but(detectors=tuple(name for name in rules.detectors if name not in MODEL_DETECTORS))


class Detector:
    """`keep` is exact text that stays whatever finds it; the policy's `allow` yields to terms."""

    def __init__(self, rules: Rules, terms: Sequence[str] = (), keep: Sequence[str] = ()) -> None:
        check_rules(rules)
        self.seconds: dict[str, float] = defaultdict(float)
        self._formats = [(name, _format(name)) for name in _FORMATS if name in rules.detectors]
        self._patterns = [(pattern.name, patterns.compiled(pattern)) for pattern in rules.patterns]
        self._guesses = [name for name in MODEL_DETECTORS if name in rules.detectors]
        self._model = folder.ready_folder(rules.model) if self._guesses else None
        self._terms = _terms(tuple(terms))
        self._allowed, self._kept = _Exact(rules.allow), _Exact(keep)

    def find(self, text: str, *, label: str = "") -> list[Span]:
        """What to remove: in order, and never overlapping. `label` is read as if it stood before the text."""
        given = View(text)
        plain = given.plain()
        folded = plain.lower()
        found = self._allowed.outside([*self._find_formats(folded, label), *self._find_patterns(given, plain)], folded)
        found += self._timed(TERM, TERM, folded, _with_brackets(self._terms.find(folded.text), folded.text))
        found += self._allowed.outside(list(self._guess(Text(given, label, self._model))), folded)
        spans = _merged(self._kept.outside(found, folded), text)
        # Removal brings a label next to the following number, which the verifier would then rightly find.
        for _ in range(_MOST_PASSES):
            if not spans or not self._formats:
                break
            uncovered = list(self._find_formats(given.blanked(span[:2] for span in spans).plain().lower(), label))
            uncovered = self._kept.outside(self._allowed.outside(uncovered, folded), folded)
            if not uncovered:
                break
            spans = _merged(spans + uncovered, text)
        return spans

    def _find_formats(self, folded: View, label: str) -> Iterator[Span]:
        digits = sum(map((label + folded.text).count, "0123456789"))
        for view in {folded: None, folded.unboxed(): None} if self._formats else ():
            for name, finder in self._formats:
                if digits >= _FEWEST_DIGITS.get(name, 0):
                    text = label + view.text
                    ranges = (found for found in finder(text) if not _COLUMN.fullmatch(text, *found))
                    shifted = ((max(0, start - len(label)), end - len(label)) for start, end in ranges)
                    yield from self._timed(name, name, view, shifted if label else ranges)

    def _find_patterns(self, given: View, plain: View) -> Iterator[Span]:
        if not self._patterns:
            return
        views = [given.replaced(_SURROGATE, lambda _: "?"), plain, plain.unboxed(), *plain.unwrapped()]
        for view in {view.text: view for view in reversed(views)}.values():
            for name, regex in self._patterns:
                ranges = (match.span() for match in regex.finditer(view.text))
                yield from self._timed("patterns", name, view, ranges)

    def _guess(self, text: Text) -> Iterator[Span]:
        for name in self._guesses:
            began = time.perf_counter()
            spans = list(pkgutil.resolve_name(f"{__package__}.recognizers.{name}:recognize")(text))
            self.seconds[name] += time.perf_counter() - began
            yield from (span for span in spans if decide(span.score) is Action.REMOVE)

    def _timed(self, account: str, kind: str, view: View, ranges: Iterable[tuple[int, int]]) -> list[Span]:
        began = time.perf_counter()
        spans = [Span(*view.origin(start, end), kind) for start, end in ranges if start < end]
        self.seconds[account] += time.perf_counter() - began
        return spans


_SURROGATE = re.compile("[\ud800-\udfff]")


@cache
def _format(name: str) -> Callable[[str], Iterator[tuple[int, int]]]:
    finder: Callable[[str], Iterator[tuple[int, int]]] = pkgutil.resolve_name(f"{__package__}.{_FORMATS[name]}")
    return finder


@lru_cache(maxsize=2)  # the editor's and the verifier's
def _terms(terms: tuple[str, ...]) -> Phrases:
    return Phrases((spelling for term in terms for spelling in spellings(term)), run_on=True)


def _with_brackets(ranges: Iterable[tuple[int, int]], text: str) -> Iterator[tuple[int, int]]:
    """A term matches from its first digit, which would leave a telephone number's + or ( behind."""
    for start, end in ranges:
        before = text[start - 1 : start]
        yield start - (text[start].isdigit() and (before == "+" or (before == "(" and ")" in text[start:end]))), end


class _Exact:
    """Text that stays: the same but for case, accents and layout."""

    def __init__(self, texts: Sequence[str]) -> None:
        folded = [fold(text) for text in texts]
        self._phrases = Phrases(folded)
        self._spelt = {_LAYOUT.sub("", _EDGES.sub("", text)) for text in folded}

    def outside(self, spans: list[Span], folded: View) -> list[Span]:
        if not spans or not self._spelt:
            return spans
        text, starts, ends = folded.text, [], []
        for start, end in self._phrases.find(text):
            if _LAYOUT.sub("", text[start:end]) in self._spelt:
                while start and text[start - 1] in "+(":
                    start -= 1
                start, end = folded.origin(start, end + text.startswith(("/", ")"), end))
                starts.append(start)
                ends.append(end)
        reach = [0, *accumulate(ends, max)]
        return [span for span in spans if reach[bisect_right(starts, span.start)] < span.end]


def _merged(spans: list[Span], text: str) -> list[Span]:
    merged: list[Span] = []
    for start, end, kind, score, reason in sorted(spans, key=lambda span: (span.start, -span.end)):
        while end < len(text) and "\u0300" <= text[end] <= "\u036f":  # the last letter's accent
            end += 1
        if merged and start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(end, merged[-1].end))
        else:
            merged.append(Span(start, end, kind, score, reason))
    return merged
