"""Runs a converted BERT over tokens, one window of them at a time, so that time and memory follow the text's length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from pdfjob_documents.detect.models.tokens import Token
from pdfjob_documents.detect.models.vocabulary import WordPieces

Matrix = NDArray[np.float32]

#: Word pieces in a window. Attention costs the square of it.
_WINDOW = 224
#: Tokens at a window's inner edge that are only context, and are judged in the next window or the one before.
_MARGIN = 6
#: A line with fewer characters was ended on purpose, as on a form. A longer one may be wrapped prose.
_SHORT_LINE = 45


@dataclass(frozen=True)
class Window:
    tokens: Sequence[Token]
    judged: slice
    """The tokens for which this window has the last word."""
    outputs: Matrix
    """A row for each word piece."""
    rows: Sequence[range]
    """The rows of each token's pieces."""


def open_session(graph: Path) -> onnxruntime.InferenceSession:
    """Load an ONNX graph to run on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_mem_pattern = False  # It would keep a plan for each length of input.
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class Encoder:
    def __init__(self, graph: Path, vocabulary: WordPieces) -> None:
        self._session = open_session(graph)
        self._vocabulary = vocabulary

    def encode(self, tokens: Sequence[Token]) -> Iterator[Window]:
        """Yield overlapping windows, which between them judge each token once."""
        pieces = [self._vocabulary.split(_spell_for_model(token)) for token in tokens]
        commas = _find_ends_of_short_lines(tokens)
        done = 0
        while done < len(tokens):
            start = end = max(0, done - _MARGIN)
            inputs, rows = [self._vocabulary.opening], []
            while end < len(tokens) and len(inputs) < _WINDOW:
                if end in commas:  # The model sees no line ends, and would run a form's lines together.
                    inputs += self._vocabulary.split(",")
                rows.append(range(len(inputs), len(inputs) + len(pieces[end])))
                inputs += pieces[end]
                end += 1
            ids = np.array([[*inputs, self._vocabulary.closing]])
            (outputs,) = self._session.run(None, {"tokens": ids, "positions": np.arange(ids.size)[None]})
            judged_to = end if end == len(tokens) else end - _MARGIN
            yield Window(tokens[start:end], slice(done - start, judged_to - start), outputs[0], rows)
            done = judged_to


def _spell_for_model(token: Token) -> str:
    """Put a stand-in for a number or a link, whose content tells the model nothing and would cost many pieces."""
    if token.is_number:
        return "12"
    return token.cased if token.is_word or len(token.text) < 3 else "it"


def _find_ends_of_short_lines(tokens: Sequence[Token]) -> set[int]:
    """Return the position of each token that follows a short line with no mark at its end."""
    found, line_start = set(), 0
    for index in range(1, len(tokens)):
        if tokens[index].breaks:
            last = tokens[index - 1]
            if last.end - tokens[line_start].start < _SHORT_LINE and not last.is_mark:
                found.add(index)
            line_start = index
    return found
