"""Runs the contextual recognizers over a page's blocks, and weighs what they find by where it stands."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from pdfjob_documents.detect import Detector, Span, values, vocabulary
from pdfjob_documents.detect.decide import REMOVE, SPREAD
from pdfjob_documents.detect.text import NAMED_PLACE
from pdfjob_documents.locate import address_blocks
from pdfjob_documents.locate.marks import Mark
from pdfjob_documents.read.fields import UNREAD, Form
from pdfjob_documents.read.page import Line, Passage, join

#: With this many words in lower case, a line is part of a sentence, and not a heading or a cell.
_PROSE = 3
#: A model's guess about fewer letters than this is one about a speck or a code.
_FEWEST_LETTERS = 3
#: A value lies at most this many heights of the print from its label.
_LABEL_REACH = 20
#: Under this confidence, a word of handwriting often has a wrong letter.
_WELL_READ = 0.95
#: The model learnt addresses from sentences. On a page it takes other lines with numbers for them, but less surely.
_SURE_ADDRESS, _HERE_ONLY = 0.9, 0.75
#: A form numbers its boxes, and the model takes such a line for the house number of whatever it reads next.
_BOX_NUMBER = re.compile(r"\d\d?[a-z]?")


def find_in_blocks(form: Form, detector: Detector) -> Iterator[Mark]:
    """Yield a mark for each line's share of each span, whatever its score."""
    blocks = form.page.blocks
    lines = [line for block in blocks for line in block]
    gaps = ["\n" if index + 1 < len(block) else "\n\n" for block in blocks for index in range(len(block))]
    starts = [0, *accumulate(len(line.text) + len(gap) for line, gap in zip(lines, gaps, strict=True))]
    in_tables = {line for row in form.page.rows if any(values.AMOUNT.search(each.text) for each in row) for line in row}
    in_headings = {line for row in form.page.rows if _is_a_row_of_headings(form, row) for line in row}
    for span in detector.weigh("".join(line.text + gap for line, gap in zip(lines, gaps, strict=True))):
        parts: list[tuple[Line, Passage]] = []
        for index in range(bisect_right(starts, span.start) - 1, bisect_right(starts, span.end - 1)):
            line, offset = lines[index], starts[index]
            start, end = max(span.start - offset, 0), min(span.end - offset, len(line.text))
            if span.kind in ("person", "address"):
                start, end = _without_labels(form, line, start, end)
            if span.kind == "address" and line.text[:start] == "The ":  # a house's name
                start = 0
            if span.kind == "person":
                start, end = _with_misread_words(line, *_with_the_whole_handle(line.text, start, end))
            # In a row of transactions, a place is where the card was used.
            is_a_shop = span.kind == "address" and line in in_tables and span.score < _SURE_ADDRESS
            is_a_heading = span.kind == "person" and span.score < SPREAD and line in in_headings
            if start < end and not is_a_shop and not is_a_heading and _is_plausible(form, span, line, start, end):
                parts.append((line, line.select(start, end)))
        if span.kind == "address":
            parts = _without_the_addressee([each for each in parts if not _is_a_box_number(*each)])
        if parts:
            score = span.score if span.kind != "address" or span.score >= _SURE_ADDRESS else min(span.score, _HERE_ONLY)
            yield Mark(span.kind, join([part for _, part in parts], "\n"), score, span.reason)


def _is_a_row_of_headings(form: Form, row: list[Line]) -> bool:
    has_values = any(character.isdigit() or character == ":" for line in row for character in line.text)
    return len(row) >= 4 and not has_values and 2 * sum(map(form.is_printed, row)) > len(row)


def _with_misread_words(line: Line, start: int, end: int) -> tuple[int, int]:
    """Grow a name by a capitalised neighbour that OCR is unsure of. Misread, it does not look like a name."""
    for first, last, confidence in line.ranges():
        word = line.text[first:last]
        if confidence < _WELL_READ and word.isalpha() and word.istitle() and not vocabulary.is_wording(word):
            start, end = first if last + 1 == start else start, last if first - 1 == end else end
    return start, end


def _with_the_whole_handle(text: str, start: int, end: int) -> tuple[int, int]:
    """Grow a name to the user name that it is part of, such as ann_okafor."""
    while joined := re.search(r"[^\W\d_]+_\Z", text[:start]):
        start = joined.start()
    joined = re.match(r"(?:_[^\W\d_]+)*", text[end:])
    return start, end + (joined.end() if joined else 0)


def _is_prose(line: Line) -> bool:
    return sum(word.islower() for word in line.text.split()) >= _PROSE


def _is_a_box_number(line: Line, part: Passage) -> bool:
    """Tell a form's number from a house number that ends a line, as in "lives at 88" or "Address: 88"."""
    return bool(_BOX_NUMBER.fullmatch(part.text)) and not re.search(rf"(?:\b[a-z]+|:) {part.text}\Z", line.text)


def _without_the_addressee(parts: list[tuple[Line, Passage]]) -> list[tuple[Line, Passage]]:
    """Drop the line over the street, where the model has taken it along. It is a name, and often a company's.

    In a sentence it is where the address begins.
    """
    if len(parts) < 3 or not re.match(r"\d+[A-Za-z]? [^\W\d]", parts[1][1].text):
        return parts
    line, first = parts[0]
    return parts if _is_prose(line) or address_blocks.is_a_unit(first.text) else parts[1:]


def _without_labels(form: Form, line: Line, start: int, end: int) -> tuple[int, int]:
    """Take the labels off both ends of a range."""
    labels = [label for label in form.labels[line] if label.has_colon or label.end - label.start == len(line.text)]
    for label in labels:
        is_ours = bool(label.kinds) or vocabulary.is_wording(line.text[label.start : label.end])
        if is_ours and label.start <= start < label.end:
            start = label.end
        elif is_ours and label.start < end <= label.end:
            end = label.start
    return start, end


def _is_plausible(form: Form, span: Span, line: Line, start: int, end: int) -> bool:
    text = line.text[start:end]
    is_prose = _is_prose(line)
    if span.kind == "address":
        # A town or a state in a heading is the issuer's, and says nothing of where anyone lives.
        if span.reason == NAMED_PLACE:
            return is_prose
        # A card numbers its fields, and "18 EYES BRO" looks like a street.
        is_another_field = any(label.start == 0 and not label.kinds for label in form.labels[line])
        if is_another_field and start == 0 and span.score < _SURE_ADDRESS:
            return False
        return any(map(str.isalnum, text)) and not values.AMOUNT.search(text)
    if span.kind != "person":
        return True
    is_short = text.isascii() and sum(map(str.isalpha, text)) < _FEWEST_LETTERS and end - start == span.end - span.start
    if span.score < REMOVE and form.labels[line] and not is_prose:  # a label in a language that we lack
        return False
    if is_short or line.select(start, end).confidence < UNREAD:
        return False
    if _follows_a_business_label(form, line, start):
        return False
    last_word = text.split()[-1] if text.strip() else ""
    is_a_business = len(last_word) > _FEWEST_LETTERS and vocabulary.names_a_business(last_word)
    return is_prose or not (is_a_business or vocabulary.is_wording(text) or _is_in_a_business_name(line.text, end))


def _follows_a_business_label(form: Form, line: Line, start: int) -> bool:
    """Say whether a name is the value of a label such as "Employer:". Many firms are named after people."""
    neighbour = form.page.left_of(line, _LABEL_REACH) if start == 0 else None
    before = line.text[:start].strip() if start else neighbour.text if neighbour else ""
    is_a_label = neighbour is not None or before.endswith(":")
    return is_a_label and vocabulary.key_of(before) in vocabulary.load().employers


def _is_in_a_business_name(text: str, end: int) -> bool:
    """Say whether the capitalised words that follow a name make it a firm's, as in "Harlow Logistics Ltd"."""
    following = re.match(r"(?:'s)?(?: (?:&|[A-Z][\w.]*)){1,3}(?:,? (?:Inc|LLC|Ltd|INC|LTD)\b)?", text[end:])
    return bool(following and vocabulary.names_a_business(following[0]))
