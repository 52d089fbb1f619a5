"""A Service as the plan has it: the workloads behind it, and where its endpoints are taken from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from bayplan.model.routing import Endpoint, EndpointSlice, Routing, ServicePort
from bayplan.model.selectors import LabelSelector
from bayplan.model.workloads import HorizontalPodAutoscaler, Service
from bayplan.questions.context import PlanContext
from bayplan.questions.traffic.routing import Clients, ServiceRouting
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.routing.endpoint_slices import (
    HintedEndpoints,
    endpoints_of,
    hinted,
    templates_of,
)
from bayplan.simulation.routing.policy import RoutingPolicy, minor_for, policy_of
from bayplan.simulation.state.pods import AdmittedTemplate

_ADDRESS_TYPES = ("IPv4", "IP", "IPv6")


class ClusterIndex:
    """Look-ups that all Services share, and every node as a client."""

    def __init__(self, context: PlanContext) -> None:
        self.context = context
        self.all_nodes = Clients(context.state.nodes)
        self.controllers = {each.id: each for each in context.simulator.controllers}
        self.autoscalers = {each.target: each for each in context.cluster.hpas}
        self.by_template = {
            c.admitted: c
            for c in context.simulator.controllers
            if isinstance(c.admitted, AdmittedTemplate)
        }
        self.slices: defaultdict[str, list[EndpointSlice]] = defaultdict(list)
        for each in context.cluster.endpoint_slices:
            self.slices[each.service].append(each)


class PlannedService:
    """A Service in the plan: the workloads behind it, and its endpoints."""

    def __init__(
        self,
        index: ClusterIndex,
        service: Service,
        *,
        port: ServicePort | None = None,
        external: bool = False,
    ) -> None:
        self.index = index
        self.context = index.context
        self.service = service
        self.external = external
        self.is_behind_load_balancer = external and service.type == "LoadBalancer"
        self.nlb = service.nlb if external else None
        self.splits_by_zone = self.nlb is not None and not self.nlb.cross_zone
        """Each zone with a healthy target gets an equal share, however many it has."""
        self.minor = minor_for(service.routing, self.context.cluster)
        self.policy = self.policy_under(service.routing, self.minor)
        self.templates = templates_of(self.context.state, service)
        self.port = port or self._first_answered_port()

    def policy_under(self, routing: Routing, minor: int) -> RoutingPolicy:
        """A headless Service's clients get every ready address from DNS, and pick one."""
        if self.service.headless:
            return RoutingPolicy(
                reads_zone_hints=False, reads_node_hints=False, falls_back_to_terminating=False
            )
        if self.nlb and self.nlb.ip_targets:
            return RoutingPolicy(local=True, ip_targets=True)
        return policy_of(routing, minor, external=self.external)

    def _first_answered_port(self) -> ServicePort | None:
        ports = self.service.ports
        answered = (port for port in ports if port not in self.unanswered_ports)
        return next(answered, ports[0] if ports else None)

    @cached_property
    def unanswered_ports(self) -> list[ServicePort]:
        endpoints = self.endpoints
        return [
            port
            for port in (self.service.ports if endpoints else ())
            if not any(port.name in each.ports for each in endpoints)
        ]

    @cached_property
    def owners(self) -> list[Controller]:
        """The one with the most replicas first."""
        index = self.index
        found = [index.by_template.get(admitted) for admitted in self.templates]
        ids = [
            pod.workload for s in self.templates if s not in index.by_template for pod in s.placed
        ]
        found += (index.controllers.get(each or "") for each in ids)
        return sorted(dict.fromkeys(filter(None, found)), key=lambda each: -each.wanted)

    @property
    def main_owner(self) -> Controller | None:
        scaled = (each for each in self.owners if each.id in self.index.autoscalers)
        return next(scaled, None) or next(iter(self.owners), None)

    @property
    def is_scaled_to_zero(self) -> bool:
        return bool(self.owners) and not any(each.wanted for each in self.owners)

    @property
    def autoscaler(self) -> HorizontalPodAutoscaler | None:
        return self.index.autoscalers.get(self.main_owner.id) if self.main_owner else None

    @cached_property
    def from_slices(self) -> bool:
        """Whether to use the input's EndpointSlices: not if it changes the pods or Service."""
        if self.service.id not in self.index.slices:
            return False
        observed = Counter(pod.observed for admitted in self.templates for pod in admitted.placed)
        changes = any(c.workload.template_changed or c.workload.scaled for c in self.owners)
        # A pod on a Node that the input lacks is placed afresh, but is no new pod to the slices.
        nodes = self.index.all_nodes.nodes
        displaced = sum(bool(each.node) and each.node not in nodes for each in self._listed)
        adds_pods = observed[True] and observed[False] > displaced
        return not (changes or adds_pods or (self.service.routing_changed and observed))

    @cached_property
    def endpoints(self) -> Sequence[Endpoint]:
        return self._listed if self.from_slices else endpoints_of(self.context.state, self.service)

    @cached_property
    def _listed(self) -> list[Endpoint]:
        """What the input's slices hold, of one address family."""
        slices = self.index.slices[self.service.id]
        present = {each.address_type for each in slices}
        family = next((each for each in _ADDRESS_TYPES if each in present), None)
        listed = (e for each in slices if each.address_type == family for e in each.endpoints)
        return list({(each.pod, each.ports): each for each in listed}.values())

    def now(self, clients: Clients) -> ServiceRouting:
        if not self.from_slices or self.service.routing_changed:
            return self.under(self.policy, clients)
        withheld = None
        if not any(each.for_zones for each in self.endpoints):
            withheld = hinted(self.endpoints, self.policy, clients.zone_shares).withheld
        return ServiceRouting(
            self.service, self.port, self.policy, HintedEndpoints(self.endpoints, withheld), clients
        )

    def under(self, policy: RoutingPolicy, clients: Clients) -> ServiceRouting:
        """The present endpoints, with the hints that this policy would give them."""
        endpoints = self.endpoints
        if self.from_slices:
            endpoints = [replace(each, for_zones=(), for_nodes=()) for each in endpoints]
        return self.through(endpoints, policy, clients)

    def through(
        self, endpoints: Sequence[Endpoint], policy: RoutingPolicy, clients: Clients
    ) -> ServiceRouting:
        with_hints = hinted(endpoints, policy, clients.zone_shares)
        return ServiceRouting(self.service, self.port, policy, with_hints, clients)

    def statement(self) -> str | None:
        """Why its calls are not kube-proxy's to route, or have nowhere to go."""
        service = self.service
        if service.type == "ExternalName":
            return f"It is a DNS alias of {service.external_name}, with no endpoints of its own."
        if not self.endpoints:
            return self._why_no_endpoints()
        if service.headless:
            return (
                "It is headless: DNS gives every ready pod's address and the client picks one, "
                "so no routing setting applies."
            )
        return None

    def _why_no_endpoints(self) -> str:
        if not self.service.selector:
            return "It has no selector, and the input holds no EndpointSlice with its endpoints."
        if not self.templates:
            return f"It selects no pods: none matches {LabelSelector.of(self.service.selector)}."
        if self.is_scaled_to_zero:
            return "It has no endpoints: what it selects runs no pods."
        return "It has no endpoints: none of the pods that it selects is on a node."
