"""How much personal data the detectors remove, and how much else, beside Presidio.

    python -m benchmarks.accuracy [--labelled LINES.jsonl] [--spacy-model NAME_OR_FOLDER | --alone] [--show]
    python -m benchmarks.accuracy --names LINES.jsonl [--show]

Recall is the share of labelled spans of which every letter and digit is removed. Precision is the share of removed
letters and digits that lie in a labelled span of any type. Without a file, the texts are sentences.txt filled in by
Faker. A file has lines such as {"text": "...", "spans": [{"start": 0, "end": 4, "type": "PERSON"}]}.
With --names, each line has a "language" too, and `person` alone is scored in each language.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from faker import Faker

from benchmarks.detection import SPACY_MODEL, presidio
from pdfjob.resources.policy import Rules
from pdfjob_documents.detect import Detector, prepare

RULES = Rules(detectors=("person", "address", "card", "phone", "email", "iban", "ip", "ssn"))
#: Each placeholder's Faker pattern and type.
WANTED = {
    "name": ("{{first_name}} {{last_name}}", "PERSON"),
    "first": ("{{first_name}}", "PERSON"),
    "last": ("{{last_name}}", "PERSON"),
    "address": ("{{address}}", "STREET_ADDRESS"),
    "street": ("{{street_address}}", "STREET_ADDRESS"),
    "phone": ("{{phone_number}}", "PHONE_NUMBER"),
    "email": ("{{email}}", "EMAIL_ADDRESS"),
    "card": ("{{credit_card_number}}", "CREDIT_CARD"),
    "iban": ("{{iban}}", "IBAN_CODE"),
    "ip": ("{{ipv4}}", "IP_ADDRESS"),
    "ssn": ("{{ssn}}", "US_SSN"),
}
TOLERATED = {"company": ("{{company}}", "ORGANIZATION"), "city": ("{{city}}", "GPE")}
LOCALES = "en_US en_US en_US en_GB en_CA en_AU en_IN de_DE fr_FR es_ES it_IT nl_NL pl_PL pt_BR sv_SE fi_FI cs_CZ"

Ranges = Iterable[tuple[int, int]]


def generated(sentences: Path, case: Callable[[str], str], times: int) -> Iterator[dict]:
    Faker.seed(1)
    chance, fakers = random.Random(1), [Faker(locale) for locale in LOCALES.split()]
    for sentence in sentences.read_text().splitlines() * times:
        text, spans, faker = "", [], chance.choice(fakers)
        for index, piece in enumerate(re.split("[{}]", sentence.replace(r"\n", "\n"))):
            if index % 2:
                pattern, kind = (WANTED | TOLERATED)[piece]
                piece = (fakers[0] if piece == "ssn" else faker).parse(pattern)
                spans.append({"start": len(text), "end": len(text + case(piece)), "type": kind})
            text += case(piece)
        yield {"text": text, "spans": spans}


def score(find: Callable[[str], Ranges], rows: list[dict], *, show: bool = False) -> str:
    wanted, found, removed, rightly = Counter(), Counter(), 0, 0
    for row in rows:
        text = row["text"]
        gone = _covered(text, find(text))
        labelled = [(span["type"], _covered(text, [(span["start"], span["end"])])) for span in row["spans"]]
        extra = gone.difference(*(places for _, places in labelled))
        removed, rightly = removed + len(gone), rightly + len(gone - extra)
        asked = [(kind, places) for kind, places in labelled if kind in dict(WANTED.values()).values()]
        wanted.update(kind for kind, _ in asked)
        found.update(kind for kind, places in asked if places <= gone)
        if show and (extra or any(places - gone for _, places in asked)):
            print(repr(text), repr("".join("█" if at in gone else letter for at, letter in enumerate(text))), sep="\n")
    kinds = ", ".join(f"{kind} {found[kind] / count:.2f}" for kind, count in wanted.most_common())
    return f"recall {found.total() / wanted.total():.3f}, precision {rightly / max(removed, 1):.3f} ({kinds})"


def _covered(text: str, ranges: Ranges) -> set[int]:
    return {at for start, end in ranges for at in range(start, end) if text[at].isalnum()}


def score_names(path: Path, *, show: bool) -> None:
    """Print the score of `person` in each language of a file."""
    rules = Rules(detectors=("person",))
    prepare(rules)
    detector, by_language = Detector(rules), defaultdict(list)
    for row in map(json.loads, path.read_bytes().splitlines()):
        by_language[row["language"]].append(row)
    for language, rows in by_language.items():
        names = sum(span["type"] == "PERSON" for row in rows for span in row["spans"])
        result = score(lambda text: (span[:2] for span in detector.find(text)), rows, show=show)
        print(f"{language}, {names} names: {result}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--labelled", type=Path)
    parser.add_argument("--names", type=Path)
    parser.add_argument("--sentences", type=Path, default=Path(__file__).with_name("sentences.txt"))
    parser.add_argument("--spacy-model", default=SPACY_MODEL)
    parser.add_argument("--alone", action="store_true", help="without Presidio")
    parser.add_argument("--show", action="store_true", help="print each text that pdfjob gets wrong")
    arguments = parser.parse_args()
    if arguments.names:
        score_names(arguments.names, show=arguments.show)
        return
    if arguments.labelled:
        sets = {arguments.labelled.name: list(map(json.loads, arguments.labelled.read_bytes().splitlines()))}
    else:
        cases = ("as written", str, 6), ("lower case", str.lower, 3), ("upper case", str.upper, 3)
        sets = {name: list(generated(arguments.sentences, case, times)) for name, case, times in cases}
    prepare(RULES)
    detector, analyzer = Detector(RULES), None if arguments.alone else presidio(arguments.spacy_model)
    entities = [*{kind for _, kind in WANTED.values()} - {"STREET_ADDRESS"}, "LOCATION"]
    for name, rows in sets.items():
        ours = score(lambda text: (span[:2] for span in detector.find(text)), rows, show=arguments.show)
        print(f"{name}, {len(rows)} texts\n  pdfjob    {ours}")
        if analyzer:
            theirs = score(lambda text: ((at.start, at.end) for at in analyzer.analyze(text, "en", entities)), rows)
            print(f"  Presidio  {theirs}")


if __name__ == "__main__":
    main()
