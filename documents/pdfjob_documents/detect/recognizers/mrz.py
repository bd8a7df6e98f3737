"""The machine-readable zone of a passport, an identity card or a licence (ICAO 9303). All text here is folded."""

import re
from collections.abc import Iterator

#: OCR puts spaces into such a line, and reads some of its fillers as other signs.
_LINE = re.compile(
    r"(?<![a-z\d<])(?=[a-z\d]{0,43}<)[a-z\d<]{28,48}(?: ?[<«‹]+\d{0,2})*"
    r"|(?<![a-z\d<])(?=[a-z\d< ]{0,30}<<)(?=[a-z\d<«‹ ]{28})[a-z\d]++(?: ?[<«‹]++ ?[a-z\d]*+){2,}+"
    r"|\b[a-z\d]{9}\d[a-z]{3}\d{7}[mf]\d{7}[a-z\d]*"
)
#: A passport's second line, and a card's first: the document's number, and perhaps a personal number.
_NUMBERS = (
    re.compile(r"([a-z\d<]{9})\d[a-z<]{3}\d{7}[mfx<]\d{7}([a-z\d<]{0,14})"),
    re.compile(r"[iacd][a-z\d<][a-z<]{3}(?=[a-z]{0,8}\d)([a-z\d<]{9})\d([a-z\d]{6,15}<)?"),
)
#: A passport's first line has the kind of document and the country before the name.
_BEFORE_THE_NAME = re.compile(r"(?:[pv][a-z<]|[iac][d<r])[a-z][a-z<]{2}(?=[a-z])")
_SHORTEST_NAME = 3


def find_lines(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _LINE.finditer(text))


def read_names_and_numbers(line: str) -> list[str]:
    """List what such a line repeats of the card's print."""
    line = line.replace(" ", "")
    for shape in _NUMBERS:
        if match := shape.match(line):
            numbers = [number.strip("<") for number in match.groups("")]
            names = re.findall(r"(?<=\d)[a-z]{4,}(?=<)", line[match.end() :])
            return [number for number in numbers if len(number) >= 6] + names
    # A card's third line is the name alone, and has 30 characters.
    if len(line) > 32 and (prefix := _BEFORE_THE_NAME.match(line)):
        line = line[prefix.end() :]
    line = re.sub(r"(?<!\d)0(?!\d)", "o", line)  # In this typeface the two are nearly alike.
    # A run of one letter is fillers that OCR misread.
    words = re.findall(r"(?<![a-z\d])[a-z]+(?![a-z\d])", line)
    return [word for word in words if len(word) >= _SHORTEST_NAME and len(set(word)) > 1 and "<<" in line]
