"""The README's manifest, pasted into `kubectl apply` on a cluster that has nothing else."""

import yaml

from tests.cluster.platform import SETTLED
from tests.markdown import read_blocks


def test_the_manifest_completes_as_pasted(platform):
    pasted = next(block.text for block in read_blocks("README.md") if "kind: PdfJob" in block.text)
    (name,) = (each["metadata"]["name"] for each in yaml.safe_load_all(pasted) if each["kind"] == "PdfJob")
    platform.cluster.kubectl("apply", "--filename=-", stdin=pasted)
    try:
        # A job that lacks something waits in Received for ever, with the reason why.
        status = platform.job(name).until(
            lambda status: status["phase"] in SETTLED or "Missing" in status.get("reason", "")
        )
        assert (status["phase"], status.get("delivery", {}).get("state")) == ("Completed", "Sent"), status["message"]
    finally:
        platform.cluster.kubectl("delete", "--filename=-", stdin=pasted)
