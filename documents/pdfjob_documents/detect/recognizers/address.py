"""Postal addresses and named places.

An address is found by one unmistakable part, such as a street with its number, a flat or a postcode. It then grows
over the neighbouring tokens that could belong to one, since every country orders the parts in its own way.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator

from pdfjob_documents.detect.labels import BUSINESS_NUMBER, Label
from pdfjob_documents.detect.models import tagger
from pdfjob_documents.detect.models.tagger import PARTICLES, Token, ends_sentence
from pdfjob_documents.detect.text import Span, Text

_STREET = r"street|st|road|rd|avenue|ave|boulevard|blvd|lane|ln|crescent|terrace|parkway|pkwy|highway|hwy|turnpike|str"
# Also everyday words, so they make a street only after a name.
_LOOSE_STREET = (
    r"drive|dr|way|place|pl|court|ct|close|square|sq|circle|cir|row|walk|hill|park|gardens|grove|mews|trail|loop|alley"
    r"|plaza|quay|parade|rise|view|green|heights|crossing|point|ridge|pike|route|estate|wharf|broadway"
    r"|(?:bend|bluff|branch|bridge|brook|burg|bypass|canyon|causeway|center|centre|cliff|common|corner|cove|creek|crest"
    r"|crossroad|dale|expressway|extension|fall|ferry|field|flat|ford|forest|forge|fork|freeway|garden|gateway|glen"
    r"|harbor|haven|hill|hollow|island|isle|junction|knoll|lake|landing|lodge|manor|meadow|mill|motorway|mount|mountain"
    r"|orchard|oval|pass|passage|path|pine|plain|prairie|ranch|rapid|river|run|shore|spring|spur|station|stream|summit"
    r"|trace|track|valley|viaduct|village|ville|vista|well|camp|cape|club|course|dam|divide|fort|inlet|key|light|lock"
    r"|mission|neck|overpass|port|ramp|rest|shoal|skyway|throughway|tunnel|underpass|union|via|wall|marg|nagar)s?"
)
_STREET_FIRST = (
    r"rue|avenue|av|avda|avenida|boulevard|bd|chemin|allee|impasse|quai|cours|place|route|via|viale|vicolo|corso|strada"
    r"|piazza|piazzetta|largo|calle|c/|carrer|carretera|ctra|camino|paseo|plaza|rua|travessa|praca|estrada|alameda|ul"
    r"|ulica|aleja|al|pl|plac|os|rambla|ronda|pasaje|borgo|contrada|trg|jalan|λεωφοροσ|οδοσ|πλατεια|ул|улица|проспект"
)
_STREET_ENDING = (
    r"strasse|str|gasse|weg|platz|allee|damm|ufer|straat|laan|plein|gracht|kade|vej|gade|straede|vei|veien|vegen"
    r"|gata|gatan|vagen|stigen|torget|ring|steig|pfad|baan|singel|grand|katu|tie|kuja|vegur|braut|straeti|utca|utja"
    r"|cesta|ulice|sokak|caddesi|polku|pad|dijk|dreef|steeg|hof|markt"
)
_STREET_LAST = rf"{_STREET_ENDING}|u|ut|ter|alle|put|krt|rkp|tee|mnt|gate|terrasse|ulica"
_UNIT = r"apt|apartment|suite|ste|flat|unit|floor|fl|room|building|bldg|box"
_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|P[AR]|RI|S[CD]|T[NX]|UT|V[AT]"
    "|W[AIVY]|AS|FM|GU|MH|MP|PW"
)
_NUMBER = r"\d{1,5}[a-z]?(?:[-/]\d{1,4})?(?![\w%]|[.,:/-]\d)"
_NAME = r"(?:(?:[^\W\d_][\w'-]{0,30}+|\d{1,3}(?:st|nd|rd|th))\.?[ ]?\r?\n?(?<=\s))"
_POSTCODE_AND_TOWN = r"(?:\d{4,5}(?:-\d{3})?|\d{3} \d\d|\d\d-\d{3}|\d{4} ?[a-z]{2}),?\s(?P<town>[^\W\d_]{2,})"
_START = r"(?<![\w$€£#@])(?<!\d[.,:/-])"
# A group called `name` must pass for a name, and not for prose.
_PARTS = [
    re.compile(_START + pattern)
    for pattern in (
        rf"{_NUMBER},? (?P<name>{_NAME}{{1,4}}?)(?:{_STREET}|(?P<loose>{_LOOSE_STREET}))\b",
        rf"(?P<name>{_NAME})(?P<loose>{_STREET})\b",
        rf"(?:rue|calle|avenida|avda|rua|ul|piazza)\.? (?P<name>{_NAME}{{1,5}}?){_NUMBER}",
        rf"(?:{_STREET_FIRST})(?P<loose>\.? )(?P<name>{_NAME}{{1,5}}?|{_NAME}{{0,4}}[^\W\d_]+, ){_NUMBER}",
        rf"{_NUMBER},? (?:{_STREET_FIRST})(?P<loose>\.? )(?P<name>{_NAME}{{0,3}}?[^\W\d_]{{4,}})",
        rf"(?P<name>[^\W\d_][\w-]{{1,30}})(?:{_STREET_ENDING})(?P<loose>\.?) {_NUMBER}",
        rf"(?P<name>{_NAME})(?:{_STREET_LAST})(?P<loose>\.?) {_NUMBER}",
        # A house number, then a postcode and its town.
        rf"(?P<name>{_NAME}|[^\W\d_]{{3,30}}, ){_NUMBER}(?P<loose>,? ?\r?\n|, ){_POSTCODE_AND_TOWN}",
        r"(?:apt|apartment|suite|ste)\.? ?#?[a-z]?\d{1,5}[a-z]?\b|flat \d{1,3}[a-z]?(?=[,\r\n])",
        r"(?<=[a-z], )(?!i[dn]|o[hkr]|me|hi|as)" + rf"(?:{_STATES.lower()}) \d{{5}}\b",
        r"(?:(?<=\n)|(?<=, ))[a-z]{1,2}\d[a-z\d]? \d(?:st|nd|rd|th)\b",  # Elsewhere, that is an ordinal.
        r"(?:p\.? ?o\.? ?box|post office box|postbo(?:x|ks)|postfach|postbus|(?:psc|unit|cmr) \d+,? box) \d+",
        r"(?:us(?:s|ns|nv|cgc) [^\n]{1,30}\s+)?[adf]po,? a[aep] \d{5}",
        r"(?:[a-z]{1,2}\d[a-z\d]? \d[abd-hjlnp-uw-z]{2}(?<!\d(?:st|nd|rd|th))|[a-z]\d[a-z] ?\d[a-z]\d)\b",
    )
]
_STATE_AND_ZIP = re.compile(rf"(?<=[a-zA-Z]),? (?!ID )(?:{_STATES}) {{1,2}}\d{{5}}(?:-\d{{4}})?\b")
_ANNOUNCED = Label(
    r"address(?: is)?|(?:live[sd]?|living|reside[sd]?|residing|located|staying) (?:at|on|in)|corner of"
    r"|(?:sen[dt]|ship(?:ped)?|deliver(?:ed)?|mail(?:ed)?|bill|mov(?:ed?|ing))(?: \w+){0,3} to",
    then=r"(?: is| to| with)?[\s:?]{1,4}",
)
_POSTCODE = Label(r"zip(?: code)?|post(?:al )?code")
_ADDRESS_WORD = re.compile(rf"{_STREET}|{_STREET_FIRST}|{_STREET_LAST}|{_UNIT}")
_PLACE_WORD = re.compile(rf"{_LOOSE_STREET}|north|south|east|west|new|port|upper|lower|saint|nad|pod")
_MEASURE = r"m?g|mcg|kg|m?l|oz|lbs?|iu|[mck]m|[gmt]b|[ap]m|x|%|inch(?:es)?|hour|day|week|month|year"
_HOUSE_NUMBER = re.compile(rf"\d{{1,6}}(?!(?:{_MEASURE})$)[a-z]{{0,2}}|\d{{1,5}}[-/]\d{{1,4}}")
_LINE_OF_DIGITS = re.compile(
    r"[ \t]*\r?\n[ \t]*(?!(?:\d\d[-/]\d\d[-/]\d{4}|\d{4}-\d\d-\d\d)\b)\d(?:[ /-]?\d){7,11}$", re.M
)
_LINKS = (*PARTICLES, ",", ".", "(", ")", "#", "/", "-")
_MOST_TOKENS = 32


def addresses(tokens: list[Token], plain: str, folded: str) -> Iterator[tuple[int, int]]:
    starts = [token.start for token in tokens]
    grown = -1
    for first, last in sorted(_parts(tokens, starts, plain, folded)):
        if last > grown:
            first, grown = _start(tokens, first, folded), _end(tokens, last, folded)
            while further := _next_part(tokens, grown):
                grown = _end(tokens, further, folded)
            digits = _LINE_OF_DIGITS.match(folded, tokens[grown].end)  # a long postcode, or a telephone number
            yield tokens[first].start, digits.end() if digits else tokens[grown].end
    yield from _places(tokens)


def _places(tokens: list[Token]) -> Iterator[tuple[int, int]]:
    """What the model takes for a place, with the rest of its name."""
    follows = False
    for index, token in enumerate(tokens):
        joins = follows and not token.breaks
        is_code = len(token.text) < 4 and token.text.isupper()  # USD, UK
        likely = token.place + joins * (token.person + token.company) > 0.5
        if follows := likely and token.is_proper and not is_code and not _is_a_thing(tokens, index):
            yield tokens[index - joins].start, token.end


def _is_a_thing(tokens: list[Token], index: int) -> bool:
    return index > 0 and tokens[index].text.islower() and tokens[index - 1].key == "the"


def _parts(tokens: list[Token], starts: list[int], plain: str, folded: str) -> Iterator[tuple[int, int]]:
    """The first and last token of each unmistakable part."""
    for match in (
        *(match for pattern in _PARTS for match in pattern.finditer(folded)),
        *_STATE_AND_ZIP.finditer(plain),
    ):
        groups = match.groupdict()
        name = (
            tokens[bisect_left(starts, match.start("name")) : bisect_left(starts, match.end("name"))] if groups else []
        )
        first, last = bisect_left(starts, match.start()), bisect_left(starts, match.end()) - 1
        if "town" in groups and tokens[last].common and tokens[last].place < 0.2:
            continue
        placed = any(token.place > 0.5 for token in tokens[last + 1 : last + 3]) and tokens[first].text.isdigit()
        if first <= last and (not groups or _is_a_name(name, strictly=groups.get("loose") is not None and not placed)):
            yield first, last
    for index, token in enumerate(tokens):
        if _HOUSE_NUMBER.fullmatch(token.key) and _is_a_bare_address(tokens, index, folded):
            yield index, index


def _is_a_name(tokens: list[Token], *, strictly: bool) -> bool:
    words = [token for token in tokens if token.is_word and token.key not in PARTICLES]
    if any(_PROSE.fullmatch(token.key) for token in words):
        return False
    return not strictly or (bool(words) and all(token.is_proper for token in words[-1:]))


_PROSE = re.compile(
    r"an?|the|this|that|my|your|our|his|her|their|its|and|or|to|on|in|at|by|for|from|with|is|are|was|i|we|you|it|per"
    r"|down|up|across|along|same|each|every|one|any|no|please|thanks|he|she|they|has|had|but|not|so|if"
)


def _is_a_bare_address(tokens: list[Token], index: int, folded: str) -> bool:
    """A number beside a name with no word for "street": it takes an announcement, or a place that the model knows."""
    if BUSINESS_NUMBER.precedes(folded, tokens[index].start):
        return False
    if _POSTCODE.precedes(folded, tokens[index].start):
        return True
    first, last = _reach(tokens, index, -1, folded), _reach(tokens, index, 1, folded)
    around = tokens[first : last + 1]
    if _ANNOUNCED.precedes(folded, tokens[first].start):
        return any(token.is_proper for token in around)
    if re.fullmatch(r"(?:19|20)\d\d", tokens[index].text):
        return False
    following = tokens[index + 1 : index + 2]
    if any(re.fullmatch(_MEASURE, token.key) for token in following):
        return False
    if _follows_a_place_word(tokens, first, last) or _is_a_named_street(tokens, first, index, last):
        return True
    numbers = sum(token.text[0].isdigit() for token in around)
    rare = [token for token in around if token.is_proper and not token.common]
    beside = tokens[max(first, index - 1) : min(last, index + 1) + 1]
    # Streets are often named after people, and the model knows few towns.
    several = numbers > 1 and any(token.place + token.person > 0.5 for token in rare)
    return any(token.place > 0.5 and not _is_a_count(tokens, index) for token in beside) or several


def _is_a_count(tokens: list[Token], index: int) -> bool:
    return any(token.text.islower() and token.text.endswith("s") for token in tokens[index + 1 : index + 2])


def _follows_a_place_word(tokens: list[Token], first: int, last: int) -> bool:
    """As in "outside Dolac 9", where no word says street, but the model sees a name."""
    named = any(
        token.is_proper and not token.common and token.person + token.place + token.company > 0.5
        for token in tokens[first : last + 1]
    )
    return named and first > 0 and tokens[first - 1].key in ("at", "outside", "near", "opposite", "behind")


def _is_a_named_street(tokens: list[Token], first: int, index: int, last: int) -> bool:
    """As in "to Bachova 4.": a person's or a place's name, where a place would stand, and a number that ends it."""
    named = any(not token.common and token.person + token.place > 0.5 for token in tokens[first:index])
    after = tokens[index + 1 : index + 2]
    ends = index < last or not any(token.is_word and not _PROSE.fullmatch(token.key) for token in after)
    return named and ends and first > 0 and tokens[first - 1].key in ("to", "of", "on", "in", "from")


def _fits(tokens: list[Token], index: int, folded: str) -> bool:
    token = tokens[index]
    if index + 1 < len(tokens) and tokens[index + 1].text == ":":  # the label of the next field
        return False
    if not token.is_word:
        return bool(_HOUSE_NUMBER.fullmatch(token.key)) and not BUSINESS_NUMBER.precedes(folded, token.start)
    if _PROSE.fullmatch(token.key):
        return token.text in ("IN", "ON", "OR") and tokens[index - 1].text == ","  # Indiana, Ontario, Oregon
    if _PLACE_WORD.fullmatch(token.key) and any(not near.common and near.is_word for near in _near(tokens, index)):
        return True
    if token.text.isupper() and len(token.text) < 4 and not tokens[index - 1].is_word:  # a region's code
        return True
    if token.is_proper:
        opens = token.breaks or not index or ends_sentence(tokens, index - 1)
        return not (token.common and opens) or token.place > 0.2 or bool(_ADDRESS_WORD.fullmatch(token.key))
    return not token.common or token.place > 0.2 or bool(_ADDRESS_WORD.fullmatch(token.key))


def _near(tokens: list[Token], index: int) -> list[Token]:
    return tokens[max(0, index - 1) : index] + tokens[index + 1 : index + 2]


def _reach(tokens: list[Token], index: int, step: int, folded: str) -> int:
    """The furthest token on this line, in one direction, that could still be part of the address."""
    reached = index
    for at in range(index + step, min(max(index + _MOST_TOKENS * step, -1), len(tokens)), step):
        token = tokens[at]
        if tokens[max(at, at - step)].breaks or (ends_sentence(tokens, at) and not _is_ordinal(tokens, at)):
            break
        if token.key in _LINKS or (token.is_word and len(token.key) == 1 and token.key != "i"):
            continue
        if token.key == "and" and 0 < at + step < len(tokens) and _is_a_crossing(tokens, at):
            continue
        if not _fits(tokens, at, folded):
            break
        reached = at
    return reached


def _is_ordinal(tokens: list[Token], dot: int) -> bool:
    """In some countries a house number ends in a dot."""
    after = tokens[dot + 1 : dot + 2]
    return tokens[dot - 1].text.isdigit() and any(
        token.text == "," or re.fullmatch(_UNIT, token.key) for token in after
    )


def _is_a_crossing(tokens: list[Token], index: int) -> bool:
    streets = tokens[index - 1], *tokens[index + 1 : index + 2]
    return all(token.is_proper or not token.common or _ADDRESS_WORD.fullmatch(token.key) for token in streets)


def _start(tokens: list[Token], index: int, folded: str) -> int:
    first = _reach(tokens, index, -1, folded)
    if [token.key for token in tokens[max(0, first - 3) : first]] == ["the", "corner", "of"]:
        return first - 3
    line = next((at for at in range(first, max(first - 4, 0), -1) if tokens[at].breaks), 0)
    # A flat or a town has its street on the line above.
    is_street = re.fullmatch(r"\d{1,2}[a-z]?", tokens[first].key)  # Longer numbers may be postcodes.
    if line and not is_street and not any(token.is_word for token in tokens[line:first]):
        above = _reach(tokens, line - 1, -1, folded)
        parts = tokens[above:line]
        if any(_HOUSE_NUMBER.fullmatch(token.key) for token in parts) and any(token.is_word for token in parts):
            return above
    return first


def _end(tokens: list[Token], index: int, folded: str) -> int:
    last = _reach(tokens, index, 1, folded)
    for _ in range(5):
        following = next((at for at in range(last + 1, min(last + 6, len(tokens))) if tokens[at].text[0].isalnum()), 0)
        between = tokens[last + 1 : following + 1]
        if not following or not 0 < sum(token.breaks for token in between) < 3 or not _fits(tokens, following, folded):
            break
        further = _reach(tokens, following, 1, folded)
        goes_on = any(not token.breaks and token.text[0].isdigit() for token in tokens[further + 1 : further + 2])
        if goes_on or not _is_a_line_of_address(tokens[following : further + 1]):
            break
        last = further
    return last


def _next_part(tokens: list[Token], last: int) -> int | None:
    """A town or a postcode so close that the unknown words before it must belong to the address too."""
    for at in range(last + 1, min(last + 7, len(tokens))):
        token, ends = tokens[at], at + 1 == len(tokens) or tokens[at + 1].breaks or not tokens[at + 1].is_word
        if token.breaks > 1 or token.text in (":", ";", "?", "!") or _PROSE.fullmatch(token.key):
            break
        if ends_sentence(tokens, at) and not (
            tokens[at - 1].text.isdigit() and at + 1 < len(tokens) and tokens[at + 1].breaks
        ):
            break
        if BUSINESS_NUMBER.precedes(token.key, len(token.key)):
            break
        postcode = re.fullmatch(r"\d{5}", token.text) and (ends or token.breaks)
        if postcode or (token.is_proper and token.place > 0.5):
            return at
    return None


def _is_a_line_of_address(line: list[Token]) -> bool:
    if len(line) == 1 and re.fullmatch(r"[A-Z]{2,3}|\d{4,6}|\d{4}[A-Za-z]{2}", line[0].text):  # a region or a postcode
        return True
    return any(
        token.is_word and (not token.common or token.place > 0.2 or re.fullmatch(_UNIT, token.key)) for token in line
    )


def recognize(text: Text) -> Iterator[Span]:
    assert text.model
    if "tokens" not in text.shared:
        text.shared["tokens"] = tagger.load(text.model).tag(text.plain.text)
    tokens = text.shared["tokens"]
    return (
        Span(*text.plain.origin(start, end), "address", 0.8, "the name model")
        for start, end in addresses(tokens, text.plain.text, text.folded.text)
    )
