"""The pool's Deployment follows the queue."""

from tests.cluster.platform import PATIENCE, receipt
from tests.waiting import wait_for


def replicas(platform):
    return platform.api("GET", "deployments/pdfjob-worker-default")["spec"]["replicas"]


def test_a_burst_takes_a_pool_up_from_zero_and_back(platform):
    platform.set_pool(minReplicas=0, maxReplicas=2, idleSeconds=2, targetAgeSeconds=1)
    wait_for(lambda: not platform.pods(), PATIENCE)
    platform.submit(suspend=True).until(phase="Queued")
    wait_for(lambda: platform.pool()["status"]["queued"] == 1)
    assert replicas(platform) == 0

    jobs = [platform.submit() for _ in range(30)]
    wait_for(lambda: replicas(platform) > 0, PATIENCE)
    assert [job.ends("Completed")["attempt"] for job in jobs] == [1] * 30
    wait_for(lambda: not platform.pods() and platform.pool()["status"]["replicas"] == 0, PATIENCE)
    header, row = platform.cluster.kubectl("get", "pdfworkerpools").splitlines()
    assert (
        dict(zip(header.split(), row.split(), strict=True)).items() >= {"REPLICAS": "0", "LAST-SCALED": "Idle"}.items()
    )


def test_scaling_down_removes_the_idle_worker(platform, hanging):
    platform.set_pool(minReplicas=2, maxReplicas=2)
    platform.workers_ready(2)
    job = platform.submit(receipt(**hanging))
    lease = job.until(phase="Rendering")["lease"]
    platform.set_pool(minReplicas=1, maxReplicas=1)
    wait_for(lambda: len(platform.pods()) == 1, PATIENCE)
    assert (platform.pods()[0]["metadata"]["name"], job.status["lease"]) == (lease["holder"], lease)


def test_external_scaling_and_another_pools_deployment_are_left_alone(platform):
    platform.set_pool(scaling="External", minReplicas=2, maxReplicas=2)
    foreign = {"scaleTargetRef": {"name": "pdfjob-worker-default"}, "minReplicas": 3}
    platform.create("PdfWorkerPool", "pdfworkerpools", "intruder", foreign)
    try:
        platform.cluster.kubectl("wait", "--for=condition=Ready=false", "pdfworkerpool/intruder")
        assert replicas(platform) == 1
    finally:
        platform.api("DELETE", "pdfworkerpools/intruder")
