"""Finds personal data in text. Knows nothing of PDFs or templates."""

from pdfjob_documents.detect.detector import TERM, Detector, check_rules, prepare, without_model
from pdfjob_documents.detect.phrases import occurs
from pdfjob_documents.detect.terms import as_term, lone_words, read_terms
from pdfjob_documents.detect.text import Span

__all__ = [
    "TERM",
    "Detector",
    "Span",
    "as_term",
    "check_rules",
    "lone_words",
    "occurs",
    "prepare",
    "read_terms",
    "without_model",
]
