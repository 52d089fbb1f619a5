"""The EndpointSlice controller: a Service's pods as endpoints, and their topology hints.

Hints are those of a Service with no history of earlier ones. `topology-mode: Auto` shares endpoints
out by each zone's CPU, in the controller's own floating point, since a ceiling is taken of the
result. Where the controller breaks ties at random, this goes by order.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from math import ceil
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.names import CONTROL_PLANE_ROLES, REGION, ZONE, object_id
from bayplan.model.nodes import Node
from bayplan.model.pods import PodTemplate
from bayplan.model.quantity import CPU
from bayplan.model.routing import Endpoint, ServicePort
from bayplan.model.selectors import LabelSelector
from bayplan.model.workloads import Service
from bayplan.simulation.routing.policy import RoutingPolicy
from bayplan.simulation.state.cluster_state import ClusterState
from bayplan.simulation.state.nodes import NodeTable
from bayplan.simulation.state.pods import AdmittedTemplate, PodSet

_OVERLOAD = 1.2
_Place = tuple[str, str | None, str | None]


def templates_of(state: ClusterState, service: Service) -> list[AdmittedTemplate]:
    if not service.selector:
        return []
    pods = PodSet(frozenset([service.namespace]), LabelSelector.of(service.selector))
    return list(state.pod_counts.templates_in(pods))


def endpoints_of(state: ClusterState, service: Service) -> list[Endpoint]:
    places = state.nodes.cached("places of endpoints", lambda: _places(state.nodes))
    prefix, always = object_id("Pod", service.namespace, ""), service.publishes_not_ready
    endpoints: list[Endpoint] = []
    for admitted in templates_of(state, service):
        ports = tuple(port.name for port in service.ports if _answers(admitted.template, port))
        endpoints += [
            Endpoint(
                prefix + pod.name,
                *places[pod.row],
                always or (pod.ready and not pod.terminating),
                pod.ready,
                pod.terminating,
                ports,
            )
            for pod in admitted.placed
        ]
    return endpoints


def _places(nodes: NodeTable) -> list[_Place]:
    return [(n.name, n.labels.get(ZONE) or None, n.labels.get(REGION)) for n in nodes]


def _answers(template: PodTemplate, port: ServicePort) -> bool:
    return port.target_name is None or (port.target_name, port.protocol) in named_ports(template)


def named_ports(template: PodTemplate) -> list[tuple[str, str]]:
    """Each with its protocol."""
    running = (*template.containers, *(c for c in template.init_containers if c.sidecar))
    return [(port.name, port.protocol) for c in running for port in c.ports if port.name]


class HintsWithheld(Enum):
    """In the words of the controller's TopologyAwareHintsDisabled event."""

    NODE_INFO = (
        "Insufficient Node information: allocatable CPU or zone not specified on one or more nodes"
    )
    TOO_FEW = "Insufficient number of endpoints ({} endpoints, {} zones)"
    OVERLOAD = (
        "Unable to allocate minimum required endpoints to each zone without exceeding overload "
        "threshold ({} endpoints, {} zones)"
    )
    NO_ZONE = "One or more endpoints do not have a zone specified"


class ZoneShares:
    """Each zone's part of the CPU of the nodes that the controller counts."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        counted = [n for n in nodes if n.ready and n.labels.keys().isdisjoint(CONTROL_PLANE_ROLES)]
        self.without_zone = [node.name for node in counted if not node.labels.get(ZONE)]
        self.without_cpu = [node.name for node in counted if not node.allocatable.get(CPU)]
        cpu: Counter[str] = Counter()
        for node in counted:
            cpu[node.labels.get(ZONE, "")] += node.allocatable.get(CPU, 0)
        total = cpu.total() or 1
        self.shares = {zone: millis / total for zone, millis in sorted(cpu.items())}

    def minimums(self, endpoints: int) -> dict[str, int]:
        """Three equal zones and 11 endpoints: ceil(3.67 / 1.2) is 4 each, and 12 is too many."""
        return {z: ceil(share * endpoints * (1 / _OVERLOAD)) for z, share in self.shares.items()}

    def withheld_at(self, endpoints: int) -> HintsWithheld | None:
        if self.without_zone or self.without_cpu or len(self.shares) < 2:
            return HintsWithheld.NODE_INFO
        if endpoints < len(self.shares):
            return HintsWithheld.TOO_FEW
        return (
            HintsWithheld.OVERLOAD if sum(self.minimums(endpoints).values()) > endpoints else None
        )

    @property
    def always_enough(self) -> int:
        """From here on the minimums fit: they add up to less than N / 1.2 + zones."""
        return 6 * len(self.shares)


class HintedEndpoints(NamedTuple):
    endpoints: Sequence[Endpoint]
    withheld: HintsWithheld | None = None


def hinted(
    endpoints: Sequence[Endpoint], policy: RoutingPolicy, zones: ZoneShares
) -> HintedEndpoints:
    """The endpoints as the controller would write them. They must have no hints yet."""
    if policy.topology_keys and not policy.carries_region:
        endpoints = [replace(each, region=None) for each in endpoints]
    if not policy.lists_terminating:
        endpoints = [each for each in endpoints if each.ready or not each.terminating]
    if policy.auto:
        return _allocated(endpoints, zones)
    if policy.distribution is None:
        return HintedEndpoints(endpoints)
    return HintedEndpoints(
        [_hinted_for_itself(each, policy) if each.ready else each for each in endpoints]
    )


def _hinted_for_itself(endpoint: Endpoint, policy: RoutingPolicy) -> Endpoint:
    zone, node = endpoint.zone or "", endpoint.node
    return replace(
        endpoint,
        for_zones=(zone,) if zone or policy.hints_empty_zone else (),
        for_nodes=(node,) if node and policy.distribution == "PreferSameNode" else (),
    )


def _allocated(endpoints: Sequence[Endpoint], zones: ZoneShares) -> HintedEndpoints:
    own = Counter([each.zone or "" for each in endpoints if each.ready])
    if withheld := zones.withheld_at(own.total()) or (HintsWithheld.NO_ZONE if "" in own else None):
        return HintedEndpoints(endpoints, withheld)
    handed_over = _hand_overs(own, zones)

    def hint(endpoint: Endpoint) -> Endpoint:
        zone = endpoint.zone or ""
        receivers = handed_over.get(zone)
        return replace(endpoint, for_zones=(receivers.pop() if receivers else zone,))

    return HintedEndpoints([hint(each) if each.ready else each for each in endpoints])


def _hand_overs(own: Counter[str], zones: ZoneShares) -> Mapping[str, list[str]]:
    """For each zone with too many endpoints, the zones that get one of them."""
    total = own.total()
    surplus = {
        zone: own[zone] - max(zones.shares[zone] * total, minimum)
        for zone, minimum in zones.minimums(total).items()
    }
    handed_over: dict[str, list[str]] = {}
    while True:
        giver = max(surplus, key=surplus.__getitem__)
        receiver = min(surplus, key=surplus.__getitem__)
        spare, lacking = surplus[giver], -surplus[receiver]
        if min(spare, lacking) < 0.5 or max(spare, lacking) < 1:
            return handed_over
        handed_over.setdefault(giver, []).append(receiver)
        surplus[giver] -= 1
        surplus[receiver] += 1
