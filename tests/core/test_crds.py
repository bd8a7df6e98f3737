from pathlib import Path

import pytest

from pdfjob.resources import crds, reference

ROOT = Path(__file__).parents[2]


def test_the_reference_is_what_the_models_say():
    assert (ROOT / "docs/resources.md").read_text() == reference.render_page(), "run `make crds`"


@pytest.mark.parametrize("folder", ["crds", "charts/pdfjob/definitions"])
def test_the_files_are_what_the_models_generate(folder):
    assert {path.name: path.read_text() for path in (ROOT / folder).iterdir()} == crds.render_files(), "run `make crds`"


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if not field.get("description"):
            yield f"{path}.{name}"
        yield from undescribed(field.get("items", field), f"{path}.{name}")


@pytest.mark.parametrize("definition", crds.build_definitions(), ids=lambda each: each["metadata"]["name"])
def test_every_field_is_described(definition):
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    # The API server describes these three itself.
    assert sorted(undescribed(schema, "")) == [".apiVersion", ".kind", ".metadata"]
