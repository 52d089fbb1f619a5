"""How a load balancer shares calls among nodes or pods, and why that can be uneven."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import lcm

from bayplan.model.routing import AWS_LOAD_BALANCER, CROSS_ZONE, Endpoint
from bayplan.model.wording import listed
from bayplan.questions.traffic.routing import Clients, ServiceRouting
from bayplan.questions.traffic.service import PlannedService
from bayplan.simulation.routing.policy import RoutingPolicy

_EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


def entry_nodes(
    planned: PlannedService, policy: RoutingPolicy, endpoints: Sequence[Endpoint], clients: Clients
) -> Clients:
    """Under Local, a load balancer's health checks keep calls from nodes with no endpoint."""
    if not (planned.is_behind_load_balancer and (policy.local or planned.splits_by_zone)):
        return clients
    pods = Counter(each.node for each in endpoints if each.ready and not each.terminating)
    targets = {
        name: pods[name] if policy.ip_targets else 1
        for name, node in clients.nodes.items()
        if (name in pods if policy.local else node.ready)
        and (policy.ip_targets or _EXCLUDED not in node.labels)
    }
    if planned.splits_by_zone:
        in_zone: Counter[str | None] = Counter()
        for name, count in targets.items():
            in_zone[clients.zone_of[name]] += count
        each_zone = lcm(*in_zone.values())
        targets = {n: each_zone * k // in_zone[clients.zone_of[n]] for n, k in targets.items()}
    return Clients(clients.nodes.values(), targets) if targets else clients


def can_be_uneven(planned: PlannedService) -> bool:
    """Otherwise its calls fare as those from inside do, or reach every pod equally."""
    policy = planned.policy
    if policy.ip_targets:
        return planned.splits_by_zone
    stays_near = policy.asks_for_hints or bool(policy.topology_keys)
    return policy.local or (planned.splits_by_zone and stays_near)


def why_uneven(planned: PlannedService, routing: ServiceRouting) -> tuple[str, str]:
    """The cause and the fix, where calls stay on the node at which they arrive."""
    causes, fixes = [], []
    by_zone = routing.by_zone(routing.proxy.ready)
    if planned.splits_by_zone and len(set(by_zone.values())) > 1:
        pods = routing.ready_in_words()
        causes.append(f"The NLB gives each zone an equal share, and its endpoints are {pods}.")
        fixes.append(
            f"Spread its pods evenly over zones, or set {CROSS_ZONE}=true in the annotation "
            f"{AWS_LOAD_BALANCER}attributes."
        )
    on_nodes = Counter(each.node for each in routing.proxy.ready).values()
    if not causes or (min(on_nodes) < max(on_nodes) and not routing.policy.ip_targets):
        causes.append(
            "Under externalTrafficPolicy: Local a node's pods divide that node's share, and "
            f"nodes run from {min(on_nodes):,} to {max(on_nodes):,} of them."
        )
        fixes.append("Spread its pods evenly over nodes, or use IP targets.")
    return " ".join(causes), " ".join(fixes)


def ratio_if_spread(planned: PlannedService, routing: ServiceRouting) -> float:
    """The hottest pod's load over the mean, were the pods spread as evenly as they divide."""
    clients, pods = routing.clients, len(routing.proxy.ready)
    domains = set(clients.zone_of.values()) if planned.splits_by_zone else clients.nodes
    used = min(len(domains), pods)
    return pods / (used * (pods // used))


def assumptions(all_planned: Sequence[PlannedService]) -> Iterator[str]:
    behind = [each for each in all_planned if each.is_behind_load_balancer]
    if names := listed(each.service.id for each in behind if each.splits_by_zone):
        yield (
            "No annotation turns on cross-zone load balancing, so the NLB is taken to give an "
            f"equal share to each zone that has a healthy target: {names}."
        )
    if names := listed(each.service.id for each in behind if not each.splits_by_zone):
        yield f"The load balancer is taken to give each healthy target an equal share: {names}."
