"""What stands beside an identifier neither hides it nor goes with it. «Guillemets» mark what must go."""

import html
import random
from urllib.parse import quote, quote_plus

import pytest

from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector
from tests.documents.detect.marks import marked

DETECTOR = Detector(Rules(detectors=("email", "phone", "ssn", "card", "iban", "ip")))


@pytest.mark.parametrize(
    "case",
    [
        # A business label excuses only the bare digits that directly follow it.
        "Invoice «(212) 555-0187», ref «212.555.0187», order «212 555 0187», ticket «020 7946 0321»",
        "booking «06 12 34 56 78», receipt «+44 20 7946 0321», case no. «219-09-9998», lot «219 09 9998»",
        "Order «3056 930902 5904», invoice «GB82 WEST 1234 5698 7654 32»",
        "Order 2125550187, invoice no. 2125550188, Ref.: 2125550189, order number is 2125550180",
        "I lost the receipt. «2125550187» works",
        "About my order\n«2125550187»",
        "Paid 12.00 EUR «2125550187»",
        "my social, just in case: «219099989»",
        "Phone for this order: «655 123 987», SSN for the case: «219099998», order «0151 23456780»",
        "«212-555-0187»-«212-555-0188»",
        "NDC 0378-1805-01, ISBN 0-306-40615-2, SKU 0123-4567-89",
        "I have the new version. «198.51.100.7» is blocked",
        # Rows
        "7,«219-09-9998»,12,«212-555-0187»,3,«5555 5555 5555 4444»,9,«020 7946 0321»,41",
        "Ines,«2125550187»,41,Leeds",
        "5521\t«212 555 0187»\t41\t«219 09 9998»\t7",
        "5521;«+44 20 7946 0321»;41|«219-09-9998»|7",
        "pi is 3,2125550187 and the sum 2125550187,50",
        # Lists, labels and marks
        "Ph#«2125550187», Tel/«2125550187», Ines_«212-555-0187»_home",
        "«020 7946 0321»/«020 7946 0322» and «2125550187»/«2125550188»",
        "Mobile: «655 123 987», «655 123 988» or «655 123 989», 12 500 000",
        "«219-09-9998»² ³«212-555-0187»† «5555 5555 5555 4444»① «DE89 3704 0044 0532 0130 00»*",
        "«219\xad09\xad9998» 41\u200f«219-09-9998»\u200e7",
        # Escapes
        "?t=«%28212%29+555-0187»&c=«5555+5555+5555+4444»&s=«219%252D09%252D9998»",
        r"«219&#45;09&#x2d;9998» «212&nbsp;555&nbsp;0187» \t«2125550187»\n «ines\u0040example.org»",
        "250+300+4000 and 20%25 off",
        # Markup and other separators
        '<b>«212</b>-555-<wbr>0187», **«219**-09-9998», «ines<span class="at">@</span>example.org»',
        "scan_«212_555_0187».pdf, «DE89.3704.0044.0532.0130.00», 5555 **** **** 4444, 2**32",
        # Other scripts and languages
        "请致电«13912345678»或写信到«ines@example。com»。ok",
        "मेरा फ़ोन «9876543210» है, ईमेल«ines@example.org»पर",
        "Handynummer: «655 123 987»\nMóvil «655123988»\nCellulare: «347 1234567»",
        "メールは«ines@example.org»です。電話は«03ー1234ー5678»まで",
        "제 메일은«ines@example.org»입니다 전화번호는«01012345678»입니다",
        "อีเมล«ines@example.org»ครับ 我的手机号是«13912345678»谢谢,地址«198.51.100.7»不通",
        "«用户@例子.中国»",
        "טלפון «972-52-555-0187+» או «0187 555 52 972+»",
        # Lookalikes
        "call 01.03.2026-31.03.2026, call 01.03.-31.03.26, call 03/2025 - 04/2026, call 20260301-20260331",
        "call 0830-1700, try 120.0.6099.109, phone 08.30-17.00",
        "55555555-5555-4444-a716-446655440000 e3b0c4a5555555555554444fc1c149afbf4c8996",
        "icon@3x.webp hero@1.5x.png hero@1.5x.svg parser@2.0.0-beta.rc «ines@example.org.pdf»",
        "12-212-555-0187-44, 1 219-09-9998-1",
    ],
)
def test_finds_what_is_marked_and_no_more(case):
    assert marked(DETECTOR, case) == case


def test_a_link_ends_where_a_sentence_without_spaces_goes_on():
    case = "打开«https://example.org/u/7»再试。或«example.org»也行,见«https://example.org/wiki/张三»。好"
    assert marked(Detector(Rules(detectors=("url",))), case) == case


IDENTIFIERS = (
    *("212-555-0187", "(212) 555-0187", "212.555.0187", "+1 212 555 0187", "+442079460321", "020 7946 0321"),
    *("06 12 34 56 78", "090-1234-5678", "219-09-9998", "5555 5555 5555 4444", "5555-5555-5555-4444"),
    *("5555555555554444", "3782 822463 10005", "DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432"),
    "ines.okafor@example.org",
)
WORDS = [
    "order",
    "invoice",
    "case",
    "ref",
    "total",
    "USD",
    "no.",
    "version",
    "lot",
    "Ines",
    "the",
    "é",
    "Привет",
    "订单",
    "です",
    "입니다",
    "ครับ",
    "שלום",
    "مرحبا",
    "नमस्ते",
    "👍",
]
FIGURES = ("7", "41", "5521", "18.40", "2026-03-14", "07/30/1978")
#: These part a value even from a figure.
SEPARATORS = (
    ",",
    ", ",
    ";",
    "\t",
    "|",
    " | ",
    "\n",
    "\r\n",
    ": ",
    "*",
    "†",
    "¹ ",
    "\u200f",
    '","',
    "。",
    "、",
    "&nbsp;;",
)
PUNCTUATION = (*SEPARATORS, "", " ", ". ", ".", "-", "/", "#", "_", ":", "(", ")", "=", "²", "\\n", "%20", "<b>", "—")


@pytest.mark.parametrize("identifier", IDENTIFIERS)
def test_an_identifier_goes_whatever_surrounds_it(identifier):
    chance = random.Random(identifier)

    def pick_neighbour():
        words, gaps = chance.choice([(WORDS, PUNCTUATION), (FIGURES, SEPARATORS)])
        return chance.choice(words), chance.choice(gaps)

    for _ in range(150):
        written = chance.choice([str, str, str, quote, quote_plus, html.escape])(identifier)
        written = identifier if "+" in written and "%" not in written else written
        before = f"{chance.choice(WORDS)} {''.join(pick_neighbour())}"
        text = f"{before}{written}{''.join(pick_neighbour()[::-1])} {chance.choice(WORDS)}"
        gone = {position for span in DETECTOR.find(text) for position in range(span.start, span.end)}
        assert all(at in gone for at, sign in enumerate(written, len(before)) if sign.isalnum()), text
