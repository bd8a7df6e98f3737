"""Finds personal data on each page of the sources, and writes one file without it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pikepdf

from pdfjob.resources.policy import Region
from pdfjob_documents import progress
from pdfjob_documents.detect import Detector, Span
from pdfjob_documents.pdf import annotations, values
from pdfjob_documents.pdf.content import Reader
from pdfjob_documents.pdf.copying import Copier
from pdfjob_documents.pdf.geometry import Area, bounds, box_area, grown, is_flat, onto, overlap, rounded
from pdfjob_documents.read import page_breaks
from pdfjob_documents.read.ocr_scanner import OcrScanner
from pdfjob_documents.read.text_layer import Layout
from pdfjob_documents.redact import erase
from pdfjob_documents.redact.erase import Changes
from pdfjob_documents.redact.writer import Writer
from pdfjob_documents.sources import uploads
from pdfjob_documents.work import Doubt, Finding

REGION = "region"
_FAR = 1e6


@dataclass
class Edit:
    pdf: bytes = field(default=b"", repr=False)
    changes: list[Changes] = field(default_factory=list)
    """For each page."""
    findings: list[Finding] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    texts: set[tuple[str, str]] = field(default_factory=set, repr=False)
    """The kind and the text of what was found."""


@dataclass
class Editor:
    detector: Detector
    sight: Callable[[], OcrScanner]
    """Makes one for each file."""
    regions: Sequence[Region]
    max_pixels: int
    missed: Mapping[int, Sequence[Area]] = field(default_factory=dict)
    """By page, where the verifier found something in an earlier result."""

    def edit(self, files: Sequence[bytes]) -> Edit:
        edit = Edit()
        with pikepdf.new() as target:
            for number, data in enumerate(files, 1):
                with uploads.parse_errors_as(number), uploads.open_pdf(data) as pdf:
                    self._file(Reader(pdf, self.max_pixels, len(data)), target, edit)
            edit.pdf = uploads.saved(target)
        return edit

    def _file(self, reader: Reader, target: pikepdf.Pdf, edit: Edit) -> None:
        pdf, writer = reader.pdf, Writer(reader, Copier(target, self.detector))
        self._sight = self.sight()
        first = len(edit.changes) + 1
        last = first + len(pdf.pages) - 1
        sheets = (reader.page(page.obj) for page in pdf.pages)
        for number, (layout, shares) in enumerate(page_breaks.layouts(sheets, self.detector), first):
            progress.reached(number, last)
            sheet, page = layout.sheet, layout.sheet.root.source
            regions = [
                Area(onto((max(left, -_FAR), max(top, -_FAR), min(right, _FAR), min(bottom, _FAR))), REGION)
                for left, top, right, bottom in (r.box for r in self.regions if not r.pages or number in r.pages)
            ]
            changes = self._sheet(layout, shares, number, regions, self.missed.get(number, ()), edit)
            marks = annotations.marks(page, reader.layers)
            writer.page(sheet, changes.boxes, marks)
            changes.touched += [bounds(sheet.to_view, box) for box in annotations.redrawn(page)]
            edit.changes.append(changes)
            for glyph in writer.procedures():
                if self._sheet(Layout(glyph), (), number, (), (), edit).touched:
                    changes.touched.append(sheet.box)
        writer.finish()
        if values.get(pdf.Root, "/NeedsRendering") is True:
            edit.doubts.append(Doubt(first, "an XFA form that only its own viewer can draw", (0, 0, 0, 0)))

    def _sheet(
        self,
        layout: Layout,
        shares: Sequence[Span],
        page: int,
        regions: Sequence[Area],
        missed: Sequence[Area],
        edit: Edit,
    ) -> Changes:
        sheet, changes = layout.sheet, Changes()
        seen = self._sight.look(layout).found
        edit.texts.update((area.kind, text) for area, text in seen)
        found = self._cut_text(layout, shares, changes, edit)
        for area in *(area for area, _ in seen), *missed:
            self._clear(layout, area, changes)
            if not any(overlap(area.box, other.box) > 0.4 * box_area(area.box) for other in found):
                found.append(area)
        for area in (region for region in regions if not is_flat(region.matrix)):
            self._clear(layout, area, changes)
            changes.boxes.append(area)
            found.append(area)
            if sheet.has_tiles:
                edit.doubts.append(Doubt(page, "a pattern may repeat under a region", rounded(area.box)))
        self._drop_replacements(layout)
        # A black box must not hide text that stays, as it would for a watermark.
        changes.boxes = [box for box in changes.boxes if not erase.hides_text(layout, box)]
        changes.touched += [grown(box.box, 1) for box in changes.boxes]
        if found and sheet.has_tiles:
            changes.touched.append(sheet.box)
        edit.findings += [Finding(page, area.kind, rounded(area.box)) for area in found]
        return changes

    def _cut_text(self, layout: Layout, shares: Sequence[Span], changes: Changes, edit: Edit) -> list[Area]:
        found = []
        for hit in layout.hits(self.detector, shares):
            parts = erase.stretches(layout.sheet, hit)
            is_new = any(not run.is_cut(position) for run, positions, _ in parts for position in positions)
            is_hidden = all(run.drawing.is_hidden or not run.is_seen for run, _, _ in parts)
            if not is_new and not is_hidden:
                continue
            edit.texts.add((hit.kind, hit.text))
            for run, positions, matrix in parts:
                run.cut(positions)
                changes.touched.append(erase.ink(run, matrix))
            for matrix in erase.joined([matrix for _, _, matrix in parts]):
                found.append(area := Area(matrix, hit.kind))
                # Text that is invisible, or that an image is drawn over, is a scanner's reading of those pixels.
                under = -1 if parts[0][0].style.is_invisible else hit.parts[0].run
                erase.blank_pixels(layout.sheet, area, changes, after_run=under)
                if not is_hidden:
                    changes.boxes.append(area)
        return found

    def _clear(self, layout: Layout, area: Area, changes: Changes) -> None:
        """Remove all that is there."""
        is_region = area.kind == REGION
        had_glyphs = erase.cut_glyphs(layout, area, changes, any_part=is_region)
        had_shapes = erase.cut_shapes(layout.sheet, area, changes, slack=0 if is_region else 1)
        erase.blank_pixels(layout.sheet, area, changes)
        changes.cleared.append(area)
        if (had_glyphs or had_shapes) and not is_region:
            changes.boxes.append(area)

    def _drop_replacements(self, layout: Layout) -> None:
        for replacement, _ in layout.telling_replacements(self.detector):
            replacement.drop()
        for replacement in layout.sheet.replacements:
            runs = layout.sheet.runs[replacement.first_run : replacement.last_run]
            if not runs or any(run.at in run.drawing.cuts for run in runs):
                replacement.drop()
