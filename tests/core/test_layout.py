"""The store's keys: each parses back to what built it, and none that was released has changed."""

import re
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from pdfjob.record import layout, lifecycle_events
from pdfjob.resources.job import OpaqueID

_SUBJECT = TypeAdapter(OpaqueID).json_schema()
#: Among them, subjects that look like other parts of a key.
subjects = st.from_regex(_SUBJECT["pattern"], fullmatch=True).filter(
    lambda subject: len(subject) <= _SUBJECT.get("maxLength", 128)
) | st.sampled_from(["a.json", "0.claim.json", "a..b", "closed", "uploads", "order:1.2"])
digests = st.binary(min_size=32, max_size=32).map(bytes.hex)
uids = st.uuids().map(str)
numbers = st.integers(0, 10**6)
editions = st.builds(layout.edition_name, digests, numbers)

RELEASED = [
    (layout.inbox_key("scans/a.pdf"), "inbox/scans/a.pdf"),
    (layout.snapshot_key("uid", "order.1"), "inputs/uid.order.1"),
    (layout.submission_key("order.1", "uid", 2, "ticket"), "submissions/order.1/uid/2.ticket"),
    (layout.artifact_key("order.1", layout.edition_name("work", 0), "sha"), "artifacts/order.1/work/sha"),
    (layout.evidence_key("order.1", layout.edition_name("work", 2)), "evidence/order.1/work.2.json"),
    (layout.manifest_key("order.1", "uid", 1), "manifests/order.1/uid.1.json"),
    (layout.ledger_key("key", 0, "claim"), "deliveries/key/0.claim.json"),
    (layout.ledger_key("key", 10, "result"), "deliveries/key/10.result.json"),
    (layout.ledger_key("key", 1, "decision"), "deliveries/key/1.decision.json"),
    (layout.ledger_closed_key("key"), "deliveries/key/closed"),
    (layout.ledger_index_key("order.1", "key"), "recipients/order.1/key"),
    (layout.unchecked_key(layout.entry_name("key", 3)), "unchecked/key.3"),
    (layout.lifecycle_event_key("order.1", layout.event_name("erase", "work.2")), "marks/order.1/erase.work.2"),
    (layout.revoked_policy_key("version"), "revoked/version"),
]


@pytest.mark.parametrize(("built", "released"), RELEASED, ids=[released for _, released in RELEASED])
def test_a_released_key_is_built_as_it_always_was(built, released):
    assert built == released


@given(subjects)
def test_an_upload_has_its_released_form_and_names_its_subject(subject):
    object_key = layout.new_upload_object_key(subject)
    assert re.fullmatch(rf"uploads/[0-9a-f]{{32}}\.{re.escape(subject)}", object_key)
    assert layout.parse_upload_subject(layout.parse_inbox_key(layout.inbox_key(object_key))) == subject


@pytest.mark.parametrize("object_key", ["a.pdf", "uploads.pdf", "scans/uploads/a.pdf", "inbox/uploads/a.pdf"])
def test_any_other_object_is_no_upload(object_key):
    assert layout.parse_inbox_key(layout.inbox_key(object_key)) == object_key
    assert layout.parse_upload_subject(object_key) is None


@given(digests, numbers)
def test_an_edition_names_its_work(work_id, number):
    assert layout.parse_work_id(layout.edition_name(work_id, number)) == work_id


@given(subjects, uids, editions, digests, numbers, st.sampled_from(get_args(layout.SubmissionPart)))
def test_a_subjects_keys_parse_back(subject, uid, edition, digest, number, part):
    submission = layout.submission_key(subject, uid, number, part)
    assert layout.parse_submission_key(submission) == (subject, uid, number, part)
    assert layout.parse_snapshot_key(layout.snapshot_key(uid, subject)) == (uid, subject)
    assert layout.parse_artifact_key(layout.artifact_key(subject, edition, digest)) == (subject, edition, digest)
    assert layout.parse_evidence_key(layout.evidence_key(subject, edition)) == (subject, edition)
    assert layout.parse_ledger_index_key(layout.ledger_index_key(subject, digest)) == (subject, digest)


@given(subjects, uids, editions, digests, numbers)
def test_a_subjects_folder_holds_its_keys(subject, uid, edition, digest, number):
    keys = {
        layout.SUBMISSIONS: layout.submission_key(subject, uid, number, "pdf"),
        layout.ARTIFACTS: layout.artifact_key(subject, edition, digest),
        layout.EVIDENCE: layout.evidence_key(subject, edition),
        layout.MANIFESTS: layout.manifest_key(subject, uid, number),
        layout.LEDGER_INDEX: layout.ledger_index_key(subject, digest),
        layout.LIFECYCLE_EVENTS: layout.lifecycle_event_key(subject, layout.event_name("expire", edition)),
    }
    for folder, key in keys.items():
        assert key.startswith(layout.subject_folder(folder, subject) + "/")
        assert layout.parse_subject(key) == subject
        assert not {"", ".", ".."} & set(key.split("/"))


@given(digests, numbers)
def test_only_a_claim_makes_a_slot(delivery_key, slot):
    keys = [layout.ledger_key(delivery_key, slot, part) for part in ("claim", "result", "decision")]
    keys.append(layout.ledger_closed_key(delivery_key))
    assert list(map(layout.parse_claimed_slot, keys)) == [slot, None, None, None]
    assert {key.rpartition("/")[0] for key in keys} == {layout.ledger_folder(delivery_key)}
    assert layout.parse_entry_name(layout.entry_name(delivery_key, slot)) == (delivery_key, slot)


@given(st.sampled_from(get_args(lifecycle_events.Action)), editions | st.builds(layout.entry_name, digests, numbers))
def test_an_events_name_parses_back(action, about):
    assert layout.parse_event_name(layout.event_name(action, about)) == (action, about)


def test_a_stray_file_is_not_taken_for_a_record():
    assert layout.parse_artifact_key("artifacts/order-1/.DS_Store") is None
    assert layout.parse_submission_key("submissions/order-1/uid/deeper/0.pdf") is None
    assert layout.parse_submission_key("submissions/order-1/uid/Thumbs.db").round is None
    assert layout.parse_entry_name("key.first") is None
