"""What the sandbox's child runs for the vision tests."""

import io

import numpy as np
from PIL import Image

from pdfjob_documents.detect.models.folder import models_folder
from pdfjob_documents.vision.barcodes import find_barcodes
from pdfjob_documents.vision.faces import find_faces


def count_faces_and_codes(file):
    rgb = np.asarray(Image.open(io.BytesIO(file)))
    return len(find_faces(rgb, models_folder())), len(find_barcodes(rgb))
