import re
from pathlib import Path

from pdfjob_cli import reference

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"


def test_the_reference_is_what_the_commands_help_says():
    assert PAGE.read_text() == reference.build_page(), "run `make crds`"


def test_every_option_is_described():
    assert [line for line in reference.build_page().splitlines() if re.search(r"` \| +(\[.*\] )?\|$", line)] == []


def test_the_reference_is_the_same_on_every_machine():
    assert str(Path.home()) + "/" not in reference.build_page()
