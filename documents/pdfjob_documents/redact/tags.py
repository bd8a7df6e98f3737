"""Reads a source's structure tree, keeping only what is known to hold no text of its own.

Custom roles become the standard ones that they map to, classes become attributes, and IDs become numbers: each of
their names could hold anything. Alternative text stays only on an element that leads to no edited page.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pikepdf import Array, Dictionary, Name, Stream, String

from pdfjob_documents.pdf import values
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact.destinations import Destinations
from pdfjob_documents.redact.links import Link
from pdfjob_documents.redact.screen import read_text

_STANDARD = """Document Part Art Sect Div BlockQuote Caption TOC TOCI Index NonStruct Private P H H1 H2 H3 H4 H5 H6 L LI
    Lbl LBody Table TR TH TD THead TBody TFoot Span Quote Note Reference BibEntry Code Link Annot Ruby RB RT RP Warichu
    WT WP Figure Formula Form"""
#: The roles of PDF 1.7, which a result is, and the nearest of them for each that PDF 2.0 added.
_ROLES = {f"/{role}": f"/{role}" for role in _STANDARD.split()} | {
    "/DocumentFragment": "/Div",
    "/Aside": "/Div",
    "/Title": "/P",
    "/FENote": "/Note",
    "/Artifact": "/Private",
    **dict.fromkeys(("/Sub", "/Em", "/Strong"), "/Span"),
    **dict.fromkeys(("/H7", "/H8", "/H9"), "/H6"),
}
#: The attributes whose value is one of a few names: their owner, and those names.
_CHOICES = {
    "/Scope": ("/Table", "/Row /Column /Both"),
    "/ListNumbering": ("/List", "/None /Disc /Circle /Square /Decimal /UpperRoman /LowerRoman /UpperAlpha /LowerAlpha"),
    "/Placement": ("/Layout", "/Block /Inline /Before /Start /End"),
    "/WritingMode": ("/Layout", "/LrTb /RlTb /TbRl"),
    "/TextAlign": ("/Layout", "/Start /Center /End /Justify"),
}
#: A language, perhaps with its script and its region. What may follow them is free text.
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-(?:Latn|Cyrl|Arab|Hans|Hant))?(?:-(?:[a-z]{2}|\d{3}))?(?=-|\Z)", re.IGNORECASE)
#: A tree with more nodes or levels than these is dropped. A page of tables has about a thousand nodes.
_MOST_NODES, _MOST_LEVELS = 300_000, 100
#: No table has a cell that spans more rows or columns than this.
_WIDEST_SPAN = 1000


class Content(NamedTuple):
    """A marked-content sequence of the result."""

    page: int
    """Its index in the source."""
    stream: Value
    """The written page or form that holds it."""
    mcid: int


@dataclass(eq=False)
class Element:
    role: str
    kids: list["Element | Content | Link"] = field(default_factory=list)
    language: str = ""
    attributes: dict[str, dict[str, Value]] = field(default_factory=dict)
    """By their owner."""
    texts: dict[str, str] = field(default_factory=dict)
    """Alternative texts by their key, which are yet to be screened."""
    headers: list["Element"] = field(default_factory=list)


class BrokenTreeError(Exception):
    """A structure tree is too large or too deep to keep."""


def read_language(value: Value) -> str:
    found = _LANGUAGE.match(read_text(value).replace("_", "-"))
    return found[0] if found else ""


def resolve_role(root: Value, role: Value) -> str:
    """Follow the role map to a standard role. One that leads to none has no meaning."""
    for _ in range(_MOST_LEVELS):
        if not isinstance(role, Name):
            break
        if values.name(role) in _ROLES:
            return _ROLES[values.name(role)]
        mapped = get(root, "/RoleMap")
        role = mapped.get(role) if isinstance(mapped, Dictionary) else None
    return "/NonStruct"


@dataclass
class TreeReader:
    root: Value
    destinations: Destinations
    contents: dict[tuple[int, object, int | None], Content]
    """By page, the source's form if any, and MCID; with None for an annotation's whole appearance. Those that an
    element claims are taken out."""
    links: Mapping[object, Link]
    edited: Collection[int]

    def __post_init__(self) -> None:
        self._seen: set[object] = set()
        self._room = _MOST_NODES
        self._by_id: dict[bytes, Element] = {}
        self._headers: list[tuple[Element, list[bytes]]] = []

    def read(self) -> list[Element]:
        """Read the elements at the top of the tree."""
        kids, _ = self._read_kids(self.root, None, 0)
        for element, names in self._headers:
            element.headers = [self._by_id[name] for name in names if name in self._by_id]
        return [kid for kid in kids if isinstance(kid, Element)]

    def _list(self, value: Value) -> list[Value]:
        """List an array's items, and count them against the limit, since many elements may share one array."""
        items = values.items(value)
        self._room -= len(items)
        if self._room < 0:
            raise BrokenTreeError
        return items

    def _read_kids(self, node: Value, page: int | None, depth: int) -> tuple[list[Element | Content | Link], set[int]]:
        """Read a node's kids, and find the pages that they lead to."""
        if depth > _MOST_LEVELS:
            raise BrokenTreeError
        kids: list[Element | Content | Link | None] = []
        pages: set[int | None] = set()
        for kid in self._list(get(node, "/K")):
            own = page if get(kid, "/Pg") is None else self.destinations.find_page(kid.Pg)
            if get(kid, "/S") is not None:
                if not kid.is_indirect or kid.objgen not in self._seen:
                    self._seen.add(kid.objgen)
                    element, its_pages = self._read_element(kid, own, depth + 1)
                    kids.append(element)
                    pages |= its_pages
                continue
            pages.add(own)
            annotation = get(kid, "/Obj")
            if isinstance(annotation, Dictionary) and (link := self.links.get(values.identity(annotation))):
                kids.append(link)
                pages |= {link.page, link.destination.page}
            elif own is not None and depth:
                kids += (self.contents.pop((own, *key), None) for key in _identify_content(kid))
        return [kid for kid in kids if kid is not None], {each for each in pages if each is not None}

    def _read_element(self, node: Value, page: int | None, depth: int) -> tuple[Element, set[int]]:
        kids, pages = self._read_kids(node, page, depth)
        if get(node, "/Pg") is not None and page is not None:
            pages.add(page)
        element = Element(resolve_role(self.root, node.S), kids, read_language(get(node, "/Lang")))
        stated = {key: value for each in self._list_attributes(node) for key, value in values.entries(each)}
        element.attributes = _keep_attributes(stated)
        if isinstance(name := get(node, "/ID"), String):
            self._by_id[bytes(name)] = element
        if names := [bytes(name) for name in self._list(stated.get("/Headers")) if isinstance(name, String)]:
            self._headers.append((element, names))
        if pages and pages.isdisjoint(self.edited):
            texts = {key: get(node, key) for key in ("/Alt", "/ActualText", "/E", "/T")}
            texts["/Summary"] = stated.get("/Summary")
            element.texts = {key: text for key, value in texts.items() if (text := read_text(value))}
        return element, pages

    def _list_attributes(self, node: Value) -> list[Value]:
        """List an element's attribute objects: those of its classes, and then its own, which override them."""
        classes = get(self.root, "/ClassMap")
        names = [name for name in self._list(get(node, "/C")) if isinstance(name, Name)]
        listed = [classes.get(name) for name in names] if isinstance(classes, Dictionary) else []
        found = [each for some in (*listed, get(node, "/A")) for each in self._list(some)]
        self._room -= sum(len(each) for each in found if isinstance(each, Dictionary)) // 10
        return found


def _identify_content(kid: Value) -> Iterator[tuple[object, int | None]]:
    """Yield the form and the MCID that a kid may stand for. An annotation has become one of its appearances."""
    if type(mcid := get(kid, "/MCID") if isinstance(kid, Dictionary) else kid) is int:
        form = get(kid, "/Stm")
        yield form.objgen if isinstance(form, Stream) else None, mcid
    normal = get(kid, "/Obj", "/AP", "/N")
    for form in [normal] if isinstance(normal, Stream) else [form for _, form in values.entries(normal)]:
        if isinstance(form, Stream):
            yield form.objgen, None


def _keep_attributes(stated: Mapping[str, Value]) -> dict[str, dict[str, Value]]:
    kept: dict[str, dict[str, Value]] = {}
    for key, value in stated.items():
        if key in _CHOICES and values.name(value) in _CHOICES[key][1].split():
            kept.setdefault(_CHOICES[key][0], {})[key] = Name(values.name(value))
        elif key in ("/RowSpan", "/ColSpan") and 1 <= values.number(value) <= _WIDEST_SPAN:
            kept.setdefault("/Table", {})[key] = int(value)
        elif key == "/BBox" and (box := values.rectangle(value)):
            kept.setdefault("/Layout", {})[key] = Array([round(edge, 1) for edge in box])
    return kept
