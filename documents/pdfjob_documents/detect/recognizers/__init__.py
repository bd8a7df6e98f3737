"""One recognizer for each kind of personal data, and the table that names them."""

import pkgutil
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from pdfjob_documents.detect.text import Recognizer, Span, Text

#: Line numbers and the ticks of a chart. One digit to a line may be a number that is written downwards.
_COLUMN = re.compile(r"(?!(?:\d\s*\n\s*)*\d\Z)(?=(?:[^\n]*\n){3})(?:\d\d?\s+)+\d\d?")


@cache
def _resolve(name: str) -> Any:
    """Import a recognizer when a policy first needs it. Some take long to load."""
    return pkgutil.resolve_name(f"{__package__}.{name}")


class Format(NamedTuple):
    """A recognizer of what is known by its own shape, made of a function from folded text to ranges."""

    kind: str
    finder: str
    fewest_digits: int = 0
    """Most short texts have too few digits for most formats, and are not searched for them."""

    def __call__(self, text: Text, /) -> Iterator[Span]:
        if text.digits < self.fewest_digits:
            return
        finder: Callable[[str], Iterator[tuple[int, int]]] = _resolve(self.finder)
        shift = len(text.label)
        for view in text.spellings:
            whole = text.label + view.text
            for start, end in finder(whole):
                if max(start, shift) < end and not _COLUMN.fullmatch(whole, start, end):
                    yield Span(*view.origin(max(0, start - shift), end - shift), self.kind, 1.0, "its format")


#: In order of certainty: where two find the same text, the first names it.
FORMATS: dict[str, Recognizer] = {
    each.kind: each
    for each in (
        Format("email", "internet:find_emails"),
        Format("iban", "payment:find_ibans", 3),
        Format("card", "payment:find_cards", 12),
        Format("ssn", "identifiers:find_ssns", 9),
        Format("mrn", "identifiers:find_mrns", 1),
        Format("passport", "identifiers:find_passports"),
        Format("ip", "internet:find_ips", 1),
        Format("url", "internet:find_urls"),
        Format("date", "identifiers:find_dates", 1),
        Format("phone", "phone:find_phones", 7),
    )
}
#: These go by what surrounds a value, so they cannot judge a result: removal has changed the surroundings.
CONTEXTUAL: dict[str, Recognizer] = {
    "birthdate": lambda text: _resolve("labelled:recognize_birthdate")(text),
    "account": lambda text: _resolve("labelled:recognize_account")(text),
    "id": lambda text: _resolve("labelled:recognize_id")(text),
    "person": lambda text: _resolve("person:recognize")(text),
    "address": lambda text: _resolve("address:recognize")(text),
}
