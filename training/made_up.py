"""Makes up labelled rows in the shape of forms, payslips, statements, cards, invoices and letters.

Names, companies and addresses come from Faker, and the words around them from `wording/`.
"""

import random
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from faker import Faker

from pdfjob_documents.detect.views import View
from training.rows import Row, join, plain, respell, wrap

_WORDING = Path(__file__).with_name("wording")
_LANGUAGES = ("en", "en", "en", "en", "de", "fr", "es")
_FOREIGN_NAMES = """it_IT pt_BR pt_PT nl_NL pl_PL cs_CZ sv_SE da_DK no_NO fi_FI hu_HU ro_RO tr_TR
hr_HR sl_SI is_IS lt_LT et_EE id_ID vi_VN en_IN en_PK en_NG en_KE yo_NG sw zu_ZA en_TH
de_DE fr_FR es_ES es_MX ja_JP zh_CN az_AZ uz_UZ"""
_OTHER_SCRIPTS = "ru_RU ru_RU uk_UA el_GR zh_CN zh_TW ja_JP ko_KR ar_AA he_IL hi_IN"
_FOREIGN_ADDRESSES = "it_IT pt_BR pt_PT nl_NL nl_BE pl_PL cs_CZ sv_SE da_DK no_NO fi_FI hu_HU el_GR hr_HR ro_RO"
_NAME_FORMS = (
    *["{first} {last}"] * 8,
    *["{last}, {first}", "{first} {initial}. {last}", "{last} {first}", "{first} {middle} {last}"] * 2,
    "{first} {initial} {last}",
    "{last}, {first} {initial}",
    "{last},{first}",
    "{initial}. {last}",
    "{initial} {last}",
    "{first} {initial}.",
    "{LAST} {first}",
    "{first} {LAST}",
    "{first} {last} {second}",
    "{first} {last}-{second}",
    "{first}\n{last}",
    "{first} {word}",
    "{first} {initial}. {word}",
    "{word}, {first}",
    "{last}\n{first} {middle}",
)
_US_STREETS = "St St. Street Street Ave Avenue Rd Road Dr Drive Blvd Ln Lane Way Ct Pl Pkwy Hwy Cir"
_MISREADINGS = {"e": "oac", "o": "ea0", "i": "lt1", "l": "it1", "m": ("rn", "n"), "r": ("t", ""), "t": ("l", "f", "")}
_SPECKS = "| _ — ee ae oe Ss il fi Wl aa eS Nn rn Xx oO ii Fe Co Ly wy EE LL Vv y l a i 7 4 0 = * © » ~ ."


@cache
def _faker(locale: str) -> Faker:
    return Faker(locale, use_weighting=False)


class Writer:
    """Writes the parts of one document, in one language."""

    def __init__(self, language: str, chance: random.Random, words: dict[str, list[str]]) -> None:
        self._language, self._chance = language, chance
        self._rare_words, self._foreign_words = words[language], words["other"]
        self._wording = _read_wording(language)
        self._faker = _faker(self._pick("locales"))

    def block(self) -> Row:
        """Return a few lines that could stand together on a page."""
        lines: dict[Callable[[], Row], float] = {
            self.name_line: 5,
            self.named_field: 3,
            self.letterhead: 3,
            self.address_field: 2,
            self.label: 5,
            self.valued_field: 4,
            self.heading: 3,
            self.phrase: 4,
            self.item_line: 5,
            self.company: 3,
            self.job: 2,
            self.payment: 1.5,
            self.place: 1,
            self.specks: 0.7,
            self.misread: 2.5,
            self.foreign_label: 2,
            self.citation: 0.6,
        }
        count = self._chance.choice((1, 1, 1, 1, 2, 2, 3, 4, 6))
        in_capitals = self._chance.choice((0, 0, 0.4, 1))
        rows = [write() for write in self._chance.choices(list(lines), list(lines.values()), k=count)]
        rows = [respell(row, str.upper) if self._sometimes(in_capitals) else row for row in rows]
        block = join(rows, "\n")
        return respell(block, lambda text: View(text).plain().text) if self._sometimes(0.1) else block

    def prose(self) -> Row:
        """Return a sentence or two, in any letter case."""
        row = join((self._fill(self._pick("sentences")) for _ in range(self._chance.choice((1, 1, 2)))), " ")
        row = wrap(row, self._chance) if self._sometimes(0.15) else row
        return respell(row, self._chance.choice((str, str, str, str, str.lower, str.upper)))

    def name(self, form: str = "") -> Row:
        """Return a person's name, often one from another country."""
        faker = _faker(self._chance.choice(_FOREIGN_NAMES.split())) if self._sometimes(0.4) else self._faker
        first = getattr(faker, "first_romanized_name", faker.first_name)
        last = getattr(faker, "last_romanized_name", faker.last_name)
        form = form or self._chance.choice(_NAME_FORMS)
        name = form.format(
            first=first() if "word" not in form else self._faker.first_name(),
            middle=first(),
            last=last(),
            second=last(),
            LAST=last().upper(),
            initial=self._letter(),
            word=self._chance.choice((self._faker.word().title(), self._rare())),  # Any word can be a surname.
        )
        return [(name, "person")]

    def titled(self) -> Row:
        return plain(self._pick("titles") + " ") + self.name(self._chance.choice(("{last}", "", "")))

    def name_line(self) -> Row:
        if self._sometimes(0.05):
            faker = _faker(self._chance.choice(_OTHER_SCRIPTS.split()))
            return [(re.sub(r"^\S+\. ", "", faker.name()), "person")]
        if self._sometimes(0.12):
            return self.name(self._chance.choice(("{first}", "{last}")))
        row = self.titled() if self._sometimes(0.2) else self.name()
        after = self._chance.choice((", MD", " M.D.", ", RN", ", CPA", f" {self._value()}", f", {self._job()}"))
        return row + plain(after) if self._sometimes(0.15) else row

    def named_field(self) -> Row:
        name = self.name(self._chance.choice(("", "", "", "{first}", "{last}")))
        row = plain(self._pick("name_labels") + self._separator()) + name
        return row + plain(" ") + self.valued_field() if self._sometimes(0.2) else row

    def address(self) -> Row:
        """Return a postal address, on one line or several."""
        faker = _faker(self._chance.choice(_FOREIGN_ADDRESSES.split())) if self._sometimes(0.2) else self._faker
        address = faker.address()
        if faker.locales == ["en_US"] and self._sometimes(0.6):
            address = self._us_address()
        elif faker.locales == ["es_ES"] and self._sometimes(0.5):
            kind = self._chance.choice(("C/", "C/ ", "Calle ", "Avda. ", "Av. de ", "Pº ", "Plaza "))
            door = self._chance.choice(("", ", 3º B", ", 1º izda.", " 2ºA", ", bajo", ", piso 4"))
            address = f"{kind}{faker.last_name()}, {faker.building_number()}{door}\n{faker.postcode()} {faker.city()}"
        elif faker.locales == ["fr_FR"] and self._sometimes(0.6):
            extra = self._chance.choice(("", "", "Appt 12\n", "Bât. B\n", f"Résidence {faker.last_name()}\n"))
            address = extra + address.replace(",", "") + self._chance.choice(("", "", " Cedex", " Cedex 08"))
        if self._sometimes(0.1):
            address += "\n" + faker.current_country()
        return [(address.replace("\n", self._chance.choice(("\n", "\n", "\n", ", ", ", ", " ", " - "))), "address")]

    def _us_address(self) -> str:
        """Return an address as the post office abbreviates it. Faker's own streets have rare endings."""
        faker, choose = self._faker, self._chance.choice
        name = choose((faker.last_name(), faker.first_name(), faker.word().title(), choose(("1st", "3rd", "42nd"))))
        kind = choose(_US_STREETS.split())
        street = f"{self._number()} {choose(('', '', '', 'N ', 'W. ', 'South '))}{name} {kind}"
        street += choose(("", "", "", "", " NW", " Apt 2B", ", Suite 300", " #14", "\nUnit 7"))
        street = f"{choose(('PO Box', 'P.O. Box'))} {self._number()}" if self._sometimes(0.08) else street
        state = faker.state() if self._sometimes(0.2) else faker.state_abbr()
        postcode = faker.zipcode_plus4() if self._sometimes(0.2) else faker.zipcode()
        town = choose((faker.city(), faker.last_name(), faker.word().title() + choose(("town", "ville", " City"))))
        return f"{street}\n{town}{choose((',', ',', ''))} {state} {postcode}"

    def address_field(self) -> Row:
        address = self.address()
        if self._sometimes(0.4):
            address = [(self._chance.choice(address[0][0].split("\n")), "address")]
            if not any(letter.isdigit() for letter in address[0][0]) or address[0][0].isdigit():
                address = self.road()
        label = self._pick("address_labels")
        label = label.lower() if self._sometimes(0.15) else label
        return address if self._sometimes(0.5) else plain(label + self._separator()) + address

    def road(self) -> Row:
        """Return a street's name without a number."""
        if self._language != "en":
            return [(self._faker.street_name(), "address")]
        name = self._chance.choice((self._faker.last_name(), self._faker.word().title(), self._faker.city()))
        return [(f"{name} {self._chance.choice(('Street', 'Road', 'Avenue', 'Boulevard', 'Drive'))}", "address")]

    def letterhead(self) -> Row:
        above = self._chance.choice(([self.name_line], [self.company], [self.name_line, self.company]))
        below = [plain(f"{self._chance.choice(('Tel', 'Phone:', 'Fax', ''))} {self._phone()}".strip())]
        lines = [*(write() for write in above), self.address(), *(below if self._sometimes(0.3) else [])]
        return join(lines, self._chance.choice(("\n",) * 8 + (", ", " · ", " | ")))

    def label(self) -> Row:
        label = self._pick(self._chance.choice(("labels",) * 5 + ("name_labels", "address_labels")))
        return plain(self._chance.choice(("", "", "", "", "", f"{self._chance.randint(1, 20)} ")) + label)

    def valued_field(self) -> Row:
        value = self._pick("labels") if self._sometimes(0.15) else self._value()
        return plain(self._pick("labels") + self._separator() + value)

    def heading(self) -> Row:
        return self._fill(self._pick("headings"))

    def phrase(self) -> Row:
        """Return dictionary words with capitals, which stand for all the wording that the lists lack."""
        words = [
            self._rare() if self._sometimes(0.3) else self._faker.word() for _ in range(self._chance.randint(1, 4))
        ]
        return plain(self._chance.choice((str.title, str.title, str.capitalize))(" ".join(words)))

    def item_line(self) -> Row:
        item = self._chance.choice((self._pick("items"), self._pick("items"), self._pick("medicines"), self._rare()))
        form = self._chance.choice(
            ("{0}", "{0}", "{0}", "{1} {0}", "{1} {0} {2}", "{0} {2}", "{0} {3} mg", "{0} {3}", "{0}: {4}", "{0}, {5}")
        )
        form += self._chance.choice(("",) * 12 + (" 500g", " 75cl", " 10 ml", " 2x4", " 1kg", " 20mg Tab", " XL"))
        count = self._chance.randint(1, 12)
        return plain(form.format(item, count, self._amount(), self._number(), self._faker.word(), self._rare()))

    def company(self) -> Row:
        faker = self._faker
        coined = self._rare()[:4] + self._chance.choice(("ex", "ia", "tec", "ora", "ico", "via", "o", "is", "kam"))
        stem = self._chance.choice(
            (faker.last_name(), coined, coined, self._rare(), " ".join(faker.words(2)).title(), faker.city())
        )
        numbered = f"{faker.word().title()} {self._chance.randint(1, 400)}"
        stem = numbered if self._sometimes(0.05) else stem
        pair = f"{faker.last_name()} & {faker.last_name()}"
        ending = self._pick("company_endings")
        local = self._pick("company_forms").format(
            city=faker.city(), region=self._region(), last_name=faker.last_name(), first_name=faker.first_name()
        )
        forms = (
            *[f"{stem} {ending}"] * 5,
            f"{pair} {ending}",
            local,
            local,
            self._pick("brands"),
            self._pick("brands"),
        )
        return [(self._chance.choice(forms), "company")]

    def job(self) -> Row:
        return plain(self._job())

    def payment(self) -> Row:
        row = self._fill(self._pick("payments"))
        return plain(self._date() + " ") + row + plain(" " + self._amount()) if self._sometimes(0.5) else row

    def place(self) -> Row:
        return [(self._chance.choice((self._faker.city(), self._region(), self._faker.country())), "place")]

    def specks(self) -> Row:
        return plain(" ".join(self._chance.choices(_SPECKS.split(), k=self._chance.randint(1, 4))))

    def misread(self) -> Row:
        """Return wording as OCR misreads it."""
        row = self._chance.choice((self.label, self.label, self.heading, self.phrase, self.valued_field))()
        share = self._chance.choice((0.1, 0.2, 0.5))
        letters = [
            self._chance.choice(_MISREADINGS.get(letter, "aeeinorst"))
            if letter.isalpha() and self._sometimes(share) and not letter.isupper()
            else letter
            for letter in "".join(text for text, _ in row)
        ]
        return plain("".join(letters).lower() if share > 0.2 or self._sometimes(0.3) else "".join(letters))

    def foreign_label(self) -> Row:
        """Return a label in a language without wording of its own, at times beside its translation."""
        if self._sometimes(0.4):
            label = self._chance.choice(_read_wording("other")["labels"])
        else:
            words = self._chance.choices(self._foreign_words, k=self._chance.choice((1, 2, 2, 3)))
            label = self._chance.choice((str.title, str.title, str.capitalize, str))(" ".join(words))
        return plain(f"{label} / {self._pick('labels')}" if self._sometimes(0.3) else label)

    def citation(self) -> Row:
        """Return a reference to a law or a form, which has names and numbers as an address does."""
        return plain(self._faker.numerify(self._chance.choice(_read_wording("other")["citations"])))

    def _fill(self, template: str) -> Row:
        """Fill in a template's placeholders. A tilde is a line's end."""
        faker = self._faker
        fillers: dict[str, Callable[[], Row]] = {
            "name": lambda: self.name(self._chance.choice(("{first} {last}",) * 4 + ("{first} {initial}. {last}",))),
            "first": lambda: self.name("{first}"),
            "last": lambda: self.name("{last}"),
            "titled": self.titled,
            "address": self.address,
            "street": lambda: [(self.address()[0][0].split("\n")[0], "address")],
            "road": self.road,
            "city": lambda: [(faker.city(), "place")],
            "region": lambda: [(self._region(), "place")],
            "country": lambda: [(faker.country(), "place")],
            "company": self.company,
            "heading": self.heading,
            "job": self.job,
            "item": lambda: plain(self._pick("items")),
            "medicine": lambda: plain(self._pick("medicines")),
            "label": lambda: plain(self._pick("labels")),
            "rare": lambda: plain(self._rare()),
            "date": lambda: plain(self._date()),
            "amount": lambda: plain(self._amount()),
            "number": lambda: plain(self._number()),
            "phone": lambda: plain(self._phone()),
        }
        row: Row = []
        for index, piece in enumerate(re.split("[{}]", template.replace("~", "\n"))):
            row += fillers[piece]() if index % 2 else plain(piece)
        return row

    def _pick(self, key: str) -> str:
        return self._chance.choice(self._wording.get(key) or _read_wording("en")[key])

    def _sometimes(self, share: float) -> bool:
        return self._chance.random() < share

    def _rare(self) -> str:
        if "stems" in self._wording:
            return "".join(self._chance.choice(line.split()) for line in self._wording["stems"])
        return self._chance.choice(self._rare_words).title()

    def _separator(self) -> str:
        return self._chance.choice((": ", ": ", ": ", " ", "\n", ":\n", " : "))

    def _letter(self) -> str:
        return self._chance.choice("ABCDEFGHJKLMNPRSTVW")

    def _job(self) -> str:
        job = self._faker.job()
        return job.title() if self._language == "en" and self._sometimes(0.7) else job

    def _region(self) -> str:
        return str(getattr(self._faker, "administrative_unit", self._faker.city)())

    def _phone(self) -> str:
        return self._faker.phone_number()

    def _number(self) -> str:
        return str(self._chance.randrange(1, 10 ** self._chance.choice((1, 2, 2, 3, 3, 4, 4, 5))))

    def _amount(self) -> str:
        if self._language == "en":
            return f"{self._chance.choice(('', '$', '£'))}{int(self._number()):,}.{self._chance.randrange(100):02}"
        return f"{self._number()},{self._chance.randrange(100):02}{self._chance.choice(('', ' €', ' EUR'))}"

    def _date(self) -> str:
        day, year = self._chance.randint(1, 28), self._chance.randint(1950, 2030)
        month = self._faker.month_name()
        return self._chance.choice((f"{day}/03/{year}", f"{day}.11.{year}", f"{day} {month} {year}", f"{month} {day}"))

    def _value(self) -> str:
        code = self._faker.bothify(self._chance.choice(("??-#####", "#########", "?#######", "#### ####"))).upper()
        return self._chance.choice((self._amount(), self._amount(), self._date(), self._number(), code, self._phone()))


@cache
def _read_wording(language: str) -> dict[str, list[str]]:
    table = tomllib.loads((_WORDING / f"{language}.toml").read_text("utf-8"))
    return {key: re.split(r"[|\n]", entries) for key, entries in table.items()}


def read_rare_words(dictionaries: Path, vocabulary: Path) -> dict[str, list[str]]:
    """Return each language's dictionary words that are no names. French borrows both lists, as it shares many roots."""
    english = (dictionaries / "american-english-huge").read_text("utf-8").split()
    names = {word.lower() for word in english if not word.islower()}
    english = [word for word in english if word.isalpha() and word.islower() and word not in names and len(word) > 4]
    spanish = [word for word in (dictionaries / "spanish").read_text("utf-8").split() if len(word) > 6]
    # Drugs and proteins are the words most often taken for names, so they are drawn more often.
    medical = [word for word in english if re.search("(?:in|ine|ol|ide|ase|oma|osa|itis|ium|ia|ella)$", word)]
    # The encoder's vocabulary has the frequent words of a hundred languages.
    entries = vocabulary.read_text("utf-8").split()
    capitalized = {entry.lower() for entry in entries if entry.istitle()} | names
    other = [entry for entry in entries if re.fullmatch("[a-zà-ž]{4,}", entry) and entry not in capitalized]
    return {"en": english + 8 * medical, "es": spanish, "fr": spanish + medical, "de": [], "other": other}


def make_rows(count: int, seed: int, rare_words: dict[str, list[str]]) -> Iterator[Row]:
    """Yield so many rows, the same ones for the same seed and the same release of Faker."""
    Faker.seed(seed)
    chance = random.Random(seed)
    for _ in range(count):
        language = chance.choice(_LANGUAGES)
        writer = Writer(language, chance, rare_words)
        yield writer.prose() if chance.random() < 0.18 else writer.block()
