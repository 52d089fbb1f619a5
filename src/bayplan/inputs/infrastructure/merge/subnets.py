"""Every subnet that the input mentions, each held once however many sources describe it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from itertools import pairwise

from msgspec.structs import asdict, replace

from bayplan.documents.diagnostics import Diagnostics, suggestion
from bayplan.inputs.eks import tags as tagging
from bayplan.inputs.eks.vpc_cni import parse_address
from bayplan.inputs.eks.zones import AWS_ZONE, more_zones
from bayplan.inputs.fields import Field
from bayplan.inputs.infrastructure.merge.groups import MergedGroups
from bayplan.inputs.specs import (
    InfrastructureSpec,
    NodeGroupSpec,
    SourceKind,
    SubnetSpec,
    instance_id,
    overlap_error,
)
from bayplan.model.errors import InputError
from bayplan.model.frozen import Value


class SubnetOrigin(IntEnum):
    """What first described a subnet. Planned nodes prefer the earlier ones."""

    GIVEN = 0
    """`--subnet` or a Config."""
    DECLARED = 1
    REPORTED = 2
    MENTIONED = 3
    """Only its id is known, from an instance, a group or an ENIConfig."""
    INVENTED = 4


class KnownSubnet(SubnetSpec, kw_only=True):
    origin: SubnetOrigin
    located: bool = False
    """An address in it has been seen, so no other block can be taken for it."""

    def absorb(self, other: "KnownSubnet") -> None:
        """What EC2 says of a subnet beats what the user remembers of it."""
        first, second = (other, self) if other.origin == SubnetOrigin.REPORTED else (self, other)
        if self.written is None or (other.block and not self.block):
            self.written = other.written or self.written
        self.id = self.id or other.id
        self.label = self.label or other.label
        self.block = first.block or second.block
        self.zone = first.zone or second.zone
        self.vpc = first.vpc or second.vpc
        self.private = other.private if self.private is None else self.private
        self.for_pods |= other.for_pods
        self.available = self.available if other.available is None else other.available
        self.used = self.used if other.used is None else other.used
        self.tags |= other.tags
        self.origin = (
            min(self.origin, other.origin) if self.origin > SubnetOrigin.DECLARED else self.origin
        )


class KnownSubnets:
    def __init__(self) -> None:
        self._all: list[KnownSubnet] = []
        self._by_name: dict[str, KnownSubnet] = {}
        self._by_start: dict[int, dict[int, KnownSubnet]] = {}
        """By the number of host bits, and then by the first address without them."""

    def __iter__(self) -> Iterator[KnownSubnet]:
        return iter(self._all)

    @property
    def has_blocks(self) -> bool:
        return bool(self._by_start)

    def named(self, name: str) -> KnownSubnet | None:
        """By its id, the name that the user gave it, or its CIDR."""
        return self._by_name.get(name)

    def holding(self, address: int | None) -> KnownSubnet | None:
        if address is not None:
            for host_bits, subnets in self._by_start.items():
                if found := subnets.get(address >> host_bits):
                    return found
        return None

    def add(self, new: KnownSubnet) -> KnownSubnet:
        same = self._same_as(new)
        kept = same[0] if same else new
        if not same:
            self._all.append(new)
        for other in same[1:]:
            # EC2 can show that an id in one file and a CIDR in another are one subnet.
            kept.absorb(other)
            self._all.remove(other)
            self._by_name |= {name: kept for name, old in self._by_name.items() if old is other}
        if same:
            kept.absorb(new)
        self._index(kept, new.label)
        return kept

    def _same_as(self, new: KnownSubnet) -> list[KnownSubnet]:
        names = filter(None, (new.id, new.label, new.cidr))
        found = {each for name in names if (each := self.named(name)) and _agree(each, new)}
        return sorted(found, key=self._all.index)

    def _index(self, subnet: KnownSubnet, alias: str | None) -> None:
        names = (subnet.id, subnet.label, alias, subnet.cidr)
        self._by_name |= dict.fromkeys(filter(None, names), subnet)
        if subnet.block:
            host_bits = 32 - subnet.block.prefixlen
            start = int(subnet.block.network_address) >> host_bits
            self._by_start.setdefault(host_bits, {})[start] = subnet

    def mention(self, id: str, zone: str | None = None, address: int | None = None) -> KnownSubnet:
        """The subnet of this id. An address in it can tell which CIDR the id belongs to."""
        subnet = self.named(id)
        if subnet is None or (subnet.block is None and address is not None):
            holder = self.holding(address)
            block = holder.block if holder and holder.id is None else None
            subnet = self.add(KnownSubnet(origin=SubnetOrigin.MENTIONED, id=id, block=block))
        subnet.zone = subnet.zone or zone
        subnet.located |= address is not None
        return subnet

    def sized(self, subnet: KnownSubnet, zone: str | None = None) -> KnownSubnet:
        """The one block that the user gave for a zone stands for its subnets of unknown size."""
        if subnet.block or subnet.located:
            return subnet
        given = [
            each
            for each in self._all
            if each.origin == SubnetOrigin.GIVEN
            and each.id is None
            and each.for_pods == subnet.for_pods
            if each.block and each.zone in (None, subnet.zone or zone)
        ]
        return given[0] if len(given) == 1 else subnet

    def refuse_overlaps(self) -> None:
        blocks = [(each.block, each) for each in self._all if each.block]
        for vpc in {each.vpc for _, each in blocks}:
            ordered = sorted((p for p in blocks if p[1].vpc in (vpc, None)), key=lambda p: p[0])
            for (block, first), (next_block, second) in pairwise(ordered):
                if block.overlaps(next_block):
                    raise overlap_error(first, second)


def _agree(known: KnownSubnet, new: KnownSubnet) -> bool:
    if known.id and new.id:
        return known.id == new.id
    return not (known.vpc and new.vpc and known.vpc != new.vpc)


class EniConfig(Value, frozen=True):
    subnet: KnownSubnet | None
    """None keeps pods in their node's subnet."""
    written: Field


def merge_subnets(
    by_kind: Mapping[SourceKind, InfrastructureSpec],
    whole: InfrastructureSpec,
    groups: MergedGroups,
    diagnostics: Diagnostics,
) -> KnownSubnets:
    known = KnownSubnets()

    def add(subnets: Iterable[SubnetSpec], origin: SubnetOrigin) -> None:
        for subnet in subnets:
            known.add(KnownSubnet(origin=origin, **asdict(subnet)))

    add(by_kind[SourceKind.DECLARED].subnets, SubnetOrigin.DECLARED)
    add(by_kind[SourceKind.CONFIG].subnets, SubnetOrigin.GIVEN)
    add(by_kind[SourceKind.FLAGS].subnets, SubnetOrigin.GIVEN)
    reported = by_kind[SourceKind.REPORTED].subnets
    vpcs = _cluster_vpcs(reported, known, whole, groups, diagnostics)
    add(
        (each for each in reported if not (each.vpc and vpcs) or each.vpc in vpcs),
        SubnetOrigin.REPORTED,
    )
    _mention_used_subnets(known, whole, vpcs)
    for group in groups.specs:
        _refuse_unknown_subnets(group, known)
    return known


def _cluster_vpcs(
    subnets: Sequence[SubnetSpec],
    known: KnownSubnets,
    whole: InfrastructureSpec,
    groups: MergedGroups,
    diagnostics: Diagnostics,
) -> set[str]:
    """A listing covers a whole region unless it is filtered. Empty where no VPC is named."""
    dumped = {instance_id(each.node.provider_id) for each in whole.nodes}
    instances = [each for each in whole.instances if each.id in dumped]
    instances += (each for group in groups.specs for each in group.running)
    declared = {whole.cluster.vpc.id if whole.cluster.vpc else None} & {
        each.vpc for each in subnets
    }
    if vpcs := set(filter(None, {each.vpc for each in instances} | declared)):
        return vpcs
    listed = list(dict.fromkeys(each.vpc for each in subnets if each.vpc))
    if len(listed) < 2:
        return set(listed)
    named = {
        *(text for each in known for text in (each.name, str(each.block))),
        *(name for group in groups.specs for name in group.subnets or ()),
        *(each.subnet for each in instances if each.subnet),
    }
    held = list(filter(None, (parse_address(each.address) for each in whole.nodes[:10])))[:1]
    default = {each.vpc for each in subnets if each.in_default_vpc}
    clues = (
        {each.vpc for each in subnets if each.id in named},
        {each.vpc for each in subnets if groups.cluster in tagging.clusters_of(each.tags)},
        {each.vpc for each in subnets if str(each.block) in named},
        {each.vpc for each in subnets if each.block and any(_holds(each, a) for a in held)},
    )
    for clue in clues:
        listed = [vpc for vpc in listed if vpc in clue] or listed
    if len(listed) > 1:
        listed.sort(key=lambda vpc: vpc in default)
        diagnostics.assume(
            f"The subnets are of several VPCs, and the cluster is taken to be in {listed[0]}. "
            "Filter them by vpc-id to choose another."
        )
    return {listed[0]}


def _holds(subnet: SubnetSpec, address: int) -> bool:
    block = subnet.block
    return block is not None and 0 <= address - int(block.network_address) < block.num_addresses


def _mention_used_subnets(
    known: KnownSubnets, whole: InfrastructureSpec, vpcs: Collection[str]
) -> None:
    """Ties the ids that instances and interfaces use to zones, and to blocks given without ids."""
    places = [(i.subnet, i.zone, i.vpc, i.address) for i in whole.instances]
    owners = {each.id: each for each in whole.instances}
    for each in whole.interfaces:
        owner = owners.get(each.instance or "")
        zone = each.zone or (owner.zone if owner else None)
        places.append((each.subnet, zone, each.vpc, next(iter(each.addresses), None)))
    for id, zone, vpc, address in places:
        if not id or (vpc and vpcs and vpc not in vpcs):
            continue
        subnet = known.named(id)
        if subnet is None or not (subnet.zone and (subnet.block or subnet.located)):
            subnet = known.mention(id, zone, parse_address(address))
            subnet.vpc = subnet.vpc or vpc


def _refuse_unknown_subnets(group: NodeGroupSpec, known: KnownSubnets) -> None:
    for name, source in group.required_subnets.items():
        if known.named(name) is None:
            hint = suggestion(name, [each.label or each.name for each in known])
            cause = f"Node group {group.name} names {name}, which is not a subnet of the input."
            raise InputError(cause, source, hint or "Add it under `subnets`.")


def eni_config(name: str, field: Field, known: KnownSubnets) -> EniConfig:
    if not field.script():
        return EniConfig(None, field)
    subnet = known.mention(field.script(), name if AWS_ZONE.fullmatch(name) else None)
    subnet.written = subnet.written or field
    # One that is declared for nodes may be named too, for other security groups alone.
    subnet.for_pods |= subnet.origin != SubnetOrigin.DECLARED
    return EniConfig(subnet, field)


def in_zones_of_subnets(
    spec: NodeGroupSpec, known: KnownSubnets, diagnostics: Diagnostics
) -> NodeGroupSpec:
    zones = [subnet.zone if (subnet := known.named(name)) else None for name in spec.subnets or ()]
    if spec.zones_implied and not zones:
        zones = [
            s.zone for s in known if s.origin == SubnetOrigin.DECLARED and s.private == spec.private
        ]
    if spec.zones_implied and not (all(zones) or spec.unknown_values):
        sentence = "The input does not give the zone of every subnet of {}; add `az` to each."
        diagnostics.assume(sentence, spec.name)
    if not zones or not all(zones):
        return spec
    allowed = tuple(dict.fromkeys(filter(None, zones)))
    stated = (
        () if spec.zones_implied else tuple(zone for zone in spec.zones or () if zone in allowed)
    )
    return replace(spec, zones=stated or allowed)


def with_selected_subnets(pool: NodeGroupSpec, known: KnownSubnets) -> NodeGroupSpec:
    """Those that its node class selects. If the input does not show them, nothing is set."""
    chosen = [known.mention(id, zone) for id, zone in pool.node_class.subnets.items()]
    chosen += (
        subnet
        for subnet in known
        if any(_has_tags(subnet, term) for term in pool.node_class.subnet_terms)
    )
    zones = [subnet.zone for subnet in chosen]
    return replace(
        pool,
        subnets=tuple(dict.fromkeys(subnet.name for subnet in chosen)) or None,
        zones=tuple(sorted(set(filter(None, zones)))) if zones and all(zones) else None,
    )


def _has_tags(subnet: KnownSubnet, wanted: Mapping[str, str]) -> bool:
    tags = subnet.tags
    return all(key in tags and fnmatchcase(tags[key], value) for key, value in wanted.items())


def stated_zones(known: Iterable[KnownSubnet]) -> tuple[str, ...]:
    return _zones(each for each in known if each.origin <= SubnetOrigin.DECLARED)


def seen_zones(known: Iterable[KnownSubnet], specs: Iterable[NodeGroupSpec]) -> Sequence[str]:
    """An Auto Scaling group's instances show their zones but not their subnets."""
    of_instances = {each.zone for spec in specs for each in spec.running if each.zone}
    of_subnets = _zones(each for each in known if each.origin > SubnetOrigin.DECLARED)
    return sorted(of_instances.union(of_subnets))


def _zones(subnets: Iterable[KnownSubnet]) -> tuple[str, ...]:
    """Those of the subnets for nodes, and a further one for each given block that names none."""
    for_nodes = [each for each in subnets if not each.for_pods]
    named = tuple(dict.fromkeys(each.zone for each in for_nodes if each.zone))
    zoneless = sum(each.zone is None and each.origin == SubnetOrigin.GIVEN for each in for_nodes)
    return more_zones(named, len(named) + zoneless) if named else ()
