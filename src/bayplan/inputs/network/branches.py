"""How many pods with security groups of their own a node can hold: one branch ENI each.

No API gives the figure. The VPC resource controller has a table, which this rule reproduces for
the common families.
"""

import re
from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import InstanceType
from bayplan.model.network import POD_ENI
from bayplan.model.nodes import Node

_BY_VCPUS = ((1, 4), (2, 9), (4, 18), (8, 38))
_CHECKED_FAMILIES = frozenset(
    {"c5", "c5a", "c5ad", "m6a", "m6g", "m6gd", "m6i", "m7a", "m7g", "m7gd"}
)
_CHECKED_TYPES = frozenset(
    {"m5.large", "m5.xlarge", "m5.2xlarge", "m5.4xlarge", "m5.24xlarge", "m5a.xlarge", "r6i.xlarge"}
)
_EXCEPTIONS = {"a1.medium": 10, "m5zn.large": 13, "m5zn.xlarge": 29, "m6in.metal": 106}
_FLEX_BY_VCPUS = {2: 3, 4: 8, 8: 18, 16: 34, 32: 54}


@cache
def branch_limit(instance: InstanceType) -> int:
    """0 for a type that cannot have a trunk."""
    if not instance.nitro or re.match(r"t[0-9]", instance.name):
        return 0
    if instance.name in _EXCEPTIONS:
        return _EXCEPTIONS[instance.name]
    if "-flex." in instance.name and instance.vcpus in _FLEX_BY_VCPUS:
        return _FLEX_BY_VCPUS[instance.vcpus]
    for vcpus, limit in _BY_VCPUS:
        if instance.vcpus <= vcpus:
            return limit
    if instance.max_enis >= 15:
        return 107
    newer_x86 = instance.architecture == "amd64" and re.match(r"[cmr][6-9]", instance.name)
    return {32: 84, 48: 114}.get(instance.vcpus, 54) if newer_x86 else 54


def is_estimate(instance: InstanceType) -> bool:
    name = instance.name
    checked = name.partition(".")[0] in _CHECKED_FAMILIES or name in (*_CHECKED_TYPES, *_EXCEPTIONS)
    return branch_limit(instance) > 0 and not checked


def observed_limits(nodes: Iterable[tuple[Node, InstanceType]]) -> dict[str, int]:
    """By type, from dumped nodes."""
    return {
        instance.name: node.capacity[POD_ENI]
        for node, instance in nodes
        if not node.planned and node.capacity.get(POD_ENI)
    }


def with_branches(node: Node, limit: int) -> Node:
    if not limit or POD_ENI in node.capacity:
        return node
    return replace(
        node,
        capacity=FrozenDict(node.capacity | {POD_ENI: limit}),
        allocatable=FrozenDict(node.allocatable | {POD_ENI: limit}),
    )
