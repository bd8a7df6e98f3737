import pytest

from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect import Detector, read_terms
from tests.documents.detect.marks import marked


@pytest.mark.parametrize(
    ("term", "case"),
    [
        ("Clifford Griffiths", "by «CLIFFORD  griffiths» or «Cliﬀord\r\nGriﬃths» or «Griffiths, Clifford»"),
        ("Clifford Griffiths", "Mr «Griffiths»'s «Grif-\nfiths» «Grif\x02fiths» «Grif\xadfiths» «Grif\xad\nfiths»"),
        ("Clifford Griffiths", "«G R I F F I T H S» «CliffordGriffiths» «griffiths»_2026 «Griffiths»™"),
        ("Clifford Griffiths", "Cliffords McGriffiths Griffith"),
        ("Clifford Griffiths", "Lease«CliffordGriffiths»Signed.pdf by«griffithsclifford»today"),
        ("Ann Lee", "Joannleen"),
        ("Griffiths, Clifford", "«Clifford Griffiths» and «Clifford»"),
        ("Zoë Müller-Peña", "😀 «Zoe Muller Pena» or «Zoe\u0308» or «MUELLER», Ms «Peña»"),
        ("Ina Theo", "in a moment, the o-ring, final «Ina» or «The-\no»"),
        ("Dr. Don J. van Horn Jr.", "Dr «Horn» and «Don» don't drive a van, J"),
        ("Siobhán O'Brien", "«O’Brien» «OBRIEN» o'clock"),
        ("Łukasz Weiß", "«Lukasz WEISS»"),
        ("Иван Петров", "г-н «ПЕТРОВ», Петрова"),
        ("山田 太郎", "私は«山田太郎»です。«山田»さん"),
        ("+1 415 555 0132", "«+1 415 555 0132», «(415) 555-0132», 2«4155550132»"),
        ("MRN-00482913", "«mrn 00482913» «00482913» MRN"),
        ("88 Alder Street, Apt 4, Oakland", "«88 Alder Street», Elm Street"),
        ("\u0643\u0631\u064a\u0645", "«\u06a9\u0631\u06cc\u0640\u0645»"),
        ("علاء الحسن", "أرسلت «لعلاء» ثم «للحسن» «وعلاء» استعلاء"),
        ("דוד כהן", "שלחתי «לדוד» «ומכהן» עידוד"),
        ("דן לוי", "«דן» מדן"),
        ("1840", "«1840» 18.40 11840"),
    ],
)
def test_a_term_matches_however_it_is_written_but_never_inside_a_word(term, case):
    assert marked(Detector(Rules(), [term]), case) == case


@pytest.mark.parametrize(
    "saved",
    [
        "Griffiths, Clifford\nZoë Müller\n".encode(),
        "\ufeffGriffiths, Clifford \r\n\r\n Zoë\xa0Müller".encode(),
        "Griffiths, Clifford\r\nZoë Müller\r\n".encode("utf-16"),
        "Griffiths, Clifford\rZoë Müller".encode("cp1252"),
        '"Griffiths, Clifford",,\r\n,,\r\nZoë Müller,,\r\n'.encode(),
        ' "Griffiths, Clifford"  \nZoë Müller'.encode(),
        "sep=;\nGriffiths, Clifford;Zoë Müller\n".encode(),
        "Griffiths, Clifford\tZoë Müller\n".encode("utf-16"),
    ],
)
def test_a_terms_file_reads_the_same_however_it_was_saved(saved):
    assert read_terms(saved) == ["Griffiths, Clifford", "Zoë Müller"]


@pytest.mark.parametrize(
    "saved",
    [b"PK\x03\x04", "Ann".encode("utf-16-le"), "Петров".encode("cp1251"), b"4.1E+15", b"\x1b[1mAnn", b"a" * 2**23],
    ids=["workbook", "no byte order mark", "another code page", "rounded", "coloured", "too large"],
)
def test_a_terms_file_that_would_be_misread_is_refused(saved):
    with pytest.raises(Problem) as refusal:
        read_terms(saved)
    assert refusal.value.reason is Reason.INVALID_TERMS
