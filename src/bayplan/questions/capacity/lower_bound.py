"""A lower bound on the number of nodes, computed without placing any pod.

Pods that only some groups can take need room in those groups, whatever else runs there. The bounds
of groups that share no such pods add up.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayplan.model.names import HOSTNAME
from bayplan.model.nodes import Node
from bayplan.model.quantity import CPU, MEMORY, PODS
from bayplan.questions.capacity.filling import room_for_replicas, self_anti_affinity_keys
from bayplan.questions.capacity.resizing import (
    PodClass,
    ResizableCluster,
    ResizableGroup,
    SizingGoal,
)
from bayplan.simulation.arrays import Floats, Ints, Mask
from bayplan.simulation.autoscaling.node_groups import one_of_each
from bayplan.simulation.scheduler.cycle import Cycle
from bayplan.simulation.scheduler.plugins.node_resources_fit import ResourceFitCheck

# A sum that is whole but for rounding must not cost a node.
_SLACK = 1 - 1e-12


class PodDemand(NamedTuple):
    owner: str
    pods: int
    requests: dict[str, int]
    """One pod's requests, including its pod slot."""
    groups: frozenset[int]
    """The indexes of the groups with a node that can take it."""
    per_node: int
    """The most that any one node takes."""
    one_to_a_node: bool
    """By anti-affinity, whatever the node's size."""


class MinimumNodes(NamedTuple):
    total: int
    by_group: list[int]


class GroupFeasibility:
    """Which groups can take each class of pod, with only DaemonSet pods placed.

    Arrays cover the members of every group, followed by one node of each template.
    """

    def __init__(self, resizable: ResizableCluster, groups: list[ResizableGroup]) -> None:
        state = resizable.state
        members = [state.nodes.row_of[node.name] for group in groups for node in group.members]
        position = {group.name: index for index, group in enumerate(groups)}
        with resizable.simulator.node_groups.preview(
            one_of_each(p.node_group for p in groups)
        ) as new:
            resizable.simulator.start_daemons()
            self._rows = np.array([*members, *new], np.int64)
            self.nodes: list[Node] = [state.nodes[row] for row in (*members, *new)]
            self.group_of = np.array([position[node.group or ""] for node in self.nodes], np.int64)
            self.is_new = self._rows >= new.start
            cycles = (
                (k, resizable.simulator.scheduler.cycle(k.probe)) for k in resizable.pod_classes()
            )
            self.demands = [self._demand(kind, cycle) for kind, cycle in cycles]
            names = {CPU, MEMORY, *(name for each in self.demands for name in each.requests)}
            self.allocatable: dict[str, Ints] = {
                name: state.nodes.allocatable(name)[self._rows] for name in names
            }
            self.taken: dict[str, Ints] = {n: state.requested(n)[self._rows] for n in names}

    def _demand(self, kind: PodClass, cycle: Cycle) -> PodDemand:
        room, keys = room_for_replicas(cycle)[self._rows], self_anti_affinity_keys(cycle)
        counted = (
            each
            for check in cycle.checks
            if isinstance(check, ResourceFitCheck)
            for each in check.demands
        )
        requests = {PODS: 1} | {each.resource: each.request for each in counted}
        groups = frozenset(np.unique(self.group_of[room > 0]).tolist())
        per_node = int(room.max(initial=0))
        return PodDemand(kind.owner, kind.pods, requests, groups, per_node, HOSTNAME in keys)


class NodeLowerBound:
    def __init__(
        self,
        feasibility: GroupFeasibility,
        groups: Sequence[ResizableGroup],
        goal: SizingGoal,
        *,
        may_grow: bool,
    ) -> None:
        self._feasibility, self._groups = feasibility, groups
        self._goal, self._may_grow = goal, may_grow

    def bound(self, excused: Mapping[str, int], after_loss: Mapping[str, int]) -> MinimumNodes:
        """`excused` and `after_loss` are the pods, by owner, that need not be placed."""
        now, later = self._less(excused), self._less(after_loss)
        singles = [frozenset([index]) for index in range(len(self._groups))]
        everything = frozenset(range(len(self._groups)))
        sets = dict.fromkeys((*singles, *(each.groups for each in now), everything))
        bounds: dict[frozenset[int], int] = {}
        for groups in sorted(sets, key=len):
            own = max(self._holding(groups, now, self._goal.use), self._surviving(groups, later))
            floors = sum(self._groups[index].floor for index in groups)
            bounds[groups] = max(own, floors, _of_disjoint_parts(groups, bounds))
        return MinimumNodes(bounds[everything], [bounds[each] for each in singles])

    def _less(self, excused: Mapping[str, int]) -> list[PodDemand]:
        """Which of an owner's pods are excused is not known, so any kind may lose them all."""
        demands = [each for each in self._feasibility.demands if each.groups]
        unplaceable: Counter[str] = Counter()
        for each in self._feasibility.demands:
            unplaceable[each.owner] += 0 if each.groups else each.pods
        left = (
            (d, d.pods - max(excused.get(d.owner, 0) - unplaceable[d.owner], 0)) for d in demands
        )
        return [each._replace(pods=count) for each, count in left if count > 0]

    def _among(self, groups: frozenset[int]) -> Mask:
        return np.isin(self._feasibility.group_of, list(groups)) & (
            self._may_grow | ~self._feasibility.is_new
        )

    def _surviving(self, groups: frozenset[int], demands: list[PodDemand]) -> int:
        """The fullest of Z domains has a Zth of the nodes or more: to keep 4, 3 zones need 6."""
        if self._goal.survive is None or not (needed := self._holding(groups, demands, None)):
            return 0
        rows = np.flatnonzero(self._among(groups)).tolist()
        nodes = [self._feasibility.nodes[row] for row in rows]
        # In a spread placement group each new node brings a rack of its own.
        if any(n.planned and n.placement and n.placement.rack == n.name for n in nodes):
            return needed + (self._goal.survive == "rack" or len({n.zone for n in nodes}) > 1)
        domains = len(set(map(self._goal.domain_of, nodes)))
        return needed + -(-needed // (domains - 1)) if domains > 1 else needed

    def _holding(self, groups: frozenset[int], demands: list[PodDemand], use: float | None) -> int:
        confined, among = [each for each in demands if each.groups <= groups], self._among(groups)
        if not confined or not among.any():
            return 0
        bounds = [-(-each.pods // each.per_node) for each in confined]
        for name in {name for each in confined for name in each.requests}:
            bounds += self._by_resource(name, confined, among, use)
        return max(bounds)

    def _by_resource(
        self, name: str, demands: list[PodDemand], among: Mask, use: float | None
    ) -> Iterator[int]:
        allocatable = self._feasibility.allocatable[name][among]
        taken = self._feasibility.taken[name][among]
        is_new = self._feasibility.is_new[among]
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
    """The fewest nodes that hold `total`. Existing nodes count once, new ones repeat."""
    best_new = float(holds[is_new].max(initial=0))
    better = np.sort(holds[~is_new & (holds > best_new)])[::-1].cumsum()
    wanted = total * _SLACK
    if wanted <= 0:
        return 0
    if len(better) and better[-1] >= wanted:
        return int(np.searchsorted(better, wanted)) + 1
    left = wanted - (better[-1] if len(better) else 0)
    return len(better) + (int(np.ceil(left / best_new)) if best_new else 0)


def _of_disjoint_parts(groups: frozenset[int], bounds: Mapping[frozenset[int], int]) -> int:
    parts = [part for part in bounds if part < groups]
    totals = []
    for order in (parts, sorted(parts, key=lambda part: -bounds[part])):
        used: set[int] = set()
        totals.append(0)
        for part in order:
            if used.isdisjoint(part):
                used |= part
                totals[-1] += bounds[part]
    return max(totals)
