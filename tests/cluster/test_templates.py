"""A team's own template and policy, on the cluster."""

import json
import shutil

from tests.cluster.platform import EXAMPLES
from tests.documents.render.orders import font

LETTER = json.loads((EXAMPLES / "letter.json").read_bytes())


def test_a_template_in_a_configmap_gives_the_bytes_of_its_preview_and_an_edit_is_new_work(platform, tmp_path):
    folder, name = shutil.copytree(EXAMPLES / "letter", tmp_path / "letter"), platform.unique("letter")
    (folder / "peaks.ttf").write_bytes(font("Peaks", "\ue000"))
    data = tmp_path / "data.json"
    data.write_text(json.dumps(LETTER | {"application": "\ue000"}))
    platform.cluster.kubectl("create", "configmap", name, f"--from-file={folder}")
    platform.cluster.kubectl("label", "configmap", name, "pdfjob.dev/input=true")
    platform.secret(name, data=data.read_bytes())
    sources = [{"secretKeyRef": {"name": name, "key": "data"}}]
    spec = {"subject": name, "sources": sources, "template": {"configMapRef": {"name": name}}, "profile": "Letter"}
    job = platform.apply(spec)
    first = job.ends("Completed")
    platform.pdfjob("render", folder, data, "--profile", "Letter", "-o", tmp_path / "preview.pdf")
    platform.pdfjob("download", job.name, "-o", tmp_path / "job.pdf")
    assert (tmp_path / "job.pdf").read_bytes() == (tmp_path / "preview.pdf").read_bytes()

    platform.api("PATCH", f"configmaps/{name}", {"binaryData": None})
    second = platform.again(job).ends("Completed")
    assert second["workID"] != first["workID"]


def test_a_bad_pattern_is_named_in_the_policys_status_and_its_jobs_wait(platform):
    name = platform.policy(patterns=[{"name": "behind", "regex": "(?<=Rx )[0-9]+"}])
    status = platform.submit(policyRef={"name": name}).until(phase="Received", reason="InvalidPolicy")
    platform.cluster.kubectl("wait", "--for=condition=Ready=false", f"redactionpolicy/{name}")
    (ready,) = platform.api("GET", f"redactionpolicies/{name}")["status"]["conditions"]
    assert "pattern behind" in ready["message"]
    assert "pattern behind" in status["message"]


def test_a_worker_runs_the_model_and_a_job_waits_for_a_missing_one(platform, model, tmp_path):
    source = (EXAMPLES / "transcript.json").read_bytes().replace(b"The refund", b"Priya Raman")
    policy = platform.policy(detectors=["person"], model="team/absent")
    waiting = platform.submit(source, template="transcript", policyRef={"name": policy})
    assert waiting.until(phase="Queued", reason="ModelUnavailable")["failures"] == 0
    assert waiting.stored("evidence") == []

    job = platform.again(waiting, policyRef={"name": platform.policy(detectors=["person"])})
    job.ends("Completed")
    platform.pdfjob("download", job.name, "-o", tmp_path / "out.pdf")
    (tmp_path / "terms.txt").write_text("Priya Raman")
    (tmp_path / "none.yaml").write_text("{apiVersion: pdfjob.dev/v1, kind: RedactionPolicy, spec: {}}")
    platform.pdfjob(
        "check", tmp_path / "out.pdf", "--terms", tmp_path / "terms.txt", "--policy", tmp_path / "none.yaml"
    )
