"""What `tests/debian-packages` installs. Without it a test is skipped, but in CI it fails."""

import os
import shutil

import pytest


def lacks(what):
    """Skip the test for want of a package, or fail it in CI."""
    advice = f"{what} is not installed: run tests/debian-packages as root, on Debian or Ubuntu"
    (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)


def program(name):
    """Find a program that `tests/debian-packages` installs."""
    return shutil.which(name) or lacks(name)
