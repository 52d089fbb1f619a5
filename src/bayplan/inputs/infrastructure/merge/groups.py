"""Node groups as they are declared, as AWS reports them, and as a Config amends them."""

from collections.abc import Iterable, Mapping, Sequence
from math import isclose

from msgspec import Struct, field
from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import amis
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.infrastructure.dumped_nodes import DumpedNodes
from bayplan.inputs.specs import (
    InfrastructureSpec,
    InstanceSpec,
    NodeGroupSpec,
    SourceKind,
    group_id,
    instance_id,
    overlaid,
    with_free_names,
)
from bayplan.model.errors import InputError
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import INSTANCE_TYPE
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.quantity import PODS
from bayplan.model.wording import listed


class MergedGroups(Struct):
    specs: list[NodeGroupSpec]
    cluster: str | None
    """Its name, if need be from the tags of a dumped node's instance."""
    memberships: dict[str, str] = field(default_factory=dict)
    """The name of a dumped node to the group that only AWS shows it to be in."""
    desired: dict[str, int] = field(default_factory=dict)
    """The sizes of groups that are reported to exist, but whose instances are not listed."""
    pools: list[NodeGroupSpec] = field(default_factory=list)
    """In the order in which Karpenter tries them. One may have the name of another group."""
    set_groups: tuple[NodeGroupSpec, ...] = ()
    """From `--set-group`. They replace dumped nodes, so they are applied after the merge."""

    def spec_of(self, group: NodeGroup) -> NodeGroupSpec | None:
        """None for a group that only the dump shows."""
        specs, name = (
            (self.pools, group.node_pool.name) if group.node_pool else (self.specs, group.name)
        )
        return next((each for each in specs if each.name == name), None)


def merge_groups(
    by_kind: Mapping[SourceKind, InfrastructureSpec],
    whole: InfrastructureSpec,
    diagnostics: Diagnostics,
) -> MergedGroups:
    declared = {
        each.name: each for each in by_kind[SourceKind.DECLARED].node_groups if not each.pool_kind
    }
    configured = by_kind[SourceKind.CONFIG].node_groups
    added = by_kind[SourceKind.FLAGS].node_groups
    pools = {each.name: each for each in whole.node_groups if each.pool_kind}
    nodes = [each.node for each in whole.nodes]
    reported = by_kind[SourceKind.REPORTED]
    if reported.instances or reported.scaling_groups or reported.node_groups:
        alone = not (nodes or declared or configured or added or pools)
        groups = _ReportedGroups(
            declared, configured, nodes, reported, whole.cluster.name, alone, diagnostics
        ).merged()
    else:
        groups = MergedGroups(_configured(declared, configured), whole.cluster.name)
    if added:
        dumped = DumpedNodes(nodes, groups.specs, groups.memberships).groups
        groups.specs += with_free_names(added, (*(each.name for each in groups.specs), *dumped))
    if configured and nodes:
        members = DumpedNodes(nodes, groups.specs, groups.memberships).groups
        for each in whole.set_groups:
            members.pop(each.name, None)
        for each in configured:
            _report_overridden(each, members.get(each.name, ()), diagnostics)
    groups.pools = sorted(pools.values(), key=lambda pool: -pool.weight)
    groups.set_groups = whole.set_groups
    return groups


def _report_overridden(
    spec: NodeGroupSpec, members: Sequence[Node], diagnostics: Diagnostics
) -> None:
    """Dumped nodes are facts, so what a Config says of their group holds only for new ones."""
    fields = dict.fromkeys(name for node in members for name in _differences(spec, node))
    if spec.count is not None and spec.count < len(members):
        fields["count"] = None
    if fields:
        diagnostics.warn(
            "ignored-setting",
            spec.id,
            spec.source,
            f"The dumped nodes of {spec.name} are kept as they are, against its {listed(fields)} "
            "in the Config. That holds only for nodes that are added.",
            f"To replace or remove them, use --set-group {spec.name}=[COUNT:]TYPE or "
            f"--set-group {spec.name}=COUNT, or leave them out of the input.",
        )


def _differences(spec: NodeGroupSpec, node: Node) -> list[str]:
    type = node.labels.get(INSTANCE_TYPE)
    differs = {
        "instanceType": spec.instance_types and type and type not in spec.instance_types,
        # A real node has a little less memory than its nominal size.
        "capacity": any(
            not isclose(node.capacity.get(name, 0), units, rel_tol=0.1)
            for name, units in spec.capacity.items()
        ),
        "maxPods": spec.kubelet.max_pods not in (None, node.capacity.get(PODS)),
        "zones": spec.zones and node.zone and node.zone not in spec.zones,
        "labels": not spec.labels.items() <= node.labels.items(),
        "taints": not set(spec.taints or ()) <= set(node.taints),
    }
    return [name for name, is_different in differs.items() if is_different]


def _configured(
    groups: Mapping[str, NodeGroupSpec], configured: Iterable[NodeGroupSpec]
) -> list[NodeGroupSpec]:
    """`groups`, as a Config amends them and adds to them."""
    amended = {
        each.name: _amended(groups[each.name], each) if each.name in groups else each
        for each in configured
    }
    return list({**groups, **amended}.values())


def _amended(group: NodeGroupSpec, later: NodeGroupSpec) -> NodeGroupSpec:
    spec = replace(
        overlaid(group, later),
        source=group.source,
        kubelet=group.kubelet.overlaid(later.kubelet),
        boot_labels=FrozenDict(
            {k: v for k, v in group.boot_labels.items() if k not in later.labels}
        ),
        zones_implied=group.zones_implied and later.zones is None,
    )
    if spec.count is None or spec.max_count is None or spec.count <= spec.max_count:
        return spec
    if later.max_count_source:
        cause = (
            f"The maximum size of node group {spec.name} is {spec.max_count}, "
            f"below the count of {spec.count}."
        )
        raise InputError(cause, later.max_count_source)
    # Asking what more nodes would do should not need the declared maximum raised as well.
    return replace(spec, max_count=spec.count)


def _resized(spec: NodeGroupSpec, reported: NodeGroupSpec) -> NodeGroupSpec:
    """`spec` with the size and location that AWS reports."""
    count = spec.count if reported.count is None else reported.count
    most = spec.max_count if reported.max_count is None else reported.max_count
    return replace(
        spec,
        count=count,
        max_count=None if most is None else max(most, count or 0),
        instance_types=spec.instance_types or reported.instance_types,
        type_source=spec.type_source if spec.instance_types else reported.type_source,
        zones=reported.zones or spec.zones,
        zones_implied=spec.zones_implied and not reported.zones,
        subnets=reported.subnets or spec.subnets,
        placement_group=reported.placement_group or spec.placement_group,
        update_limit=reported.update_limit or spec.update_limit,
        scaling_groups=reported.scaling_groups or spec.scaling_groups,
        tags=spec.tags if reported.tags is None else reported.tags,
    )


def _combined(first: NodeGroupSpec, second: NodeGroupSpec) -> NodeGroupSpec:
    """A node group may have an Auto Scaling group for each zone."""
    return replace(
        first,
        count=_sum(first.count, second.count),
        max_count=_sum(first.max_count, second.max_count),
        instance_types=tuple(dict.fromkeys(first.instance_types + second.instance_types)),
        zones=tuple(dict.fromkeys((first.zones or ()) + (second.zones or ()))),
        subnets=tuple(dict.fromkeys((first.subnets or ()) + (second.subnets or ()))),
        scaling_groups=first.scaling_groups + second.scaling_groups,
        tags=None
        if first.tags is None or second.tags is None
        else FrozenDict(first.tags | second.tags),
    )


def _sum(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second


class _ReportedGroups:
    """Matches AWS's groups and instances with the rest of the input, counting nothing twice."""

    def __init__(
        self,
        declared: Mapping[str, NodeGroupSpec],
        configured: Sequence[NodeGroupSpec],
        nodes: Sequence[Node],
        reported: InfrastructureSpec,
        cluster: str | None,
        alone: bool,
        diagnostics: Diagnostics,
    ) -> None:
        """`alone`: nothing but AWS's output describes nodes."""
        self._declared = declared
        self._configured = configured
        self._instances = {each.id: each for each in reported.instances}
        self._scaling_groups = {each.scaling_groups[0]: each for each in reported.scaling_groups}
        self._node_groups = reported.node_groups
        self._alone = alone
        self._diagnostics = diagnostics
        specs = _configured(declared, configured)
        self._dump = DumpedNodes(nodes, specs)
        self._names = {*(spec.name for spec in specs), *self._dump.groups}
        self._nodes = {id: node for node in nodes if (id := instance_id(node.provider_id))}
        self._group_of_node = {n.name: g for g, ns in self._dump.groups.items() for n in ns}
        self._cluster = cluster or self._tagged_cluster()
        self._behind = self._groups_behind()

    def _tagged_cluster(self) -> str | None:
        dumped = (each for id, each in self._instances.items() if id in self._nodes)
        return next((min(c) for each in dumped if (c := tagging.clusters_of(each.tags))), None)

    def _is_foreign(self, clusters: frozenset[str]) -> bool:
        return bool(self._cluster and clusters and self._cluster not in clusters)

    def _groups_behind(self) -> dict[str, str]:
        """The name of an Auto Scaling group to that of its node group."""
        behind = {name: each.name for name, each in self._scaling_groups.items()}
        for instance in self._instances.values():
            if name := instance.tags.get(tagging.SCALING_GROUP):
                behind.setdefault(name, name)
        for name in [name for name, group in behind.items() if name == group]:
            behind[name] = next(
                (g for g in sorted(self._names) if tagging.is_behind(name, g)), name
            )
        for group in self._node_groups:
            behind |= dict.fromkeys(group.scaling_groups, group.name)
        for id, node in self._nodes.items():
            tags = self._instances[id].tags if id in self._instances else {}
            if tagging.SCALING_GROUP in tags and node.name in self._group_of_node:
                behind[tags[tagging.SCALING_GROUP]] = self._group_of_node[node.name]
        return behind

    def _group_of(self, instance: InstanceSpec) -> str | None:
        scaling_group = instance.tags.get(tagging.SCALING_GROUP, "")
        return tagging.group_of(instance.tags) or self._behind.get(scaling_group)

    def merged(self) -> MergedGroups:
        memberships = self._memberships()
        self._names.update(memberships.values())
        reported = self._reported()
        unseen = [
            each
            for id, each in self._instances.items()
            if each.running and id not in self._nodes
            if not self._is_foreign(tagging.clusters_of(each.tags))
        ]
        unseen = self._without_dumped_addresses(unseen)
        specs = {spec.name: spec for spec in _configured(self._updated(reported), self._configured)}
        running = self._assign(unseen, specs)
        listed = {self._group_of(each) for each in self._instances.values() if each.scaled}
        return MergedGroups(
            [_with_running(spec, running.get(name, [])) for name, spec in specs.items()],
            self._cluster,
            memberships,
            {n: s.count for n, s in reported.items() if s.count is not None and n not in listed},
        )

    def _without_dumped_addresses(self, instances: list[InstanceSpec]) -> list[InstanceSpec]:
        """A Node that lacks a providerID is still named after its instance's address."""
        names = {node.name.partition(".")[0] for node in self._dump.nodes if not node.provider_id}
        return [each for each in instances if names.isdisjoint(each.host_names)]

    def _memberships(self) -> dict[str, str]:
        pooled = {node.name for members in self._dump.pools.values() for node in members}
        return {
            node.name: group
            for id, node in self._nodes.items()
            if node.name not in self._group_of_node and node.name not in pooled
            if id in self._instances
            if (group := self._group_of(self._instances[id]))
        }

    def _reported(self) -> dict[str, NodeGroupSpec]:
        """Auto Scaling has the last word on sizes, as EKS and eksctl only pass them on."""
        scaling = list(self._scaling_groups.items())
        any_tagged = bool(self._node_groups) or any(each.clusters for _, each in scaling)
        summed: dict[str, NodeGroupSpec] = {}
        for name, group in scaling:
            own = self._behind[name]
            if self._is_ours(own, group, untagged_too=self._alone and not any_tagged):
                spec = replace(group, name=own)
                summed[own] = _combined(summed[own], spec) if own in summed else spec
        reported: dict[str, NodeGroupSpec] = {}
        ours = [g for g in self._node_groups if not self._is_foreign(g.clusters)]
        for spec in (*ours, *summed.values()):
            reported[spec.name] = _resized(reported.get(spec.name, spec), spec)
        return reported

    def _is_ours(self, name: str, group: NodeGroupSpec, untagged_too: bool) -> bool:
        named = name in self._names or any(g.name == name for g in self._node_groups)
        return not self._is_foreign(group.clusters) and bool(
            named or group.clusters or untagged_too
        )

    def _updated(self, reported: dict[str, NodeGroupSpec]) -> dict[str, NodeGroupSpec]:
        """The declared groups as AWS reports them, and those that only AWS reports."""
        specs = dict(self._declared)
        for name, spec in reported.items():
            if name in specs:
                specs[name] = _resized(specs[name], spec)
            elif name in self._dump.groups or (name in self._names and not spec.instance_types):
                # Dumped members tell more about a new node than its type alone does.
                sizes = NodeGroupSpec(name, spec.source, spec.count, spec.max_count)
                specs[name] = replace(
                    sizes,
                    subnets=spec.subnets,
                    placement_group=spec.placement_group,
                    update_limit=spec.update_limit,
                    scaling_groups=spec.scaling_groups,
                    tags=spec.tags,
                )
            elif types := spec.instance_types or self._types_in(name):
                specs[name] = replace(spec, instance_types=types)
            elif spec.count != 0 or spec.max_count != 0:
                self._diagnostics.not_modelled(
                    group_id(name),
                    spec.source,
                    "The input gives its size but not its instance type, so its nodes are "
                    "missing from the plan.",
                    "Add the output of `aws ec2 describe-instances`, or a dump of its nodes.",
                )
        return specs

    def _types_in(self, group: str) -> tuple[str, ...]:
        instances = self._instances.values()
        return _types(each for each in instances if self._group_of(each) == group)

    def _assign(
        self, unseen: list[InstanceSpec], specs: dict[str, NodeGroupSpec]
    ) -> dict[str, list[InstanceSpec]]:
        """Each running instance without a Node to its group, adding to `specs` where need be."""
        running: dict[str, list[InstanceSpec]] = {}
        ungrouped = []
        for instance in unseen:
            group = self._group_of(instance)
            if group and (group in specs or group in self._names):
                specs.setdefault(group, NodeGroupSpec(group, instance.source))
                running.setdefault(group, []).append(instance)
            else:
                ungrouped.append(instance)
        ungrouped = [each for each in ungrouped if not self._adopt(each, specs, running)]
        if self._alone:
            self._add_groups_for(ungrouped, specs, running)
        return running

    def _adopt(
        self,
        instance: InstanceSpec,
        specs: dict[str, NodeGroupSpec],
        running: dict[str, list[InstanceSpec]],
    ) -> bool:
        """For what is evidently a node, but has lost the name of its group to `--query`."""
        evident = instance.scaled or any(each.made_by_cni for each in instance.interfaces)
        if instance.tags or not evident:
            return False
        for name, spec in specs.items():
            present = len(self._dump.groups.get(name, ())) + len(running.get(name, ()))
            fits = spec.instance_types and instance.type in (None, *spec.instance_types)
            if fits and present < (spec.count or 0):
                running.setdefault(name, []).append(instance)
                sentence = "Instances that are shown without tags are taken to be nodes of {}."
                self._diagnostics.assume(sentence, name)
                return True
        return False

    def _add_groups_for(
        self,
        ungrouped: list[InstanceSpec],
        specs: dict[str, NodeGroupSpec],
        running: dict[str, list[InstanceSpec]],
    ) -> None:
        typed = [each for each in ungrouped if each.type]
        tagged = [each for each in typed if _is_tagged(each)]
        found: dict[str, list[InstanceSpec]] = {}
        for each in tagged or ([] if specs else typed):
            name = self._group_of(each) or tagging.pool_of(each.tags)
            found.setdefault(name or (each.type or "").replace(".", "-"), []).append(each)
        for name, members in found.items():
            first = members[0]
            spec = replace(
                tagging.tagged_spec(name, first.tags, first.source),
                instance_types=_types(members),
                zones=tuple(sorted({each.zone for each in members if each.zone})),
                ami_family=amis.WINDOWS if first.windows else amis.AL2023,
            )
            specs.setdefault(name, spec)
            running.setdefault(name, []).extend(members)
        if found:
            self._diagnostics.assume(
                "Running instances are taken as the nodes, with no pods on them."
            )


def _is_tagged(instance: InstanceSpec) -> bool:
    tags = instance.tags
    return bool(tagging.clusters_of(tags) or tagging.group_of(tags) or tagging.pool_of(tags))


def _types(instances: Iterable[InstanceSpec]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.type for each in instances if each.type))


def _with_running(spec: NodeGroupSpec, instances: Sequence[InstanceSpec]) -> NodeGroupSpec:
    sized = spec.instance_types or spec.capacity or spec.launch_template is None
    types = spec.instance_types if sized else _types(instances)
    return replace(spec, running=tuple(instances), instance_types=types)
