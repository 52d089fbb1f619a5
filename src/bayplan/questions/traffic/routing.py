"""Routes one Service port from a set of client nodes, and computes the traffic figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from bayplan.model.frozen import FrozenDict
from bayplan.model.names import HOSTNAME, LEGACY_ZONE, REGION, ZONE
from bayplan.model.nodes import Node
from bayplan.model.replies.traffic import NO_ZONE, ServiceTraffic
from bayplan.model.routing import Endpoint, ServicePort
from bayplan.model.wording import listed
from bayplan.model.workloads import Service
from bayplan.simulation.routing.endpoint_slices import HintedEndpoints, ZoneShares
from bayplan.simulation.routing.kube_proxy import NODE_NAME, Choice, KubeProxy
from bayplan.simulation.routing.policy import RoutingPolicy

_DIGITS = 9
"""Enough for any use, and few enough that sums of thirds come out as 1."""


class Flow(NamedTuple):
    """Calls that start in one zone and share one choice of endpoints."""

    zone: str | None
    calls: int
    nodes: int
    choice: Choice


class Clients:
    """The calling nodes, by weight. Nodes that kube-proxy treats alike are routed once."""

    def __init__(self, nodes: Iterable[Node], calls: Mapping[str, int] | None = None) -> None:
        """Without `calls` by node name, every node calls equally."""
        self.nodes = {node.name: node for node in nodes if node.name}
        self.calls = {name: 1 if calls is None else calls.get(name, 0) for name in self.nodes}
        self.total = sum(self.calls.values())
        self.zone_of = {name: node.zone for name, node in self.nodes.items()}
        self._class_of: dict[str, int] = {}
        self._by_hostname: defaultdict[str | None, list[str]] = defaultdict(list)
        representatives: dict[Node, int] = {}
        for name, node in self.nodes.items():
            if self.calls[name]:
                self._class_of[name] = representatives.setdefault(
                    _representative(node), len(representatives)
                )
                self._by_hostname[node.labels.get(HOSTNAME)].append(name)
        self._representatives = list(representatives)
        self._nodes_in = Counter(self._class_of.values())
        self._calls_in: Counter[int] = Counter()
        for name, index in self._class_of.items():
            self._calls_in[index] += self.calls[name]

    @cached_property
    def zone_shares(self) -> ZoneShares:
        return ZoneShares(self.nodes.values())

    def flows(self, proxy: KubeProxy) -> Iterator[Flow]:
        nodes, calls = self._nodes_in.copy(), self._calls_in.copy()
        for name in self._singled_out(proxy):
            nodes[self._class_of[name]] -= 1
            calls[self._class_of[name]] -= self.calls[name]
            yield Flow(self.zone_of[name], self.calls[name], 1, proxy.choose(self.nodes[name]))
        for index, node in enumerate(self._representatives):
            if nodes[index]:
                yield Flow(node.zone, calls[index], nodes[index], proxy.choose(node))

    def _singled_out(self, proxy: KubeProxy) -> Iterable[str]:
        names: list[str] = []
        for key, choices in proxy.tiers:
            if key == NODE_NAME:
                names += (name for name in choices if name in self._class_of)
            elif key == HOSTNAME:
                names += (name for value in choices for name in self._by_hostname.get(value, ()))
        return names

    def dropped(self, proxy: KubeProxy) -> list[Node]:
        return [self.nodes[name] for name in self._class_of if not proxy.choose(self.nodes[name])]


class ServiceRouting:
    """One Service port in one state: its endpoints, kube-proxy's choices and the figures."""

    def __init__(
        self,
        service: Service,
        port: ServicePort | None,
        policy: RoutingPolicy,
        hinted: HintedEndpoints,
        clients: Clients,
    ) -> None:
        self.service = service
        self.port = port
        self.policy = policy
        self.clients = clients
        # Hints are shared out over all of a Service's endpoints, whichever ports they answer.
        self.endpoints, self.withheld = hinted
        answering = self.endpoints
        if port is not None:
            answering = [each for each in answering if port.name in each.ports]
        self.proxy = KubeProxy(answering, policy)
        self._flows = list(clients.flows(self.proxy))
        self.delivered = sum(flow.calls for flow in self._flows if flow.choice)

    @cached_property
    def ready_count(self) -> int:
        return sum([each.ready for each in self.endpoints])

    def zone_of(self, endpoint: Endpoint) -> str | None:
        """Where it is, even if the controller does not know."""
        return endpoint.zone or self.clients.zone_of.get(endpoint.node or "")

    def by_zone(self, endpoints: Sequence[Endpoint]) -> Counter[str]:
        return Counter([each.zone or self.zone_of(each) or NO_ZONE for each in endpoints])

    def ready_in_words(self) -> str:
        """`2 in us-east-1a and 1 in us-east-1b`."""
        return listed(f"{n} in {z}" for z, n in sorted(self.by_zone(self.proxy.ready).items()))

    @cached_property
    def load(self) -> dict[str, float]:
        """Each called pod's share of the delivered calls."""
        calls: Counter[int] = Counter()
        for flow in self._flows:
            calls[id(flow.choice)] += flow.calls
        load: dict[str, float] = {}
        for key, choice in {id(flow.choice): flow.choice for flow in self._flows}.items():
            each = calls[key] / (len(choice) * self.delivered) if choice else 0
            for endpoint in choice:
                load[endpoint.pod] = load.get(endpoint.pod, 0) + each
        return load

    def _matrix(self) -> dict[str, dict[str, float]]:
        matrix: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        zones: dict[int, Counter[str]] = {}
        for zone, calls, _, choice in self._flows:
            if id(choice) not in zones:
                zones[id(choice)] = self.by_zone(choice)
            for target, count in zones[id(choice)].items():
                matrix[zone or NO_ZONE][target] += calls * count / (len(choice) * self.delivered)
        return {zone: dict(sorted(row.items())) for zone, row in sorted(matrix.items())}

    def same_node_share(self) -> float | None:
        calls = 0.0
        on_nodes: dict[int, Counter[str | None]] = {}
        for name, node in self.clients.nodes.items():
            if self.clients.calls[name] and (choice := self.proxy.choose(node)):
                if id(choice) not in on_nodes:
                    on_nodes[id(choice)] = Counter([each.node for each in choice])
                calls += self.clients.calls[name] * on_nodes[id(choice)][name] / len(choice)
        return round(calls / self.delivered, _DIGITS) if self.delivered else None

    @cached_property
    def traffic(self) -> ServiceTraffic:
        matrix, load, total = self._matrix(), self.load, self.clients.total
        hottest = min(load, key=lambda pod: (-round(load[pod], _DIGITS), pod), default=None)
        sharing = max(len(self.proxy.ready), len(load))
        return ServiceTraffic(
            name=self.service.id,
            mode=mode_of(self.policy),
            endpoints=len(self.proxy.ready),
            hints=self.proxy.uses_hints,
            hints_withheld=self._event(),
            cross_zone_share=_crossing(matrix),
            dropped_share=round(1 - self.delivered / total, _DIGITS) if total else 0.0,
            dropped_nodes=sum(flow.nodes for flow in self._flows if not flow.choice),
            hottest_pod=hottest,
            hottest_to_mean=round(load[hottest] * sharing, _DIGITS) if hottest else None,
            matrix={z: {t: round(s, _DIGITS) for t, s in row.items()} for z, row in matrix.items()},
            dropped_by_zone=self._dropped_by_zone(),
        )

    def _dropped_by_zone(self) -> dict[str, float]:
        calls: Counter[str] = Counter()
        dropped: Counter[str] = Counter()
        for flow in self._flows:
            calls[flow.zone or NO_ZONE] += flow.calls
            dropped[flow.zone or NO_ZONE] += 0 if flow.choice else flow.calls
        return {zone: round(n / calls[zone], _DIGITS) for zone, n in sorted(dropped.items()) if n}

    def _event(self) -> str | None:
        if self.withheld is None:
            return None
        return self.withheld.value.format(self.ready_count, len(self.clients.zone_shares.shares))


def mode_of(policy: RoutingPolicy) -> str:
    if policy.ip_targets:
        return "IP targets"
    if policy.local:
        return "traffic policy Local"
    if policy.topology_keys:
        return f"topologyKeys: [{', '.join(policy.topology_keys)}]"
    if policy.auto:
        return "topology-mode: Auto"
    return f"trafficDistribution: {policy.distribution}" if policy.distribution else "default"


def _representative(node: Node) -> Node:
    labels = node.labels
    return Node("", FrozenDict({k: labels[k] for k in (ZONE, LEGACY_ZONE, REGION) if k in labels}))


def _crossing(matrix: dict[str, dict[str, float]]) -> float | None:
    known = [
        share if zone != target else 0.0
        for zone, row in matrix.items()
        for target, share in row.items()
        if NO_ZONE not in (zone, target)
    ]
    return round(sum(known), _DIGITS) if known else None
