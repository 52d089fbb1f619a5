"""Controllers of interchangeable pods, and the pod that has no controller."""

from collections import Counter
from math import inf

from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.state.pods import UNPLACED, SimPod


class ReplicaController(Controller):
    def sync(self, *, preempt: bool = True) -> None:
        self.create(self.shape, self.next_names(self.wanted - len(self.pods)))
        self.plane.scheduler.schedule(self.pending, preempt=preempt)

    def surplus(self) -> list[SimPod]:
        """Ranked once, as the ReplicaSet controller does, so one node can lose several."""
        pods = self.pods
        on_node = Counter(pod.row for pod in pods)

        def rank(pod: SimPod) -> tuple[bool, bool, int, int, float]:
            started = inf if pod.started is None else pod.started
            return (pod.row != UNPLACED, pod.ready, pod.deletion_cost, -on_node[pod.row], -started)

        return sorted(pods, key=rank)[: max(len(pods) - self.wanted, 0)]


class BarePodController(Controller):
    """Creates its one pod once. Nothing brings it back."""

    def sync(self, *, preempt: bool = True) -> None:
        if not self.created:
            self.create(self.shape, [self.workload.name])
        self.plane.scheduler.schedule(self.pending, preempt=preempt)

    def surplus(self) -> list[SimPod]:
        return []
