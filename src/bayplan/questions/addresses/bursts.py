"""The largest bursts of pods on a node that rollouts, scale-outs and outages cause, and their wait.

Each is one seeded run of the event's first moment, so another placement may give a larger one.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from heapq import nlargest
from typing import NamedTuple

from bayplan.model.replies.addresses import Burst, BurstCause
from bayplan.questions.addresses.forecast import AddressForecast
from bayplan.simulation.chooser import SeededChooser
from bayplan.simulation.cni.burst import PodChange, wait_seconds
from bayplan.simulation.cni.vpc import PodsByNode, VpcIpState
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.disruption import replace_pods
from bayplan.simulation.replica_ranges import maxima, scale_to
from bayplan.simulation.rollouts.deployment import surge_and_unavailable
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.pods import POOL_PODS, UNPLACED

_ROLLOUTS_TRIED = 5

Event = tuple[str, Callable[[], object]]
"""Its name in words, and what makes it happen."""


class Arrivals(NamedTuple):
    burst: Burst
    before: PodsByNode
    """With the nodes that are launched for it, and without those that are lost."""
    by_row: Mapping[int, PodChange]

    def waits(self, now: VpcIpState) -> dict[int, int | None]:
        """By row. Each node is taken alone."""
        start = now.following(self.before)
        wait, hosts = cache(partial(wait_seconds, accounts=start.accounts)), start.hosts
        return {row: wait(hosts[row], each) for row, each in self.by_row.items() if row in hosts}

    def longest_wait(self, now: VpcIpState) -> int | None:
        waits = self.waits(now).values()
        return None if None in waits else max(filter(None, waits), default=0)


def on_nodes_with_room(forecast: AddressForecast, pods: int) -> Arrivals:
    """`--burst`. The scheduler puts no more on a node than max pods allows."""
    hosts, room = forecast.now.ip_state.hosts, forecast.pod_room
    rows = (row for row, host in hosts.items() if host.need.pool_pods + pods <= room[row])
    by_row = dict.fromkeys(rows, PodChange(pods))
    return Arrivals(Burst("burst", "--burst", pods), forecast.now.load, by_row)


def largest_bursts(forecast: AddressForecast, asked: int | None) -> Iterator[Arrivals]:
    if asked and (arrivals := on_nodes_with_room(forecast, asked)).by_row:
        yield arrivals
    if forecast.pods is not None:
        return
    simulator = forecast.simulator
    scale_out = partial(scale_to, simulator, maxima(simulator))
    events: dict[BurstCause, list[Event]] = {
        "rollout": list(_rollouts(simulator)),
        "scale-out": [("a scale-out to every maximum", scale_out)],
        "outage": list(_outages(simulator, forecast.now.load)),
    }
    for cause, alike in events.items():
        found = (_arrivals(simulator, cause, event) for event in alike)
        largest = max(found, key=_pods_moved, default=None)
        if largest and largest.burst.pods:
            yield largest


def _pods_moved(arrivals: Arrivals) -> int:
    """Pods that leave count too, since the new ones wait for their addresses to cool."""
    return max(map(sum, arrivals.by_row.values()), default=0)


def _arrivals(simulator: Simulator, cause: BurstCause, event: Event) -> Arrivals:
    state, bindings, (words, happen) = simulator.state, simulator.scheduler.bindings, event
    earlier, start = len(bindings), state.load().needs
    with state.branch(SeededChooser(0)):
        happen()
        nodes, needs = state.load()
        bound = {pod for each in bindings[earlier:] for pod in each.pods}
        placed = (pod for pod in bound if pod.exists and pod.row != UNPLACED)
        rows = Counter(pod.row for pod in placed if POOL_PODS in pod.admitted.load)
    before, by_row = [*start, *needs[len(start) :]], {}
    for row, arriving in rows.items():
        staying = needs[row].pool_pods - arriving
        if row >= len(start):
            before[row] = needs[row]._replace(pool_pods=staying)
        if nodes[row].network:
            by_row[row] = PodChange(arriving, before[row].pool_pods - staying)
    most = max((each.arriving for each in by_row.values()), default=0)
    return Arrivals(Burst(cause, words, most), PodsByNode(nodes, before), by_row)


def _rollouts(simulator: Simulator) -> Iterator[Event]:
    """Other kinds than Deployments replace one pod of a node at a time."""

    def pods_per_node(controller: Controller) -> float:
        return _created_at_once(controller) / len({pod.row for pod in controller.pods})

    def begin(controller: Controller) -> None:
        if _is_recreated(controller):
            simulator.state.remove_all(controller.pods)
        controller.revise()
        simulator.scheduler.schedule(controller.create_more(_created_at_once(controller)))
        simulator.autoscale([controller])

    deployments = (
        each
        for each in simulator.queue
        if each.workload.kind == "Deployment" and each.workload.strategy and each.pods
        if not each.workload.template.host_network
    )
    for controller in nlargest(_ROLLOUTS_TRIED, deployments, key=pods_per_node):
        yield f"an update of {controller.id}", partial(begin, controller)


def _is_recreated(controller: Controller) -> bool:
    strategy = controller.workload.strategy
    return strategy is not None and strategy.type == "Recreate"


def _created_at_once(controller: Controller) -> int:
    if _is_recreated(controller):
        return controller.wanted
    return min(sum(surge_and_unavailable(controller.workload)), controller.wanted)


def _outages(simulator: Simulator, load: PodsByNode) -> Iterator[Event]:
    """The loss of the node, and of the zone, with the most pods."""

    def lose(rows: list[int], zone: str | None = None) -> None:
        ids = {pod.workload for row in rows for pod in simulator.state.pods_on[row]}
        if zone:
            simulator.node_groups.mark_down(lambda node: node.zone == zone)
        simulator.state.remove_node(*rows)
        owners = [
            each for each in simulator.queue if each.id in ids and each.id in simulator.owners
        ]
        simulator.autoscale(replace_pods(simulator, owners))

    nodes, pods = load.nodes, [need.pool_pods for need in load.needs]
    if not any(pods):
        return
    busiest = pods.index(max(pods))
    yield f"the loss of {nodes[busiest].name}", partial(lose, [busiest])
    by_zone: Counter[str | None] = Counter()
    for node, count in zip(nodes, pods, strict=True):
        by_zone[node.zone] += count
    if len(by_zone) > 1 and (zone := by_zone.most_common(1)[0][0]):
        rows = [row for row, node in enumerate(nodes) if node.zone == zone]
        yield f"the loss of {zone}", partial(lose, rows, zone)
