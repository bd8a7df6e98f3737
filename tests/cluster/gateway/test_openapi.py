import subprocess
import sys
from pathlib import Path

# A request can fit the schema and still name no policy, or carry bytes that are no document.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "304", "401", "403", "404", "409", "422"]
[parameters]
"path.namespace" = "default"
"path.name" = "{name}"
"path.subject" = "{subject}"
"path.work" = "{workID}"
"path.token" = "{token}"
"""


def test_schemathesis_finds_no_departure_from_the_document(caller, tmp_path):
    job = caller.finished()
    state = caller.get(job).json()
    state["token"] = caller.request("POST", f"{job}/links").json()["url"].rpartition("/")[2]
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(**state))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{caller.url}/openapi.json", "--no-color"]
    command += ["--checks=all", "--seed=1", "--max-examples=15", "--generation-database=none"]
    command += ["--phases=coverage,fuzzing", "--suppress-health-check=all", "--request-timeout=130"]
    command += [f"--header=Authorization: Bearer {caller.token}"]
    done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 7" in done.stdout
