"""Nodes of uneven size, with labels missing or shared, taints, cordons and images."""

from tests.conformance.control_plane import Manifest
from tests.conformance.scheduler.generator import vocabulary as words
from tests.conformance.scheduler.generator.dice import Dice


def random_nodes(dice: Dice) -> list[Manifest]:
    count = round(dice.triangular(3, 25, 11))
    if dice.chance(0.03):
        count = dice.pick(1, 2, 60)
    zones = words.ZONES[: dice.pick(1, 2, 3, 3, 3, 4)]
    return [_node(dice, f"node-{index}", zones) for index in range(count)]


def _node(dice: Dice, name: str, zones: tuple[str, ...]) -> Manifest:
    spec: Manifest = {"taints": _taints(dice)}
    if dice.chance(0.06):
        spec["unschedulable"] = True
    capacity = _capacity(dice)
    status = {
        "capacity": capacity,
        "conditions": [{"type": "Ready", "status": "False" if dice.chance(0.03) else "True"}],
        "images": _images(dice),
    }
    if dice.chance(0.6):
        cpu_millis = int(capacity["cpu"]) * 1000 - dice.pick(70, 80, 110, 500)
        status["allocatable"] = {**capacity, "cpu": f"{cpu_millis}m"}
    metadata = {"labels": _labels(dice, name, zones)}
    return words.manifest("v1", "Node", name, metadata=metadata, spec=spec, status=status)


def _labels(dice: Dice, name: str, zones: tuple[str, ...]) -> dict[str, str]:
    labels = {key: dice.choice(values) for key, values in words.NODE_LABELS.items()}
    if dice.chance(0.25):
        del labels["disk"]
    if dice.chance(0.85):
        labels[words.NUMERIC_LABEL] = dice.pick("1", "2", "3", "5", "10", "new")
    if dice.chance(0.95):
        labels[words.HOSTNAME] = "twin" if dice.chance(0.12) else name
    if dice.chance(0.9):
        labels |= {words.ZONE: dice.choice(zones), words.REGION: "region-1"}
    elif dice.chance(0.3):
        labels[words.BETA_ZONE] = dice.choice(zones)
    if dice.chance(0.8):
        labels[words.RACK] = dice.pick("r1", "r2", "r3", "r4", "r5", "r1", "r2", "")
    return labels


def _taints(dice: Dice) -> list[Manifest]:
    odds = {"NoSchedule": 0.04, "NoExecute": 0.02, "PreferNoSchedule": 0.15}
    return [
        {"key": key, "value": dice.choice(words.TAINT_VALUES), "effect": effect}
        for key in words.TAINT_KEYS
        for effect in words.EFFECTS
        if dice.chance(odds[effect])
    ]


def _capacity(dice: Dice) -> dict[str, str]:
    # Preemption has a choice to make only when several nodes are full and none is roomy.
    sizes = (2, 4, 4) if "priority" in dice.themes else (1, 2, 4, 4, 8, 8, 16, 16, 64)
    cores = dice.choice(sizes)
    gibibytes = cores * dice.pick(1, 2, 4, 8)
    kibibytes = gibibytes * 2**20 - dice.randint(1, 400_000)
    capacity = {
        "cpu": str(cores),
        "memory": dice.pick(f"{gibibytes}Gi", f"{kibibytes}Ki"),
        "pods": dice.pick("3", "8", "17", "29", "58", "110", "110"),
    }
    optional = (
        (words.EPHEMERAL, 0.85, ("10Gi", "20G", "76224326324")),
        (words.GPU, 0.4, ("0", "1", "2", "8")),
        (words.SLOT, 0.6, ("2", "5")),
        (words.HUGEPAGES, 0.5, ("0", "256Mi", "1Gi")),
    )
    return capacity | {
        name: dice.choice(amounts) for name, odds, amounts in optional if dice.chance(odds)
    }


def _images(dice: Dice) -> list[Manifest]:
    # An image has one size everywhere: the scheduler keeps whichever it happens to see first.
    return [
        {"names": [name], "sizeBytes": mebibytes * 2**20 + 12345}
        for name, mebibytes in words.IMAGE_MEBIBYTES.items()
        if dice.chance(0.35)
    ]
