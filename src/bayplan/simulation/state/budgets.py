"""PodDisruptionBudgets: which cover a pod, and how many disruptions each still allows."""

from bayplan.model.cluster import Cluster
from bayplan.model.workloads import PodDisruptionBudget
from bayplan.simulation.state.census import Census
from bayplan.simulation.state.indexes import SelectorIndex
from bayplan.simulation.state.journal import Journal
from bayplan.simulation.state.pods import PodSet, Shape, SimPod


class Budgets:
    def __init__(self, cluster: Cluster, census: Census, journal: Journal) -> None:
        self._census = census
        self._journal = journal
        self._workloads = cluster.workloads
        self._spent: dict[PodDisruptionBudget, int] = {}
        self._covering: dict[Shape, list[PodDisruptionBudget]] = {}
        self._index: SelectorIndex[PodDisruptionBudget] = SelectorIndex()
        for budget in cluster.disruption_budgets:
            self._index.add(_pods_of(budget), budget)

    def covering(self, shape: Shape) -> list[PodDisruptionBudget]:
        if shape not in self._covering:
            self._covering[shape] = self._index.selecting(shape)
        return self._covering[shape]

    def spend(self, pod: SimPod) -> None:
        """Notes the loss of a pod, which a status read from the input cannot know of."""
        if _is_healthy(pod):
            for budget in self.covering(pod.shape):
                self._journal.put(self._spent, budget, self._spent.get(budget, 0) + 1)

    def allowed(self, budget: PodDisruptionBudget) -> int:
        if budget.disruptions_allowed is not None:
            return max(budget.disruptions_allowed - self._spent.get(budget, 0), 0)
        pods = [pod for shape in self._census.shapes_in(_pods_of(budget)) for pod in shape.placed]
        return max(sum(map(_is_healthy, pods)) - self._desired_healthy(budget, pods), 0)

    def _desired_healthy(self, budget: PodDisruptionBudget, pods: list[SimPod]) -> int:
        owners = {pod.workload for pod in pods}
        scaled = [w for w in self._workloads if w.id in owners and w.kind != "DaemonSet"]
        expected = sum(workload.replicas for workload in scaled) or len(pods)
        if budget.max_unavailable is not None:
            return max(expected - budget.max_unavailable.of(expected, round_up=True), 0)
        return budget.min_available.of(expected, round_up=True) if budget.min_available else 0


def _pods_of(budget: PodDisruptionBudget) -> PodSet:
    return PodSet(frozenset([budget.namespace]), budget.selector)


def _is_healthy(pod: SimPod) -> bool:
    return pod.ready and not pod.terminating
