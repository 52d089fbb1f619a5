"""Every subnet that the input mentions, each held once however many sources describe it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from ipaddress import IPv4Network
from itertools import pairwise

from bayplan.inputs.nodes.fields import Field
from bayplan.model.errors import InputError, UsageError
from bayplan.model.source import NOWHERE, Source


class Origin(IntEnum):
    """What first described a subnet. Planned nodes prefer the earlier ones."""

    GIVEN = 0
    """`--subnet` or a Config."""
    EKSCTL = 1
    AWS = 2
    MENTIONED = 3
    """Only its id is known, from an instance, a group or an ENIConfig."""
    INVENTED = 4


@dataclass(eq=False)
class KnownSubnet:
    origin: Origin
    id: str | None = None
    label: str | None = None
    block: IPv4Network | None = None
    zone: str | None = None
    vpc: str | None = None
    private: bool | None = None
    for_pods: bool = False
    available: int | None = None
    """As EC2 reports it."""
    used: int | None = None
    """As a Config states it."""
    located: bool = False
    """An address in it has been seen, so no other block can be taken for it."""
    tags: dict[str, str] = field(default_factory=dict)
    written: Field | None = None
    """Kept in place of a line, which takes long to find in a large JSON file."""

    @property
    def name(self) -> str:
        return self.id or self.label or str(self.block)

    @property
    def cidr(self) -> str | None:
        return str(self.block) if self.block else None

    @property
    def source(self) -> Source:
        return NOWHERE if self.written is None else self.written.source

    def __str__(self) -> str:
        return self.name if self.name == str(self.block) else f"{self.name} ({self.block})"

    def absorb(self, other: "KnownSubnet") -> None:
        """What EC2 says of a subnet beats what the user remembers of it."""
        first, second = (other, self) if other.origin == Origin.AWS else (self, other)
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
        self.origin = min(self.origin, other.origin) if self.origin > Origin.EKSCTL else self.origin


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
            subnet = self.add(KnownSubnet(Origin.MENTIONED, id, block=block))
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
            if each.origin == Origin.GIVEN and each.id is None and each.for_pods == subnet.for_pods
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


def overlap_error(first: KnownSubnet, second: KnownSubnet) -> InputError | UsageError:
    if first.written is None and second.written is None:
        return UsageError(f"--subnet: {first} and {second} overlap.")
    here, there = (first, second) if second.written is None else (second, first)
    return InputError(
        f"Subnet {here} overlaps {there}, from {str(there.source) or '--subnet'}.",
        here.source,
        "The subnets of one VPC cannot overlap. Correct one, or leave out those of other VPCs.",
    )
