"""Asks bayplan, through its public API, about each recorded pod, and lists every difference."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bayplan
from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.recording import Recording, Verdict

Aspect = tuple[str, object, object]
"""What is compared, the scheduler's answer, and bayplan's."""


@dataclass(frozen=True)
class Mismatch:
    version: str
    seed: int
    pod: str
    differences: list[Aspect]
    file: Path
    """The input that bayplan was given."""

    def __str__(self) -> str:
        lines = [f"{self.version} seed {self.seed} {self.pod}  ({self.file})"]
        for subject, expected, got in self.differences:
            lines += [f"  {subject}", f"    expected {expected}", f"    got      {got}"]
        return "\n".join(lines)


def mismatches(recording: Recording, folder: Path) -> Iterator[Mismatch]:
    """The input of each pod that differs is left in `folder`, ready for `bayplan explain`."""
    for objects, turn in recording.replay():
        name, namespace = turn.pod["metadata"]["name"], turn.pod["metadata"]["namespace"]
        file = folder / f"{recording.version}-{recording.seed}-{name}.json"
        _write([*objects, _as_submitted(turn.pod)], file)
        try:
            cluster = bayplan.load([file], kubernetes_version=recording.version)
            reply = bayplan.explain(cluster, f"pod/{name}", namespace=namespace)
        except Exception as error:  # One crash should not hide the other pods' results.
            differences: list[Aspect] = [("outcome", "an answer", repr(error))]
        else:
            differences = [each for each in _aspects(turn.verdict, reply) if each[1] != each[2]]
        if differences:
            target = f"pod/{name} -n {namespace}"
            yield Mismatch(recording.version, recording.seed, target, differences, file)
        else:
            file.unlink()


def _as_submitted(pod: Manifest) -> Manifest:
    """bayplan makes a new pod's ephemeral claims, as a controller would, but none ran here.

    Such a pod is therefore shown as it would be in a dump, created and without its claim.
    """
    if any("ephemeral" in volume for volume in pod["spec"].get("volumes", ())):
        return pod | {"metadata": pod["metadata"] | {"uid": "created"}}
    return pod


def _write(objects: list[Manifest], file: Path) -> None:
    file.write_text("".join(json.dumps(each) + "\n" for each in objects))


def _aspects(verdict: Verdict, reply: Any) -> Iterator[Aspect]:
    fitting = {node.name: node for node in reply.nodes if node.fits}
    yield "feasible nodes", verdict.feasible, sorted(fitting)
    yield "message", verdict.message, reply.message
    # Scores are relative to the feasible nodes, so a difference there would only echo here.
    if verdict.feasible == sorted(fitting):
        yield from _score_aspects(verdict, fitting)
    yield "preempts", verdict.nominated is not None, reply.preemption is not None
    if verdict.nominated is not None and reply.preemption is not None:
        yield from _preemption_aspects(verdict, reply.preemption)


def _score_aspects(verdict: Verdict, fitting: dict[str, Any]) -> Iterator[Aspect]:
    nodes = sorted(verdict.totals)
    expected = {node: _without_idle_volume_score(verdict.scores.get(node, {})) for node in nodes}
    got = {node: dict(fitting[node].scores) for node in nodes}
    for plugin in sorted({name for node in nodes for name in (*expected[node], *got[node])}):
        yield (
            f"{plugin} scores",
            {node: expected[node].get(plugin) for node in nodes},
            {node: got[node].get(plugin) for node in nodes},
        )
    if expected == got:
        yield "totals", verdict.totals, {node: fitting[node].score for node in nodes}


def _without_idle_volume_score(scores: dict[str, int]) -> dict[str, int]:
    """1.29 logs a 0 for VolumeBinding, whose scoring is behind a feature gate that is off."""
    return {plugin: n for plugin, n in scores.items() if (plugin, n) != ("VolumeBinding", 0)}


def _preemption_aspects(verdict: Verdict, preemption: Any) -> Iterator[Aspect]:
    tied = sorted(preemption.tied_nodes)
    yield "tied nodes, with the nominated one", sorted({*tied, verdict.nominated}), tied
    yield "tied nodes, with bayplan's pick", sorted({*tied, preemption.node}), tied
    yield (
        f"victims on {preemption.node}",
        verdict.victims.get(preemption.node),
        sorted(preemption.victims),
    )
    # Naming every node as tied must not pass: nodes that tie cost equally many pods.
    cost = len(verdict.victims[verdict.nominated or ""])
    as_costly = [node for node in tied if len(verdict.victims.get(node, [])) == cost]
    yield "tied nodes that cost as many pods as the nominated one", as_costly, tied
