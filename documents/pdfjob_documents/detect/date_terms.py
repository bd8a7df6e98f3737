"""The ways to write a date that is given as a term, since an export and a document seldom agree on one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DATE = re.compile(r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-./ ]+(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-./, ]+(\d{1,4})")


def list_date_spellings(folded: str) -> Iterator[str]:
    """Yield a date in each usual order, in digits and in English. 01/02/1980 is read both ways."""
    for each in _read_dates(folded):
        year, name = each.year, _MONTHS[each.month - 1]
        yield each.isoformat()
        for day, month in (f"{each.day}", f"{each.month}"), (f"{each.day:02}", f"{each.month:02}"):
            for written in month, name, name[:3]:
                yield from (f"{day} {written} {year}", f"{written} {day} {year}")


def _read_dates(folded: str) -> Iterator[date]:
    if not (found := _DATE.fullmatch(folded)):
        return
    first, second, last = found.groups()
    orders = (
        [(first, second, last)] if re.fullmatch(r"\d{4}", first) else [(last, first, second), (last, second, first)]
    )
    for year, month, day in orders:
        named = [number for number, name in enumerate(_MONTHS, 1) if name.startswith(month)]
        with suppress(ValueError):
            if len(year) == 4:
                yield date(int(year), named[0] if named else int(month), int(day))
