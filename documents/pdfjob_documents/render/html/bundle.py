"""Makes a filled template one page that needs nothing else, so that no renderer has anything to fetch or to run.

The template's files go in as `data:` URIs, and any other reference is refused. The page is written anew from the tree
that was checked, without comments.
"""

import base64
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tinycss2
import tinyhtml5
from tinycss2 import ast

from pdfjob.resources.profile import paper
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.render.direction import is_right_to_left
from pdfjob_documents.render.faults import TemplateFault
from pdfjob_documents.render.font_choice import FAMILY
from pdfjob_documents.render.template import Files, read_sources

MAX_CHARACTERS = 64 * 2**20

_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
_PREFIXES = {f"{{{_XLINK}}}": "xlink:", "{http://www.w3.org/XML/1998/namespace}": "xml:"}
_NAMESPACES = ("", f"{{{_SVG}", "{http://www.w3.org/1998/Math/MathML")
_TYPES = {"png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp"}
_TYPES |= {suffix: f"font/{suffix}" for suffix in ("ttf", "otf", "woff", "woff2")}
_REFUSED = re.compile(
    "script|noscript|i?frame|frameset|noframes|object|embed|noembed|applet|base|audio|video|xmp|plaintext"
    "|foreignobject|animate|set"
)
_ADDRESSES = ("src", "href", "xlink:href", "background")
_KEPT = re.compile(
    r"(?!on|xmlns|xml:base|rel$|.*srcset|ping|manifest|.*action$|http-equiv|charset)(xlink:|xml:)?[a-z][-\w]*",
    re.IGNORECASE | re.ASCII,
)
_STYLES = re.compile("style|fill|stroke|filter|mask|clip-path|cursor|marker(-.*)?")
_LINK = re.compile("#|https?://|mailto:|tel:", re.IGNORECASE)
_FETCHING = re.compile("(-.*-)?(src|image|image-set|prince-.*)")
_PARAGRAPHS = {
    "p",
    "div",
    "td",
    "th",
    "li",
    "dd",
    "dt",
    "pre",
    "blockquote",
    "caption",
    *(f"h{n}" for n in range(1, 7)),
}
_BLOCKS = {*_PARAGRAPHS, "table", "ul", "ol", "dl", "section", "article", "header", "footer", "main"}
_POLICY = "default-src 'none'; img-src data:; font-src data:; style-src data: 'unsafe-inline'"


@dataclass(frozen=True)
class BundledPage:
    html: str = field(repr=False)
    root: Element = field(repr=False)
    styles: list[str] = field(repr=False)
    """Every style sheet, whether written in place, linked or imported."""


def bundle(html: str, files: Files, profile: str) -> BundledPage:
    bundler = _Bundler(files)
    try:
        root = tinyhtml5.parse(html, namespace_html_elements=False)
        bundler.element(root)
        defaults = Element("style")
        defaults.text = (
            f'@page {{size: {paper(profile)}}} html {{font-family: "{FAMILY}", sans-serif; overflow-wrap: break-word}}'
        )
        policy = Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
        root[0][:0] = [Element("meta", charset="utf-8"), policy, defaults]
        return BundledPage(
            "<!DOCTYPE html>" + ElementTree.tostring(root, "unicode", method="html"), root, bundler.styles
        )
    except RecursionError:
        raise _refused("its elements nest too deeply, or its files include each other") from None


def _refused(cause: str) -> Problem:
    return Problem(Reason.INVALID_TEMPLATE, cause=cause)


class _Bundler:
    def __init__(self, files: Files) -> None:
        self._files, self._sources = files, read_sources(files)
        #: Only what the author wrote may be quoted, or trusted as a picture.
        self._written = [
            *self._sources.values(),
            *(files[name].decode("latin-1") for name in files if name.lower().endswith(".svg")),
        ]
        self._uris: dict[str, str] = {}
        self._room = MAX_CHARACTERS
        self.styles: list[str] = []

    def element(self, element: Element) -> None:
        tag = element.tag = element.tag.rpartition("}")[2]
        given, element.attrib = element.attrib, {}
        if _REFUSED.fullmatch(tag.lower()):
            raise _refused(f"<{tag.lower()}> is not allowed")
        if tag == "link" and given.get("rel", "").strip().lower() != "stylesheet":
            given = {}  # An icon, a prefetch or an attachment.
        for name, value in given.items():
            for namespace, prefix in _PREFIXES.items():
                name = name.replace(namespace, prefix)
            if _KEPT.fullmatch(name):
                element.set(name, self._attribute(tag, name.lower(), value))
        if tag == "link" and given:
            element.set("rel", "stylesheet")
        if tag == "style":
            element.text, element[:] = self._sheet("".join(element.itertext())), []
        self._children(element)
        # WeasyPrint orders each line by itself, so an isolate alone would not reach the second line of a paragraph.
        is_open = tag in _PARAGRAPHS and element.get("dir", "auto") == "auto"
        if (
            is_open
            and not any(each.tag in _BLOCKS for each in element)
            and is_right_to_left("".join(element.itertext()))
        ):
            element.set("dir", "rtl")

    def _children(self, element: Element) -> None:
        kept: list[Element] = []
        for child in element:
            if isinstance(child.tag, str) and child.tag.rpartition("}")[0] in _NAMESPACES:
                self.element(child)
                kept.append(child)
            elif kept:
                kept[-1].tail = (kept[-1].tail or "") + (child.tail or "")
            else:
                element.text = (element.text or "") + (child.tail or "")
        element[:] = kept

    def _attribute(self, tag: str, name: str, value: str) -> str:
        if name.endswith("href") and tag in ("a", "area"):
            if not _LINK.match(value.strip()):
                raise _refused("a link must start with https://, http://, mailto:, tel: or #")
            return value.strip()
        if name in _ADDRESSES:
            return self._inlined(value)
        return self._css(value) if _STYLES.fullmatch(name) else value

    def _sheet(self, css: str) -> str:
        sheet = self._css(css)
        self.styles.append(sheet)
        return sheet

    def _css(self, css: str) -> str:
        text: str = tinycss2.serialize(self._tokens(tinycss2.parse_component_value_list(css, skip_comments=True)))
        return text.replace("<", "\\3c ")  # Nothing may end the element that holds it.

    def _tokens(self, tokens: list[Any]) -> list[Any]:
        result: list[Any] = []
        keyword = ""
        for token in tokens:
            if (address := _address(token, keyword)) is not None and keyword != "namespace":
                token = tinycss2.parse_one_component_value(f'url("{self._inlined(address)}")')
            elif isinstance(token, ast.FunctionBlock):
                words = [each.lower_value for each in token.arguments if each.type == "ident"]
                if _FETCHING.fullmatch(token.lower_name) or (token.lower_name == "attr" and "url" in words[1:]):
                    raise _refused("its CSS may name a file only by url() or @import")
                token.arguments = self._tokens(token.arguments)
            elif token.type.endswith("block"):
                token.content = self._tokens(token.content)
            elif token.type == "error":
                raise _refused("its CSS has an unmatched bracket or quote, or a url() that needs quotes")
            if token.type == "at-keyword" or token == ";" or token.type == "{} block":
                keyword = token.lower_value if token.type == "at-keyword" else ""
            result.append(token)
        return result

    def _inlined(self, address: str) -> str:
        if address not in self._uris:
            self._uris[address] = self._uri(address.strip())
        self._room -= len(self._uris[address])
        if self._room < 0:
            raise _refused(f"its files come to over {MAX_CHARACTERS} characters, counted each time they are used")
        return self._uris[address]

    def _uri(self, address: str) -> str:
        if re.fullmatch(r"#[-\w.:]+", address):
            return address
        is_written = any(address in text for text in self._written)
        if is_written and re.fullmatch(r"data:(image/(png|jpeg|gif|webp)|font/\w+);base64,[\w+/=\s]+", address):
            return "".join(address.split())
        name = unquote(re.split("[?#]", address)[0]).removeprefix("./")
        if name not in self._files:
            named = address[:80] if is_written and address else "an address from the data"
            cause = "it refers to {}, which is none of its files"
            raise TemplateFault(cause.format(named), cause.format(address or "an empty address"))
        suffix = name.rpartition(".")[2].lower()
        if name.endswith(".css"):
            kind, content = "text/css;charset=utf-8", self._sheet(self._sources[name]).encode()
        elif suffix == "svg":
            kind, content = "image/svg+xml", self._drawing(name)
        elif suffix in _TYPES:
            kind, content = _TYPES[suffix], self._files[name]
        else:
            raise _refused(f"{name} is no style sheet, picture or font")
        fragment = re.search(r"#[-\w.:]+$", address) if suffix == "svg" else None
        return f"data:{kind};base64,{base64.b64encode(content).decode()}{fragment[0] if fragment else ''}"

    def _drawing(self, name: str) -> bytes:
        try:
            root = ElementTree.fromstring(self._files[name])
        except (ElementTree.ParseError, LookupError, ValueError):
            raise _refused(f"{name} is not well-formed SVG") from None
        styles, self.styles = self.styles, []  # A drawing's style sheets are its own.
        self.element(root)
        self.styles = styles
        root.attrib |= {"xmlns": _SVG, "xmlns:xlink": _XLINK}
        return ElementTree.tostring(root, "unicode").encode()


def _address(token: Any, keyword: str) -> str | None:
    """Return what a CSS token refers to, in the prelude of the at-rule `keyword` if there is one."""
    if token.type == "url" or (token.type == "string" and keyword == "import"):
        return str(token.value)
    if token.type == "function" and token.lower_name == "url":
        return next((str(each.value) for each in token.arguments if each.type == "string"), "")
    return None
