"""What the API server itself refuses."""

import pytest

SOURCE = {"secretKeyRef": {"name": "absent", "key": "order"}}
SPEC = {"subject": "order-1", "sources": [SOURCE]}


def refusal(platform, kind, plural, spec):
    body = {"apiVersion": "pdfjob.dev/v1", "kind": kind, "metadata": {"name": "refused"}, "spec": spec}
    answer = platform.api.request("POST", plural, body)
    assert answer.status_code == 422
    return answer.json()["message"]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"subject": "ines@example.com"}, "spec.subject"),
        ({"sources": []}, "spec.sources"),
        ({"sources": [{}]}, "exactly one of"),
        ({"sources": [SOURCE | {"object": {"key": "a"}}]}, "exactly one of"),
        *(
            ({"sources": [{"object": {"key": key}}]}, "relative path")
            for key in ("../x", "a/../b", "/x", "a//b", "a/", "a\nb")
        ),
        ({"sources": [SOURCE, SOURCE], "template": {"builtin": "receipt"}}, "exactly one source"),
        ({"template": {}}, "exactly one of"),
        ({"maxAttempts": 0}, "spec.maxAttempts"),
        ({"priority": "Urgent"}, "spec.priority"),
    ],
)
def test_a_bad_spec_is_refused(platform, change, says):
    assert says in refusal(platform, "PdfJob", "pdfjobs", SPEC | change)


def test_a_pool_needs_room_between_its_bounds(platform):
    assert "minReplicas" in refusal(platform, "PdfWorkerPool", "pdfworkerpools", {"minReplicas": 11})


def test_a_policy_may_name_the_detectors_for_forms_and_pictures_and_no_unknown_one(platform):
    detectors = ["birthdate", "account", "id", "face", "signature", "barcode"]
    path = f"redactionpolicies/{platform.policy(detectors=detectors)}"
    assert platform.api("GET", path)["spec"]["detectors"] == detectors
    platform.api("DELETE", path)
    assert "spec.detectors" in refusal(platform, "RedactionPolicy", "redactionpolicies", {"detectors": ["faces"]})


def test_only_the_mutable_fields_can_change(platform):
    job = platform.apply(SPEC | {"correlationID": "c-1", "retryGeneration": 1})
    fixed = {"subject": "order-2", "sources": [SOURCE] * 2, "terms": SOURCE, "correlationID": None, "maxAttempts": 9}
    for field, value in (fixed | {"policyRef": {"name": "other"}, "retryGeneration": 0}).items():
        answer = platform.api.request("PATCH", f"pdfjobs/{job.name}", {"spec": {field: value}})
        assert (answer.status_code, field in answer.json()["message"]) == (422, True)
    job.edit(priority="Batch", suspend=True, ttlSecondsAfterFinished=5, retryGeneration=2, cancel=True)


def test_a_job_has_a_phase_from_the_moment_that_it_exists(platform):
    status = platform.create("PdfJob", "pdfjobs", platform.unique("new"), SPEC)["status"]
    assert (status["phase"], status["observedGeneration"]) == ("Received", -1)


def test_kubectl_explains_a_field(platform):
    assert "mail server" in platform.cluster.kubectl("explain", "pj.spec.delivery.email.onUncertain")
