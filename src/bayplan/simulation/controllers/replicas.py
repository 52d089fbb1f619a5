"""Controllers of interchangeable pods, and the pod that has no controller."""

from collections import Counter

from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.controllers.ranking import Ranking
from bayplan.simulation.state.pods import SimPod


class ReplicaController(Controller):
    def sync(self, *, preempt: bool = True) -> None:
        self.create_more(self.wanted - len(self.pods))
        self.plane.scheduler.schedule(self.pending, preempt=preempt)

    def surplus(self) -> list[SimPod]:
        pods, ranking = self.pods, Ranking()
        on_node = Counter(pod.row for pod in pods)
        for pod in pods:
            ranking.put(pod, ready=pod.ready, on_its_node=on_node[pod.row])
        return ranking.take(len(pods) - self.wanted, self.state.chooser)


class BarePodController(Controller):
    """Creates its one pod once. Nothing brings it back."""

    def sync(self, *, preempt: bool = True) -> None:
        if not self.created:
            self.create(self.shape, [self.workload.name])
        self.plane.scheduler.schedule(self.pending, preempt=preempt)

    def surplus(self) -> list[SimPod]:
        return []
