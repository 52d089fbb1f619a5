"""The nodes' address use as planned, and with every node group and HPA at its maximum."""

from collections import Counter
from collections.abc import Iterator

from bayplan.model import assumptions as standing
from bayplan.model.network import POD_ENI, Network
from bayplan.model.nodes import Node, NodeGroup
from bayplan.model.quantity import PODS
from bayplan.model.source import Source
from bayplan.model.wording import counted, listed
from bayplan.questions.subnet_usage import IpUsage
from bayplan.simulation.autoscaling.node_groups import MOST_ADDED_NODES, Limit, ScaleUp
from bayplan.simulation.cni.aws_node import IpDemand, total_held
from bayplan.simulation.cni.vpc import PodsByNode, VpcIpState
from bayplan.simulation.replica_ranges import maxima, scale_to
from bayplan.simulation.simulator import Simulator
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.pods import POOL_PODS

# aws-node and kube-proxy. They take a pod slot on every node, whether or not the input has them.
LEAST_HOST_NETWORK_PODS = 2


class AddressForecast:
    """The nodes' IP pools as planned (`now`) and at maximum size (`maximum`)."""

    def __init__(self, simulator: Simulator, network: Network, pods: int | None = None) -> None:
        """With `pods`, every node is taken to run that many in place of the planned ones."""
        state = simulator.state
        self.simulator = simulator
        self.network = network
        self.observed = state.observed_load
        self.cluster = simulator.cluster
        self.pods = pods
        self.pod_room = _room_for_pods(state)
        """By node row: how many pods that need an address max pods has room for."""
        self.bare_nodes = _running_without_pods(state) if pods is None else []
        """Running nodes, where the input shows no pod on any of them."""
        if pods is None:
            self.now = IpUsage(
                state.load(), state.addresses() or VpcIpState(network, self.observed)
            )
        else:
            load = _uniform(state, pods)
            if _running_without_pods(state) and _could_be_running(network, load):
                self.observed = load
            self.now = self.after(VpcIpState(network, self.observed), load)
        self.groups = {group.name: group for group in self.cluster.node_groups}
        self.launched = {each.row for each in simulator.launches}
        autoscaled = [group for group in simulator.node_groups.autoscaled if not group.node_pool]
        self._unbounded_groups = [g.name for g in autoscaled if not _has_maximum(simulator, g)]
        self.maximum = self.now
        with state.journal.trial():
            if _grow_to_maximum(simulator):
                load = self._filled(simulator) if pods is None else _uniform(state, pods)
                self.maximum = self.after(self.now.ip_state, load)
                self.pod_room += _room_for_pods(state)[len(self.pod_room) :]

    def is_of_node_pool(self, node: Node) -> bool:
        group = self.groups.get(node.group or "")
        return bool(group and group.node_pool)

    def source_of(self, variable: str) -> Source:
        found = self.network.variables.get(variable)
        return found.source if found else self.network.source

    def nodes_with_guessed_pools(self) -> list[Node]:
        """The running nodes whose addresses follow from nothing at all in the input."""
        if any(need != IpDemand() for need in self.now.load.needs):
            return []
        observed = {subnet.name for subnet in self.network.subnets if subnet.used is not None}
        return [
            node
            for node in self.bare_nodes
            if node.network and not node.network.enis and node.network.subnet not in observed
        ]

    @staticmethod
    def after(ip_state: VpcIpState, load: PodsByNode) -> IpUsage:
        return IpUsage(load, ip_state.following(load).after_cooldown())

    def _filled(self, simulator: Simulator) -> PodsByNode:
        """A group only grows because its nodes are busy, so an added node is never left idle."""
        state, launched = simulator.state, {each.row for each in simulator.launches}
        nodes, needs = state.load()
        pods: Counter[str | None] = Counter()
        members = Counter(node.group for node in self.now.load.nodes)
        for node, need in zip(*self.now.load, strict=True):
            pods[node.group] += need.pool_pods
        room, filled = _room_for_pods(state), list(needs)
        for row in set(range(len(self.now.load.nodes), len(nodes))) - launched:
            group = nodes[row].group
            average = min(max(-(-pods[group] // max(members[group], 1)), 1), room[row])
            filled[row] = needs[row]._replace(pool_pods=max(needs[row].pool_pods, average))
        return PodsByNode(nodes, filled)

    def assumptions(self) -> Iterator[str]:
        yield standing.ADDRESSES
        yield from self.network.assumptions
        if self.bare_nodes:
            yield (
                f"The input shows no pods on its {counted(len(self.bare_nodes), 'running node')}, "
                "so only planned pods are counted there. Add `kubectl get pods -A -o json`."
            )
        if self.pods == 0:
            yield "No pod needs an address. --pods gives the number on each node."
        added = list(self.maximum.load.nodes)[len(self.now.load.nodes) :]
        if self.pods is None and not all(map(self.is_of_node_pool, added)):
            yield standing.MAXIMUM_SIZE
        if any(group.node_pool for group in self.groups.values()):
            yield standing.NODE_POOL_MAXIMUM
        if unbounded := self._unbounded_groups:
            named = f"node {'group' if len(unbounded) == 1 else 'groups'} {listed(unbounded)}"
            yield f"No maximum is known for {named}, so only growth for HPAs is counted."
        if self.network.cni != self.network.running_cni and self._has_running_nodes():
            yield "Under the changed CNI settings, each pool is taken to be that of a fresh node."
        if any(host.rules.uncertain_prefixes for host in self.now.kinds):
            yield "With WARM_PREFIX_TARGET above 1, a growing pool takes the most that it can."
        if any(host.pool.scattered for host in self.now.kinds):
            yield "Where pods leave a node, the rest pin as many ENIs and prefixes as they can."

    def _has_running_nodes(self) -> bool:
        return any(node.network and node.network.running for node in self.now.load.nodes)


def _has_maximum(simulator: Simulator, group: NodeGroup) -> bool:
    """A NodePool has none, since its pods decide the sizes and the number of its nodes."""
    if group.node_pool:
        return False
    limits = simulator.node_groups.room_by_limit(group, group.templates)
    return Limit.MAX_SIZE in limits or bool(group.autoscaler and Limit.SPREAD_GROUP in limits)


def _grow_to_maximum(simulator: Simulator) -> bool:
    """Takes every node group and HPA to its maximum. False if each is there already."""
    scaled = maxima(simulator)
    # Karpenter answers Pending pods at once, without waiting for other groups to grow.
    if simulator.karpenter.groups:
        scale_to(simulator, scaled)
    groups = (group for group in simulator.cluster.node_groups if _has_maximum(simulator, group))
    added = simulator.node_groups.launch(ScaleUp(group, MOST_ADDED_NODES) for group in groups)
    if added:
        simulator.sync_until_stable([c for c in simulator.queue if not c.is_settled])
    if not simulator.karpenter.groups:
        scale_to(simulator, scaled)
    if added:
        simulator.autoscale()
    return bool(added or scaled)


def _running_without_pods(state: ClusterState) -> list[Node]:
    if any(need != IpDemand() for need in state.observed_load.needs):
        return []
    return [node for node in state.nodes if node.network and node.network.running]


def _could_be_running(network: Network, load: PodsByNode) -> bool:
    """Whether the subnets' observed totals can have this load in them already."""
    ip_state = VpcIpState(network, load, network.running_cni)
    held = total_held(Counter(host.pool for host in ip_state.hosts.values()))
    return all(each.addresses <= ip_state.accounts[name].used for name, each in held.items())


def _room_for_pods(state: ClusterState) -> list[int]:
    on_host = state.requested(PODS) - state.requested(POOL_PODS) - state.requested(POD_ENI)
    room = state.nodes.allocatable(PODS) - on_host.clip(min=LEAST_HOST_NETWORK_PODS)
    return list(room.clip(min=0).tolist())


def _uniform(state: ClusterState, pods: int) -> PodsByNode:
    return PodsByNode(state.nodes, [IpDemand(min(pods, room)) for room in _room_for_pods(state)])
