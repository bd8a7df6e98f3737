"""Reads public labelled text, and holds a quarter of it out of training.

A file has lines such as {"text": "...", "language": "de", "spans": [{"start": 0, "end": 4, "type": "PERSON"}]}.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from faker import Faker

from training.rows import Row, respell

Record = dict[str, Any]

_CLASSES = {
    "PERSON": "person",
    **dict.fromkeys(("LOC", "GPE", "TERRITORIO", "PAIS"), "place"),
    **dict.fromkeys(("ORG", "ORGANIZATION", "HOSPITAL", "INSTITUCION"), "company"),
    **dict.fromkeys(("STREET_ADDRESS", "ZIP_CODE", "CALLE"), "address"),
}
#: Each language's records are cut into this many runs, and every fourth is held out. Runs keep an article's sentences
#: together, and hold out the same sentences in languages that are translations of each other.
_RUNS = 16
#: Faker's locale for each language whose records are single sentences.
_LOCALES = {"en": "en_US", "de": "de_DE", "pt": "pt_PT", "ru": "ru_RU", "zh": "zh_TW"}


def split_records(path: Path) -> tuple[list[Record], list[Record]]:
    """Return the records to train on, and those held out."""
    by_language: dict[str, list[Record]] = defaultdict(list)
    for line in path.read_bytes().splitlines():
        record = json.loads(line)
        by_language[record.get("language", "")].append(record)
    trained: list[Record] = []
    held_out: list[Record] = []
    for records in by_language.values():
        for index, record in enumerate(records):
            run = index * _RUNS // len(records)
            (held_out if run % 4 == 3 else trained).append(record)
    return trained, held_out


def to_row(record: Record) -> Row:
    """Turn a record's spans into classes. A place that directly follows an address is part of it."""
    text, done = record["text"], 0
    row: Row = []
    for span in record["spans"]:
        kind, gap = _CLASSES.get(span["type"], "other"), text[done : span["start"]]
        continues = bool(row) and row[-1][1] == "address" and kind in ("address", "place") and not gap.strip(" \n,.()-")
        row.append((gap, "address" if continues else "other"))
        row.append((text[span["start"] : span["end"]], "address" if continues else kind))
        done = span["end"]
    return [*row, (text[done:], "other")]


def rename_people(records: list[Record], seed: int) -> Iterator[Row]:
    """Yield each sentence that names someone again with made-up names, so that the head learns from their context."""
    Faker.seed(seed)
    chance = random.Random(seed)
    fakers = {language: Faker(locale, use_weighting=False) for language, locale in _LOCALES.items()}
    for record in records:
        row, faker = to_row(record), fakers.get(record["language"])
        if faker and any(kind == "person" for _, kind in row):
            forms = ["{{last_name}}", "{{last_name}}", "{{first_name}}", "{{first_name}} {{last_name}}"]
            if record["language"] == "zh":
                forms = ["{{last_name}}{{first_name}}"]
            yield [(faker.parse(chance.choice(forms)) if kind == "person" else text, kind) for text, kind in row]


def vary_rows(rows: list[Row], seed: int) -> Iterator[Row]:
    """Yield each row that holds a name or an address again, with another row's, and at times in one letter case."""
    chance = random.Random(seed)
    pools = {kind: [text for row in rows for text, its in row if its == kind] for kind in ("person", "address")}
    for row in rows:
        kinds = [kind for _, kind in row]
        swapped = {"person"} if kinds.count("address") > 2 else {"person", "address"}
        if swapped & set(kinds):
            varied = [(chance.choice(pools[kind]) if kind in swapped else text, kind) for text, kind in row]
            yield respell(varied, chance.choice((str, str, str.lower, str.upper)))
