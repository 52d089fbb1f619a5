"""Which workloads that are short of pods could take the room that a rollout frees."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from bayplan.questions.worst_case.contention import counts_any
from bayplan.simulation.arrays import ALL_ROWS, Mask
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.rollouts.rollout import RolloutState
from bayplan.simulation.scheduler.cycle import Cycle
from bayplan.simulation.scheduler.framework import Check
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import (
    UNPLACED,
    AdmittedTemplate,
)


class _Obstacles(NamedTuple):
    """What keeps a pod Pending."""

    requests: Mapping[str, int]
    eligible: Mask
    open: Mask
    """Those of the eligible nodes that no rule about other pods closes."""
    checks: list[Check]


class Waiting:
    """The workloads that are short of pods. What is learnt of them serves every update."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._obstacles: dict[Controller, list[_Obstacles]] = {}

    def helped_by(self, starts: Sequence[RolloutState]) -> list[Controller]:
        """Those that could start a pod because of these rollouts, or of a terminating pod."""
        simulator, state = self._simulator, self._simulator.state
        moving = {start.controller for start in starts}
        waiting = {c: self._of(c) for c in simulator.waiting if c not in moving}
        if not waiting:
            return []
        pods = [pod for start in starts for pod in start.leaving]
        templates = [*{pod.admitted for pod in (*pods, *simulator.terminating)}]
        templates += (c.admitted for c in moving if isinstance(c.admitted, AdmittedTemplate))
        freed = {*(pod.row for pod in pods), *simulator.terminating.values()} - {UNPLACED}
        rows = np.array(sorted(freed), np.int64)

        def may_start(each: _Obstacles) -> bool:
            is_counted = any(counts_any(check, templates) for check in each.checks)
            among = np.arange(len(state.nodes)) if is_counted else rows
            known = each.eligible if is_counted else each.open
            fits = np.append(known, True)[np.minimum(among, len(known))]
            for resource, amount in each.requests.items():
                free = state.nodes.allocatable(resource)[among] - state.requested(resource)[among]
                fits &= amount <= free
            return bool(fits.any())

        with state.journal.trial():
            state.remove_all(pods)
            return [c for c, its in waiting.items() if _has_quota(c) or any(map(may_start, its))]

    def _of(self, controller: Controller) -> list[_Obstacles]:
        if controller not in self._obstacles:
            scheduler = self._simulator.scheduler
            alike = {(pod.admitted, pod.claims, pod.only_node): pod for pod in controller.pending}
            cycles = (scheduler.cycle(pod) for pod in alike.values() if not scheduler.bypass(pod))
            self._obstacles[controller] = [_obstacles(c) for c in cycles if c.refusal is None]
        return self._obstacles[controller]


def _obstacles(cycle: Cycle) -> _Obstacles:
    eligible, checks = cycle.eligible(), cycle.domain_checks
    is_open = reduce(and_, (~check.failing(ALL_ROWS) for check in checks), eligible)
    return _Obstacles(cycle.incoming.admitted.requests, eligible, is_open, checks)


def _has_quota(controller: Controller) -> bool:
    """A quota has refused its pods, and now has room."""
    quotas, admitted = controller.state.quotas, controller.admitted
    if controller.forbidden is None or not isinstance(admitted, AdmittedTemplate):
        return False
    return quotas.room(quotas.for_pod(admitted.template), 1) > 0
