from types import SimpleNamespace

from pdfjob.kube.api import POLICIES
from pdfjob.resources.policy import RedactionPolicy
from pdfjob.resources.pool import PdfWorkerPool
from pdfjob_gateway.job_state import JobState
from pdfjob_gateway.tenants.jobs import QueuePositions
from pdfjob_gateway.tenants.served import ResourceCache
from tests.operator.jobs import leased, queued


def test_a_jobs_place_is_by_priority_and_arrival_within_its_pool():
    ahead = [queued("early", 0), queued("urgent", 9, priority="Interactive")]
    others = [queued("late", 6), queued("bulk", priority="Batch"), queued("other", poolRef={"name": "other"})]
    queues, job = QueuePositions(), queued("ours", 5)
    for each in *others, job, *ahead, queued("asleep", suspend=True):
        queues.note(each.wire())
    assert (queues.ahead_of(job), queues.length("default")) == (2, 5)
    queues.note(leased(ahead[0]).wire())
    queues.remove(ahead[1].metadata.uid)
    assert (queues.ahead_of(job), queues.length("default")) == (0, 3)


def test_the_estimate_is_the_queue_ahead_at_the_pools_pace_and_then_the_job_itself():
    pool = PdfWorkerPool(metadata=queued().metadata, status={"slots": 5, "serviceSeconds": 2})
    assert JobState.of(queued(), pool, 40).estimated_seconds == 40 * 2 / 4 + 2
    assert JobState.of(queued(priority="Interactive"), pool, 40).estimated_seconds == 40 * 2 / 5 + 2
    assert JobState.of(queued(suspend=True), pool, 40).estimated_seconds is None
    assert JobState.of(leased(), pool, 40).estimated_seconds is None


def test_a_policy_of_a_later_release_is_not_used_and_stops_no_other():
    def policy(name, version, **spec):
        return {"metadata": {"name": name, "uid": name, "resourceVersion": str(version)}, "spec": spec}

    policies = ResourceCache(SimpleNamespace(api=None, namespace="default"), POLICIES, RedactionPolicy, "policy")
    for body in (policy("later", 1), policy("later", 2, newRule=True), policy("known", 3)):
        policies.informer.handle_event("MODIFIED", body)
    assert list(policies.all) == ["known"]
