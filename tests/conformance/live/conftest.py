"""The modules take turns on one control plane, since starting it takes longer than most tests."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.conformance.live.controller_stage import Stage

# Owners go before their pods. No controller runs by then, so nothing is made again.
_LEFT_BEHIND = {
    "apps/v1": ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"),
    "policy/v1": ("PodDisruptionBudget",),
    "v1": ("Pod", "Node"),
}


@pytest.fixture(scope="package")
def _shared_plane(binaries: Path) -> Iterator[Stage]:
    with Stage(binaries) as plane:
        yield plane


@pytest.fixture(scope="module")
def empty_plane(_shared_plane: Stage) -> Iterator[Stage]:
    """With no node or workload. A module stops the scheduler and controllers that it starts."""
    yield _shared_plane
    client = _shared_plane.client
    for version, kinds in _LEFT_BEHIND.items():
        for each in (each for kind in kinds for each in client.list(version, kind)):
            client.delete(each)
