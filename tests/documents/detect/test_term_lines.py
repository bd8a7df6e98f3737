"""A terms file as people write one."""

import random

import pytest

from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Problem
from pdfjob_documents.detect import Detector, read_terms, vocabulary
from pdfjob_documents.detect.models.word_lists import read_everyday_words, read_words
from tests.documents.detect.marks import marked

NAME, EMAIL, PHONE = "Ines Okafor", "io@example.org", "(212) 555-0187"


@pytest.mark.parametrize(
    "saved",
    [
        *(f"{mark}{NAME}" for mark in ("1. ", "12) ", "(3) ", "1.", "a) ", "- ", "• ", "* [x] ", "# ", "1\t", "4 - ")),
        *(
            f"{label}{NAME}"
            for label in ("Name: ", "Full name = ", "Tenant 2: ", "Tenant ", "Name,", "姓名:", "Lead singer: ")
        ),
        *(
            f"{NAME}{more}"
            for more in (" (tenant)", " [moved out]", " # added by HR on 2026-03-14", " // check", "¹", "*")
        ),
        *(f"{NAME}{more}" for more in (" - applicant", ", tenant", ": tenant", ",F,41,active", ".", " (call after 5)")),
        *(wrap.replace("_", NAME) for wrap in ('"_"', "“_”", "'_',", "**_**", '["_"]', '{"name": "_"}', "<li>_</li>")),
        f"Names to redact:\n\n{NAME}",
        f"Name\n----\n{NAME}",
        f"Customer\n\n{NAME}",
        f"# Tenants\n{NAME}\nGuarantor:\nStatus: active\nRole: tenant",
        f"#,Full name,Status,Notes\n1,{NAME},approved,late payer",
        f"| Name | Role |\n|---|---|\n| {NAME} | cook |",
    ],
)
def test_only_the_name_becomes_a_term(saved):
    assert read_terms(saved.encode()) == [NAME]


@pytest.mark.parametrize(
    ("saved", "case"),
    [
        (f"{NAME} <{EMAIL}>", f"Ms «Okafor», «{EMAIL}»"),
        (f"{NAME} {PHONE}", "Ms «Okafor», «212.555.0187»"),
        (f"1 {NAME}", "Ms «Okafor» on day 1"),
        (
            f"Name: {NAME}, Phone: {PHONE}, DOB: July 30, 1978",
            "Name «Ines» Phone «2125550187» DOB «July 30, 1978» July",
        ),
        (f"{NAME} (née Brandt, MRN 00482913)", "«Brandt» «00482913» MRN née"),
        (f"{NAME} and Tomas Brandt", "«Tomas Brandt» and «Ines»"),
        ("2. Okafor, Ines (tenant)", "«Ines Okafor» the tenant"),
        (f"{NAME}, 88 Alder Street, Oakland, CA 94607", "«Okafor» of «88 Alder Street», Elm Street, CA"),
        (f"{NAME} 88 Alder Street", "«Okafor» of «88 Alder Street», Elm Street"),
        (f"88 Alder Street {NAME}", "«Okafor» of «88 Alder Street», Elm Street"),
        (f"Hauptstraße 12 {NAME}", "Ms «Okafor»"),
        ("88 Alder Street Grace Long", "Ms «Long» a long lease"),
        (f"88 Alder Street, Oakland, CA 94607 {NAME}", "«Okafor» of Oakland, CA"),
        (f"88 Alder Street, {NAME}, 4471902", "«Okafor» «4471902» «88 Alder Street»"),
        (f"{NAME}, 88 Alder Street, 1978-07-30", "«Okafor» «30.07.1978»"),
        ("88 Alder Street, Oakland, California", "«88 Alder Street» in Oakland, California"),
        (f"{NAME}, 3 Larch Road, Headingley, Leeds", "«Okafor» in Leeds"),
        ("3 Larch Road, Headingley, Leeds", "«3 Larch Road», Leeds Building Society"),
        *(
            (line, "Ms «Okafor» and «Ines» sign the lease, a pdf file")
            for line in (f"{NAME}'s file", f"{NAME}.pdf", f"{NAME}2", "Ines_Okafor_lease.pdf", "name=Ines+Okafor&x=1")
        ),
        (rf"\b{NAME}\b", "«Ines» and Ms «Okafor»"),
        ("88 Alder Street Palo Alto CA 94301", "«88 Alder Street» near Palo Alto"),
        ("12 Court Street Oakland", "«12 Court Street» and Elm Street in Oakland"),
        ("12 Rue Victor Hugo, Paris", "Victor Hugo in Paris"),
        ("Okafor 88 Alder Street", "«Okafor» of «88 Alder Street»"),
        (f"{NAME} Apt 4", "Ms «Okafor»"),
        ("Ines Lane 4471902", "«Ines» has «4471902»"),
        (f"{NAME} (née Price)", "Ms «Price» asks the price"),
        ("MAC: AB:12:CD:34:EF:56", "«AB:12:CD:34:EF:56» on a CD"),
        ("2001:db8::1", "«2001:db8::1» in 2001"),
        (f"Flat 2, {NAME}", "Ms «Okafor»"),
        ("88 Alder Street, San Mateo", "«88 Alder Street» near San Mateo"),
        (f"{PHONE} - 88 Alder Street # ines okafor", "«2125550187» at «88 Alder Street», «Okafor»"),
        (f"Mrs,{NAME},DOB=2001-03-14", "Mrs «Okafor», «2001-03-14»"),
        ("IBAN: GB82 WEST 1234 5698 7654 32", "IBAN «GB82WEST12345698765432» WEST 1234"),
        ("Diagnosis: asthma", "Diagnosis «asthma»"),
        ("Diagnosis: Cancer", "«Cancer» care for the «cancer» in her lung"),
        ("lupus\ncatholic\nTarget", "her «lupus» flared at a «catholic» school, and at «target» too"),
        ("Grace\nMay\nLong", "Ms «Long»: long acting, may cause a grace period"),
        ("Grace Long (tenant)", "Ms «Long» a long lease"),
        ("Grace Long 4471902", "Ms «Long» «4471902»"),
        (f"{NAME}, MD, 3rd", "«Okafor» MD 3rd"),
        (f"{NAME}'s", "Ms «Okafor»"),
        (f"{NAME} from upstairs", "From: «Okafor», Upstairs"),
        (f"{NAME},4471902.0", "«4471902»"),
        ("Okafor,\xa0Ines&nbsp;", "«Ines Okafor»"),
        ("Bin Zhao\nTin,Le", "«Bin» and «Tin» and Ms «Le»"),
        ("First name,Last name\nInes,Nurse", "Ms «Nurse»"),
        ("1978-07-30", "«30.07.1978» or «7/30/1978» or «July 30, 1978» or «30-JUL-1978», not 30.07.1979"),
        ("3 Feb 1981", "«1981-02-03» or «03/02/1981», not 1981-03-02"),
        ("01/02/1980", "«1980-01-02» or «1 February 1980»"),
        ("Visit Okafor III", "«Visit Okafor III»"),
        ("Price", "Ms «Price»"),
        ("1840", "«1840»"),
        ("0532013000", "DE89 3704 0044 «0532 0130 00», 99«0532013000»7, 053201300"),
        ("AB123456C", "X«AB123456C»99"),
        (NAME, r"?n=«Ines%20Okafor» \n«Okafor» or «Ines&nbsp;Okafor»"),
    ],
)
def test_each_value_of_a_line_goes_and_its_labels_stay(saved, case):
    assert marked(Detector(Rules(), read_terms(saved.encode())), case) == case


@pytest.mark.parametrize(
    ("saved", "terms"),
    [
        ("signature", ["signature"]),
        ("telephone\ncustomer\nasthma", ["telephone", "customer", "asthma"]),
        (f"{NAME}\nNurse\n4471902", [NAME, "Nurse", "4471902"]),
        (f"1. {NAME}\n2. Account Holder # her job", [NAME, "Account Holder"]),
        ("Occupation: nurse", ["nurse"]),
        (f"Names\n{NAME}\n\nEmail\n{EMAIL}\nDOB\n1978-07-30", [NAME, EMAIL, "1978-07-30"]),
    ],
)
def test_a_label_alone_on_its_line_is_a_term_unless_it_heads_a_list(saved, terms):
    assert read_terms(saved.encode()) == terms


def test_no_word_of_a_plain_list_is_dropped():
    known = vocabulary.load().labels.keys() | read_words("names", "term_labels") | read_everyday_words()
    for word in random.Random(15).sample(sorted(filter(str.isalpha, known)), 1500):
        terms = read_terms(f"asthma\n{word}\neczema".encode())
        assert terms == ["asthma", word, "eczema"]


def test_a_field_with_more_than_a_name_matches_too():
    case = f"Ms «Okafor» at «{EMAIL}»"
    assert marked(Detector(Rules(), [f"{NAME} <{EMAIL}>"]), case) == case


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"Name,Email\n", "only headings"),
        (b"Full name\n", "only headings"),
        (rb"{\rtf1 Ines}", "plain text"),
        (b"Name,DOB\nInes,28701", "line 2"),
    ],
)
def test_a_file_that_would_match_nothing_is_refused(saved, cause):
    with pytest.raises(Problem, match=cause):
        read_terms(saved)


def test_a_name_and_a_number_go_whatever_else_is_on_their_line():
    chance = random.Random(15)
    gaps = (" ", ", ", ",", ";", "\t", " | ", " - ", ": ", " / ", " (", ") ", " <", "> ", " # ", '" "', " [", "] ", "=")
    others = ("Name", "tenant", "1.", "•", "41", EMAIL, "see file", "2026-03-14", "Tomas Brandt", "氏名", "")
    for _ in range(600):
        values = [NAME, "AB4471902", *chance.sample(others, 2)]
        chance.shuffle(values)
        line = "".join(value + chance.choice(gaps) for value in values)
        case = "Ms «Okafor» has «AB4471902»"
        assert marked(Detector(Rules(), read_terms(line.encode())), case) == case, line
