"""Which rollouts can take each other's room, and a proof from sums that one has enough anyway.

A rollout is stuck only when everything is at rest, so terminating pods do not count. With the
pods that can go removed, shutting a pod out means filling every node that is open to it. If that
takes more than all the pods that can come, it cannot happen. This holds from any start, but knows
less than `bounds`, which is for one workload that starts whole.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_

import numpy as np
from msgspec.structs import replace

from bayplan.model.frozen import FrozenDict
from bayplan.model.policies import ResourceQuota
from bayplan.model.quantity import PODS
from bayplan.model.replies.rollout import Finishes
from bayplan.questions.worst_case.model import UnprovableError, check_volumes, spares_daemons
from bayplan.simulation.arrays import ALL_ROWS, Floats, Ints, Mask
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.controllers.stateful_set import StatefulSetController, ordinal_of
from bayplan.simulation.disruption import cordon
from bayplan.simulation.rollouts import Begin
from bayplan.simulation.rollouts.daemon_set import DaemonSetUpdate
from bayplan.simulation.rollouts.deployment import (
    DeploymentUpdate,
    RollingUpdate,
    surge_and_unavailable,
)
from bayplan.simulation.rollouts.rollout import RolloutState
from bayplan.simulation.scheduler.cycle import Cycle
from bayplan.simulation.scheduler.framework import Check
from bayplan.simulation.scheduler.plugins.inter_pod_affinity import AntiAffinityCheck
from bayplan.simulation.scheduler.plugins.pod_topology_spread.filtering import MaxSkewCheck
from bayplan.simulation.scheduler.plugins.volume_restrictions import ClaimConflictCheck
from bayplan.simulation.simulator import Simulator, TrialLaunches
from bayplan.simulation.state.pods import (
    MOST_REPLICAS,
    NON_ZERO,
    POOL_PODS,
    UNPLACED,
    AdmittedTemplate,
    SimPod,
)

_MOST_COMPARISONS = 100_000
_UNFILLABLE = 2.0**16
"""What it takes to fill a node that no sum of the pods' requests can fill."""

_QuotaEntry = tuple[ResourceQuota, str]


class Contender:
    """A rollout that has not begun: where its pods can go, and what each can take."""

    def __init__(self, start: RolloutState) -> None:
        self.start, self.controller, state = start, start.controller, start.state
        scheduler = self.controller.plane.scheduler
        with state.branch(SeededChooser(0)):
            pods = [*start.pending, *_new_pods(start, every=False)]
        coming = dict.fromkeys((pod.admitted, pod.only_node) for pod in pods)
        if isinstance(start, DeploymentUpdate) and start.is_resized:
            coming = {(pod.admitted, None): None for pod in start.old} | coming
        bare = (SimPod("", admitted, only_node=node) for admitted, node in coming)
        cycles = [scheduler.cycle(pod) for pod in bare if not scheduler.bypass(pod)]
        self.coming = list(dict.fromkeys(cycle.incoming.admitted for cycle in cycles))
        self.templates = list(dict.fromkeys(pod.admitted for pod in (*pods, *start.leaving)))
        self.checks = [check for cycle in cycles for check in cycle.domain_checks]
        self.nodes = np.zeros(len(state.nodes), np.bool_)
        self.nodes[[pod.row for pod in start.leaving if pod.row != UNPLACED]] = True
        for cycle in cycles:
            self.nodes |= cycle.eligible()
        if isinstance(start, DaemonSetUpdate):
            self.nodes &= state.nodes.named(start.nodes)
        self.load = reduce(or_, (Counter(each.load) for each in self.templates), Counter[str]())
        """The most that one of its pods takes of each resource."""
        self.charges = reduce(or_, map(self._charges, self.templates), Counter[_QuotaEntry]())
        """The same, by quota and entry."""
        self.claims = max((len(pod.claims) for pod in (*pods, *start.leaving)), default=0)
        self.most_pods = start.most_pods
        self.most_on_a_node = 2 if self.controller.workload.kind == "DaemonSet" else MOST_REPLICAS

    def _charges(self, admitted: AdmittedTemplate) -> Counter[_QuotaEntry]:
        charges = self.start.state.quotas.for_pod(admitted.template)
        return Counter({(q, name): n for q, amounts in charges for name, n in amounts.items()})

    def is_counted_by(self, check: Check) -> bool:
        return counts_any(check, self.templates)

    def bears_on(self, other: "Contender") -> bool:
        return (
            bool((self.nodes & other.nodes).any())
            or not self.charges.keys().isdisjoint(other.charges)
            or any(map(self.is_counted_by, other.checks))
        )


class Contention:
    """The rollouts that go on at once, before they have begun."""

    def __init__(self, simulator: Simulator, begins: Mapping[Controller, Begin]) -> None:
        self._simulator, self._state = simulator, simulator.state
        self.begins = begins
        self.contenders = {each: Contender(begin(each)) for each, begin in begins.items()}
        self._preempts: dict[Contender, bool] = {}
        resources = {resource for each in self.contenders.values() for resource in each.load}
        state, asked = self._state, resources - {POOL_PODS, *NON_ZERO.values()}
        over = (state.requested(each) > state.nodes.allocatable(each) for each in asked)
        self._overfull = reduce(or_, over, np.zeros(len(state.nodes), np.bool_))
        """The nodes whose pods do not all fit, as after a kubelet has reserved more."""

    def rivals_of(self, own: Contender) -> list[Contender]:
        return [each for each in self.contenders.values() if each is not own and each.bears_on(own)]

    @cached_property
    def _lowest_priority(self) -> int:
        placed = (level for level, count in self._state.priorities.items() if count)
        coming = (each.priority for one in self.contenders.values() for each in one.coming)
        return min((*placed, *coming), default=0)

    def _outranks_some(self, own: Contender) -> bool:
        allowed = (each for each in own.coming if each.template.preemption_policy != "Never")
        return any(each.priority > self._lowest_priority for each in allowed)

    def may_preempt(self, own: Contender) -> bool:
        """A pod preempts whenever it finds no node, even for a moment."""
        if own not in self._preempts:
            counts = {each: each.most_pods for each in (own, *self.rivals_of(own))}
            self._preempts[own] = (
                self._outranks_some(own) and self._verdict(own, counts, launch=False) != "always"
            )
        return self._preempts[own]

    def finishes(self, own: Contender) -> Finishes:
        """As far as room decides it. A pod that is not Ready can still hold it up."""
        rivals = self.rivals_of(own)
        if any(map(self.may_preempt, rivals)):
            return "unknown"
        counts = {each: each.start.most_at_rest for each in rivals} | {own: _held_when_stuck(own)}
        verdict = self._verdict(own, counts, launch=bool(rivals))
        return "unknown" if verdict == "never" and self._outranks_some(own) else verdict

    def is_searchable(self, group: Sequence[Contender]) -> bool:
        """Whether `Interleavings` takes every step that these can.

        It leaves out races for quota, affinity to terminating pods, and several old ReplicaSets.
        """
        creating = [each for each in group for _ in each.coming if each.charges]
        revisions = (
            {pod.admitted for pod in each.start.old if pod.row != UNPLACED}
            for each in group
            if isinstance(each.start, RollingUpdate)
        )
        return not (
            (len(creating) > 1 and self._quota_can_bind({e: e.most_pods for e in creating}))
            or any(t.template.pod_affinity.required for each in group for t in each.coming)
            or any(t.template.node_name for each in group for t in each.templates)
            or any(len(each) > 1 for each in revisions)
        )

    def _quota_can_bind(self, counts: Mapping[Contender, int]) -> bool:
        """Whether so many more pods of each could pass a quota."""
        wanted: Counter[_QuotaEntry] = Counter()
        for each, count in counts.items():
            wanted.update({key: amount * count for key, amount in each.charges.items()})
        used = self._state.quotas.used
        return any(used[quota][name] + n > quota.hard[name] for (quota, name), n in wanted.items())

    def _verdict(self, own: Contender, counts: dict[Contender, int], *, launch: bool) -> Finishes:
        """Whether `own`'s next pod finds a node while each rollout holds its count of pods."""
        state, start = self._state, own.start
        if not isinstance(own.controller.admitted, AdmittedTemplate):
            return "never" if start.wanted_new > len(start.new) else "unknown"
        with state.branch(SeededChooser(0)):
            stays = own if isinstance(start, DaemonSetUpdate) and start.surge else None
            state.remove_all(
                [p for each in counts if each is not stays for p in each.start.leaving]
            )
            sharing = {each: n for each, n in counts.items() if each.charges.keys() & own.charges}
            in_quota = not self._quota_can_bind(sharing | {own: counts[own] + 1})
            if isinstance(start, DaemonSetUpdate):
                counts = counts | {own: 0}
            due = (p for p in start.pending if p.exists or _is_awaited(p, start))
            pods = [*due, *_new_pods(start, every=True)]
            if any(map(self._simulator.scheduler.bypass, pods)) or _lacks_claims(own):
                return "unknown"
            alike = {(pod.admitted, pod.claims, pod.only_node): pod for pod in pods}
            rooms = [
                _RoomForPod(self._simulator.scheduler.cycle(p), own, counts, self._overfull)
                for p in alike.values()
            ]
            if any(room.is_too_small for room in rooms):
                return "never"
            needing = [room.pods_needing_a_node() for room in rooms]
            if not in_quota:
                return "unknown"
            if all(each == [] for each in needing):
                return "always"
            if not launch or any(each is None for each in needing):
                return "unknown"
            lacking = [pod for each in needing for pod in each or ()]
            return "always" if self._can_launch_for(lacking) else "unknown"

    def _can_launch_for(self, pods: Sequence[SimPod]) -> bool:
        """Whether an autoscaler has a node left for each, after launching some for every pod."""
        simulator, state = self._simulator, self._state
        if not simulator.node_groups.autoscaled:
            return False
        simulator.replay_launches(self._nodes_for_all)
        cordon(state, list(state.nodes.row_of.values()))
        return all(map(simulator.new_node_would_take, pods))

    @cached_property
    def _nodes_for_all(self) -> TrialLaunches:
        def launch() -> None:
            pods = [
                SimPod(f"{each.controller.workload.name}-{n}", admitted, each.controller.id)
                for each in self.contenders.values()
                if each.controller.id in self._simulator.owners
                for admitted in each.coming[-1:]
                for n in range(each.most_pods)
            ]
            self._simulator.scheduler.schedule(pods, preempt=False)
            self._simulator.provision([pod for pod in pods if pod.row == UNPLACED])

        return self._simulator.launched_by(launch)


class _RoomForPod:
    """What is open to one pod, in a cluster without the pods that can go."""

    def __init__(
        self, cycle: Cycle, own: Contender, counts: Mapping[Contender, int], overfull: Mask
    ) -> None:
        self._cycle, self._start, self._counts = cycle, own.start, counts
        self._overfull = overfull
        self._pod, self._state = cycle.incoming.pod, cycle.incoming.state
        self._open = cycle.passes_local_checks()
        self._changing: dict[Check, int] = {}
        """The checks that count pods which can come, and how many."""
        for check in cycle.domain_checks:
            if isinstance(own.start, DaemonSetUpdate) and spares_daemons(check):
                continue
            counted = [n for each, n in counts.items() if each.is_counted_by(check)]
            if counted:
                self._changing[check] = sum(counted)
            if not counted or isinstance(check, AntiAffinityCheck):
                self._open &= ~check.failing(ALL_ROWS)

    @cached_property
    def _daemon_nodes(self) -> Mask | None:
        """The nodes on which a DaemonSet has still to start a new pod. None for other kinds."""
        start = self._start
        if not isinstance(start, DaemonSetUpdate) or self._pod.only_node:
            return None
        done = [self._state.nodes[pod.row].name for pod in start.new if pod.row != UNPLACED]
        return self._state.nodes.named(start.nodes.difference(done))

    @property
    def is_too_small(self) -> bool:
        start = self._start
        if (nodes := self._daemon_nodes) is not None:
            return bool((nodes & ~self._open).any())
        if not isinstance(start, DeploymentUpdate):
            return not self._open.any()
        lacking = start.wanted_new - sum(pod.row != UNPLACED for pod in start.new)
        return int(self._cycle.room(self._open.nonzero()[0], max(lacking, 1)).sum()) < lacking

    def pods_needing_a_node(self) -> list[SimPod] | None:
        """Empty if room is certain. Otherwise the pod, once for each domain that other pods can
        fill. None if even a new node may not help.
        """
        if not self._is_provable():
            return None
        to_fill, arriving = self._requests_to_fill()
        if (nodes := self._daemon_nodes) is not None:
            is_alone = not any(self._changing.values()) and not self._port_holders()
            return [] if is_alone and (to_fill[nodes] > arriving).all() else None
        if self._left_to_fill(to_fill, None) > arriving:
            return []
        spreads = [
            c for c in self._changing if isinstance(c, MaxSkewCheck) and not c.too_few_domains
        ]
        for spread in spreads:
            # Whichever domain is the emptiest, the rule leaves that one open.
            codes, domains = spread.counter.codes, spread.domains_in_play.tolist()
            short = [
                d for d in domains if self._left_to_fill(to_fill * (codes == d), spread) <= arriving
            ]
            if not short:
                return []
        wide = [c for c in self._changing if not c.counters[0].domains.one_node_each]
        if not wide:
            return [self._pod]
        if len(wide) > 1 or wide[0] not in spreads:
            return None
        return list(self._in_each_domain(spreads[spreads.index(wide[0])]))

    def _is_provable(self) -> bool:
        """Only room, anti-affinity and spread may stand between the pod and a node."""
        kinds = (AntiAffinityCheck, MaxSkewCheck)
        if not all(isinstance(check, kinds) for check in self._changing):
            return False
        if any(isinstance(check, ClaimConflictCheck) for check in self._cycle.checks):
            return False
        disks = sum(count * each.claims for each, count in self._counts.items())
        try:
            check_volumes(self._start, self._pod, self._open * disks)
        except UnprovableError:
            return False
        usable = self._open if self._daemon_nodes is None else self._daemon_nodes
        return not (usable & self._state.unreachable_nodes()).any()

    def _requests_to_fill(self) -> tuple[Floats, float]:
        """What it takes to close each node, and what can come, in units of a mean node's room.

        A node is closed once any one resource is short, and a pod counts by its largest.
        """
        state, requests = self._state, self._pod.admitted.requests | {PODS: 1}
        rows, to_fill = self._open.nonzero()[0], np.zeros(len(self._open))
        if not len(rows):
            return to_fill, 0
        columns = [state.nodes.allocatable(name) - state.requested(name) for name in requests]
        free = np.stack(columns, 1)[rows]
        spare, unit = free - list(requests.values()), np.maximum(free.mean(axis=0), 1)
        loads = {
            each: np.unique([[t.load.get(r, 0) for r in requests] for t in each.templates], axis=0)
            for each, count in self._counts.items()
            if count and each.templates
        }
        counted = [
            (load, min(self._counts[each], each.most_on_a_node))
            for each, its in loads.items()
            for load in its
        ]
        least = (np.maximum(spare + 1, 0) / unit).min(axis=1)
        sums = _sums(counted, free.max(axis=0), _MOST_COMPARISONS // len(rows))
        if sums is not None and any(check.by_requests for check in self._cycle.checks):
            # Large pods seldom fill a node so exactly that a small one no longer fits.
            closes = (sums[:, None] <= free).all(axis=2) & (sums[:, None] > spare).any(axis=2)
            by_sums = np.where(closes, (sums / unit).max(axis=1)[:, None], _UNFILLABLE).min(axis=0)
            least = np.where(self._overfull[rows], least, by_sums)
        to_fill[rows] = least
        arriving = sum((its / unit).max() * self._counts[each] for each, its in loads.items())
        return to_fill, arriving + 1e-6

    def _port_holders(self) -> int:
        ports = {port.port for port in self._pod.admitted.host_ports}
        return sum(
            count
            for each, count in self._counts.items()
            if any(port.port in ports for t in each.templates for port in t.host_ports)
        )

    def _left_to_fill(self, to_fill: Floats, exempt: Check | None) -> float:
        """What is left to fill if each pod that a rule counts closes one of the best domains."""
        closing: list[tuple[Ints, int]] = [(np.arange(len(to_fill)), self._port_holders())]
        for check, count in self._changing.items():
            (counter,) = check.counters
            if isinstance(check, MaxSkewCheck):
                is_open = check is exempt or counter.at(ALL_ROWS) < check.constraint.max_skew
                to_fill = to_fill * (counter.eligible & is_open)
            if check is not exempt:
                closing.append((counter.codes, count))
        closed = (np.sort(np.bincount(codes, to_fill))[::-1][:n].sum() for codes, n in closing if n)
        return float(to_fill.sum() - sum(closed))

    def _in_each_domain(self, spread: MaxSkewCheck) -> Iterator[SimPod]:
        template, key = self._pod.admitted.template, spread.constraint.topology_key
        for code in spread.domains_in_play.tolist():
            selector = FrozenDict(
                template.node_selector | {key: spread.counter.domains.values[code]}
            )
            tied = self._state.intern(replace(template, node_selector=selector, spread=()), None)
            yield replace(self._pod, admitted=tied)


def _sums(counted: Sequence[tuple[Ints, int]], limit: Ints, most: int) -> Ints | None:
    """Every load within the limit that up to so many pods of each size make. None if too many."""
    sums = np.zeros((1, len(limit)), np.int64)
    for load, count in counted:
        count = min(count, int((limit[load > 0] // load[load > 0]).min()))
        if len(sums) * count > most:
            return None
        multiples = np.arange(max(count, 0) + 1)[:, None] * load
        sums = (sums[:, None] + multiples).reshape(-1, len(limit))
        sums = np.unique(sums[(sums <= limit).all(axis=1)], axis=0)
    return sums


def _is_awaited(old: SimPod, start: RolloutState) -> bool:
    """Under OrderedReady, an old pod must start before it can be replaced."""
    workload = start.controller.workload
    return workload.ordered and ordinal_of(old.name) < workload.first_ordinal + workload.replicas


def _lacks_claims(own: Contender) -> bool:
    controller = own.controller
    if not isinstance(controller, StatefulSetController) or not controller.workload.claim_templates:
        return False
    return not all(isinstance(controller.pod_named(n), SimPod) for n in controller.missing_names())


def counts_any(check: Check, templates: Sequence[AdmittedTemplate]) -> bool:
    return any(counter.step_for(each) for counter in check.counters for each in templates)


def _held_when_stuck(own: Contender) -> int:
    """All but the Pending one. Only with maxUnavailable 0 can it hold all its replicas."""
    start = own.start
    if isinstance(start, RollingUpdate):
        return max(start.wanted_new - bool(surge_and_unavailable(own.controller.workload)[1]), 0)
    return max(start.most_at_rest - 1, 0)


def _new_pods(start: RolloutState, *, every: bool) -> list[SimPod]:
    """One pod of each sort that it has still to create. It may create claims, so use a trial."""
    controller = start.controller
    if not isinstance(controller.admitted, AdmittedTemplate) or not start.wanted_new:
        return []
    if not isinstance(controller, StatefulSetController):
        return [controller.new_pod(controller.admitted, controller.next_names(1)[0])]
    names = controller.missing_names() if every else controller.names()
    differ = controller.workload.claim_templates or controller.plane.selects_by_identity
    if not (every and differ):
        names = names[:1] + names[1:][-1:]
    return [pod for pod in map(controller.pod_named, names) if isinstance(pod, SimPod)]
