"""Trains the head of the built-in name model, and writes it into the package. See README.md beside this file.

python -m training.name_head --names NAMES.jsonl --identities IDENTITIES.jsonl --work FOLDER
"""

import argparse
import hashlib
import json
import pickle
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pdfjob.resources.policy import DEFAULT_MODEL
from pdfjob_documents.detect.models import features, folder, tagger
from pdfjob_documents.detect.models.encoder import Encoder
from pdfjob_documents.detect.models.tokens import split_tokens
from pdfjob_documents.detect.models.vocabulary import WordPieces
from pdfjob_documents.detect.views import View
from training import made_up, public
from training.network import Example, Network
from training.rows import Row, respell

_ROWS_IN_A_SET = 2000
#: Real text is scarce beside the made-up rows, so each epoch sees it this many times.
_REPEATS_OF_REAL_TEXT = 2
#: How often each public text comes again with other names and addresses.
_VARIATIONS = 3


class Examples:
    """Encodes rows, which takes most of the time, and keeps the result on disk."""

    def __init__(self, cache: Path) -> None:
        model = folder.fetch(DEFAULT_MODEL)
        self._vocabulary = WordPieces(model / folder.VOCABULARY)
        self._encoder = Encoder(model / folder.GRAPH, self._vocabulary)
        self._cache = cache

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        path = self._cache / f"{hashlib.sha256(json.dumps(rows).encode()).hexdigest()}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps([example for row in rows for example in self._encode_row(row)]))
        examples: list[Example] = pickle.loads(path.read_bytes())
        print(f"{len(rows)} rows, {sum(len(classes) for _, classes in examples)} tokens", flush=True)
        return examples

    def _encode_row(self, row: Row) -> Iterator[Example]:
        classes = [features.CLASSES.index(kind) for text, kind in row for _ in text]
        tokens = split_tokens(View("".join(text for text, _ in row)))
        for window in self._encoder.encode(tagger.prepare_tokens(tokens, self._vocabulary)):
            wanted = [classes[token.start] for token in window.tokens]
            yield features.describe(window).astype(np.float16), np.array(wanted, np.int8)


def read_public(path: Path, work: Path) -> list[public.Record]:
    """Return the records to train on, and write those held out into the work folder, to be scored."""
    trained, held_out = public.split_records(path)
    (work / f"held-out-{path.name}").write_text("".join(json.dumps(record) + "\n" for record in held_out))
    return trained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--names", type=Path, required=True, help="real sentences in several languages")
    parser.add_argument("--identities", type=Path, required=True, help="templates filled with names and addresses")
    parser.add_argument("--work", type=Path, required=True, help="for encoded rows; empty it when the features change")
    parser.add_argument("--dictionaries", type=Path, default=Path("/usr/share/dict"))
    parser.add_argument("--sets", type=int, default=12, help=f"of {_ROWS_IN_A_SET} made-up rows each")
    parser.add_argument("--epochs", type=int, default=8)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)

    encode = Examples(arguments.work).encode
    sentences = read_public(arguments.names, arguments.work)
    names = [public.to_row(record) for record in sentences]
    identities = [public.to_row(record) for record in read_public(arguments.identities, arguments.work)]
    examples = _REPEATS_OF_REAL_TEXT * (encode(names) + encode(identities))
    chance = random.Random(1)
    examples += encode([respell(row, chance.choice((str.lower, str.upper))) for row in names[::6]])
    for seed in range(_VARIATIONS):
        examples += encode(list(public.rename_people(sentences, seed)))
        examples += encode(list(public.vary_rows(identities, seed)))
    rare_words = made_up.read_rare_words(arguments.dictionaries, folder.fetch(DEFAULT_MODEL) / folder.VOCABULARY)
    for seed in range(arguments.sets):
        examples += encode(list(made_up.make_rows(_ROWS_IN_A_SET, seed, rare_words)))

    network = Network(columns=examples[0][0].shape[1])
    network.train(examples, arguments.epochs)
    network.save(tagger.HEAD)


if __name__ == "__main__":
    main()
