"""The syntax of content streams.

One regular expression splits a stream into operators and leaves their operands as bytes, which is several times as
fast as building objects. A stream with anything unusual in it goes through qpdf first, whose spelling always fits.
"""

import re
import warnings
from itertools import islice

import pikepdf

from pdfjob_documents.pdf import limits

#: The operands as they are written, and the operator.
Operator = tuple[bytes, bytes]

_PLAIN = rb"[^()\\]*+(?:\\.[^()\\]*+)*+"
STRING = rb"\(%b(?:\(%b\)%b)*+\)|<[0-9A-Fa-f\s]*+>" % ((_PLAIN,) * 3)
_NAME = rb"/[^\s\0/\[\](){}<>%]*+"
OPERATOR = re.compile(
    rb"""((?:[-+.\d\s\[\]]++|%b|<<|>>|%b|true|false|null)*+)([A-Za-z'"][^\s\0/\[\](){}<>%%]*+|.*+)""" % (_NAME, STRING),
    re.DOTALL,
)
_NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)"
_ITEM = re.compile(rb"(%b)|(%b)|%b" % (STRING, _NUMBER, _NAME), re.DOTALL)
_NAMES = re.compile(_NAME)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|\r\n|.)", re.DOTALL)
_UNUSUAL_ESCAPE = re.compile(rb"\\[^0-3nrtbf]")
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f", b"\n": b"", b"\r": b"", b"\r\n": b""}
_COMMENT = re.compile(rb"%b|(%%[^\r\n]*)" % STRING, re.DOTALL)
_WORD = re.compile(rb"[A-Za-z'\"]++")


def split_operators(data: bytes) -> list[Operator] | None:
    """Split content into operators.

    Return None if the stream has a comment, an inline image, deeply nested brackets or an error.
    """
    # An operator takes about two bytes at least, so only longer content is measured before it is split.
    if len(data) > 2 * limits.PAGE_OPERATORS:
        for count, match in enumerate(OPERATOR.finditer(data)):
            if count > limits.PAGE_OPERATORS:
                raise limits.exceeded("operators on one page", limits.PAGE_OPERATORS)
            if match.end(1) - match.start() > limits.OPERAND_BYTES:
                raise limits.exceeded("bytes for one operator", limits.OPERAND_BYTES)
    found: list[Operator] = OPERATOR.findall(data)
    if b"BI" in data and any(operator == b"BI" for _, operator in found):
        return None
    return if_whole(found)


def if_whole(found: list[Operator]) -> list[Operator] | None:
    """Return the operators, or None if the lexer gave up.

    Where the expression meets what it does not know, it takes all the rest for one operator.
    """
    while found and not found[-1][1]:
        found.pop()
    return None if found and not _WORD.match(found[-1][1]) else found


def parse_instructions(
    pdf: pikepdf.Pdf, data: bytes
) -> list[pikepdf.ContentStreamInstruction | pikepdf.ContentStreamInlineImage]:
    """Parse with qpdf a stream that `split_operators` declines."""
    tokens = re.finditer(rb"\S[^\s/(<\[]*+", data)
    first_too_many = next(islice(tokens, 2 * limits.PAGE_OPERATORS, None), None)
    if first_too_many:
        raise limits.exceeded("operators on one page", limits.PAGE_OPERATORS)
    before = pikepdf.settings.set_qpdf_limits(parser_max_errors=0)
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(pikepdf.parse_content_stream(pdf.make_stream(data)))
    finally:
        pikepdf.settings.set_qpdf_limits(**before)  # type: ignore[arg-type]


def format_instruction(instruction: pikepdf.ContentStreamInstruction) -> Operator:
    operator = instruction.operator.unparse()
    return pikepdf.unparse_content_stream([instruction]).removesuffix(operator), operator


def join_operators(found: list[Operator]) -> bytes:
    """Join operators into a content stream, leaving out those that were dropped."""
    return b"\n".join([operands.lstrip() + operator for operands, operator in found if operator]) + b"\n"


def string(token: bytes) -> bytes:
    """Decode a string token, literal or hexadecimal, into its bytes."""
    if token[0] == ord("<"):
        digits = b"".join(token[1:-1].split()).decode()
        return bytes.fromhex(digits + "0" * (len(digits) % 2))
    if b"\\" not in token:
        return token[1:-1]
    # The usual escapes are Python's too, and its codec is many times as fast.
    plain = token[1:-1].replace(b"\\\\", b"\\134")
    if _UNUSUAL_ESCAPE.search(plain):
        return _ESCAPE.sub(_unescape, plain)
    return plain.decode("unicode_escape").encode("latin-1")


def _unescape(match: re.Match[bytes]) -> bytes:
    what = match[1]
    return bytes([int(what, 8) & 255]) if what[0] in b"01234567" else _ESCAPED.get(what, what)


def parse_shown(operands: bytes) -> list[bytes | float]:
    """Parse the strings and numbers among the operands."""
    return [string(text) if text else float(digits) for text, digits in _ITEM.findall(operands) if text or digits]


def split_shown(operands: bytes) -> list[tuple[bytes, bytes]]:
    """List the strings and numbers among the operands, still as they are written. A name is neither."""
    return _ITEM.findall(operands)


def pick_last_shown(operands: bytes, is_array: bool) -> bytes:
    """Pick the operand of a text operator that has stray ones too."""
    if not is_array:
        strings = [item for item in parse_shown(operands) if isinstance(item, bytes)]
        return hexadecimal(strings[-1] if strings else b"")
    return b"[%b]" % b"".join(
        hexadecimal(item) if isinstance(item, bytes) else format_numbers(item) for item in parse_shown(operands)
    )


def decode_text(data: bytes) -> str:
    """Decode a string outside a page's content, as text."""
    if data.startswith((b"\xfe\xff", b"\xff\xfe")):
        return data.decode("utf-16", "replace")
    return data.decode("utf-8-sig" if data.startswith(b"\xef\xbb\xbf") else "pdfdoc_pikepdf", "replace")


def numbers(operands: bytes) -> list[float]:
    """Parse the numbers among the operands."""
    return [item for item in parse_shown(operands) if isinstance(item, float)]


def names(operands: bytes) -> list[bytes]:
    """List the names among the operands, as they are written."""
    return _NAMES.findall(operands)


def unescaped_name(name: bytes) -> bytes:
    """Decode the #xx escapes in a name."""
    return re.sub(rb"#([0-9A-Fa-f]{2})", lambda code: bytes.fromhex(code[1].decode()), name) if b"#" in name else name


def find_comments(data: bytes) -> list[bytes]:
    """List the comments in a content stream. A % inside a string starts none."""
    return [comment for comment in _COMMENT.findall(data) if comment]


def format_numbers(*values: float) -> bytes:
    """Format numbers as operands, with the space that an operator needs after them."""
    return b"".join([(b"%.8f" % value).rstrip(b"0").rstrip(b".") + b" " for value in values])


def hexadecimal(data: bytes) -> bytes:
    """Format bytes as a hexadecimal string token."""
    return b"<%b>" % data.hex().encode()
