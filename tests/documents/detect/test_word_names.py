"""A part of a name that is also an ordinary word goes only where it is the name. «Guillemets» mark what must go."""

import re

import pytest

from pdfjob.resources.policy import Pattern, Rules
from pdfjob_documents.detect import Detector
from pdfjob_documents.detect.fuzzy_match import FuzzyMatcher, ReadWord
from pdfjob_documents.detect.spread import derive_known
from tests.documents.detect.marks import marked

CASES = [
    "Take for as long as told. It may upset the stomach. A grace period applies.",
    "Long term use. May make you sleepy. Long-lasting relief. Grace period: 5 days. May I help?",
    "MAY CAUSE DIZZINESS\nLONG ACTING TABLETS\nGrace Period\nOur Long Term Plan",
    "Due May 2026, on 3 May, May 3rd, 03-May-26, in May.\nApr\nMay\nJun",
    "Dear «Grace», Ms «Long», MRS. «LONG», ms «long»",
    "hi «grace» how are you\nthanks «grace»!\nthis is «grace»\n«grace» here, i spoke to «may» about it",
    "hi, may i ask\nthis is long overdue\nsorry, long-term issue\nit took so long.",
    "«Grace» called. «Long» has signed. «May» is away. We told «Grace» everything. «Grace»'s card.",
    "Long delays until the end of May, or from May to June. «Long» takes two.",
    "[10:02] «grace»: hello\nsure, «grace».\n«grace» is my wife",
    "is «grace» there? hi, is «grace» still in? is long acting better? is grace period over? it is grace in action",
    "FASTER PAYMENT G «LONG» RENT\nCREDIT «LONG» G SALARY\nVITAMIN D LONG ACTING",
    "TRANSFER FROM «LONG» REF 12\nPayment To «Long» Rent\nFPI «LONG» GM RENT",
    "PROTECT FROM LONG EXPOSURE\n100 MG LONG ACTING\nPAYMENT FROM MAY 2026\nHow Long Does It Take?\nEXTRA LONG",
    "i saw «grace». we met «may» today. send it to «grace» please. parcel for «grace» arrived. surname «long».",
    "i saw long queues. the fee you saw may change. not for long. apply for grace period. done with grace.",
    "«grace» will collect it. «grace» can't come. how\nlong will it take",
    "Patient «Long» Room 4\nMade for «Grace» Take one daily",
    "«Grace» may call. «Grace» will pay.",
    "Name\t«Long»\tOffice\t«Grace»\t41\n«Long»\n7,«grace»,x,«long»,x",
    "Surname: «LONG»\nTenant: «Grace» Accountant\nG. «Long»\n«LONG» FAMILY",
    "«Grace May Long» or «grace long» or «LONG, GRACE» or «grace»_77 or «long».pdf",
]


@pytest.mark.parametrize("case", CASES)
def test_a_part_of_a_term_goes_only_where_it_is_a_name(case):
    assert marked(Detector(Rules(), ["Grace May Long"]), case) == case


@pytest.mark.parametrize(
    ("terms", "case"),
    [
        (
            ["Will Price"],
            "The price will rise. Will you pay? Unit Price. Will ship soon. thanks, will do. «will price»",
        ),
        (["Will Price"], "«Will» paid. Ask «Will» or «Price, Will». hi «will» how are you"),
        (["Will Price"], "call for price. see price for details. i saw «will» today"),
        (["Joy Wood"], "made from wood, a gift for «joy»"),
        (["Grace", "LONG"], "a long grace period for «Grace» and Ms «Long»"),
        (["John Smith"], "it was «john» from the «smith» side"),
        (["Ines Long"], "«ines» may wait long, «Ines» said"),
        (["asthma"], "has «asthma» attacks"),
        (["Jonas Klein"], "Das Zimmer ist klein. Herr «Klein» zahlt."),
    ],
)
def test_other_names_and_words(terms, case):
    assert marked(Detector(Rules(), terms), case) == case


def test_a_name_that_spreads_follows_the_same_rule():
    known = derive_known("person", "Grace Drummer", 0.9)
    case = "a drummer with a grace period, Ms «Drummer», dear «Grace»"
    assert marked(Detector(Rules(), known=known), case) == case
    assert marked(Detector(Rules(), [each.term for each in known]), case) == case


def test_a_scan_follows_the_same_rule():
    text = "take long, slow breaths, Ms Long."
    words = [ReadWord(*word.span(), 0.9) for word in re.finditer(r"\S+", text)]
    spans = FuzzyMatcher(Rules(), ["Grace Long"], (), ()).find(text, words)
    assert {span.start for span in spans} == {text.index("Long")}


def test_a_layouts_line_ends_make_no_new_findings():
    rules = Rules(detectors=("phone",), patterns=(Pattern(name="code", regex=r"^\d{3}$"),))
    case = "it took very\nlong\nfor order\n2125550187 of\n120\nMs «Long» on «212-555-0187»"
    assert marked(Detector(rules, ["Grace Long"]).after_layout(), case) == case
