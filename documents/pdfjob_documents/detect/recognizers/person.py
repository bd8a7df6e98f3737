"""People's names: what the model takes for one or the words before announce, grown to the whole name."""

import re
from collections.abc import Iterator

from pdfjob_documents.detect.labels import Label
from pdfjob_documents.detect.models import tagger
from pdfjob_documents.detect.models.tagger import PARTICLES, Token, ends_sentence
from pdfjob_documents.detect.text import Span, Text

# Low, because a name left in costs more than a word taken out.
_POSSIBLE, _LIKELY, _SURE = 0.03, 0.25, 0.7
_TITLE = re.compile(r"mrs?|ms|miss|mx|dr|prof|sir|madam|herr|frau|mme")
_LEADING_PARTICLES = ("van", "von", "de", "der", "den", "ter", "del", "della", "di", "da")
# Words that stand beside a name, with a capital, and that the model then takes for part of it.
_NO_NAME = re.compile(
    r"customer|client|user|agent|support|team|tenant|landlord|applicant|patient|manager|all|everyone"
    r"|ask|tell|contact|email|phone|meet|remind|thanks?|dear|hi|hello|hey|sorry|please|said"
)
_ANNOUNCED = Label(
    rf"{_TITLE.pattern}|dear|hi|hello|signed(?: by)?|attn|c/o|name(?: is|'s|d|(?=[:?]))|call me|i am|i'm"
    r"|(?:hi|hey|hello),? (?:it'?s|this is)"
    r"|thanks|thank you|regards|sincerely|cheers|birthday|ask for|(?:speak|spoke|talk(?:ed)?) (?:to|with)"
    r"|(?:applicant|tenant|patient|customer|landlord|employee|guarantor|cardholder|surname)(?=:)"
    r"|(?:my|his|her|our|their) (?:son|daughter|wife|husband|partner|mother|father|brother|sister|friend|kid|child)",
    then=r"[\s:.,?\"]{1,4}",
)


def people(tokens: list[Token], folded: str) -> Iterator[tuple[int, int]]:
    index, known = 0, set[str]()
    while index < len(tokens):
        if not _starts_a_name(tokens, index, folded):
            index += 1
            continue
        first, last = _furthest(tokens, index, -1), _furthest(tokens, index, 1)
        while first and not tokens[first].breaks and tokens[first - 1].key in _LEADING_PARTICLES:
            first -= 1
        yield tokens[first].start, tokens[last].end
        known.update(token.cased for token in tokens[first : last + 1] if token.is_proper and not token.common)
        index = last + 1
    # The model judges each mention apart, and one that it missed gives the others away.
    yield from ((token.start, token.end) for token in tokens if token.cased in known and len(token.text) > 2)


def _starts_a_name(tokens: list[Token], index: int, folded: str) -> bool:
    token = tokens[index]
    if not token.is_word or len(token.text) < 2 or _TITLE.fullmatch(token.key):
        return False
    if not token.is_proper or _NO_NAME.fullmatch(token.key) or (token.common and _is_a_label(tokens, index)):
        return False
    after = tokens[index + 1 : index + 4]
    if token.person >= (_LIKELY if not token.common or any(map(_is_rare, after[:1])) else _SURE):
        return True
    if not token.common and any(_is_rare(word) and token.person + word.person > _POSSIBLE for word in after[:1]):
        return True
    if _is_two_unknown_words(token, after):
        return True
    if not token.common and len(after) > 1 and _is_initial(after[0]) and not after[0].breaks:
        surname = after[-1] if after[1].text == "." else after[1]
        if surname.is_proper and not surname.common and not surname.breaks:
            return True
    if not token.common and token.person > _POSSIBLE and _is_addressed(tokens, index):
        return True
    return (not token.common or token.person > _POSSIBLE) and _ANNOUNCED.precedes(folded, token.start)


def _is_two_unknown_words(token: Token, after: list[Token]) -> bool:
    """The model takes many foreign names for companies. A product is more often followed by its size."""
    if token.common or token.company < 0.5 or not after or not _is_rare(after[0]):
        return False
    return token.text.istitle() and after[0].text.istitle() and not any(word.text[0].isdigit() for word in after[1:2])


def _is_addressed(tokens: list[Token], index: int) -> bool:
    """A word that opens a line before a comma or a colon is often who is spoken to, or who speaks."""
    return (not index or tokens[index].breaks > 0) and any(mark.text in ",:" for mark in tokens[index + 1 : index + 2])


def _is_a_label(tokens: list[Token], index: int) -> bool:
    """As in "Mobile: 555 0132", but not in "Mark: hello"."""
    after = tokens[index + 1 : index + 3]
    return len(after) == 2 and after[0].text == ":" and not after[1].is_word


def _is_rare(token: Token) -> bool:
    return token.is_proper and not token.common and not token.breaks and len(token.text) > 2


def _is_initial(token: Token) -> bool:
    return len(token.text) == 1 and token.is_word and (token.text.isupper() or token.key != "i")


def _furthest(tokens: list[Token], index: int, step: int) -> int:
    """How far the name reaches in one direction. Initials and particles count only on the way to another word."""
    reached = index
    for at in range(index + step, min(max(index + 8 * step, -1), len(tokens)), step):
        token = tokens[at]
        if tokens[max(at, at - step)].breaks or _TITLE.fullmatch(token.key) or _NO_NAME.fullmatch(token.key):
            break
        initial = _is_initial(token) and (token.person >= _LIKELY or (token.text.isupper() and token.text not in "AI"))
        alike = token.text[0].isupper() == tokens[index].text[0].isupper()
        opens = not at or ends_sentence(tokens, at - 1)  # and so has a capital, whatever it is
        entity = token.person + token.place + token.company > 0.5 and not opens
        named = alike and token.is_proper and (not token.common or entity or (at == index + 1 and not opens))
        sure = token.person > 0.5 and (token.is_proper or tokens[index].text.islower())
        if initial or (len(token.text) > 1 and token.is_word and (named or sure)):
            reached = at
        elif not (token.key in PARTICLES or _is_initial(token) or (token.text == "." and _is_initial(tokens[at - 1]))):
            break
    return reached


def recognize(text: Text) -> Iterator[Span]:
    assert text.model
    if "tokens" not in text.shared:
        text.shared["tokens"] = tagger.load(text.model).tag(text.plain.text)
    tokens = text.shared["tokens"]
    return (
        Span(*text.plain.origin(start, end), "person", 0.8, "the name model")
        for start, end in people(tokens, text.folded.text)
    )
