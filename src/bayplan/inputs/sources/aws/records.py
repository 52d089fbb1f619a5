"""Each kind of record in AWS's replies, as a spec."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from bayplan.inputs.eks import amis
from bayplan.inputs.eks import labels as keys
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.eks.vpc_cni import read_cidr
from bayplan.inputs.eks.zones import AWS_ZONE
from bayplan.inputs.fields import Field
from bayplan.inputs.sources.aws.shapes import (
    AttachmentShape,
    EksctlGroupShape,
    InstanceShape,
    InterfaceShape,
    ManagedGroupShape,
    PlacementGroupShape,
    PlacementShape,
    ScalingGroupShape,
    SpotPriceShape,
    StateShape,
    SubnetShape,
    read_tags,
)
from bayplan.inputs.specs import (
    InstanceSpec,
    InterfaceRole,
    InterfaceSpec,
    NodeGroupSpec,
    PlacementGroupSpec,
    SubnetSpec,
    UpdateLimit,
)
from bayplan.model.frozen import FrozenDict
from bayplan.model.network import RESERVED_ADDRESSES
from bayplan.model.placement_groups import HOST_SPREAD, PARTITION, SPREAD
from bayplan.model.prices import SPOT, Offering
from bayplan.model.quantity import GI
from bayplan.model.source import Source
from bayplan.model.taints import Taint

_GONE = ("terminated", "shutting-down", "Terminat")
_IDLE = ("stopped", "stopping", "Warmed")


_MADE_BY_CNI = re.compile(r"aws-K8S-(i-\S+)")
_NO_ATTACHMENT = AttachmentShape()

_KEY_BY_VALUE = {
    "SubnetId": re.compile(r"subnet-[0-9a-f]+"),
    "VpcId": re.compile(r"vpc-[0-9a-f]+"),
    "CidrBlock": re.compile(r"[0-9.]{7,15}/[0-9]{1,2}"),
    "AvailabilityZone": AWS_ZONE,
}
_FREE = re.compile("free|avail", re.IGNORECASE)


def read_scaling_group(shape: ScalingGroupShape, source: Source) -> NodeGroupSpec:
    """It has its own name unless a tag gives the node group's."""
    tags = read_tags(shape.tags)
    name = tagging.group_of(tags) or shape.auto_scaling_group_name
    template = shape.mixed_instances_policy and shape.mixed_instances_policy.launch_template
    choices = [each.instance_type for each in (template.overrides if template else None) or ()]
    choices = choices or [each.instance_type for each in shape.instances or ()]
    return replace(
        tagging.tagged_spec(name, tags, source),
        count=shape.desired_capacity,
        max_count=shape.max_size,
        instance_types=tuple(dict.fromkeys(filter(None, choices))),
        zones=shape.availability_zones or (),
        subnets=_split(shape.subnet_ids),
        placement_group=shape.placement_group or None,
        clusters=tagging.clusters_of(tags),
        scaling_groups=(shape.auto_scaling_group_name,),
        # Snapshots without MinSize have lost cluster-autoscaler's tags too.
        tags=None if shape.tags is None or shape.min_size is None else FrozenDict(tags),
    )


def read_eksctl_group(shape: EksctlGroupShape, source: Source) -> NodeGroupSpec:
    managed = shape.type != "unmanaged"
    return NodeGroupSpec(
        shape.name,
        source,
        count=shape.desired_capacity,
        max_count=shape.max_size,
        instance_types=tuple(each for each in _split(shape.instance_type) if "." in each),
        type_source=source,
        ami_family=amis.family_of_ami_type(shape.image),
        eks_sets_max_pods=managed and amis.is_stock(shape.image),
        labels=FrozenDict({keys.EKS_GROUP if managed else keys.EKSCTL_GROUP: shape.name}),
        clusters=frozenset(_split(shape.cluster)),
        scaling_groups=_split(shape.auto_scaling_group_name),
    )


def read_managed_group(shape: ManagedGroupShape, source: Source) -> NodeGroupSpec:
    sizes, update = shape.scaling_config, shape.update_config
    behind = shape.resources.auto_scaling_groups if shape.resources else ()
    own_labels = keys.managed_group_labels(shape.nodegroup_name, shape.capacity_type)
    return NodeGroupSpec(
        shape.nodegroup_name,
        source,
        count=sizes.desired_size if sizes else None,
        max_count=sizes.max_size if sizes else None,
        instance_types=shape.instance_types or (),
        type_source=source,
        volume_bytes=shape.disk_size * GI if shape.disk_size else None,
        ami_family=amis.family_of_ami_type(shape.ami_type),
        eks_sets_max_pods=amis.is_stock(shape.ami_type),
        labels=FrozenDict(own_labels | (shape.labels or {})),
        taints=tuple(
            Taint(each.key, keys.taint_effect(each.effect), each.value)
            for each in shape.taints or ()
        ),
        subnets=shape.subnets or (),
        update_limit=UpdateLimit(
            update.max_unavailable,
            update.max_unavailable_percentage,
            update.update_strategy == "MINIMAL",
        )
        if update
        else None,
        clusters=frozenset(_split(shape.cluster_name)),
        scaling_groups=tuple(each.name for each in behind),
    )


def _split(names: str | None) -> tuple[str, ...]:
    return tuple(filter(None, (name.strip() for name in (names or "").split(","))))


def update_instance(instance: InstanceSpec, shape: InstanceShape, written: Field) -> None:
    """EC2 and Auto Scaling each tell a part of what is known of an instance."""
    state = shape.state.name if isinstance(shape.state, StateShape) else shape.state
    states = (state or "", shape.lifecycle_state or "")
    instance.written = instance.written or written
    instance.type = shape.instance_type or instance.type
    for placement in (shape, shape.placement or PlacementShape()):
        instance.zone = placement.availability_zone or instance.zone
        if placement.group_name is not None:
            instance.placement_group = placement.group_name
        instance.placement_group_id = placement.group_id or instance.placement_group_id
        instance.partition = placement.partition_number or instance.partition
    instance.subnet = shape.subnet_id or instance.subnet
    instance.vpc = shape.vpc_id or instance.vpc
    instance.address = shape.private_ip_address or instance.address
    instance.windows |= (shape.platform or "").lower() == "windows"
    instance.gone |= any(each.startswith(_GONE) for each in states)
    instance.idle |= any(each.startswith(_IDLE) for each in states)
    instance.scaled |= shape.lifecycle_state is not None
    instance.tags |= read_tags(shape.tags)
    if shape.auto_scaling_group_name:
        instance.tags[tagging.SCALING_GROUP] = shape.auto_scaling_group_name


def read_interface(shape: InterfaceShape, instance: str | None = None) -> InterfaceSpec:
    """`instance` is the one inside whose description it stands."""
    tags = read_tags(shape.tag_set)
    attachment = shape.attachment or _NO_ATTACHMENT
    made_for = _MADE_BY_CNI.fullmatch(shape.description or "")
    # Inside an instance, an interface names neither its owner nor its zone.
    cut_from_instance = shape.attachment and not (
        attachment.instance_id or attachment.instance_owner_id or shape.availability_zone
    )
    return InterfaceSpec(
        id=shape.network_interface_id,
        subnet=shape.subnet_id or "",
        role=_role(shape, attachment, tags),
        addresses=_addresses(shape),
        prefixes=tuple(
            each if isinstance(each, str) else each.ipv4_prefix or ""
            for each in shape.ipv4_prefixes or ()
        ),
        instance=instance or attachment.instance_id or (made_for[1] if made_for else None),
        trunk=tags.get("vpcresources.k8s.aws/trunk-eni-id"),
        made_by_cni=made_for is not None,
        listed=instance is None and not cut_from_instance,
        counted=shape.private_ip_addresses is not None or shape.interface_type == "efa-only",
        zone=shape.availability_zone,
        vpc=shape.vpc_id,
    )


def _addresses(shape: InterfaceShape) -> tuple[str, ...]:
    own = shape.private_ip_address
    addresses = [
        each if isinstance(each, str) else each.private_ip_address or ""
        for each in shape.private_ip_addresses or ()
    ]
    if own is None:
        return tuple(addresses)
    if own in addresses:
        addresses.remove(own)
    return (own, *addresses)


def _role(shape: InterfaceShape, attachment: AttachmentShape, tags: tagging.Tags) -> InterfaceRole:
    kind = shape.interface_type or ""
    if kind == "branch" or shape.description == "aws-k8s-branch-eni":
        return "branch"
    if kind == "trunk" or shape.description == "aws-k8s-trunk-eni":
        return "trunk"
    if attachment.network_card_index:
        return "unmanaged"
    if attachment.device_index == 0:
        return "primary"
    if kind.startswith("efa") or tags.get("node.k8s.amazonaws.com/no_manage") == "true":
        return "unmanaged"
    return "secondary"


def read_placement_group(shape: PlacementGroupShape, source: Source) -> PlacementGroupSpec:
    strategy = shape.strategy or (PARTITION if shape.partition_count else None)
    if strategy == SPREAD and shape.spread_level == "host":
        strategy = HOST_SPREAD
    if shape.state in ("deleting", "deleted"):
        strategy = None
    return PlacementGroupSpec(
        shape.group_name, shape.group_id, strategy, shape.partition_count, source
    )


def latest_spot_prices(history: Iterable[SpotPriceShape]) -> FrozenDict[Offering, float]:
    """Of Linux, which EC2 lists with or without "(Amazon VPC)"."""
    return FrozenDict(
        {
            Offering(each.instance_type, each.availability_zone, SPOT): float(each.spot_price)
            for each in sorted(history, key=lambda each: each.timestamp.timestamp())
            if each.product_description.startswith("Linux/UNIX")
        }
    )


def read_subnet(shape: SubnetShape, record: Field) -> SubnetSpec:
    block = read_cidr(record["CidrBlock"]) if shape.cidr_block or not shape.subnet_id else None
    available = shape.available_ip_address_count
    if block and available and available > (usable := block.num_addresses - RESERVED_ADDRESSES):
        complaint = f"is {available:,}, but {block} has {usable:,} usable addresses."
        raise record["AvailableIpAddressCount"].error(complaint)
    tags = read_tags(shape.tags)
    private = tagging.is_private(tags)
    if private is None and shape.map_public_ip_on_launch is not None:
        private = not shape.map_public_ip_on_launch
    return SubnetSpec(
        id=shape.subnet_id,
        block=block,
        zone=shape.availability_zone,
        vpc=shape.vpc_id,
        private=private,
        available=available,
        in_default_vpc=bool(shape.default_for_az),
        tags=tags,
        written=record,
    )


def as_subnet(record: dict[str, Any]) -> dict[str, Any] | None:
    """Restores EC2's keys after a query such as `Subnets[].{id:SubnetId,cidr:CidrBlock}`.

    None unless the record is plainly a subnet, and the meaning of each value is clear.
    """
    found: dict[str, Any] = {}
    for key, value in record.items():
        own_key = _own_key(key, value)
        if own_key in found or (own_key is None and type(value) is int):
            return None
        if own_key:
            found[own_key] = value
    return found if "CidrBlock" in found else None


def _own_key(key: str, value: Any) -> str | None:
    if type(value) is int:
        return "AvailableIpAddressCount" if _FREE.search(key) else None
    if isinstance(value, str):
        return next((own for own, form in _KEY_BY_VALUE.items() if form.fullmatch(value)), None)
    return key if key == "Tags" else None
