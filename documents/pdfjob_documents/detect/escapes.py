"""A second reading of a text, in which escapes are decoded, inline markup is gone and marks cling to no value.

It is searched as well as the text itself, since "%20" or a raised digit may also be just what it seems.
"""

import html
import re
from urllib.parse import unquote

from pdfjob_documents.detect.views import View

_ESCAPE = re.compile(
    r"%[c-dC-D]\w%[89abAB]\w|%[eE]\w(?:%[89abAB]\w){2}|%(?:25)?[0-7][0-9a-fA-F]"  # one character of a URL
    r"|&(?:amp;)?(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,12});"
    r"|\\{1,2}(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt/.+()@-])"  # JSON, source code and Markdown
    r"|=(?:\r?\n|C[2-5]=[89AB][0-9A-F]|(?:20|40)(?![0-9]{5})|2[BDE]|3D|0[AD])"  # a raw email's quoted-printable
    r"|\+(?<=[0-9)]\+)(?=[0-9])"  # a space in a URL's query
    r"|</?(?:[abiu]|em|strong|span|mark|font|code|wbr)(?: [^<>]{0,120})?/?>|(?<!\*)\*\*(?!\*)"  # emphasis in a value
)
_ESCAPE_SIGN = re.compile(r"[%&\\=<*]")  # Most texts have none, which is seen sooner.
_IN_A_QUERY = re.compile(r"[=%]\S*\Z")
#: A query's name stands at most this many characters before a space in its value.
_QUERY_REACH = 40
_CONTROLS = {"n": "\n", "r": "\n", "t": "\t"}
#: Raised, lowered and circled characters, as footnotes have; and what is invisible, such as a mark of direction.
_MARK = re.compile(
    "[ª²³¹º\u02b0-\u02b8\u02e1-\u02e3\u1d2c-\u1d6a\u1d9c\u2070-\u209c\u2460-\u24ff\u2776-\u2793"
    "\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)


def decode(view: View) -> View:
    """Return a view with its escapes decoded and its marks set apart, or the same view if it has none."""
    decoded = view.replaced(_ESCAPE, _unescape) if _ESCAPE_SIGN.search(view.text) else view
    # Some fonts call their hyphen a soft one.
    return (
        decoded if decoded.text.isascii() else decoded.replaced(_MARK, lambda mark: "-" if mark[0] == "\xad" else ";")
    )


def _unescape(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[0] in "<*":
        return ""
    if escape[0] == "%":
        return unquote(unquote(escape))
    if escape[0] == "&":
        return html.unescape(html.unescape(escape))
    if escape[0] == "=":
        return "" if escape.endswith("\n") else unquote(escape.replace("=", "%"))
    if escape == "+":
        return " " if _IN_A_QUERY.search(match.string, max(match.start() - _QUERY_REACH, 0), match.start()) else "+"
    code = escape.lstrip("\\")
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)
