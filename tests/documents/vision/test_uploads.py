"""The demo's pictures, as committed."""

import os
from pathlib import Path

import pytest

from examples import make_uploads
from pdfjob_documents.sandbox import Sandbox


@pytest.mark.parametrize(("name", "count"), [("id-card.jpg", 1), ("payslip-photo.jpg", 0)])
async def test_in_the_sandbox_only_the_card_has_a_face_and_a_code(face_models_folder, monkeypatch, name, count):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("functions")), prepend=os.pathsep)
    file = Path(make_uploads.__file__).with_name(name).read_bytes()
    assert len(file) < 250_000
    async with Sandbox() as sandbox:
        found = await sandbox.call("looking:count_faces_and_codes", file, returns=tuple[int, int], timeout=60)
    assert found == (count, count)


def test_check_digits_agree_with_the_specimen_in_icao_9303():
    assert make_uploads.add_check_digit("D23145890") == "D231458907"
    assert make_uploads.add_check_digit("740812") == "7408122"
