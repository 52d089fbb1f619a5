"""Fixtures of the conformance suites. They fail and never skip: a skipped suite proves nothing."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.conformance import control_plane
from tests.conformance.control_plane.installation import CHECKOUT


@pytest.fixture(scope="session")
def binaries() -> Path:
    """The folder that holds kube-apiserver, kubectl, helm, kustomize and the rest."""
    return control_plane.install()


@pytest.fixture(scope="session")
def api_server(binaries: Path) -> Iterator[control_plane.Client]:
    """An API server with no scheduler or controllers. Tests share it: clean up, or use dryRun."""
    with control_plane.ControlPlane(binaries) as plane:
        yield plane.client


@pytest.fixture(scope="session")
def shared() -> Path:
    """The cases, real files and data that are kept beside the checkout."""
    folder = CHECKOUT.parent / "shared"
    if not folder.is_dir():
        pytest.fail(f"the conformance suites need {folder}")
    return folder


@pytest.fixture(scope="session")
def sample_size() -> Callable[[int, int], int]:
    """`sample_size(200, 1000)`. To parametrize a test, import it from `control_plane` instead."""
    return control_plane.sample_size
