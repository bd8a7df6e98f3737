"""Says which of a job's values are one and the same.

Values are taken from the fullest and surest down. Each joins the one identity that it fits, or starts a new one. If a
part of a name or a misreading fits several, as a surname does in a family, it gets none: no pseudonym is better than a
wrong one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pdfjob_documents.detect import TERM
from pdfjob_documents.styles.spellings import Spelling, list_transliterations, spell
from pdfjob_documents.styles.values import GENERATIONS, Mention

#: From this confidence on, OCR is believed when it says that two values differ by a character.
CERTAIN = 0.97
#: In a shorter word or code, one wrong character makes another word or code.
_SHORTEST_MISREAD = 5
#: A value is compared with at most this many identities, so that a list of namesakes costs no more than another.
_MOST_COMPARED = 200
#: What OCR takes for one another, however sure it is.
_ALIKE = str.maketrans("01li|5$8", "oiiiissb")


@dataclass(eq=False)
class Identity:
    """One person, address or number, in all of its spellings."""

    spelling: Spelling = field(repr=False)
    """The fullest, with what any title has said."""
    value: Mention
    """Where that spelling is from."""
    kind: str
    """What a detector took it for. It is `term` only if nothing tells more."""
    shorter: list[Spelling] = field(default_factory=list, repr=False)
    """The names of several words that were taken for parts of it."""


def identify(values: Sequence[Mention]) -> dict[Mention, Identity | None]:
    """Give each value its identity, or None if it may be either of several."""
    transliterations, counts = list_transliterations(values), Counter(values)
    spellings = {value: spell(value, transliterations) for value in counts}

    def rank(value: Mention) -> tuple[float, ...]:
        spelling = spellings[value]
        whole_words = sum(len(word) > 1 for word in spelling.words)
        # A date that can mean two days, and a number without its country, come after those that say more.
        fullness = -len(spelling.readings) if len(spelling.readings) > 1 else "+" in value.text
        sureness = 2 if value.confidence is None else value.confidence
        return -whole_words, -len(spelling.words), -fullness, -sureness, not spelling.sex, -counts[value]

    register, found = _Register(), dict[Mention, Identity | None]()
    for value in sorted(counts, key=rank):
        found[value] = register.place(value, spellings[value])
    _part_couples(found, spellings)
    for value in reversed(counts):  # so that the first finding names it
        if (identity := found[value]) and value.kind != TERM:
            identity.kind = value.kind
    return found


def _part_couples(found: dict[Mention, Identity | None], spellings: dict[Mention, Spelling]) -> None:
    """Part "Mr Okafor" and "Mrs Okafor" from a "Sam Okafor" who may be either. A bare "Okafor" is then anyone."""
    sexes: dict[Identity, set[str]] = defaultdict(set)
    for value, identity in found.items():
        if identity and spellings[value].sex:
            sexes[identity].add(spellings[value].sex)
    parted: dict[tuple[Identity, str], Identity] = {}
    for value, identity in found.items():
        spelling = spellings[value]
        if identity and len(sexes.get(identity, ())) > 1:
            if spelling.sex:
                found[value] = parted.setdefault((identity, spelling.sex), replace(identity))
            else:
                found[value] = None


class _Register:
    def __init__(self) -> None:
        self._by_key: dict[tuple[str, str], list[Identity]] = defaultdict(list)
        self._by_word: dict[tuple[str, str], list[Identity]] = defaultdict(list)
        self._by_misreading: dict[tuple[str, str], list[Identity]] = defaultdict(list)

    def place(self, value: Mention, spelling: Spelling) -> Identity | None:
        """Find a value's identity: by its whole spelling, else as a part of one, else as a misreading."""
        shape = spelling.shape
        same = [each for each in self._by_key.get((shape, spelling.key), ()) if _agree(spelling, each.spelling)]
        is_a_part_of_a_name = shape == "name" and sum(len(word) > 1 for word in spelling.words) < 2
        wholes = self._find_wholes(value, spelling) if is_a_part_of_a_name or not same else []
        fitting = list(dict.fromkeys(same + wholes)) or self._find_misread(value, spelling)
        if len(fitting) > 1 and (is_a_part_of_a_name or same or not wholes):
            return None
        if len(fitting) == 1:
            identity = fitting[0]
            if spelling.sex and len(spelling.words) > 1:  # With a surname alone, it may be the spouse's title.
                identity.spelling = identity.spelling._replace(sex=spelling.sex)
            if not same and not is_a_part_of_a_name and shape == "name":
                self._by_key[shape, spelling.key].append(identity)
                identity.shorter.append(spelling)
            return identity
        identity = Identity(spelling, value, _guess_kind(value, spelling))
        words = spelling.words
        for key in {"".join(words[n:] + words[:n]) for n in range(len(words) if shape == "name" else 1)}:
            self._by_key[shape, key].append(identity)
        for word in {*words, *spelling.readings}:
            self._by_word[shape, word].append(identity)
        for near in {near for word in {*words, spelling.key} for near in _list_misreadings(word)}:
            self._by_misreading[shape, near].append(identity)
        return identity

    def _find_wholes(self, value: Mention, spelling: Spelling) -> list[Identity]:
        shape = spelling.shape
        if shape == "code":
            codes = (spelling.key, *spelling.readings)
            others = dict.fromkeys(each for code in codes for each in self._by_word.get((shape, code), ()))
            # Two numbers that each name their country, and two dates that each mean two days, are what they say.
            if "+" in value.text or len(spelling.readings) > 1:
                return [each for each in others if "+" not in each.value.text and len(each.spelling.readings) < 2]
            return list(others)
        lists = [self._by_word.get((shape, word), []) for word in spelling.words if len(word) > 1 or not word.isascii()]
        return [
            each
            for each in min(lists, key=len, default=[])[:_MOST_COMPARED]
            if _is_part(spelling, each.spelling) and not any(_are_relatives(spelling, other) for other in each.shorter)
        ]

    def _find_misread(self, value: Mention, spelling: Spelling) -> list[Identity]:
        if value.confidence is None and spelling.shape == "code":
            return []
        keys = sorted({near for word in {*spelling.words, spelling.key} for near in _list_misreadings(word)})
        near = (each for key in keys for each in self._by_misreading.get((spelling.shape, key), [])[:_MOST_COMPARED])
        fitting = []
        for identity in dict.fromkeys(near):
            read = [each.confidence for each in (value, identity.value) if each.confidence is not None]
            if not read or not _agree(spelling, identity.spelling):
                continue
            is_unsure = min(read) < CERTAIN
            is_same = _is_misreading(spelling.key, identity.spelling.key, is_unsure)
            mended = (_mend(word, identity.spelling.words, is_unsure) for word in spelling.words)
            if is_same or _is_part(spelling._replace(words=tuple(mended)), identity.spelling):
                fitting.append(identity)
        return fitting


def _guess_kind(value: Mention, spelling: Spelling) -> str:
    if value.kind != TERM:
        return value.kind
    return {"name": "person", "address": "address"}.get(spelling.shape, "email" if "@" in value.text else TERM)


def _agree(one: Spelling, other: Spelling) -> bool:
    """Tell whether nothing in their titles says that two names are two people's."""
    return not one.sex or not other.sex or one.sex == other.sex


def _are_relatives(one: Spelling, other: Spelling) -> bool:
    """Tell whether two names begin with different given names. A finding that holds both is not one person's name."""
    mine, theirs = ([word for word in each.words if len(word) > 1] for each in (one, other))
    return len(mine) > 1 and mine[0] not in theirs and theirs[0] not in mine


def _is_part(part: Spelling, whole: Spelling) -> bool:
    """Tell whether each word of a name or an address is one of another's, or in a name the initial of one."""
    left = list(whole.words)
    if part.shape != "name":
        # A town alone is not the address of everyone who lives there.
        return any(map(str.isdigit, part.words)) and len(part.words) > 1 and not Counter(part.words) - Counter(left)
    if len(part.words) > 1 and GENERATIONS.intersection(part.words) != GENERATIONS.intersection(left):
        return False
    words = sorted(part.words, key=len, reverse=True)
    for count, word in enumerate(words):
        match = word if word in left else next((each for each in left if len(word) == 1 and each[0] == word), None)
        if match:
            left.remove(match)
        # The whole name may lack a middle initial.
        elif len(word) > 1 or count < 2 or left:
            return False
    return _agree(part, whole)


def _mend(word: str, choices: Sequence[str], is_unsure: bool) -> str:
    return word if word in choices else next((each for each in choices if _is_misreading(word, each, is_unsure)), word)


def _blur(word: str) -> str:
    return word.replace("rn", "m").replace("vv", "w").translate(_ALIKE)


def _list_misreadings(word: str) -> Iterator[str]:
    """Yield keys of which two words share one if they are at most one character apart."""
    blurred = _blur(word[:80])
    yield blurred
    if len(blurred) >= _SHORTEST_MISREAD:
        yield from (blurred[:index] + blurred[index + 1 :] for index in range(len(blurred)))


def _is_misreading(one: str, other: str, is_unsure: bool) -> bool:
    """Tell whether two words differ in look-alikes alone or, if OCR was unsure, in one more character."""
    short, long = sorted((_blur(one), _blur(other)), key=len)
    if short == long or not is_unsure or len(long) < _SHORTEST_MISREAD:
        return short == long
    first = next((index for index, (a, b) in enumerate(zip(short, long, strict=False)) if a != b), len(short))
    return short[first + (len(short) == len(long)) :] == long[first + 1 :]
