"""The output of `aws` and of `eksctl get`, whole or cut down by `--query`.

A record is known by its keys, however deeply it is nested.
"""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from bayplan.documents import Document
from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.eks.zones import aws_region_of
from bayplan.inputs.fields import Field
from bayplan.inputs.kubernetes.objects.schema import explain_decode_error
from bayplan.inputs.sources.aws import records, shapes
from bayplan.inputs.sources.reader import SourceContext
from bayplan.inputs.specs import (
    ClusterSpec,
    InfrastructureSpec,
    InstanceSpec,
    InterfaceSpec,
    NodeGroupSpec,
    PlacementGroupSpec,
    SubnetSpec,
)
from bayplan.model.errors import InputError
from bayplan.model.frozen import FrozenDict
from bayplan.model.prices import Prices
from bayplan.model.source import Source
from bayplan.model.wording import listed

_LISTS = (
    *("Reservations", "Instances", "NetworkInterfaces", "Subnets", "AutoScalingGroups"),
    *("AutoScalingInstances", "nodegroup", "PlacementGroups", "PlacementGroup"),
    *("SpotPriceHistory", "InstanceTypeOfferings"),
)
"""The keys under which AWS's replies hold their records."""

_AWS_KEYS = frozenset(
    """AutoScalingGroupName AvailableIpAddressCount CidrBlock DesiredCapacity InstanceId
    InstanceType MaxSize NetworkInterfaceId PrivateIpAddress PrivateIpAddresses SubnetId
    PartitionCount PartitionNumber desiredSize nodegroupName""".split()  # noqa: SIM905
)
_AWS_VALUE = re.compile(r"(?:subnet|eni|pg|i)-[0-9a-f]{8,17}|[0-9.]{7,15}/[0-9]{2}")


T = TypeVar("T")

_SIZES = {"MaxSize", "DesiredCapacity"}
_OF_AN_INTERFACE = {"NetworkInterfaceId", "PrivateIpAddresses"}
_OF_AN_INSTANCE = {
    *("InstanceType", "SubnetId", "NetworkInterfaces"),
    *("Placement", "GroupName", "GroupId", "PartitionNumber"),
}
_OF_A_SUBNET = {"CidrBlock", "AvailableIpAddressCount"}


def takes(document: Document) -> bool:
    """A reply of `aws` or `eksctl get`, or what `--query` has left of one."""
    data = None if document.kind or document.api_version else document.data
    if not isinstance(data, dict):
        return False
    if not _AWS_KEYS.isdisjoint(data) or any(isinstance(data.get(k), list) for k in _LISTS):
        return True
    if isinstance(data.get("nodegroup"), dict):
        return "nodegroupName" in data["nodegroup"]
    if _is_placement_group(data) or _is_placement_group(data.get("PlacementGroup")):
        return True
    # With renamed keys only the values tell. Unlike a chart's values, such a record is flat.
    return not any(isinstance(value, dict) for value in data.values()) and any(
        isinstance(value, str) and _AWS_VALUE.fullmatch(value) for value in data.values()
    )


def read(documents: Sequence[Document], context: SourceContext) -> InfrastructureSpec:
    reader = _Reader(context.diagnostics)
    for document in documents:
        reader.read(Field.root(document))
    return reader.finish()


class _Reader:
    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._subnets: list[SubnetSpec] = []
        self._instances: dict[str, InstanceSpec] = {}
        self._scaling_groups: dict[str, NodeGroupSpec] = {}
        self._node_groups: list[NodeGroupSpec] = []
        self._placement_groups: list[PlacementGroupSpec] = []
        self._interfaces: dict[object, tuple[InterfaceSpec, str | None]] = {}
        """Each with the file that it is from."""
        self._unclear_files: set[str | None] = set()
        self._last_pages: dict[str, Field] = {}
        self._spot_prices: list[shapes.SpotPriceShape] = []
        self._offered: dict[str, set[str]] = {}

    def read(self, record: Field) -> None:
        if isinstance(record.value, list):
            for item in record.items():
                self.read(item)
        elif isinstance(record.value, dict):
            if not (self._read_record(record) or self._read_lists(record)):
                self._read_renamed(record)
        elif record:
            self._report_unclear(record)

    def _read_record(self, record: Field) -> bool:
        keys = record.value.keys()
        if "nodegroupName" in keys:
            managed = _decode(record, shapes.ManagedGroupShape)
            self._node_groups.append(records.read_managed_group(managed, record.source))
        elif "Name" in keys and keys & _SIZES and keys & {"Cluster", "InstanceType"}:
            summary = _decode(record, shapes.EksctlGroupShape)
            self._node_groups.append(records.read_eksctl_group(summary, record.source))
        elif "AutoScalingGroupName" in keys and keys & {*_SIZES, "Instances"}:
            self._add_scaling_group(record)
        elif keys & _OF_AN_INTERFACE and "SubnetId" in keys:
            self._add_interface(_decode(record, shapes.InterfaceShape), record)
        elif "InstanceId" in keys and keys & _OF_AN_INSTANCE:
            self._add_instance(_decode(record, shapes.InstanceShape), record)
        elif _is_placement_group(record.value):
            group = _decode(record, shapes.PlacementGroupShape)
            self._placement_groups.append(records.read_placement_group(group, record.source))
        elif "SpotPrice" in keys and "SpotInstanceRequestId" not in keys:
            self._spot_prices.append(_decode(record, shapes.SpotPriceShape))
        elif keys >= {"InstanceType", "Location"}:
            self._add_offering(record)
        elif keys & _OF_A_SUBNET and _names_a_subnet(record.value):
            self._add_subnet(record)
        else:
            return False
        return True

    def _read_lists(self, record: Field) -> bool:
        keys = [key for key in _LISTS if key in record.value]
        for key in keys:
            self.read(record[key])
            if not record.path:
                self._last_pages[key] = record
        return bool(keys)

    def _read_renamed(self, record: Field) -> None:
        if subnet := records.as_subnet(record.value):
            self._add_subnet(record.holding(subnet))
        else:
            self._report_unclear(record)

    def _add_subnet(self, record: Field) -> None:
        shape = _decode(record, shapes.SubnetShape)
        if not shape.ipv6_native:
            self._subnets.append(records.read_subnet(shape, record))

    def _add_offering(self, record: Field) -> None:
        shape = _decode(record, shapes.OfferingShape)
        if aws_region_of(shape.location):
            self._offered.setdefault(shape.location, set()).add(shape.instance_type)
            sentence = "In {}, EC2 offers only the instance types that the input lists."
            self._diagnostics.assume(sentence, shape.location)
        else:
            file = record.document.source.file
            self._diagnostics.not_modelled(
                f"file/{file}",
                Source(file),
                "These offerings name neither a zone nor a region, so they are left out.",
                "Run the command with --location-type availability-zone.",
            )

    def _add_scaling_group(self, record: Field) -> None:
        shape = _decode(record, shapes.ScalingGroupShape)
        name = shape.auto_scaling_group_name
        self._scaling_groups[name] = records.read_scaling_group(shape, record.source)
        for member in shape.instances or ():
            if instance := self._add_instance(member, record):
                instance.tags = (
                    shapes.read_tags(shape.tags) | instance.tags | {tagging.SCALING_GROUP: name}
                )

    def _add_instance(self, shape: shapes.InstanceShape, record: Field) -> InstanceSpec | None:
        if not shape.instance_id:
            self._report_unclear(record)
            return None
        instance = self._instance(shape.instance_id)
        records.update_instance(instance, shape, record)
        for interface in shape.network_interfaces or ():
            self._add_interface(interface, record, instance.id)
        return instance

    def _instance(self, id: str) -> InstanceSpec:
        if id not in self._instances:
            self._instances[id] = InstanceSpec(id)
        return self._instances[id]

    def _add_interface(
        self, shape: shapes.InterfaceShape, record: Field, instance: str | None = None
    ) -> None:
        interface = records.read_interface(shape, instance)
        if not (interface.subnet and interface.counted):
            self._report_unclear(record)
            return
        key = interface.id or (interface.subnet, interface.addresses)
        if key in self._interfaces:
            # Only a listing shows tags, and only an instance is sure to show the owner.
            earlier = self._interfaces[key][0]
            owner = interface.instance or earlier.instance
            interface = earlier if earlier.listed and not interface.listed else interface
            interface.instance = owner
        self._interfaces[key] = interface, record.document.source.file

    def _report_unclear(self, record: Field) -> None:
        file = record.document.source.file
        if file in self._unclear_files:
            return
        self._unclear_files.add(file)
        keys = listed(record.value) if isinstance(record.value, dict) else ""
        self._diagnostics.not_modelled(
            f"file/{file}",
            record.source,
            "This looks like the output of `aws`, but too little of it is left to use "
            f"({f'its keys are {keys}' if keys else 'it has no keys'}), so it is left out.",
            "Save the whole reply, without --query.",
        )

    def finish(self) -> InfrastructureSpec:
        for page in self._last_pages.values():
            if page["NextToken"].value:
                self._diagnostics.not_modelled(
                    f"file/{page.source.file}",
                    page.source,
                    "This reply ends with a NextToken, so its later pages are missing.",
                    "Run the command again without --max-items or --no-paginate.",
                )
        self._find_owners()
        gone = {id for id, instance in self._instances.items() if instance.gone}
        interfaces = tuple(i for i, _ in self._interfaces.values() if i.instance not in gone)
        for interface in interfaces:
            if interface.instance:
                _attach(interface, self._instance(interface.instance))
        offered = FrozenDict({place: frozenset(types) for place, types in self._offered.items()})
        prices = Prices(given=records.latest_spot_prices(self._spot_prices), offered=offered)
        return InfrastructureSpec(
            ClusterSpec(prices=prices),
            node_groups=tuple(self._node_groups),
            scaling_groups=tuple(self._scaling_groups.values()),
            subnets=tuple(self._subnets),
            instances=tuple(each for each in self._instances.values() if not each.gone),
            interfaces=interfaces,
            placement_groups=tuple(self._placement_groups),
        )

    def _find_owners(self) -> None:
        by_address = {each.address: id for id, each in self._instances.items()}
        cut_out: dict[str | None, list[InterfaceSpec]] = {}
        for interface, file in self._interfaces.values():
            if interface.role == "primary" and not interface.instance and interface.addresses:
                interface.instance = by_address.get(interface.addresses[0])
            if not interface.listed:
                cut_out.setdefault(file, []).append(interface)
        for interfaces in cut_out.values():
            _share_only_owner(interfaces)
        for interface, _ in self._interfaces.values():
            if interface.trunk in self._interfaces:
                interface.instance = self._interfaces[interface.trunk][0].instance


def _share_only_owner(interfaces: list[InterfaceSpec]) -> None:
    """Cut out of one instance, only the interfaces that ipamd made still name it."""
    owners = {each.instance for each in interfaces if each.instance}
    if len(owners) == 1 and sum(each.role == "primary" for each in interfaces) == 1:
        for each in interfaces:
            each.instance = min(owners)


def _attach(interface: InterfaceSpec, instance: InstanceSpec) -> None:
    instance.interfaces.append(interface)
    instance.zone = instance.zone or interface.zone
    instance.vpc = instance.vpc or interface.vpc
    if interface.role == "primary":
        instance.subnet = interface.subnet
        instance.address = instance.address or next(iter(interface.addresses), None)


def _names_a_subnet(record: dict[str, Any]) -> bool:
    """A VPC has a CidrBlock too, and a partly renamed record must not lose its other keys."""
    if record.keys() & {"DhcpOptionsId", "InstanceTenancy"}:
        return False
    renamed = records.as_subnet(record) or {}
    return bool(record.keys() & {"SubnetId", "CidrBlock"}) and renamed.keys() <= record.keys()


def _decode(record: Field, shape: type[T]) -> T:
    try:
        return msgspec.convert(record.value, shape)
    except msgspec.ValidationError as error:
        raise InputError(
            f"this is not as AWS writes it: {explain_decode_error(str(error))}",
            record.source,
            "Save the whole reply, without --query.",
        ) from error


def _is_placement_group(record: object) -> bool:
    """A security group has a name and an id too, and so has an instance's placement."""
    if not isinstance(record, dict) or record.keys() & {"InstanceId", "AvailabilityZone"}:
        return False
    described = record.keys() & {"Strategy", "PartitionCount"}
    has_id = str(record.get("GroupId")).startswith("pg-")
    return bool(described or has_id) if "GroupName" in record else bool(described and has_id)
