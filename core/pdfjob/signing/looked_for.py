"""What a redaction looked for, as the command line, its report and the evidence state it.

"Verified" means no more than that none of this is left. It names rules, and never a term or a pattern's text.
"""

from pdfjob.model import Model


class LookedFor(Model):
    detectors: tuple[str, ...]
    patterns: tuple[str, ...]
    """By name."""
    terms: bool
    """Whether any were given."""
    regions: bool
    """Whether the policy or a reviewer gave any."""
    fields: bool = False
    """Whether the policy names fields to remove, for a template's data."""

    def __str__(self) -> str:
        given = {"terms": self.terms, "regions": self.regions, "fields": self.fields}
        names = [*self.detectors, *(f"pattern {name}" for name in self.patterns)]
        return ", ".join(names + [name for name, is_given in given.items() if is_given]) or "nothing"
