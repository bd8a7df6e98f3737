"""Works out where in its own file a link or a bookmark leads."""

from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import pikepdf
from pikepdf import Array, Dictionary, Name, String

from pdfjob_documents.pdf import values
from pdfjob_documents.pdf.values import Value, get

#: Each way to show a page, and how many numbers it takes.
_VIEWS = {"/XYZ": 3, "/Fit": 0, "/FitH": 1, "/FitV": 1, "/FitR": 4, "/FitB": 0, "/FitBH": 1, "/FitBV": 1}
#: No page is larger than this, in points. A greater number is no position, and could be anything.
_FARTHEST = 14_400
#: So many nodes and names of a name tree are read.
_MOST_NAMES = 500_000


class Destination(NamedTuple):
    page: int
    """Its index in the source."""
    view: list[Value]


class Destinations:
    """Resolves the destinations of one source. Their names are not kept, since a name can hold anything."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._root, self._count = pdf.Root, len(pdf.pages)
        self._indices = {page.obj.objgen: index for index, page in enumerate(pdf.pages)}

    def find_page(self, page: Value) -> int | None:
        """Return the index of a page object, or None if it is no page of this file."""
        return self._indices.get(page.objgen) if isinstance(page, Dictionary) else None

    def resolve(self, holder: Value, on_page: int | None = None) -> Destination | None:
        """Resolve a link annotation or an outline item. Return None if it leads out of the file, or nowhere."""
        action = values.name(get(holder, "/A", "/S"))
        if action == "/Named":
            steps = {} if on_page is None else {"/NextPage": on_page + 1, "/PrevPage": on_page - 1}
            index = (steps | {"/FirstPage": 0, "/LastPage": self._count - 1}).get(values.name(get(holder, "/A", "/N")))
            return Destination(index, [Name.Fit]) if index is not None and 0 <= index < self._count else None
        stated = get(holder, "/A", "/D") if action == "/GoTo" else get(holder, "/Dest")
        if isinstance(stated, Name | String):
            stated = self._named.get(bytes(stated)[1:] if isinstance(stated, Name) else bytes(stated))
        page, kind, *numbers = (
            *values.items(get(stated, "/D") if isinstance(stated, Dictionary) else stated),
            None,
            None,
        )
        # Some producers give a page's index, as for another file, and viewers follow it.
        index = page if type(page) is int and 0 <= page < self._count else self.find_page(page)
        if index is None:
            return None
        view = values.name(kind) if values.name(kind) in _VIEWS else "/Fit"
        places = [_round_position(number) for number in [*numbers, None, None][: _VIEWS[view]]]
        return Destination(index, [Name(view), *places])

    @cached_property
    def _named(self) -> dict[bytes, Value]:
        """The destinations by name, from the catalog's dictionary and from the name tree, in whatever order it is."""
        listed = values.entries(get(self._root, "/Dests"))
        named = {key[1:].encode("utf-8", "surrogateescape"): value for key, value in listed}
        pending, seen, room = [get(self._root, "/Names", "/Dests")], set[object](), _MOST_NAMES
        while pending and room > 0:
            node = pending.pop()
            if not isinstance(node, Dictionary) or (node.is_indirect and node.objgen in seen):
                continue
            seen.add(node.objgen)
            kids, names = values.items(get(node, "/Kids")), values.items(get(node, "/Names"))
            pending += kids
            room -= len(kids) + len(names)
            pairs = zip(names[::2], names[1::2], strict=False)
            named.update((bytes(key), value) for key, value in pairs if isinstance(key, String))
        return named


def write_destination(destination: Destination, pages: list[Value]) -> Value:
    """Write an explicit destination. `pages` are the source's pages in the result."""
    return Array([pages[destination.page], *destination.view])


def _round_position(number: Value) -> float | None:
    return round(float(number), 2) if isinstance(number, int | Decimal) and abs(float(number)) <= _FARTHEST else None
