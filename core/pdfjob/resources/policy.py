"""RedactionPolicy: what to remove from a document."""

import hashlib
from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from pdfjob.model import Model, canonical, rule, rules
from pdfjob.resources.meta import Condition, Metadata

DetectorName = Literal[
    "email", "phone", "ssn", "card", "iban", "ip", "url", "date", "mrn", "passport", "address", "person",
    "birthdate", "account", "id", "face", "signature", "barcode"
]  # fmt: skip
StyleName = Literal["Box", "Label", "Pseudonym", "Last4"]
#: What a key of `styles` may be, beside a pattern's name.
STYLE_KEYS: tuple[str, ...] = (*get_args(DetectorName), "term", "default")
_KEY_CHOICES = "a detector, the name of one of the policy's patterns, term or default"
MODEL_DETECTORS = ("person", "address")
DEFAULT_MODEL = "google-bert/bert-base-multilingual-cased"
#: The API server wrote this into every policy of release 0.1.0 that named no model. It means the built-in model too.
FIRST_DEFAULT_MODEL = "dslim/distilbert-NER"
Text = Annotated[str, Field(min_length=1, max_length=1024)]


class _Strict(Model):
    """A misspelt rule must be an error: ignoring it would leave personal data in."""

    model_config = ConfigDict(extra="forbid")


class Pattern(_Strict):
    name: Annotated[str, Field(max_length=63, pattern=r"^[A-Za-z0-9][-_A-Za-z0-9]*$")]
    """What findings of this pattern are called."""
    regex: Text
    """An RE2 regular expression. Each match is removed."""


class Fields(_Strict):
    redact: Annotated[tuple[Text, ...], Field(max_length=256)] = ()
    """Paths to remove, such as `customer.*`. A removed value is also a term everywhere else."""
    keep: Annotated[tuple[Text, ...], Field(max_length=256)] = ()
    """Paths to leave as they are, such as `merchant.*`."""


class Region(_Strict):
    pages: Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(max_length=1000)] = ()
    """Page numbers, from 1. None means every page."""
    box: Annotated[
        tuple[float, ...],
        Field(
            min_length=4,
            max_length=4,
            json_schema_extra=rules(
                rule("self[0] < self[2] && self[1] < self[3]", "box is [left, top, right, bottom], with an area")
            ),
        ),
    ]
    """Left, top, right and bottom in points, from the top left corner of the page as a reader sees it."""


class Limits(_Strict):
    max_bytes: Annotated[int, Field(ge=1, le=512 * 2**20)] = 128 * 2**20
    """The most bytes that a job's sources may have together."""
    max_pages: Annotated[int, Field(ge=1, le=10_000)] = 1000
    """The most pages that a job's sources may have together."""
    max_image_pixels: Annotated[int, Field(ge=1, le=1_000_000_000)] = 250_000_000
    """The most pixels that one image may have."""


class Rules(_Strict):
    """What to remove. The digest of these rules is the policy's version."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                f"!has(self.styles) || self.styles.all(key, key in {list(STYLE_KEYS)}"
                " || (has(self.patterns) && self.patterns.exists(each, each.name == key)))",
                f"each key of styles is {_KEY_CHOICES}",
            )
        )
    )

    detectors: Annotated[tuple[DetectorName, ...], Field(max_length=32)] = ()
    """The kinds of personal data to find."""
    model: Annotated[str, Field(max_length=128, pattern=r"^[A-Za-z0-9][-_.A-Za-z0-9]*/[A-Za-z0-9][-_.A-Za-z0-9]*$")] = (
        DEFAULT_MODEL
    )
    """The model behind `person` and `address`. Any but the default must be in the workers' PDFJOB_MODEL_DIR."""
    patterns: Annotated[tuple[Pattern, ...], Field(max_length=128)] = ()
    """More to remove, as regular expressions."""
    allow: Annotated[tuple[Text, ...], Field(max_length=1024)] = ()
    """Exact text to keep although a detector or pattern finds it."""
    fields: Fields = Fields()
    """Rules for a template's data, by path."""
    regions: Annotated[tuple[Region, ...], Field(max_length=256)] = ()
    """Areas that are always removed."""
    scanned_pages: Literal["OCR", "Review"] = "OCR"
    """Whether a scanned page is read by OCR or sent to review."""
    limits: Limits = Limits()
    """Input past these is rejected."""
    # None and not empty, so that a job's copy of a policy without it is still one that the last release reads.
    styles: Annotated[dict[str, StyleName], Field(max_length=160)] | None = None
    """What takes a finding's place, by a detector's or pattern's name, `term` or `default`. A box or marker if none."""

    @field_validator("styles")
    @classmethod
    def _check_style_keys(cls, styles: dict[str, str] | None, info: ValidationInfo) -> dict[str, str] | None:
        known = {*STYLE_KEYS, *(pattern.name for pattern in info.data.get("patterns", ()))}
        if unknown := sorted(set(styles or ()) - known):
            raise PydanticCustomError("unknown_key", "the key {key} is not " + _KEY_CHOICES, {"key": unknown[0]})
        return styles or None

    def __hash__(self) -> int:
        return hash(self.version)

    @property
    def needs_model(self) -> bool:
        return any(name in MODEL_DETECTORS for name in self.detectors)

    @property
    def version(self) -> str:
        # Defaults are left out, so that a field added by a later release changes no version.
        chosen = self.model_dump(mode="json", exclude_defaults=True)
        chosen["detectors"] = sorted(set(self.detectors))
        if self.model in (DEFAULT_MODEL, FIRST_DEFAULT_MODEL):
            # The built-in model counts only where it is used, and under its first name, so that versions stay.
            chosen.pop("model", None)
            if self.needs_model:
                chosen["model"] = FIRST_DEFAULT_MODEL
        return hashlib.sha256(canonical(chosen)).hexdigest()


DEFAULT_RULES = Rules(detectors=("email", "phone", "ssn", "card", "iban"))


class PolicyStatus(Model):
    """What the operator makes of the policy."""

    version: str | None = None
    """The digest of the rules, as evidence names it."""
    conditions: tuple[Condition, ...] = ()
    """`Ready` is false while the policy cannot be used; its jobs then wait."""
    observed_generation: int = -1
    """The generation of the spec that this status describes."""


class RedactionPolicy(Model):
    """What to remove from the documents of the jobs that name this policy."""

    metadata: Metadata
    spec: Rules
    status: PolicyStatus = PolicyStatus()
