"""`traffic-dropped` and `hot-endpoint`, and the settings that do nothing."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import NamedTuple

from bayplan.model.findings import Finding, Severity
from bayplan.model.names import HOSTNAME, REGION, ZONE
from bayplan.model.wording import capitalized, counted, listed, nearest
from bayplan.questions.traffic.hints import hints_off
from bayplan.questions.traffic.load_balancers import ratio_if_spread, why_uneven
from bayplan.questions.traffic.modes import SAME_NODE, auto_for, never_carried
from bayplan.questions.traffic.routing import ServiceRouting
from bayplan.questions.traffic.scenarios import RoutingScenario
from bayplan.questions.traffic.service import PlannedService
from bayplan.simulation.routing.endpoint_slices import named_ports
from bayplan.simulation.routing.kube_proxy import NODE_NAME
from bayplan.simulation.routing.policy import LOCAL_SINCE

DROPPED, HOT = "traffic-dropped", "hot-endpoint"
HOT_ABOVE = 1.5
"""A multiple of the mean load. Four pods over three zones cannot do better than 1.33."""
_ROUNDING = 1e-6


class Calls(NamedTuple):
    """A Service's calls from inside the cluster, or from outside."""

    planned: PlannedService
    now: ServiceRouting
    later: Sequence[RoutingScenario]


def findings_of(*all_calls: Calls) -> Iterator[Finding]:
    """Of one Service. The first finding of each kind: for the present, or else for a scenario."""
    planned, now, _ = all_calls[0]
    yield from _unanswered_ports(planned)
    yield from _idle_settings(planned, now)
    yield from hints_off(planned, now)
    if planned.port in planned.unanswered_ports:
        return
    moments = [(each.planned, RoutingScenario("", each.now)) for each in all_calls]
    moments += ((each.planned, scenario) for each in all_calls for scenario in each.later)
    for check in (_dropped, _hot):
        found = filter(None, starmap(check, moments))
        yield from sorted(found, key=lambda each: each.severity == "note")[:1]


def is_conclusive(planned: PlannedService, scenario: RoutingScenario) -> bool:
    """Whether no later scenario could add a finding. Hints alone never drop a call."""
    if planned.policy.local or planned.policy.topology_keys:
        return False
    return (hot := _hot(planned, scenario)) is not None and hot.severity != "note"


def _finding(
    planned: PlannedService, severity: Severity, code: str, text: str, fix: str
) -> Finding:
    return Finding.at(planned.service.source, severity, code, planned.service.id, text, fix)


def _opening(scenario: RoutingScenario, text: str) -> str:
    if scenario.name:
        text = f"{scenario.name}{f' ({scenario.remark})' if scenario.remark else ''}, {text}"
    return capitalized(text)


def _unanswered_ports(planned: PlannedService) -> Iterator[Finding]:
    names = sorted(
        {name for admitted in planned.templates for name, _ in named_ports(admitted.template)}
    )
    # A sidecar that is injected later may well answer one port among several.
    is_certain = len(planned.unanswered_ports) == len(planned.service.ports)
    for port in () if planned.service.headless else planned.unanswered_ports:
        if port.target_name is None:
            text = f"Calls to port {port} are dropped: no EndpointSlice has a port of its name."
            fix = "Give the port the same name in the Service and in its slices."
        else:
            text = (
                f"Calls to port {port} are dropped: none of its pods has a {port.protocol} port "
                f"named {port.target_name}."
            )
            meant = nearest(port.target_name, names)
            fix = (
                f"Did you mean {meant}?" if meant else "Name the container's port, or use a number."
            )
        yield _finding(planned, "error" if is_certain else "warning", DROPPED, text, fix)


def _idle_settings(planned: PlannedService, now: ServiceRouting) -> Iterator[Finding]:
    keys = planned.policy.topology_keys
    idle = never_carried(keys)
    if REGION in keys and not any(each.region for each in now.endpoints):
        idle.append(REGION)
    if idle:
        text = (
            f"In topologyKeys, {listed(idle)} can never match: EndpointSlices carry only "
            "hostname, zone and, up to 1.20, region."
        )
        yield _finding(planned, "warning", "idle-rule", text, "Take it off the list.")
    if planned.service.routing.internal_local and planned.minor < LOCAL_SINCE:
        text = f"internalTrafficPolicy is not on by default before 1.22; this is 1.{planned.minor}."
        yield _finding(planned, "warning", "idle-rule", text, "Upgrade, or remove it.")


def _dropped(planned: PlannedService, scenario: RoutingScenario) -> Finding | None:
    routing = scenario.routing
    if not routing.traffic.dropped_nodes:
        return None
    if not routing.delivered and not routing.proxy.ready:
        # With no endpoints at all the cause is a Pending pod or an outage, and is reported as that.
        if scenario.name or not routing.endpoints:
            return None
        endpoints = counted(len(routing.endpoints), "endpoint")
        text = f"Every call is dropped: it has {endpoints}, and none is ready."
        return _finding(planned, "error", DROPPED, text, "See why the pods are not Ready.")
    nodes = [node.name for node in routing.clients.dropped(routing.proxy) if node.ready]
    if not nodes:
        return None
    cause, fix = _why_dropped(planned, routing)
    way = "that arrive at" if planned.external else "from"
    text = _opening(scenario, f"calls {way} {listed(nodes)} are dropped: {cause}.")
    if routing.policy.local and not planned.external and _have_no_clients(planned, routing, nodes):
        text += " Taints keep ordinary pods away from there, and none runs there now."
        return _finding(planned, "note", DROPPED, text, fix)
    # Whatever sends calls from outside may well check the nodes' health first.
    is_certain = not (scenario.name or planned.external)
    severity: Severity = "error" if is_certain else "warning"
    return _finding(planned, severity, DROPPED, text, fix).sized(routing.traffic.dropped_share)


def _have_no_clients(
    planned: PlannedService, routing: ServiceRouting, names: Sequence[str]
) -> bool:
    """As on a control plane node, which an agent's DaemonSet commonly leaves out."""
    if routing.clients is not planned.index.all_nodes:
        return False
    state, wanted = planned.context.state, set(names)
    return all(
        any(taint.effect != "PreferNoSchedule" for taint in node.taints)
        and all(
            pod.admitted.template.namespace == "kube-system"
            or (pod.workload or "").startswith("daemonset/")
            for pod in state.pods_on[row]
        )
        for row, node in enumerate(state.nodes)
        if node.name in wanted
    )


def _why_dropped(planned: PlannedService, routing: ServiceRouting) -> tuple[str, str]:
    if routing.policy.local:
        fix = "Run it on every node, as a DaemonSet that tolerates their taints, or use "
        if planned.external:
            fix = "Send calls only to nodes that run it, or use externalTrafficPolicy: Cluster."
        elif planned.minor >= SAME_NODE.since:
            fix += f"{SAME_NODE.setting}, which falls back to other nodes."
        else:
            fix += "internalTrafficPolicy: Cluster."
        return "the traffic policy is Local, and no endpoint is ready there", fix
    if any(not choice for tier in routing.proxy.tiers for choice in tier.choices.values()):
        cause = (
            "on 1.21 a key is won even by endpoints that are not ready, and no later one is tried"
        )
        return cause, "Get those pods Ready, or move to the modern form: see `bayplan route`."
    cause = 'no endpoint matches any of its topologyKeys, and the list does not end with "*"'
    if HOSTNAME in routing.policy.topology_keys and any(
        node.labels.get(HOSTNAME) != name for name, node in routing.clients.nodes.items()
    ):
        cause += ". The hostname key compares a node's label with node names, and here they differ"
    return cause, 'End the list with "*", or move to its modern form, which `bayplan route` gives.'


def _hot(planned: PlannedService, scenario: RoutingScenario) -> Finding | None:
    routing, traffic = scenario.routing, scenario.routing.traffic
    pod, ratio = traffic.hottest_pod, traffic.hottest_to_mean
    if pod is None or ratio is None or ratio <= HOT_ABOVE:
        return None
    who = "one pod" if scenario.name else pod
    calls = "calls from outside" if planned.external else "calls"
    text = f"{who} takes {routing.load[pod]:.0%} of the {calls}, {ratio:.1f} times the mean."
    text = _opening(scenario, text) if scenario.name else text
    if planned.is_behind_load_balancer and routing.policy.local:
        cause, fix = why_uneven(planned, routing)
        if is_best := ratio <= ratio_if_spread(planned, routing) + _ROUNDING:
            cause += " That many pods do not divide more evenly."
    else:
        is_best = ratio <= _best_possible_ratio(routing) + _ROUNDING
        cause, fix = _why_hot(planned, routing, is_best)
    if scenario.is_scale_in and not is_best:
        fix = "A scale-in ignores spread rules: keep more pods, or run `bayplan rebalance` then."
    severity: Severity = "note" if is_best else "warning"
    return _finding(planned, severity, HOT, f"{text} {cause}", fix).sized(ratio)


def _why_hot(planned: PlannedService, routing: ServiceRouting, is_best: bool) -> tuple[str, str]:
    by_zone = routing.ready_in_words()
    cause = f"Its endpoints are {by_zone}, and {routing.traffic.mode} does not even that out."
    by_node = routing.policy.local or any(tier.key != ZONE for tier in routing.proxy.tiers)
    domains = "nodes" if by_node else "zones"
    auto = auto_for(planned.minor)
    may_lend = not (routing.policy.auto or routing.policy.local) and planned.minor >= auto.since
    or_auto = f", or use {auto.setting}, which lends endpoints out." if may_lend else "."
    if is_best:
        fix = f"Run a number of pods that divides evenly among the clients' {domains}{or_auto}"
        return f"{cause} No placement of that many pods does better.", fix
    return cause, f"Spread its pods over {domains} as the clients are spread{or_auto}"


def _best_possible_ratio(routing: ServiceRouting) -> float:
    """With a pod in each domain that calls, at best: 5 pods over 3 zones leave one at 1.67."""
    clients, pods = routing.clients, len(routing.proxy.ready)
    for key, _ in () if routing.policy.auto else routing.proxy.tiers:
        calls: Counter[str | None] = Counter()
        for name, node in clients.nodes.items():
            calls[name if key == NODE_NAME else node.labels.get(key)] += clients.calls[name]
        # Each further pod joins the domain whose pods are the busiest.
        heap = [(-float(count), count, 1) for count in calls.values() if count]
        if 0 < len(heap) <= pods:
            heapq.heapify(heap)
            for _ in range(pods - len(heap)):
                _, count, sharing = heap[0]
                heapq.heapreplace(heap, (-count / (sharing + 1), count, sharing + 1))
            return -heap[0][0] * pods / clients.total
    return 1.0
