"""Properties of the page model and of the parsers of labels and values."""

import itertools
import math

from hypothesis import given
from hypothesis import strategies as st

from pdfjob_documents.detect import values
from pdfjob_documents.pdf.geometry import multiply, turning
from pdfjob_documents.read.fields import Form
from pdfjob_documents.read.labels import find_labels
from pdfjob_documents.read.page import Word, make_pages

PIECES = ["Name", "DOB", "no", "Account", "of", "Date", "birth", "Straße", "Nº", "Ann", *":/().#,ßﬁİ李@"]
PIECES += ["12", "4471902", "03/11/1991", "18.40"]
TEXTS = st.lists(st.sampled_from([*PIECES, " ", " ", " "]) | st.characters(codec="utf-8"), max_size=16).map("".join)


def place(text, x, y, radians=0.0):
    return Word(text, multiply((6 * len(text), 0, 0, 10, x, y), turning(radians)))


@given(TEXTS)
def test_labels_lie_in_their_line_in_order_and_never_overlap(text):
    edges = [0, *(edge for label in find_labels(text) for edge in (label.start, label.end)), len(text)]
    assert all(one <= other for one, other in itertools.pairwise(edges))


@given(TEXTS, st.sampled_from(sorted(values.MATCHERS)))
def test_a_value_is_a_part_of_its_text(text, kind):
    found = values.MATCHERS[kind](text)
    assert found is None or 0 <= found[0] < found[1] <= len(text)


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.integers(0, 300), st.integers(0, 80)), min_size=1, max_size=40))
def test_every_word_is_in_one_line_and_every_line_in_one_block_and_one_row(placed):
    words = [place(*each) for each in placed]
    (page,) = make_pages(words)
    assert sorted(id(word) for line in page.lines for word in line.words) == sorted(map(id, words))
    for groups in page.blocks, page.rows:
        assert sorted(id(line) for group in groups for line in group) == sorted(map(id, page.lines))
    assert all(set(field.value.words) <= set(words) for field in Form(page).fields)


@given(st.floats(-math.pi, math.pi), st.permutations(range(5)))
def test_a_value_finds_its_label_at_any_slant_and_in_any_order_of_drawing(radians, order):
    cells = [("DOB", 0, 0), ("Account", 150, 0), ("no", 196, 0), ("03/11/1991", 0, 14), ("4471902", 150, 14)]
    (page,) = make_pages([place(*cells[index], radians) for index in order])
    found = {(field.kind, field.value.text) for field in Form(page).fields}
    assert found == {("birthdate", "03/11/1991"), ("account", "4471902")}
