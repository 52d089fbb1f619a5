"""Which nodes are EC2 instances that the VPC CNI serves, and what EC2 shows of each."""

from collections import Counter
from functools import cache

from msgspec import Struct

from bayplan.inputs.eks.labels import AUTO_MODE, EKS_COMPUTE_TYPE, EKS_GROUP, LEGACY_INSTANCE_TYPE
from bayplan.inputs.eks.vpc_cni import parse_address
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.specs import InstanceSpec, InterfaceSpec, instance_id
from bayplan.model.cluster import Cluster
from bayplan.model.instance_types import InstanceType, find_instance_type
from bayplan.model.names import INSTANCE_TYPE, OS
from bayplan.model.nodes import Node
from bayplan.model.wording import counted, listed

_NOT_ON_AWS_NODE = ("fargate", "hybrid", "auto")
_catalog = cache(find_instance_type)


class Ec2Node(Struct):
    node: Node
    type: InstanceType
    running: bool
    instance: InstanceSpec | None
    address: str | None
    zone: str | None

    @property
    def address_number(self) -> int | None:
        return parse_address(self.address)


def _is_served(node: Node) -> bool:
    labels = node.labels
    return not (
        labels.get(EKS_COMPUTE_TYPE) in _NOT_ON_AWS_NODE
        or labels.get(OS) == "windows"
        or f"{AUTO_MODE}/instance-family" in labels
    )


def _type_name(node: Node) -> str:
    return node.labels.get(INSTANCE_TYPE) or node.labels.get(LEGACY_INSTANCE_TYPE) or ""


def served_type(node: Node) -> InstanceType | None:
    return _catalog(_type_name(node)) if _is_served(node) else None


def find_ec2_nodes(cluster: Cluster, merged: MergedSpec) -> tuple[list[Ec2Node], list[Node]]:
    """The served nodes, and those that would be if their type were in the catalog."""
    # Cut out of describe-instances, a primary ENI is known only by its address.
    ownerless: dict[str | None, InterfaceSpec] = {
        each.addresses[0]: each
        for each in merged.interfaces
        if each.role == "primary" and each.instance is None and each.addresses
    }

    untyped = {spec.name for spec in merged.groups.specs if spec.is_untyped}
    shown = Counter(node.group for node in cluster.nodes if node.provider_id or not node.planned)
    ec2_nodes, unknown = [], []
    for node in cluster.nodes:
        if not _is_served(node) or (node.planned and node.group in untyped):
            continue
        address = merged.nodes[node.name].address if node.name in merged.nodes else None
        instance = merged.instance_of(node)
        if primary := ownerless.pop(address, None):
            instance = _with_primary_eni(instance, node, primary)
        name = _type_name(node) or (instance and instance.type) or ""
        if (type := _catalog(name)) is None:
            if instance_id(node.provider_id) or EKS_GROUP in node.labels or "." in name:
                unknown.append(node)
            continue
        running = bool(node.provider_id) or not node.planned
        if not running and shown[node.group] < merged.groups.desired.get(node.group or "", 0):
            running = True
            shown[node.group] += 1
            sentence = "The nodes that AWS reports for {} are taken to be running already."
            merged.network_diagnostics.assume(sentence, node.group or "")
        address = address or (instance.address if instance else None)
        zone = node.zone or (instance.zone if instance else None)
        ec2_nodes.append(Ec2Node(node, type, running, instance, address, zone))
    return ec2_nodes, unknown


def _with_primary_eni(
    instance: InstanceSpec | None, node: Node, primary: InterfaceSpec
) -> InstanceSpec:
    instance = instance or InstanceSpec(instance_id(node.provider_id) or node.name)
    primary.instance, instance.subnet = instance.id, primary.subnet
    instance.interfaces.append(primary)
    return instance


def report_unknown_types(nodes: list[Node], merged: MergedSpec) -> None:
    if nodes:
        types = listed(dict.fromkeys(_type_name(node) or "none given" for node in nodes))
        merged.network_diagnostics.not_modelled(
            nodes[0].id,
            nodes[0].source,
            f"Addresses are not worked out for {counted(len(nodes), 'node')} whose instance type "
            f"is not in the catalog ({types}).",
            "Update bayplan, or rebuild its catalog with scripts/generate_instance_catalog.py.",
        )
