"""`birthdate`, `account` and `id`: values that are known by the label before them, or by their check digits."""

import importlib
import re
from collections.abc import Iterator
from functools import partial

from pdfjob_documents.detect import values, vocabulary
from pdfjob_documents.detect.recognizers import mrz
from pdfjob_documents.detect.text import Span, Text
from pdfjob_documents.detect.vocabulary import Meaning

#: A label lies at most this many characters before the first digit of its value.
_REACH = 72
_FIRST_DIGIT = re.compile(r"(?<!\d)\d")
#: What may stand between a label and its value, as in "my account number is" or "DOB (dd/mm/yyyy):".
_FILLER = re.compile(
    r"(?:[ \t:#.=\"'°,_-]|\([^()\d]{0,24}\)|\b(?:is|was|ist|lautet|est|es|on|am|le|el|the|no|n|nr|number)\b)*+"
    r"(?:\r?\n[ \t]*)?",
    re.IGNORECASE,
)
#: After a word such as "account" or "customer" alone, a shorter number may be a year or a count.
_FEWEST_AFTER_A_WEAK_LABEL = 5
_LABELLED, _WEAKLY_LABELLED, _CHECKED = 0.9, 0.7, 0.95

#: Numbers that need no label: their written shape, and the module of python-stdnum that checks them, if any does.
_SELF_EVIDENT = {
    "id": (
        (r"\d{2}\.?\d{3}\.?\d{3}[- ]?[A-Z]", "es.dni"),
        (r"[XYZ][- ]?\d{7}[- ]?[A-Z]", "es.nie"),
        (r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d", "fr.nir"),
        (r"\d\d \d{3} \d{3} \d{3}", "de.idnr"),
        (r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]", "it.codicefiscale"),
        (r"\d{3}\.\d{3}\.\d{3}-\d\d", "br.cpf"),
        (r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d", "mx.curp"),
        (r"756\.\d{4}\.\d{4}\.\d\d", "ch.ssn"),
        (r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]", ""),  # British National Insurance
        (r"\d\d ?[0-3]\d[01]\d{3} ?[A-Z] ?\d\d ?\d", ""),  # German pension insurance
        (r"[1-9][A-Z][A-Z\d]\d-[A-Z][A-Z\d]\d-[A-Z]{2}\d\d", ""),  # Medicare
    ),
    "account": (
        (r"\d\d-\d\d-\d\d \d{8}", ""),  # a British sort code and account
        (r"\d{4}[- ]\d{4}[- ]\d\d[- ]\d{10}", "es.ccc"),
        (r"ES ?\d{4} ?\d{4} ?\d{4} ?\d{4} ?[A-Z]{2}(?: ?\d[A-Z])?", "es.cups"),
    ),
    "birthdate": (),
}
_SHAPES = {
    kind: [(re.compile(rf"(?<![\w.-]){shape}(?![\w-]|[.,]\d)"), module) for shape, module in shapes]
    for kind, shapes in _SELF_EVIDENT.items()
}


def _recognize(kind: str, text: Text) -> Iterator[Span]:
    if not _FIRST_DIGIT.search(text.plain.text):
        return
    if "labelled" not in text.shared:
        text.shared["labelled"] = list(_find_labelled(text))
    yield from (span for span in text.shared["labelled"] if span.kind == kind)
    for shape, module in _SHAPES[kind]:
        for match in shape.finditer(text.plain.text):
            if not module:
                yield Span(*text.plain.origin(*match.span()), kind, _LABELLED, "a national number's shape")
            elif importlib.import_module(f"stdnum.{module}").is_valid(match[0].replace(".", "")):
                yield Span(*text.plain.origin(*match.span()), kind, _CHECKED, "its check digits hold")
    if kind == "id":
        for start, end in mrz.find_lines(text.folded.text):
            yield Span(*text.folded.origin(start, end), kind, _CHECKED, "a machine-readable line")


def _find_labelled(text: Text) -> Iterator[Span]:
    """Look back from each number for a label. Most text has far fewer numbers than words."""
    whole, shift, done = text.label + text.plain.text, len(text.label), 0
    for digit in _FIRST_DIGIT.finditer(whole, shift):
        if digit.start() < done:
            continue
        begin = max(digit.start() - _REACH, done)
        done = digit.start()
        if not (label := _last_label(whole[begin : digit.start()])):
            continue
        meaning, label_end = label
        filler = _FILLER.match(whole, begin + label_end)
        assert filler
        following = whole[filler.end() : filler.end() + 2 * _REACH]
        rest, unwrapped = following.partition("\n")[0], following.partition("\n\n")[0].replace("\n", " ")
        if meaning.kind == "birthdate" and values.DATE.match(values.fold_in_place(unwrapped)):
            rest = unwrapped
        if not (value := values.MATCHERS[meaning.kind](rest)):
            continue
        digits = sum(map(str.isdigit, rest[slice(*value)]))
        if meaning.is_weak and digits < _FEWEST_AFTER_A_WEAK_LABEL:
            continue
        if _is_a_year(rest[slice(*value)], whole[begin : digit.start()]) and meaning.kind == "account":
            continue
        start, done = (filler.end() + position for position in value)
        score = _WEAKLY_LABELLED if meaning.is_weak and digits < 8 else _LABELLED
        yield Span(*text.plain.origin(max(start - shift, 0), done - shift), meaning.kind, score, "its label")


def _is_a_year(value: str, before: str) -> bool:
    """Tell "the lease ends in 2027" from "the card ending in 2027"."""
    return bool(values.YEAR.fullmatch(value)) and len(vocabulary.find_phrases(vocabulary.tokenize(before))) < 2


def _last_label(before: str) -> tuple[Meaning, int] | None:
    """Find the last label in a text, with where it ends, if it is one of this module's kinds."""
    tokens = vocabulary.tokenize(before)
    if not (phrases := vocabulary.find_phrases(tokens)):
        return None
    _, last, meaning = phrases[-1]
    if meaning.kind == vocabulary.ROLE:  # "Member: 4471902"
        meaning = Meaning("id", is_weak=True)
    return (meaning, tokens[last - 1].end) if meaning.kind in _SHAPES else None


recognize_birthdate = partial(_recognize, "birthdate")
recognize_account = partial(_recognize, "account")
recognize_id = partial(_recognize, "id")
