"""Chooses what stands for each of a job's findings."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence

from pdfjob.resources.policy import Rules, StyleName
from pdfjob_documents.detect import TERM, Detector
from pdfjob_documents.styles.identity import Identity, identify
from pdfjob_documents.styles.kinds import STYLES, Replacement, Subject, list_digits, name_kind, spell_ordinal
from pdfjob_documents.styles.values import Mention


class Stylist:
    """Serves one job. Ask it for the findings in their order of appearance, since that alone decides the letters."""

    def __init__(self, rules: Rules, values: Sequence[Mention], terms: Sequence[str], detector: Detector) -> None:
        """Take all that was found. The terms add the whole names of which a document may show only parts."""
        self._styles, self._detector = rules.styles or {}, detector
        known = [*values, *(Mention(TERM, term) for term in terms)]
        self._identities = identify([value for value in known if value.text])
        self._numbers = sorted({list_digits(value.text) for value in known if value.kind != "address"})
        self._letters: dict[Identity, str] = {}
        self._counts = Counter[str]()

    def identify(self, value: Mention) -> Identity | None:
        return self._identities.get(value)

    def choose_style(self, value: Mention) -> StyleName | None:
        """Find the policy's style for a value. Without one for `term`, a term has that of what it is."""
        identity = self.identify(value)
        known_as = identity.kind if identity else "person" if value.is_a_name else TERM
        keys = value.kind, known_as if value.kind == TERM else value.kind, "default"
        return next((self._styles[key] for key in keys if key in self._styles), None)

    def replace(self, value: Mention, fits: Callable[[str], object] = lambda _: True) -> Replacement:
        """Word a value in its style, or else in the first of that style's fallbacks that has a wording that fits."""
        identity = self.identify(value)
        noun = name_kind(identity.kind) if identity else ""
        letters = (identity and self._letters.get(identity)) or spell_ordinal(self._counts[noun])
        style = self.choose_style(value) or "Box"
        # A term's label says what it is, where that is known.
        if value.kind == TERM and TERM not in self._styles and identity and identity.kind in self._styles:
            shown = Mention(identity.kind, value.text, value.confidence)
        else:
            shown = value
        digits = list_digits(value.text)
        index = bisect_right(self._numbers, digits)
        following = self._numbers[index : index + 1]
        subject = Subject(shown, identity, letters, any(number.startswith(digits) for number in following))
        while True:
            for text in STYLES[style].word(subject):
                # Four digits may themselves be a term.
                if not text or (fits(text) and not (style == "Last4" and self._detector.find(text))):
                    if style == "Pseudonym" and identity and identity not in self._letters:
                        self._letters[identity] = letters
                        self._counts[noun] += 1
                    return Replacement(style, shown, text, noun, identity.value if identity else None)
            style = STYLES[style].fallback
