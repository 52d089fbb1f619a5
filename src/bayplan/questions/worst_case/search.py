"""Closes the gap between sampled runs and proved bounds: greedily, then exhaustively."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from bayplan.questions.limits import Budget
from bayplan.questions.worst_case.bounds import Bounds, always_finishes, never_finishes
from bayplan.questions.worst_case.figures import Figure, Figures, Peak, RunResult, Skew
from bayplan.questions.worst_case.model import RolloutModel
from bayplan.questions.worst_case.state_space import RolloutStateSpace, SearchState, Transition

_MOST_KINDS_TARGETED = 3
_NODE_COUNTS_PER_STEP = 2
STUCK, FINISHED = "stuck", "finished"
SearchGoal = Figure | str
_FILL, _NEUTRAL, _STARVE = range(3)


class GreedyTarget(NamedTuple):
    fill: frozenset[int]
    starve: frozenset[int]
    clear: frozenset[int] = frozenset()
    """Starved nodes whose old pods are in the way all the same. All are of the searched nodes."""


class GreedyStrategy(NamedTuple):
    large_batches: bool
    when_blocked: tuple[str, ...]
    """What to try, in order, while the nodes to fill are closed."""


STRATEGIES = [
    GreedyStrategy(large, order)
    for order, large in product(
        (
            ("neutral", "choose", "stop", "starve"),
            ("choose", "stop", "neutral", "starve"),
            ("choose", "neutral", "starve", "stop"),
            ("neutral", "starve", "choose", "stop"),
        ),
        (True, False),
    )
]


class WorstCase:
    def __init__(self, model: RolloutModel, figures: Figures) -> None:
        self.model = model
        self._figures = figures
        self.can_get_stuck = not always_finishes(model)
        self.can_finish = not never_finishes(model)
        """Both stay true until it is proved otherwise."""
        self.searched_out = False
        self.scripts: dict[SearchGoal, list[Transition]] = {}
        self.tolerated: dict[Figure, float] = {}
        """For these, any run that passes the value will do, and none worse is sought."""
        self._reached: dict[SearchGoal, float] = {}

    @cached_property
    def _upper_bounds(self) -> Bounds:
        return Bounds(self.model)

    @cached_property
    def bounds(self) -> dict[Figure, float]:
        return self._upper_bounds.of_all(self._figures)

    @cached_property
    def space(self) -> RolloutStateSpace:
        return RolloutStateSpace(self.model, self._figures)

    def can_cross(self, peak: Peak, limit: float) -> bool:
        """Whether a node that starts within the limit can pass it."""
        model = self.model
        start = peak.others + (model.old + model.staying + model.gone_first) * peak.per_old
        return bool(((self._upper_bounds.peaks(peak) > limit) & (start.round(4) <= limit)).any())

    def search_worst(
        self, known: Sequence[RunResult], wanted: Sequence[Figure], budget: Budget
    ) -> None:
        """Leaves in `scripts` the ways to do worse than the runs that are `known`."""
        for ending in known:
            self._note(ending, wanted, None)
        if self.model.kind == "daemons":
            return
        goals: list[SearchGoal] = [*wanted, STUCK]
        if budget.left <= 0:
            self.searched_out |= self._any_open(wanted)
            return
        for goal in goals:
            self._force(goal, wanted, budget)
        # The search takes nodes for equal that differ in how full they are, so it leaves that out.
        searchable = [f for f in wanted if f not in (self._figures.memory, self._figures.cpu)]
        if self._any_open(searchable):
            self._search(searchable, budget)

    def _any_open(self, figures: Sequence[Figure]) -> bool:
        return self._is_open(STUCK) or self._is_open(FINISHED) or any(map(self._is_open, figures))

    def _is_open(self, goal: SearchGoal) -> bool:
        if isinstance(goal, str):
            return goal not in self._reached and (
                self.can_get_stuck if goal == STUCK else self.can_finish
            )
        has_value = isinstance(goal, Peak) or self.can_finish
        reached = self._reached.get(goal, -1)
        return (
            has_value
            and reached < self.bounds[goal]
            and reached <= self.tolerated.get(goal, reached)
        )

    def _note(
        self, ending: RunResult, figures: Sequence[Figure], moves: list[Transition] | None
    ) -> None:
        values: dict[SearchGoal, float | None] = {figure: figure.of(ending) for figure in figures}
        values[STUCK if ending.final is None else FINISHED] = 1
        for goal, value in values.items():
            if value is not None and value > self._reached.get(goal, -1):
                self._reached[goal] = value
                if moves is not None:
                    self.scripts[goal] = moves

    def _force(self, goal: SearchGoal, wanted: Sequence[Figure], budget: Budget) -> None:
        if not self._is_open(goal):
            return
        for strategy, target in product(STRATEGIES, self._targets(goal)):
            found = greedy_run(self.space, target, strategy, budget)
            if found is not None:
                self._note(self._ending(found[0], budget), wanted, found[1])
            if found is None or not self._is_open(goal):
                return

    def _search(self, figures: Sequence[Figure], budget: Budget) -> None:
        search = ExhaustiveSearch(self.space, budget)
        for state, moves in search.ends():
            self._note(self._ending(state, budget), figures, moves)
            if not self._any_open(figures):
                return
        self.searched_out = not search.is_complete
        if search.is_complete:
            self.can_get_stuck, self.can_finish = STUCK in self._reached, FINISHED in self._reached
            for figure in filter(self._reached.__contains__, figures):
                self.bounds[figure] = min(self.bounds[figure], self._reached[figure])

    def _ending(self, state: SearchState, budget: Budget) -> RunResult:
        """Charged by its size: with many pods, measuring an end outweighs the moves to it."""
        ending = self.space.ending(state)
        budget.spend(len(ending.crowds) // _NODE_COUNTS_PER_STEP)
        return ending

    def _targets(self, goal: SearchGoal) -> list[GreedyTarget]:
        rows = self.space.rows
        least, most_more, _ = self._upper_bounds.ends
        if isinstance(goal, Skew):
            return self._pairs(goal.codes[rows].tolist(), (least + most_more)[rows].tolist())
        if isinstance(goal, str):
            groupings = [rule.codes for rule in self.model.spreads] or [np.arange(len(least))]
            room = most_more[rows].tolist()
            return [
                target for codes in groupings for target in self._pairs(codes[rows].tolist(), room)
            ]
        reach = self._upper_bounds.peaks(goal) if isinstance(goal, Peak) else least + most_more
        by_kind = {self.space.kinds[n]: n for n in np.argsort(reach[rows], kind="stable").tolist()}
        best = sorted(by_kind.values(), key=lambda node: -reach[rows[node]])[:_MOST_KINDS_TARGETED]
        return [GreedyTarget(frozenset([n]), siblings := self._siblings(n), siblings) for n in best]

    def _siblings(self, node: int) -> frozenset[int]:
        """The other nodes of its spread domains, which would use up the domain's allowance."""
        rows = self.space.rows
        same = np.zeros(len(rows), np.bool_)
        for rule in self.model.spreads:
            same |= rule.codes[rows] == rule.codes[rows[node]]
        return frozenset(np.flatnonzero(same).tolist()) - {node}

    def _pairs(self, codes: list[int], room: list[int]) -> list[GreedyTarget]:
        """The roomiest domains to fill, each with the domains that are easiest to starve."""
        members: dict[int, list[int]] = {}
        for node, code in enumerate(codes):
            if code >= 0:
                members.setdefault(code, []).append(node)
        old = self.space.start.old

        def distinct(order: Callable[[list[int]], tuple[int, int]]) -> Iterator[list[int]]:
            seen: Counter[tuple[int, ...]] = Counter()
            for nodes in sorted(members.values(), key=order):
                kind = tuple(sorted(self.space.kinds[node] for node in nodes))
                seen[kind] += 1
                # A second of a kind is kept for when the first is the one being filled.
                if seen[kind] <= 2 and len(seen) <= _MOST_KINDS_TARGETED:
                    yield nodes

        def total(values: Sequence[int], nodes: list[int]) -> int:
            return sum(values[node] for node in nodes)

        highs = list(distinct(lambda nodes: (-total(room, nodes), total(old, nodes))))
        lows = list(distinct(lambda nodes: (-total(old, nodes), total(room, nodes))))
        return [GreedyTarget(frozenset(a), frozenset(b)) for a in highs for b in lows if a is not b]


def greedy_run(
    space: RolloutStateSpace, target: GreedyTarget, strategy: GreedyStrategy, budget: Budget
) -> tuple[SearchState, list[Transition]] | None:
    """Fills the target's nodes and starves the others. None if the budget runs out first."""
    roles = [
        _FILL if node in target.fill else _STARVE if node in target.starve else _NEUTRAL
        for node in range(len(space.rows))
    ]
    keeps = [_FILL if node in target.clear else role for node, role in enumerate(roles)]
    state = space.start
    moves: list[Transition] = []
    while budget.spend(space.cost):
        move = next(_in_order(space, state, roles, keeps, strategy), None)
        if move is None:
            return state, moves
        state = space.after(state, move)
        moves.append(move)
    return None


class ExhaustiveSearch:
    """Visits every reachable state, up to swapping interchangeable nodes."""

    def __init__(self, space: RolloutStateSpace, budget: Budget) -> None:
        self._space = space
        self._budget = budget
        self.is_complete = False

    def ends(self) -> Iterator[tuple[SearchState, list[Transition]]]:
        """Each state with no move left, and a way to it. Depth first, so some come early."""
        space = self._space
        seen = {space.key(space.start)}
        path: list[Transition] = []
        stack = [(space.start, space.moves(space.start))]
        if next(space.moves(space.start), None) is None:
            yield space.start, []
        while stack:
            state, moves = stack[-1]
            move = next(moves, None)
            if move is None:
                stack.pop()
                del path[-1:]
                continue
            if not self._budget.spend(space.cost):
                return
            after = space.after(state, move)
            if (key := space.key(after)) in seen:
                continue
            seen.add(key)
            onward = space.moves(after)
            if (first := next(onward, None)) is None:
                yield after, [*path, move]
            else:
                path.append(move)
                stack.append((after, chain([first], onward)))
        self.is_complete = True


def _in_order(
    space: RolloutStateSpace,
    state: SearchState,
    roles: list[int],
    keeps: list[int],
    strategy: GreedyStrategy,
) -> Iterator[Transition]:
    """`roles` orders the nodes for new pods, and `keeps` for losing old ones."""
    open_nodes = space.open_nodes(state)

    def place(role: int) -> Iterator[Transition]:
        nodes = (node for node in open_nodes if roles[node] == role)
        if (node := min(nodes, key=state.new.__getitem__, default=None)) is not None:
            yield Transition("place", (node,))

    def stop(most: int) -> Iterator[Transition]:
        nodes = (node for node, count in enumerate(state.chosen) if count and keeps[node] <= most)
        if (node := min(nodes, key=keeps.__getitem__, default=None)) is not None:
            yield Transition("stop", (node,))

    yield from place(_FILL)
    yield from stop(_FILL)
    for option in strategy.when_blocked:
        if option == "choose":
            yield from _choose(space, state, keeps, strategy.large_batches)
        elif option == "stop":
            yield from stop(_STARVE)
        else:
            yield from place(_NEUTRAL if option == "neutral" else _STARVE)


def _choose(
    space: RolloutStateSpace, state: SearchState, roles: list[int], large: bool
) -> Iterator[Transition]:
    """Old pods leave the nodes to fill first. On the starved ones they keep the count up."""
    sizes = space.batch_sizes(state)
    if not sizes:
        return
    certain, tied, more = space.victims(state, sizes[-1 if large else 0])
    # With no new pods to come, it is the other way round: a node is filled by keeping its own.
    order = sorted(tied, key=roles.__getitem__, reverse=not space.model.wanted_new)
    pods = Counter({node: state.old[node] for node in order}).elements()
    yield Transition(
        "choose", (*certain, *(node for node, _ in zip(pods, range(more), strict=False)))
    )
