"""People's names: runs of words that the name model takes for a person, each grown to the whole name."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from pdfjob_documents.detect.decide import REMOVE, SPREAD
from pdfjob_documents.detect.models.tagger import tag_text
from pdfjob_documents.detect.models.tokens import Token
from pdfjob_documents.detect.models.word_lists import read_everyday_words, read_words
from pdfjob_documents.detect.text import Span, Text

#: A name is looked for around each word that is at least this likely to be part of one.
_POSSIBLE = 0.3
#: Beside a word of a name, this much is enough for another, since half a name left in gives the person away.
_BESIDE_A_NAME = 0.1
#: The score of a name that is removed where it stands, but is not looked for elsewhere.
_HERE_ONLY = SPREAD - 0.05
#: A single word spreads only if it is this sure, and has this many letters: shorter ones occur by chance.
_SURE_ALONE, _SHORTEST_TO_SPREAD = 0.9, 4
#: Fewer letters than this are more often a speck or a code than a name.
_SHORTEST_NAME = 3
#: Particles, initials' full stops and the comma of "Doe, Jane": at most this many stand between two words of a name.
_MOST_LINKS = 3

_TITLES, _PARTICLES, _COMPANY_FORMS = (read_words("names", key) for key in ("titles", "particles", "company_forms"))
_PDF_KEYWORDS, _FORM_WORDS = read_words("names", "pdf_keywords"), read_words("names", "form_words")
#: As programs write their keywords. The prefix of McKay or MacLeod is shorter.
_CAMEL_CASE = re.compile(r"[a-z]{3}[A-Z]")
#: Marks that join the parts of a name, also of one that is written in Chinese or Japanese characters.
_JOINERS = ("-", "·", "・", "•", "‧")


def recognize(text: Text) -> Iterator[Span]:
    """Find people's names."""
    tokens = tag_text(text)
    sure_words: set[str] = set()
    for first, last in _find_names(tokens):
        name = tokens[first : last + 1]
        score, reason = _score(name, titled=_follows_a_title(tokens, first))
        if score and not _is_a_company(tokens, last) and not (first == last and _is_form_wording(tokens, first)):
            yield Span(name[0].start, name[-1].end, "person", score, reason)
            if score >= SPREAD:
                sure_words.update(token.key for token in name if _is_rare(token))
    # The model judges each mention apart, and one that it missed would give the others away.
    for index, token in enumerate(tokens):
        is_missed = token.key in sure_words and token.is_proper and token.person < REMOVE and token.company < REMOVE
        if is_missed and not _is_a_company(tokens, index):
            yield Span(token.start, token.end, "person", _HERE_ONLY, "part of a name found elsewhere in the text")


def _find_names(tokens: Sequence[Token]) -> Iterator[tuple[int, int]]:
    """Yield the first and last token of each possible name. They are in order and apart."""
    done = 0
    for index, token in enumerate(tokens):
        if index < done or not _can_be_in_a_name(token) or token.is_initial:
            continue
        if token.person >= _POSSIBLE or (token.is_proper and not token.everyday and _follows_a_title(tokens, index)):
            first, last = _grow(tokens, index, -1, stop=done - 1), _grow(tokens, index, 1, stop=len(tokens))
            yield first, last
            done = last + 1


def _grow(tokens: Sequence[Token], index: int, step: int, stop: int) -> int:
    """Return how far a name reaches along its line in one direction. Links count only on the way to another word."""
    reached = index
    for at in range(index + step, stop, step):
        token = tokens[at]
        if tokens[max(at, at - step)].breaks or abs(at - reached) > _MOST_LINKS + 1:
            break
        if _can_be_in_a_name(token) and _continues_a_name(token):
            reached = at
        elif not _is_a_link(tokens, at):
            break
    return reached


def _can_be_in_a_name(token: Token) -> bool:
    return token.is_word and token.key not in _TITLES and token.key not in _COMPANY_FORMS


def _continues_a_name(token: Token) -> bool:
    is_written_as_one = token.is_proper and not token.everyday
    return token.person >= (_BESIDE_A_NAME if is_written_as_one else _POSSIBLE)


def _is_a_link(tokens: Sequence[Token], index: int) -> bool:
    token = tokens[index]
    if token.text == ",":
        return token.person >= REMOVE
    if token.text == ".":
        return index > 0 and tokens[index - 1].is_initial
    if token.text in _JOINERS:
        return not token.spaces
    return token.key in _PARTICLES or token.is_initial


def _follows_a_title(tokens: Sequence[Token], index: int) -> bool:
    """Tell whether "Mrs" or the like stands before a token. After a street's name, "Dr" is a drive."""
    before = index - 2 if index > 1 and tokens[index - 1].text == "." else index - 1
    if before < 0 or tokens[index].breaks:
        return False
    title = tokens[before]
    is_a_code = len(title.text) == 2 and title.text.isupper()  # MS Excel, 20.00 DR
    return title.key in _TITLES and title.address < _POSSIBLE and not is_a_code


def _is_a_company(tokens: Sequence[Token], last: int) -> bool:
    """Tell whether a legal form such as "Ltd" directly follows, on the same line."""
    return any(
        token.key in _COMPANY_FORMS and token.text[0].isupper() and not token.breaks
        for token in tokens[last + 1 : last + 2]
    )


def _is_form_wording(tokens: Sequence[Token], index: int) -> bool:
    """Tell whether a word such as "Price" opens a line, and no other word follows it there."""
    token = tokens[index]
    is_followed = any(after.is_word and not after.breaks for after in tokens[index + 1 : index + 2])
    return token.key in _FORM_WORDS and (index == 0 or token.breaks > 0) and not is_followed


def _score(name: Sequence[Token], *, titled: bool) -> tuple[float, str]:
    """Return how sure a name is and why, or 0 for one that is not worth a person's look."""
    words = [token for token in name if token.is_word and not token.is_initial]
    letters = sum(len(token.text) for token in name if token.is_word)
    if len(words) == 1 and words[0].key in _PDF_KEYWORDS:
        return 0, ""
    likeliest = max(word.person for word in words)
    if likeliest < REMOVE and titled:
        return _HERE_ONLY, "a word after a title"
    if letters < _SHORTEST_NAME and not titled and not _is_without_case(words[0]) and words[0].person < _SURE_ALONE:
        return 0, ""

    is_full = len(words) > 1 and letters >= _SHORTEST_TO_SPREAD
    if likeliest < REMOVE:
        return (likeliest, "possibly a full name") if is_full else (0, "")
    # One sure word removes the name; to spread, the rest must be sure too.
    score = max(REMOVE, fmean(word.person for word in words))
    if is_full:
        return score, "a full name"
    if score >= _SURE_ALONE and _is_distinctive(words[0]):
        return score, "a name"
    return min(score, _HERE_ONLY), "a name"


def _is_distinctive(token: Token) -> bool:
    """Tell whether a word is unlikely to mean anything but this person elsewhere in the same document."""
    is_also_a_word = token.text.title() in read_everyday_words()
    return _is_rare(token) and not is_also_a_word and not _CAMEL_CASE.search(token.text)


def _is_rare(token: Token) -> bool:
    return token.is_word and not token.everyday and len(token.text) >= _SHORTEST_TO_SPREAD


def _is_without_case(token: Token) -> bool:
    return token.text.lower() == token.text.upper()
