"""What the built-in templates' data models share, and their faults in words that hold none of the data."""

import re
from decimal import Decimal
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from pdfjob.model import Model
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.render.data import Data

#: A longer number with a point or an exponent has been through a float, and may have lost its last digits.
_EXACT_DIGITS = 15


def spell_whole_number(value: Any) -> Any:
    """Spell a whole number as its digits, also one that JSON wrote as 4.0 or 1e3. Return any other value as it is."""
    if isinstance(value, Decimal) and value.adjusted() < _EXACT_DIGITS and value == value.to_integral_value():
        value = int(value)
    return str(value) if type(value) is int else value


ShortText = Annotated[str, Field(max_length=500), BeforeValidator(spell_whole_number)]
Filled = Annotated[str, Field(max_length=500, pattern=r"\S"), BeforeValidator(spell_whole_number)]

#: From this similarity on, by difflib's ratio, an unknown key is taken for a misspelling.
_SIMILAR = 0.85

_EXPECTED = {
    "missing": "this field is required",
    "model_type": "expected an object",
    "list_type": "expected a list",
    "string_type": "expected text",
    "string_unicode": "expected text without half of a surrogate pair",
    "string_pattern_mismatch": "expected text that is not blank",
    "string_too_long": "expected at most {max_length} characters",
    "too_long": "expected at most {max_length} entries",
    "too_short": "expected at least {min_length} entry",
    "unfit": "{expected}",
}


def unfit(expected: str, field: str = "") -> PydanticCustomError:
    """Build an error for a validator to raise. `field` is one of the model's own, if the fault lies below it."""
    return PydanticCustomError("unfit", "{expected}", {"expected": expected, "field": field})


class DataModel(Model):
    """An order system's other fields are passed over, but not one that looks like a misspelling of ours."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        """Refuse a key that looks like a misspelling of a missing one, and drop the keys whose value is null."""
        if not isinstance(given, dict):
            return given
        if meant := _find_misspelt(cls, tuple(given)):
            raise unfit("a similar key stands in its place; spell it exactly so", meant)
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def read(cls, data: Data) -> Self:
        """Validate data. Raise a Problem that gives the path of the first fault and what was expected there."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
        # These models have no free keys, so each step of a location is a position or a name of ours.
        facts = fault.get("ctx", {})
        steps = [
            f"[{step}]" if isinstance(step, int) else f".{step}" for step in (*fault["loc"], facts.get("field", ""))
        ]
        expected = _EXPECTED.get(fault["type"], "expected another kind of value").format(**facts)
        raise Problem(Reason.INVALID_DATA, path="".join(steps).strip(".") or "the top level", expected=expected)


@lru_cache(maxsize=64)
def _find_misspelt(model: type[DataModel], keys: tuple[str, ...]) -> str | None:
    """Find a field of the model that is absent, while an unknown key is spelt much like it."""
    names = {field.alias or name: name for name, field in model.model_fields.items()}
    absent = {alias.lower(): alias for alias, name in names.items() if alias not in keys and name not in keys}
    for key in keys:
        if key in names:
            continue
        bare = re.sub(r"[\W_]", "", key[:64].lower())
        if close := get_close_matches(bare, absent, n=1, cutoff=_SIMILAR):
            return absent[close[0]]
    return None
