"""Follows a page's content streams as a viewer would, and lists what they draw in a `PageContent`.

It also tidies each stream's operators: what is unknown, malformed, unbalanced or in a hidden layer is dropped, and
stray operands go. The writer therefore copies only what was understood here.
"""

from pdfjob_documents.pdf.content.reader import Reader

__all__ = ["Reader"]
