import pytest

from pdfjob_documents.detect.models.folder import models_folder
from pdfjob_documents.vision import faces


@pytest.fixture(scope="session")
def face_models_folder():
    faces.fetch(models_folder())
    return models_folder()
