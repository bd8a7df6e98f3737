"""Each case marks what must go with «guillemets»; all else must stay."""

import pytest

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector
from tests.documents.detect.marks import marked

CASES = {
    "email": [
        "Write to «c.griff82@example.com».",
        "<«O'Neil+rent@Mail.Example.co.uk»>, «zoë@müller.example»",
        "at «c.griff82@exam-\nple.com» or «c.griff82@\r\nexample.com» or «ann@example.\ncom» today",
        "Thanks.\n«ann-\nmarie@example.com»\nNext line",
        "«ann [at] example [dot] com», «ann＠example.com», «ann\u200b@example.com»",
        "«a n n @ e x a m p l e . c o m»",
        "2 @ 4.25 each, follow @shop.example",
    ],
    "phone": [
        "on «(415) 555-0132» or «415.555.0132» or «+1 415 555 0132 ext. 12»",
        "as tenant, on «(415)\r\n555-0132» evenings",
        "«415-555-\n0132», «1-800-555-0199», «4155550132», «415 555 0132»",
        "«+44 20 7946 0958», «+49 (0)30 901820», «+33 1 42 68 53 00», «0044 20 7946 0958»",
        "«020 7946 0958» and «06 12 34 56 78» and «030/901820 12» and «07911123456»",
        "Phone:\n«467 3395»\n12 Harbour Road",
        "«(415) 555-0132» «(415) 555-0133» 18.40",
        "«+1 415 555 0132» 2026-03-14",
        "Who keeps ringing me from «506 964 566»? Send it to «82 2980-6351». «06942080939» is the best way to reach me",
        "from 100 200 300 to 1 200 000 000, on 14 03 2026, 4471902 is my order number",
        "Statement period 05/01 - 05/31/25\n1 of 1",
        "Apt 4 «415-555-0132»",
        "«４１５‑５５５‑０１３２»",
        "Order 4155550132, invoice no. «415-555-0132», INV-2026-000123",
        "Call before 2026-03-14 or 14.03.2026 09:30 about 1 234 567.89",
        "18.40 4.25 2.35 129.90\n2019 2020 2021\nCA 94607-1234, +1 234.56",
    ],
    "ssn": [
        "«536-90-4399», «536 90 4399», «536–90–4399», «536-90-\n4399», «912-70-1234»",
        "SSN: «536904399»",
        "Social security number\n«5 3 6 9 0 4 3 9 9»",
        "536904399, 000-12-3456, order «536-90-4399», 1536-90-4399",
    ],
    "card": [
        "«4111 1111 1111 1111» 12/28, «5555-5555-5555-4444», «3782 822463 10005», «4111111111111111»",
        "Card\n«4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1»\n",
        "«4 1 1 1  1 1 1 1  1 1 1 1  1 1 1 1»",
        "Qty 2 «4111 1111\r\n1111 1111» 18.40",
        "Card number: «4111 1111 1111 1112»",
        "4111 1111 1111 1112, 2019 2020 2021 2022, EAN 4006381333931",
    ],
    "iban": [
        "«DE89 3704 0044 0532 0130 00» and «gb82west12345698765432».",
        "«FR14 2004 1010\n0505 0001 3M02 606» BIC",
        "IBAN: «DE89 3704 0044 0532 0130 01» thanks",
        "DE89 3704 0044 0532 0130 01",
    ],
    "ip": [
        "from «203.0.113.7»:443, «2001:db8::1» and «::ffff:192.0.2.1».",
        "version 1.2.3.4, 300.1.1.1, 09:02:11, a::b",
    ],
    "url": [
        "See «https://example.com/u/ann?x=1». (Or «www.example.org/a», «example.com»)",
        "«https://example.com/users/\nann/profile» now",
        "report.pdf, e.g. this, 4.25/each",
    ],
    "date": [
        "«2026-03-14», «14/03/2026», «3/14/26», «14.03.2026», «2026-03-14T09:02:11Z»",
        "«March 14, 2026», «14th of March 2026», «14-Mar-26», «14. März 2026», «14MAR1984», «June 1984».",
        "DOB: «19840314», born in «1984»",
        "18.40, 1.2.3, order 2026-1042, 1 may be enough, 30/45/2026",
    ],
    "mrn": ["«MRN-00482913», MRN: «00482913», Medical record no. «A12-3456», Patient ID «88123»", "patient 2 of 3"],
    "passport": [
        "Passport no: «X1234567», my passport number is «533380006»",
        "«P<UTOERIKSSON<<ANNA<MARIA<<<<<<<<<<<<<<<<<<<»\n«L898902C36UTO7408122F1204159ZE184226B<<<<<10»",
        "Passport photos 12.50, X1234567",
    ],
}
EVERY_FORMAT = Rules(detectors=tuple(CASES))


@pytest.mark.parametrize(("kind", "case"), [(kind, case) for kind, cases in CASES.items() for case in cases])
def test_finds_what_is_marked_and_no_more(kind, case):
    assert marked(Detector(Rules(detectors=(kind,))), case) == case


def test_a_receipts_figures_stay():
    text = "Order 100482913 #7731\nRx 6543210\n2 4.25 8.50\n1 1,299.00 1,299.00\nTotal €1 307,50\nSKU 0123-4567-89"
    assert Detector(EVERY_FORMAT).find(text) == []


def test_the_most_certain_detector_names_a_finding():
    spans = Detector(EVERY_FORMAT).find("call 536-90-4399, DE89 3704 0044 0532 0130 00, ann@example.com")
    assert [span.kind for span in spans] == ["ssn", "iban", "email"]
