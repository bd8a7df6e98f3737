"""The costly look at one page: OCR, the page model, the contextual recognizers and the pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector
from pdfjob_documents.detect.decide import REMOVE
from pdfjob_documents.detect.recognizers import FORMATS
from pdfjob_documents.locate import cards, questions
from pdfjob_documents.locate.figures import FigureFinder, find_figures
from pdfjob_documents.locate.marks import Mark, Spot
from pdfjob_documents.locate.questions import DrawPage
from pdfjob_documents.locate.recognize import mark_field, recognize
from pdfjob_documents.ocr import ENGINES
from pdfjob_documents.pdf.geometry import Box, bounds, box_area, multiply, overlap, union
from pdfjob_documents.read import layers, ocr_scanner
from pdfjob_documents.read.fields import UNREAD, Form
from pdfjob_documents.read.ocr_scanner import OcrScanner, Scan
from pdfjob_documents.read.page import MOST_WORDS, Page, is_too_crowded, make_pages
from pdfjob_documents.read.rasterize import Raster
from pdfjob_documents.read.text_layer import Layout

#: These find the same in any order of reading, so they need no page model.
_WITHOUT_LABELS = {"ip", "url", "date", "face", "barcode"}
#: A bar code that is drawn and not pictured has at least this many bars or squares.
_FEWEST_BARS = 15
#: A picture that covers this share of its page is a scan. An identity card covers 7% of A4, and most logos under 3%.
_SMALLEST_SCAN = 0.05
#: A path with more points than this may be a pen's.
_MOST_CORNERS_OF_A_FRAME = 8


@dataclass
class Survey:
    read: list[Page] = field(default_factory=list)
    """What OCR read, to be searched for terms once they are all known."""
    marks: list[Mark] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)
    unread: list[Box] = field(default_factory=list)
    """Lines that need a person, unless they are removed anyway."""
    questions: list[tuple[str, Box]] = field(default_factory=list)
    ignored: list[Mark | Spot] = field(default_factory=list)
    """Faces and labelled account numbers that the policy does not ask for."""


class Surveyor:
    def __init__(self, rules: Rules, keep: Sequence[str], *, has_terms: bool, noted: Sequence[str] = ()) -> None:
        """`noted` are the kinds to look for although they are not to be removed."""
        self.detector = Detector(rules, (), keep)
        self.scanner = OcrScanner(ENGINES["finder"])
        self._kinds, self._noted = frozenset(rules.detectors), frozenset(noted) - frozenset(rules.detectors)
        self._reviews_scans = rules.scanned_pages == "Review"
        self.needs_text = bool(self._kinds - {"face", "barcode"} or rules.patterns or has_terms)
        self.begin_file()

    def begin_file(self) -> None:
        self.scanner.begin_file()
        self._figures = FigureFinder(self._kinds | self._noted)

    def survey(self, layout: Layout, number: int, draw_page: DrawPage | None) -> Survey:
        """Survey a page; or, without `draw_page`, something that is no page, such as a glyph of a Type 3 font."""
        survey, scans = Survey(), list[Scan]()
        wants_figures = not {"face", "barcode"}.isdisjoint(self._kinds | self._noted)
        if self.needs_text or wants_figures or self._reviews_scans:
            for raster, picture in self.scanner.draw(layout, images_only=not self.needs_text):
                if self.needs_text:
                    scans.append(self.scanner.read(raster, picture, number))
                    if draw_page and picture is not None:  # Of an image on many pages, one question is enough.
                        survey.unread += questions.find_unread_lines(scans[-1], picture)
                if raster.is_image:
                    survey.spots += self._figures.in_raster(raster, picture)
                survey.questions += self._ask_about(raster, layout)
        if self.needs_text and (lost := ocr_scanner.find_lost_text(layout)):
            survey.questions.append(("its text is in a font that is missing and has no Unicode map", lost))
        survey.read = [page for scan in scans for page in make_pages(scan.words)]
        if draw_page:
            self._look_at_page(layout, scans, cache(draw_page), survey)
        survey.ignored += [spot for spot in survey.spots if spot.kind in self._noted and spot.score >= REMOVE]
        survey.spots = [spot for spot in survey.spots if spot.kind in self._kinds]
        return survey

    def _ask_about(self, raster: Raster, layout: Layout) -> Iterator[tuple[str, Box]]:
        page = layout.content.box
        if self._reviews_scans and raster.is_image and overlap(raster.box, page) > _SMALLEST_SCAN * box_area(page):
            yield "it is a scan, and the policy has scans reviewed", raster.box
        elif raster.is_shrunk and (self.needs_text or self._kinds):
            yield "a picture is too large to read", raster.box

    def _look_at_page(self, layout: Layout, scans: Sequence[Scan], draw_page: DrawPage, survey: Survey) -> None:
        content = layout.content
        # A bar code may also be paths, many small images, or text in a font of bars.
        if "barcode" in self._kinds and (content.runs or len(content.shapes) + len(content.placements) >= _FEWEST_BARS):
            picture, to_view = draw_page()
            for code in find_figures(picture, ["barcode"]):
                survey.spots.append(code._replace(matrix=multiply(code.matrix, to_view)))
        if not (self._kinds | self._noted) - _WITHOUT_LABELS:
            return
        is_vast = len(content.runs) + sum(map(len, layout.texts)) > 8 * MOST_WORDS
        sorted_words = [] if is_vast else layers.sort_into_layers(layout, scans)
        if is_vast or any(map(is_too_crowded, sorted_words)):
            # The formats are still found, since they need no page model.
            if not self._kinds.issubset(FORMATS):
                survey.questions.append(("it has too much text to tell labels from values", content.box))
            return
        has_ink = bool(content.placements) or any(shape.corners > _MOST_CORNERS_OF_A_FRAME for shape in content.shapes)
        for depth, words in enumerate(sorted_words):
            for rank, page in enumerate(make_pages(words)):
                self._look_at_form(Form(page), survey, draw_page if has_ink and depth == rank == 0 else None)

    def _look_at_form(self, form: Form, survey: Survey, draw_page: DrawPage | None) -> None:
        """Run the recognizers on one layer. With `draw_page` it is the main one, whose ink is looked at too."""
        figures = [spot for spot in survey.spots if spot.score >= REMOVE]
        is_card = cards.is_a_card(form, has_face=any(spot.kind == "face" for spot in figures))
        marks = recognize(form, self.detector, self._kinds, is_card)
        survey.marks += marks
        self._note_fields(form, survey)
        if draw_page:
            survey.unread += questions.find_unread_values(form, self._kinds - {"signature"}, draw_page)
        if draw_page and "signature" in self._kinds:
            from pdfjob_documents.locate.signatures import find_signatures

            places = [bounds(spot.matrix) for spot in figures]
            survey.spots += list(find_signatures(form, *draw_page(), marks, places, is_card))

    def _note_fields(self, form: Form, survey: Survey) -> None:
        for each in form.fields:
            if each.kind in self._noted and not each.label.is_weak:
                survey.ignored.append(mark_field(each))
            # It is covered, but nobody can tell where else this name or number stands.
            if each.kind in self._kinds - {"signature"} and each.value.confidence < UNREAD:
                box = union(bounds(word.matrix) for word in each.value.words)
                survey.questions.append((f"writing that cannot be read {each.place} a label for {each.kind}", box))
