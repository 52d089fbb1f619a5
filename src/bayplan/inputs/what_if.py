"""`--scale`, `--set-group` and `--max-pods`, which override whatever the files and the dump say."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.kubelet import check_max_pods, with_resources
from bayplan.inputs.eks.labels import system_labels, type_labels
from bayplan.inputs.infrastructure.dumped_nodes import ZONAL_KEYS, DumpedNodes
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.kubernetes.apply.ownership import as_workload
from bayplan.inputs.specs import NodeGroupSpec, overlaid
from bayplan.model.cluster import Cluster
from bayplan.model.errors import UsageError
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import find_instance_type
from bayplan.model.names import ARCH, INSTANCE_TYPE, OS
from bayplan.model.nodes import Node
from bayplan.model.pods import Pod
from bayplan.model.quantity import PODS
from bayplan.model.targets import not_found, parse_target
from bayplan.model.wording import listed
from bayplan.model.workloads import SCALABLE


def with_scale(
    cluster: Cluster, options: Sequence[str], namespace: str, diagnostics: Diagnostics
) -> Cluster:
    """Later options win, so `--scale max --scale deploy/web=3` leaves web at 3."""
    if not options:
        return cluster
    counts: dict[str, int] = {}
    for option in options:
        counts |= _replicas(option.strip(), cluster, namespace)
    running = {pod.workload for pod in cluster.pods}
    workloads = tuple(
        replace(each, replicas=counts[each.id], scaled=each.id in running)
        if counts.get(each.id, each.replicas) != each.replicas
        else each
        for each in cluster.workloads
    )
    scaled = listed(f"{each.id} to {each.replicas:,}" for each in workloads if each.id in counts)
    diagnostics.assume(
        "--scale sets {}.", scaled or "nothing, as no workload has an HPA or ScaledObject"
    )
    return replace(cluster, workloads=workloads)


def _replicas(option: str, cluster: Cluster, namespace: str) -> dict[str, int]:
    if option in ("max", "min"):
        replicas = {each.id: each.replicas for each in cluster.workloads if each.kind in SCALABLE}
        return {
            hpa.target: hpa.max_replicas if option == "max" else hpa.min_replicas
            for hpa in cluster.hpas
            if hpa.target in replicas and hpa.is_active_at(replicas[hpa.target])
        }
    text, _, count = map(str.strip, option.partition("="))
    if not count.isdecimal() or len(count) > 9:
        raise UsageError(f"--scale {option}: write max, min or TARGET=N, as in deploy/web=20")
    target = parse_target(text, namespace)
    kinds = {each.id: each.kind for each in (*cluster.workloads, *cluster.unplanned_workloads)}
    if target.id not in kinds:
        raise not_found(target, kinds)
    if kinds[target.id] not in SCALABLE:
        raise UsageError(f"--scale {option}: a {kinds[target.id]} has no replicas to set")
    return {target.id: int(count)}


def with_set_groups(
    cluster: Cluster, merged: MergedSpec, diagnostics: Diagnostics
) -> tuple[Cluster, MergedSpec]:
    """Amends the groups' specs, and takes out the dumped nodes that no longer belong."""
    groups = merged.groups
    if not groups.set_groups:
        return cluster, merged
    dumped = DumpedNodes(cluster.nodes, groups.specs, groups.memberships)
    specs = {each.name: each for each in groups.specs}
    pools = {*dumped.pools, *(each.name for each in groups.pools)}
    gone: set[str] = set()
    for name, wanted in {each.name: each for each in groups.set_groups}.items():
        _require_group(name, dict.fromkeys((*specs, *dumped.groups)), pools)
        members = dumped.groups.get(name, [])
        if wanted.replaces_nodes:
            gone |= {each.name for each in members}
            members = []
        spec = specs.get(name, NodeGroupSpec(name))
        specs[name] = _changed(spec, wanted, members, diagnostics)
        kept = [each for each in members if _has_type(each, wanted)]
        gone |= {each.name for each in members} - set(_evenly(kept, specs[name].count))
    remaining = [each for each in specs.values() if each.instance_types or each.max_count != 0]
    groups = replace(groups, specs=remaining, desired={})
    return without_nodes(cluster, gone), replace(merged, groups=groups)


def _require_group(name: str, groups: Collection[str], pools: Collection[str]) -> None:
    if name in groups:
        return
    if name in pools:
        raise UsageError(
            f"--set-group {name}: Karpenter chooses the nodes of a NodePool. "
            "Change the requirements or limits in a copy of its manifest instead."
        )
    known = f"the groups are {listed(groups, most=20)}" if groups else "the input has none"
    raise UsageError(f"--set-group: there is no node group {name}; {known}")


def _changed(
    spec: NodeGroupSpec, wanted: NodeGroupSpec, members: Sequence[Node], diagnostics: Diagnostics
) -> NodeGroupSpec:
    present = len(members) + len(spec.running)
    count = max(spec.count or 0, present) if wanted.count is None else wanted.count
    if wanted.count is None and spec.count is None:
        count = count or 1
    most = spec.max_count and max(spec.max_count, count)
    spec = replace(spec, count=count, max_count=0 if wanted.count == 0 else most)
    if not wanted.instance_types:
        return replace(spec, running=spec.running[:count])
    _note_architecture(spec, wanted.instance_types[0], members, diagnostics)
    spec = overlaid(_described_by(members, spec.name), spec) if members else spec
    devices = FrozenDict({name: units for name, units in spec.capacity.items() if "/" in name})
    labels = FrozenDict({key: value for key, value in spec.labels.items() if key != ARCH})
    return replace(
        spec, instance_types=wanted.instance_types, capacity=devices, labels=labels, running=()
    )


def _described_by(members: Sequence[Node], name: str) -> NodeGroupSpec:
    """What the group's nodes keep when their type changes."""
    derived = {*system_labels("", ""), *type_labels(""), *ZONAL_KEYS} - {OS}
    first = members[0].as_template(name)
    labels = {
        key: value
        for key, value in first.labels.items()
        if key not in derived and all(each.labels.get(key) == value for each in members)
    }
    zones = tuple(sorted({each.zone for each in members if each.zone}))
    return NodeGroupSpec(name, labels=FrozenDict(labels), taints=first.taints, zones=zones or None)


def _note_architecture(
    spec: NodeGroupSpec, type: str, members: Sequence[Node], diagnostics: Diagnostics
) -> None:
    earlier = {each.labels.get(ARCH) for each in members}
    earlier |= {each.architecture for each in map(find_instance_type, spec.instance_types) if each}
    instance = find_instance_type(type)
    if instance and (earlier or {"amd64"}) - {instance.architecture}:
        diagnostics.assume(
            f"The move of {{}} to {instance.architecture} needs every image that runs there to "
            f"exist for {instance.architecture}. That is not checked.",
            spec.name,
        )


def _has_type(node: Node, wanted: NodeGroupSpec) -> bool:
    return not wanted.instance_types or node.labels.get(INSTANCE_TYPE) in wanted.instance_types


def _evenly(nodes: Sequence[Node], count: int | None) -> Iterator[str]:
    """Names those that stay: Auto Scaling shrinks a group's largest zone first."""
    seen: Counter[str | None] = Counter()
    turns = {}
    for node in nodes:
        seen[node.zone] += 1
        turns[node.name] = seen[node.zone]
    yield from sorted(turns, key=turns.__getitem__)[:count]


def without_nodes(cluster: Cluster, names: set[str]) -> Cluster:
    """Their pods need new places. One whose controller the input lacks is placed as a bare pod."""
    evicted = [pod for pod in cluster.pods if pod.node in names]
    unowned = (
        as_workload(replace(pod, template=replace(pod.template, node_name=None)))
        for pod in evicted
        if not (pod.workload or pod.mirror or pod.terminating or _names_its_node(pod))
    )
    return replace(
        cluster,
        nodes=tuple(node for node in cluster.nodes if node.name not in names),
        pods=tuple(pod for pod in cluster.pods if pod.node not in names),
        workloads=(*cluster.workloads, *unowned),
    )


def _names_its_node(pod: Pod) -> bool:
    """As a DaemonSet's pod does."""
    return any(term.fields for term in pod.template.node_affinity.required or ())


def with_max_pods(cluster: Cluster, max_pods: int) -> Cluster:
    """Sets kubelet's limit on every planned node and template. Dumped nodes keep theirs."""
    check_max_pods(max_pods)

    def limited(node: Node) -> Node:
        return with_resources(node, {PODS: max_pods})

    return replace(
        cluster,
        nodes=tuple(limited(node) if node.planned else node for node in cluster.nodes),
        node_groups=tuple(
            replace(group, templates=tuple(map(limited, group.templates)))
            for group in cluster.node_groups
        ),
    )
