import pikepdf
from hypothesis import given
from hypothesis import strategies as st

from pdfjob_documents.pdf import syntax

PIECES = [
    b"a",
    b"7",
    b"8",
    b" ",
    b"%",
    b"\\\\",
    b"\\(",
    b"\\)",
    b"\\n",
    b"\\0",
    b"\\12",
    b"\\101",
    b"\\777",
    b"\\x",
    b"\\\n",
]
plain = st.lists(st.sampled_from([*PIECES, b"\xe9", b"Tj", b"()", b"<"]), max_size=8).map(b"".join)
strings = plain.map(b"(%b)".__mod__) | st.text("0aF ", max_size=7).map(lambda digits: b"<%b>" % digits.encode())
operands = strings | st.sampled_from([b"1", b"-.5", b"+3.", b"/N", b"/A#20b", b"[1(x)]", b"<</K true>>"])
operators = st.tuples(st.lists(operands, max_size=3), st.sampled_from([b"Tj", b"T*", b"'", b"d0", b"q"]))


@given(strings)
def test_strings_are_decoded_as_qpdf_decodes_them(token):
    assert syntax.string(token) == bytes(pikepdf.Object.parse(token))


@given(st.lists(operators, max_size=5), st.sampled_from([b" ", b"\r\n", b"\t"]))
def test_operators_are_split_and_written_as_qpdf_reads_them(listed, space):
    data = space.join(space.join([*before, operator]) for before, operator in listed)
    with pikepdf.new() as pdf:
        wanted, found = (
            pikepdf.unparse_content_stream(syntax.parse_instructions(pdf, each))
            for each in (data, syntax.join_operators(syntax.split_operators(data)))
        )
    assert found == wanted
    assert [operator for _, operator in syntax.split_operators(data)] == [operator for _, operator in listed]
