"""What could not be read on a page, and so must not pass unseen."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence

from pdfjob_documents.ocr.engine import OcrLine, OcrWord, Picture
from pdfjob_documents.pdf.geometry import Box, Matrix, bounds, box_area, inverse, multiply, onto, overlap
from pdfjob_documents.read.fields import Form
from pdfjob_documents.read.ocr_scanner import Scan

#: Draws the whole page as a reader sees it, and gives the matrix from its pixels to view space.
DrawPage = Callable[[], tuple[Picture, Matrix]]

#: Under this confidence a line is not read at all. Under the second, a number or an email in it may be misread.
_UNREAD, _SHAKY = 0.7, 0.85
#: Print has about two characters to each height of its line. With under this many, most were left out.
_FEWEST_CHARACTERS = 0.5
#: A shorter line than this, in its own heights, is as often a logo, a stamp or a tick box as it is writing.
_SHORTEST = 5
#: So many short lines that cannot be read are writing all the same.
_MOST_SHORT_LINES = 6
#: OCR misreads blurred print with some confidence. Such a line is read when it is this sure of this share of it.
_SURE, _READ_SHARE = 0.97, 0.9
#: A value is looked for this many heights of its label to the right.
_BESIDE = 20
#: In points. What is lower than this on the page and beyond OCR too is a pattern to a reader.
_MICROPRINT = 3


def find_unread_lines(scan: Scan, picture: Picture) -> Iterator[Box]:
    """Yield the lines of a raster that are blurred, scrawled or in a script that OCR lacks, in view space."""
    from pdfjob_documents.vision.blur import find_blurred_lines  # OpenCV is slow to load, and few pages need it.
    from pdfjob_documents.vision.desk import is_on_the_desk

    # A font that says it draws another script is believed, since its text has been searched as text.
    if any(_is_another_script(run.piece.text) for run in scan.raster.runs):
        return
    sure = [bounds(line.matrix) for line in scan.lines if line.confidence >= _SURE and _length(line.matrix) >= 2]

    def may_be_print(line: Matrix) -> bool:
        return not _is_microprint(line, scan) and not is_on_the_desk(picture, bounds(line), sure)

    unread = [line.matrix for line in scan.lines if _is_unread(line) and _length(line.matrix) >= 2]
    unread = list(filter(may_be_print, unread))
    is_unreadable = scan.raster.is_image and len(unread) >= _MOST_SHORT_LINES and 3 * len(unread) > len(scan.lines)
    doubtful = [line for line in unread if is_unreadable or _length(line) >= _SHORTEST or _is_a_word(line, sure)]
    doubtful += [word.matrix for line in scan.lines for word in line.words if _mixes_scripts(word)]
    for line in find_blurred_lines(picture) if scan.raster.is_image else ():
        is_read = sum(overlap(bounds(line), other) for other in sure) >= _READ_SHARE * box_area(bounds(line))
        if not is_read and may_be_print(line):
            doubtful.append(line)
    yield from (bounds(multiply(line, scan.raster.matrix)) for line in doubtful)


def find_unread_values(form: Form, kinds: Collection[str], draw_page: DrawPage) -> Iterator[Box]:
    """Yield the ink beside each label of these kinds in which OCR saw no writing at all, in view space."""
    from pdfjob_documents.vision.blur import find_ink_along

    page, answered = form.page, {id(field.label) for field in form.fields}
    for line, labels in form.labels.items():
        label = labels[-1] if labels else None
        if (
            not label
            or label.end < len(line.text)
            or label.is_weak
            or label.kinds.isdisjoint(kinds)
            or id(label) in answered
        ):
            continue
        neighbour = page.right_of(line, _BESIDE)
        left, right = (
            line.right + 0.3 * line.height,
            neighbour.left if neighbour else line.right + _BESIDE * line.height,
        )
        if right - left < 3 * line.height:
            continue
        picture, to_view = draw_page()
        zone = multiply(onto((left, line.top, right, line.bottom)), inverse(page.to_upright))
        if ends := find_ink_along(picture, multiply(zone, inverse(to_view))):
            yield bounds(zone, (ends[0], 0, ends[1], 1))


def _is_a_word(line: Matrix, sure: Sequence[Box]) -> bool:
    """Say whether a short line begins where a well-read one does and is as high, which a logo or a stamp is not."""
    left, top, _, bottom = bounds(line)
    height = bottom - top
    near = [box for box in sure if abs(box[0] - left) < 0.3 * height and abs(box[1] - top) < 3 * height]
    return _length(line) >= 2.5 and any(0.75 < (box[3] - box[1]) / height < 1.33 for box in near)


def _mixes_scripts(word: OcrWord) -> bool:
    """Say whether OCR has spelt a word from whatever letters look alike, as it does one in a script that it lacks."""
    letters = [character for character in word.text if character.isalpha() and character != "μ"]
    has_latin = any(character.isascii() for character in letters)
    return word.confidence < _SURE and len(letters) >= 4 and has_latin and _is_another_script("".join(letters))


def _is_microprint(line: Matrix, scan: Scan) -> bool:
    return math.hypot(*multiply(line, scan.raster.matrix)[2:4]) < _MICROPRINT


def _length(line: Matrix) -> float:
    return math.hypot(*line[:2]) / math.hypot(*line[2:4])


def _is_unread(line: OcrLine) -> bool:
    text = "".join(word.text for word in line.words)
    if line.confidence < _UNREAD:
        return True
    is_sparse = len(text) < _FEWEST_CHARACTERS * _length(line.matrix)
    return line.confidence < _SHAKY and (is_sparse or "@" in text or sum(map(str.isdigit, text)) >= 7)


def _is_another_script(text: str) -> bool:
    return any(character.isalpha() and "\u0370" <= character < "\u1e00" for character in text)
