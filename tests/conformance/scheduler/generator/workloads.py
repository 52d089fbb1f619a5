"""Services, owners and disruption budgets: what groups pods in the scheduler's eyes."""

from collections.abc import Sequence

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator.dice import Dice
from tests.conformance.scheduler.generator.pod_rules import random_selector
from tests.conformance.scheduler.generator.vocabulary import POD_LABELS, manifest

_OWNER_KINDS = (
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("v1", "ReplicationController"),
)


def random_services(dice: Dice, namespaces: Sequence[str]) -> list[Manifest]:
    services = []
    for index in range(dice.randint(0, 4)):
        # Headless, so that no randomly allocated address gets into a recording.
        spec = {"clusterIP": "None", "selector": _labels(dice, 0 if dice.chance(0.2) else 1)}
        services.append(
            manifest("v1", "Service", f"service-{index}", dice.choice(namespaces), spec=spec)
        )
    return services


def random_owners(dice: Dice, namespaces: Sequence[str]) -> list[Manifest]:
    return [
        _owner(dice, f"owner-{index}", dice.choice(namespaces))
        for index in range(dice.randint(1, 4))
    ]


def random_budgets(dice: Dice, namespaces: Sequence[str]) -> list[Manifest]:
    return [
        _budget(dice, f"budget-{index}", dice.choice(namespaces))
        for index in range(dice.randint(0, 4))
    ]


def _labels(dice: Dice, fewest: int) -> dict[str, str]:
    return {key: dice.choice(POD_LABELS[key]) for key in dice.some(list(POD_LABELS), fewest, 2)}


def _owner(dice: Dice, name: str, namespace: str) -> Manifest:
    """It wants no replicas, so that the pod under test is the only one left to place."""
    api_version, kind = dice.choice(_OWNER_KINDS)
    labels = _labels(dice, 1)
    selector: Manifest = {"matchLabels": labels}
    if kind == "ReplicationController":
        selector = labels
    elif dice.chance(0.3):
        expressions = [
            {"key": key, "operator": "In", "values": [labels[key], "other"]} for key in labels
        ]
        selector = {"matchExpressions": expressions}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "main", "image": "tiny:1"}]},
    }
    spec = {"replicas": 0, "selector": selector, "template": template}
    return manifest(api_version, kind, name, namespace, spec=spec)


def _budget(dice: Dice, name: str, namespace: str) -> Manifest:
    allowed = dice.pick(0, 0, 1, 2)
    status = {"observedGeneration": 1, "disruptionsAllowed": allowed}
    if dice.chance(0.2):
        status["disruptedPods"] = {
            f"resident-{index}": "2025-01-01T00:00:00Z" for index in range(4)
        }
    spec = {"maxUnavailable": allowed, "selector": random_selector(dice, {})}
    return manifest("policy/v1", "PodDisruptionBudget", name, namespace, spec=spec, status=status)
