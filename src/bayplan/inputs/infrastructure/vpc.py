"""Puts a cluster whose nodes are planned into its VPC, if it runs the VPC CNI."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.infrastructure.ec2_nodes import (
    find_ec2_nodes,
    report_unknown_types,
    served_type,
)
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.infrastructure.node_networks import NodeNetworkBuilder
from bayplan.inputs.infrastructure.subnets import assign_zones, subnets_in_use
from bayplan.inputs.specs import SecurityGroupsSpec
from bayplan.model.cluster import Cluster
from bayplan.model.findings import NOT_MODELLED, Finding
from bayplan.model.frozen import FrozenDict
from bayplan.model.network import AWS_NODE, POD_ENI, UNKNOWN_TYPE, Network, UncountedAddresses
from bayplan.model.workloads import Workload

_ONE_BRANCH = {POD_ENI: 1000}


def with_network(cluster: Cluster, merged: MergedSpec, diagnostics: Diagnostics) -> Cluster:
    ec2_nodes, unknown = find_ec2_nodes(cluster, merged)
    templates = [each for group in cluster.node_groups for each in group.templates]
    has_ec2 = bool(ec2_nodes or unknown or any(map(served_type, templates)))
    why_not = _why_not_on_vpc_cni(cluster, merged)
    if why_not or not has_ec2 or merged.cni.refusal:
        _report_no_network(merged, why_not, has_ec2, diagnostics)
        return replace(cluster, uncounted_addresses=_uncounted(cluster, merged, why_not))
    report_unknown_types(unknown, merged)
    zones = [each.zone for each in ec2_nodes] + [each.zone for each in templates]
    assign_zones(merged, ec2_nodes, list(filter(None, dict.fromkeys(zones))))

    cluster = _with_branch_requests(cluster, merged.cluster.security_groups, diagnostics)
    builder = NodeNetworkBuilder(merged, ec2_nodes, cluster.node_groups)
    attached = builder.nodes()
    groups = tuple(replace(g, templates=tuple(builder.templates(g))) for g in cluster.node_groups)
    candidates = builder.candidate_subnets()
    builder.pod_subnets.report(cluster.nodes, _growing(cluster))
    if _asks_for_branches(cluster):
        sentence = "The number of branch ENIs is estimated from the size of {}."
        merged.network_diagnostics.assume(sentence, *builder.estimated_limits)
    subnets = subnets_in_use(merged, builder, ec2_nodes)
    cni = merged.cni
    return replace(
        cluster,
        nodes=tuple(attached.get(node.name, node) for node in cluster.nodes),
        node_groups=groups,
        network=Network(
            cni=cni.settings,
            running_cni=cni.running,
            variables=cni.variables,
            source=cni.source,
            subnets=subnets,
            findings=merged.network_diagnostics.findings(),
            assumptions=merged.network_diagnostics.assumptions(),
            unmodelled_settings=cni.unmodelled_settings,
            candidate_subnets=FrozenDict(candidates),
        ),
    )


def _why_not_on_vpc_cni(cluster: Cluster, merged: MergedSpec) -> str | None:
    other = merged.cni.replaced_by
    is_shown = merged.cni.shows_aws_node or any(each.id == AWS_NODE for each in cluster.workloads)
    if other and (other.takes_vpc_addresses or not is_shown):
        return f"the input installs {other.name} in place of the VPC CNI"
    if is_shown:
        return None
    addons = merged.cluster.addons
    if addons is not None and all(each.id != AWS_NODE for each in addons):
        return f"{merged.cluster.created_by} does not install the VPC CNI"
    if merged.cluster.kube_system_dumped:
        return "the dump of kube-system has no aws-node"
    said_so = merged.network_given or merged.aws_reported or merged.eni_configs
    return None if cluster.eks or said_so else "nothing shows that the cluster is on EKS"


def _report_no_network(
    merged: MergedSpec, why_not: str | None, has_ec2: bool, diagnostics: Diagnostics
) -> None:
    if why_not is None:
        # A mistake in aws-node's settings is one whatever the nodes are.
        diagnostics.add(*filter(None, [merged.cni.refusal]), *merged.network_diagnostics.findings())
    if (why_not or not has_ec2) and (merged.network_given or merged.subnets_reported):
        why = why_not or "no node is an EC2 instance that the VPC CNI serves"
        diagnostics.assume(f"Subnets and the CNI's settings play no part, as {why}.")


def _uncounted(
    cluster: Cluster, merged: MergedSpec, why_not: str | None
) -> UncountedAddresses | None:
    """None where pods take no VPC addresses: on an overlay, or away from EKS."""
    if why_not is None:
        refuses = merged.cni.refusal is not None
        return UncountedAddresses("aws-node does not start" if refuses else UNKNOWN_TYPE)
    other = merged.cni.replaced_by
    if other is None:
        return UncountedAddresses("CNI unknown; add its DaemonSet") if cluster.eks else None
    if not other.takes_vpc_addresses:
        return None
    finding = Finding.at(
        other.source,
        "warning",
        NOT_MODELLED,
        other.object,
        f"{other.name} gives pods addresses from the VPC's subnets, and only the VPC CNI is "
        "modelled. Subnets may run out, and max pods may be more than a node's ENIs can serve.",
        "Check both by its own documentation.",
    )
    return UncountedAddresses(other.name, (finding,))


def _growing(cluster: Cluster) -> set[str]:
    sizes = Counter(node.group for node in cluster.nodes)
    return {
        g.name for g in cluster.node_groups if g.autoscaler or (g.max_count or 0) > sizes[g.name]
    }


def _asks_for_branches(cluster: Cluster) -> bool:
    containers = (each for w in cluster.workloads for each in w.template.containers)
    return any(POD_ENI in each.limits for each in containers)


def _with_branch_requests(
    cluster: Cluster, groups: SecurityGroupsSpec | None, diagnostics: Diagnostics
) -> Cluster:
    """EKS's webhook makes each pod that a SecurityGroupPolicy selects ask for a branch ENI."""
    if groups is None:
        return cluster

    def account_labels(workload: Workload) -> Mapping[str, str]:
        name = groups.accounts.get(workload.id, "default")
        if (workload.namespace, name) not in groups.account_labels and name != "default":
            diagnostics.assume(
                "ServiceAccounts that the input lacks are taken to have no labels for a "
                "SecurityGroupPolicy to select: {}.",
                f"{workload.namespace}/{name}",
            )
        return groups.account_labels.get((workload.namespace, name), {})

    def selected(workload: Workload) -> bool:
        return not workload.template.host_network and any(
            policy.namespace == workload.namespace
            and (policy.pods is None or policy.pods.matches(workload.template.labels))
            and (
                policy.service_accounts is None
                or policy.service_accounts.matches(account_labels(workload))
            )
            for policy in groups.policies
        )

    workloads = tuple(_with_branch_request(w) if selected(w) else w for w in cluster.workloads)
    return replace(cluster, workloads=workloads)


def _with_branch_request(workload: Workload) -> Workload:
    if not workload.template.containers:
        return workload
    first, *others = workload.template.containers
    requests, limits = (
        FrozenDict(first.requests | _ONE_BRANCH),
        FrozenDict(first.limits | _ONE_BRANCH),
    )
    containers = (replace(first, requests=requests, limits=limits), *others)
    return replace(workload, template=replace(workload.template, containers=containers))
