"""Asks the name model which tokens of a text are people, places, companies and addresses.

The built-in model is a multilingual encoder from the hub under a small head of our own. A team's own model is a token
classifier, which has its head in it and knows no addresses.
"""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect.models import features
from pdfjob_documents.detect.models.casing import restore_case
from pdfjob_documents.detect.models.encoder import Encoder, Matrix, Window, open_session
from pdfjob_documents.detect.models.folder import CONFIG, GRAPH, VOCABULARY, is_built_in
from pdfjob_documents.detect.models.tokens import Token, split_sentences, split_tokens
from pdfjob_documents.detect.models.vocabulary import WordPieces
from pdfjob_documents.detect.text import Text
from pdfjob_documents.detect.views import View
from pdfjob_documents.leftovers import keep_between_jobs

HEAD = Path(__file__).with_name("head.onnx")
#: A sentence of fewer tokens may be the end of an address, after the full stop of an abbreviation.
_SHORTEST_SKIPPED = 4

#: Gives a row for each token of a window: its probabilities of person, place, company and address.
Head = Callable[[Window], Matrix]


class Tagger:
    def __init__(self, folder: Path) -> None:
        self._vocabulary = WordPieces(folder / VOCABULARY)
        self._encoder = Encoder(folder / GRAPH, self._vocabulary)
        self._head = _load_built_in_head() if is_built_in(folder) else _load_own_labels(folder / CONFIG)

    def tag(self, given: View) -> list[Token]:
        """Return all tokens of a text, with the model's probabilities."""
        tokens = split_tokens(given)
        for window in self._encoder.encode(prepare_tokens(tokens, self._vocabulary)):
            probabilities = self._head(window)[window.judged].tolist()
            for token, row in zip(window.tokens[window.judged], probabilities, strict=True):
                token.person, token.place, token.company, token.address = row
        return tokens


def prepare_tokens(tokens: Sequence[Token], vocabulary: WordPieces) -> list[Token]:
    """Restore letter case, and return the tokens of the sentences that could hold a name. The model is slow."""
    wanted: list[Token] = []
    for sentence in split_sentences(tokens):
        restore_case(sentence, vocabulary)
        is_a_tail = bool(wanted) and len(sentence) < _SHORTEST_SKIPPED
        if is_a_tail or any(_could_be_a_name(token, opens=token is sentence[0]) for token in sentence):
            wanted += sentence
    return wanted


def _could_be_a_name(token: Token, *, opens: bool) -> bool:
    if not token.is_word or token.is_initial:
        return False
    return not token.everyday or (token.is_proper and not opens and not token.key.startswith("i'"))


def _load_built_in_head() -> Head:
    session = open_session(HEAD)

    def judge(window: Window) -> Matrix:
        probabilities: Matrix = session.run(None, {"features": features.describe(window)})[0]
        return probabilities[:, 1:]

    return judge


def _load_own_labels(config: Path) -> Head:
    """Return a head that adds up a token classifier's labels, such as B-PER and I-PER, at each token's first piece."""
    labels = json.loads(config.read_bytes())["id2label"]
    kinds = np.zeros((len(labels), len(features.CLASSES) - 1), np.float32)
    for index, label in labels.items():
        kinds[int(index), :3] = [label.endswith(kind) for kind in ("PER", "LOC", "ORG")]
    return lambda window: window.outputs[[rows.start for rows in window.rows]] @ kinds


@keep_between_jobs
@lru_cache(maxsize=1)
def load(folder: Path) -> Tagger:
    """Load a converted model, and keep it until another is asked for."""
    try:
        return Tagger(folder)
    except MemoryError:
        raise
    except Exception:  # The errors of onnxruntime and tokenizers share no narrower base.
        model = "/".join(folder.parts[-2:])
        raise Problem(Reason.MODEL_UNAVAILABLE, model=model, cause="is damaged; delete its folder") from None


def tag_text(text: Text) -> list[Token]:
    """Return a text's tagged tokens. The model runs once, however many recognizers ask."""
    assert text.model
    if "tokens" not in text.shared:
        text.shared["tokens"] = load(text.model).tag(text.given)
    tokens: list[Token] = text.shared["tokens"]
    return tokens
