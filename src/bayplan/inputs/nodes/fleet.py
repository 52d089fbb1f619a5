"""Joins every description of nodes with the nodes that a dump shows, counting nothing twice."""

from collections.abc import Sequence

from msgspec.structs import replace

from bayplan.inputs.documents import Document
from bayplan.inputs.nodes.addons import budgets_of, node_agents, not_yet_shown, services_of
from bayplan.inputs.nodes.autoscalers import Autoscalers
from bayplan.inputs.nodes.config import Config, amend, read_configs
from bayplan.inputs.nodes.demand import Demand
from bayplan.inputs.nodes.dump import Dump
from bayplan.inputs.nodes.eksctl.cluster import EksctlCluster, read_cluster_configs
from bayplan.inputs.nodes.eksctl.fargate import fargate_workloads, on_fargate
from bayplan.inputs.nodes.groups import plan_groups
from bayplan.inputs.nodes.karpenter.groups import HOW_TO_SUPPLY_POOLS, group_name, karpenter_groups
from bayplan.inputs.nodes.karpenter.labels import AUTO_MODE, AWS
from bayplan.inputs.nodes.karpenter.pools import read_pools
from bayplan.inputs.nodes.kinds import is_cluster_config, is_config, is_node_pool, stated_version
from bayplan.inputs.nodes.options import read_node_options
from bayplan.inputs.nodes.remarks import Remarks
from bayplan.inputs.nodes.setting import Setting
from bayplan.inputs.nodes.slots import SlotRule, with_slots
from bayplan.inputs.nodes.spec import GroupSpec
from bayplan.inputs.nodes.zones import Geography, aws_region_of
from bayplan.model.findings import Finding
from bayplan.model.frozen import Value
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.pods import Pod
from bayplan.model.profiles import ScoringStrategy
from bayplan.model.storage import Storage
from bayplan.model.version import KubernetesVersion
from bayplan.model.workloads import PodDisruptionBudget, Service, Workload


class Fleet(Value, frozen=True):
    cluster_name: str | None = None
    eks: bool = False
    nodes: tuple[Node, ...] = ()
    """The observed nodes, with `group` set where it is known, and then the planned ones."""
    groups: tuple[NodeGroup, ...] = ()
    """A template bears its group's name and no hostname label: whoever adds it gives it both."""
    addons: tuple[Workload, ...] = ()
    """What EKS would run that the input does not show."""
    services: tuple[Service, ...] = ()
    disruption_budgets: tuple[PodDisruptionBudget, ...] = ()
    scoring_strategy: ScoringStrategy | None = None
    elsewhere: frozenset[str] = frozenset()
    """The ids of the workloads that Fargate runs."""
    findings: tuple[Finding, ...] = ()
    assumptions: tuple[str, ...] = ()


def build_fleet(
    documents: Sequence[Document],
    *,
    node_options: Sequence[str],
    observed_nodes: Sequence[Node],
    workloads: Sequence[Workload],
    pods: Sequence[Pod],
    storage: Storage,
    version: KubernetesVersion,
) -> Fleet:
    remarks = Remarks()
    config = read_configs(filter(is_config, documents))
    cluster_configs = list(filter(is_cluster_config, documents))
    known_version = version if stated_version(documents) else None
    eksctl = read_cluster_configs(cluster_configs, known_version, remarks)
    pools = read_pools(documents, remarks)
    specs = _merged_specs(eksctl, config)
    dump = Dump(observed_nodes, specs)
    specs += read_node_options(node_options, [*(spec.name for spec in specs), *dump.groups])
    plans_eks = bool(cluster_configs) or any(spec.instance_types for spec in specs)
    on_aws = plans_eks or any(pool.provider in (AWS, AUTO_MODE) for pool in pools)

    demand = Demand(workloads, pods, storage, (rule.selector for rule in config.slots))
    geography = Geography(
        region=eksctl.region or _region_of_groups(specs),
        zones=eksctl.zones or config.subnet_zones,
        aws=on_aws,
        eksctl=bool(cluster_configs),
        dump=dump,
        demand=demand,
        remarks=remarks,
    )
    prefixes = (eksctl.cni | config.cni).get("ENABLE_PREFIX_DELEGATION", "").lower() == "true"
    setting = Setting(dump, demand, geography, remarks, prefixes)
    autoscalers = Autoscalers(documents, workloads, pods)

    groups, planned = plan_groups(specs, autoscalers, setting)
    names = {group.name for group in groups}
    groups += karpenter_groups(pools, names, setting)
    if not dump.pools and not any(map(is_node_pool, documents)):
        _report_missing_pools(eksctl, autoscalers, remarks)
    elsewhere = fargate_workloads(eksctl.fargate, workloads, eksctl.id, remarks)
    nodes = [*_with_groups(dump, names), *planned]
    addons = (
        _addons(eksctl, workloads, pods, bool(planned), remarks) if plans_eks and groups else []
    )
    return Fleet(
        cluster_name=eksctl.name or dump.cluster_name(),
        eks=on_aws or dump.shows_eks(),
        nodes=_slotted(nodes, config.slots),
        groups=tuple(replace(g, templates=_slotted(g.templates, config.slots)) for g in groups),
        addons=tuple(addons),
        services=services_of(addons),
        disruption_budgets=budgets_of(addons),
        scoring_strategy=eksctl.scoring_strategy,
        elsewhere=elsewhere,
        findings=remarks.findings(),
        assumptions=remarks.assumptions(),
    )


def _merged_specs(eksctl: EksctlCluster, config: Config) -> list[GroupSpec]:
    specs = {spec.name: spec for spec in eksctl.groups}
    for name, group in config.groups.items():
        specs[name] = amend(specs.get(name) or GroupSpec(name, group.source), group)
    return list(specs.values())


def _region_of_groups(specs: Sequence[GroupSpec]) -> str:
    return next(filter(None, (aws_region_of(zone) for spec in specs for zone in spec.zones)), "")


def _with_groups(dump: Dump, group_names: set[str]) -> list[Node]:
    group_of = {node.name: name for name, members in dump.groups.items() for node in members}
    for pool, members in dump.pools.items():
        group_of |= dict.fromkeys((node.name for node in members), group_name(pool, group_names))
    return [replace(n, group=group_of[n.name]) if n.name in group_of else n for n in dump.nodes]


def _slotted(nodes: Sequence[Node], rules: Sequence[SlotRule]) -> tuple[Node, ...]:
    return tuple(with_slots(node, rules) for node in nodes)


def _report_missing_pools(
    eksctl: EksctlCluster, autoscalers: Autoscalers, remarks: Remarks
) -> None:
    if eksctl.auto_mode:
        owner, source, launcher = eksctl.id, eksctl.auto_mode, "EKS Auto Mode"
    elif eksctl.karpenter:
        owner, source, launcher = eksctl.id, eksctl.karpenter, "Karpenter"
    elif workload := autoscalers.karpenter_workload():
        owner, source, launcher = workload.id, workload.source, "Karpenter"
    else:
        return
    message = (
        f"{launcher} launches nodes from NodePools, and the input has none, so those nodes are "
        "missing from the plan."
    )
    remarks.not_modelled(owner, source, message, HOW_TO_SUPPLY_POOLS)


def _addons(
    eksctl: EksctlCluster,
    workloads: Sequence[Workload],
    pods: Sequence[Pod],
    plans_nodes: bool,
    remarks: Remarks,
) -> list[Workload]:
    if not plans_nodes and any(pod.template.namespace == "kube-system" for pod in pods):
        return []  # The dump covers kube-system, so an add-on that it lacks is not installed.
    wanted = node_agents() if eksctl.addons is None else eksctl.addons
    on_nodes = [addon for addon in wanted if not on_fargate(addon, eksctl.fargate)]
    addons = not_yet_shown(on_nodes, workloads, pods)
    if addons:
        remarks.assume(
            "These EKS add-ons run with their usual requests: {}.",
            *(addon.name for addon in addons),
        )
    return addons
