"""Names and values that Terraform knows only after apply, which other sources may give."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.labels import EKS_GROUP
from bayplan.inputs.infrastructure.merge.subnets import KnownSubnets
from bayplan.inputs.specs import InfrastructureSpec, NodeGroupSpec, SourceKind
from bayplan.model.findings import Finding

ByKind = Mapping[SourceKind, InfrastructureSpec]

_GENERATED_SUFFIX = "[0-9]{18}[0-9a-f]{8}"
_UNSTATED = NodeGroupSpec("")


def with_real_names(by_kind: ByKind) -> ByKind:
    """A group that a dump or AWS shows takes the name it has there, or it would count twice."""
    prefixed = [each for each in by_kind[SourceKind.DECLARED].node_groups if each.name_prefix]
    if not prefixed:
        return by_kind
    reported = by_kind[SourceKind.REPORTED]
    seen = {each.node.labels.get(EKS_GROUP, "") for each in by_kind[SourceKind.OBJECTS].nodes}
    seen |= {each.name for each in (*reported.node_groups, *reported.scaling_groups)}
    real: dict[str, str] = {}
    for group in prefixed:
        own = seen & {group.labels.get(EKS_GROUP), *group.scaling_groups}
        # A group that is being replaced has no name yet, and takes over from the newest.
        alike = (
            n for n in seen if re.fullmatch(re.escape(group.name_prefix) + _GENERATED_SUFFIX, n)
        )
        if (name := max(own or alike, default="")) and name not in real.values():
            real[group.name] = name

    def renamed(groups: tuple[NodeGroupSpec, ...]) -> tuple[NodeGroupSpec, ...]:
        return tuple(
            e if e.pool_kind else replace(e, name=real.get(e.name, e.name)) for e in groups
        )

    return {
        kind: replace(e, node_groups=renamed(e.node_groups), set_groups=renamed(e.set_groups))
        for kind, e in by_kind.items()
    }


def resolve_unknown_values(
    specs: list[NodeGroupSpec], by_kind: ByKind, known: KnownSubnets, diagnostics: Diagnostics
) -> list[NodeGroupSpec]:
    """Drops the guesses that another source has replaced, and reports what is still unknown."""
    unresolved: list[Finding] = []
    result = []
    for spec in specs:
        stated = (
            _stated(spec, by_kind, known)
            if spec.unknown_values or spec.subnet_candidates
            else set()
        )
        unresolved += (
            replace(finding, object=spec.id)
            for fields, finding in spec.unknown_values.items()
            if stated.isdisjoint(fields)
        )
        is_resolved = "subnets" in stated or not spec.subnet_candidates
        result.append(
            replace(spec, subnet_candidates=()) if is_resolved else _for_nodes(spec, known)
        )
    diagnostics.fold(unresolved)
    return result


def _stated(spec: NodeGroupSpec, by_kind: ByKind, known: KnownSubnets) -> set[str]:
    reported = by_kind[SourceKind.REPORTED]
    others = [*by_kind[SourceKind.CONFIG].node_groups, *by_kind[SourceKind.FLAGS].set_groups]
    others += (
        NodeGroupSpec(each.name, count=each.count, subnets=each.subnets or None)
        for each in (*reported.node_groups, *reported.scaling_groups)
    )
    stated = {
        field
        for other in others
        if other.name == spec.name
        for field in other.__struct_fields__
        if getattr(other, field) != getattr(_UNSTATED, field)
    }
    subnets = [known.named(name) for name in spec.subnets or ()]
    has_zones = subnets and all(each and each.zone for each in subnets)
    return stated | {"zones"} if has_zones and not spec.subnet_candidates else stated


def _for_nodes(spec: NodeGroupSpec, known: KnownSubnets) -> NodeGroupSpec:
    """Without the subnets that a Config gives to pods."""
    for_pods = {each.name for each in known if each.for_pods}
    subnets, candidates = (
        tuple(name for name in names if name not in for_pods) or names
        for names in (spec.subnets or (), spec.subnet_candidates)
    )
    return replace(spec, subnets=subnets, subnet_candidates=candidates)
