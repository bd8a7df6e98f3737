"""What a page says, and which of its words a PDF lacks."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2

from pdfjob_documents.pdf import pdfium
from pdfjob_documents.render.html.bundle import BundledPage

_UNSHOWN = {"head", "style", "template", "svg", "math", "select", "textarea", "datalist", "rp", "details", "dialog"}
_INLINE = {"a", "b", "code", "em", "i", "mark", "s", "small", "span", "strong", "sub", "sup", "u"}
_WORDED = re.compile("href|title|alt|content|value|placeholder|(aria|data)-.*")
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*(hidden|collapse)", re.IGNORECASE)
#: Scripts without spaces may break anywhere, so each of their characters is a word. A number keeps its marks.
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\ud7ff]|[^\W_\u0e00-\u0eff\u2e80-\ud7ff]+(?:[.,]\d+)*")
_APART = "\n;;\n"


def _hiding_selectors(rules: list[Any]) -> Iterator[Any]:
    for rule in rules:
        if rule.type == "at-rule" and rule.lower_at_keyword in ("media", "supports", "layer") and rule.content:
            if tinycss2.serialize(rule.prelude).strip().lower() != "screen":
                yield from _hiding_selectors(tinycss2.parse_rule_list(rule.content))
        elif rule.type == "qualified-rule" and _HIDING.search(tinycss2.serialize(rule.content)):
            with suppress(cssselect2.SelectorError):
                yield from (each for each in cssselect2.compile_selector_list(rule.prelude) if not each.pseudo_element)


def _texts(element: Element, hidden: set[Element]) -> Iterator[str]:
    if element not in hidden:
        edge = " " if element.tag in _INLINE else _APART
        yield edge + (element.text or "")
        for child in element:
            yield from _texts(child, hidden)
            yield child.tail or ""
        yield edge


def extract_sent(page: BundledPage) -> str:
    """Extract all of the page's text, shown or not, and its attributes that hold words or a link."""
    attributes = (value for each in page.root.iter() for name, value in each.items() if _WORDED.fullmatch(name))
    texts = "".join(_texts(page.root, set(page.root.iter("style"))))
    return _APART.join([texts, *(unquote(value) for value in attributes if not value.startswith("data:"))])


def extract_shown(page: BundledPage) -> str:
    """Extract the text that any renderer must print. What some rule may hide is left out."""
    selectors = [each for sheet in page.styles for each in _hiding_selectors(tinycss2.parse_stylesheet(sheet))]
    hidden = {
        node.etree_element
        for node in cssselect2.ElementWrapper.from_html_root(page.root).iter_subtree()
        if node.local_name in _UNSHOWN
        or "hidden" in node.etree_element.attrib
        or _HIDING.search(node.etree_element.get("style", ""))
        or any(selector.test(node) for selector in selectors)
    }
    return "".join(_texts(page.root, hidden))


def extract_printed(pdf: bytes) -> str:
    """Extract the text within the edges of a PDF's pages."""
    texts = []
    with pdfium.open_document(pdf) as document:
        for page in document:
            with closing(page), closing(page.get_textpage()) as characters:
                texts.append(characters.get_text_bounded())
    return "\n".join(texts)


def split_words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).replace("\xad", "").upper().casefold())


def count_missing(expected: str, found: str) -> int:
    """Count how many words were lost, in whatever order the rest stands.

    Hyphenation, letter spacing and inline elements cut words elsewhere than the source does. So a word also counts as
    found if it can be read in the pieces that match no expected word.
    """
    wanted, pieces = Counter(split_words(expected)), split_words(found)
    present = Counter(pieces)
    surplus = present - wanted
    loose = "".join(piece for piece in pieces if piece in surplus)
    return sum(max(0, count - loose.count(word)) for word, count in (wanted - present).items())
