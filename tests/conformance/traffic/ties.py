"""When two allocations of Auto's hints differ only in how the controller broke its ties."""

import math
from collections import Counter
from collections.abc import Mapping

from tests.conformance.control_plane import Manifest
from tests.conformance.traffic.layouts import ROLES, ZONE


def leftovers(hints: Counter[str], nodes: list[Manifest]) -> list[float]:
    """How far above or below its target each zone ends, with the zones' names left out.

    The controller picks among zones that are equally far from their targets, so any pick leaves
    the same distances, and any other allocation leaves different ones.
    """
    cpu = _counted_millis(nodes)
    wanted = {zone: millis / cpu.total() * hints.total() for zone, millis in cpu.items()}
    targets = {zone: max(each, math.ceil(each * (1 / 1.2))) for zone, each in wanted.items()}
    return sorted(round(hints[zone] - target, 6) for zone, target in targets.items())


def outside_counted_zones(hints: Counter[str], nodes: list[Manifest]) -> Mapping[str, int]:
    counted = _counted_millis(nodes)
    return {zone: count for zone, count in hints.items() if zone not in counted}


def _counted_millis(nodes: list[Manifest]) -> Counter[str]:
    millis: Counter[str] = Counter()
    for node in nodes:
        labels, status = node["metadata"]["labels"], node["status"]
        if status["conditions"][0]["status"] == "True" and labels.keys().isdisjoint(ROLES):
            cpu = status["allocatable"]["cpu"]
            millis[labels[ZONE]] += int(cpu[:-1]) if cpu.endswith("m") else int(cpu) * 1000
    return millis
