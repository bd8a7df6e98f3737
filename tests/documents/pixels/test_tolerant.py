import pytest

from pdfjob.resources.policy import DEFAULT_RULES
from pdfjob_documents.detect import Detector
from pdfjob_documents.detect.fuzzy_match import FuzzyMatcher
from pdfjob_documents.ocr.passes import Passage
from pdfjob_documents.ocr.tesseract import Word
from pdfjob_documents.pdf.geometry import IDENTITY

TERMS = ["Imogen Thackeray", "Zoë Müller"]


def found(text, confidence=70, rules=DEFAULT_RULES):
    words = [Word(word, confidence, (50 * n, 0, 50 * n + 40, 20), ()) for n, word in enumerate(text.split())]
    areas = FuzzyMatcher(rules, TERMS, Detector(rules, TERMS)).areas(Passage(words, IDENTITY))
    return [(area.kind, read) for area, read in areas]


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
    assert not found("Miller", confidence=96)


def test_what_the_policy_allows_stays_although_misread():
    assert not found("call (415) 555-O187", rules=DEFAULT_RULES.but(allow=("(415) 555-0187",)))
