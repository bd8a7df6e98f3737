"""Runs every recognizer that needs a page on one page model."""

import re
from collections.abc import Collection, Iterator

from pdfjob_documents.detect import Detector, vocabulary
from pdfjob_documents.locate import address_blocks, birthdates, cards, numbers, prose
from pdfjob_documents.locate.marks import Mark
from pdfjob_documents.read.fields import BESIDE, Field, Form
from pdfjob_documents.read.page import Passage, join

#: A value beside its label is surely what the label says. Under or over it, the field may have been left empty.
_BESIDE, _NEARBY, _WEAKLY_LABELLED = 0.9, 0.75, 0.65
#: Where a policy lacks the narrow detector, such a number still falls under the broad one.
_BROADER = {"ssn": "id", "mrn": "id", "passport": "id", "iban": "account", "card": "account"}
_MAYBE_A_TITLE = re.compile(r"(?<!\S)[A-Z][^\W\d]{0,11}\.?(?= \S)")


def recognize(form: Form, detector: Detector, kinds: Collection[str], is_card: bool) -> list[Mark]:
    """Find the personal data of these kinds, with any score."""
    marks = list(prose.find_in_blocks(form, detector))
    for field in form.fields:
        # A customer or a payee may be a company.
        if not (
            field.kind == "person"
            and field.label.is_weak
            and "person" in kinds
            and detector.is_a_company(field.value.text)
        ):
            marks.append(mark_field(field))
    if "address" in kinds or "person" in kinds:
        marks += _find_addresses(form, detector, marks, is_card)
    marks += cards.find_machine_readable_lines(form)
    if is_card:
        marks += list(cards.find_on_card(form, marks))
    if "birthdate" in kinds:
        marks += list(birthdates.find_unlabelled(form, marks, is_card))
    marks += numbers.find_unlabelled(form, kinds)
    marks = list(_with_titles(form, marks))
    marks = [mark if mark.kind in kinds else mark._replace(kind=_BROADER.get(mark.kind, "")) for mark in marks]
    return [mark for mark in marks if mark.kind in kinds and mark.value.words and not detector.spares(mark.value.text)]


def mark_field(field: Field) -> Mark:
    if field.label.is_weak:
        score = _WEAKLY_LABELLED
    elif field.place == BESIDE or field.kind not in ("person", "address"):
        score = _BESIDE
    else:
        score = _NEARBY
    return Mark(field.kind, field.value, score, f"{field.place} its label")


def _with_titles(form: Form, marks: list[Mark]) -> Iterator[Mark]:
    """Grow each name by the title before it, which tells its bearer's sex and may tell whether they are married."""
    titles: dict[tuple[float, float], Passage] = {}
    for line in form.page.lines:
        for title in _MAYBE_A_TITLE.finditer(line.text):
            if vocabulary.key_of(title[0]) in vocabulary.load().titles:
                titles[line.select(title.end()).words[0].corner] = line.select(*title.span())
    for mark in marks:
        before = titles.get(mark.value.words[0].corner) if mark.kind == "person" and mark.value.words else None
        yield mark._replace(value=join([before, mark.value], " ")) if before else mark


def _find_addresses(form: Form, detector: Detector, marks: list[Mark], is_card: bool) -> Iterator[Mark]:
    blocks = list(address_blocks.find_blocks(form))
    for block in blocks:
        yield from address_blocks.mark_lines(block)
    for mark in address_blocks.find_addressees(form, [block[0] for block in blocks], 2 if is_card else 1):
        if is_card or (len(vocabulary.words_of(mark.value.text)) > 1 and not detector.is_a_company(mark.value.text)):
            yield mark
