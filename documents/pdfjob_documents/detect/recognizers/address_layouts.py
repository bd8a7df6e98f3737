"""The parts of an address that their form alone gives away: a street with its number, a flat, a box, a postcode.

They catch what the built-in model misses, and they are all that a team's own model has besides its places.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from pdfjob_documents.detect.models.tokens import Token, ends_sentence
from pdfjob_documents.detect.models.word_lists import read_words
from pdfjob_documents.detect.views import View

#: The model sees a place or an address in a word from this probability on. It only has to second a layout.
_SECONDED = 0.3
#: No house number or postcode without a hyphen has more characters.
_LONGEST_NUMBER = 6


def _any_of(key: str) -> str:
    words = sorted(read_words("addresses", key), key=lambda word: (-len(word), word))
    return "(?:" + "|".join(re.escape(word).replace("_", " ") for word in words) + ")"


_START = r"(?<![\w$€£#@])(?<!\d[.,:/-])"
_HOUSE = r"\d{1,5}(?: ?[a-z]\b)?(?:[-/]\d{1,4})?(?![\w%]|[.,:/-]\d)"
_WORD = r"(?:[^\W\d_][\w'-]{0,30}+|\d{1,3}(?:st|nd|rd|th))\.?"
_WORDS = rf"{_WORD}(?: {_WORD}){{0,3}}?"

# In each pattern, `name` must end in a word that is written as a name, the model must second a word of `place`, and
# `code` must be in capitals. With a group called `part`, that alone is the address.
_LAYOUTS = [
    re.compile(_START + pattern)
    for pattern in (
        rf"{_HOUSE},? (?P<name>{_WORDS}) {_any_of('street_after')}\b(?!\.? (?:address|name|number))",
        rf"{_HOUSE},? (?P<place>{_WORDS}) {_any_of('maybe_street_after')}\b",
        rf"{_HOUSE},? (?:bis |ter )?{_any_of('street_before')}\.? (?P<name>(?:{_WORD} ){{0,2}}?[^\W\d_]{{4}}[\w'-]*)",
        rf"(?:{_any_of('street_before')}\.? |c/ ?)(?P<name>{_WORDS}),? {_HOUSE}",
        rf"(?P<name>[^\W\d_][\w-]{{1,30}}? ?){_any_of('street_endings')}\.? {_HOUSE}",
        rf"(?P<place>[^\W\d_][\w-]{{1,30}}? ?){_any_of('maybe_street_endings')} {_HOUSE}",
        rf"{_any_of('post_boxes')} \d+",
        rf"{_any_of('flats')}\.? ?#?\d{{1,5}}[a-z]?\b(?![.,]\d)",
        rf"(?P<name>{_WORD})(?:,\s| )(?P<code>{_any_of('region_codes')})(?<!id)"
        rf" {{1,2}}\d{{5}}(?:-\d{{4}})?\b(?![.,]\d)",
        r"(?P<place>\d{4,5}(?<!\b19\d\d)(?<!\b20\d\d) [^\W\d_]{3,30})",
        r"[a-z]{1,2}\d[a-z\d]? \d[abd-hjlnp-uw-z]{2}(?<!\d(?:st|nd|rd|th))\b",  # a British postcode
        r"[a-z]\d[a-z] \d[a-z]\d\b",  # a Canadian one
        rf"{_any_of('postcode_labels')}(?: is)?[:\s]{{1,3}}(?P<part>\d{{3,6}}(?:[ -]\d{{2,4}})?)(?![.,]?\d)",
    )
]
_STREET_WORDS = read_words("addresses", "street_after") | read_words("addresses", "street_before")
_MAYBE_STREET_WORDS = read_words("addresses", "maybe_street_after")
_PARTICLES = read_words("names", "particles")
_STREET_ENDINGS = (*read_words("addresses", "street_endings"), *read_words("addresses", "maybe_street_endings"))


def find_parts(tokens: Sequence[Token], folded: View) -> Iterator[range]:
    """Yield the tokens of each part, as a range of positions. Parts may overlap."""
    starts = [token.start for token in tokens]

    def locate(match: re.Match[str], group: str | int) -> range:
        start, end = folded.origin(*match.span(group))
        return range(bisect_left(starts, start), bisect_left(starts, end))

    for layout in _LAYOUTS:
        for match in layout.finditer(folded.text):
            groups = {group: [tokens[index] for index in locate(match, group)] for group in layout.groupindex}
            if all(_passes(group, members) for group, members in groups.items()):
                yield locate(match, "part" if "part" in groups else 0)


def _passes(group: str, tokens: Sequence[Token]) -> bool:
    words = [token for token in tokens if not token.is_mark]
    if not words:
        return False
    if group == "name":
        return words[-1].is_proper or words[-1].is_number
    if group == "place":
        return any(word.is_word and word.place + word.address >= _SECONDED for word in words)
    return group != "code" or words[0].text.isupper()


def widen_parts(tokens: Sequence[Token], parts: set[int]) -> set[int]:
    """Add the names and short numbers around each part, for a model that knows places but no addresses.

    They are taken along the part's line and on the lines below it. A line above must hold a number, as a street does
    and an addressee does not.
    """
    widened = set(parts)
    for index in range(1, len(tokens)):
        if index - 1 in widened and _could_be_in_an_address(tokens, index):
            widened.add(index)
    above: list[int] = []
    for index in reversed(range(len(tokens) - 1)):
        follows_on = index + 1 in widened or (bool(above) and above[-1] == index + 1)
        if index in widened or not follows_on or not _could_be_in_an_address(tokens, index):
            above = []
        elif tokens[index + 1].breaks:
            above = [index] if index + 1 in widened else []
        elif above:
            above.append(index)
        else:
            widened.add(index)
        if above and tokens[index].is_number:
            widened.update(above)
            above = []
    return widened


def _could_be_in_an_address(tokens: Sequence[Token], index: int) -> bool:
    token = tokens[index]
    if token.is_mark:
        return token.text in ",-#" or (token.text == "." and not ends_sentence(tokens, index))
    if token.is_number:
        return len(token.text) <= _LONGEST_NUMBER and "." not in token.text
    opens_a_field = token.breaks > 0 and token.everyday and token.place < _SECONDED
    return (token.is_proper and not opens_a_field) or token.key in _PARTICLES


def names_a_street(tokens: Sequence[Token]) -> bool:
    """Tell whether a place's name is a street's, as "Sunset Boulevard" is and "St Albans" is not."""
    keys = [token.key for token in tokens if token.is_word]
    if any(key.endswith(_STREET_ENDINGS) for key in keys):
        return True
    if len(keys) < 2:
        return False
    return keys[-1] in _MAYBE_STREET_WORDS or any(key in _STREET_WORDS for key in keys[keys[0] == "st" :])
