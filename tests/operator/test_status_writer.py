"""What may be written as a job's status."""

import pytest

from pdfjob.resources.phases import IllegalTransition, Phase
from pdfjob_operator.jobs.status_writer import StatusWriter
from pdfjob_operator.jobs.transitions import assign, enter

WRONG = {
    "an outcome without Recording": (lambda status: enter(status, Phase.COMPLETED, status.phase_since), "Queued to"),
    "a step back on the way": (
        lambda status: enter(enter(status, Phase.RECEIVED, status.phase_since), Phase.QUEUED, status.phase_since),
        "Queued to Received",
    ),
    "a phase that is not in the history": (lambda status: status.replace(phase=Phase.RECORDING), "not in the history"),
    "work without a lease": (lambda status: enter(status, Phase.RENDERING, status.phase_since), "lease"),
    "Recording without an outcome": (lambda status: enter(status, Phase.RECORDING, status.phase_since), "outcome"),
}


@pytest.fixture
def writer(sim):
    return StatusWriter(sim.runtime.cache.job_informer, may_act=lambda: True, on_written=lambda *_: None)


@pytest.mark.parametrize("case", WRONG)
async def test_an_illegal_change_is_refused(sim, writer, case):
    change, says = WRONG[case]
    job = sim.job(await sim.submit())
    with pytest.raises(IllegalTransition, match=says):
        await writer.write(job, change(job.status))
    assert sim.job(job.metadata.name) == job


async def test_a_malformed_part_is_refused(sim, writer):
    job = sim.job(await sim.submit(to="ines@example.com"))
    with pytest.raises(ValueError, match=r"delivery\.state"):
        await writer.write(job, job.status.replace(delivery=job.status.delivery.replace(state=None)))
    assert sim.job(job.metadata.name) == job


async def test_a_decision_on_a_job_that_has_changed_since_is_dropped(sim, writer):
    job = sim.job(await sim.submit())
    await sim.edit(job.metadata.name, suspend=True)
    assert await writer.write(job, assign(job.status, "worker", "nonce", sim.clock.now())) is None
    assert sim.state(job.metadata.name) == "Queued Suspended"
