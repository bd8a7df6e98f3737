"""Signatures: a pen's ink beside a signature label, over a rule, after a closing, by a name or a date, or on a card."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from pdfjob_documents.detect import values, vocabulary
from pdfjob_documents.locate.marks import Mark, Spot
from pdfjob_documents.ocr.engine import Picture
from pdfjob_documents.pdf.geometry import (
    Box,
    Matrix,
    bounds,
    box_area,
    grown,
    intersects,
    inverse,
    multiply,
    onto,
    overlap,
    union,
)
from pdfjob_documents.read.fields import Form
from pdfjob_documents.read.labels import Label
from pdfjob_documents.read.page import Line, Passage, Word
from pdfjob_documents.vision import ink

#: OCR is at least this sure of print, and of handwriting that is plain enough to be judged as text.
_READ = 0.93
#: Handwriting that is read less surely than this may be a signature wherever it stands.
_LEGIBLE = 0.8
#: Where a signature may lie, in heights of its label or closing: to the left, above, to the right and below.
_AROUND_A_LABEL, _AFTER_A_CLOSING, _AROUND_A_NAME = (3, 4.5, 22, 4.5), (3, 0, 16, 7), (2, 4, 4, 4)
#: A signature is at least this many heights of the print wide. A tick or a ring around an answer is less.
_NARROWEST = 2.5
#: Writing of this many heights of a page's print is larger than any value that is filled in.
_TALL = 2
_LIKELY, _POSSIBLE = 0.75, 0.55


def find_signatures(
    form: Form, picture: Picture, to_view: Matrix, marks: Sequence[Mark], portraits: Sequence[Box], is_card: bool
) -> Iterator[Spot]:
    """Find the signatures in a picture of the whole page. `marks` are its other findings, `portraits` in view space."""
    page = form.page
    back = inverse(page.to_upright)
    labelled = [_zone(form.box_of_label(line, label), _AROUND_A_LABEL) for line, label in _signature_labels(form)]
    closings = [_zone(line.box, _AFTER_A_CLOSING) for line in page.lines if _is_a_closing(line)]
    near_words = [_zone(page.box_of(mark.value), _AROUND_A_NAME) for mark in marks if mark.kind == "person"]
    # People sign under the place and the date.
    near_words += [
        _zone(line.box, _AROUND_A_NAME) for line in page.lines if values.DATE.search(values.fold_in_place(line.text))
    ]
    others = {word for field in form.fields if field.kind != "signature" for word in field.value.words}
    under_the_letterhead = page.lines[len(page.lines) // 3].bottom
    if is_card:
        yield from _find_large_script(form)
    for box, is_on_a_rule in _find_scribbles(form, picture, to_view):
        width, height = box[2] - box[0], box[3] - box[1]
        in_view = bounds(back, box)
        if width < _NARROWEST * page.height or any(
            overlap(in_view, each) > 0.3 * box_area(in_view) for each in portraits
        ):
            continue
        words = _words_under(form, box)
        # A form that is filled in by hand is all ink. What was read there is judged as text.
        is_read = bool(words) and all(word.confidence >= _READ or word in others for word in words)
        is_a_scrawl = not is_read and (
            Passage((" ", word) for word in words).confidence < _LEGIBLE or _is_a_name(words)
        )
        is_wide = width > 1.3 * height
        if any(intersects(box, zone) for zone in labelled) and not (is_read and not _is_a_name(words)):
            score, reason = _LIKELY, "ink beside a signature label"
        elif any(intersects(box, zone) for zone in closings):
            score, reason = _LIKELY, "ink after a letter's closing"
        elif is_card and is_wide:
            score, reason = _LIKELY, "ink on an identity card"
        elif is_wide and is_a_scrawl and (is_on_a_rule or any(intersects(box, zone) for zone in near_words)):
            score, reason = _POSSIBLE, "ink over a rule, or by a name or a date"
        elif is_wide and words and is_a_scrawl and height > _TALL * page.height and box[1] > under_the_letterhead:
            score, reason = _POSSIBLE, "large writing that cannot be read"
        else:
            continue
        yield Spot(
            "signature", multiply(onto(_spare_labels(form, grown(box, 0.15 * page.height))), back), score, reason
        )


def _find_large_script(form: Form) -> Iterator[Spot]:
    """Yield a card's tall words that OCR read unsurely. A broad pen's strokes are as thick as print's."""
    page = form.page
    for line in page.lines:
        unsure = [word for word in line.words if word.confidence < _READ and _is_cursive(word.text)]
        boxes = [box for box in map(page.box_of_word, unsure) if box[3] - box[1] > _TALL * page.height]
        if boxes:
            place = multiply(onto(grown(union(boxes), 0.3 * page.height)), inverse(page.to_upright))
            yield Spot("signature", place, _POSSIBLE, "large script on an identity card")


def _is_cursive(text: str) -> bool:
    return sum(map(str.islower, text)) >= 3 and not vocabulary.is_wording(text)


def _signature_labels(form: Form) -> Iterator[tuple[Line, Label]]:
    for line, labels in form.labels.items():
        yield from ((line, label) for label in labels if "signature" in label.kinds and len(line.text) < 90)


def _is_a_closing(line: Line) -> bool:
    key, closings = vocabulary.key_of(line.text), vocabulary.load().closings
    return key in closings or any(len(closing) > 10 and key.endswith(closing) for closing in closings)


def _zone(box: Box, reach: tuple[float, float, float, float]) -> Box:
    height = box[3] - box[1]
    return (
        box[0] - reach[0] * height,
        box[1] - reach[1] * height,
        box[2] + reach[2] * height,
        box[3] + reach[3] * height,
    )


def _words_under(form: Form, box: Box) -> list[Word]:
    page = form.page
    words = ((word, page.box_of_word(word)) for line in page.lines_in(box) for word in line.words)
    return [
        word for word, own in words if not word.part and overlap(own, box) > 0.4 * min(box_area(own), box_area(box))
    ]


def _is_a_name(words: Sequence[Word]) -> bool:
    text = " ".join(word.text for word in words)
    name = values.match_name(text)
    return name is not None and name[1] >= len(text) - 1


def _is_print(word: Word, height: float, usual: float) -> bool:
    """Say whether a word is no part of a signature. OCR reads a neat signature as well as it does print."""
    if word.part:
        return True
    is_plain = word.text.isupper() or not any(map(str.isalpha, word.text)) or height < 1.3 * usual
    return word.confidence >= _READ and (is_plain or (vocabulary.is_wording(word.text) and height < 1.8 * usual))


def _find_scribbles(form: Form, picture: Picture, to_view: Matrix) -> Iterator[ink.Scribble]:
    """Set the picture upright, and give its scribbles in the page's own space."""
    page = form.page
    scale = 1 / math.hypot(*to_view[:2])
    to_page = multiply(to_view, page.to_upright)
    left, top, right, bottom = bounds(to_page, (0, 0, picture.shape[1], picture.shape[0]))
    to_pixels: Matrix = (scale, 0, 0, scale, -left * scale, -top * scale)
    a, b, c, d, e, f = multiply(to_page, to_pixels)
    size = math.ceil((right - left) * scale), math.ceil((bottom - top) * scale)
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    upright = cv2.warpAffine(grey, np.array([[a, c, e], [b, d, f]]), size, borderMode=cv2.BORDER_REPLICATE)
    words = ((word, page.box_of_word(word)) for line in page.lines for word in line.words)
    printed = [bounds(to_pixels, box) for word, box in words if _is_print(word, box[3] - box[1], page.height)]
    if _is_light_on_dark(np.asarray(upright, np.uint8), printed):
        upright = 255 - upright
    height = min(max(page.height * scale, 8), 80)
    for box, is_on_a_rule in ink.find_scribbles(np.asarray(upright, np.uint8), printed, height):
        yield ink.Scribble(bounds(inverse(to_pixels), box), is_on_a_rule)


def _is_light_on_dark(grey: ink.Mask, printed: Sequence[Box]) -> bool:
    """Say whether most words are lighter than their ground. Ink is the lesser part of a word's box."""
    corners = ([max(round(edge), 0) for edge in grown(box, 2)] for box in printed[:: max(len(printed) // 50, 1)])
    words = [word for left, top, right, bottom in corners if (word := grey[top:bottom, left:right]).size]
    return 2 * sum(bool(word.mean() > np.median(word)) for word in words) > len(words)


def _spare_labels(form: Form, box: Box) -> Box:
    """Pull a box back from a printed line that only a flourish of the signature reaches."""
    left, top, right, bottom = box
    margin = 0.3 * (bottom - top)
    for line in form.page.lines_in(box):
        if line.confidence >= _READ and (form.is_printed(line) or _is_a_closing(line)):
            if line.top > box[3] - margin:
                bottom = min(bottom, line.top)
            elif line.bottom < box[1] + margin:
                top = max(top, line.bottom)
    return left, top, right, bottom
