"""Writes a page's annotations: the marks that stay, and the links that lead to another place in the document."""

from collections.abc import Sequence
from typing import NamedTuple

from pikepdf import Dictionary, Name

from pdfjob_documents.pdf import copying, values
from pdfjob_documents.pdf.copying import Copier
from pdfjob_documents.pdf.layers import Layers
from pdfjob_documents.pdf.values import Value, get
from pdfjob_documents.redact.destinations import Destination, Destinations

_HIDDEN = 2 | 32  # the annotation flags Hidden and NoView
_PRINTED = 4  # the flag Print, which PDF/A demands of every annotation
_PLACE = frozenset(("/Rect", "/QuadPoints"))


class Link(NamedTuple):
    written: Value
    page: int
    destination: Destination


class Links:
    """The links of one source. They get their destinations when every page has been written."""

    def __init__(self, copier: Copier, destinations: Destinations, layers: Layers) -> None:
        self._copier, self._destinations, self._layers = copier, destinations, layers
        self.kept: list[Link] = []
        #: By the source's annotation.
        self.by_source: dict[object, Link] = {}

    def write_annotations(self, page: Value, index: int, marks: Sequence[Value]) -> list[Value]:
        """Copy a page's marks, and add a link without a border for each that is not among them."""
        copier = self._copier
        written = [copier.target.make_indirect(copier.copy_entries(mark, copying.MARK)) for mark in marks]
        copies = dict(zip(map(values.identity, marks), written, strict=True))
        for annotation in filter(self._is_shown_link, values.items(get(page, "/Annots"))):
            if (destination := self._destinations.resolve(annotation, index)) is None:
                continue
            key = values.identity(annotation)
            if key not in copies:
                copies[key] = copier.target.make_indirect(copier.copy_entries(annotation, _PLACE))
                copies[key].Type, copies[key].Subtype, copies[key].Border = Name.Annot, Name.Link, [0, 0, 0]
                copies[key].F = _PRINTED
                written.append(copies[key])
            self.kept.append(Link(copies[key], index, destination))
            self.by_source[key] = self.kept[-1]
        return written

    def _is_shown_link(self, annotation: Value) -> bool:
        return (
            isinstance(annotation, Dictionary)
            and values.name(get(annotation, "/Subtype")) == "/Link"
            and values.rectangle(get(annotation, "/Rect")) is not None
            and not int(values.number(get(annotation, "/F"))) & _HIDDEN
            and not self._layers.hides(get(annotation, "/OC"))
        )
