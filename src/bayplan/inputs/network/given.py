"""Subnets that the user gives by hand: `--subnet CIDR[@ZONE]` and a Config's `subnets`."""

import re
from collections.abc import Iterable, Sequence
from itertools import cycle

from bayplan.inputs.network.cidrs import parse_cidr, read_cidr
from bayplan.inputs.network.known import KnownSubnet, KnownSubnets, Origin, overlap_error
from bayplan.inputs.nodes.fields import Field
from bayplan.inputs.nodes.labels import label_problem, read_zone
from bayplan.model.errors import UsageError
from bayplan.model.names import ZONE
from bayplan.model.network import RESERVED_ADDRESSES

ID_PREFIX = "subnet-"
_REAL_ID = re.compile(r"subnet-[0-9a-f]{8,17}")


def read_subnet_options(options: Sequence[str]) -> list[KnownSubnet]:
    return _without_repeats(map(_read_option, options))


def _read_option(option: str) -> KnownSubnet:
    cidr, at, zone = option.strip().partition("@")
    try:
        block = parse_cidr(cidr)
    except ValueError as error:
        raise UsageError(f"--subnet {option}: {cidr!r} {error}.") from None
    if at and (not zone or label_problem(ZONE, zone)):
        raise UsageError(f"--subnet {option}: write a zone after the @, such as us-west-2a.")
    return KnownSubnet(Origin.GIVEN, block=block, zone=zone or None)


def read_config_subnets(field: Field) -> list[KnownSubnet]:
    subnets = _without_repeats(map(_read_config_subnet, field.items()))
    names: set[str] = set()
    for subnet, item in zip(subnets, field.items(), strict=True):
        if subnet.name in names:
            raise item["name"].error(f"repeats {subnet.name}, the name of an earlier subnet.")
        names.add(subnet.name)
    return subnets


def _read_config_subnet(field: Field) -> KnownSubnet:
    field.refuse_unknown(("name", "cidr", "zone", "used", "pods"))
    name, used = field["name"].text(), field["used"].count()
    is_id = name.startswith(ID_PREFIX)
    # With an id, another file can give the block.
    block = read_cidr(field["cidr"]) if field["cidr"] or not is_id else None
    if block and used and used > (usable := block.num_addresses - RESERVED_ADDRESSES):
        raise field["used"].error(f"is {used:,}, but {block} has {usable:,} usable addresses.")
    return KnownSubnet(
        Origin.GIVEN,
        id=name if _REAL_ID.fullmatch(name) else None,
        label=name or None,
        block=block,
        zone=read_zone(field["zone"]) if field["zone"] else None,
        for_pods=bool(field["pods"].flag()),
        used=used,
        written=field,
    )


def _without_repeats(subnets: Iterable[KnownSubnet]) -> list[KnownSubnet]:
    """Within one source, the same block twice is a slip rather than one subnet."""
    seen: dict[object, KnownSubnet] = {}
    for subnet in subnets:
        key = subnet.block or subnet
        if key in seen:
            raise overlap_error(seen[key], subnet)
        seen[key] = subnet
    return list(seen.values())


def spread_over_zones(known: KnownSubnets, zones: Sequence[str], for_pods: bool) -> None:
    """Given subnets without a zone go to `zones` in order, first to those that have none."""
    given = [each for each in known if each.origin == Origin.GIVEN and each.for_pods == for_pods]
    loose = [each for each in given if each.zone is None]
    served = {each.zone for each in given}
    lacking = [zone for zone in zones if zone not in served]
    if len(loose) == 1 and len(lacking) > 1:
        return  # It serves them all.
    order = [*lacking, *(zone for zone in zones if zone in served)]
    for subnet, zone in zip(loose, cycle(order), strict=False):
        subnet.zone = zone


def take_second_for_pods(known: KnownSubnets) -> None:
    """`--subnet` cannot say what a subnet is for, so under custom networking its place does."""
    zones: set[str | None] = set()
    for subnet in known:
        if subnet.origin == Origin.GIVEN and subnet.written is None:
            subnet.for_pods |= subnet.zone in zones
            zones.add(subnet.zone)
