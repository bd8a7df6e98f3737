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
    styles: dict[str, str] | None = None
    """The policy's styles, if it has any. They say how much of each kind the PDF still shows."""

    def __str__(self) -> str:
        given = {"terms": self.terms, "regions": self.regions, "fields": self.fields}
        names = [*self.detectors, *(f"pattern {name}" for name in self.patterns)]
        listed = ", ".join(names + [name for name, is_given in given.items() if is_given]) or "nothing"
        styles = ", ".join(f"{key} as {style}" for key, style in sorted((self.styles or {}).items()))
        return f"{listed}; shown: {styles}" if styles else listed
