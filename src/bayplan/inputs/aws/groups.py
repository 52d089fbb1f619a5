"""A node group as Auto Scaling, EKS or `eksctl get nodegroup` reports it."""

from msgspec.structs import replace

from bayplan.inputs.aws import tags as tagging
from bayplan.inputs.aws.shapes import EksctlGroupShape, ManagedGroupShape, ScalingGroupShape
from bayplan.inputs.nodes import eks
from bayplan.inputs.nodes import labels as keys
from bayplan.inputs.nodes.spec import DEFAULT_VOLUME_GIB, GroupSpec, UpdateLimit
from bayplan.model.frozen import FrozenDict, Value
from bayplan.model.nodes import Taint
from bayplan.model.source import Source

_FAMILY_BY_AMI_TYPE = {"AL2_": eks.AL2, "BOTTLEROCKET": eks.BOTTLEROCKET, "WINDOWS": eks.WINDOWS}


class ReportedGroup(Value, frozen=True):
    spec: GroupSpec
    """An Auto Scaling group bears its own name unless a tag gives the node group's."""
    clusters: frozenset[str]
    scaling_groups: tuple[str, ...]
    """The names of the Auto Scaling groups behind it."""


def tagged_spec(name: str, tags: tagging.Tags, source: Source) -> GroupSpec:
    """All that tags tell of a group."""
    managed = tagging.MANAGED_GROUP in tags
    labels = FrozenDict({keys.EKS_GROUP: name} if managed else {})
    return GroupSpec(name, source, type_source=source, eks_sets_max_pods=managed, labels=labels)


def read_scaling_group(shape: ScalingGroupShape, source: Source) -> ReportedGroup:
    tags = tagging.read_tags(shape.tags)
    name = tagging.group_of(tags) or shape.auto_scaling_group_name
    template = shape.mixed_instances_policy and shape.mixed_instances_policy.launch_template
    choices = [each.instance_type for each in (template.overrides if template else None) or ()]
    choices = choices or [each.instance_type for each in shape.instances or ()]
    spec = replace(
        tagged_spec(name, tags, source),
        count=shape.desired_capacity,
        max_count=shape.max_size,
        instance_types=tuple(dict.fromkeys(filter(None, choices))),
        zones=shape.availability_zones or (),
        subnets=_split(shape.subnet_ids),
        placement_group=shape.placement_group or None,
    )
    return ReportedGroup(spec, tagging.clusters_of(tags), (shape.auto_scaling_group_name,))


def read_eksctl_group(shape: EksctlGroupShape, source: Source) -> ReportedGroup:
    managed = shape.type != "unmanaged"
    spec = GroupSpec(
        shape.name,
        source,
        count=shape.desired_capacity,
        max_count=shape.max_size,
        instance_types=tuple(each for each in _split(shape.instance_type) if "." in each),
        type_source=source,
        ami_family=_family(shape.image),
        eks_sets_max_pods=managed and _is_stock(shape.image),
        labels=FrozenDict({keys.EKS_GROUP if managed else keys.EKSCTL_GROUP: shape.name}),
    )
    return ReportedGroup(
        spec, frozenset(_split(shape.cluster)), _split(shape.auto_scaling_group_name)
    )


def read_managed_group(shape: ManagedGroupShape, source: Source) -> ReportedGroup:
    sizes, update = shape.scaling_config, shape.update_config
    own_labels = {
        keys.EKS_GROUP: shape.nodegroup_name,
        keys.EKS_CAPACITY_TYPE: shape.capacity_type or "ON_DEMAND",
    }
    spec = GroupSpec(
        shape.nodegroup_name,
        source,
        count=sizes.desired_size if sizes else None,
        max_count=sizes.max_size if sizes else None,
        instance_types=shape.instance_types or (),
        type_source=source,
        volume_gib=shape.disk_size or DEFAULT_VOLUME_GIB,
        ami_family=_family(shape.ami_type),
        eks_sets_max_pods=_is_stock(shape.ami_type),
        labels=FrozenDict(own_labels | (shape.labels or {})),
        # EKS writes NoSchedule as NO_SCHEDULE.
        taints=tuple(
            Taint(each.key, each.effect.title().replace("_", ""), each.value)
            for each in shape.taints or ()
        ),
        subnets=shape.subnets or (),
        update_limit=UpdateLimit(update.max_unavailable, update.max_unavailable_percentage)
        if update
        else None,
    )
    behind = shape.resources.auto_scaling_groups if shape.resources else ()
    clusters = frozenset(_split(shape.cluster_name))
    return ReportedGroup(spec, clusters, tuple(each.name for each in behind))


def resized(spec: GroupSpec, reported: GroupSpec) -> GroupSpec:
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
    )


def combined(first: GroupSpec, second: GroupSpec) -> GroupSpec:
    """A node group may have an Auto Scaling group for each zone."""
    return replace(
        first,
        count=_sum(first.count, second.count),
        max_count=_sum(first.max_count, second.max_count),
        instance_types=tuple(dict.fromkeys(first.instance_types + second.instance_types)),
        zones=tuple(dict.fromkeys(first.zones + second.zones)),
        subnets=tuple(dict.fromkeys(first.subnets + second.subnets)),
    )


def _sum(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second


def _family(ami_type: str | None) -> str:
    families = _FAMILY_BY_AMI_TYPE.items()
    return next(
        (name for start, name in families if (ami_type or "").startswith(start)), eks.AL2023
    )


def _is_stock(ami_type: str | None) -> bool:
    return not (ami_type or "").startswith(("CUSTOM", "ami-"))


def _split(names: str | None) -> tuple[str, ...]:
    return tuple(filter(None, (name.strip() for name in (names or "").split(","))))
