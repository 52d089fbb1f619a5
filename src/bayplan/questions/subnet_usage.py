"""How much of each subnet the nodes hold, for every question that moves pods."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from bayplan.model.nodes import Node
from bayplan.model.replies.addresses import Blocks, SubnetUse
from bayplan.simulation.cni.aws_node import CniNode, holdings
from bayplan.simulation.cni.pool import IpPool, PoolRules
from bayplan.simulation.cni.subnets import Allocation
from bayplan.simulation.cni.vpc import PodsByNode, VpcIpState


@dataclass(frozen=True)
class IpUsage:
    load: PodsByNode
    ip_state: VpcIpState

    @cached_property
    def kinds(self) -> Counter[CniNode]:
        """Counts identical nodes, so that each distinct one is computed once."""
        return Counter(self.ip_state.hosts.values())

    @cached_property
    def starved(self) -> set[CniNode]:
        return set(filter(self.ip_state.is_starved, self.kinds))

    def nodes_with(self, hosts: set[CniNode]) -> list[Node]:
        rows = sorted(row for row, host in self.ip_state.hosts.items() if host in hosts)
        return [self.load.nodes[row] for row in rows]


def count_without_address(ip_state: VpcIpState | None) -> int:
    """How many pods are on a node that cannot give them an address."""
    hosts = Counter(ip_state.hosts.values()) if ip_state else {}
    return sum(host.pods_without_address * count for host, count in hosts.items())


def warm(rules: PoolRules, pool: IpPool) -> int:
    return max(rules.size(pool) - pool.pods, 0)


class NodeShare(NamedTuple):
    """What one node holds and wants of one subnet."""

    held: Allocation
    wanted: Allocation
    warm: int
    pods_without_address: int
    started: bool
    """The node got the address that it needs to boot."""


@lru_cache(maxsize=16384)
def _shares_of(host: CniNode, starved: bool) -> dict[str, NodeShare]:
    rules, pool = host.rules, host.pool
    held = holdings(pool)
    wanted = holdings(host.in_ample_subnets()) if starved else held
    # Which addresses pods hold is arbitrary, so the warm ones are put down to the newest ENIs.
    spare, warm_in = warm(rules, pool), dict.fromkeys((*held, *wanted), 0)
    for eni in reversed(pool.enis):
        here = min(spare, rules.slots_on(eni) * rules.slot_size)
        spare, warm_in[eni.subnet] = spare - here, warm_in[eni.subnet] + here
    blamed = rules.pod_subnet if pool.enis else rules.subnet
    stranded = (
        host.pods_without_address - host.unserved_by(host.in_ample_subnets()) if starved else 0
    )
    return {
        name: NodeShare(
            held=held.get(name, Allocation()),
            wanted=wanted.get(name, Allocation()),
            warm=warm_in[name],
            pods_without_address=stranded if name == blamed else 0,
            started=bool(pool.enis) or name != rules.subnet,
        )
        for name in warm_in
    }


class SubnetLoad(NamedTuple):
    """A subnet at one moment."""

    use: SubnetUse
    shares: list[NodeShare]
    """In the order of the nodes."""
    others: Allocation
    blocks_short: int
    """How many of its new prefixes might not be found, if single addresses fall badly."""
    runs_short: bool
    """Whether this subnet lacks addresses that its nodes want."""

    @property
    def wanted(self) -> Allocation:
        return self.others.plus(_sum(share.wanted for share in self.shares))


def _sum(parts: Iterable[Allocation]) -> Allocation:
    return Allocation(*map(sum, zip(*parts, strict=True)))


def subnet_loads(usage: IpUsage) -> dict[str, SubnetLoad]:
    of_kind = {host: _shares_of(host, host in usage.starved) for host in usage.kinds}
    shares: defaultdict[str, list[NodeShare]] = defaultdict(list)
    for _, host in sorted(usage.ip_state.hosts.items()):
        for name, share in of_kind[host].items():
            shares[name].append(share)
    return {name: _subnet_load(usage, name, shares[name]) for name in usage.ip_state.accounts}


def _subnet_load(usage: IpUsage, name: str, shares: list[NodeShare]) -> SubnetLoad:
    account = usage.ip_state.accounts[name]
    held, wanted = _sum(share.held for share in shares), _sum(share.wanted for share in shares)
    unmet = wanted.plus(held, -1)
    others = max(account.used - held.addresses, 0)
    spare = min(sum(share.warm for share in shares), account.used - others)
    room, at_worst = account.room(), account.blocks_at_worst()
    use = SubnetUse(
        nodes=len(shares),
        used=account.used,
        wanted=account.used + unmet.addresses,
        in_use=account.used - others - spare,
        warm=spare,
        other_tenants=others,
        prefixes=wanted.prefixes,
        free=None if at_worst is None else room.addresses,
        free_prefixes=None
        if at_worst is None
        else Blocks(min(max(at_worst, 0), room.prefixes), room.prefixes),
        pods_without_address=sum(share.pods_without_address for share in shares),
    )
    return SubnetLoad(
        use, shares, Allocation(others), max(-(at_worst or 0), 0), not room.holds(*unmet)
    )
