import ctypes.util

import pytest
from hypothesis import HealthCheck, settings

from pdfjob.resources.policy import DEFAULT_MODEL
from pdfjob_cli.local.programs import fetch
from pdfjob_documents.detect.models import folder
from pdfjob_documents.vision import face_models
from tests.debian import lacks

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def programs():
    """`programs("poppler")` is the folder that holds that conda-forge package's programs."""
    return fetch


@pytest.fixture(scope="session")
def model():
    """The default model's folder. The first run on a machine downloads it."""
    return folder.fetch(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def face_models_folder():
    """The folder of models, with the face model in it."""
    face_models.fetch(folder.models_folder())
    return folder.models_folder()


@pytest.fixture(scope="session")
def pango():
    if not ctypes.util.find_library("pangoft2-1.0"):
        lacks("Pango")
