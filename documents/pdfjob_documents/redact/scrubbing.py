"""Copies resources without the personal data that their names and programs may hold."""

import re

import pikepdf

from pdfjob_documents.detect import Detector, pdf_names
from pdfjob_documents.pdf import syntax
from pdfjob_documents.pdf.copying import Copier
from pdfjob_documents.pdf.values import Value


class ScrubbingCopier(Copier):
    """Copies resources, and overwrites the personal data in their names and programs.

    The detector must be free of context: a model would take a keyword such as DeviceGray for a person.
    """

    def __init__(self, target: pikepdf.Pdf, detector: Detector) -> None:
        super().__init__(target)
        self._detector = detector

    def copy_name(self, spelling: bytes) -> Value:
        text = syntax.unescaped_name(spelling).decode("utf-8", "replace")
        return pikepdf.Name.Redacted if pdf_names.is_personal(self._detector, text) else super().copy_name(spelling)

    def copy_program(self, program: bytes) -> bytes:
        """Overwrite what is found, and keep the length, since a program's parts are found by their offsets."""
        edited = bytearray(program)
        for place, _ in pdf_names.find_in_program(self._detector, program):
            edited[place] = re.sub(rb"[^ ()]", b"x", edited[place])
        return bytes(edited)
