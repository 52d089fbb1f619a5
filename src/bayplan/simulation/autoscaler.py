"""What Karpenter or cluster-autoscaler would do for Pending pods: add nodes that take them.

Which type or group the real one would pick is not modelled, only that some new node would do.
"""

from collections import Counter
from collections.abc import Iterator

from bayplan.model.nodes import Node, NodeGroup
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.growth import new_node
from bayplan.simulation.install import Install
from bayplan.simulation.state.pods import UNPLACED, Shape, SimPod

Offer = tuple[NodeGroup, Node]


class Autoscaler:
    """It changes the state, so callers that only ask a question wrap it in a trial."""

    def __init__(self, install: Install) -> None:
        self._install = install
        self._state = install.state
        self.groups = [group for group in install.cluster.node_groups if group.autoscaler]
        self._offers = [(group, each) for group in self.groups for each in group.templates]
        self._daemons = [c for c in install.queue if c.workload.kind == "DaemonSet"]
        self._members = Counter(node.group for node in install.cluster.nodes)
        self._capacity: dict[str | None, Counter[str]] = {g.name: Counter() for g in self.groups}
        for node in install.cluster.nodes:
            self._capacity.get(node.group, Counter()).update(node.capacity)
        self._shortlists: dict[tuple[Shape, tuple[str, ...]], list[Offer]] = {}
        self.added: dict[int, NodeGroup] = {}
        """The group of each new row."""
        self.at_limit: dict[str | None, NodeGroup] = {}
        """By workload, a group whose nodes would suit it but that may grow no further."""

    def add_one_of_each(self) -> range:
        """A node for every template, to see what they would make of a pod. Returns their rows."""
        numbered = enumerate(self._offers, len(self.added) + 1)
        return self._state.add_nodes(new_node(*offer, number) for number, offer in numbered)

    def grow(self) -> None:
        waiting = [c for c in self._install.queue if c not in self._daemons and not c.is_settled]
        for controller in waiting if self.groups else ():
            while self._add_node_for(controller):
                self._install.settle([c for c in waiting if not c.is_settled], preempt=False)

    def _add_node_for(self, controller: Controller) -> bool:
        scheduler = self._install.scheduler
        for pod in _one_of_each_kind(controller.pending):
            for group, template in [] if scheduler.bypass(pod) else self._shortlist(pod):
                if not self._has_room(group, template):
                    self.at_limit.setdefault(controller.id, group)
                elif self._try(group, template, pod):
                    return True
        return False

    def _try(self, group: NodeGroup, template: Node, pod: SimPod) -> bool:
        """Keeps the node if the pod fits once the node has its daemons."""
        journal = self._state.journal
        mark = journal.mark()
        (row,) = self._state.add_nodes([new_node(group, template, len(self.added) + 1)])
        self._install.settle(self._daemons, preempt=False)
        self._install.scheduler.schedule([pod], preempt=False)
        if pod.row == UNPLACED:
            journal.rewind(mark)
            return False
        self.added[row] = group
        self._members[group.name] += 1
        self._capacity[group.name].update(template.capacity)
        return True

    def _shortlist(self, pod: SimPod) -> list[Offer]:
        """The offers that pass the checks on which other nodes have no bearing."""
        key = (pod.shape, pod.claims)
        if key not in self._shortlists:
            with self._state.journal.trial():
                rows = self.add_one_of_each()
                suits = self._install.scheduler.cycle(pod).passes_local_checks()[rows.start :]
            self._shortlists[key] = [
                offer for offer, ok in zip(self._offers, suits, strict=True) if ok
            ]
        return self._shortlists[key]

    def _has_room(self, group: NodeGroup, template: Node) -> bool:
        if group.max_count is not None and self._members[group.name] >= group.max_count:
            return False
        held = self._capacity[group.name]
        return all(held[r] + template.capacity.get(r, 0) <= n for r, n in group.limits.items())


def _one_of_each_kind(pods: list[SimPod]) -> Iterator[SimPod]:
    return iter({(pod.shape, pod.claims): pod for pod in reversed(pods)}.values())
