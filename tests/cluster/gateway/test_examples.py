"""The examples of docs/gateway.md, as they stand there."""

import contextlib
import hashlib
import json
import os
import re
import sqlite3
import subprocess
import sys

import pytest

from examples.gateway import outbox
from tests.cluster.gateway.callers import jobs_of
from tests.cluster.platform import EXAMPLES, PATIENCE, SYSTEM, receipt
from tests.waiting import wait_for

PAGE = EXAMPLES.parent / "docs/gateway.md"


@pytest.mark.parametrize("heading", ["curl", "Python", "Node.js"])
def test_an_example_waits_for_a_job_and_then_gets_the_cached_pdf(platform, caller, programs, tmp_path, heading):
    code = re.search(rf"^### {heading}\n.*?```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL | re.MULTILINE)[1]
    command = {
        "curl": ["sh", "-euc", code],
        "Python": [sys.executable, "-c", code],
        "Node.js": ["node", "--input-type=module", "--eval", code],
    }[heading]
    path = os.pathsep.join([str(programs("nodejs" if heading == "Node.js" else "curl")), os.defpath])
    env = {"PDFJOB_URL": caller.url, "PDFJOB_TOKEN": caller.token, "PATH": path}
    (tmp_path / "receipt.json").write_bytes(receipt(note=heading))
    (pod,) = platform.pods(SYSTEM, "app.kubernetes.io/component=gateway")

    def accepted():
        return platform.cluster.logs(pod["metadata"]["name"], SYSTEM).count('"status": 202')

    platform.set_pool(paused={"dispatch": True})
    before = accepted()
    with subprocess.Popen(command, env=env, cwd=tmp_path) as process:
        try:
            wait_for(lambda: accepted() > before or process.poll() is not None, PATIENCE)
            platform.set_pool(paused={"dispatch": False})
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
    (job,) = jobs_of(platform, "order-1042")
    output = tmp_path / "receipt.pdf"
    pdf = output.read_bytes()
    assert hashlib.sha256(pdf).hexdigest() == job["status"]["artifact"]["sha256"]
    output.unlink()
    platform.api("DELETE", "pdfjobs")
    subprocess.run(command, env=env, cwd=tmp_path, check=True, timeout=PATIENCE)
    assert (output.read_bytes(), jobs_of(platform, "order-1042")) == (pdf, [])

    output.unlink()
    (tmp_path / "receipt.json").write_text("{}")
    failed = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert (failed.returncode != 0, "does not fit" in failed.stderr, output.exists()) == (True, True, False)


def test_the_outbox_confirms_each_order_once_through_refusals_and_lost_state(platform, caller, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    order = json.loads(receipt())
    order["customer"]["email"] = "outbox@example.com"

    def relayed():
        outbox.relay(database, f"{caller.url}/v1/namespaces/default", caller.token)
        return dict(database.execute("SELECT id, receipt FROM orders"))

    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript(outbox.SCHEMA)
        outbox.place(database, "outbox-1", order)
        outbox.place(database, "outbox-2", order | {"items": "none"})
        platform.set_pool(paused={"intake": True})
        assert relayed() == {"outbox-1": "pending", "outbox-2": "pending"}
        backup = database.serialize()
        platform.set_pool(paused={"intake": False})
        for _ in range(2):
            wait_for(lambda: relayed() == {"outbox-1": "sent", "outbox-2": "InvalidData"}, PATIENCE)
            assert len(platform.mail.inbox["outbox@example.com"]) == 1
            assert database.execute("SELECT * FROM outbox").fetchall() == []
            platform.api("DELETE", "pdfjobs")
            database.deserialize(backup)
