import pytest

from pdfjob_workers.settings import WorkerSettings


@pytest.mark.parametrize(("cpus", "gibibytes", "slots"), [(2, 7, 4), (2, 6, 3), (2, 4, 2), (2, 1, 1), (1, 16, 2)])
def test_the_slots_leave_memory_for_the_worker_itself(cpus, gibibytes, slots):
    pod = {"pod_name": "w", "pod_uid": "u", "namespace": "default", "store": "unused"}
    assert WorkerSettings(cpu_millis=cpus * 1000, memory_bytes=gibibytes * 2**30, **pod).slots == slots
