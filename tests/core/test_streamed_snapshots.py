"""A snapshot that is written in parts to a real S3 server appears whole or not at all."""

import random
from dataclasses import replace

import pytest

from pdfjob.inputs import Inputs
from pdfjob.record import snapshots
from pdfjob.record.snapshots import Header, IntakeRecord, SourceSummary
from pdfjob.resources.policy import DEFAULT_RULES
from pdfjob.resources.reasons import Problem, Reason
from pdfjob.store import Store
from tests.s3 import BUCKET, CREDENTIALS, s3_server


@pytest.mark.slow
async def test_a_large_snapshot_appears_whole_or_not_at_all(programs, tmp_path):
    source = random.Random(0).randbytes(11 * 2**20)
    inputs = Inputs("default", "order-1", (source,), DEFAULT_RULES, terms=b"Ines", template_files={"main.typ": b"x"})
    summary = SourceSummary(sha256=inputs.source_digests[0], size=len(source), type="t")
    names = dict.fromkeys(("work_id", "policy", "policy_version"), "x")
    intake = IntakeRecord(sources=(summary,), pages=0, images=0, profile="Standard", transform_version=1, **names)
    header = Header(
        namespace="default", job="j", uid="u", subject="order-1", correlation_id="c", object_keys=(), intake=intake
    )

    def give_up_at_the_end():
        yield source
        raise Problem(Reason.STORE_UNAVAILABLE, cause="as the test asked")

    with s3_server(programs, tmp_path, []) as url:
        store = Store.open(f"s3://{BUCKET}", "default", endpoint=url, region="us-east-1", **CREDENTIALS)
        with pytest.raises(Problem, match="The store failed"):
            await snapshots.save_streamed(store, header, inputs, give_up_at_the_end)
        assert await snapshots.read_header(store, "u", "order-1") is None
        saved = await snapshots.save_streamed(store, header, inputs, lambda: [source])
        assert await snapshots.save_streamed(store, header.replace(job="later"), inputs, lambda: [source]) == saved
        assert (await snapshots.load(store, "u", "order-1")).inputs == inputs
        lean = await snapshots.load_without_sources(store, "u", "order-1")
        assert lean.inputs == replace(inputs, sources=(), digests=inputs.source_digests)
