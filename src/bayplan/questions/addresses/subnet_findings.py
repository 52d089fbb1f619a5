"""One finding for each subnet that runs short, at the earliest moment at which it does."""

from bayplan.model.address_results import SubnetAddresses, SubnetUse
from bayplan.model.findings import Finding, Severity
from bayplan.model.network import Subnet
from bayplan.model.spelling import counted
from bayplan.questions.addresses.tables import SubnetLoad

_EXHAUSTED = "subnet-exhausted"


def subnet_finding(
    subnet: Subnet, row: SubnetAddresses, now: SubnetLoad, maximum: SubnetLoad
) -> Finding | None:
    def finding(severity: Severity, code: str, text: str, fix: str | None) -> Finding:
        return Finding.at(subnet.source, severity, code, subnet.id, text, fix)

    if row.usable is None:
        return None
    if row.wanted > row.used:
        return finding("error", _EXHAUSTED, _shortage("Its", row, row), _cure(row, row))
    if subnet.used is not None and not row.free and row.nodes:
        text = f"All {row.usable:,} of its addresses are taken, so no pool can grow or node start."
        return finding("error", _EXHAUSTED, text, _cure(row, row))
    if row.at_maximum.wanted > row.at_maximum.used:
        text = _shortage("At maximum size its", row, row.at_maximum)
        return finding("warning", _EXHAUSTED, text, _cure(row, row.at_maximum))
    if maximum.blocks_short:
        text = (
            f"{'It' if now.blocks_short else 'At maximum size it'} has the addresses, but may "
            "lack whole /28 blocks: every single address can break one, and at worst "
            f"{counted(maximum.blocks_short, 'prefix', 'prefixes')} would not be found."
        )
        fix = (
            "Reserve its range for prefixes (a subnet CIDR reservation), or give pods a new subnet."
        )
        return finding("warning", "subnet-fragmented", text, fix)
    if row.fails_at_node == row.at_maximum.nodes + 1:
        text = "It holds its nodes but not one more, and replacing a node usually adds one first."
        return finding("note", "subnet-tight", text, None)
    return None


def _lacks_only_blocks(use: SubnetUse) -> bool:
    return use.wanted - use.used <= (use.free or 0)


def _shortage(opening: str, row: SubnetAddresses, use: SubnetUse) -> str:
    nodes = f"{opening} {counted(use.nodes, 'node')} {'needs' if use.nodes == 1 else 'need'}"
    if _lacks_only_blocks(use) and use.free_prefixes is not None:
        left = "no" if not use.free_prefixes.most else "too few"
        text = (
            f"{nodes} more prefixes, and it has {use.free:,} free addresses but {left} free /28 "
            f"{'block' if left == 'no' else 'blocks'}."
        )
    else:
        others = f", of which others hold {use.other_tenants:,}" if use.other_tenants else ""
        text = (
            f"{nodes} {use.wanted - use.other_tenants:,} addresses, and {row.cidr} has "
            f"{row.usable:,}{others}."
        )
    if row.fails_at_node is not None and 1 < row.fails_at_node <= use.nodes:
        text += f" It runs dry at node {row.fails_at_node:,}."
    if stranded := use.pods_without_address:
        return (
            f"{text} {counted(stranded, 'pod')} would be scheduled but get no address, and stay "
            "in ContainerCreating."
        )
    return f"{text} Warm pools stay short, so the next pods may get no address."


def _cure(row: SubnetAddresses, use: SubnetUse) -> str:
    larger = f"a {row.smallest_cidr}" if row.smallest_cidr else "more subnets"
    if use.wanted > use.used and _lacks_only_blocks(use):
        return "Give pods a new subnet that is reserved for prefixes, or turn prefixes off."
    if use.warm:
        return (
            f"Keep fewer addresses warm (`bayplan ips --tune` finds the settings), or use {larger}."
        )
    return f"Use {larger}, or try leaner settings with `bayplan ips --tune`."
