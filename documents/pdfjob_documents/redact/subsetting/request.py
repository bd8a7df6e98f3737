"""What the subsetter of each format is asked for, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    """The glyphs to keep: by `ids` for a composite font, and by `names` for a simple one."""

    name: str
    """The subset's PostScript name."""
    ids: frozenset[int] | None = None
    """CIDs, after CIDToGIDMap."""
    names: Mapping[int, str] = field(default_factory=dict)
    """For each code, the glyph name that it has or is presumed to have."""
    stated: frozenset[int] = frozenset()
    """The codes whose names the PDF gives. The program's own encoding decides for the others."""
    texts: Mapping[int, str] = field(default_factory=dict)
    """What ToUnicode says of the codes, which viewers try last."""
    is_symbolic: bool = False
    recoded: Mapping[int, int] = field(default_factory=dict)
    """New codes, if the format can take them."""


@dataclass(frozen=True)
class Subset:
    data: bytes
    key: str
    """The descriptor's entry for this format."""
    entries: Mapping[str, int | str]
    """For the stream's dictionary. A string is a name."""
    dropped: int
    """How many glyphs were left out."""
    moved: Mapping[int, int] | None = None
    """The new number of each glyph, if they were renumbered."""
    names: Mapping[int, str] = field(default_factory=dict)
    """What the program's own encoding said of the codes, if it no longer does."""
    is_recoded: bool = False
