"""Keeps the bookmarks that lead only to pages with no edit.

A title can repeat what was found by its position alone, which no search of the title would find. A bookmark stands for
all that is under it, so it goes if any of that leads to an edited page. The children that may stay then move up.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import pikepdf
from pikepdf import Dictionary, Name, String

from pdfjob_documents.pdf import limits, values
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact.destinations import Destinations, write_destination
from pdfjob_documents.redact.screen import read_text

#: An outline with more items than this is dropped. It is twenty for each of a thousand pages.
_MOST_ITEMS = 20_000


class Bookmark(NamedTuple):
    title: str
    destination: Value
    children: list["Bookmark"]
    is_open: bool


class _TooLargeError(Exception):
    pass


def read_bookmarks(
    pdf: pikepdf.Pdf, destinations: Destinations, pages: list[Value], edited: Collection[int]
) -> list[Bookmark]:
    """Read the bookmarks that may stay. `pages` are the source's pages in the result, and `edited` indices of them."""
    seen: set[object] = set()

    def read_children(parent: Value, depth: int) -> tuple[list[Bookmark], bool]:
        """Return those that stay, and whether any leads to an edited page."""
        kept, is_any_edited, item = list[Bookmark](), False, get(parent, "/First")
        while isinstance(item, Dictionary) and item.is_indirect and item.objgen not in seen:
            seen.add(item.objgen)
            if len(seen) > _MOST_ITEMS or depth > limits.NESTING:
                raise _TooLargeError
            children, is_edited = read_children(item, depth + 1)
            place, title = destinations.resolve(item), read_text(get(item, "/Title"))
            is_edited |= place is not None and place.page in edited
            if title and not is_edited and (place or children):
                is_open = values.number(get(item, "/Count")) > 0
                kept.append(Bookmark(title, place and write_destination(place, pages), children, is_open))
            else:
                kept += children
            is_any_edited |= is_edited
            item = get(item, "/Next")
        return kept, is_any_edited

    try:
        return read_children(get(pdf.Root, "/Outlines"), 0)[0]
    except _TooLargeError:
        return []


def write_bookmarks(target: pikepdf.Pdf, bookmarks: Sequence[Bookmark], may_stay: Callable[[str], bool]) -> None:
    """Give the result an outline of the bookmarks whose titles may stay."""
    if kept := _screen(bookmarks, may_stay):
        target.Root.Outlines = root = target.make_indirect(Dictionary(Type=Name.Outlines))
        root.Count = _write_children(target, root, kept)


def _screen(bookmarks: Sequence[Bookmark], may_stay: Callable[[str], bool]) -> list[Bookmark]:
    kept = []
    for bookmark in bookmarks:
        children = _screen(bookmark.children, may_stay)
        is_kept = (children or bookmark.destination is not None) and may_stay(bookmark.title)
        kept += [bookmark._replace(children=children)] if is_kept else children
    return kept


def _write_children(target: pikepdf.Pdf, parent: Value, bookmarks: Sequence[Bookmark]) -> int:
    """Write the items under a parent, and count those that show when it is open."""
    items, shown = [], len(bookmarks)
    for title, destination, children, is_open in bookmarks:
        items.append(item := target.make_indirect(Dictionary(Title=String(title), Parent=parent)))
        if destination is not None:
            item.Dest = destination
        if children:
            count = _write_children(target, item, children)
            item.Count = count if is_open else -count
            shown += count if is_open else 0
    for one, other in pairwise(items):
        one.Next, other.Prev = other, one
    parent.First, parent.Last = items[0], items[-1]
    return shown
