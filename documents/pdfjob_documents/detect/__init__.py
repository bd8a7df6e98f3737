"""Finds personal data in text. Knows nothing of PDFs or templates."""

from pdfjob_documents.detect.detector import TERM, Detector, check_policy, check_rules, context_free, prepare
from pdfjob_documents.detect.phrases import occurs
from pdfjob_documents.detect.terms import lone_words, read_terms
from pdfjob_documents.detect.text import Span

__all__ = [
    "TERM",
    "Detector",
    "Span",
    "check_policy",
    "check_rules",
    "context_free",
    "lone_words",
    "occurs",
    "prepare",
    "read_terms",
]
