"""One node as the CNI sees it. Hosts are values, so a large cluster has few distinct ones."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from bayplan.simulation.cni import node_agent
from bayplan.simulation.cni.ipamd import Supply
from bayplan.simulation.cni.ledger import Held, held_by
from bayplan.simulation.cni.node_agent import Need, settled
from bayplan.simulation.cni.pool import Pool, PoolRules


class Host(NamedTuple):
    rules: PoolRules
    need: Need
    pool: Pool
    cordoned: bool = False
    refused: bool = False
    """A subnet denied it something, which it asks for again whenever the pools settle."""

    @property
    def pods_without_address(self) -> int:
        return self.unserved_by(self.pool)

    def unserved_by(self, pool: Pool) -> int:
        unserved = self.need.pool_pods - pool.pods
        return max(unserved, 0) + max(self.need.branch_pods - pool.branch_pods, 0)

    @property
    def grows(self) -> bool:
        return self.in_ample_subnets().addresses > self.pool.addresses

    @property
    def subnets(self) -> set[str]:
        """All that it draws on, or may."""
        return {self.rules.subnet, *self.rules.new_eni_subnets, *holdings(self.pool)}

    def with_pool(self, pool: Pool) -> "Host":
        return Host(self.rules, self.need, pool, self.cordoned)

    def in_ample_subnets(self) -> Pool:
        return settled(self.rules, self.pool, self.need, self.cordoned)

    def step(self, supply: Supply) -> Pool | None:
        return node_agent.step(self.rules, self.pool, self.need, supply, self.cordoned)


@lru_cache(maxsize=16384)
def holdings(pool: Pool) -> dict[str, Held]:
    return held_by(pool.enis)


def total_held(counts: Mapping[Pool, int]) -> dict[str, Held]:
    """By subnet. A negative count stands for pools that are given up."""
    total: dict[str, Held] = {}
    for pool, count in counts.items():
        for name, held in holdings(pool).items():
            total[name] = total.get(name, Held()).plus(held, count)
    return total
