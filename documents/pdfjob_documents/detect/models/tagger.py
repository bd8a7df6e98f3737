"""Splits a text into tokens, and asks a named-entity model which of them are people and places.

The model knows names by their capitals, so text in one case is given its usual case first, from the model's own
vocabulary. The model is slow, so it then reads only the words around a capital.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import onnxruntime

from pdfjob.reasons import Problem, Reason
from pdfjob_documents.detect.models.folder import CONFIG, GRAPH, VOCABULARY

_TOKEN = re.compile(
    r"[\w.+-]{1,64}@[\w.-]+\w|https?://\S+|\d++(?:[-/.,:]\d++)*+(?:[^\W_]*+)"
    r"|[^\W\d_]++(?:-\r?\n[a-z]++|(?!'[sS]\b)['-][^\W\d_]++)*+|'[sS]\b|\S"
)
_PART = re.compile(r"[^\W_]+|\S")
# Everyday words that a vocabulary from books and news lacks, and would take for names.
_CHAT = re.compile(
    r"(?:do|does|did|is|was|were|are|has|have|had|could|would|should|wo|ca)nt|i(?:m|ve)|(?:you|they)(?:re|ve)|thats|whats"
    r"|ok(?:ay)?|thx|thanx|pl[sz]|lol|omg|btw|fyi|asap|idk|lemme|gimme|dunno|c'mon|yeah|yep|nope|hi|hiya|hey|hello|hm+|um+|faq|wifi|bot"
    r"|log(?:in|out)|(?:user|nick)name|(?:un)?subscri\w+|(?:re|un)install\w*|checkout|chargeback|refund\w*|voicemail"
    r"|(?:up|down)load\w*|pdfs?|apps?|payee|usd|eur|gbp|chf|cad|aud|nzd|jpy|cny|inr|sek|nok|dkk|pln|czk|huf|brl|mxn|zar"
)
_WINDOW, _OVERLAP = 160, 24  # in the model's pieces; attention costs the square of a window
_GRAMMAR_WORDS = 180  # About this many of the most frequent words are never names.
_SHORT_LINE = 45
_BEFORE, _AFTER = 5, 5


@dataclass(slots=True)
class Token:
    text: str
    start: int
    end: int
    breaks: int
    """Line ends between the token before and this one."""
    cased: str = ""
    """As it would be written in ordinary prose."""
    common: bool = False
    """An everyday word, although it may be a name as well."""
    person: float = 0.0
    place: float = 0.0
    company: float = 0.0

    @property
    def key(self) -> str:
        return self.text.lower()

    @property
    def is_word(self) -> bool:
        return self.text[0].isalpha() and "@" not in self.text and "/" not in self.text

    @property
    def is_proper(self) -> bool:
        return self.is_word and not self.cased[0].islower()


class Tagger:
    def __init__(self, folder: Path) -> None:
        self._ranks = {word: rank for rank, word in enumerate((folder / VOCABULARY).read_text("utf-8").split("\n"))}
        labels = json.loads((folder / CONFIG).read_bytes())["id2label"]
        kinds = [[labels[str(index)].endswith(kind) for kind in ("PER", "LOC", "ORG")] for index in range(len(labels))]
        self._kinds = np.array(kinds, np.float32)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        self._alone = lru_cache(maxsize=4096)(self._judge_alone)

    def tag(self, plain: str) -> list[Token]:
        tokens, done = [], 0
        for match in _TOKEN.finditer(plain):
            word = match[0].replace("-\r\n", "").replace("-\n", "")
            tokens.append(Token(word, *match.span(), plain.count("\n", done, match.start())))
            done = match.end()
        asked: list[Token] = []
        for sentence in _sentences(tokens):
            self._restore_case(sentence)
            asked += _around_capitals(sentence)
        if asked:
            self._score(asked)
            self._ask_again(asked)
        return tokens

    def _ask_again(self, tokens: list[Token]) -> None:
        """The model learnt from news, where "a transfer from X" is a club's. Without its sentence, X is a person."""
        for is_name, group in groupby(tokens, lambda token: token.is_proper and not token.common):
            run = list(group)
            if is_name and len(run) < 5 and all(token.person < 0.5 and token.place < 0.5 for token in run):
                person = self._alone(" ".join(token.cased for token in run))
                for token in run:
                    if token.person + token.company > 0.2 and token.text[0].isupper():
                        token.person = max(token.person, person if person > 0.5 else 0)

    def _judge_alone(self, name: str) -> float:
        pieces = [piece for part in _PART.findall(name) for piece in self._pieces(part)]
        return next(self._scores(pieces))[0]

    def _restore_case(self, sentence: list[Token]) -> None:
        lower = not any(token.text[0].isupper() and token.text[:2] not in ("I", "I'") for token in sentence[1:])
        for index, token in enumerate(sentence):
            token.cased = token.text
            if token.is_word:
                token.common = self._is_common(token.key)
                shouted = token.text.isupper() and len(token.text) > 1
                if index and token.text.islower() and sentence[index - 1].key in ("a", "an", "my", "your", "our"):
                    token.common = True
                if shouted or (token.text.islower() and (lower or len(token.text) > 3)):
                    everyday = token.common and not (index and self._may_be_a_surname(token, sentence[index - 1]))
                    usual = token.key if everyday or token.key in PARTICLES else token.text.title()
                    token.cased = token.text.upper() if self._is_acronym(token.key) and not token.common else usual
                if index == 0:
                    token.cased = token.cased[0].upper() + token.cased[1:]

    def _may_be_a_surname(self, token: Token, before: Token) -> bool:
        """As in "connie white": after an unknown word, one that often has a capital."""
        if not before.is_proper or before.common or token.breaks or before.text.istitle():
            return False
        rank = self._ranks.get(token.key, 0)
        return (
            rank > self._ranks.get("the", 0) + _GRAMMAR_WORDS
            and self._ranks.get(token.text.title(), 2 * rank) < 2 * rank
        )

    def _is_common(self, word: str) -> bool:
        if _CHAT.fullmatch(word):
            return True
        if "'" in word:
            return word.rpartition("'")[2] in ("t", "m", "ll", "ve", "re", "d")
        if "-" in word:
            return all(map(self._is_common, word.split("-")))
        if word in self._ranks:  # The vocabulary is in order of frequency: "john" is absent, and "smith" late.
            return word.isascii() and self._ranks[word] < 4 * self._ranks.get(word.title(), len(self._ranks))
        if word.title() in self._ranks:
            return False
        stems = (
            word.removeprefix(start).removesuffix(end) + stem for start in ("", "re", "un") for end, stem in _ENDINGS
        )
        return any(len(stem) > 3 and stem in self._ranks for stem in stems)

    def _is_acronym(self, word: str) -> bool:
        return word.upper() in self._ranks and word.title() not in self._ranks

    def _score(self, tokens: list[Token]) -> None:
        pieces: list[int] = []
        firsts, line_start = [], 0
        for previous, token in pairwise([tokens[0], *tokens]):
            if token.breaks:
                if previous.end - line_start < _SHORT_LINE and previous.text[-1].isalnum():
                    pieces += self._pieces(",")  # The model sees no line ends, and would run a form's lines together.
                line_start = token.start
            firsts.append(len(pieces))
            # What a number or a link says is nothing to the model, and would cost it many pieces.
            stand_in = "12" if token.text[0].isdigit() else "it"
            for part in _PART.findall(token.cased if token.is_word or len(token.text) < 3 else stand_in):
                pieces += self._pieces(part)
        scores = list(self._scores(pieces))
        for token, first in zip(tokens, firsts, strict=True):
            if token.is_word:
                token.person, token.place, token.company = scores[first]

    def _pieces(self, word: str) -> list[int]:
        """WordPiece: the longest known start, then the longest known continuations."""
        pieces: list[int] = []
        rest = word[:40]
        while rest != "##":
            lengths = range(len(rest), 2 if pieces else 0, -1)
            if not (length := next((length for length in lengths if rest[:length] in self._ranks), 0)):
                return [self._ranks["[UNK]"]]
            pieces.append(self._ranks[rest[:length]])
            rest = "##" + rest[length:]
        return pieces

    def _scores(self, pieces: list[int]) -> Iterator[list[float]]:
        """Windows overlap, so that each piece is judged with some words on both sides."""
        done = 0
        while done < len(pieces):
            start = max(0, done - _OVERLAP // 2)
            end = len(pieces) if len(pieces) - start <= _WINDOW else start + _WINDOW - _OVERLAP // 2
            window = np.array([[self._ranks["[CLS]"], *pieces[start : start + _WINDOW], self._ranks["[SEP]"]]])
            (labels,) = self._session.run(None, {"tokens": window, "positions": np.arange(window.size)[None]})
            yield from (labels[0, 1 + done - start : 1 + end - start] @ self._kinds).tolist()
            done = end


PARTICLES = re.findall(r"\w+", "de del della delle dei der den des di da do dos das du la le el al van von ter bin ibn")
_ENDINGS = [(end, "") for end in ("", "s", "es", "ed", "ing", "ly", "able", "ment")] + [
    ("ed", "e"),
    ("ing", "e"),
    ("ies", "y"),
]


def _around_capitals(sentence: list[Token]) -> list[Token]:
    """The words that could be names, with enough of their neighbours to tell."""
    capitals = [
        index
        for index, token in enumerate(sentence)
        if token.is_proper and not (token.common and (index == 0 or token.key.partition("'")[0] == "i"))
    ]
    near = {at for index in capitals for at in range(index - _BEFORE, index + _AFTER + 1)}
    return [token for at, token in enumerate(sentence) if at in near or (near and at + 1 == len(sentence))]


def _sentences(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for index in range(len(tokens)):
        if ends_sentence(tokens, index) or index + 1 == len(tokens):
            yield tokens[start : index + 1]
            start = index + 1


def ends_sentence(tokens: list[Token], index: int) -> bool:
    if tokens[index].text != ".":
        return tokens[index].text in "?!"
    return index > 0 and not _ABBREVIATION.fullmatch(tokens[index - 1].key)


_ABBREVIATION = re.compile(r"[^\W\d]|mrs?|ms|mx|dr|prof|st|apt|ste|ave?|avda|rd|blvd|str|ul|al|no|nr|rkp|krt|sq|ctra")


@lru_cache(maxsize=1)
def load(folder: Path) -> Tagger:
    try:
        return Tagger(folder)
    except MemoryError:
        raise
    except Exception:  # onnxruntime's errors share no narrower base
        model = "/".join(folder.parts[-2:])
        raise Problem(Reason.MODEL_UNAVAILABLE, model=model, cause="is damaged; delete its folder") from None
