"""Scales a workload out until the scheduler places no more of it. Nothing is preempted."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bayplan.model.frozen import EMPTY
from bayplan.simulation.arrays import Ints
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.controllers.stateful_set import StatefulSetController
from bayplan.simulation.scheduler.batch import Batch
from bayplan.simulation.scheduler.cycle import Cycle
from bayplan.simulation.scheduler.framework import CycleState
from bayplan.simulation.scheduler.plugins.pod_topology_spread.filtering import MaxSkewCheck
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import MOST_REPLICAS, UNPLACED

MOST_SCORED = 5_000
"""Beyond so many pods, the nodes are filled by the filters alone."""
NODES_IN_SINGLE_CYCLES = 3_000_000
"""The work limit, as cycles times nodes, for pods that each need a scheduling cycle."""
_FIRST_STEP = 16
_CHEAPEST_CYCLE_IN_NODES = 1_000


class FillResult(NamedTuple):
    rows: list[int]
    """The node row of each added pod."""
    is_full: bool
    """Whether the next pod was refused."""


def fill(
    simulator: Simulator, controller: Controller, until: Callable[[], bool] | None = None
) -> FillResult:
    """It leaves the state full, so callers wrap it in a trial.

    With `until`, which is asked now and then whether to stop, the pods come in the order of the
    scheduler's scores however many they are.
    """
    first, step = len(controller.created), _FIRST_STEP
    are_alike = _pods_are_alike(controller)
    cycles = NODES_IN_SINGLE_CYCLES // max(len(simulator.state.nodes), _CHEAPEST_CYCLE_IN_NODES)
    in_batches = are_alike and not controller.workload.template.claims
    # A profile without NodeResourcesFit refuses nothing, but kubelets still have their limit.
    ceiling = min(simulator.state.pod_slots() + 1, MOST_REPLICAS)
    most = ceiling if in_batches else len(controller.pods) + cycles
    while controller.is_settled and len(controller.pods) < most and not (until and until()):
        # The first step has bound any claims that the pods share.
        if step == 2 * _FIRST_STEP and are_alike and until is None:
            most += _fill_in_bulk(simulator, controller)
        controller.scale(min(len(controller.pods) + step, most))
        controller.sync(preempt=False)
        step *= 2
    rows = [pod.row for pod in controller.created[first:] if pod.row != UNPLACED]
    return FillResult(rows, not controller.is_settled)


def placed_by_row(controller: Controller) -> Counter[int]:
    return Counter(pod.row for pod in controller.pods if pod.row != UNPLACED)


def room_for_replicas(cycle: Cycle) -> Ints:
    """By node row, as `Cycle.room`, and only one where the pod's anti-affinity repels its like."""
    room = cycle.room()
    for key in self_anti_affinity_keys(cycle):
        room = np.where(cycle.incoming.nodes.domains(key).has_label, room > 0, room)
    return room


def self_anti_affinity_keys(cycle: Cycle) -> list[str]:
    """Pods that must not share a domain cannot share a node that is in one."""
    admitted, filters = cycle.incoming.admitted, cycle.incoming.profile.filters
    terms = admitted.terms if "InterPodAffinity" in filters else ()
    required = (term for term in terms if term.kind == "anti-affinity" and not term.weight)
    return [term.topology_key for term in required if term.targets.includes(admitted)]


def rows_in_bulk(cycle: Cycle, room: Ints) -> list[int]:
    """Node rows for many equal pods, where `room` is what each node holds.

    Scores only decide the order in which nodes fill, so they are skipped. The scheduler places
    whatever still fits afterwards, and refuses the last pod.
    """
    incoming, checks = cycle.incoming, cycle.domain_checks
    if not checks:
        return list(np.repeat(np.arange(len(room)), room).tolist())
    rule = checks[0]
    if len(checks) == 1 and isinstance(rule, MaxSkewCheck) and _can_be_levelled(rule, incoming):
        return _levelled(rule, room * rule.counter.eligible)
    unscored = replace(incoming.profile, score_weights=EMPTY)
    return Batch(Cycle(CycleState(incoming.pod, incoming.state, unscored))).rows(int(room.sum()))


def _pods_are_alike(controller: Controller) -> bool:
    workload = controller.workload
    template = workload.template
    has_own_volumes = workload.claim_templates or template.ephemeral_claims or template.disks
    has_identity = workload.kind == "StatefulSet" and controller.plane.selects_by_identity
    return not (has_own_volumes or has_identity)


def _fill_in_bulk(simulator: Simulator, controller: Controller) -> int:
    """Places many pods at once, unless a quota ends it early and scores pick the nodes."""
    state, cycle = simulator.state, controller.next_cycle()
    if cycle is None:
        return 0
    room, incoming = cycle.room(), cycle.incoming
    total = int(room.sum())
    allowed = state.quotas.room(state.quotas.for_pod(incoming.template), total)
    if not MOST_SCORED < total <= min(allowed, MOST_REPLICAS):
        return 0
    rows = rows_in_bulk(cycle, room)
    controller.scale(len(controller.pods) + len(rows))
    if isinstance(controller, StatefulSetController):
        pods = controller.create_named(controller.missing_names()[: len(rows)])
    else:
        pods = controller.create_more(len(rows))
    state.place(pods, rows[: len(pods)], bind=False)
    return len(pods)


def _can_be_levelled(rule: MaxSkewCheck, incoming: CycleState) -> bool:
    return not rule.too_few_domains and rule.counter.step_for(incoming.admitted) == 1


def _levelled(rule: MaxSkewCheck, room: Ints) -> list[int]:
    """The emptiest domain is always open, so all rise together until one of them is full."""
    codes, counts = rule.counter.codes, rule.counter.counts.astype(np.int64)
    room_in = np.bincount(codes, room, len(counts)).astype(np.int64)
    level = (counts + room_in)[rule.domains_in_play].min()
    # One entry for each pod that fits, ordered by domain, and within that evenly over the nodes.
    rows = np.repeat(np.arange(len(room)), room)
    nth_on_node = np.arange(len(rows)) - (room.cumsum() - room)[rows]
    rows = rows[np.lexsort((nth_on_node, codes[rows]))]
    nth_in_domain = np.arange(len(rows)) - (room_in.cumsum() - room_in)[codes[rows]]
    return list(np.sort(rows[nth_in_domain < (level - counts)[codes[rows]]]).tolist())
