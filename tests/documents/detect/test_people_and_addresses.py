"""What `person` and `address` find with the built-in model: in several languages, and in the short lines of forms."""

import pytest

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector
from pdfjob_documents.detect.decide import SPREAD
from pdfjob_documents.detect.recognizers import address, person
from pdfjob_documents.detect.text import Text
from pdfjob_documents.detect.views import View
from tests.documents.detect.marks import marked

pytestmark = pytest.mark.slow

PEOPLE = Rules(detectors=("person",))
BOTH = Rules(detectors=("person", "address"))


@pytest.mark.parametrize(
    "text",
    [
        "Die Wohnung wurde im Frühjahr an «Jürgen Weißmüller» vermietet.",
        "Le bail a été signé par «Hélène Lefèvre» la semaine dernière.",
        "El contrato lo firmó «María del Carmen Ibáñez» el martes.",
        "O recibo foi enviado a «João Gonçalves» ontem.",
        "Договор подписала «Ольга Кузнецова» в прошлом году.",
        "房东«李秀英»已经收到了租金。",
        "The keys are with «Zoe\u0308 Mu\u0308ller» today.",
        "The keys are with «Priya\u00a0Ra\u00adman» today.",
        "Die Rechnung für Heizung und Wasser liegt der Abrechnung bei.",
    ],
)
def test_names_go_and_other_words_stay_in_any_language(text, model):
    assert marked(Detector(PEOPLE), text) == text


@pytest.mark.parametrize("case", [str, str.upper])
@pytest.mark.parametrize(
    "text",
    [
        "«Okafor, Denise»",
        "«Tobias R. Lindqvist»",
        "Mme «Bérénice Chauvet»",
        "Cashier: «Martin»",
        "Employee Name\n«Nur Aisyah Rahman»\nPay Period\nGross Earnings",
        "«Helen Prescott»\nSenior Accountant\nBrightwell Logistics Ltd",
        "«Helen Prescott»\n«41 Maple Avenue\nDayton, OH 45402»\nAccount Number: 4471",
        "Nordlicht Handels GmbH\n«Gartenstraße 12\n30161 Hannover»\nRechnungsdatum: 03.04.2024",
        "«8 rue des Tanneurs\n69003 Lyon»\nDate de facture",
        "«Calle Mayor 14, 2º B\n28013 Madrid»\nFecha de emisión",
        "Quantity\nPrice\nAmount",
        "«Mühlenstr. 7»",
        "Statement of Earnings and Deductions",
        "Rosuvastatin 20 mg Tablets",
        "2 Flat White 7.80\n1 Blueberry Muffin 3.20",
        "Zwischensumme\nUmsatzsteuer\nGesamtbetrag",
    ],
)
def test_on_a_form_names_and_addresses_go_and_the_wording_stays(text, case, model):
    assert marked(Detector(BOTH), case(text)) == case(text)


def spans(text, model):
    given = Text(View(text), model=model)
    return [*person.recognize(given), *address.recognize(given)]


@pytest.mark.parametrize("text", ["DeviceGray", "de", "7", "City", "Ee", "Mark", "Dear Bo,", "Dr Hill", "", " \n"])
def test_a_speck_a_keyword_or_an_everyday_word_never_spreads(text, model):
    assert [span for span in spans(text, model) if span.score >= SPREAD] == []


def test_a_full_name_and_a_full_address_spread(model):
    found = spans("Helen Prescott\n41 Maple Avenue\nDayton, OH 45402", model)
    assert [(span.kind, span.score >= SPREAD) for span in found] == [("person", True), ("address", True)]


@pytest.mark.parametrize("text", ["OREGON", "Ohio Income Tax", "Bank of Scotland", "She flew to New York."])
def test_a_place_by_itself_is_at_most_a_named_place(text, model):
    assert all(span.reason == address.NAMED_PLACE and span.score < SPREAD for span in spans(text, model))


def test_a_street_without_a_number_is_more_than_a_named_place(model):
    assert [span.reason for span in spans("Wilshire Boulevard", model)] == ["a street"]


@pytest.mark.parametrize("text", ["A" * 5000, "Ab " * 700, "1 " * 2000, "\ud800 Anna \x00\U0001f600", "a-" * 3000])
def test_odd_text_gives_spans_inside_it(text, model):
    assert all(0 <= span.start < span.end <= len(text) and 0 < span.score <= 1 for span in spans(text, model))
