"""Judges a result from outside, with poppler, the tesseract program and the file's own bytes."""

import io
import os
import re
import subprocess
import unicodedata

import pikepdf
from PIL import Image

from tests.documents.making import SECRETS

#: Half of a short secret is lengthened to this many characters.
SHORTEST_LEAK = 6


def fold(text):
    """Keep only letters and digits, in lower case and without accents."""
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if c.isalnum())


def leaked(text, secrets=SECRETS):
    """List the secrets of which the text holds either half. Of an email address, only the first half counts."""
    folded, found = fold(text), []
    for secret in secrets:
        key = fold(secret)
        half = max(len(key) // 2, SHORTEST_LEAK)
        pieces = [key[:half]] if "@" in secret else [key[:half], key[-half:]]
        if any(piece in folded for piece in pieces):
            found.append(secret)
    return found


class Judge:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder

    def _run(self, package, program, *arguments, data):
        """Run a package's program with `data` as its input, and return its output."""
        command = [self._programs(package) / program, *map(str, arguments)]
        environment = {**os.environ, "OMP_THREAD_LIMIT": "1"}
        return subprocess.run(command, input=data, capture_output=True, check=True, env=environment).stdout

    def text(self, pdf, *options):
        """Extract a PDF's text with pdftotext."""
        return self._run("poppler", "pdftotext", *options, "-", "-", data=pdf).decode()

    def words(self, pdf):
        """List each word with its left and top."""
        found = re.findall(r'xMin="(.*?)" yMin="(.*?)" .*?>(.*?)</word>', self.text(pdf, "-bbox"))
        return {(word, round(float(x), 1), round(float(y), 1)) for x, y, word in found}

    def page(self, pdf, number=1, dpi=72):
        """Render one page with pdftoppm, as a Pillow picture."""
        options = "-r", dpi, "-f", number, "-l", number, "-cropbox"
        return Image.open(io.BytesIO(self._run("poppler", "pdftoppm", *options, "-", data=pdf)))

    def images(self, pdf):
        """Extract a PDF's images and masks with pdfimages, as Pillow pictures."""
        for old in self._folder.glob("image-*"):
            old.unlink()
        self._run("poppler", "pdfimages", "-png", "-", self._folder / "image", data=pdf)
        return [Image.open(io.BytesIO(path.read_bytes())) for path in sorted(self._folder.glob("image-*"))]

    def read(self, picture):
        """Read a picture's text with Tesseract."""
        buffer = io.BytesIO()
        picture.convert("L").save(buffer, "PNG")
        return self._run("tesseract", "tesseract", "-", "-", "--psm", "6", data=buffer.getvalue()).decode()

    def stored(self, pdf):
        """Return all that the file holds, with its streams decoded and its hexadecimal strings spelt out."""
        parts = [pdf]
        with pikepdf.open(io.BytesIO(pdf)) as opened:
            for item in opened.objects:
                if isinstance(item, pikepdf.Stream):
                    parts.append(item.read_bytes() if item.get("/Filter") == "/FlateDecode" else b"")
                elif isinstance(item, pikepdf.Object):
                    parts.append(item.unparse(resolved=True))
        data = b" ".join(parts)
        spelt = bytes.fromhex(b"".join(re.findall(rb"<((?:[0-9A-Fa-f]{2})+)>", data)).decode())
        return (data + spelt).decode("latin-1")

    def leaks(self, pdf, secrets=SECRETS):
        """List the secrets that are in a PDF's extracted text or in its bytes. Pixels are not read."""
        return leaked(" x ".join([self.text(pdf), self.text(pdf, "-raw"), self.stored(pdf)]), secrets)
