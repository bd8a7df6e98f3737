"""Tells which stretches of one line are labels, and what each is the label of."""

from collections.abc import Sequence
from typing import NamedTuple

from pdfjob_documents.detect import values, vocabulary
from pdfjob_documents.detect.vocabulary import OTHER, REFERENCE, REGION, ROLE, TOWN, KeyedToken, Phrase

#: Their values are told from other text by their digits, so their labels need not stand out.
NUMBER_KINDS = frozenset({"birthdate", "phone", "ssn", "card", "iban", "mrn", "passport", "account", "id", REFERENCE})
#: A label is misspelt by OCR or by its author; prose is not searched for that, which would be slow.
_MOST_TOKENS_FORGIVEN = 14


class Label(NamedTuple):
    start: int
    end: int
    kinds: frozenset[str]
    """The detectors that its value falls under, and perhaps `TOWN` or `REFERENCE`. None, if its value stays."""
    has_colon: bool
    is_weak: bool = False
    """Such as "Customer", whose value may as well be a company."""


def find_labels(text: str) -> list[Label]:
    """Find the labels in a line, from left to right. Whatever lies between two is the first one's value."""
    tokens = vocabulary.tokenize(text)
    phrases = vocabulary.find_phrases(tokens, forgiving=len(tokens) <= _MOST_TOKENS_FORGIVEN)
    labels: list[Label] = []
    done = 0
    for phrase in phrases:
        if phrase.first < done:
            continue
        first, last = _reach_back(tokens, phrase, done), _reach_on(tokens, phrases, phrase)
        inside = [each for each in phrases if first <= each.first < last]
        label = _describe(text, tokens, first, last, inside)
        if tokens[first].key == "/" and labels and not labels[-1].has_colon and _is_a_translation(tokens[done:first]):
            labels[-1] = labels[-1]._replace(
                end=label.end, kinds=labels[-1].kinds | label.kinds, has_colon=label.has_colon
            )
            done = last
        elif _is_a_label(text, tokens, first, phrase, label, is_first=not labels):
            labels += _find_unknown_labels(tokens, done, first)
            labels.append(label)
            done = last
    return labels + _find_unknown_labels(tokens, done, len(tokens))


def _is_a_translation(between: Sequence[KeyedToken]) -> bool:
    """Say whether the words between a label and a stroke are more of that label, in a language that we lack."""
    return len(between) <= 2 and all(token.is_word for token in between)


def _is_wording(token: KeyedToken) -> bool:
    return vocabulary.is_printed(token.key) or token.key in vocabulary.load().business


def _reach_back(tokens: Sequence[KeyedToken], phrase: Phrase, done: int) -> int:
    """Take in the printed words before a phrase, as in "Primary phone", and a line's numbering, such as "4a"."""
    first = phrase.first
    while first > done and (_is_wording(tokens[first - 1]) or tokens[first - 1].key in "/-(&,"):
        first -= 1
    opening = [token.key for token in tokens[:first]]
    is_numbering = all(len(key) < 2 or (key.isdigit() and len(key) < 3) for key in opening)
    if not done and len(opening) <= 3 and is_numbering:
        return 0
    # A value stands before it, and may end in such a word, as "12 High Street" and "Unit A" do.
    ends = [at for at in range(first, phrase.first) if _may_end_a_value(tokens[at])]
    return ends[-1] + 1 if ends else first


def _may_end_a_value(token: KeyedToken) -> bool:
    meaning = vocabulary.load().labels.get(token.key)
    return token.key in (",", "a") or (meaning is not None and meaning.kind in ("address", TOWN, REGION))


def _reach_on(tokens: Sequence[KeyedToken], phrases: Sequence[Phrase], phrase: Phrase) -> int:
    """Take in the printed words and the hints in brackets after a phrase, up to a colon."""
    ends = {each.first: each for each in phrases}
    last = phrase.last
    while last < len(tokens):
        token = tokens[last]
        if token.key == ":":
            return last + 1
        if token.key == "(" and not any(each.key.isdigit() for each in tokens[last + 1 : last + 2]):
            closing = next((at for at in range(last, len(tokens)) if tokens[at].key == ")"), len(tokens) - 1)
            last = closing + 1
        elif last in ends:
            if _begins_another_label(tokens, phrase, ends[last]):
                break
            last = ends[last].last
        elif tokens[last - 1].key == "/" and ":" in [each.key for each in tokens[last + 1 : last + 3]]:
            last += 1  # A second label that we do not know: "DOB/Sx:"
        elif token.key in "/.,&°-–" or (token.is_word and _is_wording(token) and not _is_an_initial(tokens, last)):
            last += 1
        else:
            break
    return last


def _is_an_initial(tokens: Sequence[KeyedToken], index: int) -> bool:
    """Say whether a lone letter may open a value, as in "A. Okafor" or "A1234567"."""
    return (
        len(tokens[index].key) == 1 and tokens[index].key != "#" and not any(map(_is_wording, tokens[index + 1 :][:1]))
    )


def _begins_another_label(tokens: Sequence[KeyedToken], phrase: Phrase, other: Phrase) -> bool:
    """Say whether two phrases are neighbours in a row of labels, as in "Date of birth  Sex"."""
    is_adjacent = other.first == phrase.last and tokens[other.first].start > tokens[phrase.last - 1].end
    are_strong = not phrase.meaning.is_weak and not other.meaning.is_weak
    return is_adjacent and are_strong and phrase.meaning.kind in NUMBER_KINDS and phrase.last - phrase.first > 1


def _describe(text: str, tokens: Sequence[KeyedToken], first: int, last: int, inside: Sequence[Phrase]) -> Label:
    start, end, has_colon = tokens[first].start, tokens[last - 1].end, tokens[last - 1].key == ":"
    hint = next((at for at in range(inside[0].last, last) if tokens[at].key == "("), last)
    inside = [phrase for phrase in inside if phrase.first < hint or phrase.meaning.kind not in (REFERENCE, OTHER)]
    kinds = {phrase.meaning.kind for phrase in inside if not phrase.meaning.is_weak}
    is_weak = not kinds - {OTHER}
    if is_weak:
        kinds = _weak_kinds(tokens, first, last, inside)
    if TOWN in kinds:
        kinds.add("address")
    # "Employer's name and address" is a business's.
    if "person" in kinds and vocabulary.names_a_business(text[start:end]):
        kinds -= {"person", "address"}
    return Label(start, end, frozenset(kinds - {OTHER}), has_colon, is_weak)


def _weak_kinds(tokens: Sequence[KeyedToken], first: int, last: int, inside: Sequence[Phrase]) -> set[str]:
    """Say what "Patient" or "Policy" labels. With a word after it, as in "Patient information", it labels nothing."""
    final = inside[-1]
    after = [token.key for token in tokens[final.last : last]]
    if "(" in after:
        after = after[: after.index("(")]
    if any(key.isalpha() and len(key) > 1 for key in after) or any(each.meaning.kind == OTHER for each in inside):
        return set()
    return {ROLE: {"person", "id"}, REGION: {"address", TOWN}}.get(final.meaning.kind, {final.meaning.kind})


def _is_a_label(
    text: str, tokens: Sequence[KeyedToken], first: int, phrase: Phrase, label: Label, *, is_first: bool
) -> bool:
    """Tell a label from the same words in a sentence or in a value, as "Street" is in "12 High Street"."""
    if first == 0:
        return True
    if phrase.meaning.kind in ("address", TOWN, REGION) and tokens[phrase.last - 1].end < label.end - 2:
        return False
    if label.has_colon:
        return True
    rest = text[label.end :]
    kinds = label.kinds & NUMBER_KINDS - {REFERENCE}
    if any(values.MATCHERS[kind](rest) for kind in kinds) or (label.kinds and phrase.meaning.kind == REFERENCE):
        return True
    if "address" in label.kinds and rest.strip()[:5].isdigit() and TOWN not in label.kinds:
        return True  # "State CA ZIP 92127"
    # Words that we do not know may lead up to it: "No. Pengenalan / Identity No."
    is_after_a_stroke = "/" in [token.key for token in tokens[max(first - 1, 0) : phrase.first]]
    is_short = first <= 6 and not any(token.key.isdigit() and len(token.key) > 2 for token in tokens[:first])
    stands_out = bool(kinds) or "signature" in label.kinds or (is_after_a_stroke and not label.is_weak)
    return is_short and stands_out and (not label.is_weak or (is_first and not rest.strip()))


def _find_unknown_labels(tokens: Sequence[KeyedToken], first: int, last: int) -> list[Label]:
    """Find the other words before a colon. They end the value that stands before them."""
    labels = []
    for index in range(first + 1, last):
        if index > first and tokens[index].key == ":" and not tokens[index - 1].key.isdigit():
            start = index - 1
            while start > first and _is_wording(tokens[start - 1]) and not _may_end_a_value(tokens[start - 1]):
                start -= 1
            labels.append(Label(tokens[start].start, tokens[index].end, frozenset(), has_colon=True))
            first = index + 1
    return labels
