"""aws-node on one node: ipamd's steps, taken until the pool suits the pods that are there."""

from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.simulation.cni import ipamd
from bayplan.simulation.cni.ipamd import AMPLE, Supply
from bayplan.simulation.cni.pool import Pool, PoolRules


class Need(NamedTuple):
    """How many of a node's pods need an address of each kind."""

    pool_pods: int = 0
    branch_pods: int = 0


def step(
    rules: PoolRules, pool: Pool, need: Need, supply: Supply, cordoned: bool = False
) -> Pool | None:
    """None if there is none to take. Pods come one at a time, and the pool settles between them."""
    if pool.pods > need.pool_pods:
        return ipamd.unassign(rules, pool, pool.pods - need.pool_pods)
    if pool.branch_pods > need.branch_pods:
        branches = [eni for eni in pool.enis if eni.role == "branch"][: need.branch_pods]
        return replace(pool, enis=(*(eni for eni in pool.enis if eni.role != "branch"), *branches))
    return _next(rules, pool, need, supply, cordoned)


def _next(rules: PoolRules, pool: Pool, need: Need, supply: Supply, cordoned: bool) -> Pool | None:
    if not pool.enis:
        return ipamd.launch(rules, supply)
    after = ipamd.add_trunk(rules, pool, supply)
    if after is None and not cordoned:
        after = ipamd.grow(rules, pool, supply)
    if after is None and pool.pods < need.pool_pods:
        after = ipamd.assign(rules, pool)
    if after is None and pool.branch_pods < need.branch_pods:
        after = ipamd.add_branch(rules, pool, supply)
    if after is None and pool.scattered and not ipamd.slots_wanted(rules, pool):
        after = ipamd.shrink(rules, pool) or (None if cordoned else ipamd.release_eni(rules, pool))
    return after


def ample(subnet: str) -> ipamd.Room:
    return AMPLE


@lru_cache(maxsize=16384)
def settled(rules: PoolRules, pool: Pool, need: Need, cordoned: bool = False) -> Pool:
    """Where the steps end if no subnet runs short."""
    while (after := step(rules, pool, need, ample, cordoned)) is not None:
        pool = after
    return pool


@lru_cache(maxsize=4096)
def most_pods_served(rules: PoolRules) -> int:
    return settled(rules, Pool(), Need(rules.max_pods)).pods
