"""Makes the README's picture: a made-up payslip, beside what `pdfjob redact` makes of it under `policy.yaml`.

python examples/payslip/make_picture.py
"""

import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

import pypdfium2
import typst
from PIL import Image, ImageOps

HERE = Path(__file__).parent
PICTURE = HERE.parent.parent / "docs" / "images" / "before-after.png"
FONTS = files("pdfjob_documents") / "render" / "fonts"
PIXELS_PER_POINT, GAP = 2, 24


def draw(pdf: Path) -> Image.Image:
    with pypdfium2.PdfDocument(pdf) as document:
        return ImageOps.expand(document[0].render(PIXELS_PER_POINT).to_pil().convert("RGB"), 1, "#b8bcc4")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "payslip.pdf"), Path(folder, "redacted.pdf")
        typst.compile(HERE / "payslip.typ", output=before, font_paths=[str(FONTS)], ignore_system_fonts=True)
        subprocess.run(["pdfjob", "redact", before, "-o", after, "--policy", HERE / "policy.yaml"], check=True)
        left, right = draw(before), draw(after)
    picture = Image.new("RGB", (left.width + GAP + right.width, left.height), "white")
    picture.paste(left, (0, 0))
    picture.paste(right, (left.width + GAP, 0))
    picture.save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
