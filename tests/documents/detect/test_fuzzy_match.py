import re

import pytest

from pdfjob.resources.policy import DEFAULT_RULES
from pdfjob_documents.detect.fuzzy_match import FuzzyMatcher, ReadWord
from pdfjob_documents.detect.spread import Known

TERMS = ["Imogen Thackeray", "Zoë Müller"]


def found(text, confidence=0.7, rules=DEFAULT_RULES, known=()):
    """List the kind and text of each span that lies in no other."""
    words = [ReadWord(*word.span(), confidence) for word in re.finditer(r"\S+", text)]
    spans = {span[:2]: span.kind for span in reversed(list(FuzzyMatcher(rules, TERMS, (), known).find(text, words)))}
    outer = (
        own for own in spans if not any(other != own and other[0] <= own[0] and own[1] <= other[1] for other in spans)
    )
    return [(spans[own], text[slice(*own)]) for own in outer]


@pytest.mark.parametrize(
    ("kind", "misread"),
    [
        ("term", "lmogen Thackeray"),
        ("term", "Irnogen Thaekeroy"),
        ("term", "Thackcray,"),
        ("term", "Zoé Miiller"),
        ("ssn", "S29-47-8l63"),
        ("ssn", "529—47 -8163"),
        ("ssn", "929-47-8163"),
        ("card", "4539 1488 O343 6468"),
        ("phone", "{415) 555-O187"),
        ("email", "i.thack71 @example.org"),
        ("email", "i. thack71@example, org"),
        ("email", "i.thack71©example.org"),
        ("email", "i.thack71@exampleorg"),
        ("iban", "DE89 37O4 0044 0532 0130 01"),
    ],
)
def test_a_misread_identifier_is_found_whole(kind, misread):
    assert found(f"before {misread} after") == [(kind, misread)]


@pytest.mark.parametrize("text", ["Total 1,234.56 on 2024-03-01", "imagine a thicker image", "3 @ 4.50 each"])
def test_other_words_stay(text):
    assert not found(text)


def test_a_word_that_was_read_with_certainty_is_not_taken_for_a_name():
    assert found("Miller")
    assert not found("Miller", confidence=0.96)


def test_a_guess_from_elsewhere_matches_loosely_only_what_was_read_in_doubt():
    known = [Known("birthdate", "04_24_1976")]
    assert found("04/24/1978", known=known) == [("birthdate", "04/24/1978")]
    assert not found("04/24/1978", confidence=0.99, known=known)


def test_a_code_that_was_read_with_certainty_is_no_misread_telephone_number():
    assert not found("lot 026A21A 3/12/21", confidence=0.99)


def test_what_the_policy_allows_stays_although_misread():
    assert not found("call (415) 555-O187", rules=DEFAULT_RULES.replace(allow=("(415) 555-0187",)))
