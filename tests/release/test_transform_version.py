"""Pins what a few inputs turn into. The transform version is in each work ID, so equal IDs must mean equal bytes.

If this fails, either undo the change to the output, or raise `TRANSFORM_VERSION` and add its digests. Nothing here
needs OCR or a model, whose arithmetic may differ from one processor to the next.
"""

import hashlib
from pathlib import Path

import pytest
from PIL import Image

from pdfjob.resources.policy import DEFAULT_RULES, Region, Rules
from pdfjob_documents.api import produce
from pdfjob_documents.work import TRANSFORM_VERSION, Template, Work
from tests.documents.forms import lay_out
from tests.documents.making import Doc, saved

EXAMPLES = Path(__file__).parents[2] / "examples"
FORM = """
    Date of birth     Account number     Net pay
    14/07/1988        73019284           2,213.65
    """


def render(name, profile="Standard"):
    return Work(((EXAMPLES / f"{name}.json").read_bytes(),), DEFAULT_RULES, template=Template(name), profile=profile)


def cut_from_a_picture():
    pdf = (doc := Doc()).showing(doc.image(Image.linear_gradient("L")))
    return Work((saved(pdf),), Rules(regions=(Region(box=(100, 120, 200, 160)),)))


WORKS = {
    "receipt": lambda: render("receipt"),
    "archival transcript": lambda: render("transcript", "PDF/A-2b"),
    "upload": lambda: Work(((EXAMPLES / "rental-application.pdf").read_bytes(),), DEFAULT_RULES),
    "labelled form": lambda: Work((lay_out(FORM),), Rules(detectors=("birthdate", "account"))),
    "region of a picture": cut_from_a_picture,
}
#: By transform version: the start of each result's SHA-256.
DIGESTS = {
    2: {
        "receipt": "1c821c599fc3dd60",
        "archival transcript": "59c2080b267632e2",
        "upload": "207bfaa8c99ed317",
        "labelled form": "8cbe3d30a321b71c",
        "region of a picture": "8188273482cce505",
    },
    3: {
        "receipt": "1c821c599fc3dd60",
        "archival transcript": "4c05e6b52a9254a9",
        "upload": "7fdd2d4b1f941daa",
        "labelled form": "685252233a9bd884",
        "region of a picture": "8188273482cce505",
    },
}


@pytest.mark.parametrize("name", WORKS)
def test_the_output_changes_only_with_the_transform_version(name):
    assert hashlib.sha256(produce(WORKS[name]()).pdf).hexdigest()[:16] == DIGESTS[TRANSFORM_VERSION][name]
