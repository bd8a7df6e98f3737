"""From a template and its JSON to a PDF. The data is redacted first, so what must go never reaches a layout."""

from pdfjob_documents.render.steps import Rendered, explain_fault, render, validate

__all__ = ["Rendered", "explain_fault", "render", "validate"]
