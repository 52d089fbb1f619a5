"""The builder's entry point: finished nodes and node groups, with their subnets and racks."""

from collections.abc import Sequence

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.addons import budgets_of, node_agents, not_yet_shown, services_of
from bayplan.inputs.eks.amis import BOTTLEROCKET, family_of
from bayplan.inputs.eks.labels import AUTO_MODE, KARPENTER_AWS
from bayplan.inputs.infrastructure.context import ClusterZones, NodeContext, WorkloadNeeds
from bayplan.inputs.infrastructure.dumped_nodes import DumpedNodes
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.infrastructure.node_pools import with_node_claims
from bayplan.inputs.infrastructure.nodes import plan_nodes
from bayplan.inputs.infrastructure.racks import RackBuilder
from bayplan.inputs.infrastructure.slots import with_controller_slots, without_own_slots
from bayplan.inputs.infrastructure.vpc import with_network
from bayplan.inputs.specs import ClusterSpec, FargateSelector, KarpenterSpec, NodeGroupSpec
from bayplan.model.cluster import Cluster
from bayplan.model.names import DEFAULT_SCHEDULER
from bayplan.model.network import AWS_NODE
from bayplan.model.profiles import Profile, ScoringStrategy
from bayplan.model.wording import listed
from bayplan.model.workloads import Workload


def build(cluster: Cluster, merged: MergedSpec, diagnostics: Diagnostics) -> Cluster:
    """`cluster` has the Kubernetes objects, and of the nodes only the dumped ones."""
    spec = merged.cluster
    describes_eks = bool(spec.created_by) or any(
        each.instance_types for each in merged.groups.specs
    )
    on_aws = describes_eks or any(
        each.provider in (KARPENTER_AWS, AUTO_MODE) for each in merged.groups.pools
    )
    context = _node_context(cluster, merged, on_aws, diagnostics)

    nodes, groups = plan_nodes(merged, context)
    if spec.karpenter and not (context.dumped.pools or spec.has_node_pools):
        _report_missing_pools(spec.karpenter, diagnostics)
    wanted = _wanted_addons(merged) if describes_eks and groups else []
    addons = _missing_addons(cluster, wanted, any(node.planned for node in nodes))
    cluster = _with_addons(
        _without_fargate_workloads(cluster, spec, diagnostics), addons, diagnostics
    )
    nodes = with_controller_slots(nodes, spec.slots, diagnostics)
    groups = tuple(
        replace(
            each,
            templates=with_controller_slots(each.templates, spec.slots, diagnostics),
            bundled_plugins=_bundled_plugins(merged.groups.spec_of(each)),
        )
        for each in groups
    )
    cluster = replace(
        cluster,
        name=spec.name,
        eks=cluster.eks or on_aws,
        nodes=nodes,
        node_groups=groups,
        prices=replace(spec.prices, region=context.zones.region),
        karpenter=spec.karpenter_settings,
        cluster_autoscaler=spec.cluster_autoscaler_settings,
        memory_limit=spec.memory_limit,
        slot_resources=tuple(dict.fromkeys(rule.resource for rule in spec.slots)),
        profiles=tuple(_with_strategy(each, spec.scoring_strategy) for each in cluster.profiles),
        waivers=(*cluster.waivers, *spec.waivers),
    )
    # Racks and subnets come last, since a planned node's depend on those of all the others.
    return with_network(RackBuilder(cluster, merged, diagnostics).cluster(), merged, diagnostics)


def _node_context(
    cluster: Cluster, merged: MergedSpec, on_aws: bool, diagnostics: Diagnostics
) -> NodeContext:
    slots = merged.cluster.slots
    claimed = with_node_claims(cluster.nodes, merged.node_claims, diagnostics)
    nodes = [without_own_slots(node, slots, diagnostics) for node in claimed]
    dumped = DumpedNodes(nodes, merged.groups.specs, merged.groups.memberships)
    needs = WorkloadNeeds(
        cluster.workloads, cluster.pods, cluster.storage, (rule.selector for rule in slots)
    )
    zones = ClusterZones(merged, on_aws, dumped, needs, diagnostics)
    prefixes = merged.cni.settings.prefix_delegation and not merged.cni.replaced_by
    relaxes = merged.cluster.karpenter_settings.relaxes_min_values
    return NodeContext(dumped, needs, zones, diagnostics, prefixes, relaxes, cluster.version)


def _bundled_plugins(spec: NodeGroupSpec | None) -> tuple[str, ...]:
    if spec and spec.provider == AUTO_MODE:
        return ("nvidia.com/gpu", "aws.amazon.com/neuron", "aws.amazon.com/neuroncore")
    return ("nvidia.com/gpu",) if spec and family_of(spec) == BOTTLEROCKET else ()


def _report_missing_pools(karpenter: KarpenterSpec, diagnostics: Diagnostics) -> None:
    diagnostics.not_modelled(
        karpenter.owner,
        karpenter.source,
        f"{karpenter.name} launches nodes from NodePools, and the input has none, so those nodes "
        "are missing from the plan.",
        "Add the output of `kubectl get nodepools,nodes -o json`, or the NodePool manifests.",
    )


def _with_strategy(profile: Profile, strategy: ScoringStrategy | None) -> Profile:
    default = profile.scheduler_name == DEFAULT_SCHEDULER
    return replace(profile, scoring_strategy=strategy) if strategy and default else profile


def _on_fargate(workload: Workload, selectors: Sequence[FargateSelector]) -> bool:
    """Fargate runs no DaemonSets; their pods stay on the nodes."""
    return workload.kind != "DaemonSet" and any(each.selects(workload) for each in selectors)


def _without_fargate_workloads(
    cluster: Cluster, spec: ClusterSpec, diagnostics: Diagnostics
) -> Cluster:
    selectors, workloads = spec.fargate, cluster.workloads
    if not selectors:
        return cluster
    taken = [workload for workload in workloads if _on_fargate(workload, selectors)]
    namespaces = listed(dict.fromkeys(selector.namespace for selector in selectors))
    if workloads and not taken:
        diagnostics.assume(
            f"Fargate takes pods in {namespaces}, but none of the input's workloads."
        )
        return cluster
    selected = listed(each.id for each in taken) if taken else f"pods in {namespaces}"
    diagnostics.not_modelled(
        spec.id,
        selectors[0].source,
        f"Fargate profiles select {selected}. "
        "Fargate is not modelled, so those pods are missing from the plan.",
        "To plan them on nodes, leave out fargateProfiles.",
    )
    return replace(
        cluster,
        workloads=tuple(each for each in workloads if not _on_fargate(each, selectors)),
        unplanned_workloads=(*cluster.unplanned_workloads, *taken),
    )


def _wanted_addons(merged: MergedSpec) -> list[Workload]:
    spec = merged.cluster
    return [
        addon
        for addon in (node_agents() if spec.addons is None else spec.addons)
        if not _on_fargate(addon, spec.fargate)
        if not (merged.cni.replaced_by and addon.id == AWS_NODE)
    ]


def _missing_addons(
    cluster: Cluster, wanted: Sequence[Workload], plans_nodes: bool
) -> list[Workload]:
    """What EKS would run that the input does not show."""
    if not plans_nodes and any(pod.template.namespace == "kube-system" for pod in cluster.pods):
        return []  # The dump covers kube-system, so an add-on that it lacks is not installed.
    return not_yet_shown(wanted, cluster.workloads, cluster.pods) if wanted else []


def _with_addons(cluster: Cluster, addons: Sequence[Workload], diagnostics: Diagnostics) -> Cluster:
    sentence = "These EKS add-ons run with their usual requests: {}."
    diagnostics.assume(sentence, *(addon.name for addon in addons))
    # An assumed add-on's Service or budget gives way to one of the same name in the input.
    given = {each.id for each in cluster.services} | {b.id for b in cluster.disruption_budgets}
    services = (each for each in services_of(addons) if each.id not in given)
    budgets = (each for each in budgets_of(addons) if each.id not in given)
    return replace(
        cluster,
        workloads=(*addons, *cluster.workloads),
        services=(*services, *cluster.services),
        disruption_budgets=(*budgets, *cluster.disruption_budgets),
    )
