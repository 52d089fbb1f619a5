"""Rules about nodes: selectors, node affinity and tolerations."""

from collections.abc import Sequence

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import vocabulary as words
from tests.conformance.scheduler.generator.dice import Dice

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_VALUES = {**words.NODE_LABELS, words.ZONE: words.ZONES[:3], words.RACK: ("r1", "r2", "r3")}


def random_node_selector(dice: Dice) -> dict[str, str]:
    return {
        key: dice.choice(_VALUES[key]) for key in dice.some(list(_VALUES), 1, dice.pick(1, 1, 2))
    }


def required_node_affinity(dice: Dice, nodes: Sequence[str]) -> Manifest:
    # When every term names nodes, the scheduler takes a short cut with messages of its own.
    make_term = _named_term if dice.chance(0.2) else _term
    return {"nodeSelectorTerms": [make_term(dice, nodes) for _ in range(dice.randint(1, 3))]}


def preferred_node_affinity(dice: Dice, nodes: Sequence[str]) -> list[Manifest]:
    return [
        {"weight": dice.pick(1, 7, 29, 50, 100), "preference": _term(dice, nodes)}
        for _ in range(dice.randint(1, 3))
    ]


def random_tolerations(dice: Dice) -> list[Manifest]:
    return [_toleration(dice) for _ in range(dice.randint(1, 3))]


def _term(dice: Dice, nodes: Sequence[str]) -> Manifest:
    if dice.chance(0.05):
        return {}
    term = {"matchExpressions": [_expression(dice) for _ in dice.times(3)]}
    if dice.chance(0.12):
        term["matchFields"] = [_field(dice.pick("In", "NotIn", "NotIn"), dice.choice(nodes))]
    return term


def _named_term(dice: Dice, nodes: Sequence[str]) -> Manifest:
    names = dice.some([*nodes, "gone"], 1, dice.pick(1, 2))
    term = {"matchFields": [_field("In", name) for name in names]}
    if dice.chance(0.3):
        term["matchExpressions"] = [_expression(dice)]
    return term


def _field(operator: str, node: str) -> Manifest:
    return {"key": "metadata.name", "operator": operator, "values": [node]}


def _expression(dice: Dice) -> Manifest:
    operator = dice.pick("In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
    if operator in ("Gt", "Lt"):
        return {"key": words.NUMERIC_LABEL, "operator": operator, "values": [dice.pick("2", "3")]}
    key = dice.choice(list(_VALUES))
    if operator in ("In", "NotIn"):
        return {"key": key, "operator": operator, "values": dice.some(_VALUES[key], 1, 2)}
    return {"key": key, "operator": operator}


def _toleration(dice: Dice) -> Manifest:
    toleration: Manifest = {"operator": "Exists"}
    if dice.chance(0.85):
        toleration["key"] = dice.pick(*words.TAINT_KEYS, "node.kubernetes.io/unschedulable")
        if dice.chance(0.4):
            toleration |= {"operator": "Equal", "value": dice.choice(words.TAINT_VALUES)}
            if dice.chance(0.5):
                del toleration["operator"]
    if dice.chance(0.5):
        toleration["effect"] = dice.choice(words.EFFECTS)
    if toleration.get("effect") == "NoExecute" and dice.chance(0.5):
        toleration["tolerationSeconds"] = 60
    return toleration
