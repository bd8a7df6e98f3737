"""A model's vocabulary: it turns words into word pieces, and its order says how frequent a word is."""

from functools import lru_cache
from math import inf
from pathlib import Path

import tokenizers
from tokenizers.models import WordPiece
from tokenizers.pre_tokenizers import BertPreTokenizer

#: A name is told by its first pieces. Cutting there bounds what a long run of letters costs.
MOST_PIECES = 12
_MOST_LETTERS = 48
_CACHED_WORDS = 8192


class WordPieces:
    def __init__(self, path: Path) -> None:
        tokenizers.set_max_threads(1)  # The sandbox's memory limit counts each thread's stack.
        tokenizer = tokenizers.Tokenizer(WordPiece(path))
        tokenizer.pre_tokenizer = BertPreTokenizer()
        self._tokenizer = tokenizer.compile()
        self.opening, self.closing, self._unknown = (int(self.rank(name)) for name in ("[CLS]", "[SEP]", "[UNK]"))
        self.split = lru_cache(_CACHED_WORDS)(self._split)

    def rank(self, word: str) -> float:
        """Return a whole word's position, in which frequent words come first; infinity for one that is not there."""
        position = self._tokenizer.token_to_id(word)
        return inf if position is None else position

    def _split(self, word: str) -> list[int]:
        """Return the IDs of a word's pieces, at least one."""
        pieces = self._tokenizer.encode(word[:_MOST_LETTERS], add_special_tokens=False).ids
        return [int(piece) for piece in pieces[:MOST_PIECES]] or [self._unknown]
