"""Every node's pool and every subnet's account at one moment.

A book never changes: following the pods gives a new one, so keeping the old one undoes that.
"""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache
from typing import NamedTuple, Self

from msgspec.structs import replace

from bayplan.model.network import CniSettings, Network, NodeNetwork
from bayplan.model.nodes import Node
from bayplan.model.quantity import PODS
from bayplan.simulation.cni import node_agent
from bayplan.simulation.cni.ipamd import Room
from bayplan.simulation.cni.ledger import Account, Held, held_by
from bayplan.simulation.cni.node_agent import Need, settled
from bayplan.simulation.cni.pool import Pool, PoolRules


class Load(NamedTuple):
    """The nodes, and the need of each."""

    nodes: Sequence[Node]
    needs: Sequence[Need]


class Host(NamedTuple):
    rules: PoolRules
    need: Need
    pool: Pool
    cordoned: bool = False

    @property
    def pods_without_address(self) -> int:
        unserved = self.need.pool_pods - self.pool.pods
        return max(unserved, 0) + max(self.need.branch_pods - self.pool.branch_pods, 0)

    def in_ample_subnets(self) -> Pool:
        return settled(self.rules, self.pool, self.need, self.cordoned)


@lru_cache(maxsize=16384)
def holdings(pool: Pool) -> dict[str, Held]:
    return held_by(pool.enis)


class AddressBook:
    def __init__(self, network: Network, observed: Load, cni: CniSettings | None = None) -> None:
        """Opens with the nodes that run. `cni` tries other settings than the network's."""
        self.cni = cni or network.cni
        self._subnets = {subnet.name: subnet for subnet in network.subnets}
        self._rules: dict[tuple[NodeNetwork, int, CniSettings], PoolRules] = {}
        self.hosts: dict[int, Host] = dict(self._running(observed, network.running_cni))
        """By row."""
        pools = Counter(host.pool for host in self.hosts.values())
        held = _total(pools)
        self.accounts = {
            name: Account.opened(subnet, held.get(name, Held()))
            for name, subnet in self._subnets.items()
        }
        if self.cni != network.running_cni:
            # New settings are judged on the pools that fresh nodes would have under them.
            self._book({pool: -count for pool, count in pools.items()})
            self.hosts = {}

    def following(self, load: Load) -> Self:
        """The book once every pool has settled. Addresses just given up are still cooling."""
        book = self._copy()
        due: dict[int, Host] = {}
        for row, (node, need) in enumerate(zip(load.nodes, load.needs, strict=True)):
            host = self.hosts.get(row)
            if node.network is None:
                if host is not None:
                    book._move(book.hosts.pop(row).pool, Pool())
            elif host is None:
                due[row] = Host(self._rules_of(node, node.network, self.cni), need, Pool())
            elif need != host.need or host.pods_without_address:
                cordoned = node.unschedulable and not self.cni.manages_cordoned_nodes
                due[row] = Host(host.rules, need, host.pool, cordoned)
        book._settle(due)
        return book

    def after_cooldown(self) -> Self:
        book = self._copy()
        cooling = ((row, host) for row, host in self.hosts.items() if host.pool.cooling)
        book._settle({r: h._replace(pool=replace(h.pool, cooling=0)) for r, h in cooling})
        return book

    def room(self, subnet: str) -> Room:
        return self.accounts[subnet].room()

    def is_starved(self, host: Host) -> bool:
        """Whether a subnet, rather than a limit of the node's own, stops its pool."""
        if not _grows(host):
            return False
        steps = node_agent.steps(host.rules, host.pool, host.need, self.room)
        return next(steps, None) is None

    def _copy(self) -> Self:
        book = copy(self)
        book.hosts, book.accounts = dict(self.hosts), dict(self.accounts)
        return book

    def _rules_of(self, node: Node, host: NodeNetwork, cni: CniSettings) -> PoolRules:
        max_pods = node.capacity.get(PODS) or node.allocatable.get(PODS, 0)
        key = (replace(host, enis=None) if host.enis else host, max_pods, cni)
        if key not in self._rules:
            self._rules[key] = PoolRules.of(host, max_pods, cni, self._subnets)
        return self._rules[key]

    def _running(self, observed: Load, cni: CniSettings) -> Iterator[tuple[int, Host]]:
        """Those whose addresses the input shows, one by one or within a subnet's total."""
        for row, (node, need) in enumerate(zip(observed.nodes, observed.needs, strict=True)):
            if node.network is None or not node.network.running:
                continue
            rules = self._rules_of(node, node.network, cni)
            if node.network.enis:
                pool = Pool(node.network.enis)
                served = need.pool_pods if cni.ipv6 else min(need.pool_pods, rules.size(pool))
                yield row, Host(rules, need, replace(pool, pods=served))
            elif any(self._subnets[s].used is not None for s in (rules.subnet, rules.pod_subnet)):
                yield row, Host(rules, need, settled(rules, Pool(), need))

    def _settle(self, due: dict[int, Host]) -> None:
        """Nodes affect each other only through a subnet that runs short or that they choose."""
        kinds = Counter(due.values())
        tight = self._tight_subnets(kinds)
        contested = {host for host in kinds if not tight.isdisjoint(_subnets_of(host))}
        easy = Counter({host: count for host, count in kinds.items() if host not in contested})
        self._book(_changes(easy))
        outcome = {host: host._replace(pool=host.in_ample_subnets()) for host in easy}
        self.hosts.update((row, outcome.get(host, host)) for row, host in due.items())
        self._take_turns([row for row, host in due.items() if host in contested])

    def _tight_subnets(self, kinds: Counter[Host]) -> set[str]:
        # What a shrinking pool gives back may come too late for the others, so it is left out.
        growing = Counter({h: n for h, n in kinds.items() if _grows(h)})
        wanted = _total(_changes(growing))
        tight = {name for name, held in wanted.items() if not self.room(name).holds(*held)}
        for host in kinds:
            if len(host.rules.new_eni_subnets) > 1:
                tight.update(_subnets_of(host))
        return tight

    def _take_turns(self, rows: list[int]) -> None:
        """A step for each node in rotation, as when they boot and fill side by side."""
        turns = deque(
            (row, node_agent.steps(h.rules, h.pool, h.need, self.room, cordoned=h.cordoned))
            for row, h in ((row, self.hosts[row]) for row in rows)
        )
        pools = {row: self.hosts[row].pool for row in rows}
        while turns:
            row, steps = turns.popleft()
            if (pool := next(steps, None)) is not None:
                if pool.enis is not pools[row].enis:
                    self._move(pools[row], pool)
                pools[row] = pool
                turns.append((row, steps))
        self.hosts.update((row, self.hosts[row]._replace(pool=pool)) for row, pool in pools.items())

    def _move(self, before: Pool, after: Pool) -> None:
        self._book({before: -1, after: 1})

    def _book(self, changes: Mapping[Pool, int]) -> None:
        for name, held in _total(changes).items():
            account = self.accounts[name]
            self.accounts[name] = account._replace(change=account.change.plus(held))


def _grows(host: Host) -> bool:
    return host.in_ample_subnets().addresses > host.pool.addresses


def _subnets_of(host: Host) -> set[str]:
    return {host.rules.subnet, *host.rules.new_eni_subnets, *holdings(host.pool)}


def _changes(kinds: Counter[Host]) -> Counter[Pool]:
    """How many more nodes would have each pool, were these hosts to settle in ample subnets."""
    changes: Counter[Pool] = Counter()
    for host, count in kinds.items():
        changes[host.pool] -= count
        changes[host.in_ample_subnets()] += count
    return changes


def _total(counts: Mapping[Pool, int]) -> dict[str, Held]:
    total: dict[str, Held] = {}
    for pool, count in counts.items():
        for name, held in holdings(pool).items():
            total[name] = total.get(name, Held()).plus(held, count)
    return total
