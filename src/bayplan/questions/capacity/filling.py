"""Scales a workload out until the engine places no more of it. Nothing is preempted."""

from collections import Counter

import numpy as np

from bayplan.model.quantity import PODS
from bayplan.simulation.arrays import ALL_ROWS, Ints
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.install import MOST_REPLICAS, Install
from bayplan.simulation.scheduler.cycle import Cycle
from bayplan.simulation.state.pods import UNPLACED, SimPod

_FIRST_STEP = 16


def room_by_node(cycle: Cycle) -> Ints:
    """How many such pods each node takes by the checks that its own pods decide."""
    low = np.zeros(len(cycle.incoming.nodes), np.int64)
    high = np.minimum(cycle.incoming.nodes.allocatable(PODS), MOST_REPLICAS)
    step = 1  # Doubling up from 1 never imagines so many pods that their requests overflow.
    while (undecided := low < high).any():
        trying = np.minimum(low + step, (low + high + 1) // 2)
        fits = cycle.passes_local_checks(ALL_ROWS, np.maximum(trying - 1, 0))
        low = np.where(undecided & fits, trying, low)
        high = np.where(undecided & ~fits, trying - 1, high)
        step = min(step * 2, MOST_REPLICAS)
    return low


def next_cycle(install: Install, controller: Controller) -> Cycle | None:
    """Of one more pod, if the scheduler would see it. It may create claims, so use a trial."""
    pod = controller.one_more()
    if isinstance(pod, SimPod) and not install.scheduler.bypass(pod):
        return install.scheduler.cycle(pod)
    return None


def fill(install: Install, controller: Controller) -> Counter[int]:
    """Returns the pods gained, by row. It leaves the state full, so callers wrap it in a trial."""
    before = placed_by_row(controller)
    step = _FIRST_STEP
    while controller.is_settled and len(controller.pods) < MOST_REPLICAS:
        controller.scale(min(len(controller.pods) + step, MOST_REPLICAS))
        controller.sync(preempt=False)
        step *= 2
    return placed_by_row(controller) - before


def placed_by_row(controller: Controller) -> Counter[int]:
    return Counter(pod.row for pod in controller.pods if pod.row != UNPLACED)
