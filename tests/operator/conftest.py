import pytest

from tests.operator.simulation import Simulation


@pytest.fixture
async def sim():
    """An operator that leads, with a pool and a policy, and no worker yet."""
    async with Simulation().running() as simulation:
        yield simulation
