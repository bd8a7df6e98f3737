"""The styles. Each words what takes a finding's place, and checks such words by rules that its wording does not use."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pdfjob.resources.policy import StyleName
from pdfjob_documents.detect.views import fold
from pdfjob_documents.styles.identity import Identity
from pdfjob_documents.styles.spellings import drop_extension, spell
from pdfjob_documents.styles.values import Mention

MASK = "•••• "
#: `Last4` hides at least as many digits as it shows.
_FEWEST_DIGITS = 8
#: With fewer digits than its kind has, a number's end is missing. With more, the end is another number's.
_DIGITS_BY_KIND = {"card": range(13, 20), "iban": range(10, 33), "phone": range(8, 16), "ssn": range(9, 10)}
_ABBREVIATIONS = ("ssn", "iban", "ip", "url", "mrn", "id")


@dataclass(frozen=True)
class Replacement:
    """What stands for one value."""

    style: StyleName
    value: Mention
    text: str = field(repr=False)
    """Empty for a box."""
    noun: str = ""
    """What a pseudonym calls the value, even where there is room only for its letter."""
    whole: Mention | None = None
    """The fullest spelling of the value that the job has."""


@dataclass(frozen=True)
class Subject:
    """What a style has to go by."""

    value: Mention
    identity: Identity | None
    letters: str
    """Those that the identity has, or would get next."""
    is_cut_short: bool
    """A longer number of the job begins with it, so its last digits are that one's middle."""


class Style(Protocol):
    @property
    def fallback(self) -> StyleName:
        """The style to use where this one has no wording that fits. It never tells more."""

    def word(self, subject: Subject) -> Sequence[str]:
        """List what may stand for a value, the best first. None, if the style makes no sense for it."""

    def check(self, shown: Sequence[Replacement]) -> Iterator[tuple[Replacement, str, bool]]:
        """Check a job's replacements in this style, in order. Yield each wrong one, why, and whether it is a leak."""


class Box:
    fallback: StyleName = "Box"

    def word(self, subject: Subject) -> Sequence[str]:
        return [""]

    def check(self, shown: Sequence[Replacement]) -> Iterator[tuple[Replacement, str, bool]]:
        yield from ((each, "text in a box", True) for each in shown if each.text)


class Label:
    fallback: StyleName = "Box"

    def word(self, subject: Subject) -> Sequence[str]:
        return [subject.value.kind]

    def check(self, shown: Sequence[Replacement]) -> Iterator[tuple[Replacement, str, bool]]:
        yield from ((each, "a label that is not the kind", True) for each in shown if each.text != each.value.kind)


class Pseudonym:
    fallback: StyleName = "Label"

    def word(self, subject: Subject) -> Sequence[str]:
        return [f"{name_kind(subject.identity.kind)} {subject.letters}", subject.letters] if subject.identity else []

    def check(self, shown: Sequence[Replacement]) -> Iterator[tuple[Replacement, str, bool]]:
        counts, by_value, by_name = Counter[str](), dict[Mention, str](), dict[str, Mention]()
        for each in shown:
            letters = each.text.removeprefix(f"{each.noun} ")
            name, whole = f"{each.noun} {letters}", each.whole or each.value
            is_new = name not in by_name
            if is_new and letters != spell_ordinal(counts[each.noun]):
                yield each, "a pseudonym that is not the next in order", True
            if by_value.setdefault(each.value, name) != name:
                yield each, "one value with two pseudonyms", False
            if _differ(each.value, by_name.setdefault(name, whole)):
                yield each, "two values with one pseudonym", False
            counts[each.noun] += is_new


class Last4:
    fallback: StyleName = "Box"

    def word(self, subject: Subject) -> Sequence[str]:
        value = subject.value
        text = drop_extension(fold(value.text)) if value.kind == "phone" else value.text
        digits = list_digits(text)
        # Were its last digit misread as a letter, the fifth from the end would show.
        is_misread = value.confidence is not None and not "".join(filter(str.isalnum, text))[-4:].isdecimal()
        is_one_number = len(digits) in _DIGITS_BY_KIND.get(value.kind, range(_FEWEST_DIGITS, 35))
        if not is_one_number or is_misread or subject.is_cut_short or (value.kind == "card" and _runs_on(text)):
            return []
        return [MASK + digits[-4:]]

    def check(self, shown: Sequence[Replacement]) -> Iterator[tuple[Replacement, str, bool]]:
        for each in shown:
            kept = re.fullmatch(f"{MASK}([0-9]{{4}})", each.text)
            numbers = map(list_digits, (each.value.text, drop_extension(fold(each.value.text))))
            if not kept or not any(len(digits) >= _FEWEST_DIGITS and digits.endswith(kept[1]) for digits in numbers):
                yield each, "other than the last four digits", True


STYLES: dict[StyleName, Style] = {"Box": Box(), "Label": Label(), "Pseudonym": Pseudonym(), "Last4": Last4()}


def name_kind(kind: str) -> str:
    """Spell a kind as a pseudonym begins: Person, IBAN."""
    return kind.upper() if kind in _ABBREVIATIONS else kind[0].upper() + kind[1:]


def spell_ordinal(count: int) -> str:
    """Spell 0 as A, 25 as Z and 26 as AA."""
    return (spell_ordinal(count // 26 - 1) if count >= 26 else "") + chr(ord("A") + count % 26)


def list_digits(text: str) -> str:
    return "".join(str(unicodedata.decimal(character)) for character in text if character.isdecimal())


def _runs_on(card: str) -> bool:
    """Tell whether a card's number is whole before its last group, which may then be its security code."""
    groups = re.findall(r"\d+", card)
    return len(groups) > 1 and len(groups[-1]) < 5 and sum(map(len, groups[:-1])) in (15, 16)


def _differ(value: Mention, whole: Mention) -> bool:
    """Tell whether a value cannot be a spelling or a part of another. Of what OCR read, that is never certain."""
    if value.confidence is not None or whole.confidence is not None:
        return False
    one, other = spell(value, {}), spell(whole, {})
    if one.shape == "name":
        # An e may stand for an umlaut, and a middle initial may be missing.
        letters = {letter for word in one.words if len(word) > 1 for letter in word}
        return not letters <= {*fold(whole.text), "e"}
    if one.shape == "address":
        return not set(list_digits(value.text)) <= set(list_digits(whole.text))
    return {one.key, *one.readings}.isdisjoint({other.key, *other.readings})
