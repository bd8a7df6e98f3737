"""One attempt at a piece of work: the result and what the verifier makes of it, before anyone decides on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pdfjob.phases import Phase
from pdfjob.resources.policy import MODEL_DETECTORS, Rules
from pdfjob.resources.profile import is_archival
from pdfjob_documents.detect import Detector, as_term, read_terms, without_model
from pdfjob_documents.pdf.geometry import Area
from pdfjob_documents.redact import metadata
from pdfjob_documents.sources import uploads
from pdfjob_documents.work import Candidate, Doubt, Work

#: A second look can find what the first did not, and the editor is then sent there. This many edits at most.
ROUNDS = 3


def from_template(work: Work, on_stage: Callable[[Phase], None]) -> Candidate:
    from pdfjob_documents import render
    from pdfjob_documents.verify import rendered

    result = render.render(work)
    on_stage(Phase.REDACTING)
    detector = Detector(without_model(work.rules), result.terms, result.keep)
    data = metadata.dropped(result.pdf, is_archival(work.profile))
    findings, doubts, checks = list(result.findings), [], rendered.CHECKS
    if work.rules.regions or work.regions:
        cut = redact_and_verify([data], replace(work, rules=Rules(regions=work.rules.regions)), [], lambda _: None)
        findings, checks = findings + cut.findings, cut.checks
        doubts = [doubt for doubt in cut.doubts if doubt.is_leak]  # A template's own pictures are trusted.
        data = metadata.archival_like(data, cut.pdf) if is_archival(work.profile) else cut.pdf
    on_stage(Phase.VERIFYING)
    doubts += rendered.verify(data, detector, result.terms)
    return Candidate(data, result.pages, findings, doubts, checks, result.detector_seconds)


def from_uploads(work: Work, on_stage: Callable[[Phase], None]) -> Candidate:
    files = []
    for number, data in enumerate(work.sources, 1):
        with uploads.parse_errors_as(number):
            files.append(uploads.as_pdf(number, data))
    on_stage(Phase.REDACTING)
    return redact_and_verify(files, work, read_terms(work.terms), on_stage)


def check_any_pdf(work: Work) -> list[Doubt]:
    from pdfjob_documents.read.ocr_scanner import Memory, OcrScanner
    from pdfjob_documents.verify import foreign
    from pdfjob_documents.verify.verifier import Verifier

    rules, terms, memory = work.rules.but(scanned_pages="OCR"), read_terms(work.terms), Memory()
    detector = Detector(rules, terms)

    def verifier() -> Verifier:
        return Verifier(detector, terms, OcrScanner(rules, terms, detector, memory), rules.limits.max_image_pixels)

    with uploads.parse_errors_as(1):
        return foreign.check(uploads.as_pdf(1, work.sources[0]), verifier)


def redact_and_verify(
    files: Sequence[bytes], work: Work, terms: list[str], on_stage: Callable[[Phase], None], keep: Sequence[str] = ()
) -> Candidate:
    from pdfjob_documents.read.ocr_scanner import Memory, OcrScanner
    from pdfjob_documents.redact.editor import Editor
    from pdfjob_documents.verify.verifier import CHECKS, Verifier

    rules, plain, most = work.rules, without_model(work.rules), work.rules.limits.max_image_pixels
    detector = Detector(rules, terms, keep)
    memory: Memory = {}
    sight = partial(OcrScanner, rules, terms, detector, memory)
    missed: dict[int, list[Area]] = {}
    for attempt in range(ROUNDS):
        edit = Editor(detector, sight, (*rules.regions, *work.regions), most, missed).edit(files)
        if not attempt:
            on_stage(Phase.VERIFYING)
        # A model's verdict depends on the words around, so what it found is looked for as terms.
        known = terms + sorted(as_term(kind, text) for kind, text in edit.texts if kind in MODEL_DETECTORS)
        judge = Detector(plain, known, keep)
        verifier = Verifier(judge, known, OcrScanner(plain, known, judge, memory, is_result=True), most)
        with uploads.parse_errors_as(1):
            doubts = verifier.result(edit.pdf, files, edit.changes)
        if not verifier.missed:
            break
        for page, areas in verifier.missed.items():
            missed.setdefault(page, []).extend(areas)
    return Candidate(edit.pdf, len(edit.changes), edit.findings, edit.doubts + doubts, CHECKS, detector.seconds)
