"""Gives text in one letter case the case that it would usually have, since the model knows names by their capitals."""

from collections.abc import Sequence
from itertools import groupby

from pdfjob_documents.detect.models.tokens import Token
from pdfjob_documents.detect.models.vocabulary import WordPieces
from pdfjob_documents.detect.models.word_lists import read_everyday_words

#: Up to this many words in capitals are a name, a label or a heading. More are prose.
_LONGEST_HEADING = 5
#: About this many entries of a vocabulary, from "the" on, are words of grammar, which a heading leaves in lower case.
_GRAMMAR_WORDS = 250
#: An acronym has at most this many letters.
_LONGEST_ACRONYM = 4
_CONTRACTIONS = ("t", "m", "ll", "ve", "re", "d")


def restore_case(sentence: Sequence[Token], vocabulary: WordPieces) -> None:
    """Set `cased` and `everyday` on each token of a sentence."""
    for token in sentence:
        token.cased = token.text
        token.everyday = token.is_word and _is_everyday(token.text.lower(), vocabulary)
    words = [token for token in sentence if token.is_word]
    if _is_typed_without_capitals(words):
        _restore_prose(words, vocabulary)
    for run in _runs_in_capitals(sentence):
        if len(run) > _LONGEST_HEADING:
            _restore_prose(run, vocabulary)
        else:
            _restore_heading(run, vocabulary)
    if words and words[0] is sentence[0]:
        words[0].cased = words[0].cased[0].upper() + words[0].cased[1:]


def _is_everyday(word: str, vocabulary: WordPieces) -> bool:
    if "-" in word:
        return all(_is_everyday(part, vocabulary) for part in word.split("-"))
    if "'" in word:
        return word.rpartition("'")[2] in _CONTRACTIONS
    return word in read_everyday_words() or vocabulary.rank(word) < vocabulary.rank(word.title())


def _is_typed_without_capitals(words: Sequence[Token]) -> bool:
    """Tell chat, where a name has no capital, from a careful sentence that merely holds no name."""
    if not words or any(word.text[0].isupper() and word.key.partition("'")[0] != "i" for word in words[1:]):
        return False
    # A keyboard may add the first capital. Only where the dictionary knows the language is an unknown word a sign.
    known = sum(word.key in read_everyday_words() for word in words)
    return words[0].text.islower() or 2 * known > len(words)


def _runs_in_capitals(sentence: Sequence[Token]) -> list[list[Token]]:
    """Return the runs of words in capitals. A run ends with its line."""
    runs: list[list[Token]] = []
    for in_capitals, tokens in groupby(sentence, lambda token: not token.is_word or token.text.isupper()):
        if in_capitals:
            runs.append([])
            for token in tokens:
                if token.breaks:
                    runs.append([])
                if token.is_word and len(token.text) > 1:
                    runs[-1].append(token)
    return runs


def _restore_heading(words: Sequence[Token], vocabulary: WordPieces) -> None:
    """Give each word a capital, since many surnames are everyday words."""
    last_grammar_word = vocabulary.rank("the") + _GRAMMAR_WORDS
    for index, word in enumerate(words):
        inside = 0 < index < len(words) - 1
        is_grammar = word.everyday and vocabulary.rank(word.text.lower()) < last_grammar_word
        word.cased = word.text.lower() if inside and is_grammar else _capitalize(word, vocabulary)


def _restore_prose(words: Sequence[Token], vocabulary: WordPieces) -> None:
    """Give a capital to each word that is not an everyday one."""
    for word in words:
        if word.text.istitle():
            continue
        is_lower = word.everyday or (word.is_initial and word.key != "i")
        word.cased = word.text.lower() if is_lower else _capitalize(word, vocabulary)


def _capitalize(word: Token, vocabulary: WordPieces) -> str:
    title, upper = word.text.title(), word.text.upper()
    may_be_acronym = len(upper) <= _LONGEST_ACRONYM and title not in read_everyday_words()
    return upper if may_be_acronym and vocabulary.rank(upper) < vocabulary.rank(title) else title
