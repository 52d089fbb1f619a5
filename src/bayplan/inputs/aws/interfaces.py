"""A network interface, from `describe-network-interfaces` or from inside an instance."""

import re
from dataclasses import dataclass
from typing import Literal

from bayplan.inputs.aws.shapes import Attachment, InterfaceShape
from bayplan.inputs.aws.tags import Tags, read_tags
from bayplan.model.network import PREFIX_SIZE

Role = Literal["primary", "secondary", "trunk", "branch", "unmanaged"]

_MADE_BY_CNI = re.compile(r"aws-K8S-(i-\S+)")
_NO_ATTACHMENT = Attachment()


@dataclass(slots=True)
class Interface:
    id: str | None
    subnet: str
    role: Role
    addresses: tuple[str, ...]
    """Its own first. They are as written, and may have been blanked out."""
    prefixes: tuple[str, ...]
    instance: str | None
    trunk: str | None
    """The id of a branch interface's trunk."""
    made_by_cni: bool
    listed: bool
    """It is from a listing of interfaces, which shows those of other tenants too."""
    counted: bool
    """False where `--query` dropped its secondary addresses."""
    zone: str | None
    vpc: str | None

    @property
    def size(self) -> int:
        return len(self.addresses) + PREFIX_SIZE * len(self.prefixes)


def read_interface(shape: InterfaceShape, instance: str | None = None) -> Interface:
    """`instance` is the one inside whose description it stands."""
    tags = read_tags(shape.tag_set)
    attachment = shape.attachment or _NO_ATTACHMENT
    made_for = _MADE_BY_CNI.fullmatch(shape.description or "")
    # Inside an instance, an interface names neither its owner nor its zone.
    cut_from_instance = shape.attachment and not (
        attachment.instance_id or attachment.instance_owner_id or shape.availability_zone
    )
    return Interface(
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


def _role(shape: InterfaceShape, attachment: Attachment, tags: Tags) -> Role:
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
