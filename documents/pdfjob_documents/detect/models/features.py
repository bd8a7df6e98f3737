"""What the built-in head is told about each token: the encoder's vector, and the shape and layout that it lacks.

The head in `head.onnx` was trained on exactly these columns. After any change, train it again.
"""

import re

import numpy as np

from pdfjob_documents.detect.models.encoder import Matrix, Window
from pdfjob_documents.detect.models.tokens import Token
from pdfjob_documents.detect.models.word_lists import read_everyday_words

#: The head's outputs, in order. All but the first are fields of `Token`.
CLASSES = ("other", "person", "place", "company", "address")

_NUMBER_SHAPES = [
    re.compile(shape)
    for shape in (
        r"\d",
        r"\d\d",
        r"\d{3}",
        r"\d{4}",
        r"\d{5}",
        r"\d{6}",
        r"\d{7,}",
        r"0.*",
        r"(?:19|20)\d\d",  # a year
        r".*\d[.,]\d+",  # an amount
        r"\d+[-/.]\d+[-/.]\d+|\d+:\d.*",  # a date or a time
        r"\d{1,4}[-/]\d{1,3}",  # a range of houses
        r"\d{5}-\d{3,4}|\d{4}-\d{3}|\d\d-\d{3}",  # a postcode in two parts
        r"\d+[a-z]",
        r"\d+(?:st|nd|rd|th|er|eme)",
        r"\d+[a-z]{2,}\w*",
        r"\d[a-z]\d?\w?",  # the end of a British or Canadian postcode
    )
]
_NO_NUMBER = [False] * len(_NUMBER_SHAPES)
#: A shape is 0 or 1 and the encoder's values spread about as far, but they are many. This keeps the shapes heard.
_SHAPE_WEIGHT = 3


def describe(window: Window) -> Matrix:
    """Return a row for each token of a window."""
    vectors = [window.outputs[rows.start : rows.stop].mean(axis=0) for rows in window.rows]
    ends_line = [token.breaks > 0 for token in window.tokens[1:]] + [True]
    shapes = [
        [*_describe_shape(token), ends, len(rows) == 1, len(rows) > 3]
        for token, ends, rows in zip(window.tokens, ends_line, window.rows, strict=True)
    ]
    return np.hstack([vectors, _SHAPE_WEIGHT * np.array(shapes, np.float32)], dtype=np.float32)


def _describe_shape(token: Token) -> list[bool]:
    text = token.text
    number = [bool(shape.fullmatch(token.key)) for shape in _NUMBER_SHAPES] if token.is_number else _NO_NUMBER
    return [
        *number,
        token.is_word,
        token.is_mark,
        token.is_initial,
        token.is_word and len(text) == 2,
        token.is_word and len(text) > 11,
        text.islower(),
        text.istitle(),
        text.isupper(),
        token.is_word and "-" in text,
        token.everyday,
        text.lower() in read_everyday_words(),
        text.title() in read_everyday_words(),
        text == ",",
        text == ":",
        text == ".",
        token.start == 0 or token.breaks > 0,
        token.breaks > 1,
        token.spaces == 0,
    ]
