from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdfjob.resources.policy import Pattern, Rules
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect import Detector, check_rules
from tests.documents.detect.marks import marked

FORMATS = ("email", "phone", "ssn", "card", "iban", "ip", "url", "date", "mrn", "passport")
RECORD = Pattern(name="record", regex=r"MRN-\d{8}")


def test_a_pattern_is_not_hidden_by_layout():
    case = "é «MRN-00482913» «MRN-\n00482913» «MRN–0048\r\n2913» and «M R N - 0 0 4 8 2 9 1 3» MRN-1"
    assert marked(Detector(Rules(patterns=(RECORD,))), case) == case


def test_a_pattern_that_would_make_a_backtracking_engine_hang_does_not():
    assert Detector(Rules(patterns=(Pattern(name="nested", regex="(a+)+b"),))).find("a" * 10_000) == []


@pytest.mark.parametrize("regex", ["(", r"(a)\1", "(?<=a)b", "a*", "(a{1000}){1000}"])
def test_a_bad_pattern_is_refused_by_name(regex):
    with pytest.raises(Problem, match="pattern mine") as refusal:
        check_rules(Rules(patterns=(Pattern(name="mine", regex=regex),)))
    assert refusal.value.reason is Reason.INVALID_POLICY


def test_allowed_text_stays_only_where_it_is_the_whole_finding():
    rules = Rules(detectors=("email", "phone"), allow=("help@example.com", "+1 202 555 0100"))
    case = "Help@example.com «ann.help@example.com» «h.elp@example.com» +1 202\n555 0100 «+1 202 555 0101»"
    assert marked(Detector(rules), case) == case


def test_a_term_outranks_allow_but_not_keep():
    case = "Ms «Quintero» at Quintero Pharmacy"
    assert marked(Detector(Rules(allow=("Quintero",)), ["Ana Quintero"], ["Quintero Pharmacy"]), case) == case


NOISE = st.lists(
    st.sampled_from([*"0145 -.\n(+@/:aé\u0301ﬃ😀İ\xad\x02\ud800", "call ", "iban de89 "]) | st.text(max_size=3)
)


@given(NOISE, NOISE)
def test_spans_are_ordered_and_exact_whatever_surrounds_them(before, after):
    text = f"{''.join(before)} with Quintero and {''.join(after)}"
    spans = Detector(Rules(detectors=FORMATS, patterns=(RECORD,)), ["Quintero"]).find(text)
    assert "Quintero" in [text[start:end] for start, end, *_ in spans]
    assert all(0 <= start < end <= len(text) for start, end, *_ in spans)
    assert all(first.end <= second.start for first, second in pairwise(spans))


def test_nothing_more_is_found_in_what_removal_leaves():
    case = "Phone: «(415) 555-0132»\n«467 3395»\nAccount 12345678"
    assert marked(Detector(Rules(detectors=FORMATS)), case) == case
