"""Managed node groups and Auto Scaling groups, with their launch templates."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bayplan.documents import FieldPath
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import amis
from bayplan.inputs.eks import labels as keys
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.sources.terraform.network import Network
from bayplan.inputs.sources.terraform.references import in_module, is_computed, related
from bayplan.inputs.sources.terraform.resources import Resource
from bayplan.inputs.sources.terraform.secrets import Secrets
from bayplan.inputs.sources.terraform.user_data import with_user_data
from bayplan.inputs.specs import (
    NodeGroupSpec,
    PlacementGroupSpec,
    UpdateLimit,
    config_hint,
    with_unknown_value,
)
from bayplan.model.frozen import FrozenDict, Value
from bayplan.model.instance_types import find_instance_type
from bayplan.model.names import ARCH
from bayplan.model.placement_groups import HOST_SPREAD
from bayplan.model.quantity import CPU, GI
from bayplan.model.taints import Taint

MANAGED, SELF_MANAGED = "aws_eks_node_group", "aws_autoscaling_group"
_DEFAULT_TYPE = "t3.medium"
_MIXED: FieldPath = ("mixed_instances_policy", 0, "launch_template", 0)
_TEMPLATE_BLOCKS = {
    (*_MIXED, "launch_template_specification", 0): "launch_template_",
    ("launch_template", 0): "",
}
"""To the prefix of `id` and `name` in each."""
_FAMILY_BY_PARAMETER = {
    "/bottlerocket/": amis.BOTTLEROCKET,
    "/amazon-linux-2023/": amis.AL2023,
    "/amazon-linux-2": amis.AL2,
    "/ami-windows": amis.WINDOWS,
}


def short_name(group: Resource) -> str:
    """Without the suffix that Terraform generates, which changes when a group is replaced."""
    key = "node_group_name" if group.type == MANAGED else "name"
    prefix = group.text(f"{key}_prefix")
    given = "" if prefix == "terraform-" else prefix.rstrip("-_") or group.text(key)
    own_key = (group.key or (group.module[-1][1] if group.module else "")).strip('"')
    return given or "-".join(filter(None, (group.block.partition(".")[2], own_key)))


def scaling_group_tags(group: Resource) -> dict[str, str]:
    """Unmasked."""
    return {str(group.get(*at, "key")): str(group.get(*at, "value")) for at in group.items("tag")}


def placement_group(resource: Resource) -> PlacementGroupSpec:
    strategy = HOST_SPREAD if resource.get("spread_level") == "host" else resource.text("strategy")
    return PlacementGroupSpec(
        resource.text("name") or resource.address,
        resource.text("placement_group_id") or None,
        strategy or None,
        resource.field("partition_count").count() or None,
        resource.source,
    )


def changes(
    before: Sequence[NodeGroupSpec], after: Sequence[NodeGroupSpec]
) -> Iterator[NodeGroupSpec]:
    """What a plan does to the nodes that a dump shows, which would otherwise stay as they are."""

    def nodes_of(spec: NodeGroupSpec) -> tuple[object, ...]:
        kind = (spec.instance_types, spec.ami_family, spec.volume_bytes, spec.kubelet)
        return (*kind, spec.labels, set(spec.taints or ()), set(spec.subnets or ()))

    planned = {each.name: each for each in after}
    for old in before:
        if (new := planned.get(old.name)) is None:
            yield replace(old, count=0, max_count=0, instance_types=(), unknown_values=FrozenDict())
        elif (differs := nodes_of(old) != nodes_of(new)) or old.count != new.count:
            count = None if old.count == new.count else new.count
            yield NodeGroupSpec(old.name, count=count, replaces_nodes=differs)


class GroupReader(Value, frozen=True):
    resources: Sequence[Resource]
    cluster_name: str | None
    """None unless it is known, and not sensitive."""
    network: Network
    diagnostics: Diagnostics

    def read(self, group: Resource, name: str) -> NodeGroupSpec:
        """Raises FieldError."""
        is_managed = group.type == MANAGED
        spec = NodeGroupSpec(name, group.source, type_source=group.source)
        spec = self._managed(spec, group) if is_managed else self._self_managed(spec, group)
        spec = self._with_template(spec, group)
        if not (spec.volume_bytes or spec.launch_template):
            spec = replace(spec, volume_bytes=amis.default_volume(spec.ami_family))
        path = ("subnet_ids",) if is_managed else ("vpc_zone_identifier",)
        spec = self.network.placed(spec, group, path, self.diagnostics)
        return _with_hidden_type(spec, group.file.secrets)

    def _managed(self, spec: NodeGroupSpec, group: Resource) -> NodeGroupSpec:
        ami_type, real_name = str(group.get("ami_type") or ""), group.text("node_group_name")
        own_labels = keys.managed_group_labels(real_name or spec.name, group.text("capacity_type"))
        labels = {k: v for k, v in group.field("labels").entries().items() if v}
        tags = None
        if self.cluster_name and not self._resources_and_data("aws_autoscaling_group_tag"):
            tags = FrozenDict(tagging.own_tags(self.cluster_name, spec.name, managed=True))
        update = group.field("update_config", 0)
        spec = replace(
            spec,
            name_prefix=group.text("node_group_name_prefix"),
            instance_types=tuple(
                filter(None, (group.text(*e) for e in group.items("instance_types")))
            ),
            volume_bytes=(group.field("disk_size").count() or 0) * GI or None,
            ami_family=None if ami_type == "CUSTOM" else amis.family_of_ami_type(ami_type),
            eks_sets_max_pods=amis.is_stock(ami_type),
            labels=FrozenDict(own_labels | {k: keys.read_label(k, v) for k, v in labels.items()}),
            taints=tuple(
                _taint(group, at) for at in group.items("taint") if not group.is_unknown(*at)
            ),
            update_limit=UpdateLimit(
                update["max_unavailable"].count() or None,
                update["max_unavailable_percentage"].count() or None,
                update["update_strategy"].script() == "MINIMAL",
            )
            if update
            else None,
            tags=tags,
        )
        for key, field in (("labels", "labels"), ("taint", "taints")):
            if group.is_unknown(key):
                spec = _with_unknown_argument(spec, key, field, f"{field}: ...")
        if is_computed(group, "ami_type"):
            spec = _with_unknown_argument(spec, "ami_type", "ami_family", "amiFamily: FAMILY")
        if is_computed(group, "disk_size"):
            spec = _with_unknown_argument(spec, "disk_size", "volume_bytes", "volumeSize: GIB")
        return _with_sizes(spec, group, ("scaling_config", 0), "desired_size")

    def _self_managed(self, spec: NodeGroupSpec, group: Resource) -> NodeGroupSpec:
        overrides = group.items(*_MIXED, "override")
        has_tags = self.cluster_name and not (group.is_unknown("tag") or group.sensitive)
        images = in_module(group.file, group.module, self._resources_and_data("aws_ssm_parameter"))
        # Outside a module of its own, a parameter may be another group's.
        named = " ".join(str(each.get("name")) for each in images if group.module)
        families = (family for text, family in _FAMILY_BY_PARAMETER.items() if text in named)
        spec = replace(
            spec,
            name_prefix=group.text("name_prefix"),
            instance_types=tuple(
                filter(None, (group.text(*e, "instance_type") for e in overrides))
            ),
            ami_family=next(families, None),
            eks_sets_max_pods=False,
            placement_group=self._placement_group(group, [("placement_group",)]),
            scaling_groups=tuple(filter(None, [group.text("name")])),
            tags=FrozenDict(scaling_group_tags(group)) if has_tags else None,
        )
        spec = _with_sizes(spec, group, (), "desired_capacity")
        if any(group.get(*each, "weighted_capacity") not in (None, "", "1") for each in overrides):
            message = "Its size is in weighted units, and each is planned as one node."
            return with_unknown_value(spec, ("count",), message, config_hint(spec, "count: N"))
        return spec

    def _with_template(self, spec: NodeGroupSpec, group: Resource) -> NodeGroupSpec:
        block = next((each for each in _TEMPLATE_BLOCKS if group.get(*each) is not None), ())
        if group.type == MANAGED and group.is_unknown("launch_template"):
            block = ("launch_template", 0)
        paths = [(*block, _TEMPLATE_BLOCKS[block] + key) for key in ("id", "name") if block]
        template = related(group, paths, self._resources_and_data("aws_launch_template"))
        if template:
            spec = self._as_launched(spec, template)
            if _has_other_version(group, block, template):
                message = (
                    "It uses another version of its launch template than the one that Terraform "
                    "shows, so its nodes may differ from the plan's."
                )
                fix = config_hint(spec, "instanceType: TYPE, maxPods: N")
                spec = with_unknown_value(spec, ("instance_types", "kubelet"), message, fix)
        elif block or group.type == SELF_MANAGED:
            name = next(filter(None, (group.text(*each) for each in paths)), "(no id)")
            if spec.instance_types:
                self.diagnostics.assume(amis.UNSEEN_LAUNCH_TEMPLATE, spec.name)
            return replace(spec, launch_template=name)
        if spec.instance_types:
            return spec
        is_open = template and (template.is_unknown("instance_type") or group.type == SELF_MANAGED)
        if is_open or is_computed(group, "instance_types"):
            return replace(spec, launch_template=(template or group).address)
        self.diagnostics.assume(
            f"EKS's default type, {_DEFAULT_TYPE}, is assumed for node group {{}}.", spec.name
        )
        return replace(spec, instance_types=(_DEFAULT_TYPE,))

    def _as_launched(self, spec: NodeGroupSpec, template: Resource) -> NodeGroupSpec:
        if template.get("image_id") or template.is_unknown("image_id"):
            family = spec.ami_family if spec.eks_sets_max_pods is False else None
            spec = replace(spec, eks_sets_max_pods=False, ami_family=family)
        spec = with_user_data(spec, template, self.diagnostics)
        sizes = (
            template.field(*each, "ebs", 0, "volume_size").count()
            for each in template.items("block_device_mappings")
            if template.get(*each, "device_name") == amis.data_device(spec.ami_family)
        )
        placement: list[FieldPath] = [("placement", 0, key) for key in ("group_name", "group_id")]
        interfaces = template.items("network_interfaces")
        return replace(
            spec,
            instance_types=spec.instance_types
            or tuple(filter(None, [template.text("instance_type")])),
            volume_bytes=(next(sizes, 0) or 0) * GI or spec.volume_bytes,
            placement_group=spec.placement_group or self._placement_group(template, placement),
            efa=any(template.get(*each, "interface_type") == "efa" for each in interfaces),
        )

    def _placement_group(self, resource: Resource, paths: list[FieldPath]) -> str | None:
        if found := related(resource, paths, self._resources_and_data("aws_placement_group")):
            return placement_group(found).name
        return next(filter(None, (resource.text(*each) for each in paths)), None)

    def _resources_and_data(self, type: str) -> list[Resource]:
        return [each for each in self.resources if each.type == type]


def _taint(group: Resource, at: FieldPath) -> Taint:
    effect = keys.taint_effect(group.text(*at, "effect"))
    taint = Taint(group.text(*at, "key"), effect, group.text(*at, "value"))
    return keys.checked_taint(taint, group.field(*at))


def _with_sizes(spec: NodeGroupSpec, group: Resource, at: FieldPath, key: str) -> NodeGroupSpec:
    desired, least, most = (group.field(*at, k).count() for k in (key, "min_size", "max_size"))
    count = least if desired is None else desired
    spec = replace(spec, count=count, max_count=most and max(most, count or 0))
    if None in (count, most) or is_computed(group, *at, key):
        return _with_unknown_argument(spec, "size", "count", "count: N, maxCount: N")
    return spec


def _has_other_version(group: Resource, block: FieldPath, template: Resource) -> bool:
    if group.is_unknown(*block, "version") or not template.get("id"):
        return False
    version = group.get(*block, "version") or "$Default"
    wanted = str(template.get("default_version") if version == "$Default" else version)
    return wanted.isdigit() and wanted != str(template.get("latest_version"))


def _with_hidden_type(spec: NodeGroupSpec, secrets: Secrets) -> NodeGroupSpec:
    """Reports name a node's type everywhere, so one that is sensitive is planned by size alone."""
    names = tuple(map(secrets.original, spec.instance_types))
    if names == spec.instance_types:
        return spec
    choices = list(filter(None, map(find_instance_type, names)))
    if not choices:
        return replace(spec, instance_types=(), launch_template=spec.source.within)
    instance, family = min(choices, key=lambda t: (t.memory_mib, t.vcpus)), amis.family_of(spec)
    machine = amis.machine(instance, family, amis.volume_of(spec))
    pods = amis.image_max_pods(instance, family)
    spec = replace(
        spec,
        instance_types=(),
        capacity=FrozenDict(machine),
        kubelet=amis.eks_kubelet(family, machine[CPU], pods, spec.kubelet),
        labels=FrozenDict({ARCH: instance.architecture} | spec.labels),
    )
    message = (
        "Its instance type is sensitive, so its nodes are planned by their size alone, with no "
        "addresses and no price."
    )
    return with_unknown_value(spec, (), message, "If it is no secret, wrap it in nonsensitive().")


def _with_unknown_argument(
    spec: NodeGroupSpec, argument: str, field: str, example: str
) -> NodeGroupSpec:
    message = f"Not all of its `{argument}` is known before apply, so the plan may differ."
    return with_unknown_value(spec, (field,), message, config_hint(spec, example))
