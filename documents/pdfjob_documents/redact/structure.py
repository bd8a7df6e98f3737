"""Writes the result's structure tree, with the ParentTree by which viewers find each piece of content's element."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pikepdf
from pikepdf import Array, Dictionary, Name, String

from pdfjob_documents.pdf import values
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact.links import Link
from pdfjob_documents.redact.tags import Content, Element

#: A screen reader reads the alternative text of these, and not what is in them.
_PICTURES = ("/Figure", "/Formula")
_GROUPS = ("/Document", "/Part", "/Art", "/Sect", "/Div")


@dataclass
class TreeWriter:
    """Writes one tree, source by source."""

    target: pikepdf.Pdf
    may_stay: Callable[[str], bool]

    def __post_init__(self) -> None:
        self._root = self.target.make_indirect(Dictionary(Type=Name.StructTreeRoot))
        self._root.K = self.target.make_indirect(Dictionary(Type=Name.StructElem, S=Name.Document, P=self._root, K=[]))
        #: By its key in the ParentTree: a link's element, or a stream's elements by MCID.
        self._parents: list[Value | dict[int, Value]] = []
        self._written: dict[Element, Value] = {}

    def add(self, elements: Sequence[Element], pages: Sequence[Value]) -> None:
        """Add the elements of one source. `pages` are its pages in the result."""
        for element in elements:
            self._root.K.K.append(self._write(element, self._root.K, pages))

    def finish(self) -> None:
        headers = dict.fromkeys(header for element in self._written for header in element.headers)
        names = {header: String(f"h{number:06}") for number, header in enumerate(headers)}
        for element, written in self._written.items():
            self._write_attributes(element, written, [names[header] for header in element.headers])
            if element in names:
                written.ID = names[element]
        if names:
            listed = [item for header, name in names.items() for item in (name, self._written[header])]
            self._root.IDTree = self.target.make_indirect(Dictionary(Names=listed))
        numbers = []
        for key, held in enumerate(self._parents):
            is_stream = isinstance(held, dict)
            numbers += [key, Array([held.get(mcid) for mcid in range(max(held) + 1)]) if is_stream else held]
        self._root.ParentTree = self.target.make_indirect(Dictionary(Nums=numbers))
        self._root.ParentTreeNextKey = len(self._parents)
        self.target.Root.StructTreeRoot, self.target.Root.MarkInfo = self._root, Dictionary(Marked=True)

    def _write(self, element: Element, parent: Value, pages: Sequence[Value]) -> Value:
        written = self.target.make_indirect(Dictionary(Type=Name.StructElem, S=Name(element.role), P=parent))
        self._written[element] = written
        first = next((kid.page for kid in element.kids if not isinstance(kid, Element)), None)
        if first is not None:
            written.Pg = pages[first]
        if element.language:
            written.Lang = String(element.language)
        for key, text in element.texts.items():
            if key != "/Summary" and self.may_stay(text):
                written[key] = String(text)
        kids = []
        for kid in element.kids:
            if isinstance(kid, Element):
                kids.append(self._write(kid, written, pages))
            elif isinstance(kid, Link):
                kid.written.StructParent = len(self._parents)
                self._parents.append(written)
                kids.append(Dictionary(Type=Name.OBJR, Obj=kid.written, Pg=pages[kid.page]))
            else:
                kids.append(self._claim(kid, written, pages[kid.page], kid.page == first))
        written.K = kids
        return written

    def _claim(self, content: Content, element: Value, page: Value, is_own_page: bool) -> Value:
        """Enter an element as the parent of some content, and return the kid that stands for that content."""
        if "/StructParents" not in content.stream:
            content.stream.StructParents = len(self._parents)
            self._parents.append({})
        self._parents[content.stream.StructParents].setdefault(content.mcid, element)
        page.Tabs = Name.S
        if content.stream.objgen != page.objgen:
            return Dictionary(Type=Name.MCR, MCID=content.mcid, Pg=page, Stm=content.stream)
        return content.mcid if is_own_page else Dictionary(Type=Name.MCR, MCID=content.mcid, Pg=page)

    def _write_attributes(self, element: Element, written: Value, headers: list[Value]) -> None:
        owned = {owner: dict(entries) for owner, entries in element.attributes.items()}
        if headers:
            owned.setdefault("/Table", {})["/Headers"] = Array(headers)
        if (summary := element.texts.get("/Summary")) and self.may_stay(summary):
            owned.setdefault("/Table", {})["/Summary"] = String(summary)
        if owned:
            written.A = [Dictionary({"/O": Name(owner), **entries}) for owner, entries in sorted(owned.items())]


def tag_addition(pdf: pikepdf.Pdf, page: Value, content: bytes) -> bytes:
    """Tag content that is added to a page of a finished result, so that it is read after the rest of that page.

    Return it between the operators that mark it, or as it is if the result has no tags.
    """
    root = get(pdf.Root, "/StructTreeRoot")
    if root is None or "/StructParents" not in page:
        return content
    parents = root.ParentTree.Nums[2 * page.StructParents + 1]
    mcid, parent = len(parents), parents[-1]
    while values.name(get(parent, "/S")) in _PICTURES:
        parent = parent.P
    role = Name.P if values.name(get(parent, "/S")) in _GROUPS else Name.Span
    element = pdf.make_indirect(Dictionary(Type=Name.StructElem, S=role, P=parent, Pg=page, K=[mcid]))
    parent.K.append(element)
    parents.append(element)
    return b"%b<</MCID %d>>BDC\n%b\nEMC\n" % (role.unparse(), mcid, content)
