"""Joins what the sources say. This package is the only place where two sources' specs meet.

A source overrides those before it in `PRECEDENCE`, field by field. There are three exceptions:

- What AWS reports for a declared group sets its size and where it runs, but not what its nodes
  are (`groups.py`).
- A subnet's block and zone are as AWS reports them, or else as first given (`subnets.py`).
- `--nodes` adds groups, and amends none.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from msgspec.structs import asdict, replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.infrastructure.merge.cni import MergedCni, merge_cni
from bayplan.inputs.infrastructure.merge.groups import MergedGroups, merge_groups
from bayplan.inputs.infrastructure.merge.subnets import (
    EniConfig,
    KnownSubnets,
    eni_config,
    in_zones_of_subnets,
    merge_subnets,
    seen_zones,
    stated_zones,
    with_selected_subnets,
)
from bayplan.inputs.infrastructure.merge.unknown_values import (
    resolve_unknown_values,
    with_real_names,
)
from bayplan.inputs.specs import (
    ClusterSpec,
    InfrastructureSpec,
    InstanceSpec,
    InterfaceSpec,
    NodeClaimSpec,
    NodeSpec,
    PlacementGroupSpec,
    SourceKind,
    instance_id,
    overlaid,
)
from bayplan.model.frozen import Value
from bayplan.model.nodes import Node
from bayplan.model.version import KubernetesVersion

PRECEDENCE = (
    SourceKind.OBJECTS,
    SourceKind.DECLARED,
    SourceKind.REPORTED,
    SourceKind.CONFIG,
    SourceKind.FLAGS,
)
"""Weakest first. Of two sources of one kind, the later in `SOURCES` wins."""


class MergedSpec(Value, frozen=True):
    cluster: ClusterSpec
    """Its `zones` include those of its declared subnets."""
    nodes: Mapping[str, NodeSpec]
    """The dumped ones, by name."""
    node_claims: Sequence[NodeClaimSpec]
    groups: MergedGroups
    cni: MergedCni
    subnets: KnownSubnets
    eni_configs: Mapping[str, EniConfig]
    instances: Mapping[str, InstanceSpec]
    instances_by_host: Mapping[str, InstanceSpec]
    interfaces: Sequence[InterfaceSpec]
    placement_groups: Sequence[PlacementGroupSpec]
    """Weakest first. Some have only an id, whose name may be in a node's labels."""
    zones: Sequence[str]
    """Where the user says that nodes go."""
    seen_zones: Sequence[str]
    """Those that AWS reports, which a cluster need not all use."""
    network_given: bool
    """A Config or a flag gives subnets or the CNI's variables."""
    subnets_by_flag: bool
    aws_reported: bool
    subnets_reported: bool
    network_diagnostics: Diagnostics
    """Those that matter only where addresses are asked about."""

    def instance_of(self, node: Node) -> InstanceSpec | None:
        """A Node that lacks a providerID is still named after its instance or its address."""
        if id := instance_id(node.provider_id):
            return self.instances.get(id)
        return self.instances_by_host.get(node.name.partition(".")[0])


def merge_versions(
    versions: Iterable[tuple[SourceKind, KubernetesVersion | None]],
) -> KubernetesVersion | None:
    ranked = sorted(versions, key=lambda pair: PRECEDENCE.index(pair[0]))
    return next((version for _, version in reversed(ranked) if version), None)


def merge(
    specs: Sequence[tuple[SourceKind, InfrastructureSpec]], diagnostics: Diagnostics
) -> MergedSpec:
    joined = {
        kind: reduce(_joined, (spec for own, spec in specs if own is kind), InfrastructureSpec())
        for kind in PRECEDENCE
    }
    by_kind = with_real_names(joined)
    whole = reduce(_joined, by_kind.values())
    declared, reported = by_kind[SourceKind.DECLARED], by_kind[SourceKind.REPORTED]
    config, flags = by_kind[SourceKind.CONFIG], by_kind[SourceKind.FLAGS]
    network_diagnostics = Diagnostics()

    cni = merge_cni(by_kind, whole, network_diagnostics)
    groups = merge_groups(by_kind, whole, diagnostics)
    subnets = merge_subnets(by_kind, whole, groups, network_diagnostics)
    eni_configs = {
        name: eni_config(name, each, subnets) for name, each in whole.cni.eni_configs.items()
    }
    subnets.refuse_overlaps()
    groups.specs = resolve_unknown_values(groups.specs, by_kind, subnets, diagnostics)
    groups.specs = [in_zones_of_subnets(each, subnets, diagnostics) for each in groups.specs]
    groups.pools = [with_selected_subnets(each, subnets) for each in groups.pools]

    declared_zones = tuple(dict.fromkeys(each.zone for each in declared.subnets if each.zone))
    return MergedSpec(
        cluster=replace(whole.cluster, zones=whole.cluster.zones or declared_zones),
        nodes={each.node.name: each for each in whole.nodes},
        node_claims=whole.node_claims,
        groups=groups,
        cni=cni,
        subnets=subnets,
        eni_configs=eni_configs,
        instances={each.id: each for each in whole.instances},
        instances_by_host={name: each for each in whole.instances for name in each.host_names},
        interfaces=whole.interfaces,
        placement_groups=whole.placement_groups,
        zones=whole.cluster.zones or stated_zones(subnets) or declared_zones,
        seen_zones=seen_zones(subnets, groups.specs),
        network_given=any(each.cni.variables or each.subnets for each in (config, flags)),
        subnets_by_flag=bool(flags.subnets),
        aws_reported=any(kind is SourceKind.REPORTED for kind, _ in specs),
        subnets_reported=bool(reported.subnets or reported.interfaces),
        network_diagnostics=network_diagnostics,
    )


def _joined(earlier: InfrastructureSpec, later: InfrastructureSpec) -> InfrastructureSpec:
    """The cluster and the CNI are overlaid. The lists are only put end to end."""
    lists: dict[str, Any] = {
        name: getattr(earlier, name) + value
        for name, value in asdict(later).items()
        if isinstance(value, tuple)
    }
    prices = overlaid(earlier.cluster.prices, later.cluster.prices)
    cluster = replace(overlaid(earlier.cluster, later.cluster), prices=prices)
    return InfrastructureSpec(cluster, overlaid(earlier.cni, later.cni), **lists)
