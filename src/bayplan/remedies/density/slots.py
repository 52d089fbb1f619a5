"""Finds slot counts that keep nodes under the limit and let an update finish.

A slot is an extended resource that nodes advertise and each pod requests one of.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from bayplan.inputs.specs import SlotRule
from bayplan.model.cluster import Cluster
from bayplan.model.frozen import FrozenDict
from bayplan.model.names import HOSTNAME, INSTANCE_TYPE
from bayplan.model.nodes import Node
from bayplan.model.quantity import CPU, MEMORY, is_extended
from bayplan.model.replies.density import NodeSlots, Strategy
from bayplan.model.selectors import LabelSelector
from bayplan.model.workloads import Workload
from bayplan.remedies.density.scenario import (
    PresentState,
    Scenario,
    WorkloadRoom,
    capacity_of,
    limit_shares,
    room_for,
    with_advertised_slots,
    with_slot_request,
)
from bayplan.simulation.rollouts.deployment import surge_and_unavailable

_ONE_AT_A_TIME = Strategy(max_surge=0, max_unavailable=1)
_DOMAIN = "example.com"
_MAX_STEM_LENGTH = 50
_MAX_RESIZINGS = 3

SlotCounts = dict[str, int]
"""Slots by node name."""


class SlotProposal(NamedTuple):
    """Slot counts and an update strategy, with the simulation of their result."""

    resource: str
    rules: list[SlotRule]
    """Empty where the nodes have the resource already."""
    strategy: Strategy | None
    scenario: Scenario
    headroom: WorkloadRoom

    @property
    def works(self) -> bool:
        scenario = self.scenario
        return scenario.is_installed and not scenario.gets_stuck and scenario.limit_holds != "no"

    @property
    def counts(self) -> SlotCounts:
        has = {n.name: n.allocatable.get(self.resource, 0) for n in self.scenario.cluster.nodes}
        return {room.node.name: has[room.node.name] for room in self.headroom.rooms}


def propose_slots(current: PresentState) -> SlotProposal:
    """The first proposal that works, or else the last that was tried."""
    tried = []
    for slots in _candidates(current):
        if slots.works:
            return slots
        tried.append(slots)
    return tried[-1]


def container_for(current: PresentState) -> str:
    """The container that has a slot already, or else the one that requests most."""
    cluster, resource = current.scenario.cluster, current.resource
    return max(
        current.scenario.controller.workload.template.containers,
        key=lambda each: (
            any(_is_slot(name, cluster) for name in each.limits),
            each.requests.get(resource, each.limits.get(resource, 0)),
        ),
    ).name


def sizes_of(headroom: WorkloadRoom, counts: SlotCounts, resource: str) -> tuple[NodeSlots, ...]:
    alike = defaultdict(list)
    for room in headroom.rooms:
        alike[_size_of(room.node), counts[room.node.name]].append(room)
    return tuple(
        NodeSlots(
            capacity={name: capacity_of(rooms[0].node, name) for name in (CPU, MEMORY)},
            others=max(room.others[resource] for room in rooms),
            slots=count,
            nodes=tuple(room.node.name for room in rooms),
        )
        for (_, count), rooms in alike.items()
    )


def _candidates(current: PresentState) -> Iterator[SlotProposal]:
    headroom = current.headroom
    for resource in _advertised(current):
        yield from _with_each_strategy(current, resource, [], headroom)
    resource = _resource_to_size(current)
    yield from _sized(current, resource)
    # A number for each node holds only while the other pods stay where they are.
    counts = _counts_by_node(headroom)
    if headroom.others_stay and counts != _counts_by_size(headroom):
        rules = _rules_for(
            resource, counts, headroom, limit_shares(current.scenario.options.limits)
        )
        yield from _with_each_strategy(current, resource, rules, headroom)


def _sized(current: PresentState, resource: str) -> Iterator[SlotProposal]:
    """With slots, a fresh install may put the other pods elsewhere, which changes the sums."""
    headroom, limits = current.headroom, current.scenario.options.limits
    counts = _counts_by_size(headroom)
    for _ in range(_MAX_RESIZINGS):
        rules = _rules_for(resource, counts, headroom, limit_shares(limits))
        for slots in _with_each_strategy(current, resource, rules, headroom):
            yield slots
        headroom = room_for(slots.scenario.simulator, slots.scenario.controller, limits) or headroom
        lower = {node: min(n, counts[node]) for node, n in _counts_by_size(headroom).items()}
        if lower == counts:
            return
        counts = lower


def _with_each_strategy(
    current: PresentState, resource: str, rules: list[SlotRule], headroom: WorkloadRoom
) -> Iterator[SlotProposal]:
    present, container = current.scenario, container_for(current)
    workload = present.controller.workload
    cluster = with_advertised_slots(present.cluster, rules) if rules else present.cluster
    for strategy in (None, _ONE_AT_A_TIME):
        changed = with_slot_request(cluster, workload, container, resource, strategy)
        scenario = Scenario(changed, present.options)
        yield SlotProposal(resource, rules, strategy, scenario, headroom)
        if not (scenario.gets_stuck and _must_surge(workload)):
            return


def _must_surge(workload: Workload) -> bool:
    rolls = workload.strategy is not None and workload.strategy.type == "RollingUpdate"
    return rolls and workload.kind == "Deployment" and surge_and_unavailable(workload)[1] == 0


def _is_slot(resource: str, cluster: Cluster) -> bool:
    """Any other extended resource may be a real device, so it must not be used as a counter."""
    named_so = re.search(r"(\b|_)slots?(\b|_)", resource.rpartition("/")[2], re.IGNORECASE)
    return is_extended(resource) and (bool(named_so) or resource in cluster.slot_resources)


def has_slots(cluster: Cluster) -> bool:
    nodes = (*cluster.nodes, *(each for g in cluster.node_groups for each in g.templates[:1]))
    return any(_is_slot(name, cluster) for name in {k for n in nodes for k in n.allocatable})


def _advertised(current: PresentState) -> list[str]:
    """The slots on every node that it may use, less those named after another workload."""
    cluster, workload = current.scenario.cluster, current.scenario.controller.workload
    nodes = [room.node for room in current.headroom.rooms]
    reserved = {name for owner, name in _own_names(cluster).items() if owner != workload.id}
    return sorted(
        name
        for name in nodes[0].allocatable.keys() - reserved - current.headroom.requests.keys()
        if _is_slot(name, cluster) and all(name in node.allocatable for node in nodes)
    )


def _resource_to_size(current: PresentState) -> str:
    """The slot that only this workload requests, or else a new one named after it."""
    cluster, workload = current.scenario.cluster, current.scenario.controller.workload
    pods = (pod for pod in current.scenario.simulator.all_pods() if pod.workload != workload.id)
    of_others = {name for admitted in {pod.admitted for pod in pods} for name in admitted.requests}
    for name, count in current.headroom.requests.items():
        if count == 1 and _is_slot(name, cluster) and name not in of_others:
            return name
    name = _own_names(cluster)[workload.id]
    while name in of_others or name in current.headroom.requests:
        name = name.replace("/", "/own-", 1)
    return name


def _own_names(cluster: Cluster) -> dict[str, str]:
    """By workload id."""
    name_counts = Counter(each.name for each in cluster.workloads)
    stems = {
        w.id: w.id.replace("/", "-") if name_counts[w.name] > 1 else w.name
        for w in cluster.workloads
    }
    return {
        key: f"{_DOMAIN}/{stem[-_MAX_STEM_LENGTH:].lstrip('-.')}-slot"
        for key, stem in stems.items()
    }


def _counts_by_size(headroom: WorkloadRoom) -> SlotCounts:
    """Other pods move, so each node is taken to be as busy as the busiest of its size."""
    fewest: dict[Hashable, int] = {}
    for room in headroom.rooms:
        size = _size_of(room.node)
        fewest[size] = min(fewest.get(size, room.under_limit), room.under_limit)
    return {room.node.name: fewest[_size_of(room.node)] for room in headroom.rooms}


def _counts_by_node(headroom: WorkloadRoom) -> SlotCounts:
    return {room.node.name: room.under_limit for room in headroom.rooms}


def _size_of(node: Node) -> Hashable:
    """Machines of one type report slightly different memory."""
    return node.labels.get(INSTANCE_TYPE) or (capacity_of(node, CPU), capacity_of(node, MEMORY))


def _rules_for(
    resource: str, counts: SlotCounts, headroom: WorkloadRoom, shares: Mapping[str, float]
) -> list[SlotRule]:
    """The fewest Config rules that give these counts. A rule by size also covers future node sizes,
    so it is tried first.
    """
    nodes = [room.node for room in headroom.rooms]
    per_slot = FrozenDict(
        {name: headroom.requests[name] for name in shares if name in headroom.requests}
    )
    highest = int(round(max(shares[name] for name in per_slot) * 100, 6))
    candidates = [
        SlotRule(resource, LabelSelector(), per_slot=per_slot, up_to_percent=Fraction(percent))
        for percent in range(highest, -1, -1)
    ]
    kinds: defaultdict[tuple[FrozenDict[str, int], int], list[Node]] = defaultdict(list)
    for node in nodes:
        kinds[node.capacity or node.allocatable, counts[node.name]].append(node)

    def misses(rule: SlotRule) -> list[Node]:
        wrong = (alike for (size, count), alike in kinds.items() if rule.slots(size) != count)
        return [node for alike in wrong for node in alike]

    general = min(candidates, key=lambda rule: len(misses(rule)))
    if not misses(general):
        return [general]
    if key := _distinguishing_label(nodes, counts):
        by_value = {node.labels[key]: counts[node.name] for node in nodes}
        return [SlotRule(resource, LabelSelector.of({key: v}), n) for v, n in by_value.items()]
    if all(HOSTNAME in node.labels for node in misses(general)):
        own = ((n.labels[HOSTNAME], counts[n.name]) for n in misses(general))
        return [*(SlotRule(resource, LabelSelector.of({HOSTNAME: h}), n) for h, n in own), general]
    # No selector tells them apart, so all get a rule that gives none too many.
    return [next(r for r in candidates if all(r.slots(size) <= count for size, count in kinds))]


def _distinguishing_label(nodes: Sequence[Node], counts: SlotCounts) -> str | None:
    """A label whose value determines the count, and that new nodes would have too."""
    distinguishing = {}
    for key in sorted(nodes[0].labels.keys() - {HOSTNAME}):
        pairs = {(node.labels.get(key), counts[node.name]) for node in nodes}
        values = {value for value, _ in pairs}
        if None not in values and len(values) == len(pairs):
            distinguishing[key] = len(values)
    return (
        INSTANCE_TYPE
        if INSTANCE_TYPE in distinguishing
        else min(distinguishing, key=distinguishing.__getitem__, default=None)
    )
