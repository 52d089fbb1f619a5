"""Replays the recorded decisions of Karpenter's disruption controller."""

from datetime import datetime

import pytest

from bayplan.model.names import INSTANCE_TYPE
from bayplan.simulation.autoscaling.karpenter.candidates import why_drifted
from bayplan.simulation.autoscaling.karpenter.disruption import (
    DisruptionCommand,
    DisruptionController,
)
from bayplan.simulation.simulator import Simulator
from tests.karpenter import recordings

HASH = "karpenter.sh/nodepool-hash"


def load(record, offerings):
    """Karpenter stamps each NodePool with its hash, which the recorded inputs do not have yet."""
    stamp = {"annotations": {HASH: "0", f"{HASH}-version": "v3"}}
    objects = [
        each | {"metadata": each["metadata"] | stamp} if each["kind"] == "NodePool" else each
        for each in record["objects"]
    ]
    return recordings.load(record | {"objects": objects}, offerings)


def differences(record, offerings):
    """By what was compared: `decision`, `budgets`, or a node's name and a verdict."""
    simulator = Simulator(load(record, offerings), recordings.FirstChooser())
    controller = DisruptionController(simulator, datetime.fromisoformat(record["now"]).timestamp())
    every = controller.rules.candidates()
    pinned = record["pinned"]
    command = controller.decide()
    pairs = {
        "decision": (
            (command and command.reason, _summary(command)),
            (pinned.get("reason"), _recorded(pinned)),
        )
    }
    for reason, allowed in record["budgets"].items():
        for pool, budget in controller.budgets(every, reason).items():
            if allowed[pool] < len(every):
                pairs[f"budget {pool} {reason}"] = budget.number, allowed[pool]
    for each in every:
        name, recorded = each.node.name, record["nodes"][each.node.name]
        pairs[f"{name} drifted"] = why_drifted(each.node, each.pool), recorded.get("drifted", "")
        is_blocked = bool(each.node.do_not_disrupt or controller.rules.pod_blocker(each))
        said = [text for kind, text in recorded["events"] if kind == "DisruptionBlocked"]
        pairs[f"{name} blocked"] = is_blocked, any("would schedule" not in t for t in said)
        is_free = not controller.blocker(each, "Underutilized")
        if each.pods:
            pairs[f"{name} candidate"] = is_free, "alone" in recorded
        if "cost" in recorded:
            pairs[f"{name} cost"] = each.cost, pytest.approx(recorded["cost"], abs=1e-5)
        if "alone" in recorded and each.pods:
            results = [_recorded(outcome["result"]) for outcome in recorded["alone"]]
            found = _summary(controller.consolidation([each]))
            pairs[f"{name} alone"] = found, found if found in results else results[0]
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _summary(command):
    if not isinstance(command, DisruptionCommand):
        return [], []
    replacements = [
        (
            claim.pool.pool.name,
            sorted(recordings.by_workload(claim.pods).items()),
            sorted(claim.pool.values_of(claim.offerings, INSTANCE_TYPE)),
        )
        for claim in command.replacements
    ]
    return sorted(each.node.name for each in command.candidates), sorted(replacements)


def _recorded(result):
    replacements = [
        (each["pool"], sorted(each["pods"].items()), sorted(each["types"]))
        for each in result.get("replacements", ())
    ]
    return sorted(result.get("nodes", ())), sorted(replacements)
