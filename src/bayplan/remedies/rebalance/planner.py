"""Chooses the evictions: greedily, goal by goal, and for small plans by searching other orders.

What is tried depends only on the placement, so a plan's last pass, which finds nothing, is what a
second run on the result would do.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayplan.model.quantity import MEMORY
from bayplan.questions.context import Progress, no_progress
from bayplan.questions.limits import Budget
from bayplan.remedies.rebalance.eviction import EvictionChecker, PlannedEviction
from bayplan.remedies.rebalance.exclusions import EvictionExclusions
from bayplan.remedies.rebalance.goals import (
    BalanceGoal,
    BalanceRule,
    OverloadedNodeGoal,
    RuleStrength,
)
from bayplan.remedies.rebalance.rule_index import RuleIndex
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import SimPod

_REJECTIONS_PER_PASS = 3_000
_MIN_REJECTIONS_PER_GOAL = 4
_STRENGTH_ORDER: dict[RuleStrength, int] = {"hard": 0, "asked": 1, "preferred": 2}

_MAX_SEARCHED_MOVES = 12
_MAX_SEARCHED_GOALS = 16
_SEARCH_STEPS = 600


class EvictionPlanner:
    def __init__(
        self, simulator: Simulator, rules: RuleIndex, exclusions: EvictionExclusions
    ) -> None:
        self.state = simulator.state
        self.rules, self.exclusions = rules, exclusions
        self.checker = EvictionChecker(simulator, rules)
        self.steps: list[PlannedEviction] = []
        """Those taken so far. Rewinding the journal takes them back."""
        self._moved: dict[SimPod, None] = {}
        self._unmet_at_start: set[BalanceRule] = {goal for goal in rules.goals if goal.gap()}
        self._peers = cache(rules.peers_of)

    def unmet(self) -> list[BalanceGoal]:
        """Only a preference that gives way can join those that were unmet at the start."""
        suspects = self._unmet_at_start.union(*(step.overrides for step in self.steps))
        return [goal for goal in self.rules.goals if goal in suspects and goal.gap()]

    def rejection_limit(self, unmet: list[BalanceGoal]) -> int:
        """How many pods may be rejected for one goal before the pass moves on to the next."""
        return max(_REJECTIONS_PER_PASS // max(len(unmet), 1), _MIN_REJECTIONS_PER_GOAL)

    def take(self, step: PlannedEviction) -> None:
        """Applies the eviction. The pod stands in for its replacement, as only the name differs."""
        state = self.state
        state.unplace(step.pod)
        state.place([step.pod], [step.target], bind=False)
        state.addresses()
        state.journal.extend(self.steps, [step])
        state.journal.put(self._moved, step.pod, None)

    def run(self, progress: Progress) -> None:
        taken = -1
        while taken < len(self.steps):
            taken = len(self.steps)
            self._pass(progress)

    def _pass(self, progress: Progress) -> None:
        """Room may be scarce, so of the overloaded nodes the fullest always has the next move."""
        unmet = self.unmet()
        rejection_limit, refused = self.rejection_limit(unmet), [set[Hashable]() for _ in unmet]
        queue = sorted((_goal_order(goal), index) for index, goal in enumerate(unmet))
        while queue:
            progress("rebalance", len(unmet) - len(queue), len(unmet))
            _, index = heappop(queue)
            goal = unmet[index]
            if goal.gap() and (step := self._next_step(goal, refused[index], rejection_limit)):
                self.take(step)
                heappush(queue, (_goal_order(goal), index))

    def _next_step(
        self, goal: BalanceGoal, refused: set[Hashable], rejection_limit: int
    ) -> PlannedEviction | None:
        untried = (pod for pod in self.candidates(goal) if _equivalence_key(pod) not in refused)
        for pod in islice(untried, rejection_limit - len(refused)):
            if isinstance(step := self.checker.step(pod, goal), PlannedEviction):
                return step
            refused.add(_equivalence_key(pod))
        return None

    def candidates(self, goal: BalanceGoal) -> Iterator[SimPod]:
        """The pods to try, the most promising first, and one of each set of equivalent pods."""
        seen: set[Hashable] = set()
        pods_on: defaultdict[int, list[SimPod]] = defaultdict(list)
        for pod in goal.pods():
            pods_on[pod.row].append(pod)
        for row in self._rows_by_priority(goal):
            movable = [
                p for p in pods_on[row] if not p.terminating and not self.exclusions.reason(p)
            ]
            for pod in goal.worth_trying(sorted(movable, key=self._eviction_order)):
                if _equivalence_key(pod) not in seen:
                    seen.add(_equivalence_key(pod))
                    yield pod

    def relevant_pods(self, goal: BalanceGoal) -> list[SimPod]:
        """Every pod whose eviction could help, even if it is excluded."""
        level = goal.eviction_priority().level
        return [pod for pod in goal.pods() if level[pod.row] and not pod.terminating]

    def _rows_by_priority(self, goal: BalanceGoal) -> list[int]:
        """Nodes that other goals would also relieve come first, so that one move serves several."""
        level, pressure = goal.eviction_priority()
        rows = np.flatnonzero(level)
        if len(rows) < 2:
            return list(rows.tolist())
        shared = self.rules.overloaded()
        for peer in self._peers(goal):
            if peer.gap():
                shared += peer.eviction_priority().level
        order = np.lexsort((-pressure[rows], -shared[rows], -level[rows]))
        return list(rows[order].tolist())

    def _eviction_order(self, pod: SimPod) -> tuple[bool, int, int, str, bool, int, str]:
        is_alone = self.exclusions.controller_of(pod).wanted == 1
        of_workload = (is_alone, pod.admitted.priority, pod.admitted.load.get(MEMORY, 0))
        return *of_workload, pod.workload or "", pod in self._moved, pod.deletion_cost, pod.name


class InitialImbalance(NamedTuple):
    """An unmet goal before the first move."""

    goal: BalanceGoal
    gap: int
    distance: int
    pods: frozenset[SimPod]
    description: str

    @classmethod
    def of(cls, goal: BalanceGoal) -> "InitialImbalance":
        return cls(goal, goal.gap(), goal.distance(), frozenset(goal.pods()), goal.describe())


def lower_bound(initial: Iterable[InitialImbalance]) -> int:
    """The fewest evictions that any plan needs to get as far as this one has.

    Each goal needs some among its own pods, and the needs of goals that share no pod add up.
    """
    needs = [(start.goal.evictions_since(start.gap, start.distance), start) for start in initial]
    largest_first = sorted((need for need in needs if need[0]), key=lambda need: -need[0])
    nodes_first = sorted(
        largest_first, key=lambda need: not isinstance(need[1].goal, OverloadedNodeGoal)
    )
    return max(_sum_of_disjoint(largest_first), _sum_of_disjoint(nodes_first))


class _PlanRank(NamedTuple):
    """Lower is better."""

    unmet_hard_rules: int
    fullest_overload: float
    unmet: int
    evictions_lacking: int
    evictions_made: int


def best_plan(
    planner: EvictionPlanner, initial: list[InitialImbalance], mark: int
) -> list[PlannedEviction]:
    """Improves on the plan made since the journal's `mark`, and rewinds the planner to there."""
    search = _OrderSearch(planner, initial)
    is_small = len(planner.steps) <= _MAX_SEARCHED_MOVES and len(initial) <= _MAX_SEARCHED_GOALS
    planner.state.journal.rewind(mark)
    if search.best and is_small:
        search.explore()
    return search.best


class _OrderSearch:
    def __init__(self, planner: EvictionPlanner, initial: list[InitialImbalance]) -> None:
        self._planner, self._initial = planner, initial
        self._budget = Budget(_SEARCH_STEPS)
        self._reached: dict[Hashable, int] = {}
        self._keep()

    def _keep(self) -> None:
        self.best, self._rank = list(self._planner.steps), self._rank_now()
        self._is_perfect = not self._rank.unmet and len(self.best) == lower_bound(self._initial)

    def _rank_now(self) -> _PlanRank:
        unmet = self._planner.unmet()
        return _PlanRank(
            sum(goal.strength == "hard" for goal in unmet),
            max((goal.fullness() for goal in unmet), default=0),
            len(unmet),
            sum(goal.distance() for goal in unmet),
            len(self._planner.steps),
        )

    def explore(self) -> None:
        planner = self._planner
        if self._is_perfect or not self._is_promising():
            return
        is_end = True
        for step in self._steps():
            is_end = False
            with planner.state.journal.trial():
                planner.take(step)
                self.explore()
            if self._is_perfect:
                return
        if is_end and self._budget.spend(1):
            self._keep_if_better()

    def _keep_if_better(self) -> None:
        """Only a placement with no move left can end a plan."""
        planner, count = self._planner, len(self._planner.steps)
        if self._rank_now() < self._rank:
            with planner.state.journal.trial():
                planner.run(no_progress)
                if len(planner.steps) == count:
                    self._keep()

    def _is_promising(self) -> bool:
        steps = self._planner.steps
        changes = Counter[Hashable]()
        for step in steps:
            changes[step.pod.admitted, step.pod.claims, step.source] -= 1
            changes[step.pod.admitted, step.pod.claims, step.target] += 1
        placement = frozenset(change for change in changes.items() if change[1])
        if self._reached.get(placement, _MAX_SEARCHED_MOVES + 1) <= len(steps):
            return False
        self._reached[placement] = len(steps)
        at_least = len(steps) + max(start.goal.distance() for start in self._initial)
        return bool(self._rank.unmet) or at_least < len(self.best)

    def _steps(self) -> Iterator[PlannedEviction]:
        planner, taken = self._planner, set[Hashable]()
        for goal in planner.unmet():
            for pod in list(planner.candidates(goal)):
                if _equivalence_key(pod) in taken:
                    continue
                if not self._budget.spend(1):
                    return
                if isinstance(step := planner.checker.step(pod, goal), PlannedEviction):
                    taken.add(_equivalence_key(pod))
                    yield step


def _goal_order(goal: BalanceGoal) -> tuple[int, bool, float]:
    """Hard rules first, since a move for one may cost a preference. Shares relieve nodes too."""
    return _STRENGTH_ORDER[goal.strength], goal.fullness() > 0, -goal.fullness()


def _equivalence_key(pod: SimPod) -> Hashable:
    """Evicting pods with the same key has the same result."""
    return pod.admitted, pod.row, pod.claims, pod.workload


def _sum_of_disjoint(needs: list[tuple[int, InitialImbalance]]) -> int:
    total, taken = 0, set[SimPod]()
    for evictions, start in needs:
        if start.pods.isdisjoint(taken):
            total += evictions
            taken |= start.pods
    return total
