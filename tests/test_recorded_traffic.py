"""Replays what real EndpointSlice controllers and kube-proxy did. `make recordings` asks again."""

import copy
from pathlib import Path

import msgspec
import pytest

from tests.conformance.control_plane import ControlPlaneError
from tests.conformance.traffic import coverage, network_namespace, recording, seeds
from tests.conformance.traffic.comparison import mismatches
from tests.conformance.traffic.recording import Outcome, Recording
from tests.conformance.traffic.stage import asks_for_auto

RECORDINGS = recording.load()


@pytest.mark.parametrize("recorded", RECORDINGS, ids=lambda each: f"{each.version}-{each.seed}")
def test_bayplan_routes_as_kubernetes_did(recorded: Recording, tmp_path: Path) -> None:
    found = [str(each) for each in mismatches(recorded, tmp_path)]

    assert not found, "\n\n".join(found)


def test_every_release_outcome_and_mode_is_recorded() -> None:
    routed = {(version, n) for version, numbers in seeds.COMMITTED.routes.items() for n in numbers}
    counts = coverage.coverage(RECORDINGS)

    assert {(each.version, each.seed) for each in RECORDINGS if each.proxies} == routed
    assert [each.seed for each in RECORDINGS if not each.proxies] == list(seeds.COMMITTED.hints)
    assert [m for m in (*coverage.HINTS, *coverage.ROUTES, *coverage.KEYS) if not counts[m]] == []


def drop_a_pod(_: Recording, outcome: Outcome) -> bool:
    return bool(outcome.rules and outcome.rules[0].pods and outcome.rules[0].pods.pop())


def reword(_: Recording, outcome: Outcome) -> bool:
    outcome.withheld = outcome.withheld and f"{outcome.withheld}."
    return bool(outcome.withheld)


def refuse_otherwise(_: Recording, outcome: Outcome) -> bool:
    outcome.refusals = [f"{each}: for another reason" for each in outcome.refusals]
    return bool(outcome.refusals)


def hint_one_zone(recorded: Recording, outcome: Outcome) -> bool:
    hinted = [each for each in recorded.endpoints(outcome, "plain").values() if "hints" in each]
    for endpoint in hinted:
        endpoint["hints"] = hinted[0]["hints"]
    return bool(hinted) and asks_for_auto(outcome.submitted)


@pytest.mark.parametrize(
    ("falsify", "subject"),
    [
        (drop_a_pod, " from n"),
        (reword, "reason to withhold hints"),
        (refuse_otherwise, "refusal"),
        (hint_one_zone, "up to ties"),
    ],
)
def test_the_comparison_notices_a_falsified_answer(falsify, subject, tmp_path) -> None:
    falsified = next(
        msgspec.structs.replace(recorded, outcomes=[outcome])
        for recorded in map(copy.deepcopy, (each for each in RECORDINGS if each.proxies))
        for outcome in recorded.outcomes
        if falsify(recorded, outcome)
    )

    assert subject in "".join(map(str, mismatches(falsified, tmp_path)))


def test_kube_proxy_is_refused_the_network_of_the_machine() -> None:
    with pytest.raises(ControlPlaneError, match="only in a network namespace made for it"):
        network_namespace.require_inside()
