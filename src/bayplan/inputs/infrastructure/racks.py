"""Gives a cluster its placement groups, and its nodes and templates their racks and boot labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.infrastructure.context import WorkloadNeeds
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.infrastructure.placement_labels import (
    PARTITIONS,
    BootLabeller,
    ObservedPlacement,
    PlacementObserver,
)
from bayplan.inputs.infrastructure.placement_limits import PlacementGroupUse, limit_findings
from bayplan.inputs.infrastructure.rack_labels import group_label, rack_labels
from bayplan.inputs.specs import PlacementGroupSpec
from bayplan.model.cluster import Cluster
from bayplan.model.frozen import EMPTY, FrozenDict
from bayplan.model.names import GROUP_LABEL, PARTITION_KEYS, RACK_LABEL, STRATEGY_LABEL
from bayplan.model.nodes import Autoscaler, Node, NodeGroup
from bayplan.model.placement_groups import CLUSTER, PARTITION, SPREAD, NodePlacement, PlacementGroup

_EVEN_FILLING = (
    "New nodes fill the partitions of placement group {} evenly in each zone. EC2 aims for that "
    "but does not guarantee it; `aws ec2 describe-instances` shows where running nodes are."
)


_HOW_TO_SUPPLY = (
    "Add the output of `aws ec2 describe-placement-groups`, or `placementGroups` in a bayplan "
    "Config."
)


class RackAssigner:
    """Gives each node its rack, and each planned node the partition that even filling would."""

    def __init__(
        self,
        groups: Mapping[str, PlacementGroup],
        members: Iterable[tuple[str | None, ObservedPlacement]],
        diagnostics: Diagnostics,
    ) -> None:
        """`members` has the zone and place of every instance, running or planned."""
        self._groups = groups
        self._diagnostics = diagnostics
        self._filled = Counter((each.group, zone, each.partition) for zone, each in members)
        places = [ObservedPlacement(group, partition) for group, _, partition in self._filled]
        self._partitions = {
            name: _usable_partitions(group, (each for each in places if each.group == name))
            for name, group in groups.items()
        }

    def of_node(self, node: Node, observed: ObservedPlacement) -> NodePlacement | None:
        choices = self._choices(observed) if node.planned else ()
        if not choices:
            return self._as_observed(node, observed)
        partition = min(choices, key=lambda each: self._filled[observed.group, node.zone, each])
        self._filled[observed.group, node.zone, partition] += 1
        self._diagnostics.assume(_EVEN_FILLING, observed.group or "")
        return NodePlacement(observed.group, partition, assumed=True)

    def of_template(
        self, template: Node, observed: ObservedPlacement, grows: bool
    ) -> list[NodePlacement | None]:
        """Every place where a further node could start."""
        choices = self._choices(observed)
        if not choices:
            return [self._as_observed(template, observed)]
        if grows:
            self._diagnostics.assume(_EVEN_FILLING, observed.group or "")
        return [NodePlacement(observed.group, partition, assumed=True) for partition in choices]

    def partition_of(self, placement: NodePlacement | None) -> str | None:
        """What the instance's metadata would say."""
        group = self._groups.get(placement.group or "") if placement else None
        return placement.rack if placement and group and group.strategy == PARTITION else None

    def _choices(self, observed: ObservedPlacement) -> tuple[str, ...]:
        return () if observed.partition else self._partitions.get(observed.group or "", ())

    def _as_observed(self, node: Node, observed: ObservedPlacement) -> NodePlacement | None:
        if observed.by_ec2:
            return NodePlacement(observed.group or None, observed.partition)
        if observed.group:
            racks = {SPREAD: node.name, CLUSTER: "all", PARTITION: observed.partition}
            return NodePlacement(
                observed.group, racks.get(self._groups[observed.group].strategy or "")
            )
        # A label that EC2 denies, or that was only copied from a sibling, names no rack.
        unfounded = not observed.partition and any(key in node.labels for key in PARTITION_KEYS)
        return NodePlacement(None, None) if unfounded else None


class RackBuilder:
    def __init__(self, cluster: Cluster, merged: MergedSpec, diagnostics: Diagnostics) -> None:
        self._cluster = cluster
        self._specs = {spec.name: spec for spec in merged.groups.specs}
        self._pools = {
            g.name
            for g in cluster.node_groups
            if g.autoscaler == Autoscaler.KARPENTER and g.source.file
        }
        self._diagnostics = diagnostics
        described = (each.placement_group for each in cluster.node_groups)
        self._observer = PlacementObserver(cluster.nodes, merged, filter(None, described))
        self._controller_values = {
            node.labels.get(GROUP_LABEL)
            for node in cluster.nodes
            if STRATEGY_LABEL in node.labels and not node.planned
        }
        """The group labels that the controller has written. Any shows that it runs."""
        self._members: dict[str | None, list[Node]] = defaultdict(list)
        for node in cluster.nodes:
            self._members[node.group].append(node)
        self._observed = {node.name: self._observed_at(node) for node in cluster.nodes}
        self._node_groups = {g.name: self._with_placement_group(g) for g in cluster.node_groups}
        self._observed |= {
            node.name: self._inherited(self._observed[node.name], self._node_groups[node.group])
            for node in cluster.nodes
            if node.group in self._node_groups
        }
        self._others = self._observer.others(cluster.nodes)
        places = [
            *((node.zone, self._observed[node.name]) for node in cluster.nodes),
            *self._others,
        ]
        self._groups = {
            name: _with_inferred_strategy(group, (each for _, each in places if each.group == name))
            for name, group in self._named(
                _declared_groups(merged.placement_groups, self._observer)
            )
        }
        self._racks = RackAssigner(self._groups, places, self._diagnostics)
        self._labellers = {
            name: BootLabeller(group, self._specs.get(name), self._dumped(name))
            for name, group in self._node_groups.items()
        }

    def _dumped(self, node_group: str) -> list[Node]:
        return [node for node in self._members[node_group] if not node.planned]

    def _observed_at(self, node: Node) -> ObservedPlacement:
        """A planned node's own labels may be copies of a sibling's, unless a NodePool gave them."""
        spec = self._specs.get(node.group or "")
        own = not node.planned or node.group in self._pools
        stated = spec.labels if spec else EMPTY
        return self._observer.of_node(node, node.labels if own else stated, spec)

    def _with_placement_group(self, group: NodeGroup) -> NodeGroup:
        """Where its description names none, it is the one that all of its running nodes are in."""
        if group.placement_group:
            return group
        running = [n for n in self._members[group.name] if n.provider_id or not n.planned]
        names = {self._observed[node.name].group for node in running or self._members[group.name]}
        name = names.pop() if len(names) == 1 else None
        if name is None and group.name in self._specs:
            name = self._specs[group.name].default_placement_group
        return replace(group, placement_group=name or None)

    @staticmethod
    def _inherited(observed: ObservedPlacement, group: NodeGroup) -> ObservedPlacement:
        return (
            replace(observed, group=group.placement_group) if observed.group is None else observed
        )

    def _named(self, declared: dict[str, PlacementGroup]) -> list[tuple[str, PlacementGroup]]:
        """The declared groups, and those that are only mentioned, at their first mention."""
        groups = dict(declared)
        for each in self._node_groups.values():
            spec = self._specs.get(each.name)
            created_for_it = spec and spec.default_placement_group and not spec.placement_group
            if name := each.placement_group:
                strategy = CLUSTER if created_for_it else None
                groups.setdefault(name, PlacementGroup(name, strategy, source=each.source))
        for node in self._cluster.nodes:
            if (name := self._observed[node.name].group) and name not in groups:
                groups[name] = PlacementGroup(name, source=node.source)
        return sorted(groups.items())

    def cluster(self) -> Cluster:
        before = self._cluster
        nodes = tuple(
            self._placed(node, self._racks.of_node(node, self._observed[node.name]))
            for node in before.nodes
        )
        node_groups = tuple(
            replace(group, templates=tuple(dict.fromkeys(self._templates(group))))
            for group in self._node_groups.values()
        )
        self._report_labels()
        self._report_groups(nodes)
        return replace(
            before,
            nodes=nodes,
            node_groups=node_groups,
            placement_groups=tuple(map(_within_limit, self._groups.values())),
        )

    def _placed(self, node: Node, placement: NodePlacement | None) -> Node:
        node = replace(node, placement=placement) if placement else node
        if not (node.planned and node.group in self._labellers):
            return node
        partition = self._racks.partition_of(placement)
        node = self._labellers[node.group].labelled(node, partition)
        if partition and node.group in self._pools:
            node = replace(node, labels=FrozenDict(node.labels | {PARTITION_KEYS[1]: partition}))
        return self._as_controller_labels(node) if self._controller_values else node

    def _as_controller_labels(self, node: Node) -> Node:
        name = node.placement.group if node.placement else None
        if not (name and node.placement and (strategy := self._groups[name].strategy)):
            return node
        # Where only labels name the group, the name is in its label's spelling already.
        value = name if name in self._controller_values else group_label(name)
        own = rack_labels(value, strategy, node.zone, node.placement.rack)
        others = {key: each for key, each in node.labels.items() if key != RACK_LABEL}
        return replace(node, labels=FrozenDict(others | own))

    def _templates(self, group: NodeGroup) -> Iterator[Node]:
        for template in group.templates:
            observed = self._inherited(self._observed_at(template), group)
            # A NodePool's label may name a group that nothing else in the input does.
            observed = (
                observed
                if not observed.group or observed.group in self._groups
                else ObservedPlacement()
            )
            for placement in self._racks.of_template(template, observed, bool(group.autoscaler)):
                yield self._placed(template, placement)

    def _adds_nodes(self, group: NodeGroup) -> bool:
        return bool(group.autoscaler) or any(node.planned for node in self._members[group.name])

    def _report_labels(self) -> None:
        self._observer.report_contradictions(self._diagnostics)
        needs = WorkloadNeeds(self._cluster.workloads, (), self._cluster.storage)
        for name, group in self._node_groups.items():
            placed_in = self._groups.get(group.placement_group or "")
            self._labellers[name].report(
                placed_in, self._adds_nodes(group), needs, self._diagnostics
            )

    def _report_groups(self, nodes: Sequence[Node]) -> None:
        sizes = Counter(node.group for node in nodes)
        for name, group in self._groups.items():
            members = [node for node in nodes if node.placement and node.placement.group == name]
            users = [each for each in self._node_groups.values() if each.placement_group == name]
            # The account's other groups are none of this cluster's business.
            in_use = bool(members or users)
            others = [zone for zone, each in self._others if each.group == name and in_use]
            if in_use:
                _report_unknown_racks(group, any(map(self._adds_nodes, users)), self._diagnostics)
            use = PlacementGroupUse(group, members, others, users, sizes, self._specs)
            self._diagnostics.add(*limit_findings(use))


def _declared_groups(
    specs: Iterable[PlacementGroupSpec], observer: PlacementObserver
) -> dict[str, PlacementGroup]:
    groups: dict[str, PlacementGroup] = {}
    for spec in specs:
        name = spec.name or observer.name_of(spec.id)
        if name and spec.strategy:
            earlier = groups[name].partitions if name in groups else None
            partitions = (spec.partitions or earlier) if spec.strategy == PARTITION else None
            groups[name] = PlacementGroup(name, spec.strategy, partitions, spec.source)
    return groups


def _with_inferred_strategy(
    group: PlacementGroup, members: Iterable[ObservedPlacement]
) -> PlacementGroup:
    """A member may be labelled with it, and only those of a partition group have a partition."""
    if group.strategy is not None:
        return group
    observed = list(members)
    implied = PARTITION if any(each.partition for each in observed) else None
    return replace(group, strategy=next((e.strategy for e in observed if e.strategy), implied))


def _usable_partitions(
    group: PlacementGroup, members: Iterable[ObservedPlacement]
) -> tuple[str, ...]:
    """Without a count, those up to the highest in use: too few can only overstate a loss."""
    if group.strategy != PARTITION:
        return ()
    seen = (int(each.partition) for each in members if each.partition in PARTITIONS)
    return PARTITIONS[: group.partitions or max(seen, default=0)]


def _within_limit(group: PlacementGroup) -> PlacementGroup:
    return replace(group, partitions=group.partitions and min(group.partitions, len(PARTITIONS)))


def _report_unknown_racks(
    group: PlacementGroup, has_new_nodes: bool, diagnostics: Diagnostics
) -> None:
    if group.strategy is None:
        sentence = "The input does not give the strategy of placement group {}, so the racks of "
        diagnostics.assume(f"{sentence}its nodes are unknown. {_HOW_TO_SUPPLY}", group.name)
    elif group.strategy not in (CLUSTER, PARTITION, SPREAD):
        sentence = "These placement groups have a strategy that says nothing of racks: {}."
        diagnostics.assume(sentence, f"{group.name} ({group.strategy})")
    elif group.strategy == PARTITION and group.partitions is None and has_new_nodes:
        sentence = (
            "The input does not say how many partitions {} has, so new nodes go no higher than "
            "the highest in use, and have no known rack if none is. "
        )
        diagnostics.assume(sentence + _HOW_TO_SUPPLY, group.name)
