"""A mirror against the real API server, with no watch to feed it: the worst that a broken watch can be."""

import pytest

from pdfjob.kube.api import CONFIG_MAPS, Api
from pdfjob_operator.mirror import Mirror


@pytest.fixture
async def mirrored(platform):
    """The mirror, the names that it holds, and a function that makes one more object."""
    label, held = platform.unique("mirrored"), set()

    def make():
        name = platform.unique("seen")
        return platform.api("POST", "configmaps", {"metadata": {"name": name, "labels": {label: "true"}}})

    def add(body):
        held.add(body["metadata"]["name"])

    async with Api.connect(str(platform.cluster.kubeconfig)) as api:
        yield (
            Mirror(api, CONFIG_MAPS, "default", add, lambda _, name: held.remove(name), labels=label),
            held,
            make,
        )


async def take_censuses(mirror, until):
    """The server's cache may be a moment behind."""
    while not until():
        await mirror.census()


async def test_what_was_deleted_while_the_watch_was_down_does_not_linger(platform, mirrored):
    mirror, held, make = mirrored
    mirror.hear("ADDED", gone := make())
    mirror.hear("ADDED", kept := make())
    platform.api("DELETE", f"configmaps/{gone['metadata']['name']}")
    await take_censuses(mirror, lambda: gone["metadata"]["name"] not in held)
    assert held == {kept["metadata"]["name"]}


async def test_a_watch_is_dead_once_it_keeps_missing_changes_and_not_while_it_is_only_quiet(mirrored):
    mirror, held, make = mirrored
    for _ in range(4):
        await mirror.census()
    for count in (1, 2, 3):
        assert not mirror.watch_is_dead
        make()
        await take_censuses(mirror, lambda count=count: len(held) == count)
    assert mirror.watch_is_dead
    mirror.hear("ADDED", make())
    assert not mirror.watch_is_dead
