"""aws-node on one node: ipamd's steps, taken until the pool suits the pods that are there."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.simulation.cni import ipamd
from bayplan.simulation.cni.ipamd import AMPLE, Supply
from bayplan.simulation.cni.pool import IpPool, PoolRules
from bayplan.simulation.cni.subnets import Allocation, held_by


class IpDemand(NamedTuple):
    """How many of a node's pods need an address of each kind."""

    pool_pods: int = 0
    branch_pods: int = 0


def step(
    rules: PoolRules, pool: IpPool, need: IpDemand, supply: Supply, cordoned: bool = False
) -> IpPool | None:
    """None if there is none to take. Pods come one at a time, and the pool settles between them."""
    if pool.pods > need.pool_pods:
        return ipamd.unassign(rules, pool, pool.pods - need.pool_pods)
    if pool.branch_pods > need.branch_pods:
        branches = [eni for eni in pool.enis if eni.role == "branch"][: need.branch_pods]
        return replace(pool, enis=(*(eni for eni in pool.enis if eni.role != "branch"), *branches))
    return _ipamd_step(rules, pool, need, supply, cordoned)


def _ipamd_step(
    rules: PoolRules, pool: IpPool, need: IpDemand, supply: Supply, cordoned: bool
) -> IpPool | None:
    if not pool.enis:
        return ipamd.launch(rules, supply)
    after = ipamd.add_trunk(rules, pool, supply)
    if after is None and not cordoned:
        after = ipamd.grow(rules, pool, supply, need.pool_pods - pool.pods)
    if after is None and pool.pods < need.pool_pods:
        after = ipamd.assign(rules, pool)
    if after is None and pool.branch_pods < need.branch_pods:
        after = ipamd.add_branch(rules, pool, supply)
    if after is None and pool.scattered and not ipamd.slots_wanted(rules, pool):
        after = ipamd.shrink(rules, pool) or (None if cordoned else ipamd.release_eni(rules, pool))
    return after


def ample(subnet: str) -> ipamd.FreeAddresses:
    return AMPLE


@lru_cache(maxsize=16384)
def settled(rules: PoolRules, pool: IpPool, need: IpDemand, cordoned: bool = False) -> IpPool:
    """Where the steps end if no subnet runs short."""
    while (after := step(rules, pool, need, ample, cordoned)) is not None:
        pool = after
    return pool


@lru_cache(maxsize=4096)
def smallest_pool(rules: PoolRules, need: IpDemand) -> IpPool:
    """That of a fresh node whose pods come slowly, and fill one prefix after the other."""
    if rules.uncertain_prefixes:
        rules = replace(rules, cni=replace(rules.cni, warm_ip_target=rules.promised_warm))
    pool = IpPool()
    for pods in range(need.pool_pods + 1):
        pool = settled(rules, pool, IpDemand(pods, need.branch_pods))
    return pool


@lru_cache(maxsize=4096)
def most_pods_served(rules: PoolRules) -> int:
    return settled(rules, IpPool(), IpDemand(rules.max_pods)).pods


class CniNode(NamedTuple):
    """One node as the CNI sees it. It is a value, so a large cluster has few distinct ones."""

    rules: PoolRules
    need: IpDemand
    pool: IpPool
    cordoned: bool = False
    refused: bool = False
    """A subnet denied it something, which it asks for again whenever the pools settle."""

    @property
    def pods_without_address(self) -> int:
        return self.unserved_by(self.pool)

    def unserved_by(self, pool: IpPool) -> int:
        unserved = self.need.pool_pods - pool.pods
        return max(unserved, 0) + max(self.need.branch_pods - pool.branch_pods, 0)

    @property
    def grows(self) -> bool:
        return self.in_ample_subnets().addresses > self.pool.addresses

    @property
    def subnets(self) -> set[str]:
        """All that it draws on, or may."""
        return {self.rules.subnet, *self.rules.new_eni_subnets, *holdings(self.pool)}

    def with_pool(self, pool: IpPool) -> "CniNode":
        return CniNode(self.rules, self.need, pool, self.cordoned)

    def in_ample_subnets(self) -> IpPool:
        return settled(self.rules, self.pool, self.need, self.cordoned)

    def step(self, supply: Supply) -> IpPool | None:
        return step(self.rules, self.pool, self.need, supply, self.cordoned)


@lru_cache(maxsize=16384)
def holdings(pool: IpPool) -> dict[str, Allocation]:
    return held_by(pool.enis)


def total_held(counts: Mapping[IpPool, int]) -> dict[str, Allocation]:
    """By subnet. A negative count stands for pools that are given up."""
    total: dict[str, Allocation] = {}
    for pool, count in counts.items():
        for name, held in holdings(pool).items():
            total[name] = total.get(name, Allocation()).plus(held, count)
    return total
