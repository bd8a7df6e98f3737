"""Long numbers that have no label which we know. Only one that a business label explains may stay."""

import re
from collections.abc import Collection, Iterator

from pdfjob_documents.detect import values, vocabulary
from pdfjob_documents.detect.vocabulary import REFERENCE
from pdfjob_documents.locate.marks import Mark
from pdfjob_documents.read.fields import Form
from pdfjob_documents.read.page import Line, join

#: Fewer digits than this are as often a quantity, a code or a postcode as anyone's number.
_FEWEST_DIGITS, _FEWEST_WHEN_CALLED_A_NUMBER = 8, 5
#: Where it has a cell or a line to itself, a number is an identifier with this many digits fewer.
_FEWER_WHEN_ALONE = 1
_NUMBER = re.compile(
    r"(?:^[A-Z]{2,3} (?=\d{6})|(?<![\w/.,+-])[A-Z]{0,4}-?)\d[A-Z\d]*(?:[-. ][A-Z]{0,2}\d[A-Z\d]*)*(?![\w/%]|[.,:]\d)"
)
#: "XXXX-XXXX-1234" and "****1234". The last digits and a name are enough to pass for the holder on the telephone.
_MASKED = re.compile(
    r"(?<![\w*•])(?:(?<!\d[/.,-])[A-Z]{0,2}\d{2,6}[- ]?(?:\d{4}[- ]?){0,2})?(?:[Xx*•]{2,}+[- ]?){1,8}"
    r"(?<=[Xx*•]{3}|[Xx*•]{2}[- ])(?:\d{1,3} )?\d{3,4}(?!\w|[.,]\d)"
)
#: A cheque's line of magnetic ink, which has the bank's nine digits. OCR reads its separators as any sign.
_CHEQUE_LINE = re.compile(r"\D{0,4}(?:\d{3,}\D{1,6}){0,2}\d{9,11}(?:\D{1,6}\d+){2,8}\D{0,4}")
_YEARS = re.compile(rf"(?:(?:{values.YEAR.pattern})[-. ]?)+")
_UNLABELLED, _ACCOUNT = 0.55, 0.7


def find_unlabelled(form: Form, kinds: Collection[str]) -> Iterator[Mark]:
    """Yield the long numbers of a page, under whichever of `account` and `id` is among the kinds."""
    others = (field for field in form.fields if field.kind in (REFERENCE, "account"))
    explained = {word.corner for field in others for word in field.value.words}
    for row in form.page.rows:
        whole = join(row, " ")
        if "account" in kinds:
            for masked in _MASKED.finditer(whole.text):
                yield Mark("account", whole.select(*masked.span()), _ACCOUNT, "a masked number")
            if _CHEQUE_LINE.fullmatch(whole.text) and not (
                values.AMOUNT.search(whole.text) or values.DATE.search(whole.text)
            ):
                yield Mark("account", whole, _ACCOUNT, "a cheque's line of numbers")
        # In a row of transactions or goods, a number is the bank's reference or the article's.
        is_a_table_row = bool(values.AMOUNT.search(whole.text))
        for line in row if "id" in kinds else ():
            for number in _NUMBER.finditer(line.text):
                value = line.select(*number.span())
                # A letter among the digits is as rare in a quantity as a further digit.
                digits = _count_digits(number[0]) + any(map(str.isalpha, number[0]))
                digits += _FEWER_WHEN_ALONE if number[0] == line.text else 0
                if value.words[0].corner in explained or digits < _FEWEST_WHEN_CALLED_A_NUMBER:
                    continue
                if _is_called_a_number(form, line, number.start()):
                    yield Mark("id", value, _UNLABELLED, "a number whose label is not a business's")
                elif digits >= _FEWEST_DIGITS and not is_a_table_row:
                    yield Mark("id", value, _UNLABELLED, "a long number that no business label explains")


def _count_digits(text: str) -> int:
    """Count the digits of an identifier. A date, an amount and a series of figures have none."""
    groups = re.findall(r"\d+", text)
    # The ticks of a chart and the days of a calendar are rows of short numbers too.
    is_a_series = max(map(len, groups)) < 3 and " " in text
    is_a_series = is_a_series or (len(groups) == 2 and len(text) <= 7 and text[-1].isdigit())  # 70-99, 58 214
    if is_a_series or _YEARS.fullmatch(text) or values.DATE.search(text.lower()) or values.AMOUNT.search(text):
        return 0
    return sum(map(len, groups))


def _is_called_a_number(form: Form, line: Line, start: int) -> bool:
    """Say whether a label that we do not know, such as "Badge no.", stands before or over a number."""
    before = re.split(r"\d[;,] ", line.text[:start])[-1]
    neighbours = [] if line.text[:start].strip() else [form.page.left_of(line, 30), form.page.above(line, 2)]
    for text in before[-40:], *(each.text for each in neighbours if each and len(each.text) < 40):
        words = vocabulary.words_of(text)
        ends = (word in vocabulary.load().number_words for word in words[:1] + words[-1:])
        if not any(map(str.isdigit, text)) and (any(ends) or "".join(words).endswith(("nummer", "nr"))):
            return True
    return False
