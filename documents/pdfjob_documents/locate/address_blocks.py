"""Postal addresses as blocks of lines, and the person whom a block addresses.

English, German, French and Spanish addresses all end in a line with a postcode, under a line with a house number.
"""

import re
from collections.abc import Collection, Iterator

from pdfjob_documents.detect import values, vocabulary
from pdfjob_documents.detect.views import View
from pdfjob_documents.locate.marks import Mark
from pdfjob_documents.read.fields import Form
from pdfjob_documents.read.page import Line

_TOWN = r"[A-Z][A-Za-z.' -]{1,40}"
#: A line that ends an address whatever stands over it: in the United States, Australia, Britain, Canada or Ireland.
_SURE_LAST_LINE = re.compile(
    rf"(?:^|, ?)(?:{_TOWN}(?:, ?| )(?:[A-Z]{{2}}|USA)[ ,.]{{0,3}}\d{{5}}(?: ?- ?\d{{4}})?"
    rf"|{_TOWN},? (?:NSW|VIC|QLD|TAS|ACT|WA|SA|NT),? \d{{4}}"
    rf"|(?:{_TOWN},? ){{0,2}}(?:[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}}|[A-Z]\d[A-Z] \d[A-Z]\d))(?:,? [A-Z][A-Za-z ]+)?$"
)
#: One that does so under a street: a postcode and a town, in either order, or one of them alone.
_LAST_LINE = re.compile(
    rf"(?:[A-Z]{{1,2}}-|C\.?P\.? ?)?\d{{3,5}}(?: ?[A-Z]{{2}})?[ ,-]{{0,3}}{_TOWN}"
    rf"(?:\(?{_TOWN}\)?|\d\d?)?(?:[,/] ?{_TOWN})?"
    rf"|{_TOWN}(?:, ?{_TOWN}){{0,2}},? ?\(?(?!(?:19|20)\d\d\b)\d{{4,6}}(?:-\d{{4}})?\)?|{_TOWN}, ?[A-Z]{{2}}\.?"
    rf"|(?:{_TOWN},? )?[A-Z]{{1,2}}\d[A-Z\d]? ?\d[A-Z]{{2}}"
)
_STREET = re.compile(
    r"(?:\d{1,6}(?:[A-Za-z]|[-/]\d{1,4}| bis| ter)?,? ?(?:\d{1,3}(?:st|nd|rd|th|ST|ND|RD|TH) |[NSEW]\.? )*"
    r"[A-Za-z][\w.' -]{2,50}"
    r"|[A-Z][A-Za-z./' -]{3,50},? ?(?:[Nn][o°.]{1,2} ?)?\d{1,4} ?[a-zA-Z]?(?:[-/]\d{1,4})?)(?:[,# ].{0,24})?"
    r"|P\.? ?O\.? ?B(?:ox|OX) \d+"
)
_UNIT = re.compile(
    r"(?i)(?:.{0,30}, )?(?:apt|apartment|appt|appartement|flat|unit|suite|ste|floor|residence|bat|batiment|etage|piso)"
    r"\b.{0,30}"
)
#: Lines of an address may have an empty one between them. In heights of the print.
_REACH = 2.4
_MOST_LINES = 4
_BLOCK, _ADDRESSEE = 0.85, 0.7


def find_blocks(form: Form) -> Iterator[list[Line]]:
    """Yield the lines of each address, from the top down."""
    for line in form.page.lines:
        text = _plain(line)
        if len(text) > 120 or values.AMOUNT.search(text) or values.DATE.search(text.lower()):
            continue
        is_sure = bool(_SURE_LAST_LINE.search(text)) and (_is_an_address_line(form, line) or "," in text)
        has_room_for_a_street = "," in text or text[:1].isdigit()  # unlike "Shropshire TF13 6BW"
        if is_sure and has_room_for_a_street and _is_a_street(form, line):
            yield [*_lines_of_the_house(form, line), line]
        elif (is_sure or _LAST_LINE.fullmatch(text)) and _is_an_address_line(form, line):
            if over := _lines_up_to_the_street(form, line, is_sure):
                if is_sure or not _are_items(form, over[-1], line):
                    yield [*over, line]
            elif is_sure and _SURE_LAST_LINE.match(text):
                yield [line]


def mark_lines(block: list[Line]) -> Iterator[Mark]:
    return (Mark("address", line, _BLOCK, "a line of an address") for line in block)


def find_addressees(form: Form, first_lines: Collection[Line], most: int) -> Iterator[Mark]:
    """Yield what looks like a name in the `most` lines over each address. The caller rules out companies."""
    for line in first_lines:
        for _ in range(most):
            over = form.page.above(line, _REACH)
            # Larger print over an address is a letterhead.
            if over is None or form.is_printed(over) or over.height > 1.5 * line.height or over.text[:4] == "The ":
                break
            name = values.match_name(over.text)
            words = vocabulary.words_of(over.text[slice(*name)]) if name else []
            if not name or name[1] < len(over.text) - 1 or any(vocabulary.is_printed(w) for w in words if len(w) > 3):
                break
            yield Mark("person", over.select(*name), _ADDRESSEE, "it stands over an address")
            line = over


def is_a_unit(text: str) -> bool:
    """Say whether a line names a flat or a floor."""
    return bool(_UNIT.fullmatch(View(text).plain().text))


def _plain(line: Line) -> str:
    return View(line.text).plain().text.strip(" ,")


def _is_an_address_line(form: Form, line: Line) -> bool:
    text = line.text
    if any(label.has_colon for label in form.labels[line]) or not values.match_address(text):
        return False
    return (
        not any(map(str.isalpha, text)) or not vocabulary.is_wording(text) or bool(_UNIT.match(text)) or len(text) < 10
    )


def _is_a_street(form: Form, line: Line) -> bool:
    text = _plain(line)
    is_shaped = _STREET.fullmatch(text) or ("," in text and _STREET.fullmatch(text.partition(",")[0]))
    if values.YEAR.fullmatch(text.rpartition(" ")[2]) and not text[0].isdigit():  # "Payslip for March 2026"
        return False
    return bool(is_shaped) and _is_an_address_line(form, line) and not vocabulary.is_wording(text)


def _are_items(form: Form, street: Line, town: Line) -> bool:
    """Say whether two lines are items of a table: numbered as in "1300 Shift pay", or between a date and an amount."""
    are_numbered = all(re.match(r"\d{3,} ", line.text) for line in (street, town))
    rows = [row for row in form.page.rows if street in row or town in row]
    are_dated = all(re.match(r"\d\d?[-./]\d\d?\b", row[0].text) for row in rows)
    return (are_numbered or are_dated) and all(any(values.AMOUNT.search(line.text) for line in row) for row in rows)


def _lines_of_the_house(form: Form, street: Line) -> list[Line]:
    """List the lines over a street that name a flat or a building."""
    lines: list[Line] = []
    over = form.page.above(street)
    while over and len(lines) < 2 and (is_a_unit(over.text) or _names_a_building(form, over)):
        lines.insert(0, over)
        over = form.page.above(over)
    return lines


def _names_a_building(form: Form, line: Line) -> bool:
    words = vocabulary.words_of(line.text)
    is_named = len(words) <= 5 and not vocabulary.load().buildings.isdisjoint(words)
    if not is_named or vocabulary.names_a_business(line.text):
        return False
    # With nobody over it, the line may be the addressee: "Rose Cottage Vets".
    return words[-1] in vocabulary.load().buildings or form.page.above(line) is not None


def _lines_up_to_the_street(form: Form, line: Line, is_sure: bool) -> list[Line]:
    """List the lines over a postcode as far as the street. Nothing, if no street is there."""
    lines: list[Line] = []
    for _ in range(_MOST_LINES if is_sure else 2):
        over = form.page.above(line, _REACH)
        if over is None or not _is_an_address_line(form, over):
            break
        lines.insert(0, over)
        has_a_street_too = _STREET.fullmatch(_plain(over).partition(", ")[2])  # "Flat 3, 14 Larch Road"
        if _is_a_street(form, over) and (has_a_street_too or not is_a_unit(over.text)):
            return [*_lines_of_the_house(form, over), *lines]
        line = over
    return []
