"""The names of the built-in templates."""

from typing import Literal, get_args

BuiltinTemplate = Literal["receipt", "transcript"]
BUILTIN_TEMPLATES: tuple[str, ...] = get_args(BuiltinTemplate)
