"""What to tell a template's author when an engine fails. A status gets nothing that came from the data."""

import re
import unicodedata

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.render.template import Files, read_sources

_ENGINE_WORDS = """
a access add already an and apply are argument arguments array assertion at attribute be block boolean bounds bracket
brace by call cannot character closing colon comma compare contain contains content context could cyclic decimal decode
default defined delimiter depth dict dictionary digit digits divide does element end error exceeded expected expression
failed field file filter float font for format found function has identifier image import in index infinite integer
invalid is it item join key known label length line load loop maximum method missing multiply named no none not object
of only operator or out outside over page panicked paren parse path pdf project root seems semicolon show specified str
string subtract tag template test the to token type unclosed undefined unexpected unknown unsafe used value variable was
when with zero
"""
_WORD = re.compile(r"\w+|[^ -~]")
_SCRIPTS = {"CJK": "Han (Chinese, Japanese or Korean)", "IDEOGRAPHIC": "CJK", "FULLWIDTH": "CJK", "HALFWIDTH": "CJK"}


class TemplateFault(Problem):
    """A template's error. Its message quotes no data.

    `whole` may. It is no fact, so it does not leave the sandbox with the Problem: only `explain_fault` returns it.
    """

    def __init__(self, cause: str, whole: str) -> None:
        super().__init__(Reason.INVALID_TEMPLATE, cause=cause)
        self.whole = whole


class MissingGlyph(Problem):
    """Text that no font could draw. The message names its script and no character, which may be part of a name."""

    def __init__(self, text: str) -> None:
        super().__init__(Reason.MISSING_GLYPH, script=_name_script(text))
        self.text = text


def template_fault(files: Files, where: str, message: str, whole: str = "") -> TemplateFault:
    """Build the Problem for a template's error. `whole` is the engine's full report, if it has one.

    An engine's message may quote the data, so only its own vocabulary and the template's words get through.
    """
    known = set(_WORD.findall(" ".join([_ENGINE_WORDS, *files, *read_sources(files).values()]).lower()))
    safe = _WORD.sub(lambda word: word[0] if word[0].lower() in known else "…", message[:300].partition("\n")[0])
    cause = f"{where}: {re.sub(r'…[^A-Za-z]*…', '…', safe).rstrip('.')}"
    return TemplateFault(cause, f"{where}: {whole or message}")


def _name_script(text: str) -> str:
    character = next((each for each in text if not each.isascii() and unicodedata.category(each) != "Cf"), "")
    category = unicodedata.category(character or "\0")
    if category == "So" or "\U0001f000" <= character <= "\U0001faff" or character == "\ufe0f":
        return "emoji or symbol"
    if category[0] == "C":
        return "private or unassigned"
    first_word = unicodedata.name(character, "unnamed").split()[0]
    named = category[0] in "LM" or first_word in _SCRIPTS
    return _SCRIPTS.get(first_word, first_word.capitalize()) if named else "punctuation or symbol"
