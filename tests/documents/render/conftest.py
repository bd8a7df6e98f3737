import pytest

from pdfjob_documents.render import font_packages


@pytest.fixture(scope="session")
def fonts():
    """Every package of fonts. The first run on a machine downloads them."""
    for package in font_packages.PACKAGES:
        font_packages.fetch(package)
