"""Writes the marks by which a source's structure tree refers to its content, and its replacement text."""

import re

import pikepdf
from pikepdf import Dictionary, Stream

from pdfjob_documents.pdf import syntax
from pdfjob_documents.pdf.page_content import DROPPED, ContentStream, PageContent
from pdfjob_documents.pdf.syntax import Operator
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact import tags

#: The new MCID of each marked piece of a stream: by None and its old MCID, or by an annotation's appearance and None.
Mcids = dict[tuple[object, int | None], int]

_MCID = re.compile(rb"/MCID\s+(\d{1,9})\b")
_LANGUAGE = re.compile(rb"/Lang\s*(%b)" % syntax.STRING, re.DOTALL)
#: A ligature or a syllable has at most this many characters, and is drawn with at most as many glyphs.
_CLUSTER = 4


def drop_replacements(content: PageContent) -> None:
    """Drop an edited page's ActualText. That of one ligature or syllable stays: only it tells what its glyphs say."""
    for replacement in content.replacements:
        runs = content.runs[replacement.first_run : replacement.last_run]
        count, text = sum(run.piece.last - run.piece.first for run in runs), replacement.text
        is_spelling = not text.isascii() or len(text) == 1 or (count == 1 and text.isalpha())
        if not is_spelling or max(count, len(text)) > _CLUSTER:
            replacement.drop()


def restore_marks(content_stream: ContentStream, operators: list[Operator], root: Value) -> Mcids:
    """Put back into `operators` the marks of tagged content, of artifacts and of languages, and no other property.

    The new MCIDs count from 0, since a number can hold anything too.
    """
    renumbered: Mcids = {}
    for start, end, operands in sorted(content_stream.marked):
        names = syntax.names(operands) or [b"/Span"]
        mcid, language = _read_properties(content_stream, operands, names)
        entries = b"/Lang(%b)" % language.encode() if language else b""
        if mcid is not None and (None, mcid) not in renumbered:
            entries += b"/MCID %d" % renumbered.setdefault((None, mcid), len(renumbered))
        if names[0] == b"/Artifact" and mcid is None:
            operators[start], operators[end] = (b"/Artifact ", b"BMC"), (b"", b"EMC")
        elif entries:
            if operators[start] != DROPPED:  # Its ActualText has stayed.
                tag, entries = "/Span", entries + operators[start][0].removeprefix(b"/Span<<").removesuffix(b">>")
            else:
                tag = tags.resolve_role(root, _parse_name(names[0]))
            operators[start], operators[end] = (b"%b<<%b>>" % (tag.encode(), entries), b"BDC"), (b"", b"EMC")
    # An annotation was tagged as an object. Its appearance is now content, after the page's own.
    for index, use in content_stream.uses.items():
        form = use.value
        if isinstance(form, ContentStream) and _is_appearance(content_stream, use.name):
            mcid = len(renumbered)
            key = form.source.objgen, None
            renumbered[(index, None) if key in renumbered else key] = mcid  # Check boxes share their appearances.
            operators[index] = b"/P<</MCID %d>>BDC\n%bDo " % (mcid, operators[index][0]), b"EMC"
    return renumbered


def _is_appearance(user: ContentStream, name: bytes) -> bool:
    """Tell whether a form was put on a page by the reader, which gives it a name that the page's resources lack."""
    return name == b"/A" and not isinstance(user.source, Stream) and get(user.resources, "/XObject", "/A") is None


def _parse_name(spelling: bytes) -> Value:
    return pikepdf.Name(spelling.decode()) if re.fullmatch(rb"/[-\w]+", spelling) else None


def _read_properties(content_stream: ContentStream, operands: bytes, names: list[bytes]) -> tuple[int | None, str]:
    """Read a mark's MCID and language, from its operands or from the resource that they name."""
    if b"<<" in operands:
        stated, language = _MCID.search(operands), _LANGUAGE.search(operands)
        spelt = pikepdf.String(syntax.string(language[1])) if language else None
        return int(stated[1]) if stated else None, tags.read_language(spelt)
    name = syntax.unescaped_name(names[-1]).decode("utf-8", "surrogateescape")
    properties = get(content_stream.resources, "/Properties", name) if len(names) == 2 else Dictionary()
    mcid = get(properties, "/MCID")
    return mcid if type(mcid) is int else None, tags.read_language(get(properties, "/Lang"))
