"""What to tell a template's author when an engine fails, without anything that came from the data."""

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


def template_fault(files: Files, where: str, message: str) -> Problem:
    """Build the Problem for a template's error.

    An engine's message may quote the data, so only its own vocabulary and the template's words get through.
    """
    known = set(_WORD.findall(" ".join([_ENGINE_WORDS, *files, *read_sources(files).values()]).lower()))
    safe = _WORD.sub(lambda word: word[0] if word[0].lower() in known else "…", message[:300].partition("\n")[0])
    return Problem(Reason.INVALID_TEMPLATE, cause=f"{where}: {re.sub(r'…[^A-Za-z]*…', '…', safe).rstrip('.')}")


def missing_glyph(text: str) -> Problem:
    """Build the Problem for a missing glyph. It names the script and not the character, which may be part of a name."""
    character = next((character for character in text if not character.isascii()), "")
    category = unicodedata.category(character or "\0")
    if category == "So" or "\U0001f000" <= character <= "\U0001faff" or character == "\ufe0f":
        script = "emoji or symbol"
    elif category[0] == "C":
        script = "private or unassigned"
    else:
        first_word = unicodedata.name(character, "unnamed").split()[0]
        named = category[0] in "LM" or first_word in _SCRIPTS
        script = _SCRIPTS.get(first_word, first_word.capitalize()) if named else "punctuation or symbol"
    return Problem(Reason.MISSING_GLYPH, script=script)
