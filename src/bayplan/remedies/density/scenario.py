"""Simulates a workload under one way of limiting pods per node: install, update and scale-out."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, partial
from hashlib import blake2s
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bayplan.inputs.infrastructure.slots import with_slots
from bayplan.inputs.specs import SlotRule
from bayplan.model.cluster import Cluster
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import HOSTNAME
from bayplan.model.nodes import Node
from bayplan.model.pods import PodTemplate, SpreadConstraint
from bayplan.model.quantity import CPU, MEMORY
from bayplan.model.replies.density import Cure, CureName, Holds, Strategy
from bayplan.model.replies.rollout import Range, RolloutFigures
from bayplan.model.workloads import IntOrPercent, UpdateStrategy, Workload
from bayplan.questions.capacity.filling import fill, placed_by_row
from bayplan.questions.limits import Budget, Limits
from bayplan.questions.pending.reason import why_short
from bayplan.questions.rollout import scenarios
from bayplan.questions.rollout.sampler import RolloutSampler
from bayplan.simulation.chooser import SeededChooser, run_seed
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.scheduler.plugins.volume_binding import VolumeBindingCheck
from bayplan.simulation.simulator import Simulator

SEARCH_STEPS = 20_000

_ONE_IN_MILLIS = 1000


class NodeRoom(NamedTuple):
    """A node that the workload may use."""

    node: Node
    others: dict[str, int]
    """What other pods request there."""
    under_limit: int
    """How many of the workload's pods fit beside those without passing a limit."""
    schedulable: int
    """How many the scheduler would place there, given the pods already on the node."""


class WorkloadRoom(NamedTuple):
    """What the nodes have left for one workload under the limits, beside the other pods."""

    rooms: list[NodeRoom]
    requests: dict[str, int]
    """The requests of one pod."""
    others_stay: bool
    """The other pods are daemons, or the input shows them on their nodes."""


def limit_shares(limits: Limits) -> dict[str, float]:
    by_resource = {MEMORY: limits.memory, CPU: limits.cpu}
    return {name: share for name, share in by_resource.items() if share is not None}


def capacity_of(node: Node, resource: str) -> int:
    return node.capacity.get(resource) or node.allocatable.get(resource, 0)


def allowed_on(node: Node, resource: str, share: float) -> int:
    """In decimal, since 0.9 of 100Gi must hold 9 pods of 10Gi."""
    return int(capacity_of(node, resource) * Fraction(str(round(share, 9))))


def room_for(simulator: Simulator, controller: Controller, limits: Limits) -> WorkloadRoom | None:
    """None if the scheduler never sees its pods."""
    state = simulator.state
    with state.journal.trial():
        state.remove_all([pod for pod in controller.created if pod.exists])
        cycle = controller.next_cycle()
        if cycle is None:
            return None
        usable = cycle.eligible(ignoring=(VolumeBindingCheck,))
        requests, room = cycle.incoming.admitted.requests, cycle.room()
        # Another scenario launches other nodes, so only the cluster's own can be compared.
        rows = np.flatnonzero(usable[: len(simulator.cluster.nodes)]).tolist()
        rooms = []
        for row in rows:
            node = state.nodes[row]
            others = {name: state.requested(name).item(row) for name in (CPU, MEMORY)}
            under = _under_limit(node, others, requests, limits)
            rooms.append(NodeRoom(node, others, under, room.item(row)))
        stay = all(p.observed or p.only_node for row in rows for p in state.pods_on[row])
    return WorkloadRoom(rooms, requests, stay)


class ScenarioOptions(NamedTuple):
    """The same for every scenario of a comparison."""

    workload: str
    limits: Limits
    seed: int
    runs: int


class Scenario:
    def __init__(
        self, cluster: Cluster, options: ScenarioOptions, *, as_given: bool = False
    ) -> None:
        """Measures an update after the change is in place, or with `as_given` the input's own."""
        self.cluster, self.options = cluster, options
        self.simulator = Simulator(cluster, SeededChooser(options.seed))
        self.controller = next(c for c in self.simulator.controllers if c.id == options.workload)
        self.first: RolloutFigures | None = None
        """The update from the pods that the input shows."""
        for paused_at in self.simulator.changes():
            if paused_at is self.controller:
                self.first = self._update(pending=True)
        self.figures = self.first if as_given or not self.is_installed else None
        if self.figures is None and self.is_installed:
            self.figures = self._update(pending=False)

    @property
    def is_installed(self) -> bool:
        return self.controller.is_settled and self.controller not in self.simulator.stuck

    @property
    def gets_stuck(self) -> bool:
        updates = filter(None, (self.first, self.figures))
        return any(each.stuck_runs or each.finishes in ("never", "sometimes") for each in updates)

    @property
    def limit_holds(self) -> Holds | None:
        if self.figures is None:
            return None
        shares = limit_shares(self.options.limits)
        peaks = [(peak_of(self.figures, name), share) for name, share in shares.items()]
        if any((peak.worst or 0) > share for peak, share in peaks):
            return "no"
        is_proved = all(peak.bound is not None and peak.bound <= share for peak, share in peaks)
        return "always" if is_proved else "unknown"

    @cached_property
    def placed(self) -> Counter[str]:
        """The number of pods that have a node, by workload."""
        return Counter({c.id: placed_by_row(c).total() for c in self.simulator.controllers})

    @property
    def blocked_by(self) -> str | None:
        for figures in filter(None, (self.first, self.figures)):
            if figures.blocked_by:
                return figures.blocked_by
        reason = why_short(self.simulator, self.controller)
        return reason.cause.text if reason else None

    def _update(self, *, pending: bool) -> RolloutFigures:
        with scenarios.next_update(self.simulator, self.controller, pending=pending) as sampler:
            sampler.with_enough_nodes(partial(self._examine, sampler))
            return scenarios.conclude(sampler, None, self.options.limits, in_full=False)[0]

    def _examine(self, sampler: RolloutSampler) -> None:
        options = self.options
        sampler.sample([run_seed(options.seed, run) for run in range(options.runs)])
        figures = sampler.figures
        peaks = {MEMORY: figures.memory, CPU: figures.cpu}
        limited = (peaks[name] for name in limit_shares(options.limits))
        sampler.search_worst([figures.pods, figures.final, *limited], Budget(SEARCH_STEPS))


def peak_of(figures: RolloutFigures, resource: str) -> Range:
    return figures.peak_memory if resource == MEMORY else figures.peak_cpu


class PresentState(NamedTuple):
    """The unchanged cluster, against which the scenarios are measured."""

    scenario: Scenario
    headroom: WorkloadRoom
    resource: str


def summarize(
    name: CureName, changes: list[str], scenario: Scenario, current: PresentState
) -> Cure:
    """One column of the comparison."""
    state, resource, figures = scenario.simulator.state, current.resource, scenario.figures
    rooms = {state.nodes.row_of[room.node.name]: room for room in current.headroom.rooms}
    capacity = max(sum(capacity_of(room.node, resource) for room in rooms.values()), 1)

    def use() -> float:
        return round(sum(state.requested(resource)[list(rooms)].tolist()) / capacity, 4)

    with state.branch(SeededChooser(scenario.options.seed)):
        fill(scenario.simulator, scenario.controller)
        full, fullest_use = placed_by_row(scenario.controller), use()
        # Room that a quota leaves empty is not stranded by this change.
        by_quota = scenario.controller.forbidden and not scenario.controller.pending
    unused = (min(room.under_limit, room.schedulable) - full[row] for row, room in rooms.items())
    stranded = 0 if by_quota else sum(max(count, 0) for count in unused)
    lost = current.scenario.placed - scenario.placed
    first = scenario.first if name != "present" else None
    return Cure(
        name=name,
        changes=tuple(changes),
        placed=min(scenario.placed[scenario.controller.id], scenario.controller.wanted),
        finishes=figures.finishes if figures else None,
        blocked_by=scenario.blocked_by,
        limit_holds=scenario.limit_holds,
        peak_pods_per_node=figures.peak_pods_per_node if figures else None,
        final_pods_per_node=figures.final_pods_per_node if figures else None,
        peak_use=peak_of(figures, resource) if figures else None,
        first_update_peak=peak_of(first, resource).worst if first else None,
        use=use(),
        most_replicas=full.total(),
        use_at_most_replicas=fullest_use,
        stranded_pods=stranded,
        stranded=stranded * current.headroom.requests[resource],
        displaced={
            other: count for other, count in lost.items() if other != scenario.controller.id
        },
    )


def with_reserved(
    cluster: Cluster, workload: Workload, more: Mapping[str, dict[str, int]]
) -> Cluster:
    """`more` is by node and resource. Running pods stay put, so the workload is restarted."""
    cluster = _with_nodes(cluster, lambda node: less_allocatable(node, more.get(node.name, {})))
    return _with_template(cluster, workload, workload.template)


def less_allocatable(node: Node, reserved: Mapping[str, int]) -> Node:
    left = {name: node.allocatable[name] - amount for name, amount in reserved.items()}
    return replace(node, allocatable=FrozenDict(node.allocatable | left))


def with_hostname_spread(cluster: Cluster, workload: Workload, *, honor_taints: bool) -> Cluster:
    rule = SpreadConstraint(HOSTNAME, 1, True, workload.selector, honor_node_taints=honor_taints)
    kept = (each for each in workload.template.spread if each.topology_key != HOSTNAME)
    return _with_template(cluster, workload, replace(workload.template, spread=(*kept, rule)))


def with_advertised_slots(cluster: Cluster, rules: Sequence[SlotRule]) -> Cluster:
    """The rules' numbers replace any that the nodes have, as the printed patches would."""
    return _with_nodes(
        cluster, lambda node: with_slots(_without_resource(node, rules[0].resource), rules)
    )


def with_slot_request(
    cluster: Cluster, workload: Workload, container: str, resource: str, strategy: Strategy | None
) -> Cluster:
    """Has each pod request one slot, and sets the update strategy if one is given."""
    one = {resource: _ONE_IN_MILLIS}
    containers = tuple(
        replace(c, requests=FrozenDict(c.requests | one), limits=FrozenDict(c.limits | one))
        if c.name == container
        else c
        for c in workload.template.containers
    )
    if strategy:
        surge, down = IntOrPercent(strategy.max_surge), IntOrPercent(strategy.max_unavailable)
        workload = replace(workload, strategy=UpdateStrategy("RollingUpdate", surge, down))
    return _with_template(cluster, workload, replace(workload.template, containers=containers))


def _under_limit(
    node: Node, others: dict[str, int], requests: dict[str, int], limits: Limits
) -> int:
    counts = (
        (allowed_on(node, name, share) - others[name]) // requests[name]
        for name, share in limit_shares(limits).items()
        if requests.get(name)
    )
    return max(min(counts, default=0), 0)


def _without_resource(node: Node, resource: str) -> Node:
    capacity, allocatable = (
        FrozenDict({name: n for name, n in amounts.items() if name != resource})
        for amounts in (node.capacity, node.allocatable)
    )
    return replace(node, capacity=capacity, allocatable=allocatable)


def _with_nodes(cluster: Cluster, change: Callable[[Node], Node]) -> Cluster:
    return replace(cluster, nodes=tuple(map(change, cluster.nodes)))


def _with_template(cluster: Cluster, workload: Workload, template: PodTemplate) -> Cluster:
    """Pods that the input shows keep the old one until an update replaces them."""
    workload = replace(workload, template=template)
    if any(pod.workload == workload.id for pod in cluster.pods):
        revision = blake2s(f"{workload.revision} cured".encode(), digest_size=5).hexdigest()
        workload = replace(workload, revision=revision, template_changed=True)
    workloads = tuple(workload if each.id == workload.id else each for each in cluster.workloads)
    return replace(cluster, workloads=workloads)
