"""The words near a number that say what it is. All text here is folded."""

import re

# What may stand between a label and its value: "Passport no.: ", "order # ", "my SSN is ".
FILLER = r"(?:[\s:#.=()\"'*_-]|\b(?:number|numbers|num|nr|no|id|is|was|code)\b){0,24}"


class LabelPattern:
    """Matches one of some whole `words`, followed by `then`, within `reach` characters before a value."""

    def __init__(self, words: str, *, then: str = FILLER, reach: int = 48) -> None:
        self._pattern = re.compile(rf"(?<![a-z])(?:{words})(?![a-z]){then}\Z")
        self._reach = reach

    def precedes(self, text: str, position: int) -> bool:
        """Tell whether the label stands just before this position."""
        return bool(self._pattern.search(text, max(0, position - self._reach), position))


BUSINESS_NUMBER = LabelPattern(
    r"order|invoice|receipt|ticket|case|tracking|shipment|ref|reference|confirmation|booking|transaction|po|rx|sku"
    r"|item|part|model|serial|lot|batch|isbn|ean|upc|gtin|ndc|version|build|total|subtotal|amount|price|balance|qty"
    r"|vat|rechnung|facture|[$€£¥]|usd|eur|gbp"
)
