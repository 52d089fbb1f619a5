"""Makes each node group, and brings it up to its size with planned nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.tags import is_behind
from bayplan.inputs.infrastructure.context import NodeContext
from bayplan.inputs.infrastructure.discovery import as_discovered
from bayplan.inputs.infrastructure.dumped_nodes import DumpedNodes
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.infrastructure.node_pools import karpenter_groups, pool_group_name
from bayplan.inputs.infrastructure.templates import copies_of, group_templates, running_templates
from bayplan.inputs.specs import MOST_NODES, ClusterSpec, NodeGroupSpec
from bayplan.model.errors import InputError, UsageError
from bayplan.model.names import HOSTNAME
from bayplan.model.nodes import Autoscaler, Node, NodeGroup
from bayplan.model.wording import counted


def plan_nodes(
    merged: MergedSpec, context: NodeContext
) -> tuple[tuple[Node, ...], tuple[NodeGroup, ...]]:
    """The dumped nodes and then the planned ones, and every described or dumped group."""
    dumped, specs = context.dumped, merged.groups.specs
    planner = NodePlanner(dumped.nodes)
    groups = [_described(spec, planner, merged.cluster, context) for spec in specs]
    described = {spec.name for spec in specs}
    groups += [
        _dumped(name, members, merged.cluster, context)
        for name, members in dumped.groups.items()
        if name not in described
    ]
    names = {group.name for group in groups}
    groups = [_discovered(each, names, merged, context.diagnostics) for each in groups]
    groups += karpenter_groups(merged.groups.pools, names, context)
    return (*_with_groups(dumped, names), *planner.nodes), tuple(groups)


def _with_groups(dump: DumpedNodes, group_names: set[str]) -> list[Node]:
    group_of = {node.name: name for name, members in dump.groups.items() for node in members}
    for pool, members in dump.pools.items():
        group_of |= dict.fromkeys(
            (node.name for node in members), pool_group_name(pool, group_names)
        )
    return [replace(n, group=group_of[n.name]) if n.name in group_of else n for n in dump.nodes]


class NodePlanner:
    """Decides which zone each planned node goes to, and what it is called."""

    def __init__(self, observed: Iterable[Node]) -> None:
        self.nodes: list[Node] = []
        self._taken = {name for n in observed for name in (n.name, n.labels.get(HOSTNAME))}
        self._in_zone: Counter[str | None] = Counter()

    def fill(
        self,
        spec: NodeGroupSpec,
        members: Sequence[Node],
        templates: Sequence[Node],
        running: Sequence[tuple[str, Sequence[Node]]],
    ) -> int:
        """Adds the nodes that `members` leave the group short of, and returns how many.

        The first stand for the `running` instances: an id, and what the instance may look like.
        """
        present = len(members) + len(running)
        wanted = (present or 1) if spec.count is None else spec.count
        if spec.count is None and spec.max_count is not None:
            wanted = min(wanted, spec.max_count)
        missing = max(wanted - present, 0) if templates else 0
        self._refuse_too_many(spec, missing + len(running))
        in_group = Counter(member.zone for member in members)
        names = self._names(spec.name)
        for id, choices in running:
            node = self._next(_by_zone(choices), in_group, next(names))
            self.nodes.append(replace(node, provider_id=f"aws:///{node.zone or ''}/{id}"))
        by_zone = _by_zone(templates)
        self.nodes += [self._next(by_zone, in_group, next(names)) for _ in range(missing)]
        return missing + len(running)

    def _next(
        self, by_zone: dict[str | None, Node], in_group: Counter[str | None], name: str
    ) -> Node:
        # Auto Scaling evens out each group. Ties go where the cluster has fewer planned nodes.
        zone = min(by_zone, key=lambda zone: (in_group[zone], self._in_zone[zone]))
        in_group[zone] += 1
        self._in_zone[zone] += 1
        return by_zone[zone].named(name)

    def _names(self, group: str) -> Iterator[str]:
        for number in count(1):
            if (name := f"{group}-{number}") not in self._taken:
                self._taken.add(name)
                yield name

    def _refuse_too_many(self, spec: NodeGroupSpec, missing: int) -> None:
        total = len(self.nodes) + missing
        if total <= MOST_NODES:
            return
        cause = f"would make {total:,} planned nodes; the limit is {MOST_NODES:,}."
        if spec.source.file is None:
            raise UsageError(f"--nodes {cause}")
        raise InputError(f"Node group {spec.name} {cause}", spec.source)


def _by_zone(templates: Sequence[Node]) -> dict[str | None, Node]:
    by_zone: dict[str | None, Node] = {}
    for template in templates:
        by_zone.setdefault(template.zone, template)
    return by_zone


def _described(
    spec: NodeGroupSpec, planner: NodePlanner, cluster: ClusterSpec, context: NodeContext
) -> NodeGroup:
    members = context.dumped.groups.get(spec.name, [])
    templates = group_templates(spec, members, context)
    added = planner.fill(
        spec, members, templates, running_templates(spec, members, templates, context)
    )
    if added and members:
        sentence = "Groups with fewer nodes in the dump than described are filled up: {}."
        context.diagnostics.assume(sentence, f"{spec.name} by {counted(added, 'node')}")
    autoscaler = _autoscaler(spec, bool(members), cluster)
    return NodeGroup(
        spec.name,
        tuple(templates),
        _max_size(spec.name, cluster) if spec.max_count is None else spec.max_count,
        autoscaler=autoscaler,
        placement_group=spec.placement_group,
        max_unavailable=spec.update_limit.of(len(members) + added) if spec.update_limit else 1,
        source=spec.source,
        minimal_upgrade=bool(spec.update_limit and spec.update_limit.minimal),
    )


def _autoscaler(spec: NodeGroupSpec, dumped: bool, cluster: ClusterSpec) -> Autoscaler | None:
    could_grow = spec.autoscaled is None and (spec.max_count is not None or dumped)
    if cluster.cluster_autoscaler and (spec.autoscaled or could_grow):
        return Autoscaler.CLUSTER_AUTOSCALER
    return Autoscaler.UNSPECIFIED if spec.autoscaled else None


def _dumped(
    name: str, members: Sequence[Node], cluster: ClusterSpec, context: NodeContext
) -> NodeGroup:
    templates = tuple(copies_of(members, name, context.needs))
    if not cluster.cluster_autoscaler:
        return NodeGroup(name, templates)
    max_count = _max_size(name, cluster)
    return NodeGroup(name, templates, max_count, autoscaler=Autoscaler.CLUSTER_AUTOSCALER)


def _discovered(
    group: NodeGroup, names: set[str], merged: MergedSpec, diagnostics: Diagnostics
) -> NodeGroup:
    if group.autoscaler != Autoscaler.CLUSTER_AUTOSCALER:
        return group
    spec = merged.groups.spec_of(group)
    group = as_discovered(
        group, spec or NodeGroupSpec(group.name), names, merged.cluster, diagnostics
    )
    if group.autoscaler and spec is None:
        how_many = "any number of nodes" if group.max_count is None else "nodes, up to its maxSize,"
        diagnostics.assume(f"cluster-autoscaler can add {how_many} like those in {{}}.", group.name)
    elif group.autoscaler and spec and not spec.autoscaled:
        diagnostics.assume("cluster-autoscaler may grow {} to the maximum size.", group.name)
    return group


def _max_size(group: str, cluster: ClusterSpec) -> int | None:
    """From cluster-autoscaler's status, which names the Auto Scaling groups behind a group."""
    sizes = [size for name, size in cluster.max_sizes if is_behind(name, group)]
    return sum(sizes) if sizes else None
