"""Validate, redact, lay out, proofread. An engine is imported only by the step that runs it."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.detect import lone_words, read_terms
from pdfjob_documents.leftovers import keep_between_jobs
from pdfjob_documents.render.data import Data, read_data
from pdfjob_documents.render.faults import missing_glyph
from pdfjob_documents.render.html import importing
from pdfjob_documents.render.receipt import Receipt
from pdfjob_documents.render.redaction import Redacted, redact
from pdfjob_documents.render.template import HTML, Files, load_files, read_sources
from pdfjob_documents.render.transcript import Transcript
from pdfjob_documents.work import Finding, Probe, Work

if TYPE_CHECKING:
    from pdfjob_documents.render.html.bundle import BundledPage

# Tags let a screen reader follow the text, but past this much data they cost more than the layout.
_MOST_BYTES_TAGGED = 64 * 2**10


@dataclass(frozen=True)
class Rendered:
    """A PDF that is yet to be verified, with what the verifier needs."""

    pdf: bytes = field(repr=False)
    pages: int
    terms: tuple[str, ...] = field(repr=False)
    keep: tuple[str, ...] = field(repr=False)
    findings: tuple[Finding, ...]
    detector_seconds: dict[str, float]


def validate(work: Work) -> Probe:
    """Check the template, the data and the terms without laying anything out, and read the data's revision."""
    files = load_files(work.template)
    if HTML in files:
        with importing():
            from pdfjob_documents.render.html.fill import check
        check(files)
    data = read_data(work)
    _read_model(work, data)
    read_terms(work.terms)
    revision = str(data.get("revision"))
    return Probe(("application/json",), 0, 0, revision if re.fullmatch("[0-9]{1,6}", revision) else None)


def render(work: Work) -> Rendered:
    """Redact the data, lay it out with Typst or WeasyPrint, and proofread the PDF."""
    from pdfjob_documents.render.proof import proofread
    from pdfjob_documents.render.typeset import typeset

    files = load_files(work.template)
    if HTML in files:
        page, redacted = build_html_page(work)
        from pdfjob_documents.render.html.layout import layout

        pdf = layout(page, work.profile)
    else:
        redacted = _redact_for_template(work, files)
        pdf = typeset(files, redacted.data, work.profile, tagged=len(work.sources[0]) <= _MOST_BYTES_TAGGED)
    proof = proofread(pdf)
    if proof.lacks_a_glyph and HTML not in files:  # WeasyPrint says so itself.
        typeset(files, redacted.data, "PDF/A-2b", tagged=False)  # which refuses, and says for what script
        raise missing_glyph("")
    if proof.pages > work.rules.limits.max_pages:
        raise Problem(Reason.RENDERED_TOO_LONG, pages=proof.pages, limit=work.rules.limits.max_pages)
    return Rendered(pdf, proof.pages, redacted.terms, redacted.keep, proof.findings, redacted.detector_seconds)


def build_html_page(work: Work) -> tuple["BundledPage", Redacted]:
    """Fill an HTML template with the redacted data, and bundle it with its files."""
    with importing():
        from pdfjob_documents.render.html.bundle import bundle
        from pdfjob_documents.render.html.fill import fill

    files = load_files(work.template)
    redacted = _redact_for_template(work, files)
    return bundle(fill(files, redacted.data), files, work.profile), redacted


def _read_model(work: Work, data: Data) -> Receipt | Transcript | None:
    """Validate the data against a built-in template's model. Any other template has none."""
    builtin = work.template and work.template.builtin
    if not builtin:
        return None
    return Receipt.read(data) if builtin == "receipt" else Transcript.read(data)


def redact_data(work: Work) -> Redacted:
    """Read the data and redact what the template prints. In a transcript, the customer's names are terms too."""
    data = read_data(work)
    model = _read_model(work, data)
    terms = read_terms(work.terms) + (model.customer_names() if isinstance(model, Transcript) else [])
    return redact(data, model.printed() if model else data, work.rules, terms)


def _redact_for_template(work: Work, files: Files) -> Redacted:
    """Redact the data, and let the template's own words stay even where they are also terms."""
    redacted = redact_data(work)
    # The heading "Unit price" says nothing of a Ms Price, and blanking it would.
    own_words = _collect_words(*read_sources(files).values()) & lone_words(redacted.terms)
    return replace(redacted, keep=(*redacted.keep, *sorted(own_words)))


@keep_between_jobs
@lru_cache(maxsize=8)
def _collect_words(*texts: str) -> set[str]:
    """Collect the words of these texts, folded as terms are."""
    return lone_words(word for text in texts for word in set(re.findall(r"[^\W\d_]+", text)))
