"""Karpenter's pools as node groups: from their NodePools, or else from their dumped nodes."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import amis, auto_mode
from bayplan.inputs.eks.autoscalers import report_skipped_pool
from bayplan.inputs.eks.kubelet import DEFAULT_MAX_PODS, capacity_and_allocatable
from bayplan.inputs.eks.labels import AUTO_MODE, KARPENTER_AWS, instance_labels
from bayplan.inputs.infrastructure.context import NodeContext
from bayplan.inputs.infrastructure.templates import DEVICE_PLUGIN, copies_of, observed_machine
from bayplan.inputs.specs import KubeletSpec, NodeClaimSpec, NodeGroupSpec
from bayplan.model.frozen import FrozenDict
from bayplan.model.instance_types import InstanceType, node_instance_types
from bayplan.model.karpenter import NodePool
from bayplan.model.names import WINDOWS_BUILD, ZONE
from bayplan.model.nodes import Autoscaler, Node, NodeGroup
from bayplan.model.quantity import CPU, EPHEMERAL_STORAGE
from bayplan.model.selectors import LabelSelector
from bayplan.model.storage import EBS_DRIVER
from bayplan.model.wording import counted, listed

_ASSUMED = (
    "Karpenter can launch each type that {} allows in each of its zones, unless the input lists "
    "what is offered. Only the DaemonSets in the plan take room on new nodes."
)
_NOT_YET_READY = ("node.kubernetes.io/not-ready", "node.cloudprovider.kubernetes.io/uninitialized")


def pool_group_name(pool: str, other_groups: Collection[str]) -> str:
    return f"{pool}-nodepool" if pool in other_groups else pool


def karpenter_groups(
    pools: Sequence[NodeGroupSpec], other_groups: Collection[str], context: NodeContext
) -> list[NodeGroup]:
    dumped = context.dumped.pools
    groups = [
        _described(
            pool, pool_group_name(pool.name, other_groups), dumped.get(pool.name, []), context
        )
        for pool in pools
    ]
    described = {pool.name for pool in pools}
    for pool_name, members in dumped.items():
        if pool_name not in described:
            name = pool_group_name(pool_name, other_groups)
            sentence = (
                "Karpenter can add any number of nodes like those in its pool {}; the NodePool "
                "itself would give the real choices and limits."
            )
            context.diagnostics.assume(sentence, pool_name)
            templates = copies_of(members, name, context.needs)
            groups.append(NodeGroup(name, tuple(templates), autoscaler=Autoscaler.KARPENTER))
    return groups


def _described(
    pool: NodeGroupSpec, name: str, members: Sequence[Node], context: NodeContext
) -> NodeGroup:
    group = NodeGroup(name, (), pool.max_count, pool.limits, Autoscaler.KARPENTER)
    group = replace(group, placement_group=pool.placement_group, source=pool.source)
    on_ec2 = pool.provider in (KARPENTER_AWS, AUTO_MODE)
    if on_ec2 and any(_allowed_types(pool)):
        templates = _templates(pool, name, context)
        context.diagnostics.assume(_ASSUMED, pool.name)
        if pool.provider == AUTO_MODE:
            context.diagnostics.assume(auto_mode.UNVERIFIED)
        if not pool.skipped_because and (why := _why_unusable(pool, templates, context)):
            # One that only lacks minValues still gives its domains to spread constraints.
            pool = pool if templates else replace(pool, skipped_because=why)
            report_skipped_pool(pool.id, pool.source, why, context.diagnostics)
        return replace(group, templates=templates, node_pool=_node_pool(pool, context))
    # A node that the requirements no longer allow has drifted, and no new one is like it.
    rules = pool.requirements
    members = [
        n for n in members if all(r.allows(n.labels[r.key]) for r in rules if r.key in n.labels)
    ]
    if members:
        context.diagnostics.assume("New nodes of {} are like those that the dump shows.", pool.name)
        return replace(group, templates=tuple(copies_of(members, name, context.needs)))
    why = (
        "Its requirements match no instance type in the catalog, or no zone of the cluster"
        if on_ec2
        else f"Its machines come from {pool.provider}, and only EC2's are known"
    )
    context.diagnostics.not_modelled(
        pool.id,
        pool.source,
        f"{why}, so it adds no node to the plan.",
        "Check its requirements, or add a dump that has one of its nodes.",
    )
    return group


def _why_unusable(pool: NodeGroupSpec, templates: Sequence[Node], context: NodeContext) -> str:
    if not templates:
        return (
            f"its requirements on {ZONE} allow none of the zones where it has a subnet, "
            f"{listed(map(str, _zones(pool, context)))}. Allow one of them, or select subnets in "
            "the zones that it requires."
        )
    for key, least in pool.min_values.items():
        found = len({each.labels[key] for each in templates if key in each.labels})
        if 0 < found < least and not context.relaxes_min_values:
            return (
                f"its requirements leave {counted(found, 'value')} of {key}, and minValues asks "
                f"for {least}. Lower minValues, or allow more instance types."
            )
    return ""


def _node_pool(pool: NodeGroupSpec, context: NodeContext) -> NodePool:
    return NodePool(
        pool.name,
        (*pool.requirements, *LabelSelector.of(pool.labels).requirements),
        pool.min_values,
        pool.taints or (),
        pool.weight,
        pool.provider,
        frozenset(_labels_of(node_instance_types()[0], pool)),
        _domains(pool, context),
        pool.disruption,
        pool.skipped_because,
        EBS_DRIVER if pool.provider == AUTO_MODE else "",
        pool.static,
    )


def _domains(pool: NodeGroupSpec, context: NodeContext) -> FrozenDict[str, tuple[str, ...]]:
    """Karpenter takes each key alone, so a type that the pool's other rules exclude counts too."""
    keys = context.needs.topology_keys & _labels_of(node_instance_types()[0], pool).keys()
    labels = [_labels_of(each, pool) for each in node_instance_types()] if keys else []
    values = {key: tuple(sorted({each[key] or "" for each in labels} - {""})) for key in keys}
    return FrozenDict(values | {ZONE: tuple(filter(None, _zones(pool, context)))})


def _templates(pool: NodeGroupSpec, group: str, context: NodeContext) -> tuple[Node, ...]:
    """One for each instance type and zone that the pool allows."""
    machines = [_machine(each, labels, pool, context) for each, labels in _allowed_types(pool)]
    devices = {name for each in machines for name in each.capacity if "/" in name}
    context.diagnostics.assume(DEVICE_PLUGIN, *sorted(devices & context.needs.resources))
    places = (context.zones.labels(zone, ec2=True) for zone in _zones(pool, context))
    allowed = [each for each in places if _allows(pool, each)]
    return tuple(
        replace(each, name=group, group=group, labels=FrozenDict(each.labels | place | pool.labels))
        for each in machines
        for place in allowed
    )


def _zones(pool: NodeGroupSpec, context: NodeContext) -> Sequence[str | None]:
    """Those of its subnets. If they are unknown, each zone that it names is taken to have one."""
    rules = (rule for rule in pool.requirements if (rule.key, rule.operator) == (ZONE, "In"))
    named = [pool.labels[ZONE]] if ZONE in pool.labels else [v for r in rules for v in r.values]
    return (
        pool.zones
        or tuple(dict.fromkeys((*named, *context.zones.known)))
        or context.zones.default()
    )


def _allows(pool: NodeGroupSpec, labels: Mapping[str, str | None]) -> bool:
    return all(
        rule.allows(labels[rule.key]) for rule in pool.requirements if rule.key in labels
    ) and all(labels.get(key, value) == value for key, value in pool.labels.items())


def _labels_of(instance: InstanceType, pool: NodeGroupSpec) -> dict[str, str | None]:
    if amis.family_of(pool) != amis.WINDOWS:
        return instance_labels(instance, pool.provider, "linux")
    return instance_labels(instance, pool.provider, "windows") | {
        WINDOWS_BUILD: pool.node_class.windows_build
    }


def _allowed_types(pool: NodeGroupSpec) -> Iterator[tuple[InstanceType, dict[str, str]]]:
    for instance in node_instance_types():
        if amis.family_of(pool) == amis.WINDOWS and instance.architecture != "amd64":
            continue
        if pool.provider == AUTO_MODE and not auto_mode.offers(instance):
            continue
        if _allows(pool, labels := _labels_of(instance, pool)):
            yield instance, {key: value for key, value in labels.items() if value is not None}


def _machine(
    instance: InstanceType, labels: Mapping[str, str], pool: NodeGroupSpec, context: NodeContext
) -> Node:
    """As Karpenter estimates it, which takes the whole volume for the disk."""
    family, disk = amis.family_of(pool), amis.volume_of(pool)
    if pool.node_class.instance_store and instance.local_nvme_gb:
        disk = instance.local_nvme_gb * 10**9
    machine = observed_machine(instance, family, disk, context) | {EPHEMERAL_STORAGE: disk}
    efas = instance.efa_interfaces if pool.efa else pool.capacity.get(amis.EFA, 0)
    # Unless a pod asks for them, Karpenter's nodes start without.
    if 0 < efas <= instance.efa_interfaces and amis.EFA in context.needs.resources:
        machine[amis.EFA] = efas
    pods = amis.image_max_pods(instance, family)
    if family == amis.WINDOWS:
        pods = DEFAULT_MAX_PODS
    elif pool.provider == AUTO_MODE:
        pods = min(pods, DEFAULT_MAX_PODS)
    given = KubeletSpec(eviction_hard=FrozenDict({EPHEMERAL_STORAGE: -(-disk // 10)}))
    kubelet = amis.eks_kubelet(family, machine[CPU], pods, given.overlaid(pool.kubelet))
    sizes = capacity_and_allocatable(machine, kubelet)
    taints = pool.taints or ()
    labels = FrozenDict({**labels, **amis.image_labels(instance, family, context.version)})
    return Node(instance.name, labels, *sizes, taints, planned=True, source=pool.source)


def with_node_claims(
    nodes: Sequence[Node], claims: Sequence[NodeClaimSpec], diagnostics: Diagnostics
) -> list[Node]:
    """Each node with its claim, and then a node for each launched claim that has none yet."""
    by_name = {claim.node.name: claim for claim in claims}
    by_id = {claim.node.provider_id: claim for claim in claims if claim.node.provider_id}
    found = [by_name.get(node.name) or by_id.get(node.provider_id or "") for node in nodes]
    result = [_claimed(n, claim) if claim else n for n, claim in zip(nodes, found, strict=True)]
    joined = {claim.status.name for claim in found if claim}
    result += (
        _claimed(claim.node, claim)
        for claim in claims
        if claim.node.allocatable and claim.status.name not in joined
        if not (claim.status.initialized or claim.status.deleting)
    )
    starting = (node.name for node in result if node.claim and not node.claim.initialized)
    diagnostics.assume("Nodes that Karpenter is starting become Ready: {}.", *starting)
    return result


def _claimed(node: Node, claim: NodeClaimSpec) -> Node:
    if claim.status.initialized or claim.status.deleting:
        return replace(node, claim=claim.status)
    passing = {*_NOT_YET_READY, *(taint.key for taint in claim.startup_taints)}
    # A device plugin advertises its resource only once it runs.
    capacity, allocatable = (
        FrozenDict(expected | {name: amount for name, amount in shown.items() if amount})
        for expected, shown in (
            (claim.node.capacity, node.capacity),
            (claim.node.allocatable, node.allocatable),
        )
    )
    taints = tuple(taint for taint in node.taints if taint.key not in passing)
    node = replace(node, capacity=capacity, allocatable=allocatable, taints=taints)
    return replace(node, ready=True, claim=claim.status)
