"""A labelled text, and the ways in which training varies one."""

import random
from collections.abc import Callable, Iterable

#: A text as its pieces, each with a class of `features.CLASSES`.
Row = list[tuple[str, str]]


def plain(text: str) -> Row:
    """Return a row that holds nothing to find."""
    return [(text, "other")]


def join(rows: Iterable[Row], separator: str) -> Row:
    """Put rows together, with a separator between them."""
    joined: Row = []
    for row in rows:
        joined += plain(separator) + row if joined else row
    return joined


def respell(row: Row, spell: Callable[[str], str]) -> Row:
    """Change each piece, as to capitals, and keep its class."""
    return [(spell(text), kind) for text, kind in row]


def wrap(row: Row, chance: random.Random) -> Row:
    """End a line at one of the row's spaces."""
    spaces = [(index, at) for index, (text, _) in enumerate(row) for at, letter in enumerate(text) if letter == " "]
    if not spaces:
        return row
    index, at = chance.choice(spaces)
    text, kind = row[index]
    return [*row[:index], (f"{text[:at]}\n{text[at + 1 :]}", kind), *row[index + 1 :]]
