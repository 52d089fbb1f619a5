"""The cluster's subnets: those that a tool would create, their zones, and how much is in use."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from ipaddress import IPv4Network
from itertools import cycle

from bayplan.documents.diagnostics import Diagnostics
from bayplan.inputs.eks import vpc_cni
from bayplan.inputs.eks.tags import cni_role
from bayplan.inputs.eks.vpc_cni import parse_address
from bayplan.inputs.eks.zones import usual_zones
from bayplan.inputs.infrastructure.ec2_nodes import Ec2Node
from bayplan.inputs.infrastructure.merge import MergedSpec
from bayplan.inputs.infrastructure.merge.subnets import KnownSubnet, KnownSubnets, SubnetOrigin
from bayplan.inputs.infrastructure.node_networks import NodeNetworkBuilder
from bayplan.inputs.specs import ClusterSpec, InterfaceSpec, VpcSpec
from bayplan.model.network import PREFIX_SIZE, RESERVED_ADDRESSES, Subnet
from bayplan.model.wording import listed

_MOST_ZONES = 8
_CONTROL_PLANE_ZONES = 2
_CONTROL_PLANE_ENIS_A_ZONE = 2


def assign_zones(merged: MergedSpec, ec2_nodes: Sequence[Ec2Node], used_zones: list[str]) -> None:
    """Afterwards every subnet is known, and has a zone unless it serves several."""
    known, cluster = merged.subnets, merged.cluster
    zoneless = [each for each in known if each.zone is None and each.block]
    splits = cluster.vpc is not None and cluster.vpc.created
    running = ec2_nodes if splits or len(zoneless) > 1 else ()
    seen = [(at, each.zone) for each in running if each.zone and (at := each.address_number)]
    zones_in: dict[KnownSubnet | None, set[str]] = {}
    for address, zone in seen if len(zoneless) > 1 else ():
        zones_in.setdefault(known.holding(address), set()).add(zone)
    for subnet in zoneless:
        if len(zones_in.get(subnet, ())) == 1:
            (subnet.zone,) = zones_in[subnet]
    if splits:
        seen += [(int(e.block.network_address), e.zone) for e in known if e.block and e.zone]
        split = _default_split(cluster, used_zones, seen)
        _add_split(known, split, replaced=merged.subnets_by_flag)
        known.refuse_overlaps()
    stated = [zone for zone in cluster.zones if zone in used_zones]
    dumped = any(not each.node.planned for each in ec2_nodes)
    zones = list(dict.fromkeys((*stated, *(sorted(used_zones) if dumped else used_zones))))
    for for_pods in (False, True):
        _spread_over_zones(known, zones, for_pods)
    if merged.cni.settings.custom_networking:
        _take_second_for_pods(known)


def subnets_in_use(
    merged: MergedSpec, builder: NodeNetworkBuilder, ec2_nodes: Sequence[Ec2Node]
) -> tuple[Subnet, ...]:
    known, diagnostics = merged.subnets, merged.network_diagnostics
    # EKS's add-on tells aws-node the cluster's name. A manifest need not.
    implied = None if merged.cni.shows_aws_node else merged.groups.cluster
    name = merged.cni.environment.get(vpc_cni.CLUSTER_NAME) or implied
    roles = {each: cni_role(each.tags, name) for each in known}
    settings = merged.cni.settings
    discovers = settings.subnet_discovery and not settings.custom_networking
    zones = {each.zone for each in builder.in_use}
    kept = [
        each
        for each in known
        if each in builder.in_use or (discovers and roles[each] and each.zone in zones)
    ]
    for subnet in known:
        if subnet.origin == SubnetOrigin.GIVEN and subnet not in kept:
            diagnostics.assume("No node or pod would use {}.", subnet.name)
    node_instances = {each.instance.id for each in ec2_nodes if each.instance}
    for each in merged.interfaces:
        if each.made_by_cni and each.instance not in node_instances:
            sentence = "Instances that run aws-node but match no node count as other tenants: {}."
            diagnostics.assume(sentence, each.instance or "")
    usage = SubnetUsage(merged, node_instances, builder.unlisted)
    usage.report(kept, diagnostics)
    unobserved = [each for each in kept if usage.used(each) is None]
    assumed = _assumed_tenants(merged.cluster.vpc, known, unobserved, diagnostics)
    if any(each in builder.with_new_nodes and usage.used(each) for each in kept):
        diagnostics.assume(
            "Planned nodes are taken to be new, on top of what the subnets have in use. If they "
            "run already, add the output of `aws ec2 describe-instances`."
        )
    return tuple(
        Subnet(
            name=each.name,
            zone=each.zone,
            cidr=each.cidr,
            used=usage.used(each),
            other_tenants=usage.tenants(each) + assumed[each],
            free_prefixes=usage.free_prefixes(each),
            cni_role=roles[each],
            vpc=each.vpc,
            source=each.source,
        )
        for each in kept
    )


def _spread_over_zones(known: KnownSubnets, zones: Sequence[str], for_pods: bool) -> None:
    """Given subnets without a zone go to `zones` in order, first to those that have none."""
    given = [
        each for each in known if each.origin == SubnetOrigin.GIVEN and each.for_pods == for_pods
    ]
    zoneless = [each for each in given if each.zone is None]
    served = {each.zone for each in given}
    lacking = [zone for zone in zones if zone not in served]
    if len(zoneless) == 1 and len(lacking) > 1:
        return  # It serves them all.
    order = [*lacking, *(zone for zone in zones if zone in served)]
    for subnet, zone in zip(zoneless, cycle(order), strict=False):
        subnet.zone = zone


def _take_second_for_pods(known: KnownSubnets) -> None:
    """`--subnet` cannot say what a subnet is for, so under custom networking its place does."""
    zones: set[str | None] = set()
    for subnet in known:
        if subnet.origin == SubnetOrigin.GIVEN and subnet.written is None:
            subnet.for_pods |= subnet.zone in zones
            zones.add(subnet.zone)


def _default_split(
    cluster: ClusterSpec, used_zones: Sequence[str], seen: Iterable[tuple[int, str]]
) -> list[KnownSubnet]:
    """A public subnet for each zone, then a private one for each.

    Unlisted zones are picked at random, so addresses `seen` in a zone settle their order.
    """
    vpc = cluster.vpc
    if vpc is None or vpc.block is None:
        return []
    zones = list(cluster.zones) or _picked_zones(cluster, vpc, used_zones)
    zones += vpc.local_zones
    if len(zones) > _MOST_ZONES:
        raise vpc.written.error(f"can be split for at most {_MOST_ZONES} zones, not {len(zones)}.")
    pieces = list(vpc.block.subnets(3 if len(zones) <= 4 else 4))[: 2 * len(zones)]
    if not cluster.zones:
        zones = _in_seen_order(zones, pieces, seen)
    kinds = [(kind, zone) for kind in ("public", "private") for zone in zones]
    return [
        KnownSubnet(
            origin=SubnetOrigin.DECLARED,
            label=f"{kind}-{zone}",
            block=piece,
            zone=zone,
            private=kind == "private",
            written=vpc.written,
        )
        for piece, (kind, zone) in zip(pieces, kinds, strict=True)
    ]


def _picked_zones(cluster: ClusterSpec, vpc: VpcSpec, used_zones: Sequence[str]) -> list[str]:
    used = [zone for zone in used_zones if zone not in vpc.local_zones]
    usual = usual_zones(cluster.region or "", cluster.zone_letters)
    return sorted(list(dict.fromkeys((*used, *usual)))[: max(len(used), len(usual))])


def _in_seen_order(
    zones: list[str], pieces: Sequence[IPv4Network], seen: Iterable[tuple[int, str]]
) -> list[str]:
    start, size = int(pieces[0].network_address), pieces[0].num_addresses
    places: dict[int, str] = {}
    for address, zone in seen:
        index = (address - start) // size
        if 0 <= index < len(pieces) and zone in zones and zone not in places.values():
            places.setdefault(index % len(zones), zone)
    rest = (zone for zone in zones if zone not in places.values())
    return [places.get(index) or next(rest) for index in range(len(zones))]


def _add_split(known: KnownSubnets, split: Sequence[KnownSubnet], replaced: bool) -> None:
    """Other subnets replace the split, unless they show that they are pieces of it."""
    others = [each for each in known if each.block and not each.for_pods]
    blocks = {each.block for each in split}
    if replaced or (others and not any(each.block in blocks for each in others)):
        return
    for piece in split:
        same = known.named(str(piece.block))
        if same or not any(
            o.block and piece.block and o.block.overlaps(piece.block) for o in others
        ):
            subnet = known.add(piece)
            subnet.origin, subnet.private = SubnetOrigin.DECLARED, piece.private


def _assumed_tenants(
    vpc: VpcSpec | None,
    known: KnownSubnets,
    unobserved: Sequence[KnownSubnet],
    diagnostics: Diagnostics,
) -> Counter[KnownSubnet]:
    """The control plane's ENIs and NAT gateways, in those of the subnets whose use is not shown."""

    tenants: Counter[KnownSubnet] = Counter()
    if vpc is None:
        return tenants
    own = [each for each in known if each.origin == SubnetOrigin.DECLARED]
    sized = [each for each in unobserved if each.block and each in own]
    taken = []
    if hosts := _control_plane_hosts(vpc, own, sized):
        tenants.update(dict.fromkeys(hosts, _CONTROL_PLANE_ENIS_A_ZONE))
        names = listed(each.name for each in hosts)
        where = f"each of {names}" if len(hosts) > 1 else names
        taken.append(f"The control plane holds {_CONTROL_PLANE_ENIS_A_ZONE} addresses in {where}.")

    public = [each for each in own if not each.private][: vpc.nat_gateways] if vpc.created else []
    if hosts := [each for each in public if each in sized]:
        tenants.update(hosts)
        taken.append(f"A NAT gateway holds one address in {listed(each.name for each in hosts)}.")
    if taken:
        diagnostics.assume(" ".join(taken))
    return tenants


def _control_plane_hosts(
    vpc: VpcSpec, own: Sequence[KnownSubnet], candidates: Sequence[KnownSubnet]
) -> list[KnownSubnet]:
    ids = vpc.control_plane_subnets
    allowed = [each for each in own if not ids or each.name in ids]
    if vpc.private_control_plane:
        allowed = [each for each in allowed if each.private]
    first_in_zone: dict[str | None, KnownSubnet] = {}
    for subnet in allowed:
        if subnet in candidates:
            first_in_zone.setdefault(subnet.zone, subnet)
    return list(first_in_zone.values())[:_CONTROL_PLANE_ZONES]


class SubnetUsage:
    """How much of each subnet is seen to be in use, and by whom."""

    def __init__(
        self,
        merged: MergedSpec,
        node_instances: Collection[str],
        unlisted: Collection[KnownSubnet],
    ) -> None:
        """`unlisted` are the subnets of running nodes whose ENIs no listing shows."""
        self._unlisted = unlisted
        self._listed: dict[KnownSubnet, list[InterfaceSpec]] = {}
        self._tenants: Counter[KnownSubnet] = Counter()
        by_id = {each.id: merged.subnets.sized(each) for each in merged.subnets if each.id}
        for interface in merged.interfaces:
            if subnet := by_id.get(interface.subnet):
                if interface.listed:
                    self._listed.setdefault(subnet, []).append(interface)
                if interface.instance not in node_instances:
                    self._tenants[subnet] += interface.size
        for id, instance in merged.instances.items():
            if id not in node_instances and not instance.interfaces and instance.subnet in by_id:
                self._tenants[by_id[instance.subnet]] += 1

    def used(self, subnet: KnownSubnet) -> int | None:
        if subnet.block and subnet.available is not None:
            return max(subnet.block.num_addresses - RESERVED_ADDRESSES - subnet.available, 0)
        listed = self._listed_total(subnet)
        return subnet.used if listed is None else max(listed, subnet.used or 0)

    def _listed_total(self, subnet: KnownSubnet) -> int | None:
        if subnet not in self._listed or subnet in self._unlisted:
            return None
        return sum(each.size for each in self._listed[subnet])

    def tenants(self, subnet: KnownSubnet) -> int:
        """Those that `used` does not cover."""
        return self._tenants[subnet] if self.used(subnet) is None else 0

    def free_prefixes(self, subnet: KnownSubnet) -> int | None:
        used = self.used(subnet)
        if subnet.block is None or used is None:
            return None
        listed = self._listed.get(subnet, [])
        if sum(each.size for each in listed) != used or not self._listed:
            return None
        return _free_blocks(subnet.block, listed)

    def report(self, subnets: Iterable[KnownSubnet], diagnostics: Diagnostics) -> None:
        for subnet in subnets:
            if subnet.available is None and self._listed_total(subnet) is not None:
                diagnostics.assume(
                    "The listing of ENIs is taken to be complete for {}.", subnet.name
                )


def _free_blocks(block: IPv4Network, interfaces: Sequence[InterfaceSpec]) -> int | None:
    """The first and the last /28 hold reserved addresses, so neither is ever free."""
    start, count = int(block.network_address), block.num_addresses // PREFIX_SIZE
    taken = {0, count - 1}
    for interface in interfaces:
        for text in (*interface.addresses, *interface.prefixes):
            address = parse_address(text.partition("/")[0])
            if address is None or not 0 <= address - start < block.num_addresses:
                return None
            taken.add((address - start) // PREFIX_SIZE)
    return count - len(taken)
