"""The detectors beside Presidio's on the same pages, and the cost of many terms. CPU time, the best of three runs.

pip install presidio-analyzer && python -m spacy download en_core_web_sm
python -m benchmarks.detection [--spacy-model NAME_OR_FOLDER] [--texts LINES.jsonl]
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.samples import conversation
from pdfjob.resources.policy import DEFAULT_RULES, Rules
from pdfjob_documents.detect import Detector, prepare

SPACY_MODEL = "en_core_web_sm"
PATTERNS = {
    "email": "EMAIL_ADDRESS",
    "phone": "PHONE_NUMBER",
    "ssn": "US_SSN",
    "card": "CREDIT_CARD",
    "iban": "IBAN_CODE",
    "ip": "IP_ADDRESS",
    "url": "URL",
    "date": "DATE_TIME",
    "mrn": "MEDICAL_LICENSE",
    "passport": "US_PASSPORT",
}


def seconds(texts: Sequence[str], *finders: Callable[[str], object], runs: int = 3) -> list[float]:
    """For each finder, the sum of its best time on each text. They take turns, so that noise meets them alike."""

    def once(find: Callable[[str], object], text: str) -> float:
        began = time.process_time()
        find(text)
        return time.process_time() - began

    times = [[[once(find, text) for text in texts] for find in finders] for _ in range(runs)]
    return [sum(map(min, *own)) for own in zip(*times, strict=True)]


def presidio(model: str):
    import spacy
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import SpacyNlpEngine

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # or it downloads a list
    engine = SpacyNlpEngine(models=[{"lang_code": "en", "model_name": model}])
    engine.nlp = {"en": spacy.load(model)}
    return AnalyzerEngine(nlp_engine=engine)


def names(count: int) -> list[str]:
    chance = random.Random(1)
    syllables = [start + end for start in "bcdfghjklmnprstvw" for end in ("a", "e", "i", "o", "an", "er", "il", "on")]
    words = ("".join(chance.choices(syllables, k=chance.randint(2, 4))).title() for _ in range(2 * count))
    return [f"{given} {surname}" for given, surname in zip(words, words, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--spacy-model", default=SPACY_MODEL)
    parser.add_argument("--texts", type=Path, help='JSON lines, {"text": ...}, in place of generated pages')
    arguments = parser.parse_args()
    lines = [message["text"] for message in conversation(400)["messages"]]
    pages = ["\n".join(lines[start : start + 40]) for start in range(0, len(lines), 40)]
    texts = [json.loads(line)["text"] for line in arguments.texts.open()] if arguments.texts else pages
    words = sum(len(text.split()) for text in texts)

    analyzer, everything = presidio(arguments.spacy_model), Rules(detectors=(*PATTERNS, "person", "address"))
    prepare(everything)
    print(f"{len(texts)} texts, {words} words\n{'words/s':16}{'pdfjob':>10}{'Presidio':>10}{'ratio':>8}")
    for name, rules, entities in (
        ("patterns", Rules(detectors=tuple(PATTERNS)), [*PATTERNS.values()]),
        ("name model", Rules(detectors=("person", "address")), ["PERSON", "LOCATION"]),
        ("all detectors", everything, [*PATTERNS.values(), "PERSON", "LOCATION"]),
    ):
        ours, theirs = seconds(texts, Detector(rules).find, partial(analyzer.analyze, language="en", entities=entities))
        print(f"{name:16}{words / ours:10.0f}{words / theirs:10.0f}{theirs / ours:8.2f}")

    lists, began = (names(10), names(10_000)), time.process_time()
    print(f"\n{'ms per page':16}{'10 terms':>10}{'10,000':>10}{'ratio':>8}")
    Detector(Rules(), lists[1])
    loading = time.process_time() - began
    for name, rules in ("terms alone", Rules()), ("default policy", DEFAULT_RULES):
        few, many = seconds(pages, *(Detector(rules, terms).find for terms in lists), runs=20)
        print(f"{name:16}{few * 1e3 / len(pages):10.2f}{many * 1e3 / len(pages):10.2f}{many / few:8.2f}")
    print(f"Loading 10,000 terms takes {loading:.2f} s, once per job.")


if __name__ == "__main__":
    main()
