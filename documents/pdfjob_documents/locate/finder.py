"""Says what to remove from each page of a job, and what to ask a person.

A page is surveyed once, however often it is edited. What the surveys are sure of then spreads, and each edit searches
every page for that too, beside the terms, the patterns and the formats.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector, Span, context_free
from pdfjob_documents.detect.decide import Action, decide
from pdfjob_documents.detect.fuzzy_match import FuzzyMatcher
from pdfjob_documents.detect.recognizers import CONTEXTUAL
from pdfjob_documents.detect.spread import Known, derive_known
from pdfjob_documents.locate import search
from pdfjob_documents.locate.covered import Covered
from pdfjob_documents.locate.marks import FIGURES, Mark, Spot, cover, pull_back
from pdfjob_documents.locate.questions import DrawPage
from pdfjob_documents.locate.survey import Survey, Surveyor
from pdfjob_documents.locate.wrapped_emails import find_wrapped_emails
from pdfjob_documents.pdf.geometry import Area, Box, bounds, box_area, corners, multiply, overlap, rounded, union
from pdfjob_documents.read.page import Page
from pdfjob_documents.read.text_layer import Hit, Layout
from pdfjob_documents.work import Doubt, Finding

#: A question about a place is settled when this share of it is removed.
_SETTLED = 0.6
UNREAD_PRINT = "writing that OCR cannot make out"


@dataclass
class Decision:
    """What is to happen to one page."""

    hits: list[Hit] = field(default_factory=list)
    """Glyphs to remove."""
    spots: list[Spot] = field(default_factory=list)
    """Places to clear of everything."""
    covered: Covered = field(default_factory=Covered)
    """What the uploader blacked out."""
    questions: list[Doubt] = field(default_factory=list)
    ignored: list[Finding] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    """The words behind the hits and spots that the page model gave."""
    read: list[Page] = field(default_factory=list)
    """All that OCR read."""


class Finder:
    def __init__(
        self, rules: Rules, terms: Sequence[str], keep: Sequence[str] = (), *, noted: Sequence[str] = ()
    ) -> None:
        self._rules, self._terms, self._keep = rules, terms, keep
        self.surveyor = Surveyor(rules, keep, has_terms=bool(terms), noted=noted)
        self.scanner, self.reads_text = self.surveyor.scanner, self.surveyor.needs_text
        self.surveys: dict[int, Survey] = {}
        self.matcher = FuzzyMatcher(context_free(rules), terms, keep, ())
        #: Whether a finding on one page may concern another, so that every page is surveyed before any is edited.
        self.spreads = any(name in CONTEXTUAL or name == "passport" for name in rules.detectors)

    @property
    def detector(self) -> Detector:
        """Finds what needs no context, and so is also the verifier's measure."""
        return self.matcher.detector

    @property
    def seconds(self) -> dict[str, float]:
        return {**self.surveyor.detector.seconds, **self.detector.seconds}

    def begin_file(self) -> None:
        self.surveyor.begin_file()

    def survey(self, layout: Layout, number: int, draw_page: DrawPage) -> Survey:
        if number not in self.surveys:
            self.surveys[number] = self.surveyor.survey(layout, number, draw_page)
        return self.surveys[number]

    def forget(self, is_harmless: Callable[[str], bool]) -> None:
        """Drop what the surveys found by its context, where its text is harmless."""
        for survey in self.surveys.values():
            survey.marks = [mark for mark in survey.marks if not is_harmless(mark.value.text)]

    def spread(self) -> None:
        """From now on, look everywhere for what the surveys are sure of."""
        known: set[Known] = set()
        for mark in (mark for survey in self.surveys.values() for mark in survey.marks):
            known |= derive_known(mark.kind, mark.value.text, min(mark.score, mark.value.confidence))
        self.matcher = FuzzyMatcher(context_free(self._rules), self._terms, self._keep, known)

    def list_surveyed(self) -> Iterator[Doubt]:
        """Yield what the surveys found and asked, for a file that is checked and not edited."""
        for number, survey in self.surveys.items():
            found: list[Mark | Spot] = [*survey.marks, *survey.spots]
            for each in found:
                if decide(each.score) is Action.REMOVE:
                    yield Doubt(number, each.kind, rounded(_box(each)), is_leak=True)
            yield from (Doubt(number, why, rounded(box)) for why, box in survey.questions)
            yield from (Doubt(number, UNREAD_PRINT, rounded(box)) for box in survey.unread)

    def decide(self, layout: Layout, number: int, draw_page: DrawPage | None, shares: Sequence[Span] = ()) -> Decision:
        """Decide on a page, or without `draw_page` on a glyph of it. `shares` run on from or to another page."""
        survey = self.survey(layout, number, draw_page) if draw_page else self.surveyor.survey(layout, number, None)
        marks = [mark for page in survey.read for mark in search.search(page, self.matcher)] + survey.marks
        marks += [mark for page in survey.read for mark in find_wrapped_emails(page, self.detector)]
        marks.sort(key=lambda mark: -mark.score)  # Of two findings in one place, the first gives the reason.
        decision = Decision(hits=list(layout.find_hits(self.detector, shares)))
        removed = [mark for mark in marks if decide(mark.score) is Action.REMOVE]
        decision.marks, decision.read = removed, survey.read
        for mark in removed:
            words = mark.value.words
            if parts := [twin for word in words if word.part for twin in layout.with_twins(word.part)]:
                decision.hits.append(Hit(mark.kind, parts, mark.score, mark.reason))
        spots = [spot for spot in survey.spots if decide(spot.score) is Action.REMOVE]
        for mark in removed:
            boxes = cover([word for word in mark.value.words if not word.part])
            spots += [Spot(mark.kind, matrix, mark.score, mark.reason) for matrix in boxes]
        decision.spots = [_spare_neighbours(spot, survey.read) for spot in without_repeats(spots)]

        gone = [bounds(spot.matrix) for spot in decision.spots]
        gone += [bounds(word.matrix) for mark in removed for word in mark.value.words if word.part]
        found: list[Mark | Spot] = [*marks, *survey.spots]
        unsure = [each for each in found if decide(each.score) is Action.ASK]
        open_places = [(f"what may be a {each.kind}", _box(each)) for each in unsure]
        open_places += [(UNREAD_PRINT, box) for box in survey.unread]
        asked = survey.questions + [(why, box) for why, box in open_places if not _is_settled(box, gone)]
        decision.questions = [Doubt(number, why, rounded(box)) for why, box in asked]
        left_in = [each for each in survey.ignored if not _is_settled(_box(each), gone)]
        decision.ignored = [
            Finding(number, each.kind, rounded(_box(each)), each.score, each.reason) for each in left_in
        ]
        return decision


def without_repeats(spots: Iterable[Spot]) -> list[Spot]:
    """Drop each place that lies within another. Of equal ones, the first stays."""
    kept: list[tuple[Spot, Box]] = []
    for spot in sorted(spots, key=lambda spot: -round(box_area(bounds(spot.matrix)), 1)):
        box = bounds(spot.matrix)
        around = (other for other, its_box in kept if overlap(box, its_box))
        if not any(all(Area(other.matrix, "").holds(corners(spot.matrix), slack=0.5)) for other in around):
            kept.append((spot, box))
    return [spot for spot, _ in sorted(kept, key=lambda each: (each[1][1], each[1][0]))]


def _spare_neighbours(spot: Spot, pages: Sequence[Page]) -> Spot:
    if spot.kind in FIGURES:
        return spot
    lines = (line for page in pages for line in page.lines_in(bounds(multiply(spot.matrix, page.to_upright))))
    return spot._replace(matrix=pull_back(spot.matrix, (word for line in lines for word in line.words)))


def _box(found: Mark | Spot) -> Box:
    return bounds(found.matrix) if isinstance(found, Spot) else union(bounds(word.matrix) for word in found.value.words)


def _is_settled(box: Box, gone: Sequence[Box]) -> bool:
    return sum(overlap(box, other) for other in gone) >= _SETTLED * box_area(box)
