"""A DaemonSet's rolling update: a few nodes at a time, each on its own."""

from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.controllers.daemon_set import DaemonSetController
from bayplan.simulation.rollouts.rollout import Rollout
from bayplan.simulation.state.pods import UNPLACED, SimPod


class DaemonSetUpdate(Rollout):
    def __init__(self, controller: Controller) -> None:
        assert isinstance(controller, DaemonSetController)
        assert controller.workload.strategy is not None
        super().__init__(controller, controller.pods)
        self._set = controller
        allowed, nodes = controller.allowed_nodes(), self.state.nodes
        rows = {pod: _row_of(pod, self) for pod in self.old}
        self._untouched = {nodes[row].name: pod for pod, row in rows.items() if allowed[row]}
        kept = set(self._untouched.values())
        self._unwanted = [pod for pod in rows if pod not in kept]
        self._wanted_new = len(self._untouched)
        strategy = controller.workload.strategy
        self.surge = strategy.max_surge.of(self._wanted_new, round_up=True)
        self._unavailable = strategy.max_unavailable.of(self._wanted_new, round_up=True)
        self._in_hand: dict[str, tuple[SimPod, SimPod | None]] = {}
        """By node: its old pod, and its new one once that exists."""

    @property
    def wanted_new(self) -> int:
        return self._wanted_new

    @property
    def may_be_unavailable(self) -> int:
        return len(self._unwanted) + (0 if self.surge else max(self._unavailable, 1))

    def create(self) -> None:
        """Without surge the old pod must be gone first. With it, the node needs room for both."""
        for node, (old, new) in self._in_hand.items():
            if new is None and (self.surge or not old.exists):
                pods = self._set.create_for([node])
                self._add(pods)
                self._in_hand[node] = (old, pods[0] if pods else None)

    def choose(self) -> None:
        self._give_up([pod for pod in self._unwanted if pod in self.old])
        for node, (old, new) in list(self._in_hand.items()):
            if new is not None and new not in self.pending and new not in self.starting:
                del self._in_hand[node]
                self._give_up([old] if self.surge else [])
        while self._untouched and len(self._in_hand) < (self.surge or max(self._unavailable, 1)):
            node, old = self._untouched.popitem()
            self._in_hand[node] = (old, None)
            self._give_up([] if self.surge else [old])


def _row_of(pod: SimPod, rollout: Rollout) -> int:
    return rollout.state.nodes.row_of[pod.only_node or ""] if pod.row == UNPLACED else pod.row
