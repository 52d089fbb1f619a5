"""What dumped nodes tell about the nodes that are only described: their groups and true sizes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from bayplan.inputs.eks import labels as keys
from bayplan.inputs.specs import NodeGroupSpec
from bayplan.model.frozen import EMPTY
from bayplan.model.names import (
    EBS_ZONE,
    INSTANCE_TYPE,
    LEGACY_REGION,
    LEGACY_ZONE,
    NODE_POOL,
    REGION,
    ZONE,
    ZONE_ID,
)
from bayplan.model.nodes import Node
from bayplan.model.quantity import MEMORY

_POOL_KEYS = (NODE_POOL, keys.PROVISIONER)
_GROUP_KEYS = (
    keys.EKSCTL_GROUP,
    keys.EKS_GROUP,
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
)
ZONAL_KEYS = (
    *(ZONE, LEGACY_ZONE, REGION, LEGACY_REGION, EBS_ZONE, ZONE_ID),
    *("topology.gke.io/zone", "topology.disk.csi.azure.com/zone"),
)


class DumpedNodes:
    """Karpenter's pools are held apart from other groups: both are often called `default`."""

    def __init__(
        self,
        nodes: Sequence[Node],
        specs: Sequence[NodeGroupSpec],
        memberships: Mapping[str, str] = EMPTY,
    ) -> None:
        self.nodes = nodes
        self.groups: dict[str, list[Node]] = {}
        self.pools: dict[str, list[Node]] = {}
        for node in nodes:
            if pool := _first_label(node, _POOL_KEYS):
                self.pools.setdefault(pool, []).append(node)
            elif group := (
                _first_label(node, _GROUP_KEYS)
                or memberships.get(node.name)
                or _matching_group(node, specs)
            ):
                self.groups.setdefault(group, []).append(node)

    @cached_property
    def by_zone(self) -> dict[str | None, Node]:
        """One node of each zone."""
        return {node.zone: node for node in self.nodes}

    @cached_property
    def memory_by_type(self) -> dict[str, int]:
        """The least capacity seen, which varies a little with the kernel."""
        sized = sorted(
            (node.capacity[MEMORY], node.labels[INSTANCE_TYPE])
            for node in self.nodes
            if MEMORY in node.capacity and INSTANCE_TYPE in node.labels
        )
        return {name: memory for memory, name in reversed(sized)}


def _first_label(node: Node, candidates: Iterable[str]) -> str | None:
    return next((node.labels[key] for key in candidates if key in node.labels), None)


def _matching_group(node: Node, specs: Iterable[NodeGroupSpec]) -> str | None:
    """For clusters that label no groups: by the name `<group>-<n>`, or by the group's labels."""
    for spec in specs:
        if spec.source.file is None:  # --nodes always adds to a dump
            continue
        if re.fullmatch(rf"{re.escape(spec.name)}-[0-9]+", node.name):
            return spec.name
        if (
            spec.labels
            and spec.labels.items() <= node.labels.items()
            and (not spec.zones or node.zone in spec.zones)
            and (not spec.instance_types or node.labels.get(INSTANCE_TYPE) in spec.instance_types)
        ):
            return spec.name
    return None
