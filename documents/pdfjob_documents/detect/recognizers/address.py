"""Postal addresses and named places in running text.

An address starts from a token that the name model takes for part of one, or from a part that its layout gives away.
It then takes in the neighbouring tokens that could belong to it, since every country orders the parts in its own way.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from pdfjob_documents.detect.decide import REMOVE, SPREAD
from pdfjob_documents.detect.models.folder import is_built_in
from pdfjob_documents.detect.models.tagger import tag_text
from pdfjob_documents.detect.models.tokens import Token
from pdfjob_documents.detect.models.word_lists import read_words
from pdfjob_documents.detect.recognizers.address_layouts import find_parts, names_a_street, widen_parts
from pdfjob_documents.detect.text import NAMED_PLACE, Span, Text

#: The probability given to a token that a layout matched.
_BY_LAYOUT = 0.9
#: Beside an address, this much is enough for another token, since a house number or a town left in gives it away.
_BESIDE_AN_ADDRESS = 0.2
#: A number and a name with no word for a street might be an item and its price, so the model must be this sure.
_SURE_WITHOUT_A_STREET = 0.7
#: The score of what is removed where it stands, but is not looked for elsewhere.
_HERE_ONLY = SPREAD - 0.05
#: Marks that may stand in a row inside an address, as in "Ave., #4".
_MOST_MARKS = 3
#: Fewer letters than this are a code or a speck.
_SHORTEST_PLACE = 3

_MARKS_INSIDE = frozenset(",.-/()#'°")
_UNITS, _LABELS = read_words("addresses", "units"), read_words("addresses", "labels")


def recognize(text: Text) -> Iterator[Span]:
    """Find addresses, streets and named places."""
    tokens = tag_text(text)
    by_layout = {index for part in find_parts(tokens, text.folded) for index in part}
    guessed = by_layout if text.model and is_built_in(text.model) else widen_parts(tokens, by_layout)
    likelihoods = [
        max(token.address, _BY_LAYOUT) if at in guessed else token.address for at, token in enumerate(tokens)
    ]
    taken: set[int] = set()
    for grown in _find_addresses(tokens, likelihoods):
        found = _drop_addressee(tokens, grown, by_layout)
        address = tokens[found.start : found.stop]
        likelihood = fmean(max(likelihoods[at], tokens[at].place) for at in found if not tokens[at].is_mark)
        score, reason = _score(address, likelihood, has_layout=not by_layout.isdisjoint(found))
        if score:
            taken.update(found)
            yield Span(address[0].start, address[-1].end, "address", score, reason)
    yield from _find_places(tokens, taken)


def _find_addresses(tokens: Sequence[Token], likelihoods: Sequence[float]) -> Iterator[range]:
    """Yield the positions of each possible address. They are in order and apart."""
    done = 0
    for index, token in enumerate(tokens):
        if index >= done and likelihoods[index] >= REMOVE and not token.is_mark and not _is_a_label(tokens, index):
            first = _grow(tokens, likelihoods, index, -1, stop=done - 1)
            done = _grow(tokens, likelihoods, index, 1, stop=len(tokens)) + 1
            yield range(first, done)


def _grow(tokens: Sequence[Token], likelihoods: Sequence[float], index: int, step: int, stop: int) -> int:
    """Return how far an address reaches in one direction. Marks count only on the way to another of its tokens."""
    reached, changed_line = index, False
    for at in range(index + step, stop, step):
        token = tokens[at]
        changed_line |= tokens[max(at, at - step)].breaks > 0
        if token.is_mark:
            if abs(at - reached) > _MOST_MARKS or not (token.text in _MARKS_INSIDE or likelihoods[at] >= REMOVE):
                break
            continue
        # Another line may be a person's, a company's or the next field's, so there the model must be surer.
        enough = REMOVE if changed_line else _BESIDE_AN_ADDRESS
        is_a_town = token.is_proper and likelihoods[at] + token.place >= REMOVE and (step > 0 or not changed_line)
        if _is_a_label(tokens, at) or not (likelihoods[at] >= enough or is_a_town or _is_in_a_unit(tokens, at)):
            break
        reached, changed_line = at, False
    return reached


def _drop_addressee(tokens: Sequence[Token], found: range, by_layout: set[int]) -> range:
    """Leave out a first line that is no part of an address, if a house number and its street open the second."""
    second = next((index for index in found[1:] if tokens[index].breaks), None)
    if second is None or second not in by_layout or not tokens[second].is_number:
        return found
    third = next((index for index in range(second + 1, found.stop) if tokens[index].breaks), found.stop)
    first_line = tokens[found.start : second]
    is_a_part = found.start in by_layout or names_a_street(first_line) or any(at.key in _UNITS for at in first_line)
    return range(second, found.stop) if names_a_street(tokens[second:third]) and not is_a_part else found


def _is_a_label(tokens: Sequence[Token], index: int) -> bool:
    token = tokens[index]
    return token.key in _LABELS or (token.is_word and any(mark.text == ":" for mark in tokens[index + 1 : index + 2]))


def _is_in_a_unit(tokens: Sequence[Token], index: int) -> bool:
    """Tell whether a token is the word or the number of "Apt. 4"."""
    if tokens[index].key in _UNITS:
        after = [token for token in tokens[index + 1 : index + 3] if token.text not in (".", "#")]
        return bool(after) and after[0].is_number and not after[0].breaks
    before = [token for token in tokens[max(0, index - 2) : index] if token.text not in (".", "#")]
    return tokens[index].is_number and not tokens[index].breaks and bool(before) and before[-1].key in _UNITS


def _score(address: Sequence[Token], likelihood: float, *, has_layout: bool) -> tuple[float, str]:
    """Return how sure an address is and why, or 0 for what is at most a named place."""
    words = [token for token in address if token.is_word and not token.is_initial]
    has_number = any(token.is_number for token in address)
    score = max(REMOVE, likelihood)
    if has_layout and not (words and has_number):
        return min(score, _HERE_ONLY), "a postcode"
    if has_layout or (has_number and names_a_street(address)):
        return score, "a postal address"
    if names_a_street(address) and len(words) > 1:
        return min(score, _HERE_ONLY), "a street"
    has_a_name = any(len(word.text) > _SHORTEST_PLACE or not word.text.isascii() for word in words)
    if has_a_name and has_number and likelihood >= _SURE_WITHOUT_A_STREET:
        # Two tokens, such as "Suite 12", are too likely to recur in another sense.
        return score if len(address) > 2 else min(score, _HERE_ONLY), "a postal address"
    return 0, ""


def _find_places(tokens: Sequence[Token], taken: set[int]) -> Iterator[Span]:
    """Yield each run of words on one line that the model takes for a place, outside the addresses."""
    runs: list[list[Token]] = []
    previous = None
    for index, token in enumerate(tokens):
        if index not in taken and token.is_proper and token.place + token.address >= REMOVE:
            if previous != index - 1 or token.breaks:
                runs.append([])
            runs[-1].append(token)
            previous = index
    for run in runs:
        name = "".join(token.text for token in run)
        if len(name) >= _SHORTEST_PLACE or not name.isascii():
            score = min(fmean(token.place + token.address for token in run), _HERE_ONLY)
            yield Span(run[0].start, run[-1].end, "address", score, "a street" if names_a_street(run) else NAMED_PLACE)
