import subprocess
import sys

PROGRAM = """
import logging
from pdfjob.telemetry import logs
logs.configure()
try:
    int("Ines Okafor")
except ValueError as error:
    logging.getLogger("library").exception("failed")
    logs.log.warning("failed", **logs.describe(error))
"""


def test_an_exception_is_logged_by_its_type_and_frames_and_never_by_its_text():
    lines = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True).stderr.splitlines()
    assert [("ValueError" in line, "Ines" in line) for line in lines] == [(True, False)] * 2
    assert all('"frames": ["<string>:6 in <module>"]' in line for line in lines)
