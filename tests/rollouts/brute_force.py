"""Visits every state of a Deployment's update on a tiny cluster.

It shares no code with bayplan and takes no shortcut: nodes are concrete, and Pending, starting and
terminating pods are all kept. Each function under "Steps" is one thing that one part of Kubernetes
may do next, and any of them may come first.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from tests.builders import HOST, ZONE


class Node(NamedTuple):
    zone: str
    cpu: int
    old_pods: int


class Spread(NamedTuple):
    key: str
    max_skew: int
    one_revision: bool


@dataclass(frozen=True)
class Case:
    nodes: tuple[Node, ...]
    surge: int = 0
    unavailable: int = 0
    recreate: bool = False
    spreads: tuple[Spread, ...] = ()
    apart_by: str | None = None
    """The key of a required anti-affinity to the workload's own pods."""
    new_cpu: int = 1
    """An old pod asks for 1."""

    @property
    def replicas(self) -> int:
        return sum(node.old_pods for node in self.nodes)

    def domain(self, key: str, index: int) -> str | int:
        return self.nodes[index].zone if key == ZONE else index


class Pods(NamedTuple):
    """What one node holds. Old pods pass through the first three, and new ones the last two."""

    old: int
    chosen: int = 0
    """Victims that are not yet marked. To all but their ReplicaSet they are ordinary old pods."""
    terminating: int = 0
    starting: int = 0
    ready: int = 0

    @property
    def new(self) -> int:
        return self.starting + self.ready

    @property
    def live(self) -> int:
        return self.old + self.chosen + self.new

    @property
    def serving(self) -> int:
        return self.old + self.chosen + self.ready


class State(NamedTuple):
    """The new set's pods that are on no node are Pending."""

    old_size: int
    new_size: int
    nodes: tuple[Pods, ...]

    def moved(self, index: int, source: str | None, target: str | None) -> "State":
        """With one pod on one node passed from one stage to another."""
        pods = self.nodes[index]
        changes = {
            stage: getattr(pods, stage) + step
            for stage, step in ((source, -1), (target, 1))
            if stage
        }
        nodes = (*self.nodes[:index], pods._replace(**changes), *self.nodes[index + 1 :])
        return State(self.old_size, self.new_size, nodes)


class Truth(NamedTuple):
    finishes: str
    worst: dict[str, int | None]
    """By the name of each of the reply's ranges. Final figures are of the runs that finish."""


def explore(case: Case) -> Truth:
    start = State(case.replicas, 0, tuple(Pods(node.old_pods) for node in case.nodes))
    seen, unvisited, endings = {start}, [start], []
    while unvisited:
        state = unvisited.pop()
        following = {after for step in _STEPS for after in step(case, state)}
        if not following:
            endings.append(state)
        unvisited += following - seen
        seen |= following
    return _truth(case, seen, endings)


def _truth(case: Case, states: set[State], endings: list[State]) -> Truth:
    finals = [[pods.ready for pods in each.nodes] for each in endings if _is_done(case, each)]
    held = (pods.live + pods.terminating for state in states for pods in state.nodes)
    worst = {
        "peak_pods_per_node": max(held),
        "fewest_serving": min(map(_serving, states)),
        "final_pods_per_node": max(map(max, finals), default=None),
    }
    for key in (ZONE, HOST):
        totals = (_by_domain(case, key, final).values() for final in finals)
        worst[f"final_skew[{key}]"] = max((max(t) - min(t) for t in totals), default=None)
    finishes = "always" if len(finals) == len(endings) else "sometimes" if finals else "never"
    return Truth(finishes, worst)


def _is_done(case: Case, state: State) -> bool:
    return state.old_size == 0 and sum(pods.ready for pods in state.nodes) == case.replicas


def _serving(state: State) -> int:
    return sum(pods.serving for pods in state.nodes)


def _by_domain(case: Case, key: str, counts: list[int]) -> Counter:
    totals: Counter = Counter()
    for index, count in enumerate(counts):
        totals[case.domain(key, index)] += count
    return totals


# Steps


def _resize(case: Case, state: State) -> Iterator[State]:
    """The Deployment controller."""
    resized = _recreated(case, state) if case.recreate else _rolled(case, state)
    if resized != state:
        yield resized


def _recreated(case: Case, state: State) -> State:
    old_remain = any(pods.old + pods.chosen + pods.terminating for pods in state.nodes)
    return state._replace(old_size=0, new_size=0 if old_remain else case.replicas)


def _rolled(case: Case, state: State) -> State:
    allowed = min(case.replicas, case.replicas + case.surge - state.old_size)
    if allowed > state.new_size:
        return state._replace(new_size=allowed)
    # The lag is one batch: the old set is left alone while it has more pods than its size.
    if sum(pods.old + pods.chosen for pods in state.nodes) > state.old_size:
        return state
    spare = max(0, _serving(state) - (case.replicas - case.unavailable))
    return state._replace(old_size=max(0, state.old_size - spare))


def _choose_victims(_: Case, state: State) -> Iterator[State]:
    """The old ReplicaSet ranks its pods once, by the live pods on their nodes. Ties are open."""
    candidates = [index for index, pods in enumerate(state.nodes) for _ in range(pods.old)]
    excess = len(candidates) - state.old_size
    if excess == 0:
        return
    top_ranks = sorted((state.nodes[index].live for index in candidates), reverse=True)[:excess]
    for victims in set(combinations(candidates, excess)):
        if sorted((state.nodes[index].live for index in victims), reverse=True) == top_ranks:
            after = state
            for index in victims:
                after = after.moved(index, "old", "chosen")
            yield after


def _mark_victim(_: Case, state: State) -> Iterator[State]:
    return _advance_one(state, "chosen", "terminating")


def _finish_terminating(_: Case, state: State) -> Iterator[State]:
    return _advance_one(state, "terminating", None)


def _become_ready(_: Case, state: State) -> Iterator[State]:
    return _advance_one(state, "starting", "ready")


def _advance_one(state: State, source: str, target: str | None) -> Iterator[State]:
    for index, pods in enumerate(state.nodes):
        if getattr(pods, source):
            yield state.moved(index, source, target)


def _place(case: Case, state: State) -> Iterator[State]:
    """The scheduler, which may pick any node that passes its filters."""
    if sum(pods.new for pods in state.nodes) == state.new_size:
        return
    for index in range(len(case.nodes)):
        if all(passes(case, state, index) for passes in (_has_room, _is_apart, _is_spread)):
            yield state.moved(index, None, "starting")


_STEPS = (_resize, _choose_victims, _mark_victim, _finish_terminating, _become_ready, _place)


# Filters. Terminating pods count for room and anti-affinity, and not for spread.


def _has_room(case: Case, state: State, index: int) -> bool:
    pods = state.nodes[index]
    wanted = pods.old + pods.chosen + pods.terminating + (pods.new + 1) * case.new_cpu
    return wanted <= case.nodes[index].cpu


def _is_apart(case: Case, state: State, index: int) -> bool:
    if case.apart_by is None:
        return True
    held = _by_domain(case, case.apart_by, [pods.live + pods.terminating for pods in state.nodes])
    return held[case.domain(case.apart_by, index)] == 0


def _is_spread(case: Case, state: State, index: int) -> bool:
    for rule in case.spreads:
        counts = [pods.new if rule.one_revision else pods.live for pods in state.nodes]
        totals = _by_domain(case, rule.key, counts)
        if totals[case.domain(rule.key, index)] + 1 - min(totals.values()) > rule.max_skew:
            return False
    return True
