"""What takes a finding's place: a box, a label, a pseudonym or the last four digits. Knows nothing of PDFs.

`identity` says which findings of a job are one value, `kinds` holds the styles, and `Stylist` puts the two together.
"""

from pdfjob_documents.styles.kinds import STYLES, Replacement, Style
from pdfjob_documents.styles.stylist import Stylist
from pdfjob_documents.styles.values import Mention, read_in_context

__all__ = ["STYLES", "Mention", "Replacement", "Style", "Stylist", "read_in_context"]
