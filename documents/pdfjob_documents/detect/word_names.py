"""Tells a name from the ordinary word that is spelt like it: "Ms Long" from "long acting".

A word with a capital is the name unless its place explains the capital and it reads on as the word does. One in lower
case is the word unless something introduces it as a name. The lists are in `data/names`.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from pdfjob_documents.detect import vocabulary
from pdfjob_documents.detect.models.word_lists import read_everyday_words, read_words

#: So many characters on each side are read.
_REACH = 48
_WORD = r"[^\W\d_]+(?:'[^\W\d_]+)?"
_GAP = r"(?:[ ]{1,2}|[ ]?\r?\n)"
_WORD_BEFORE = re.compile(rf"({_WORD})(,?{_GAP}|-)\Z")
_WORD_AFTER = re.compile(rf"(,?{_GAP}|-)({_WORD})")
_CELL_START = re.compile(r"(?:(?:\A|[\n\t|;]|   )[ \"'(\[*•-]*|[:,]\"?|(?:\]|\d:\d\d) |[:=] ?[\"'])\Z")
_CELL_END = re.compile(r"[ \"')\]*]*(?:\Z|[\r\n\t|;:]|,(?! ))|   ")
_SENTENCE_START = re.compile(r"(?:\A|[\n\t|.!?:;•*\]]|\d\)| -|  )[\s\"'“(\[-]*\Z")
_QUESTION_START = re.compile(r"(?:\A|[\n.!?:,\]]|\b(?:hi|hello|hey))\s*(?:is|was|isn't) \Z", re.IGNORECASE)
#: As in a user name, a file's name or a link.
_JOINED_BEFORE, _JOINED_AFTER = re.compile(r"(?:[_@=\d]|[a-z]\.|\w\.\w+/\S*)\Z"), re.compile(r"[_@\d]|\.[a-z]")
_INITIAL_BEFORE, _INITIAL_AFTER = re.compile(r"(?<![\w.])[A-Z]\. ?\Z"), re.compile(r",? [A-Z]\.")
_DAY_BEFORE = re.compile(r"(?<![\w.,])(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th|\.)?(?: of |[-/\s]{0,2})\Z", re.IGNORECASE)
_DATE_AFTER = re.compile(r"[-/,\s]{0,3}(?:(?:19|20)\d\d|[0-3]?\d(?:st|nd|rd|th)?|'\d\d)(?!\w|[-/.]\d)", re.IGNORECASE)


def _listed(key: str) -> frozenset[str]:
    return read_words("names", key)


def is_a_known_name(word: str) -> bool:
    """Tell whether the lists have this folded word as a name, though it is a word too."""
    return word.title() in read_everyday_words() or word in _listed("word_names")


def is_a_common_name(word: str) -> bool:
    """Tell whether many people are called by this folded word. A known name may be a place's or a brand's."""
    return word in _listed("common_names") or word in _listed("word_names")


def is_also_a_word(part: str) -> bool:
    """Tell whether this folded part of a name is an ordinary word as well."""
    return part not in _listed("mostly_names") and (part in read_everyday_words() or is_a_known_name(part))


@cache
def _ending_in(key: str, then: str) -> re.Pattern[str]:
    words = "|".join(re.escape(entry.replace("_", " ")) for entry in sorted(_listed(key)))
    return re.compile(rf"(?<![\w'])(?:{words}){then}\Z", re.IGNORECASE)


class _Neighbour(NamedTuple):
    word: str = ""
    gap: str = ""

    @property
    def key(self) -> str:
        return self.word.lower()


def is_used_as_a_name(text: str, start: int, end: int, parts: Sequence[str] = ()) -> bool:
    """Tell whether a word of a plain text names someone. `parts` are those of the whole name, folded."""
    word, before, after = text[start:end], text[max(start - _REACH, 0) : start], text[end : end + _REACH]
    if not word.isalpha():  # spaced out or hyphenated
        return not word.islower()
    found_before, found_after = _WORD_BEFORE.search(before), _WORD_AFTER.match(after)
    previous = _Neighbour(found_before[1], found_before[2]) if found_before else _Neighbour()
    following = _Neighbour(found_after[2], found_after[1]) if found_after else _Neighbour()
    if _is_addressed(word, before) or _is_beside_its_name(word, previous, following, parts):
        return True
    if _is_a_month(word.lower(), before, after):
        return False
    if _JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after):
        return True
    if _CELL_START.search(before) and _CELL_END.match(after):
        return True
    is_greeted = bool(_ending_in("greetings", r"[,!]?\s{1,4}").search(before) or _is_labelled(word, before))
    if word.islower():
        return _is_a_name_in_lower_case(word, before, after, previous, following, is_greeted=is_greeted) or (
            word not in parts[1:] and _is_a_sender_or_recipient(word, previous, following)
        )
    has_its_initial = any(_is_its_initial(other, word, parts) for other in (previous, following))
    has_an_initial = has_its_initial or _INITIAL_BEFORE.search(before) or _INITIAL_AFTER.match(after)
    if has_an_initial or _is_a_party_to_a_payment(word, before, following, parts):
        return True
    if is_greeted and not (word.lower() in _listed("modals") and following.key in _listed("after_a_modal")):
        return True
    if _ends_a_heading(word, previous) or _is_graded(word, previous):
        return False
    if "," in following.gap or not following.word or ("\n" in following.gap and not following.word.islower()):
        return True
    if previous.gap == " " and previous.word.islower() and previous.key not in _listed("determiners"):
        return True
    # In a heading every word has a capital, and at the start of a sentence any word has.
    is_explained = _starts_a_sentence(before, previous) or (following.word[0].isupper() and len(following.word) > 1)
    is_explained = is_explained and not (previous.key != "and" and _ending_in("introductions", r"\s").search(before))
    return not (is_explained and _reads_on(word.lower(), following))


def _starts_a_sentence(before: str, previous: _Neighbour) -> bool:
    """Tell whether a sentence may start here. None does after a line that ends in a word such as "with"."""
    is_wrapped = previous.word.islower() and previous.key in _listed("followers") and "," not in previous.gap
    return bool(_SENTENCE_START.search(before)) and not is_wrapped


def follows_a_title(text: str, start: int, end: int) -> bool:
    """Tell whether a word is a name by the one sign that no layout can bring about."""
    title = _ending_in("titles", r"\.? ").search(text, max(start - _REACH, 0), start)
    return (
        bool(title) and _is_addressed(text[start:end], text[max(start - _REACH, 0) : start]) and text[start].isupper()
    )


def _is_addressed(word: str, before: str) -> bool:
    """Tell whether a title or the like stands before a word. "20 ms long" and "you miss long walks" have none."""
    title = _ending_in("addresses", r"\.?\s{0,3}").search(before)
    if not title or (title[0] == "ms " and before[: title.start()].rstrip(" ")[-1:].isdigit()):
        return False
    return not word.islower() or not (title[0].startswith(("miss", "MS")) or "\n" in title[0])


def _is_labelled(word: str, before: str) -> bool:
    """Tell whether a label such as "Tenant:" or "Last name" stands before a word."""
    tokens = vocabulary.tokenize(before.rstrip(" :\t|"))
    phrases = vocabulary.find_phrases(tokens)
    if not phrases or phrases[-1].last < len(tokens):
        return False
    kind = phrases[-1].meaning.kind
    # With no colon, "Patient May Experience" and "Customer Price" are headings.
    is_a_value = word.istitle() and word.lower() not in _listed("modals") and not vocabulary.is_printed(word.lower())
    return kind in ("person", vocabulary.ROLE) and (is_a_value or before.rstrip().endswith(":"))


def _is_beside_its_name(word: str, previous: _Neighbour, following: _Neighbour, parts: Sequence[str]) -> bool:
    """Tell whether another part of the name stands beside this one and is written alike, unlike "Grace may call"."""
    key = word.lower()
    for other, first in (previous, previous.key), (following, key):
        if other.key not in parts or other.key == key or other.word.islower() != word.islower():
            continue
        # In lower case, "will price" is Will Price, and "the price will rise" is not.
        if not word.islower() or first == parts[0] or other.gap.strip() or not is_also_a_word(other.key):
            return True
    return False


def _is_its_initial(other: _Neighbour, word: str, parts: Sequence[str]) -> bool:
    """Tell whether a lone capital begins another part of the name, as in a bank's "G LONG RENT". A and I are words."""
    initials = {part[0].upper() for part in parts if part != word.lower()} - {"A", "I"}
    return other.gap == " " and other.word in initials


def _is_a_party_to_a_payment(word: str, before: str, following: _Neighbour, parts: Sequence[str]) -> bool:
    """Tell whether a word stands as a bank prints a name: "TRANSFER FROM LONG REF", or "LONG GM" with all initials."""
    initials = "".join(part[0].upper() for part in parts if part != word.lower())
    is_a_word = following.key in _listed("followers") or following.key in _listed("determiners")
    if len(initials) > 1 and following == (initials, " ") and not is_a_word:
        return True
    return bool(_ending_in("payments", " (?:to|from|by) ").search(before))


def _is_graded(word: str, previous: _Neighbour) -> bool:
    """Tell whether a heading grades an adjective, as "How Long" and "EXTRA LONG" do."""
    is_in_a_heading = previous.gap == " " and not previous.word.islower()
    return is_in_a_heading and previous.key in _listed("degrees") and word.lower() in _listed("adjectives")


def _is_a_month(key: str, before: str, after: str) -> bool:
    months = _listed("months") | _listed("short_months")
    if key not in months:
        return False
    neighbours = [*re.findall(_WORD, before.lower())[-2:], *re.findall(_WORD, after.lower())[:2]]
    if months.intersection(neighbours) - {key} or _DAY_BEFORE.search(before) or _DATE_AFTER.match(after):
        return True
    return bool(_ending_in("before_a_month", r"[-\s]{1,2}").search(before)) and not after.startswith("'")


def _is_a_name_in_lower_case(
    word: str, before: str, after: str, previous: _Neighbour, following: _Neighbour, *, is_greeted: bool
) -> bool:
    if previous.key in _listed("determiners") and "," not in previous.gap:
        return False
    goes_on = bool(following.word) and following.gap in (" ", "-")
    if is_greeted:
        is_a_verb = word in _listed("modals") and following.key in _listed("after_a_modal") | {"do"}
        return not (goes_on and (is_a_verb or following.gap == "-"))
    if after.startswith("'s") or (goes_on and following.key in _listed("speech")):
        return True
    if previous.gap == ", " and re.match(r"[.!?]", after):  # "sure, grace."
        return True
    is_a_subject = following.key in _listed("after_a_subject") and _SENTENCE_START.search(before)
    if is_a_subject and not vocabulary.is_printed(word):
        return True
    if goes_on and _is_asked_for(word, before, following):
        return True
    return _is_introduced(word, before) and not (goes_on and _reads_on(word, following))


def _is_introduced(word: str, before: str) -> bool:
    """Tell whether a person may follow the words before one in lower case, as in "this is" and "i saw"."""
    if _ending_in("introductions", ",? ").search(before):
        return True
    return not vocabulary.is_printed(word) and bool(_ending_in("before_a_person", ",? ").search(before))


def _is_a_sender_or_recipient(word: str, previous: _Neighbour, following: _Neighbour) -> bool:
    """Tell whether a given name follows "for" or "from". A surname there is the word, as in "made from wood"."""
    if previous.gap != " " or previous.key not in _listed("prepositions") or vocabulary.is_printed(word):
        return False
    if any(word in _listed(key) for key in ("adjectives", "modals", "months")):
        return False
    return not (following.gap in (" ", "-") and _reads_on(word, following))


def _is_asked_for(word: str, before: str, following: _Neighbour) -> bool:
    """Tell whether a word with no article is the whole subject of a question, as in "is grace there?"."""
    if word in _listed("adjectives") or vocabulary.is_printed(word):
        return False
    return bool(_QUESTION_START.search(before)) and following.key in _listed("whereabouts")


def _ends_a_heading(word: str, previous: _Neighbour) -> bool:
    """Tell whether two words are a form's own, as "Unit Price" is and "Tenant Price" is not."""
    if previous.gap != " " or previous.word.islower() or not vocabulary.is_printed(word.lower()):
        return False
    meaning = vocabulary.load().labels.get(previous.key)
    introduces = (meaning and meaning.kind in ("person", vocabulary.ROLE)) or previous.key in _listed("introductions")
    return vocabulary.is_printed(previous.key) and not introduces and previous.key not in _listed("followers")


def _reads_on(key: str, following: _Neighbour) -> bool:
    """Tell whether the next word goes with the ordinary word, as "acting" and "cause" do, and not with a person."""
    after = following.key
    if key in _listed("modals") and after in _listed("after_a_modal"):
        return True
    is_a_word = after in read_everyday_words() or (following.word.islower() and is_a_known_name(after))
    if after in _listed("followers") or not is_a_word:
        return False
    if following.gap == "-":
        return True
    # "Grace called" and "Grace lives", but "May need" and "Long press".
    endings = ("ed",) if key in _listed("adjectives") else ("ed", "s")
    is_a_verb = after in _listed("speech") or (after.endswith(endings) and not after.endswith(("eed", "ss", "us")))
    is_a_label = following.word[0].isupper() and after in vocabulary.load().labels
    return not (is_a_verb or is_a_label or (after.endswith("ly") and key not in _listed("modals")))
