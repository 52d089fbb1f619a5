"""Numbers of nodes below which the pods cannot fit, by arithmetic alone.

The pods that only some pools can take need room in those pools, whatever else runs there. Pools
that share no such pods add up.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayplan.model.quantity import CPU, MEMORY
from bayplan.questions.capacity.fits import Demand, Fits
from bayplan.questions.capacity.goal import Goal
from bayplan.questions.capacity.pools import Pool
from bayplan.simulation.arrays import Floats, Mask

# A sum that is whole but for rounding must not cost a node.
_SLACK = 1 - 1e-12


class LowerBound(NamedTuple):
    total: int
    by_pool: list[int]


class Arithmetic:
    def __init__(self, fits: Fits, pools: Sequence[Pool], goal: Goal, *, may_grow: bool) -> None:
        self._fits, self._pools, self._goal, self._may_grow = fits, pools, goal, may_grow

    def bound(self, excused: Mapping[str, int], after_loss: Mapping[str, int]) -> LowerBound:
        """`excused` and `after_loss` are the pods, by owner, that need not be placed."""
        now, later = self._less(excused), self._less(after_loss)
        singles = [frozenset([index]) for index in range(len(self._pools))]
        everything = frozenset(range(len(self._pools)))
        sets = dict.fromkeys((*singles, *(each.pools for each in now), everything))
        bounds: dict[frozenset[int], int] = {}
        for pools in sorted(sets, key=len):
            own = max(self._holding(pools, now, self._goal.use), self._surviving(pools, later))
            floors = sum(self._pools[index].floor for index in pools)
            bounds[pools] = max(own, floors, _of_disjoint_parts(pools, bounds))
        return LowerBound(bounds[everything], [bounds[each] for each in singles])

    def _less(self, excused: Mapping[str, int]) -> list[Demand]:
        """Which of an owner's pods are excused is not known, so any kind may lose them all."""
        demands = [each for each in self._fits.demands if each.pools]
        hopeless: Counter[str] = Counter()
        for each in self._fits.demands:
            hopeless[each.owner] += 0 if each.pools else each.pods
        left = ((d, d.pods - max(excused.get(d.owner, 0) - hopeless[d.owner], 0)) for d in demands)
        return [each._replace(pods=count) for each, count in left if count > 0]

    def _among(self, pools: frozenset[int]) -> Mask:
        return np.isin(self._fits.pool_of, list(pools)) & (self._may_grow | ~self._fits.is_new)

    def _surviving(self, pools: frozenset[int], demands: list[Demand]) -> int:
        """The fullest of Z domains has a Zth of the nodes or more: to keep 4, 3 zones need 6."""
        if self._goal.survive is None or not (needed := self._holding(pools, demands, None)):
            return 0
        rows = np.flatnonzero(self._among(pools)).tolist()
        nodes = [self._fits.nodes[row] for row in rows]
        # In a spread placement group each new node brings a rack of its own.
        if any(n.planned and n.placement and n.placement.rack == n.name for n in nodes):
            return needed + (self._goal.survive == "rack" or len({n.zone for n in nodes}) > 1)
        domains = len(set(map(self._goal.domain_of, nodes)))
        return needed + -(-needed // (domains - 1)) if domains > 1 else needed

    def _holding(self, pools: frozenset[int], demands: list[Demand], use: float | None) -> int:
        confined, among = [each for each in demands if each.pools <= pools], self._among(pools)
        if not confined or not among.any():
            return 0
        bounds = [-(-each.pods // each.per_node) for each in confined]
        for name in {name for each in confined for name in each.requests}:
            bounds += self._by_resource(name, confined, among, use)
        return max(bounds)

    def _by_resource(
        self, name: str, demands: list[Demand], among: Mask, use: float | None
    ) -> Iterator[int]:
        allocatable, taken = self._fits.allocatable[name][among], self._fits.taken[name][among]
        is_new = self._fits.is_new[among]
        by_size: Counter[int] = Counter()
        for each in demands:
            by_size[each.requests.get(name, 0)] += each.pods
        share = use if use is not None and name in (CPU, MEMORY) else 1
        total = sum(size * count for size, count in by_size.items())
        yield _fewest(allocatable * float(share) - taken, is_new, total)
        # Sizes round: a node with 7 free holds two pods of 3 or more, not two and a third.
        free, as_large = np.maximum(allocatable - taken, 0), 0
        for size in sorted(filter(None, by_size), reverse=True):
            as_large += by_size[size]
            yield _fewest((free // size).astype(float), is_new, as_large)


def _fewest(holds: Floats, is_new: Mask, total: int) -> int:
    """Each present node can be had once, and a new one any number of times."""
    best_new = float(holds[is_new].max(initial=0))
    better = np.sort(holds[~is_new & (holds > best_new)])[::-1].cumsum()
    wanted = total * _SLACK
    if wanted <= 0:
        return 0
    if len(better) and better[-1] >= wanted:
        return int(np.searchsorted(better, wanted)) + 1
    left = wanted - (better[-1] if len(better) else 0)
    return len(better) + (int(np.ceil(left / best_new)) if best_new else 0)


def _of_disjoint_parts(pools: frozenset[int], bounds: Mapping[frozenset[int], int]) -> int:
    parts = [part for part in bounds if part < pools]
    totals = []
    for order in (parts, sorted(parts, key=lambda part: -bounds[part])):
        used: set[int] = set()
        totals.append(0)
        for part in order:
            if used.isdisjoint(part):
                used |= part
                totals[-1] += bounds[part]
    return max(totals)
