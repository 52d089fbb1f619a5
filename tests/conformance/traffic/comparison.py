"""Asks bayplan, through its public API, about each recorded Service, and lists every difference.

It is asked once with the nodes, the pods and the Services as they were submitted, when it must do
the controller's work itself, and once for each API version of the slices, with a whole dump.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import bayplan
from tests.conformance.control_plane import Manifest
from tests.conformance.traffic.aspects import Aspect, Case, real_state
from tests.conformance.traffic.recording import Outcome, Recording


@dataclass(frozen=True)
class Mismatch:
    recording: Recording
    service: str
    differences: list[Aspect]
    file: Path
    """The input that bayplan was given."""

    def __str__(self) -> str:
        where = f"{self.recording.version} svc/{self.service} -n {self.recording.namespace}"
        lines = [f"{where}  ({self.file})"]
        for subject, expected, got in self.differences:
            lines += [f"  {subject}", f"    expected {expected}", f"    got      {got}"]
        return "\n".join(lines)


def mismatches(recording: Recording, folder: Path) -> Iterator[Mismatch]:
    """Each input on which bayplan differs is left in `folder`, ready for `bayplan route`."""
    for form, objects, outcomes in _inputs(recording):
        file = folder / f"{recording.version}-{recording.seed}-{form}.json"
        everything = [*recording.nodes, *objects]
        file.write_text("".join(json.dumps(each) + "\n" for each in everything))
        cluster = bayplan.load([file], kubernetes_version=recording.version)
        found = [
            Mismatch(recording, outcome.name, differences, file)
            for outcome in outcomes
            if (differences := Case(recording, outcome, cluster, form != "manifests").differences())
        ]
        if not found:
            file.unlink()
        yield from found


def _inputs(recording: Recording) -> Iterator[tuple[str, list[Manifest], list[Outcome]]]:
    """bayplan knowingly differs on two kinds of pod, which are kept from it.

    It reports a pod whose Node is missing as not modelled, and plans it again. And without slices
    it takes a bound pod to have an IP. Both are still judged as the slices show them.
    """
    nodes = {node["metadata"]["name"] for node in recording.nodes}
    pods = [pod for pod in recording.pods if pod["spec"]["nodeName"] in nodes]
    started = [pod for pod in pods if "podIP" in pod["status"]]
    strays = [pod for pod in recording.pods if pod["spec"]["nodeName"] not in nodes]
    # Up to 1.21 one such pod leaves its Service with no slice at all, and so with nothing to dump.
    with_strays = {name for pod in strays for name in pod["metadata"].get("labels", {})}
    outcomes = [
        each
        for each in recording.outcomes
        if each.refusals or recording.slices_of(each) or each.name not in with_strays
    ]
    selecting = [
        each
        for each in outcomes
        if "selector" in each.submitted["spec"]
        and {real_state(endpoint)[0] for endpoint in recording.endpoints(each).values()} <= nodes
    ]
    yield "manifests", started + [each.submitted for each in selecting], selecting
    accepted = [each for each in outcomes if each.stored]
    for api_version, slices in recording.slices.items():
        services = [each.stored for each in accepted if each.stored]
        yield f"dump-{api_version.partition('/')[2]}", pods + services + slices, accepted
