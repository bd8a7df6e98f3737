"""The styles. Each words what takes a finding's place, and checks such words by rules that its wording does not use."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pdfjob.resources.policy import StyleName
from pdfjob_documents.detect.views import fold
from pdfjob_documents.styles.identity import Identity
from pdfjob_documents.styles.spellings import drop_extension
from pdfjob_documents.styles.values import Value

MASK = "•••• "
#: `Last4` hides at least as many digits as it shows. With fewer than a kind always has, the number's end is missing.
_FEWEST_DIGITS, _FEWEST_BY_KIND = 8, {"card": 13, "iban": 10, "ssn": 9}
_ABBREVIATIONS = ("ssn", "iban", "ip", "url", "mrn", "id")


@dataclass(frozen=True)
class Replacement:
    """What stands for one value."""

    style: StyleName
    value: Value
    text: str = field(repr=False)
    """Empty for a box."""
    noun: str = ""
    """What a pseudonym calls the value, even where there is room only for its letter."""


@dataclass(frozen=True)
class Subject:
    """What a style has to go by."""

    value: Value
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
        counts: dict[str, int] = {}
        by_value: dict[tuple[str, str], str] = {}
        by_name: dict[str, Value] = {}
        for each in shown:
            letters, value = each.text.removeprefix(f"{each.noun} "), each.value
            name, count = f"{each.noun} {letters}", counts.get(each.noun, 0)
            if name not in by_name and letters != spell_ordinal(count):
                yield each, "a pseudonym that is not the next in order", True
            elif (
                by_value.setdefault((value.kind, value.text) if value.confidence is None else (name, ""), name) != name
            ):
                yield each, "one value with two pseudonyms", True
            elif _differ(by_name.get(name, value), value):
                yield each, "two values with one pseudonym", True
            counts[each.noun] = count + (name not in by_name)
            if name not in by_name or len(value.text) > len(by_name[name].text):
                by_name[name] = value


class Last4:
    fallback: StyleName = "Box"

    def word(self, subject: Subject) -> Sequence[str]:
        value = subject.value
        text = drop_extension(fold(value.text)) if value.kind == "phone" else value.text
        digits = list_digits(text)
        # Were its last digit misread as a letter, the fifth from the end would show.
        is_misread = value.confidence is not None and not "".join(filter(str.isalnum, text))[-4:].isdecimal()
        if len(digits) < _FEWEST_BY_KIND.get(value.kind, _FEWEST_DIGITS) or is_misread or subject.is_cut_short:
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


def _differ(one: Value, other: Value) -> bool:
    """Tell whether two values that were not read from pixels cannot be spellings of one."""
    if one.confidence is not None or other.confidence is not None or one.text == other.text:
        return False
    short, long = sorted((fold(one.text), fold(other.text)), key=len)
    if "@" in short and "@" in long:
        return re.findall(r"\w", short.removeprefix("mailto:")) != re.findall(r"\w", long.removeprefix("mailto:"))
    if any(value.is_a_name or value.kind in ("person", "address", "date", "birthdate") for value in (one, other)):
        return False
    # A telephone number may have its country before it, and a term may be anything.
    first, second = (list_digits(drop_extension(text)) for text in (short, long))
    kinds = {one.kind, other.kind}
    return "term" not in kinds and (first[-6:] != second[-6:] if "phone" in kinds else first != second)
