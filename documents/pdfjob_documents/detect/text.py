"""What a recognizer is given, and what it gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pdfjob_documents.detect import escapes
from pdfjob_documents.detect.views import View

#: The reason for a town, a region or a country by itself, which says little about anyone when it stands on a form.
NAMED_PLACE = "a named place"


class Span(NamedTuple):
    """A finding in a text, by the positions of its code points."""

    start: int
    end: int
    kind: str
    score: float = 1.0
    """How sure the recognizer is, from 0 to 1. `decide` says what follows from it."""
    reason: str = ""
    """Why it was found, in fixed words that never quote the text."""


@dataclass
class Text:
    """One text in each of its spellings. `View.origin` leads from any of them back to the text as it was given."""

    given: View
    label: str = ""
    """What a form or a data file calls this text, folded, with a colon and a space at its end; or nothing."""
    model: Path | None = None
    """The name model's folder, if the policy needs one."""
    shared: dict[str, Any] = field(default_factory=dict)
    """Work that several recognizers need and one of them has done, such as the model's tokens."""

    @cached_property
    def plain(self) -> View:
        return self.given.plain()

    @cached_property
    def folded(self) -> View:
        return self.plain.lower()

    @cached_property
    def readings(self) -> list[View]:
        """The plain text; and the same decoded, if it has escapes or footnote marks."""
        decoded = escapes.decode(self.given)
        return [self.plain] if decoded is self.given else [self.plain, decoded.plain()]

    @cached_property
    def spellings(self) -> list[View]:
        """The readings, folded; and the text with characters pushed together, if some stand one to a box."""
        return list(dict.fromkeys([self.folded, *map(View.lower, self.readings[1:]), self.folded.unboxed()]))

    @cached_property
    def digits(self) -> int:
        return sum(map((self.label + self.plain.text).count, "0123456789"))


class Recognizer(Protocol):
    """Finds one kind of personal data. Its spans may overlap, and count positions in `text.given`."""

    def __call__(self, text: Text, /) -> Iterable[Span]: ...
