"""`route`: one Service, client by client and over its life."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.model.errors import UsageError
from bayplan.model.findings import Finding
from bayplan.model.route_results import Client, EndpointShare, Moment, Route
from bayplan.model.routing import ServicePort
from bayplan.model.spelling import counted, listed
from bayplan.model.workloads import Service
from bayplan.questions.fit import findings as fit
from bayplan.questions.study import Study, in_order, is_complete
from bayplan.questions.targets import not_found, parse_target
from bayplan.questions.traffic import modes, thresholds
from bayplan.questions.traffic.caveats import caveats
from bayplan.questions.traffic.clients import Clients
from bayplan.questions.traffic.findings import DROPPED, findings_of
from bayplan.questions.traffic.life import (
    AFTER_AN_UPDATE,
    Episode,
    Life,
    calls_of,
    entry_nodes,
    unplaced,
)
from bayplan.questions.traffic.routed import Routed
from bayplan.questions.traffic.subject import Backdrop, Subject
from bayplan.simulation.controllers.base import Controller
from bayplan.simulation.rollouts import update_for
from bayplan.simulation.routing.endpoints import shapes_of
from bayplan.simulation.routing.policy import policy_of

REPLACED_PODS = 6_000


class Request(NamedTuple):
    target: str
    namespace: str
    caller: str | None
    port: str | None
    external: bool
    compare: bool
    replicas: tuple[int, int] | None


def route(study: Study, request: Request) -> Route:
    backdrop = Backdrop(study)
    service = _service(backdrop, request)
    if not study.cluster.nodes:
        raise UsageError("the input has no nodes to call from; add --nodes 3:m5.large, or a dump")
    subject = Subject(backdrop, service, port=_port(service, request), external=request.external)
    caller = _caller(backdrop, request)
    clients, calls_from = _clients(subject, caller)
    now, statement = subject.now(clients), subject.statement()
    changes, losses = ([], []) if statement else _life(subject, caller, request)
    anywhere = backdrop.everyone if request.external else clients
    compared = list(modes.compared(subject, anywhere)) if request.compare and not statement else []
    span = request.replicas or thresholds.autoscaled_range(subject)
    span = span or (1, max(clients.zone_shares.always_enough, 20))
    has_thresholds = (
        statement is None
        and (subject.policy.auto or request.compare)
        and bool(service.selector)
        and thresholds.depend_on_the_count(now)
    )
    findings = [*_findings(subject, now, changes), *study.cluster.findings, *fit.gaps(study)]
    return Route(
        complete=is_complete(findings),
        kubernetes_version=str(study.state.release.version),
        assumptions=(*study.assumptions(), *_assumptions(subject, now, changes)),
        findings=in_order(findings),
        name=service.id,
        port=str(subject.port) if subject.port else None,
        calls_from=calls_from,
        hints=now.traffic.hints,
        cross_zone_share=now.traffic.cross_zone_share,
        traffic=replace(now.traffic, statement=statement, same_node_share=now.same_node_share()),
        clients=() if service.type == "ExternalName" else tuple(_each_client(now)),
        endpoints=tuple(now.endpoints),
        load=_load(now),
        replica_range=span if has_thresholds else None,
        hints_off_at=tuple(thresholds.hints_off_at(subject, now, *span) if has_thresholds else ()),
        life=tuple(map(_moment, (*changes, *losses))),
        modes=tuple(map(_moment, compared)),
        modern_form=modes.modern_form(subject, clients),
    )


def _service(backdrop: Backdrop, request: Request) -> Service:
    """A workload stands for the one Service that selects it."""
    study, target = backdrop.study, parse_target(request.target, request.namespace)
    services = {each.id: each for each in study.cluster.services}
    if target.id in services:
        return services[target.id]
    if refusal := next(
        (f for f in study.cluster.findings if f.object == target.id and f.code == "invalid"), None
    ):
        raise UsageError(
            f"{target.id} is invalid: {refusal.file}:{refusal.line}: {refusal.message}"
        )
    if target.id not in backdrop.controllers:
        raise not_found(target, services)
    shapes = {pod.shape for pod in backdrop.controllers[target.id].pods}
    selecting = [s for s in services.values() if shapes.intersection(shapes_of(study.state, s))]
    if len(selecting) != 1:
        which = listed(each.id for each in selecting) or "no Service"
        raise UsageError(f"{target.id} is selected by {which}: name one as svc/NAME")
    return selecting[0]


def _port(service: Service, request: Request) -> ServicePort | None:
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


def _caller(backdrop: Backdrop, request: Request) -> Controller | None:
    if request.caller is None:
        return None
    if request.external:
        raise UsageError("--from names clients inside the cluster, so it cannot go with --external")
    target = parse_target(request.caller, request.namespace)
    if target.id in backdrop.controllers:
        return backdrop.controllers[target.id]
    # -n is the Service's namespace, and clients are often in another.
    elsewhere = [
        each
        for each in backdrop.controllers.values()
        if (each.workload.kind.lower(), each.workload.name) == (target.kind, target.name)
    ]
    if len(elsewhere) == 1 and request.caller.count("/") == 1:
        return elsewhere[0]
    if elsewhere:
        ids = listed(each.id for each in elsewhere)
        raise UsageError(f"{target.id} is not in the plan, which has {ids}: name one in full")
    raise not_found(target, backdrop.controllers)


def _clients(subject: Subject, caller: Controller | None) -> tuple[Clients, str]:
    everyone = subject.backdrop.everyone
    if caller is not None:
        calls = calls_of(caller, subject)
        if not calls:
            raise UsageError(f"{caller.id} has no pod on a node to call from")
        return Clients(
            everyone.nodes.values(), calls
        ), f"{counted(calls.total(), 'pod')} of {caller.id}"
    healthy = entry_nodes(subject, subject.policy, subject.endpoints, everyone)
    if healthy is not everyone:
        return healthy, f"a load balancer, through {counted(healthy.total, 'node')}"
    return everyone, f"{'outside, through ' * subject.external}all nodes equally"


def _life(
    subject: Subject, caller: Controller | None, request: Request
) -> tuple[list[Episode], list[Episode]]:
    owner = subject.main_owner
    if owner is None:
        return [], list(Life(subject, caller, 1).after_losing_a_zone())
    span = request.replicas or thresholds.autoscaled_range(subject)
    low, high = span or (-(-owner.wanted // 2), 0)
    runs = min(max(REPLACED_PODS // max(owner.wanted, high, 1), 1), subject.study.runs)
    life = Life(subject, caller, runs)
    updates = list(life.after_update())
    scales = [each for count in dict.fromkeys((low, high)) for each in life.after_scaling(count)]
    losses = list(life.after_losing_a_zone())
    # Half the replicas is only a what-if where nothing scales them, so it raises no finding.
    return (updates + scales, losses) if span else (updates, scales + losses)


def _findings(subject: Subject, now: Routed, life: Sequence[Episode]) -> Iterator[Finding]:
    service, statement = subject.service, subject.statement()
    if statement is None:
        yield from findings_of(subject, now, life)
    elif service.selector and service.type != "ExternalName" and not subject.endpoints:
        if not subject.shapes:
            fix = "Correct the selector, or add the workload."
        elif subject.owners and not any(each.wanted for each in subject.owners):
            fix = "Scale the workload up before the Service is called."
        else:
            fix = "`bayplan plan` says why."
        text = f"Every call is dropped. {statement}"
        yield Finding.at(service.source, "warning", DROPPED, service.id, text, fix)


def _assumptions(subject: Subject, now: Routed, changes: Sequence[Episode]) -> Iterator[str]:
    yield "Shares are of new connections, through kube-proxy and no mesh."
    if subject.from_slices:
        yield "The endpoints are those of the input's EndpointSlices."
    yield from caveats([subject])
    yield from _left_out(subject, changes)
    if (
        subject.policy.auto
        and now.traffic.hints
        and (off := thresholds.off_during_an_update(subject, now))
    ):
        counts = " or ".join(map(str, off))
        yield f"During an update, hints are off whenever {counts} pods are Ready."
    if subject.external:
        yield "Calls arrive at nodes. A load balancer with IP targets bypasses kube-proxy."
    elif policy_of(subject.service.routing, subject.minor, external=True).local:
        yield "externalTrafficPolicy does not bear on calls from inside; --external shows it."


def _left_out(subject: Subject, changes: Sequence[Episode]) -> Iterator[str]:
    owner = subject.main_owner
    if owner is None or subject.statement():
        return
    if not subject.from_slices and (missing := unplaced(owner)):
        yield f"{owner.id} has {counted(missing, 'replica')} with no node, and so no endpoint."
    if update_for(owner) and not any(each.name == AFTER_AN_UPDATE for each in changes):
        yield f"No update of {owner.id} finishes, so none is shown. `bayplan rollout` says why."


def _each_client(now: Routed) -> Iterator[Client]:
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


def _load(now: Routed) -> tuple[EndpointShare, ...]:
    load = (
        EndpointShare(each.pod, each.node, now.zone_of(each), now.load.get(each.pod, 0.0))
        for each in now.endpoints
        if each.ready or each.pod in now.load
    )
    return tuple(sorted(load, key=lambda each: -round(each.share, 9)))


def _moment(episode: Episode) -> Moment:
    routed = episode.routed
    traffic = replace(routed.traffic, same_node_share=routed.same_node_share())
    by_zone = dict(sorted(routed.by_zone(routed.proxy.ready).items()))
    return Moment(episode.name, traffic, by_zone, episode.remark, episode.unplaced)
