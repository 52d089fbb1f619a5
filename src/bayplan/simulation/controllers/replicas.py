"""Controllers of interchangeable pods, and the pod that has no controller."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from operator import itemgetter

from bayplan.simulation.chooser import Chooser
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.state.pods import UNPLACED, SimPod


def victims(
    pods: Iterable[SimPod],
    count: int,
    on_node: Mapping[int, int],
    chooser: Chooser,
    unready: Container[SimPod],
) -> list[SimPod]:
    """Those that a ReplicaSet deletes. `on_node` counts all of the Deployment's live pods.

    They are ranked once, so one node can lose several. Ages are compared so coarsely, and then
    by UID, that what is left after these rules is as good as chance.
    """
    tiers: defaultdict[tuple[bool, bool, int, int], list[SimPod]] = defaultdict(list)
    for pod in pods if count > 0 else ():
        rank = (pod.row != UNPLACED, pod not in unready, pod.deletion_cost, -on_node[pod.row])
        tiers[rank].append(pod)
    chosen: list[SimPod] = []
    for _, tied in sorted(tiers.items(), key=itemgetter(0)):
        if len(chosen) + len(tied) <= count:
            chosen += tied
            continue
        while len(chosen) < count:
            chosen.append(tied.pop(chooser.choose("victim", tied)))
        break
    return chosen


class ReplicaController(Controller):
    def sync(self, *, preempt: bool = True) -> None:
        self.create(self.shape, self.next_names(self.wanted - len(self.pods)))
        self.plane.scheduler.schedule(self.pending, preempt=preempt)

    def surplus(self) -> list[SimPod]:
        pods = self.pods
        unready = {pod for pod in pods if not pod.ready}
        on_node = Counter(pod.row for pod in pods)
        return victims(pods, len(pods) - self.wanted, on_node, self.state.chooser, unready)


class BarePodController(Controller):
    """Creates its one pod once. Nothing brings it back."""

    def sync(self, *, preempt: bool = True) -> None:
        if not self.created:
            self.create(self.shape, [self.workload.name])
        self.plane.scheduler.schedule(self.pending, preempt=preempt)

    def surplus(self) -> list[SimPod]:
        return []
