"""The VPC and subnets of an eksctl cluster, and the zones that they give its groups."""

from ipaddress import IPv4Network

from msgspec.structs import replace

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks.vpc_cni import read_cidr
from bayplan.inputs.eks.zones import AWS_ZONE
from bayplan.inputs.fields import Field
from bayplan.inputs.specs import SubnetSpec, VpcSpec, group_id
from bayplan.model.frozen import Value
from bayplan.model.wording import listed

_DEFAULT_BLOCK = IPv4Network("192.168.0.0/16")
_SMALLEST_VPC = 24
_NAT_GATEWAYS = {"Disable": 0, "HighlyAvailable": None}


class ListedSubnet(Value, frozen=True):
    name: str
    id: str
    zone: str | None
    """None where only AWS knows: the key is a name, and there is no `az`."""
    private: bool
    written: Field | None = None
    """None for one that only a group names."""

    @property
    def label(self) -> str:
        """Unlike its key, this tells a public subnet from a private one."""
        kind = "private" if self.private else "public"
        return self.name if self.written is None or kind in self.name else f"{kind}-{self.name}"


class ClusterNetwork(Value, frozen=True):
    listed_zones: tuple[str, ...] = ()
    subnets: tuple[ListedSubnet, ...] = ()
    local_zones: tuple[str, ...] = ()

    @property
    def zones(self) -> tuple[str, ...]:
        return self.listed_zones or _zones_of(self.subnets)


def read_network(availability_zones: Field, local_zones: Field, vpc: Field) -> ClusterNetwork:
    subnets = tuple(
        ListedSubnet(
            name,
            subnet["id"].script(),
            subnet["az"].text() or (name if AWS_ZONE.fullmatch(name) else None),
            private=kind == "private",
            written=subnet,
        )
        for kind in ("public", "private")
        for name, subnet in vpc["subnets"][kind].entries().items()
    )
    return ClusterNetwork(availability_zones.texts(), subnets, local_zones.texts())


def _zones_of(subnets: tuple[ListedSubnet, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(subnet.zone for subnet in subnets if subnet.zone))


def group_zones(
    group: Field, name: str, network: ClusterNetwork, diagnostics: Diagnostics
) -> tuple[str, ...]:
    """Empty where the group may use any zone of the cluster."""
    if zones := group["localZones"].texts():
        return zones
    if zones := group["availabilityZones"].texts():
        known = network.zones if all(subnet.zone for subnet in network.subnets) else ()
        if known and (foreign := [zone for zone in zones if zone not in known]):
            complaint = f"names {listed(foreign)}, but the cluster is in {listed(known, 8)}."
            diagnostics.invalid(group_id(name), group["availabilityZones"].error(complaint))
        return zones
    zones = _zones_of(_subnets_of(group, name, network, diagnostics))
    # An EFA group lives in a single subnet.
    return (zones or network.zones)[:1] if group["efaEnabled"].flag() else zones


def named_subnets(group: Field, network: ClusterNetwork) -> tuple[ListedSubnet, ...]:
    private = bool(group["privateNetworking"].flag())
    # eksctl looks among the subnets of the group's kind first, as both kinds may share a key.
    ranked = sorted(network.subnets, key=lambda subnet: subnet.private != private)
    return tuple(
        next((s for s in ranked if key in (s.name, s.id)), ListedSubnet(key, key, None, private))
        for key in (item.script() for item in group["subnets"].items())
    )


def _subnets_of(
    group: Field, name: str, network: ClusterNetwork, diagnostics: Diagnostics
) -> tuple[ListedSubnet, ...]:
    if named := named_subnets(group, network):
        return named
    private = bool(group["privateNetworking"].flag())
    usable = tuple(subnet for subnet in network.subnets if subnet.private == private)
    if network.subnets and not usable:
        kind = "private" if private else "public"
        error = group.error(
            f"goes in {kind} subnets, but vpc.subnets lists none.",
            f"Set privateNetworking: {str(not private).lower()}.",
        )
        diagnostics.invalid(group_id(name), error)
    return usable


def vpc_spec(vpc: Field, network: ClusterNetwork) -> VpcSpec:
    spec = VpcSpec(
        vpc,
        vpc["id"].script() or None,
        control_plane_subnets=tuple(item.script() for item in vpc["controlPlaneSubnetIDs"].items()),
        private_control_plane=vpc["controlPlaneOnPrivateSubnets"].value is True,
    )
    if network.subnets or vpc["id"]:
        return spec
    return replace(
        spec,
        created=True,
        block=_block(vpc["cidr"], _SMALLEST_VPC) if vpc["cidr"] else _DEFAULT_BLOCK,
        local_zones=network.local_zones,
        nat_gateways=_NAT_GATEWAYS.get(vpc["nat"]["gateway"].script(), 1),
    )


def subnet_specs(network: ClusterNetwork) -> tuple[SubnetSpec, ...]:
    return tuple(
        SubnetSpec(
            id=each.id or None,
            label=each.label,
            block=_block(each.written["cidr"]) if each.written is not None else None,
            zone=each.zone,
            private=each.private,
            written=each.written,
        )
        for each in network.subnets
    )


def _block(field: Field, smallest: int = 28) -> IPv4Network | None:
    """An unfilled placeholder leaves the size unknown, which need not stop the rest of a plan."""
    return read_cidr(field, smallest) if field.script() and "$" not in field.script() else None
