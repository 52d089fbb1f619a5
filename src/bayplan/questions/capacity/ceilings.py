"""How far a node group may grow."""

from collections.abc import Sequence

from bayplan.model.cluster import Cluster
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.placement import MOST_IN_A_ZONE


def most_nodes(group: NodeGroup, members: Sequence[Node], cluster: Cluster) -> int | None:
    """Its members included, with new nodes like its templates. None where no limit is known."""
    limits = [] if group.max_count is None else [group.max_count]
    for name, limit in group.limits.items():
        if each := max((node.capacity.get(name, 0) for node in group.templates), default=0):
            left = limit - sum(node.capacity.get(name, 0) for node in members)
            limits.append(len(members) + max(left, 0) // each)
    placement = next((p for p in cluster.placement_groups if p.name == group.placement_group), None)
    if placement and placement.strategy == "spread":
        limits.append(MOST_IN_A_ZONE * len({node.zone for node in group.templates}))
    return min(limits, default=None)
