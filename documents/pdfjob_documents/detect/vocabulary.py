"""The words that forms print, from `data/labels/`, with one file for each language. All languages apply at once.

| list in a file | what it holds |
|---|---|
| `labels` | phrases that say what the value beside them is, by the detector that removes it |
| `labels.role` | someone's part in a matter. Alone it labels a name, but "Patient information" is a heading |
| `labels.town` | labels the part of an address that has no number |
| `labels.region` | labels a part of an address, but only alone: "State tax" does not |
| `labels.reference`, `labels.other` | label a business's number, and anything else that stays |
| `holders` | what has a number. Each makes labels with the `number_words`, in either order and with the `links` |
| `words.names` | people's names that are spelt like a word of any of these lists |
| `words` | titles, closings, identity cards, marks of a business or a building, a firm's labels, and other print |
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

from pdfjob_documents.detect.views import fold

ROLE, TOWN, REGION, REFERENCE, OTHER = "role", "town", "region", "reference", "other"

#: A word with its accents and without its possessive ending, a number, or one sign.
_TOKEN = re.compile(r"((?:[^\W\d_]|[\u0300-\u036f])+)(?:['’][sS]\b)?|(\d+|\S)")
#: No label has more words than this.
_MOST_WORDS = 7
#: What may stand between the words of one label.
_JOINERS = frozenset(".-/'’°()_")
#: From this length on, a label is still known with one letter missing, added or misread.
_FORGIVING = 9


class KeyedToken(NamedTuple):
    key: str
    """Folded."""
    start: int
    end: int

    @property
    def is_word(self) -> bool:
        return self.key[:1].isalpha() or self.key == "#"


class Meaning(NamedTuple):
    kind: str
    is_weak: bool = False
    """The phrase also has other uses, so it is a label only where it stands alone or right before its value."""


class Phrase(NamedTuple):
    first: int
    last: int
    """Just past its last token."""
    meaning: Meaning


class Vocabulary(NamedTuple):
    """Every entry is a key: its folded letters, with nothing between them."""

    labels: dict[str, Meaning]
    misspelt: dict[str, Meaning]
    """The long labels, each with one letter left out."""
    number_words: frozenset[str]
    titles: frozenset[str]
    closings: frozenset[str]
    cards: frozenset[str]
    business: frozenset[str]
    buildings: frozenset[str]
    employers: frozenset[str]
    names: frozenset[str]
    printed: frozenset[str]
    """Every single word of a label, and the other words that forms print."""


_fold_word = lru_cache(maxsize=8192)(fold)


def tokenize(text: str) -> list[KeyedToken]:
    return [KeyedToken(_fold_word(match[1] or match[2]), *match.span()) for match in _TOKEN.finditer(text)]


def words_of(text: str) -> list[str]:
    """List a text's words, folded."""
    return [token.key for token in tokenize(text) if token.is_word]


def key_of(text: str) -> str:
    return "".join(words_of(text))


@cache
def load() -> Vocabulary:
    paths = sorted((files(__package__) / "data" / "labels").iterdir(), key=str)
    languages = [tomllib.loads(path.read_text("utf-8")) for path in paths]
    labels: dict[str, Meaning] = {}
    # Later entries replace earlier ones: a listed label outranks one that was put together.
    for language in languages:
        endings, links = _keys(language["number_words"]), ["", *_keys(language["links"])]
        for kind, holders in language["holders"].items():
            for holder in _keys(holders):
                labels.setdefault(holder, Meaning(kind, is_weak=True))
                labels.update({holder + number: Meaning(kind) for number in endings})
                labels.update({number + link + holder: Meaning(kind) for number, link in product(endings, links)})
    for language in languages:
        for kind, listed in language["labels"].items():
            labels.update(dict.fromkeys(_keys(listed), Meaning(kind, is_weak=kind in (ROLE, REGION))))

    def gather(name: str) -> frozenset[str]:
        return frozenset(key for language in languages for key in _keys(language["words"][name]))

    listed = [
        entries
        for language in languages
        for entries in (*language["labels"].values(), *language["holders"].values(), language["number_words"])
    ]
    printed = gather("form") | frozenset(words_of(" ".join(listed)))
    misspelt = {
        shorter: meaning
        for key, meaning in labels.items()
        if len(key) >= _FORGIVING and not meaning.is_weak
        for shorter in _without_a_letter(key)
    }
    numbers = frozenset(key for language in languages for key in _keys(language["number_words"]))
    headings = "titles", "closings", "cards", "business", "buildings", "employers", "names"
    lists = {name: gather(name) for name in headings}
    return Vocabulary(labels, misspelt, numbers, printed=printed, **lists)


def _keys(listed: str) -> list[str]:
    return [key for entry in listed.split(",") if (key := key_of(entry))]


def _without_a_letter(key: str) -> Iterator[str]:
    return (key[:index] + key[index + 1 :] for index in range(len(key)))


def is_printed(word: str) -> bool:
    """Say whether forms print this folded word, which is then no sign of a name or an address."""
    vocabulary = load()
    if word in vocabulary.printed or word in vocabulary.labels:
        return True
    return word.endswith("s") and len(word) > 4 and word[:-1] in vocabulary.printed


def is_wording(text: str) -> bool:
    """Say whether a text is all a form's own words."""
    return all(len(word) < 2 or is_printed(word) or word in load().business for word in words_of(text))


def names_a_business(text: str) -> bool:
    return not load().business.isdisjoint(words_of(text.replace(".", "")))


def find_phrases(tokens: Sequence[KeyedToken], *, forgiving: bool = False) -> list[Phrase]:
    """Find the labels' phrases from left to right, the longest first. `forgiving` allows one wrong letter."""
    phrases, first = [], 0
    while first < len(tokens):
        phrase = _longest_phrase(tokens, first, forgiving) if tokens[first].is_word else None
        phrases += [phrase] if phrase else []
        first = phrase.last if phrase else first + 1
    return phrases


def _longest_phrase(tokens: Sequence[KeyedToken], first: int, forgiving: bool) -> Phrase | None:
    labels, found, key, count = load().labels, None, "", 0
    for index in range(first, min(first + 3 * _MOST_WORDS, len(tokens))):
        token = tokens[index]
        if token.key in _JOINERS:
            continue
        if not token.is_word or count == _MOST_WORDS:
            break
        key, count = key + token.key, count + 1
        meaning = labels.get(key)
        # A short last word would be the "wrong letter" of the phrase before it.
        if not meaning and forgiving and len(key) >= _FORGIVING - 1 and len(token.key) > 1:
            meaning = _misspelt_label(key, [each.key for each in tokens[first : index + 1] if each.is_word])
        if meaning:
            found = Phrase(first, index + 1, meaning)
    return found


def _misspelt_label(key: str, words: list[str]) -> Meaning | None:
    if all(map(is_printed, words)) or len(words[0]) < 2:
        return None
    misspelt = load().misspelt
    return misspelt.get(key) or next(filter(None, map(misspelt.get, _without_a_letter(key))), None)
