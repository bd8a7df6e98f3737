"""Whole pages as their issuers lay them out. Exactly what is in «guillemets» must go, with no terms and no review."""

import pytest

from pdfjob.resources.policy import Rules
from pdfjob_documents.api import produce
from tests.documents.forms import RENTAL_RULES, lay_out, list_words, list_words_that_stay
from tests.documents.making import typeset, work

pytestmark = pytest.mark.usefixtures("model", "no_ocr")

PAGES = {
    "values beside their labels": """
        Employee name:       «Tobias Wrenfield»        Pay date:     28/02/2026
        Date of birth:       «14/07/1988»              Department:   Warehouse
        Payroll no:          «004471»                  Gross pay:    2,840.00
        Sort code:           «20-41-77»                Net pay:      2,213.65
        Account number:      «73019284»                Employer:     Harlow Logistics Ltd
        """,
    "values under their labels": """
        Last name            First name          Date of birth        Start date
        «Okonkwo»              «Adaeze»              «03/11/1991»           06/01/2024

        Member ID            Phone               Monthly income
        «XKD40291177»          «(503) 555-0148»      4,150.00
        """,
    "values over their labels": """
        «Priya Raghunathan»             «09/23/1979»              «D4471-0921-55»
        Full name                     Date of birth           License number
        """,
    "a column of a table": """
        Name                   Date of birth       Relationship
        «Mateo Villanueva»       «02/14/2012»          Son
        «Lucia Villanueva»       «11/30/2015»          Daughter
        """,
    "columns with empty cells": """
        First name     Last name      SSN               Date of birth
        «Rose»           «Hill»           «XXX-XX-8841»
        «Grant»          «Hill»           «XXX-XX-1976»
        «Hazel»          «Hill»                             «2024-08-19»
        """,
    "transactions are no address": """
        06/03     Deposit TREAS 310      1,942.00
        06/07     Draft 1874             220.00
        We take it from the account ending «5092» each month.
        Paid to «ES21 0237 **** **** **** 4190»
        """,
    "a date of birth that wraps": """
        The tenant was born on «14»
        «February 1988» and pays on time.
        """,
    "a firm with a person's name": """
        Employer: Morgan Stanley
        """,
    "a payee's account among transactions": """
        02 Oct     Standing order «20-11-43 55810274»      625.00
        """,
    "a heading over an address": """
        Payslip for March 2026
        «Priya Raman»
        «Flat 3, 14 Larch Road»
        «Leeds»
        «LS6 2QT»
        """,
    "a house number that ends a line": """
        The tenant has lived since last year at «88»
        «Alder Street, Oakland, CA 94607»
        """,
    "an address that begins in a sentence and wraps twice": """
        The tenant has lived for years at «Rose Cottage,»
        «14 Larch Road,»
        «Leeds LS6 2AB»
        """,
    "a row of stars": "*" * 90,
    "a relative's name before a known surname": """
        Member name: «BRYCE ALDERETE»

        03 «WYATT ALDERETE»          Specialist      $65
        """,
    "a number in spaced groups on a card": """
        Driver's Licence
        «P2417 - 39609 - 40722»
        2022/08/03
        """,
    "one digit to a box": """
        Social security number    «5  2  9  4  7  8  1  6  3»

        Account number            «4  4  0  1  9  2  7  3»
        """,
    "empty fields take no print": """
        Name                         Date of birth
        Employment history           Monthly income

        Address
        Please complete all of the following
        """,
    "business references stay": """
        Invoice number:    20260311774          Customer number:   «88301927»
        Order no:          4471902265           Due date:          04/10/2026
        """,
    "a range of results is no number": """
        Hémoglobine      13,4      g/dL      12,0 - 16,0
        """,
    "a card's second surname": """
        DOCUMENTO NACIONAL DE IDENTIDAD
        APELLIDOS
        «ARRIETA»
        «DEL RÍO»
        VALIDEZ
        03 05 2032
        """,
    "a title goes with its name": """
        Account holder:   «Mrs. Imogen Thackeray»
        """,
    "a column of masked and whole numbers": """
        Paid on         Account number      Amount
        03/21/2026      «******8043»          1,930.36
        03/21/2026      «1190275536»          200.00
        """,
    "a masked number": """
        Direct deposit     «XXXXXX4821»      1,904.12
        """,
    "a medicine and its date stay": """
        Patient: «Marisol Quintero»         DOB: «05/02/1967»
        Rx number: «6620418»                Filled: 03/14/2026
        Atorvastatin 20 mg tablets        Qty 30      18.40
        """,
    "a British address": """
        «Harriet Okafor»                     Statement date     3 March 2026
        «Flat 2, Alder House»                Opening balance    1,204.55
        «27 Larkspur Close»
        «Headingley»
        «Leeds»
        «LS6 4QT»
        """,
    "a house with a name, in a county": """
        «The Old Bakery Cottage»
        «9 Mill Lane»
        «Long Melford»
        «Suffolk CO10 9AB»

        12 May 2025
        """,
    "an American address": """
        «DESMOND PRUITT»                     Amount due     $84.17
        «1420 NW MAPLE AVE APT 3»
        «CORVALLIS OR 97330-1422»
        """,
    "German": """
        «Jürgen Weißhaupt»               Geburtsdatum:     «04.05.1971»
        «Lindenstraße 14a»               Personalnummer:   «004418»
        «79098 Freiburg»                 Steuer-ID:        «86 095 742 719»

        Bruttogehalt      4.120,00     Eintritt:   01.04.2019
        """,
    "French": """
        «Maëlle Le Guennec»              Date de naissance :   «12/09/1990»
        «18 rue des Tanneurs»            Matricule :           «70412»
        «35000 Rennes»                   Salaire de base       2 410,00
        """,
    "Spanish": """
        «Iñaki Ferrández Soto»           Fecha de nacimiento:   «21/01/1984»
        «Calle Almendro 7, 3º B»         DNI:                   «54362315K»
        «28005 Madrid»                   Salario base           1.650,00
        """,
    "a licence's numbered fields": """
        DRIVING LICENCE
        1. «THACKERAY»
        2. «IMOGEN RUTH»
        3. «11.03.1986»
        4a. 19.01.2021
        4b. 18.01.2031
        5. «THACK853116IR9KL»
        """,
    "a licence whose names are also words, and whose numbers touch their values": """
        PERMIS DE CONDUIRE
        1. «PARENT»
        2. «Marie»
        4a.19.01.2021
        5.«21BC40417»
        """,
    "names that are also a form's words, beside their labels": """
        Surname: «Price»
        First name:          «Frances»           Pay date:     28/02/2026
        Employee name:       «Odile Branch»
        """,
    "names that are also a form's words, under their labels": """
        Last name            First name          Date of birth        Start date
        «Day»                  «Bill»                «03/11/1991»           06/01/2024
        """,
    "an empty name, and the words that follow it": """
        Name                 Price               Quantity             Total

        Surname:                                 Page 1 of 2
        """,
}


def redact(judge, *pages, rules=RENTAL_RULES):
    return list_words(judge.text(produce(work(lay_out(*pages), rules=rules, terms="")).pdf))


@pytest.mark.parametrize("case", PAGES)
def test_the_persons_data_goes_and_the_rest_stays(case, judge):
    assert redact(judge, PAGES[case]) == list_words_that_stay(PAGES[case])


def test_a_labelled_value_on_the_last_page_also_goes_from_the_first(judge):
    pages = "Transfer to «73019284» for «wrenfield»      12.00", "Surname: «Wrenfield»     Account number: «73019284»"
    assert redact(judge, *pages) == list_words_that_stay(*pages)


def test_cells_that_fit_their_content_are_still_columns(judge):
    table = "[Type], [Account number], [Balance], [Current], [43918276], [12.00], [Savings], [70412295], [50.00]"
    pdf = produce(work(typeset(f"#table(columns: 3, {table})"), rules=Rules(detectors=("account",)), terms="")).pdf
    assert [word for word in judge.text(pdf).split() if word[0].isdigit()] == ["12.00", "50.00"]


def test_a_short_word_of_a_name_does_not_spread(judge):
    pages = "Name: «Ana de la Fuente»", "Recibo de la renta de marzo      700,00"
    assert redact(judge, *pages) == list_words_that_stay(*pages)


def test_machine_readable_lines_go_and_give_their_names_and_numbers(judge):
    pages = (
        "«P<UTOERIKSSON<<ANNA<MARIA<<<<<<<<<<<<<<<<<<<»\n«L898902C36UTO7408122F1204159ZE184226B<<<<<10»",
        "copy of «l898902c3» for «eriksson»      4.00",
    )
    assert redact(judge, *pages, rules=Rules(detectors=("passport",))) == list_words_that_stay(*pages)


@pytest.mark.parametrize(
    ("detector", "gone"), [("birthdate", ["14", "07", "1988"]), ("account", ["73019284"]), ("id", ["004471"])]
)
def test_each_detector_takes_only_its_own_kind(detector, gone, judge):
    page = "Date of birth: 14/07/1988\nAccount number: 73019284\nEmployee no: 004471\nPay date: 28/02/2026"
    left = redact(judge, page, rules=Rules(detectors=(detector,)))
    assert sorted(left + gone) == list_words(page)
