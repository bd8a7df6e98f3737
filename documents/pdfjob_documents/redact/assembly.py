"""Finishes a result with what spans its pages and sources: fonts, bookmarks and the structure tree.

They are written last, when all that the job removes is known.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import pikepdf
from pikepdf import String

from pdfjob_documents.locate.finder import Finder
from pdfjob_documents.pdf import images, limits
from pdfjob_documents.pdf.geometry import apply
from pdfjob_documents.pdf.values import Value
from pdfjob_documents.redact import bookmarks, subsetting
from pdfjob_documents.redact.bookmarks import Bookmark
from pdfjob_documents.redact.erase import Changes
from pdfjob_documents.redact.screen import Screen
from pdfjob_documents.redact.structure import TreeWriter
from pdfjob_documents.redact.subsetting import FontUse
from pdfjob_documents.redact.subsetting.recoding import ShownText
from pdfjob_documents.redact.tags import Content, Element


class WrittenSource(NamedTuple):
    pages: list[Value]
    marked: set[int]
    """The indices of those that have marked content."""
    language: str
    elements: list[Element]
    """The top of its structure tree. Empty if it has none, or a broken one."""
    unclaimed: list[Content]
    """The marked content that is in no element."""


@dataclass
class Assembly:
    """What the writer of each source leaves for the end."""

    target: pikepdf.Pdf
    sources: list[WrittenSource] = field(default_factory=list)
    fonts: list[FontUse] = field(default_factory=list)
    texts: list[ShownText] = field(default_factory=list)
    bookmarks: list[Bookmark] = field(default_factory=list)
    removed: list[str] = field(default_factory=list, repr=False)
    """The text of the glyphs that were cut."""

    def finish(self, finder: Finder, changes: Sequence[Changes]) -> None:
        """Complete the target. Call it after the last source."""
        subsetting.subset_fonts(self.target, self.fonts, self.texts)
        removed = chain(self.removed, _list_cleared_words(finder, changes))
        screen = Screen([finder.detector, finder.surveyor.detector], removed)
        bookmarks.write_bookmarks(self.target, self.bookmarks, screen.may_stay)
        language = next((source.language for source in self.sources if source.language), "")
        if language:
            self.target.Root.Lang = String(language)
        if not any(source.elements for source in self.sources):
            return
        tree = TreeWriter(self.target, screen.may_stay)
        for source in self.sources:
            elements = [*_unwrap(source.elements), *self._tag_the_rest(source)]
            if source.language != language:
                for element in elements:
                    element.language = element.language or source.language
            tree.add(elements, source.pages)
        tree.finish()

    def _tag_the_rest(self, source: WrittenSource) -> Iterator[Element]:
        """Make paragraphs of the content that is in no element, since a screen reader reads only the tree."""
        contents = list(source.unclaimed)
        for index, page in enumerate(source.pages):
            if index not in source.marked:
                data = b"/P<</MCID 0>>BDC\n%b\nEMC\n" % limits.decode(page.Contents)
                page.Contents = images.make_compressed_stream(self.target, data)
                contents.append(Content(index, page, 0))
        if contents:
            yield Element("/Div", [Element("/P", [each]) for each in sorted(contents, key=lambda each: each.page)])


def _unwrap(elements: Sequence[Element]) -> Iterator[Element]:
    """Make each Document of a source a Part, or drop it if it says nothing, since the result is one document."""
    for element in elements:
        kids = [kid for kid in element.kids if isinstance(kid, Element)]
        if element.role != "/Document":
            yield element
        elif element.texts or len(kids) < len(element.kids):
            yield replace(element, role="/Part")
        else:
            for kid in kids:
                kid.language = kid.language or element.language
                yield kid


def _list_cleared_words(finder: Finder, changes: Sequence[Changes]) -> Iterator[str]:
    """Yield what OCR read in the places that were then cleared."""
    for number, survey in finder.surveys.items():
        words = [word for page in survey.read for line in page.lines for word in line.words]
        middles = [apply(word.matrix, 0.5, 0.5) for word in words]
        change = changes[number - 1]
        for area in (*change.cleared, *change.covered) if words else ():
            yield from (word.text for word, is_held in zip(words, area.holds(middles), strict=True) if is_held)
