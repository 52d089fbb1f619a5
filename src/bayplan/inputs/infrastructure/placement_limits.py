"""EC2's limits on a placement group, and whether another strategy would suit it better."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from bayplan.inputs.specs import NodeGroupSpec
from bayplan.model.findings import Finding, Severity
from bayplan.model.frozen import Value
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.nodes import Autoscaler, Node, NodeGroup
from bayplan.model.placement_groups import (
    CLUSTER,
    MOST_IN_A_ZONE,
    PARTITION,
    SPREAD,
    PlacementGroup,
)
from bayplan.model.wording import counted, listed

_BURSTABLE = re.compile(r"t[0-9]")
_USE_PARTITIONS = (
    f"Use a partition group with {MOST_IN_A_ZONE} partitions, which takes any number of "
    "instances, or add zones."
)


class PlacementGroupUse(Value, frozen=True):
    group: PlacementGroup
    nodes: Sequence[Node]
    other_zones: Sequence[str | None]
    """One for each running instance that is no node."""
    node_groups: Sequence[NodeGroup]
    """Those whose new nodes start in it."""
    sizes: Mapping[str | None, int]
    """How many nodes each node group has now."""
    specs: Mapping[str, NodeGroupSpec]

    def now(self) -> Counter[str]:
        return Counter(filter(None, (*(node.zone for node in self.nodes), *self.other_zones)))

    def at_maximum(self) -> Counter[str]:
        """The most that each zone can come to hold. Auto Scaling keeps a group's zones even."""
        most = self.now()
        for group in self.node_groups:
            zones = dict.fromkeys(filter(None, (each.zone for each in group.templates)))
            room = (group.max_count or 0) - self.sizes.get(group.name, 0)
            own = Counter(node.zone for node in self.nodes if node.group == group.name)
            total = sum(own[zone] for zone in zones) + room
            for zone in zones if room > 0 else ():
                most[zone] += min(max(-(-total // len(zones)) - own[zone], 0), room)
        return +most

    def unlimited(self) -> list[str]:
        """The node groups that are said to grow, and given no maximum."""
        return [
            group.name
            for group in self.node_groups
            if group.max_count is None and group.name in self.specs
            if self.specs[group.name].autoscaled
        ]

    def types(self) -> list[str]:
        shown = [node.labels.get(INSTANCE_TYPE, "") for node in self.nodes]
        specs = [self.specs[each.name] for each in self.node_groups if each.name in self.specs]
        return sorted({*shown, *(name for spec in specs for name in spec.instance_types)})


def limit_findings(use: PlacementGroupUse) -> Iterator[Finding]:
    if use.group.strategy == SPREAD:
        yield from _spread_limit(use)
    elif use.group.strategy == CLUSTER:
        yield from _cluster_zones(use)
        yield from _cluster_types(use)
    elif use.group.strategy == PARTITION:
        yield from _partition_limit(use)


def _limit(use: PlacementGroupUse, severity: Severity, message: str, fix: str) -> Finding:
    return Finding.at(use.group.source, severity, "placement-limit", use.group.id, message, fix)


def _spread_limit(use: PlacementGroupUse) -> Iterator[Finding]:
    rule = f"A spread group holds {MOST_IN_A_ZONE} running instances a zone"
    if over := _zones_over_limit(use.now()):
        message = f"{rule}, and this one needs {over}. The rest fail to launch."
        yield _limit(use, "error", message, _USE_PARTITIONS)
    elif over := _zones_over_limit(use.at_maximum()):
        message = f"{rule}, and at maximum size this one can need {over}. The rest would fail."
        yield _limit(use, "warning", message, _USE_PARTITIONS)
    elif names := use.unlimited():
        message = f"{rule}, and {listed(names)} can grow without limit."
        yield _limit(use, "warning", message, _USE_PARTITIONS)


def _zones_over_limit(counts: Counter[str]) -> str:
    return listed(f"{n:,} in {zone}" for zone, n in sorted(counts.items()) if n > MOST_IN_A_ZONE)


def _cluster_zones(use: PlacementGroupUse) -> Iterator[Finding]:
    rule = "A cluster group stays in one zone"
    fix = "Give its node groups one and the same zone."
    now = sorted(use.now())
    growing = [
        group
        for group in use.node_groups
        if group.autoscaler != Autoscaler.KARPENTER
        if group.name in use.unlimited() or (group.max_count or 0) > use.sizes.get(group.name, 0)
    ]
    later = sorted({*now, *(t.zone for group in growing for t in group.templates if t.zone)})
    if len(now) > 1:
        message = f"{rule}, and its nodes are in {listed(now)}. Only one zone's will launch."
        yield _limit(use, "error", message, fix)
    elif len(later) > 1:
        message = f"{rule}, and at maximum size its nodes can be in {listed(later)}."
        yield _limit(use, "warning", message, fix)


def _cluster_types(use: PlacementGroupUse) -> Iterator[Finding]:
    if burstable := list(filter(_BURSTABLE.match, use.types())):
        message = f"A cluster group takes no burstable types, so {listed(burstable)} cannot launch."
        yield _limit(use, "error", message, "Use a type outside the T families, such as m5.large.")


def _partition_limit(use: PlacementGroupUse) -> Iterator[Finding]:
    group = use.group
    if (group.partitions or 0) > MOST_IN_A_ZONE:
        message = (
            f"It has {group.partitions} partitions, and EC2 refuses more than {MOST_IN_A_ZONE} a "
            f"zone. It is planned with {MOST_IN_A_ZONE}."
        )
        yield _limit(use, "error", message, f"Ask for {MOST_IN_A_ZONE} partitions.")
    elif _has_fixed_size(use):
        most = max(use.at_maximum().values(), default=0)
        # With one node a zone, no two share a rack as it is.
        if 1 < most <= MOST_IN_A_ZONE:
            yield _advise_spread(group, most)


def _has_fixed_size(use: PlacementGroupUse) -> bool:
    """A bare dump does not show whether a group grows, so every node must be of a described one."""
    described = all(node.group in use.specs for node in use.nodes)
    return described and not any(group.autoscaler for group in use.node_groups)


def _advise_spread(group: PlacementGroup, most: int) -> Finding:
    return Finding.at(
        group.source,
        "note",
        "placement-advice",
        group.id,
        f"It never holds more than {counted(most, 'instance')} a zone. A spread group would "
        "guarantee each a rack of its own, which a partition group does not.",
        f"Use a spread group, if its limit of {MOST_IN_A_ZONE} a zone leaves room for the nodes "
        "that an upgrade adds.",
    )
