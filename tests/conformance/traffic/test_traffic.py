"""Random layouts: bayplan must hint as the real controller does, and route as kube-proxy does."""

import functools
from collections.abc import Iterable
from pathlib import Path

import pytest

from tests.conformance.control_plane import DEFAULT_VERSION, sample_size
from tests.conformance.prerequisites import skip_unless_strict
from tests.conformance.traffic import coverage, network_namespace, recorder, seeds
from tests.conformance.traffic.comparison import mismatches
from tests.conformance.traffic.recording import Recording

SUITE = sample_size(seeds.SAMPLE, seeds.FULL)


@functools.cache
def hints() -> list[Recording]:
    return recorder.record_hints(DEFAULT_VERSION, SUITE.hints)


@functools.cache
def routes(version: str) -> list[Recording]:
    if reason := network_namespace.obstacle():
        skip_unless_strict(reason)
    return recorder.record_routes(version, SUITE.routes[version])


def report(recordings: Iterable[Recording], folder: Path) -> str:
    return "\n\n".join(str(each) for one in recordings for each in mismatches(one, folder))


def test_hints_and_reasons_are_those_of_the_controller(tmp_path: Path) -> None:
    found = report(hints(), tmp_path)

    assert not found, found


def test_the_layouts_bring_out_every_outcome_of_auto() -> None:
    counts = coverage.coverage(hints())

    assert [mark for mark in coverage.HINTS if not counts[mark]] == []
    assert len(hints()) >= 100


@pytest.mark.parametrize("version", SUITE.routes)
def test_each_client_reaches_the_pods_in_the_rules_of_kube_proxy(version, tmp_path) -> None:
    found = report(routes(version), tmp_path)

    assert not found, found


@pytest.mark.parametrize(
    ("version", "marks"), [(DEFAULT_VERSION, coverage.ROUTES), (seeds.KEYED_VERSION, coverage.KEYS)]
)
def test_the_layouts_bring_out_every_mode(version, marks) -> None:
    counts = coverage.coverage(routes(version))

    assert [mark for mark in marks if not counts[mark]] == []
