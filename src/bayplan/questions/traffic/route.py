"""The `route` command: where the calls to one Service go, now and as the cluster changes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.errors import UsageError
from bayplan.model.findings import Finding
from bayplan.model.replies.route import Client, EndpointShare, Moment, Route
from bayplan.model.routing import ServicePort
from bayplan.model.targets import no_nodes, not_found, parse_target
from bayplan.model.wording import counted, listed
from bayplan.model.workloads import Service
from bayplan.questions.context import PlanContext
from bayplan.questions.replies import common_fields
from bayplan.questions.traffic import hints, load_balancers, modes
from bayplan.questions.traffic.findings import (
    DROPPED,
    Calls,
    findings_of,
)
from bayplan.questions.traffic.question import caveats
from bayplan.questions.traffic.routing import Clients, ServiceRouting
from bayplan.questions.traffic.scenarios import (
    AFTER_AN_UPDATE,
    RoutingScenario,
    ScenarioSimulator,
    calls_of,
    unplaced,
)
from bayplan.questions.traffic.service import ClusterIndex, PlannedService
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.rollouts import update_for
from bayplan.simulation.routing.endpoint_slices import templates_of
from bayplan.simulation.routing.policy import policy_of

REPLACED_PODS = 6_000


class RouteRequest(NamedTuple):
    target: str
    namespace: str
    caller: str | None
    port: str | None
    external: bool
    compare: bool
    replicas: tuple[int, int] | None


def route(context: PlanContext, request: RouteRequest) -> Route:
    index = ClusterIndex(context)
    service = _service_of(index, request)
    if not context.state.nodes:
        raise no_nodes("call from")
    planned = PlannedService(
        index, service, port=_port_of(service, request), external=request.external
    )
    caller = _caller_of(index, request)
    clients, calls_from = _clients(planned, caller)
    now, statement = planned.now(clients), planned.statement()
    changes, losses = ([], []) if statement else _route_scenarios(planned, caller, request)
    anywhere = index.all_nodes if request.external else clients
    compared = list(modes.compared(planned, anywhere)) if request.compare and not statement else []
    span = request.replicas or hints.autoscaled_range(planned)
    span = span or (1, max(clients.zone_shares.always_enough, 20))
    has_thresholds = (
        statement is None
        and (planned.policy.auto or request.compare)
        and bool(service.selector)
        and hints.depend_on_the_count(now)
    )
    findings = [*_findings(planned, now, changes), *context.cluster.findings, *context.gaps()]
    assumptions = (*context.assumptions(), *_route_assumptions(planned, now, changes))
    return Route(
        **common_fields(context.state, findings, assumptions),
        name=service.id,
        port=str(planned.port) if planned.port else None,
        calls_from=calls_from,
        hints=now.traffic.hints,
        cross_zone_share=now.traffic.cross_zone_share,
        traffic=replace(now.traffic, statement=statement, same_node_share=now.same_node_share()),
        clients=() if service.type == "ExternalName" else tuple(_each_client(now)),
        endpoints=tuple(now.endpoints),
        load=_load(now),
        replica_range=span if has_thresholds else None,
        hints_off_at=tuple(hints.hints_off_at(planned, now, *span) if has_thresholds else ()),
        life=tuple(map(_moment, (*changes, *losses))),
        modes=tuple(map(_moment, compared)),
        modern_form=modes.modern_form(planned, clients),
    )


def _service_of(index: ClusterIndex, request: RouteRequest) -> Service:
    """A workload stands for the one Service that selects it."""
    context, target = index.context, parse_target(request.target, request.namespace)
    services = {each.id: each for each in context.cluster.services}
    if target.id in services:
        return services[target.id]
    if refusal := next(
        (f for f in context.cluster.findings if f.object == target.id and f.code == "invalid"), None
    ):
        raise UsageError(
            f"{target.id} is invalid: {refusal.file}:{refusal.line}: {refusal.message}"
        )
    if target.id not in index.controllers:
        raise not_found(target, services)
    templates = {pod.admitted for pod in index.controllers[target.id].pods}
    selecting = [
        s for s in services.values() if templates.intersection(templates_of(context.state, s))
    ]
    if len(selecting) != 1:
        which = listed(each.id for each in selecting) or "no Service"
        raise UsageError(f"{target.id} is selected by {which}: name one as svc/NAME")
    return selecting[0]


def _port_of(service: Service, request: RouteRequest) -> ServicePort | None:
    if (
        request.external
        and service.type in ("ClusterIP", "ExternalName")
        and not service.has_external_ips
    ):
        raise UsageError(
            f"{service.id} is of type {service.type}, which takes no calls from outside"
        )
    if request.port is None:
        return None
    for port in service.ports:
        if request.port in (port.name, str(port.port)):
            return port
    ports = listed(map(str, service.ports), most=12) or "none"
    raise UsageError(f"{service.id} has no port {request.port}; it has {ports}")


def _caller_of(index: ClusterIndex, request: RouteRequest) -> Controller | None:
    if request.caller is None:
        return None
    if request.external:
        raise UsageError("--from names clients inside the cluster, so it cannot go with --external")
    target = parse_target(request.caller, request.namespace)
    if target.id in index.controllers:
        return index.controllers[target.id]
    # -n is the Service's namespace, and clients are often in another.
    elsewhere = [
        each
        for each in index.controllers.values()
        if (each.workload.kind.lower(), each.workload.name) == (target.kind, target.name)
    ]
    if len(elsewhere) == 1 and request.caller.count("/") == 1:
        return elsewhere[0]
    if elsewhere:
        ids = listed(each.id for each in elsewhere)
        raise UsageError(f"{target.id} is not in the plan, which has {ids}: name one in full")
    raise not_found(target, index.controllers)


def _clients(planned: PlannedService, caller: Controller | None) -> tuple[Clients, str]:
    all_nodes = planned.index.all_nodes
    if caller is not None:
        calls = calls_of(caller, planned)
        if not calls:
            raise UsageError(f"{caller.id} has no pod on a node to call from")
        who = f"{counted(calls.total(), 'pod')} of {caller.id}"
        return Clients(all_nodes.nodes.values(), calls), who
    healthy = load_balancers.entry_nodes(planned, planned.policy, planned.endpoints, all_nodes)
    if healthy is not all_nodes:
        return (
            healthy,
            f"a load balancer, through {counted(sum(map(bool, healthy.calls.values())), 'node')}",
        )
    way = "outside, through " if planned.external else ""
    return all_nodes, f"{way}all nodes equally"


def _route_scenarios(
    planned: PlannedService, caller: Controller | None, request: RouteRequest
) -> tuple[list[RoutingScenario], list[RoutingScenario]]:
    owner = planned.main_owner
    if owner is None:
        return [], list(ScenarioSimulator(planned, caller, 1).after_losing_a_zone())
    span = request.replicas or hints.autoscaled_range(planned)
    low, high = span or (-(-owner.wanted // 2), 0)
    runs = min(max(REPLACED_PODS // max(owner.wanted, high, 1), 1), planned.context.runs)
    scenarios = ScenarioSimulator(planned, caller, runs)
    updates = list(scenarios.after_update())
    scales = list(scenarios.across_range(low, high))
    losses = list(scenarios.after_losing_a_zone())
    # Half the replicas is only a what-if where nothing scales them, so it raises no finding.
    return (updates + scales, losses) if span else (updates, scales + losses)


def _findings(
    planned: PlannedService, now: ServiceRouting, scenarios: Sequence[RoutingScenario]
) -> Iterator[Finding]:
    service, statement = planned.service, planned.statement()
    if statement is None:
        yield from findings_of(Calls(planned, now, scenarios))
    elif service.selector and service.type != "ExternalName" and not planned.endpoints:
        if not planned.templates:
            fix = "Correct the selector, or add the workload."
        elif planned.is_scaled_to_zero:
            fix = "Scale the workload up before the Service is called."
        else:
            fix = "`bayplan plan` says why."
        text = f"Every call is dropped. {statement}"
        yield Finding.at(service.source, "warning", DROPPED, service.id, text, fix)


def _route_assumptions(
    planned: PlannedService, now: ServiceRouting, changes: Sequence[RoutingScenario]
) -> Iterator[str]:
    way = "straight to the pods" if planned.policy.ip_targets else "through kube-proxy and no mesh"
    yield f"Shares are of new connections, {way}."
    if planned.from_slices:
        yield "The endpoints are those of the input's EndpointSlices."
    yield from caveats([planned])
    yield from _left_out(planned, changes)
    if (
        planned.policy.auto
        and now.traffic.hints
        and (off := hints.off_during_an_update(planned, now))
    ):
        counts = " or ".join(map(str, off))
        yield f"During an update, hints are off whenever {counts} pods are Ready."
    if planned.external and not planned.nlb:
        yield "Calls arrive at nodes. A load balancer with IP targets bypasses kube-proxy."
    elif (
        not planned.external
        and policy_of(planned.service.routing, planned.minor, external=True).local
    ):
        yield "externalTrafficPolicy does not bear on calls from inside; --external shows it."


def _left_out(planned: PlannedService, changes: Sequence[RoutingScenario]) -> Iterator[str]:
    owner = planned.main_owner
    if owner is None or planned.statement():
        return
    if not planned.from_slices and (missing := unplaced(owner)):
        yield f"{owner.id} has {counted(missing, 'replica')} with no node, and so no endpoint."
    if update_for(owner) and not any(each.name == AFTER_AN_UPDATE for each in changes):
        yield f"No update of {owner.id} finishes, so none is shown. `bayplan rollout` says why."


def _each_client(now: ServiceRouting) -> Iterator[Client]:
    clients = now.clients
    shares: dict[int, tuple[EndpointShare, ...]] = {}
    for name, node in clients.nodes.items():
        choice = now.proxy.choose(node)
        if id(choice) not in shares:
            shares[id(choice)] = tuple(
                EndpointShare(each.pod, each.node, now.zone_of(each), 1 / len(choice))
                for each in choice
            )
        yield Client(name, node.zone, clients.calls[name] / clients.total, shares[id(choice)])


def _load(now: ServiceRouting) -> tuple[EndpointShare, ...]:
    load = (
        EndpointShare(each.pod, each.node, now.zone_of(each), now.load.get(each.pod, 0.0))
        for each in now.endpoints
        if each.ready or each.pod in now.load
    )
    return tuple(sorted(load, key=lambda each: -round(each.share, 9)))


def _moment(scenario: RoutingScenario) -> Moment:
    routing = scenario.routing
    traffic = replace(routing.traffic, same_node_share=routing.same_node_share())
    by_zone = dict(sorted(routing.by_zone(routing.proxy.ready).items()))
    return Moment(scenario.name, traffic, by_zone, scenario.remark, scenario.unplaced)
