"""One source, open for reading: its pages' content, and pictures of its pages."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from pdfjob_documents.ocr.engine import Picture
from pdfjob_documents.pdf import files, pdfium
from pdfjob_documents.pdf.content import Reader
from pdfjob_documents.pdf.geometry import Matrix
from pdfjob_documents.pdf.page_content import PageContent

#: The longer side of a page's picture, in pixels: enough for a pen's line and a bar code's thinnest bar.
_SIDE = 2000


class Source:
    def __init__(self, data: bytes, max_pixels: int, stack: ExitStack) -> None:
        self._data, self._stack = data, stack
        self.reader = Reader(stack.enter_context(files.open_pdf(data)), max_pixels, len(data))

    def __len__(self) -> int:
        return len(self.reader.pdf.pages)

    def read_pages(self) -> Iterator[PageContent]:
        return (self.reader.read_page(page.obj) for page in self.reader.pdf.pages)

    def make_drawer(self, index: int) -> Callable[[], tuple[Picture, Matrix]]:
        """Give a function that draws a page, with the matrix from its pixels to view space. Most pages need none."""

        def draw() -> tuple[Picture, Matrix]:
            with closing(self._document[index]) as page:
                width, height = page.get_size()
                picture = np.ascontiguousarray(
                    pdfium.draw_page(page, _SIDE / max(width, height, 1), grey=False)[..., :3]
                )
            return picture, (width / picture.shape[1], 0, 0, height / picture.shape[0], 0, 0)

        return draw

    @cached_property
    def _document(self) -> Any:
        return self._stack.enter_context(pdfium.open_untrusted(self._data))


@contextmanager
def open_source(number: int, data: bytes, max_pixels: int) -> Iterator[Source]:
    """Open a PDF. What its parsers raise while it is open is blamed on the source with this number."""
    with files.parse_errors_as(number), ExitStack() as stack:
        yield Source(data, max_pixels, stack)
