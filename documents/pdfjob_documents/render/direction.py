"""Gives right-to-left text its direction, and keeps any text from turning what is around it.

An engine runs Unicode's bidirectional algorithm over a whole paragraph, from left to right unless told otherwise. That
puts the clauses of a Hebrew sentence with a Latin word in it in the wrong order. So each such line is put between
isolates, which both engines obey and neither draws.
"""

import re

from pdfjob_documents.render.markers import MARKER

_LEFT_TO_RIGHT, _RIGHT_TO_LEFT, _END = "\u2066", "\u2067", "\u2069"

_LETTERS = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
RIGHT_TO_LEFT_LETTER = re.compile(f"[{_LETTERS}]")
_ONLY_LETTERS = re.compile(f"[{_LETTERS} ]+")
#: The groups of a date, a phone number or an order number, which would otherwise run from right to left.
_GROUPED_NUMBER = r"(?<![\w+])(?:\+[0-9]+(?:[ -][0-9]+)*|[0-9]+(?:-[0-9]+){2,}|[0-9]{2,4}(?: [0-9]{3,4}){2,})(?!\w)"
_ISLAND = re.compile(f"{MARKER.pattern}|{_GROUPED_NUMBER}")
#: A line that starts with a Latin word still runs from right to left if this share of its words do.
_DECIDING_SHARE = 0.4


def isolate(text: str, *, always: bool) -> str:
    """Isolate each line that has right-to-left letters. Redaction has dropped the text's own isolates and overrides.

    Unless `always`, a text of nothing but such letters stays as it is, so that a template can compare it.
    """
    if not RIGHT_TO_LEFT_LETTER.search(text) or (not always and _ONLY_LETTERS.fullmatch(text)):
        return text
    if not _runs_right_to_left(text):
        return "\n".join(
            _isolate_line(line) if RIGHT_TO_LEFT_LETTER.search(line) else line for line in text.split("\n")
        )
    # A line without words, such as an amount or an emoji, goes with the rest.
    return "\n".join(_isolate_line(line) if line else line for line in text.split("\n"))


def is_right_to_left(text: str) -> bool:
    """Tell whether a text starts with a right-to-left line of `isolate`'s, and has no word after the last isolate."""
    return text.lstrip().startswith(_RIGHT_TO_LEFT) and not any(map(str.isalpha, text.rpartition(_END)[2]))


def _isolate_line(line: str) -> str:
    if RIGHT_TO_LEFT_LETTER.search(line) and _runs_right_to_left(line):
        return _RIGHT_TO_LEFT + _ISLAND.sub(lambda island: _LEFT_TO_RIGHT + island[0] + _END, line) + _END
    return _LEFT_TO_RIGHT + line + _END


def _runs_right_to_left(text: str) -> bool:
    """Judge by the first word and by the share of words. Markers, links and numbers have no say."""
    words = [word for word in MARKER.sub(" ", text).split() if any(map(str.isalpha, word)) and "://" not in word]
    turned = [bool(RIGHT_TO_LEFT_LETTER.search(word)) for word in words]
    if not turned:
        return False
    return sum(turned) >= (_DECIDING_SHARE / 2 if turned[0] else _DECIDING_SHARE) * len(turned)
