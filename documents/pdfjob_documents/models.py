"""Fetches the models that a policy needs. For the parent of a sandbox, since the child has no network."""

from pdfjob.resources.policy import Rules
from pdfjob_documents import detect
from pdfjob_documents.detect.models.folder import models_folder
from pdfjob_documents.vision import face_models


def prepare(rules: Rules) -> None:
    """Fetch a policy's name model and its face model, if it uses them. It compiles no pattern."""
    detect.prepare(rules)
    if "face" in rules.detectors:
        face_models.fetch(models_folder())
