"""A lower bound on the evictions that any plan needs to get as far as this one has."""

from collections.abc import Iterable
from typing import NamedTuple

from bayplan.remedies.rebalance.rules.limits import Overload
from bayplan.remedies.rebalance.rules.rule import Goal
from bayplan.simulation.state.pods import SimPod


class Start(NamedTuple):
    """An unmet goal before the first move."""

    goal: Goal
    gap: int
    distance: int
    pods: frozenset[SimPod]
    standing: str

    @classmethod
    def of(cls, goal: Goal) -> "Start":
        return cls(goal, goal.gap(), goal.distance(), frozenset(goal.pods()), goal.standing())


def lower_bound(starts: Iterable[Start]) -> int:
    """Each goal needs so many evictions among its own pods. Goals that share no pod add up."""
    needs = [(start.goal.evictions_since(start.gap, start.distance), start) for start in starts]
    largest_first = sorted((need for need in needs if need[0]), key=lambda need: -need[0])
    nodes_first = sorted(largest_first, key=lambda need: not isinstance(need[1].goal, Overload))
    return max(_sum_of_disjoint(largest_first), _sum_of_disjoint(nodes_first))


def _sum_of_disjoint(needs: list[tuple[int, Start]]) -> int:
    total, taken = 0, set[SimPod]()
    for evictions, start in needs:
        if start.pods.isdisjoint(taken):
            total += evictions
            taken |= start.pods
    return total
