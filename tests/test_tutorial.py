"""docs/tutorial.md: its `sh` blocks run in one shell, and each prints the `text` block that follows it."""

import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import requests

from pdfjob_cli.local.cluster import Cluster
from tests.markdown import Block, read_blocks

_END_OF_STEP = "-- end of step --"
pytestmark = pytest.mark.cluster


def list_steps():
    """List each block of commands with the output that the page shows for it, which may be none."""
    blocks = [*read_blocks("docs/tutorial.md"), Block("", "")]
    return [
        (block.text, following.text if following.language == "text" else "")
        for block, following in pairwise(blocks)
        if block.language == "sh"
    ]


def shows(output, expected):
    """Say whether the output holds the expected text. `...` stands for anything, and spacing does not count."""
    pieces = [re.escape(" ".join(piece.split())) for piece in expected.split("...")]
    return re.search(".*".join(pieces), " ".join(output.split())) is not None


def test_the_tutorial_does_what_it_says(tmp_path, programs):
    steps, folder = list_steps(), tmp_path / "empty"
    folder.mkdir()
    script = f"echo '{_END_OF_STEP}'\n".join(commands for commands, _ in steps)
    env = os.environ | {
        "XDG_STATE_HOME": str(tmp_path),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
    }
    with Cluster(tmp_path / "pdfjob" / "local") as cluster:  # Goes down even if a step fails.
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 0, done.stdout
        for (commands, expected), output in zip(steps, done.stdout.split(_END_OF_STEP), strict=True):
            assert shows(output, expected), f"{commands}\nprinted:\n{output}\nThe page says:\n{expected}"

        cluster.restart("mailpit")
        with requests.Session() as http:
            http.trust_env = False
            messages = http.get(f"{cluster.env()['MAILPIT_URL']}/api/v1/messages").json()["messages"]
    assert sorted(message["Subject"] for message in messages) == [
        f"Your document order-{n}" for n in (1042, 1043, 1044)
    ]
    text = subprocess.check_output([programs("poppler") / "pdftotext", folder / "receipt.pdf", "-"], text=True)
    assert ("Saline spray" in text, "Quintero" in text, "555" in text) == (True, False, False)
