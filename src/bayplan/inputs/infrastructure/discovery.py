"""Which node groups cluster-autoscaler finds, and what their Auto Scaling groups tell it."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.eks.labels import EKS_GROUP
from bayplan.inputs.specs import ClusterSpec, NodeGroupSpec
from bayplan.model.cluster_autoscaler import NodeTemplateTags
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import ARCH, OS, ZONE
from bayplan.model.nodes import NodeGroup
from bayplan.model.wording import listed


def as_discovered(
    group: NodeGroup,
    spec: NodeGroupSpec,
    names: Collection[str],
    cluster: ClusterSpec,
    diagnostics: Diagnostics,
) -> NodeGroup:
    """For a group that cluster-autoscaler could grow. `names` are those of all the groups."""
    settings = cluster.cluster_autoscaler_settings
    named = {
        name: size
        for name, size in settings.named_groups.items()
        if name in spec.scaling_groups or tagging.is_behind(name, group.name)
    }
    # A Config's word, and cluster-autoscaler's own status, beat what the flags suggest.
    is_reported = any(tagging.is_behind(name, group.name) for name, _ in cluster.max_sizes)
    is_found = named or spec.autoscaled or is_reported
    if not is_found and (why := _why_not_found(spec, names, cluster)):
        return replace(group, autoscaler=None, undiscovered_because=why)
    if len({each.zone for each in group.templates}) > 1:
        diagnostics.assume(
            "cluster-autoscaler expects a new node of {} in any zone where the group has one. "
            "It really looks at one node, and may add none for a pod that needs another zone.",
            group.name,
        )
    return replace(
        group,
        max_count=sum(named.values()) if named else group.max_count,
        expander_priority=_priority(group, (*spec.scaling_groups, *named), cluster, diagnostics),
        template_tags=_template_tags(spec),
    )


def _why_not_found(spec: NodeGroupSpec, names: Collection[str], cluster: ClusterSpec) -> str:
    """Empty if it is found, or may be."""
    settings = cluster.cluster_autoscaler_settings
    if not (settings.discovery_tags or settings.named_groups):
        return ""
    if not spec.scaling_groups and not all(
        any(tagging.is_behind(each, name) for name in names) for each in settings.named_groups
    ):
        return ""
    if not settings.discovery_tags:
        return (
            "none of cluster-autoscaler's --nodes flags names its Auto Scaling group. "
            "Add a --nodes flag for it, or use --node-group-auto-discovery."
        )
    if spec.tags is None:
        return ""
    lacking = [
        f"{key}={value}" if value else key
        for key, value in settings.discovery_tags.items()
        if key not in spec.tags or value not in ("", spec.tags[key])
    ]
    if not lacking:
        return ""
    by_eksctl = tagging.discovery_tags(cluster.name or "")
    fix = "Tag its Auto Scaling group, or correct --node-group-auto-discovery."
    if cluster.created_by == "eksctl" and set(lacking) <= by_eksctl.keys():
        fix = f"Set iam.withAddonPolicies.autoScaler: true on {spec.name}, which adds the tags."
    return (
        "cluster-autoscaler does not discover it, since its Auto Scaling group lacks the "
        f"auto-discovery tag{'s' * (len(lacking) > 1)} {listed(lacking)}. {fix}"
    )


def _priority(
    group: NodeGroup, known: Collection[str], cluster: ClusterSpec, diagnostics: Diagnostics
) -> int | None:
    settings = cluster.cluster_autoscaler_settings
    if "priority" not in settings.expanders or not settings.priorities:
        return None
    names = [*known, *(n for n, _ in cluster.max_sizes if tagging.is_behind(n, group.name))]
    if not names:
        is_managed = any(EKS_GROUP in each.labels for each in group.templates)
        of_eksctl = f"eksctl-{cluster.name}-nodegroup-{group.name}-NodeGroup-ID"
        own = of_eksctl if cluster.created_by == "eksctl" else group.name
        names = [f"eks-{group.name}-ID" if is_managed else own]
        sentence = "The priority expander sees Auto Scaling groups named like {}."
        diagnostics.assume(sentence, *names)
    matching = (p for p, pattern in settings.priorities for n in names if re.search(pattern, n))
    return max(matching, default=None)


def _template_tags(spec: NodeGroupSpec) -> NodeTemplateTags | None:
    """None for a managed group, whose labels and taints it gets from EKS."""
    if spec.tags is None or tagging.MANAGED_GROUP in spec.tags:
        return None
    labels, taints = tagging.node_template(spec.tags)
    missing = spec.labels.keys() - labels.keys() - {ARCH, OS, ZONE}
    return NodeTemplateTags(frozenset(missing), FrozenDict(labels), taints)
