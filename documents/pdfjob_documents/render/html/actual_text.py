"""Makes WeasyPrint write down what a line of an Indic script, Thai or emoji says.

It gives each glyph one text for the whole file. That is wrong where a vowel is drawn before its consonant or several
characters share a glyph, so the line could not be copied, searched, read aloud or verified.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pdfjob_documents.render.direction import RIGHT_TO_LEFT_LETTER

_CLUSTERED = re.compile("[\u0900-\u109f\u1780-\u17ff\u200d\ufe0f\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff]")


@contextmanager
def writing_actual_text() -> Iterator[None]:
    """Wrap WeasyPrint's function that draws a line, since it has no option or hook for this."""
    import pydyf
    from weasyprint.draw import text as drawing

    draw = drawing.draw_first_line

    def draw_in_span(stream: Any, box: Any, *arguments: Any) -> Any:
        # Viewers reverse right-to-left text whether or not it is ActualText.
        if not _CLUSTERED.search(box.text) or RIGHT_TO_LEFT_LETTER.search(box.text):
            return draw(stream, box, *arguments)
        stream.begin_marked_content("Span", pydyf.Dictionary({"ActualText": pydyf.String(box.text)}))
        emoji = draw(stream, box, *arguments)
        stream.end_marked_content()
        return emoji

    drawing.draw_first_line = draw_in_span
    try:
        yield
    finally:
        drawing.draw_first_line = draw
