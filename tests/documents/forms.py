"""Lays a grid of text out as a PDF. Two or more spaces part its cells, and «guillemets» mark what must go."""

import re
import textwrap

import pikepdf
from pikepdf import Dictionary

from pdfjob.resources.policy import Rules
from tests.documents.making import line, saved, standard

RENTAL_RULES = Rules(
    detectors=("person", "address", "email", "phone", "birthdate", "ssn", "passport", "id", "card", "iban", "account")
)
#: In points: the print's size, and the width and height of a place in the grid.
SIZE, COLUMN, ROW = 10, 7, 14


def lay_out(*pages):
    pdf = pikepdf.new()
    for grid in pages:
        rows = textwrap.dedent(grid).strip("\n").replace("«", "").replace("»", "").split("\n")
        height = 80 + ROW * len(rows)
        cells = [
            line(cell[0], 40 + COLUMN * cell.start(), height - 40 - ROW * index, size=SIZE)
            for index, row in enumerate(rows)
            for cell in re.finditer(r"\S+(?: \S+)*", row)
        ]
        page = pdf.add_blank_page(page_size=(80 + COLUMN * max(map(len, rows)), height))
        page.Contents = pdf.make_stream("".join(cells).encode("cp1252"))
        page.Resources = Dictionary(Font=Dictionary(F=standard()))
    return saved(pdf)


def list_words(text):
    return sorted(re.findall(r"\w+", text))


def list_words_that_stay(*pages):
    return list_words(re.sub("«.*?»", " ", "\n".join(pages)))
