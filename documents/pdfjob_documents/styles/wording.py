"""Recognizes a style's words in a file from anywhere, where nothing says what they stand for."""

import re

from pdfjob.resources.policy import STYLE_KEYS, Rules
from pdfjob_documents.detect import Detector
from pdfjob_documents.styles.kinds import MASK, name_kind, spell_ordinal


def list_kinds(rules: Rules) -> list[str]:
    """List the kinds that may have a style. A pattern that is named like a region is taken for one."""
    patterns = (pattern.name for pattern in rules.patterns if pattern.name != "region")
    return [*(key for key in STYLE_KEYS if key != "default"), *patterns]


class Wording:
    def __init__(self, rules: Rules) -> None:
        kinds = list_kinds(rules)
        labels, nouns = ("|".join(map(re.escape, words)) for words in (kinds, map(name_kind, kinds)))
        self._whole = re.compile(rf"{labels}|(?:{nouns}) (?P<letters>[A-Z]{{1,3}})|{MASK}(?P<digits>[0-9]{{4}})")
        self._any = re.compile(rf"\b(?:{nouns})(?:\s[A-Z]{{1,2}})?\b|\[(?:{labels})\]|•\s[0-9]{{4}}\b")

    def is_a_stand_in(self, text: str, count: int, detector: Detector) -> bool:
        """Tell whether a text is a stand-in, in a file that has so many.

        Letters go by order, so "Person ANN" is none in a file with ten. Nor are four digits that are a term.
        """
        match = self._whole.fullmatch(text)
        if not match or (match["digits"] and detector.find(text)):
            return False
        letters, last = match["letters"] or "", spell_ordinal(max(count, 26) - 1)
        return (len(letters), letters) <= (len(last), last)

    def has_nothing_else(self, text: str) -> bool:
        """Tell whether what a recognizer took for a value is only stand-ins, or a pseudonym's lone letter."""
        return re.fullmatch(r"[\W_]*(?:[A-Z][\W_]*)?", self._any.sub("", text)) is not None
