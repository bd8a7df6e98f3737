"""Checks the labels, pseudonyms and last digits that stand in for findings, and hides them from the other checks.

No text is exempt for what it says. A page's layer of stand-ins is blanked only if it is nothing but patches and texts
in a standard font, and each text only once it is known to be a stand-in.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import pikepdf
from pypdfium2 import raw

from pdfjob_documents.detect import Detector
from pdfjob_documents.pdf import files, pdfium, values
from pdfjob_documents.pdf.geometry import Area, Box, Matrix, apply, bounds, grown, rounded, scaling, union
from pdfjob_documents.redact.stand_ins import CLOSING, FONT, FONT_NAME, MIDDLE, OPENING, StandIn, group_by_page
from pdfjob_documents.styles import STYLES, Replacement
from pdfjob_documents.styles.wording import Wording
from pdfjob_documents.work import Doubt

_NOWHERE: Box = (0, 0, 0, 0)
_NUMBER = rb"-?[\d.]+ "
_PATCH = rb"%bw (?:%b%b[ml] ){4}b\n" % (_NUMBER, _NUMBER, _NUMBER)
_TEXT = re.compile(rb"BT %b %bTf (?:%b){6}Tm <((?:[0-9a-f]{2})+)> Tj ET\n" % (FONT_NAME.encode(), _NUMBER, _NUMBER))
_LAYER = re.compile(
    rb"%b(?:%b)*+%b(?:%b)*%b" % (re.escape(OPENING), _PATCH, re.escape(MIDDLE), _TEXT.pattern, re.escape(CLOSING))
)
#: The longer side of the pictures in which stand-ins are looked at, in pixels: enough to see the smallest as ink.
_SIDE = 1200
#: Of 255: a text's darkest pixel is at least this much darker than its patch. A smaller change of a pixel is none.
_CONTRAST = 48


def check_replacements(replacements: Sequence[Replacement]) -> list[Doubt]:
    """Have each style check a template's replacements, which have no place yet."""
    return [Doubt(0, why, _NOWHERE, is_leak) for _, why, is_leak in _check_styles(replacements)]


def _check_styles(replacements: Sequence[Replacement]) -> Iterator[tuple[Replacement, str, bool]]:
    for name, style in STYLES.items():
        yield from style.check([each for each in replacements if each.style == name])


def check(data: bytes, stand_ins: Sequence[StandIn]) -> tuple[bytes, list[Doubt]]:
    """Read and look at the stand-ins of a result. Return its bytes with their layers blanked, and what is wrong."""
    if not stand_ins:
        return data, []
    pages = group_by_page(stand_ins)
    bare = _blank_layers(data, lambda number, layer: b" " * len(layer) if number in pages else layer)
    doubts, shown = [], list[tuple[Replacement, StandIn]]()
    with pdfium.open_document(data) as whole, pdfium.open_document(bare) as without:
        for number, own in pages.items():
            with closing(whole[number - 1]) as page, closing(without[number - 1]) as bare_page:
                lettered = [each for each in own if each.lettering]
                texts = list(_read_added_texts(page, bare_page, own[0].to_view))
                if len(texts) != len(lettered):
                    why = "more or fewer replacement texts than findings"
                    doubts.append(Doubt(number, why, _NOWHERE, is_leak=bool(texts)))
                    continue
                for each, (text, box) in zip(lettered, texts, strict=True):
                    shown.append((replace(each.replacement, text=text), each))
                    if not _lies_in(box, each.places):
                        doubts.append(Doubt(number, "replacement text outside its place", rounded(box)))
                doubts += [Doubt(number, why, rounded(box)) for why, box in _look(page, bare_page, own)]
    planned = {id(replacement): each for replacement, each in shown}
    for replacement, why, is_leak in _check_styles([replacement for replacement, _ in shown]):
        each = planned[id(replacement)]
        doubts.append(Doubt(each.page, why, rounded(union(map(bounds, each.places))), is_leak))
    return bare, doubts


def _read_added_texts(page: pdfium.PdfiumPage, bare: pdfium.PdfiumPage, to_view: Matrix) -> Iterator[tuple[str, Box]]:
    """Yield the texts that a page has more than its bare copy, as PDFium extracts them, each with its box."""
    with closing(page.get_textpage()) as text_page:
        for index in range(raw.FPDFPage_CountObjects(bare), raw.FPDFPage_CountObjects(page)):
            item = raw.FPDFPage_GetObject(page, index)
            if raw.FPDFPageObj_GetType(item) == raw.FPDF_PAGEOBJ_TEXT:
                buffer, edges = (raw.FPDF_WCHAR * 256)(), [raw.FS_FLOAT() for _ in range(4)]
                raw.FPDFTextObj_GetText(item, text_page, buffer, 512)
                raw.FPDFPageObj_GetBounds(item, *edges)
                left, bottom, right, top = (edge.value for edge in edges)
                text = bytes(buffer).decode("utf-16-le", "replace").strip("\0 ")
                yield text, bounds(to_view, (left, bottom, right, top))


def _lies_in(box: Box, places: Sequence[Matrix]) -> bool:
    middle = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    around = (grown(bounds(place), 1) for place in places if Area(place, "").holds([middle])[0])
    return any(union([box, each]) == each for each in around)


def _look(page: pdfium.PdfiumPage, bare: pdfium.PdfiumPage, stand_ins: Sequence[StandIn]) -> Iterator[tuple[str, Box]]:
    """Yield each text that cannot be seen on its patch, and any change outside the places."""
    scale = _SIDE / max(*page.get_size(), 1)
    new, old = (pdfium.draw_page(each, scale, grey=False)[..., 1].astype(np.int16) for each in (page, bare))

    def select(box: Box) -> tuple[slice, slice]:
        left, top, right, bottom = (max(round(edge), 0) for edge in bounds(scaling(scale), box))
        return slice(top, bottom + 1), slice(left, right + 1)

    changed = np.abs(new - old) > _CONTRAST
    for each in stand_ins:
        for place in each.places:
            changed[select(grown(bounds(place), 1 + 2 / scale))] = False
        if each.lettering:
            inside = [apply(each.lettering.box, x / 50, y / 10) for x in range(50) for y in (4, 5, 7)]
            rows, columns = (np.array([point[axis] * scale for point in inside], int) for axis in (1, 0))
            levels = new[rows.clip(0, new.shape[0] - 1), columns.clip(0, new.shape[1] - 1)]
            if levels.max() - levels.min() < _CONTRAST:
                yield "replacement text that cannot be seen", bounds(each.lettering.box)
    ys, xs = np.nonzero(changed)
    if len(xs):
        box = float(xs.min()), float(ys.min()), float(xs.max() + 1), float(ys.max() + 1)
        yield "a patch outside what was removed", bounds(scaling(1 / scale), box)


def blank_in_any_pdf(data: bytes, wording: Wording, detector: Detector) -> bytes:
    """Blank the stand-ins of a file from anywhere. What a text only claims to be one stays, to be searched."""
    count = len(_TEXT.findall(data))

    def blank(text: re.Match[bytes]) -> bytes:
        words = bytes.fromhex(text[1].decode()).decode("cp1252", "replace")
        return b" " * len(text[0]) if wording.is_a_stand_in(words, count, detector) else text[0]

    return _blank_layers(data, lambda _, layer: _TEXT.sub(blank, layer)) if count else data


def _blank_layers(data: bytes, blank: Callable[[int, bytes], bytes]) -> bytes:
    """Overwrite each page's layer with what `blank` makes of its page number and bytes. No offset changes."""
    with files.open_pdf(data) as pdf:
        layers = list(_find_layers(pdf))
    blanked = {layer: blank(number, layer) for number, layer in layers}
    # The same bytes somewhere else in the file could mean anything.
    surplus = Counter(match[0] for match in _LAYER.finditer(data)) - Counter(layer for _, layer in layers)
    return _LAYER.sub(lambda match: match[0] if surplus[match[0]] else blanked[match[0]], data)


def _find_layers(pdf: pikepdf.Pdf) -> Iterator[tuple[int, bytes]]:
    """Yield each page's last content stream, if it is a layer in the standard font that nothing else refers to."""
    sources = (
        (item.stream_dict if isinstance(item, pikepdf.Stream) else item).unparse(resolved=True)
        for item in pdf.objects
        if isinstance(item, pikepdf.Object)
    )
    uses = Counter(int(number) for source in sources for number in re.findall(rb"(?<!\d)(\d{1,10}) \d+ R\b", source))
    for number, page in enumerate(pdf.pages, 1):
        contents, font = values.get(page.obj, "/Contents"), values.get(page.obj, "/Resources", "/Font", FONT_NAME)
        if not isinstance(contents, pikepdf.Array) or contents.is_indirect or not len(contents):
            continue
        stream = contents[-1]
        is_plain = isinstance(stream, pikepdf.Stream) and set(stream.keys()) == {"/Length"}
        is_standard = {key: values.name(value) for key, value in values.entries(font)} == FONT
        if is_plain and is_standard and uses[stream.objgen[0]] == 1:
            layer = stream.read_raw_bytes()
            if _LAYER.fullmatch(layer):
                yield number, layer
