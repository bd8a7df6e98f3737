"""Reads the word lists of `person` and `address`, which are kept in `detect/data`, a file for each language."""

import tomllib
from functools import cache
from pathlib import Path

from pdfjob_documents.detect.views import fold

_DATA = Path(__file__).parent.parent / "data"


@cache
def read_words(folder: str, key: str) -> frozenset[str]:
    """Return the words under one key in all languages of a folder, folded as `Token.key` is."""
    tables = (tomllib.loads(path.read_text("utf-8")) for path in (_DATA / folder).glob("*.toml"))
    return frozenset(fold(word) for table in tables for word in table.get(key, "").split())


@cache
def read_everyday_words() -> frozenset[str]:
    """Return the dictionary of everyday words. One that is a name as well is there with a capital."""
    lines = (line for path in (_DATA / "names").glob("everyday-*.txt") for line in path.read_text("utf-8").split("\n"))
    return frozenset(line for line in lines if line and not line.startswith("#"))
