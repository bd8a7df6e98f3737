"""Fetching, with the real pip and a folder of wheels in place of an index."""

import hashlib
import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pdfjob.resources.reasons import Problem, Reason
from pdfjob_documents.vision import face_models, faces

BLANK = np.zeros((64, 64, 3), np.uint8)


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """The only wheel that pip can find. It has the right name, and stand-ins for the models."""
    path = tmp_path / "wheels" / "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(face_models.BLAZEFACE.member, "detector")
        archive.writestr(face_models.FACE_MESH.member, "mesh")
        metadata = "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n"
        archive.writestr("mediapipe-0.10.21.dist-info/METADATA", metadata)
        archive.writestr("mediapipe-0.10.21.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(path.parent))
    return path


def assert_unavailable(cause, function, *arguments):
    with pytest.raises(Problem, match=cause) as caught:
        function(*arguments)
    assert caught.value.reason is Reason.MODEL_UNAVAILABLE


def list_kept(models):
    return sorted(path.name for path in (models / face_models.NAME).iterdir() if path.name != ".lock")


def test_callers_share_one_download_and_only_the_models_stay(tmp_path, wheel, monkeypatch):
    downloads, download = [], face_models._download_wheel

    def count_download(folder):
        downloads.append(folder)
        return download(folder)

    monkeypatch.setattr(face_models, "_download_wheel", count_download)
    monkeypatch.setattr(face_models, "WHEEL_SHA256", hashlib.sha256(wheel.read_bytes()).hexdigest())
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(faces.fetch, [tmp_path] * 4))
    assert len(downloads) == 1
    assert list_kept(tmp_path) == ["face_detection_short_range.tflite", "face_landmark.tflite"]


def test_another_wheel_is_refused(tmp_path, wheel):
    assert_unavailable("wrong SHA-256", faces.fetch, tmp_path)
    assert list_kept(tmp_path) == []


def test_no_wheel(tmp_path, wheel):
    wheel.unlink()
    assert_unavailable("could not be downloaded", faces.fetch, tmp_path)


def test_a_folder_that_cannot_be_made(wheel):
    assert_unavailable("cannot be written", faces.fetch, wheel)


def test_a_missing_model(tmp_path):
    assert_unavailable("is missing", faces.find_faces, BLANK, tmp_path)


@pytest.mark.parametrize("file", [face_models.BLAZEFACE, face_models.FACE_MESH], ids=["BlazeFace", "Face Mesh"])
def test_a_damaged_model(tmp_path, face_models_folder, file):
    shutil.copytree(face_models_folder / face_models.NAME, tmp_path / face_models.NAME)
    file.locate(tmp_path).write_bytes(file.locate(tmp_path).read_bytes()[:-1])
    assert_unavailable("is damaged", faces.find_faces, BLANK, tmp_path)
